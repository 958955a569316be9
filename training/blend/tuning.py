"""Chooses a signal's settings on hidden users."""

from dataclasses import dataclass

import numpy as np

from training.blend.folds import Fold
from training.blend.pools import pool
from training.signals.base import Context, Fit, Signal

_CASES = 600
_DEPTH = 50
_CLEAR_GAIN = 1.02
# A model that takes twice as long must gain 2% more, since it also serves more slowly.
_PRICE_OF_SIZE = 0.03


@dataclass(frozen=True)
class Trial:
    signal: Signal
    fit: Fit
    quality: float


def tune(signal: Signal, fold: Fold, context: Context, seconds: float) -> Trial:
    """Move one setting at a time for as long as that helps and the estimated time lasts."""
    best = _try(signal, fold, context)
    tried = [signal.model_dump()]
    improved = True
    while improved:
        improved = False
        for setting, values in signal.choices.items():
            if setting in signal.model_fields_set:
                continue
            for direction in (1, -1):
                while (
                    0
                    <= (at := values.index(getattr(best.signal, setting)) + direction)
                    < len(values)
                ):
                    other = best.signal.model_copy(update={setting: values[at]})
                    cost = other.seconds(fold.training)
                    if other.model_dump() in tried or cost > seconds:
                        break
                    seconds -= cost
                    tried.append(other.model_dump())
                    trial = _try(other, fold, context)
                    dearer = max(cost / best.signal.seconds(fold.training), 1) ** _PRICE_OF_SIZE
                    if trial.quality <= best.quality * _CLEAR_GAIN * dearer:
                        break
                    best, improved = trial, True
    return best


def _try(signal: Signal, fold: Fold, context: Context) -> Trial:
    """Quality is the geometric mean over pairs of NDCG, with the channels counting equally."""
    data = fold.training
    fit = signal.fit(data, context)
    qualities, counts = [], []
    for (_, name), cases in fold.cases.items():
        target = next(domain for domain in data.domains if domain.name == name)
        sample = pool(cases[:_CASES], fit.channels[name], target, context.seed)
        qualities.append(sample.ndcg(sample.guessed, _DEPTH) + 1e-3)
        counts.append(len(sample.mix))
    return Trial(signal, fit, float(np.exp(np.average(np.log(qualities), weights=counts))))
