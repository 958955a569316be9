"""Adapts likelihood-fitted weights to the top of the list."""

from itertools import product

from app.engine.manifest import Weights
from training.blend.pools import Pool
from training.signals.base import Channels, Neighbors, Prior

_PRIOR_FACTORS = (1.0, 0.85, 0.7)
_NEIGHBOR_FACTORS = (1.0, 1.5, 2.0, 3.0)
# Lists with twice as many different items are worth 3.5% of NDCG, up to a point.
_WORTH_OF_VARIETY = 0.05
_VARIED_ENOUGH = 1.4
_FEWEST_CASES = 300


def sharpened(weights: Weights, channels: Channels, pool: Pool) -> Weights:
    """Try less popularity and more of each like's neighbors.

    The likelihood is mostly earned far down the list, where popularity is the safest guess.
    """

    def rescaled(prior: float, neighbors: float) -> Weights:
        factors = {Prior: prior, Neighbors: neighbors}
        return {
            name: [weight * factors.get(type(channels[name]), 1) for weight in by_length]
            for name, by_length in weights.items()
        }

    def worth(candidate: Weights) -> float:
        scores = pool.scores(candidate)
        # The deeper cut-off steadies the comparison.
        accuracy = pool.ndcg(scores, 10) + pool.ndcg(scores, 100)
        variety = min(pool.variety(scores), _VARIED_ENOUGH)
        return float(accuracy * variety**_WORTH_OF_VARIETY)

    if len(pool.mix) < _FEWEST_CASES:
        return weights
    return max((rescaled(*f) for f in product(_PRIOR_FACTORS, _NEIGHBOR_FACTORS)), key=worth)
