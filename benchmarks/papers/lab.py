"""Builds variants on one split, and measures their models through the engine that serves."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import BaseModel

from app.engine.arrays import Floats, top
from app.engine.feedback import Verdict
from app.engine.recommender import Recommender
from app.engine.reranking import SHORT_LIST
from training.build import build
from training.config import ModelConfig
from training.data.tables import Tables
from training.evaluation.comparison import predicted_ratings
from training.evaluation.lists import Ranker, Served, lists, raters
from training.evaluation.metrics import Estimate, estimate
from training.evaluation.questions import Question, Task
from training.evaluation.run import Evaluation, Plan

_K = 10


class Measure(BaseModel):
    ndcg: Estimate
    hr: float


class Row(BaseModel):
    full: Measure | None = None
    sampled: Measure | None = None
    """One answer for each user, among 99 random items."""
    errors: dict[str, float] = {}
    seconds: float | None = None
    """To train."""
    milliseconds: float | None = None
    """The median request with 100 candidates."""


Rows = dict[str, Row]


class Lab:
    def __init__(self, tables: Tables, plan: Plan) -> None:
        whole = Evaluation(tables, plan)
        self.config, self.data, (self.full,) = tables.config, whole.data, whole.tasks
        (self.sampled,) = Evaluation(tables, replace(plan, protocol="leave-one-out")).tasks

    @contextmanager
    def built(self, signals: Sequence[str], settings: Mapping[str, Any]) -> Iterator[Recommender]:
        model = ModelConfig(signals=list(signals), encoder=self.config.model.encoder, **settings)
        with TemporaryDirectory() as models:
            config = self.config.model_copy(update={"model": model})
            yield Recommender(build(config, self.data, Path(models)).bundle)

    def served(self, recommender: Recommender, model: str) -> Served:
        return Served(recommender, self.full.target.name, model)

    def short_lists(self, recommender: Recommender) -> list[list[str]]:
        """What the blend hands a reranker."""
        blend, items = self.served(recommender, "blend"), self.full.target.items
        return [[items[r].id for r in blend(q, SHORT_LIST)[0]] for q in self.full.questions]

    def row(
        self,
        ranker: Ranker,
        short_lists: Sequence[list[str]] | None = None,
        strangers: bool = False,
    ) -> Row:
        """With `strangers`, each user's answers are sought from another user's history."""
        full, sampled = self.full, self.sampled
        if short_lists:
            asked = zip(full.questions, short_lists, strict=True)
            full = replace(full, questions=[replace(q, candidates=own) for q, own in asked])
        if strangers:
            full, sampled = _swapped(full), _swapped(sampled)
        return Row(full=measure(full, ranker), sampled=measure(sampled, ranker))

    def errors(
        self, recommender: Recommender, strangers: bool = False
    ) -> dict[str, dict[str, float]]:
        task = _swapped(self.full) if strangers else self.full
        return predicted_ratings(task, self.data, raters(recommender, task.target.name))

    def milliseconds(self, ranker: Ranker) -> float:
        times = []
        for question in self.sampled.questions[:300]:
            started = time.perf_counter()
            ranker(question, _K)
            times.append(time.perf_counter() - started)
        return 1000 * float(np.median(times))

    def cosine(self, vectors: Floats) -> Ranker:
        """Ranks by the mean of the likes' vectors, with nothing learned."""
        target = self.full.target
        row_of = {item.id: row for row, item in enumerate(target.items)}

        def ranker(question: Question, count: int) -> tuple[list[int], list[float]]:
            liked = question.history.keys[question.history.verdicts == Verdict.LIKE]
            scores = vectors[target.span] @ vectors[liked].mean(axis=0)
            rows = np.array(
                [row_of[i] for i in question.candidates]
                if question.candidates
                else range(len(target))
            )
            best = rows[top(scores[rows], count)]
            return best.tolist(), scores[best].tolist()

        return ranker


def measure(task: Task, ranker: Ranker) -> Measure:
    metrics, users = lists(task, ranker, _K).metrics, [q.user for q in task.questions]
    return Measure(ndcg=estimate(metrics["ndcg"], users), hr=metrics["hr"].mean())


def _swapped(task: Task) -> Task:
    others = task.questions[1:] + task.questions[:1]
    pairs = zip(task.questions, others, strict=True)
    return replace(task, questions=[replace(own, history=other.history) for own, other in pairs])
