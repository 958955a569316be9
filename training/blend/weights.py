"""Fits the weights of one source and target: a softmax over the catalog, by Newton's method."""

from collections.abc import Collection

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from app.engine.arrays import Floats, Mask
from app.engine.blend import LENGTHS
from app.engine.manifest import Weights
from training.blend.pools import Pool

# Both are precisions, in units of one user's evidence on a standardized feature. The first pulls
# a weight toward its default, so that few users move it little; the second ties its lengths.
_TOWARD_DEFAULT = 15.0
_TOWARD_EACH_OTHER = 60.0
# A signal stays if it gains this much log-likelihood, which chance seldom gives.
_WORTH_KEEPING = 3.0
_CONVERGED = 0.05


def spread_of(centered: Floats) -> Floats:
    """Each channel's, of (cases, candidates, channels)."""
    return np.asarray(np.maximum(np.sqrt(np.square(centered).mean(axis=(0, 1))), 1e-3))


def precision_of(toward_start: float, toward_each_other: float) -> Floats:
    """(lengths, lengths): how one channel's weights are held to their start, and together."""
    steps = np.diff(np.eye(len(LENGTHS)), axis=0)
    return np.asarray(toward_start * np.eye(len(LENGTHS)) + toward_each_other * steps.T @ steps)


class WeightFit:
    """Weights are never negative, so a like never repels its neighbors, nor a dislike attracts."""

    def __init__(self, pool: Pool, defaults: Weights) -> None:
        self._names = list(defaults)
        features = np.stack([pool.features[name] for name in defaults], axis=-1)
        features -= features.mean(axis=1, keepdims=True)
        self._spread = spread_of(features)
        self._features = features / self._spread
        self._pool = pool
        # Many answers from one user say more than one, and less than as many from several.
        evidence = np.sqrt(pool.is_answer.sum(axis=1) / 2)
        self._case_weights = (evidence * pool.counts_for).astype(np.float32)
        answers = pool.is_answer / pool.is_answer.sum(axis=1, keepdims=True, dtype=np.float32)
        self._observed = (answers[:, None] @ self._features)[:, 0]
        self._default = (np.array([*defaults.values()]) * self._spread[:, None]).ravel()
        each = precision_of(_TOWARD_DEFAULT / len(LENGTHS), _TOWARD_EACH_OTHER)
        self._precision = np.kron(np.eye(len(defaults)), each)

    def best(self, droppable: Collection[str] = ()) -> Weights:
        """Fit, and while some signal among `droppable` does not help, drop it and fit again."""
        signals = np.repeat([name.partition(".")[0] for name in self._names], len(LENGTHS))
        free = np.ones(len(signals), bool)
        weights = self._default
        while True:
            weights, curvature = self._minimize(weights * free, free)
            covariance = np.zeros_like(curvature)
            covariance[np.ix_(free, free)] = np.linalg.inv(curvature[np.ix_(free, free)])
            gains = {}
            for signal in sorted({*droppable} & {*signals[free]}):
                own = signals == signal  # Wald's estimate of the loss from leaving it out.
                gains[signal] = (
                    weights[own] @ np.linalg.solve(covariance[own][:, own], weights[own]) / 2
                )
            if min(gains.values(), default=np.inf) >= _WORTH_KEEPING:
                break
            free &= signals != min(gains, key=lambda signal: gains[signal])
        table = weights.reshape(-1, len(LENGTHS)) / self._spread[:, None]
        return {n: row.tolist() for n, row in zip(self._names, table, strict=True) if row.any()}

    def _minimize(self, weights: Floats, free: Mask) -> tuple[Floats, Floats]:
        loss, chances = self._loss(weights)
        for _ in range(30):
            slope, curvature = self._derivatives(weights, chances)
            # The minimum of the local quadratic over non-negative weights, as least squares.
            root = cholesky(curvature[np.ix_(free, free)])
            aim = np.zeros_like(weights)
            aim[free] = nnls(
                root, root @ weights[free] - solve_triangular(root, slope[free], trans=1)
            )[0]
            for stride in 0.5 ** np.arange(12):
                moved = weights + stride * (aim - weights)
                new_loss, chances = self._loss(moved)
                if new_loss <= loss:
                    break
            weights, gain, loss = moved, loss - new_loss, new_loss
            if gain < _CONVERGED:
                break
        return weights, curvature

    def _loss(self, weights: Floats) -> tuple[float, Floats]:
        by_case = self._pool.mix @ weights.reshape(-1, len(LENGTHS)).T.astype(np.float32)
        scores = np.where(
            self._pool.stands_for > 0, (self._features @ by_case[:, :, None])[:, :, 0], -np.inf
        )
        highest = scores.max(axis=1, keepdims=True)
        masses = np.exp(scores - highest) * self._pool.stands_for
        totals = masses.sum(axis=1, keepdims=True)
        losses = (np.log(totals) + highest)[:, 0] - (self._observed * by_case).sum(axis=1)
        away = weights - self._default
        loss = losses.astype(np.float64) @ self._case_weights + away @ self._precision @ away / 2
        return float(loss), masses / totals

    def _derivatives(self, weights: Floats, chances: Floats) -> tuple[Floats, Floats]:
        mix, counted = self._pool.mix, self._pool.mix * self._case_weights[:, None]
        expected = (chances[:, None] @ self._features)[:, 0]
        deviations = (self._features - expected[:, None]) * np.sqrt(chances)[:, :, None]
        covariances = (deviations.transpose(0, 2, 1) @ deviations).astype(np.float64)
        slope = ((expected - self._observed).T @ counted).ravel()
        curvature = np.einsum("ucd,uk,ul->ckdl", covariances, counted, mix, optimize=True)
        return (
            slope + self._precision @ (weights - self._default),
            curvature.reshape(self._precision.shape) + self._precision,
        )
