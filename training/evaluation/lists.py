"""Gets each question's list from a model, with ties counted against that model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import orjson

from app.engine.arrays import Floats, Mask
from app.engine.profile import Profile
from app.engine.query import MOST_CANDIDATES, MOST_RESULTS, Query, ScoreQuery
from app.engine.recommender import Recommendation, Recommender
from app.engine.score_answers import score_json
from training.evaluation.metrics import ranking_metrics
from training.evaluation.questions import Question, Task
from training.work import blocks

Ranker = Callable[[Question, int], tuple[Sequence[int], Sequence[float]]]
"""The rows of a question's best `count` items, and their scores."""


@dataclass(frozen=True)
class Lists:
    rows: list[list[int]]
    metrics: dict[str, Floats]


@dataclass(frozen=True)
class Served:
    """A model of a bundle, asked as `POST /recommend` would ask for a stored user."""

    recommender: Recommender
    target: str
    model: str
    now: float | None = None

    def _profile(self, question: Question) -> Profile:
        profile = Profile.of(question.history, self.recommender.bundle.manifest.half_life)
        return replace(profile, attributes=question.attributes)

    def ratings(self, question: Question) -> list[float | None]:
        """What `POST /score` predicts for each hidden rating."""
        items, found = list(question.hidden.ratings), []
        for block in blocks(len(items), MOST_CANDIDATES):
            query = ScoreQuery(target=self.target, model=self.model, items=[*items[block]])
            answer = orjson.loads(score_json(self.recommender, query, self._profile(question)))
            found += [item["predicted_rating"] for item in answer["items"]]
        return found

    def recommend(self, question: Question, count: int) -> Recommendation:
        query = Query(target=self.target, k=count, model=self.model, candidates=question.candidates)
        return self.recommender.recommend(query, self._profile(question), self.now)

    def __call__(self, question: Question, count: int) -> tuple[list[int], list[float]]:
        result = self.recommend(question, min(count, MOST_RESULTS))
        return result.rows, result.scores


def raters(recommender: Recommender, target: str) -> list[Served]:
    """The bundle's models that predict ratings in the target."""
    position, judges = (
        list(recommender.bundle.catalog.domains).index(target),
        recommender.bundle.judges,
    )
    return [Served(recommender, target, name) for name in judges if judges[name].rates(position)]


def lists(task: Task, ranker: Ranker, k: int) -> Lists:
    hits = np.zeros((len(task.questions), k), bool)
    shown = []
    for number, question in enumerate(task.questions):
        rows, scores = ranker(question, k + 1)
        shown.append(list(rows[:k]))
        if len(rows) > k and scores[k] == scores[k - 1]:
            # Enough more of the tie to push all of its answers past the end.
            rows, scores = ranker(question, k + len(question.answers))
        found = np.array([task.target.items[row].id in question.answers for row in rows], bool)
        found = _answers_last(found, np.array(scores))[:k]
        hits[number, : len(found)] = found
    counts = np.array([len(question.answers) for question in task.questions])
    return Lists(shown, ranking_metrics(hits, counts))


def _answers_last(found: Mask, scores: Floats) -> Mask:
    """Within each run of equal scores."""
    runs = np.cumsum(np.diff(scores, prepend=scores[:1]) != 0)
    return found[np.lexsort((found, runs))]
