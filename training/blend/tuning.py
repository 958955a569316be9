"""Chooses a signal's settings on hidden users."""

import hashlib
from importlib.metadata import version

import numpy as np
import orjson

from training.blend.folds import Fold
from training.blend.pools import pool
from training.caching import cached
from training.signals.base import Context, Signal

_CASES = 600
_DEPTH = 50
_CLEAR_GAIN = 1.02
# A model that takes twice as long must gain 2% more, since it also serves more slowly.
_PRICE_OF_SIZE = 0.03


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
        dearer = max(cost / best.seconds(fold.training), 1) ** _PRICE_OF_SIZE
        if quality > best_quality * _CLEAR_GAIN * dearer:
            best, best_quality = other, quality
            pending = list(dict.fromkeys([move, *pending, *moves]))
    return best


def _quality(signal: Signal, fold: Fold, context: Context) -> float:
    """The geometric mean over pairs of domains of NDCG, with the channels counting the same."""
    fit = signal.fit(fold.training, context)
    domains = {domain.name: domain for domain in fold.training.domains}
    qualities, counts = [], []
    for (_, target), cases in fold.cases.items():
        sample = pool(cases[:_CASES], fit.channels[target], domains[target], context.seed)
        qualities.append(sample.ndcg(sample.guessed, _DEPTH) + 1e-3)
        counts.append(len(sample.mix))
    return float(np.exp(np.average(np.log(qualities), weights=counts)))
