"""Which likes to name as the reasons for an item."""

import numpy as np

from app.engine.arrays import Floats
from app.engine.profile import Profile

_MOST_REASONS = 3
_WORTH_NAMING = 0.25


def because(shares: Floats, profile: Profile) -> list[list[int]]:
    """For each row of `shares`, the keys of the likes that added most to its score.

    A like is named only if it added at least a quarter of what the first one did.
    """
    if not len(profile.keys):
        return [[] for _ in shares]
    losses = shares * -np.greater(profile.pulls, 0).astype(np.float32)
    order = losses.argsort(axis=1, kind="stable")[:, :_MOST_REASONS]
    largest = losses[np.arange(len(losses))[:, None], order].tolist()
    return [
        [key for key, loss in zip(keys, ranked, strict=True) if loss < ranked[0] * _WORTH_NAMING]
        for keys, ranked in zip(profile.keys.take(order).tolist(), largest, strict=True)
    ]
