"""Chooses a signal's settings on hidden users."""

import hashlib
from importlib.metadata import version

import numpy as np
import orjson

from training.blend.folds import Fold
from training.blend.pools import pool
from training.blend.weights import WeightFit
from training.caching import cached
from training.signals.base import Context, Signal, by_length

_CASES = 1_500
# The defaults are on the large side, since the final fit has more rows than a fold.
_CLEAR_GAIN = 1.015
# Newcomers to a domain are the main job, and paired users are few.
_ACROSS_COUNTS = 4


def tuned(signal: Signal, fold: Fold, context: Context, seconds: float) -> Signal:
    """The search has no chance in it, so a rebuild from the same histories reuses its result."""
    given = (version("segue"), signal, signal.choices, sorted(signal.model_fields_set))
    digest = hashlib.sha256(f"{given} {context.seed} {seconds} {fold.fingerprint}".encode())
    path = cached(
        context.cache / "settings" / f"{digest.hexdigest()}.json",
        lambda out: out.write_text(_search(signal, fold, context, seconds).model_dump_json()),
    )
    return signal.model_validate(orjson.loads(path.read_bytes()))


def _search(signal: Signal, fold: Fold, context: Context, seconds: float) -> Signal:
    """Move one setting at a time, for as long as that helps and the estimated time lasts."""
    if signal.seconds(fold.training) > seconds:
        return signal
    best, best_quality = signal, _quality(signal, fold, context)
    tried = [signal.model_dump()]
    free = [setting for setting in signal.choices if setting not in signal.model_fields_set]
    moves = [(setting, direction) for setting in free for direction in (1, -1)]
    pending = list(moves)
    while pending:
        setting, direction = move = pending.pop(0)
        values = signal.choices[setting]
        at = values.index(getattr(best, setting)) + direction
        other = best.model_copy(update={setting: values[min(max(at, 0), len(values) - 1)]})
        cost = other.seconds(fold.training)
        if other.model_dump() in tried or cost > seconds:
            continue
        seconds -= cost
        tried.append(other.model_dump())
        quality = _quality(other, fold, context)
        if quality > best_quality * _CLEAR_GAIN:
            best, best_quality = other, quality
            pending = list(dict.fromkeys([move, *pending, *moves]))
    return best


def _quality(signal: Signal, fold: Fold, context: Context) -> float:
    """The geometric mean over pairs of domains of the signal's own NDCG."""
    fit = signal.fit(fold.training, context)
    domains = {domain.name: domain for domain in fold.training.domains}
    qualities, counts = [], []
    for (source, target), cases in fold.cases.items():
        sample = pool(cases[:_CASES], fit.channels[target], domains[target], context.seed)
        weights = WeightFit(sample, dict.fromkeys(sample.features, by_length(0.0))).best()
        qualities.append(sample.gains(sample.scores(weights)).mean() + 1e-3)
        counts.append(len(sample.mix) * (1 if source == target else _ACROSS_COUNTS))
    return float(np.exp(np.average(np.log(qualities), weights=counts)))
