"""Weighs the signals that are too slow to fit for every fold: once, on top of the blend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from app.engine.arrays import Floats, Folder, Ints
from app.engine.manifest import Weights
from app.engine.reranking import SHORT_LIST
from app.engine.signals import JUDGES
from app.engine.signals.base import Judge
from training.blend.folds import Case, Fold, Pair
from training.blend.pools import Pool, pool
from training.blend.scoring import ChannelScores
from training.blend.weights import WeightFit
from training.signals.base import Fit, by_length, channels_of, defaults_of
from training.work import progress

_FIRST = "blend.score"
_MOST_CASES = 600
_FEWEST_CASES = 30


@dataclass(frozen=True)
class LateWeights:
    own: dict[str, Weights] = field(default_factory=dict)
    """For each signal alone, if it is a sum over likes."""
    channels: Weights = field(default_factory=dict)
    """To add to the blend's."""
    judges: Weights = field(default_factory=dict)


def weigh_late(
    fits: Mapping[str, Fit],
    fold: Fold,
    pools: Mapping[Pair, Pool],
    blends: Mapping[Pair, Weights],
    seed: int,
) -> dict[Pair, LateWeights]:
    """`fits` have not seen the fold's users, whose cases come first in each of `pools`."""
    data, found = fold.training, {}
    with TemporaryDirectory() as scratch:
        judges: dict[str, Judge] = {}
        for name, fit in fits.items():
            if fit.save_judge:
                fit.save_judge(Folder(Path(scratch) / name))
                judges[name] = JUDGES[name](Folder(Path(scratch) / name), data.starts)
        position_of = {domain.name: position for position, domain in enumerate(data.domains)}
        for pair, cases in progress(fold.cases.items(), "Trying them in the blend"):
            target = position_of[pair[1]]
            short, asked = _short_lists(pools[pair][np.arange(len(cases))], cases, blends[pair])
            own: dict[str, Weights] = {}
            for name, fit in fits.items():
                if name in judges:
                    short.features[name] = _judged(judges[name], asked, short.rows, target)
                elif channels := channels_of({name: fit}, pair[1]):
                    sample = pool(cases, channels, data.domains[target], seed)
                    own[name] = WeightFit(sample, defaults_of(channels)).best()
                    if asked:
                        parts = ChannelScores([c.profile for c in asked], channels).of(short.rows)
                        short.features[name] = replace(short, features=parts).scores(own[name])
            added = _helpful(short) if len(asked) >= _FEWEST_CASES else {}
            found[pair] = LateWeights(
                own,
                {
                    channel: np.multiply(weights, added[name]).tolist()
                    for name in added.keys() & own
                    for channel, weights in own[name].items()
                },
                {name: added[name] for name in judges if name in added},
            )
    return found


def _short_lists(whole: Pool, cases: Sequence[Case], blend: Weights) -> tuple[Pool, list[Case]]:
    """The blend's best items, for the cases that have an answer among them."""
    scores = whole.scores(blend)
    listed = np.where(whole.stands_for == 1, -scores, np.inf).argsort(axis=1)[:, :SHORT_LIST]
    narrowed = {
        name: np.take_along_axis(getattr(whole, name), listed, 1)
        for name in ("rows", "is_answer", "is_hidden", "is_outsider", "is_passed")
    }
    stands_for = (np.take_along_axis(whole.stands_for, listed, 1) == 1).astype(np.float32)
    features = {_FIRST: np.take_along_axis(scores, listed, 1)}
    short = replace(whole, features=features, stands_for=stands_for, **narrowed)
    answered = np.flatnonzero(short.is_answer.any(axis=1))[:_MOST_CASES]
    return short[answered], [cases[number] for number in answered]


def _judged(judge: Judge, cases: Sequence[Case], rows: Ints, target: int) -> Floats:
    scores = np.zeros(rows.shape, np.float32)
    for number, case in enumerate(cases):
        if opinion := judge.opinion(case.profile, target):
            scores[number] = opinion.scores(rows[number])
    return scores


def _helpful(short: Pool) -> Weights:
    """Each signal's weight beside a blend of weight 1, if both likelihood and NDCG gain."""
    names = [name for name in short.features if name != _FIRST]
    defaults = {_FIRST: by_length(1.0), **dict.fromkeys(names, by_length(0.0))}
    fitted = WeightFit(short, defaults).best(names)
    first = np.maximum(fitted.pop(_FIRST, 0), 0.05)
    added = {name: (weights / first).tolist() for name, weights in fitted.items()}
    before = short.features[_FIRST]
    gain = short.gains(before + short.scores(added)) - short.gains(before)
    # A judge makes every request several times slower, so chance is no reason to use one.
    return added if gain.mean() > gain.std() / np.sqrt(len(gain)) else {}
