"""The baseline that a team would install: `implicit`'s iALS, with its exact fold-in."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from app.engine.arrays import Floats, top
from app.engine.feedback import Verdict
from training.data.dataset import Dataset, Domain
from training.evaluation.lists import lists
from training.evaluation.questions import Question, Task
from training.work import progress

_FACTORS = (32, 128)
_REGULARIZATION = (10, 30, 100)
_ALPHA = (5, 20, 60)


@dataclass
class Ials:
    model: AlternatingLeastSquares
    target: Domain
    _last: tuple[str, Floats] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._row_of = {item.id: row for row, item in enumerate(self.target.items)}

    def __str__(self) -> str:
        model = self.model
        return f"iALS ({model.factors} factors, reg. {model.regularization}, alpha {model.alpha})"

    def __call__(self, question: Question, count: int) -> tuple[list[int], list[float]]:
        if self._last is None or self._last[0] != question.user:
            self._last = question.user, self._scores(question)
        rows = np.arange(len(self.target))
        if question.candidates is not None:
            rows = np.array([self._row_of[c] for c in question.candidates if c in self._row_of])
        rows = rows[top(self._last[1][rows], count)]
        return rows.tolist(), self._last[1][rows].tolist()

    def _scores(self, question: Question) -> Floats:
        history, items = question.history, self.model.item_factors
        liked = history.keys[history.verdicts == Verdict.LIKE]
        likes = csr_matrix((np.ones(len(liked)), liked, [0, len(liked)]), (1, len(items)), "f")
        scores: Floats = items[self.target.span] @ self.model.recalculate_user(0, likes)
        scores[history.keys[self.target.holds(history.keys)] - self.target.start] = -1e9
        return scores


def tuned_ials(valid: list[Task], data: Dataset) -> dict[str, Ials]:
    """For each target, the best of a grid by NDCG@10 on the validation users."""
    best: dict[str, tuple[float, Ials]] = {}
    with threadpool_limits(1, "blas"):
        for factors, regularization, alpha in progress(
            list(product(_FACTORS, _REGULARIZATION, _ALPHA)), "Tuning iALS"
        ):
            model = AlternatingLeastSquares(factors, regularization, alpha, random_state=0)
            model.fit(data.likes, show_progress=False)
            for task in valid:
                ranker = Ials(model, task.target)
                quality = float(lists(task, ranker, 10).metrics["ndcg"].mean())
                if quality > best.get(task.target.name, (-1.0, None))[0]:
                    best[task.target.name] = quality, ranker
    return {target: ranker for target, (_, ranker) in best.items()}
