"""Ranking metrics, and their uncertainty."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from app.engine.arrays import Floats, Ints, Mask

_RESAMPLES = 1_000


class Estimate(BaseModel):
    """A mean, and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4f} [{self.low:.4f}, {self.high:.4f}]"


def ranking_metrics(hits: Mask, answer_counts: Ints) -> dict[str, Floats]:
    """One value for each list. `hits` is (lists, k): which places hold an answer."""
    k = hits.shape[1]
    discounts = 1 / np.log2(np.arange(k) + 2)
    found = hits.sum(axis=1)
    return {
        "ndcg": hits @ discounts / discounts.cumsum()[np.minimum(answer_counts, k) - 1],
        "hr": (found > 0).astype(float),
        "recall": found / answer_counts,
        "precision": found / k,
        "mrr": (found > 0) / (hits.argmax(axis=1) + 1),
    }


def rating_errors(predicted: Floats, actual: Floats) -> dict[str, float]:
    errors = predicted - actual
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}


def estimate(values: Floats, users: Sequence[str]) -> Estimate:
    """Bootstraps users, not lists: one user's lists are not independent of each other."""
    _, user_of = np.unique(np.array(users, object), return_inverse=True)
    totals, counts = np.bincount(user_of, values), np.bincount(user_of)
    random = np.random.default_rng(0)
    draws = (random.integers(len(counts), size=len(counts)) for _ in range(_RESAMPLES))
    low, high = np.quantile([totals[d].sum() / counts[d].sum() for d in draws], [0.025, 0.975])
    return Estimate(value=float(values.mean()), low=low, high=high)
