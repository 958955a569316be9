"""Compares modes and strengths on users whom the fit did not see."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from app.engine.arrays import Floats, Mask
from app.engine.segmented.model import Groups
from training.segmented.examples import Examples
from training.segmented.modes import Held
from training.segmented.regression import Coefficients, calibrated, fit
from training.signals.segmented import Mode
from training.work import in_parallel, progress

# A list is the top of a large catalog, so sampled negatives weigh more in the fit than in the base
# rate that the result is then calibrated to.
_EMPHASIS = 10


class Trial(NamedTuple):
    mode: Mode
    strength: float
    offset_strength: float


def indicators(groups: Groups, held: Held) -> csr_matrix:
    """(users, groups)"""
    return csr_matrix(np.array([groups.indicators(segments) for segments in held]))


class Choice:
    def __init__(
        self,
        examples: Examples,
        held: Held,
        groups: Mapping[Mode, Groups],
        validates: Mask,
        sampled: bool,
    ) -> None:
        """`held` and `validates` are by user."""
        self._groups = groups
        self._emphasis = _EMPHASIS if sampled else 1
        self._indicators = {mode: indicators(own, held) for mode, own in groups.items()}
        self._training = examples[~validates[examples.users]]
        self._validation = examples[validates[examples.users]]
        self._logits = cache(self._validation_logits)

    def fit(self, examples: Examples, trial: Trial) -> Coefficients:
        own = self._indicators[trial.mode][examples.users]
        weights = examples.weights * np.where(examples.liked, 1, self._emphasis).astype(np.float32)
        fitted = fit(
            replace(examples, weights=weights),
            self._groups[trial.mode],
            own,
            trial.strength,
            trial.offset_strength,
        )
        return calibrated(fitted, examples, own)

    def _validation_logits(self, trial: Trial) -> Floats:
        own = self._indicators[trial.mode][self._validation.users]
        return self.fit(self._training, trial).logits(self._validation.features, own)

    def loss(self, trial: Trial) -> float:
        logits, examples = self._logits(trial), self._validation
        losses = np.logaddexp(0, np.where(examples.liked, -logits, logits))
        return float(np.average(losses, weights=examples.weights))

    def best(self, trials: Sequence[Trial], title: str) -> Trial:
        """The first of the best."""
        losses = list(progress(in_parallel(self.loss, trials), title, len(trials)))
        return trials[int(np.argmin(losses))]

    def helps_with_history(self, trial: Trial) -> bool:
        """Whether likes rank higher under this model than under the history's score alone."""
        warm = self._validation.features[:, -1] > 0
        examples = self._validation[warm]
        alone = _rank_loss(examples.features[:, -3], examples)
        return _rank_loss(self._logits(trial)[warm], examples) < alone


def _rank_loss(scores: Floats, examples: Examples) -> float:
    """The sum over likes of the log of the share of their case's negatives that outrank them."""
    total = 0.0
    for case in np.split(np.arange(len(scores)), np.flatnonzero(np.diff(examples.cases)) + 1):
        likes, others = case[examples.liked[case]], case[~examples.liked[case]]
        weights = examples.weights[others] / max(examples.weights[others].sum(), 1e-9)
        total += np.log((scores[others] >= scores[likes, None]) @ weights + 1e-3).sum()
    return total
