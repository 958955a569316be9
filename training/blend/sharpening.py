"""Adapts likelihood-fitted weights to the top of the list, by climbing a smooth NDCG."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from app.engine.arrays import Floats, Ints
from app.engine.blend import LENGTHS
from app.engine.kernels import compiled
from app.engine.manifest import BLEND, NEW_ITEM, Weights
from training.blend.pools import Pool
from training.blend.weights import WeightFit, precision_of, spread_of
from training.signals.base import Channels, Neighbors, Prior, by_length

_FEWEST_CASES = 300
# The likelihood is mostly earned far down the list, where popularity is the safest guess and a
# wrong neighbor is costly. So the climb starts from its weights times these.
_FACTORS = {Prior: 0.85, Neighbors: 2.0}
# In units of one user's NDCG: the pull toward the start, and of a channel's lengths to each other.
_TOWARD_START = 5.0
_TOWARD_EACH_OTHER = 20.0
# Two items swap places over a gap of this share of the scores' spread.
_SOFTNESS = 0.2
_HALF_WORTH_AT_RANK = 4.0
_STEPS = 25
# NDCG is flat around its peak. So until lists are varied enough, the priors are lowered by these.
_FOR_VARIETY = (1.0, 0.85, 0.75)
_VARIED_ENOUGH = 1.4


def sharpened(weights: Weights, channels: Channels, pool: Pool) -> Weights:
    """Any channel of a signal that the weights use may get a weight."""
    signals = {name.partition(".")[0] for name in weights}
    names = [n for n in pool.features if n.partition(".")[0] in signals and n != NEW_ITEM]
    is_new = pool.features.get(NEW_ITEM, np.zeros_like(pool.stands_for))
    usual = pool.is_answer & (is_new == 0)
    if len(pool.mix) < _FEWEST_CASES or not weights.keys() - {NEW_ITEM} or not usual.any():
        return weights
    unused = by_length(0.0)
    fitted = np.array([weights.get(name, unused) for name in names])
    is_prior = np.array([isinstance(channels[name], Prior) for name in names])
    features = np.stack([pool.features[name] for name in names], axis=-1)

    # A new item keeps its distance from a usual answer, so no gain comes from moving it.
    lacking = features[usual].mean(axis=0) * is_prior
    distance = weights.get(NEW_ITEM, unused) - lacking @ fitted
    features += is_new[:, :, None] * lacking

    start = fitted * [[_FACTORS.get(type(channels[name]), 1.0)] for name in names]
    best = _climbed(start, features, is_new * (pool.mix @ distance)[:, None], pool)
    for factor in _FOR_VARIETY:
        lowered = np.where(is_prior[:, None], factor * best, best)
        rows = dict(zip(names, lowered, strict=True))
        if NEW_ITEM in pool.features:
            rows[NEW_ITEM] = np.maximum(distance + lacking @ lowered, 0)
        found = {name: row.tolist() for name, row in rows.items() if row.any()}
        if pool.variety(pool.scores(found)) >= _VARIED_ENOUGH:
            break
    return _as_odds(found, pool)


def _as_odds(weights: Weights, pool: Pool) -> Weights:
    """Scaled together to be the likeliest, since `boost` and `segmented` take scores for logits."""
    whole = replace(pool, features={BLEND: pool.scores(weights)})
    factors = WeightFit(whole, {BLEND: by_length(1.0)}).best().get(BLEND, by_length(1.0))
    factor = float((pool.mix @ factors).mean())
    return {name: [factor * weight for weight in own] for name, own in weights.items()}


def _climbed(start: Floats, features: Floats, fixed: Floats, pool: Pool) -> Floats:
    """Weights as `start` has them, (channels, lengths), for scores to which `fixed` is added."""
    features = features - features.mean(axis=1, keepdims=True)
    fixed = (fixed - fixed.mean(axis=1, keepdims=True)).astype(np.float32)
    spread = spread_of(features)[:, None]
    step = max(np.linalg.norm(start * spread) / len(LENGTHS) ** 0.5, 1e-9) / spread
    cases, places = pool.counted_answers
    worth = (pool.counts_for / pool.ideal(30))[cases]
    precision = precision_of(_TOWARD_START, _TOWARD_EACH_OTHER)

    def loss(moves: Floats) -> tuple[float, Floats]:
        moves = moves.reshape(start.shape)
        by_case = pool.mix @ (start + moves * step).T.astype(np.float32)
        scores = (features @ by_case[:, :, None])[:, :, 0] + fixed
        gap = np.float32(max(_SOFTNESS * np.sqrt(np.square(scores).mean()), 1e-9))
        scores /= gap
        gain, slopes = _soft_gain(scores, pool.rivals, cases, places, worth)
        # The gap widens with the scores, so nothing is gained by scaling them all.
        slopes -= scores * np.float32(_SOFTNESS**2 * (slopes * scores).mean())
        by_weight = (slopes[:, None] @ features)[:, 0].T @ pool.mix * step / gap
        pulled = moves @ precision
        return (pulled * moves).sum() / 2 - gain, (pulled - by_weight).ravel()

    lowest = [(least, None) for least in (-start / step).ravel()]
    options = {"maxiter": _STEPS, "ftol": 1e-5}
    moves = minimize(loss, np.zeros(start.size), jac=True, bounds=lowest, options=options).x
    best = start + moves.reshape(start.shape) * step
    return np.asarray(best * (best > 1e-6 * step))


@compiled
def _soft_gain(
    scores: Floats, stands_for: Floats, cases: Ints, places: Ints, worth: Floats
) -> tuple[float, Floats]:
    """What the answers earn at their ranks, and its slope in each score.

    An item is wholly ahead of an answer from one point more on, and wholly behind at one less.
    """
    total, slopes = 0.0, np.zeros_like(scores)
    steepness, one = np.empty(scores.shape[1], np.float32), np.float32(1)
    for answer, case in enumerate(cases):
        own, rank = scores[case, places[answer]], np.float32(0.5)
        for place in range(scores.shape[1]):
            lead, count = min(max(scores[case, place] - own, -one), one), stands_for[case, place]
            rank += count * (np.float32(2) + lead * (np.float32(3) - lead * lead)) / np.float32(4)
            steepness[place] = count * np.float32(0.75) * (one - lead * lead)
        earned = worth[answer] * _HALF_WORTH_AT_RANK / (_HALF_WORTH_AT_RANK + rank)
        per_rank = np.float32(earned / (_HALF_WORTH_AT_RANK + rank))
        for place in range(scores.shape[1]):
            slopes[case, place] -= per_rank * steepness[place]
        slopes[case, places[answer]] += per_rank * steepness.sum()
        total += earned
    return total, slopes
