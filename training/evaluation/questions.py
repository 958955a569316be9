"""Turns a split into requests, each with its right answers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from app.engine.attributes import Attributes
from app.engine.feedback import History, Verdict
from app.engine.items import Item
from training.data.dataset import Dataset, Domain
from training.evaluation.splits import Split


@dataclass(frozen=True, slots=True)
class Hidden:
    """What one user did in the target, by item id."""

    liked: list[str]
    passed: list[str]
    """Shown, seen or disliked."""
    ratings: dict[str, float]


@dataclass(frozen=True, slots=True)
class Question:
    user: str
    history: History
    """Under the keys of the training data."""
    answers: frozenset[str]
    """Item ids. One that the catalog lacks cannot be found, and counts as missed."""
    candidates: list[str] | None
    hidden: Hidden
    attributes: Attributes


@dataclass(frozen=True)
class Task:
    source: str
    target: Domain
    questions: list[Question]


def tasks(
    split: Split, data: Dataset, source: str | None, target: str | None, negatives: int | None
) -> Iterator[Task]:
    """With `negatives`, each answer is a question of its own, among that many random items."""
    known = Dataset.of(
        data.domains,
        split.known.join(split.hidden, "user", "semi", maintain_order="left"),
        data.people,
    )
    for goal in data.domains:
        if target not in (None, goal.name):
            continue
        origins = [d for d in data.domains if source in (None, d.name)]
        if split.across_domains:
            groups = [[origin] for origin in origins if origin is not goal]
        else:
            groups = [origins]
        for group in groups:
            questions = list(_questions(split, known, group, goal, negatives))
            if questions:
                keys = np.concatenate([question.history.keys for question in questions])
                name = "+".join(d.name for d in group if d.holds(keys).any()) or "attributes"
                yield Task(name, goal, questions)


def _questions(
    split: Split, known: Dataset, sources: list[Domain], target: Domain, negatives: int | None
) -> Iterator[Question]:
    random = np.random.default_rng(0)
    ids = np.array([item.id for item in target.items], object)
    row_of = {item_id: row for row, item_id in enumerate(ids)}
    pool = None
    if split.new_items is not None:
        pool = split.new_items.filter(pl.col("domain") == target.name)["item"].to_list()
    number_of = {user: number for number, user in enumerate(known.user_ids)}
    for user, hidden in _hidden(split.hidden, target.name):
        whole = known.history(number_of.get(user, -1))
        history = whole[np.any([source.holds(whole.keys) for source in sources], axis=0)]
        attributes = known.people.attributes(user)
        can_start = Verdict.LIKE in history.verdicts or (attributes and not split.across_domains)
        if not hidden.liked or not can_start:
            continue
        if negatives is None:
            yield Question(user, history, frozenset(hidden.liked), pool, hidden, attributes)
            continue
        untouched = np.ones(len(ids), bool) if pool is None else np.isin(ids, pool)
        untouched[whole.keys[target.holds(whole.keys)] - target.start] = False
        untouched[[row_of[item] for item in hidden.liked + hidden.passed if item in row_of]] = False
        others = ids[untouched]
        for answer in hidden.liked:
            drawn = random.choice(others, min(negatives, len(others)), replace=False).tolist()
            yield Question(user, history, frozenset([answer]), [answer, *drawn], hidden, attributes)


def _hidden(events: pl.DataFrame, name: str) -> Iterator[tuple[str, Hidden]]:
    """Each user's events in one domain, settled as any history is."""
    events = events.filter(pl.col("domain") == name)
    ids = events["item"].unique().sort().to_list()
    hidden = Dataset.of([Domain(name, 0, [Item(item_id) for item_id in ids], {})], events)
    for number, user in enumerate(hidden.user_ids):
        history = hidden.history(number)
        liked = history.verdicts == Verdict.LIKE
        rated = history[~np.isnan(history.ratings)]
        ratings = {ids[k]: float(r) for k, r in zip(rated.keys, rated.ratings, strict=True)}
        likes, others = ([ids[key] for key in history.keys[own]] for own in (liked, ~liked))
        yield user, Hidden(likes, others, ratings)
