"""Compares models' lists for one task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from app.engine.feedback import Verdict
from app.engine.manifest import BLEND, POPULAR, SEGMENTED
from app.engine.signals import RERANKERS
from training.data.dataset import Dataset, Users
from training.evaluation.lists import Lists, Served
from training.evaluation.metrics import estimate, rating_errors
from training.evaluation.questions import Task
from training.evaluation.results import Example, Group, ModelResult, TaskResult
from training.segmented.layout import column_of

_BINS = 4
_GROUPS = 30
_LENGTHS = {"0": 0, "1": 1, "2": 2, "3-5": 5, "6-20": 20, "21+": np.inf}
_EXAMPLES = 5
_ITEMS_NAMED = 10
# An item's mean rating is taken as if this many average ratings were among its own.
_PRIOR_RATINGS = 5


def compare(
    task: Task, found: Mapping[str, Lists], data: Dataset, by: str | None, raters: Sequence[Served]
) -> TaskResult:
    users = [question.user for question in task.questions]
    ndcg = {name: lists.metrics["ndcg"] for name, lists in found.items()}
    # These read the blend, so they are no single signals.
    best = max(
        (name for name in found if name not in (BLEND, SEGMENTED, *RERANKERS)),
        key=lambda name: ndcg[name].mean(),
    )
    fans = data.likes[:, task.target.span].getnnz(axis=0)
    surprise = -np.log2((fans + 1) / (data.fans(task.target).sum() + 1))
    models = {}
    for name, lists in found.items():
        listed = [row for rows in lists.rows for row in rows]
        models[name] = ModelResult(
            **{metric: estimate(values, users) for metric, values in lists.metrics.items()},
            distinct_items=len({*listed}),
            coverage=len({*listed}) / len(task.target),
            novelty=surprise[listed].mean() if listed else 0,
            over_popular=estimate(ndcg[name] - ndcg[POPULAR], users),
            over_best_signal=estimate(ndcg[name] - ndcg[best], users),
        )
    return TaskResult(
        source=task.source,
        target=task.target.name,
        users=len({*users}),
        questions=len(users),
        best_signal=best,
        models=models,
        by_history_length=list(_groups(task, found, _by_length(task))),
        by_column=list(_groups(task, found, _by_column(task, data.people, by))) if by else [],
        rating_errors=predicted_ratings(task, data, raters),
        examples=list(_examples(task, found[BLEND], data)),
    )


def _by_length(task: Task) -> dict[str, Sequence[int]]:
    lengths = [(q.history.verdicts == Verdict.LIKE).sum() for q in task.questions]
    group_of = np.searchsorted(list(_LENGTHS.values()), lengths)
    return {name: np.flatnonzero(group_of == n).tolist() for n, name in enumerate(_LENGTHS)}


def _by_column(task: Task, people: Users, name: str) -> dict[str, Sequence[int]]:
    """The largest groups first. Numbers are binned."""
    column = column_of(name, people.kinds[name], list(people.values.values()), _BINS)
    members = defaultdict(list)
    for number, question in enumerate(task.questions):
        for label in column.labels(people.values.get(question.user, {})) or ["(none)"]:
            members[label].append(number)
    return dict(sorted(members.items(), key=lambda group: -len(group[1]))[:_GROUPS])


def _groups(
    task: Task, found: Mapping[str, Lists], members: Mapping[str, Sequence[int]]
) -> Iterator[Group]:
    for name, numbers in members.items():
        if users := [task.questions[number].user for number in numbers]:
            ndcg = {
                m: estimate(own.metrics["ndcg"][list(numbers)], users) for m, own in found.items()
            }
            yield Group(name=name, users=len({*users}), ndcg=ndcg)


def predicted_ratings(
    task: Task, data: Dataset, raters: Sequence[Served]
) -> dict[str, dict[str, float]]:
    """The baselines' and the raters' errors. Where a rater has no rating, the item's mean does."""
    target = task.target
    rated = data.events[target.holds(data.events.keys) & ~np.isnan(data.events.ratings)]
    questions = {question.user: question for question in task.questions}.values()
    actual = np.array(
        [rating for question in questions for rating in question.hidden.ratings.values()]
    )
    if not len(rated) or not len(actual):
        return {}
    mean, rows = rated.ratings.mean(dtype=float), rated.keys - target.start
    totals = np.bincount(rows, rated.ratings, len(target)) + _PRIOR_RATINGS * mean
    means = totals / (np.bincount(rows, minlength=len(target)) + _PRIOR_RATINGS)
    item_mean = {item.id: value for item, value in zip(target.items, means, strict=True)}
    predicted: dict[str, list[float]] = {"item_mean": [], "user_mean": []}
    for question in questions:
        own = question.history.ratings[~np.isnan(question.history.ratings)]
        predicted["item_mean"] += [item_mean.get(item, mean) for item in question.hidden.ratings]
        predicted["user_mean"] += [own.mean() if len(own) else mean] * len(question.hidden.ratings)
    for rater in raters:
        said = [rating for question in questions for rating in rater.ratings(question)]
        predicted[rater.model] = [a or b for a, b in zip(said, predicted["item_mean"], strict=True)]
    return {name: rating_errors(np.array(values), actual) for name, values in predicted.items()}


def _examples(task: Task, lists: Lists, data: Dataset) -> Iterator[Example]:
    """Evenly spaced, so that they are no better than the rest."""
    names = [item.title or item.id for item in data.items]
    name_of = {item.id: item.title or item.id for item in task.target.items}
    for number in np.unique(np.linspace(0, len(task.questions) - 1, _EXAMPLES, dtype=int)):
        question = task.questions[number]
        liked = question.history.keys[question.history.verdicts == Verdict.LIKE]
        answers = sorted(name_of.get(item, item) for item in question.answers)
        yield Example(
            likes=[names[key] for key in liked[:_ITEMS_NAMED]],
            answers=answers[:_ITEMS_NAMED],
            recommended=[names[task.target.start + row] for row in lists.rows[number]],
        )
