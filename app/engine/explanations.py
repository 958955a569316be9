"""Which likes to name as the reasons for an item."""

import numpy as np

from app.engine.arrays import Floats
from app.engine.profile import Profile

_MOST_REASONS = 3
_WORTH_NAMING = 0.25


def because(shares: Floats, profile: Profile) -> list[list[int]]:
    """For each row of `shares`, the keys of the likes that added most to its score.

    A like is named only if it added more than a quarter of what the first one did.
    """
    shares = shares * (profile.pulls > 0)
    floor = np.maximum.reduce(shares, axis=1, keepdims=True, initial=0) * _WORTH_NAMING
    counts = np.add.reduce(shares > floor, axis=1).tolist()
    ranked = profile.keys.take((-shares).argsort(axis=1, kind="stable")[:, :_MOST_REASONS])
    return [keys[:count] for keys, count in zip(ranked.tolist(), counts, strict=True)]
