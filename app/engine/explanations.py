"""Which likes and features to name as the reasons for an item."""

from collections.abc import Sequence

import numpy as np

from app.engine.arrays import Floats, Ints
from app.engine.kernels import compiled
from app.engine.profile import Profile
from app.engine.segmented.model import Prediction

_MOST_REASONS = 3
_WORTH_NAMING = 0.25
_MOST_DRIVERS = 5


def because(shares: Floats, profile: Profile) -> list[list[int]]:
    """For each row of `shares`, the keys of the likes that added most to its score.

    A like is named only if it added more than a quarter of what the first one did.
    """
    named, counts = _largest(shares, profile.keys, profile.pulls)
    return [keys[:count] for keys, count in zip(named.tolist(), counts.tolist(), strict=True)]


@compiled
def _largest(shares: Floats, keys: Ints, pulls: Floats) -> tuple[Ints, Ints]:
    named = np.zeros((len(shares), _MOST_REASONS), np.int64)
    counts = np.zeros(len(shares), np.int64)
    for row in range(len(shares) if len(keys) else 0):
        left = shares[row] * (pulls > 0)
        floor = max(left.max() * _WORTH_NAMING, 0)
        while counts[row] < _MOST_REASONS and left.max() > floor:
            like = left.argmax()
            named[row, counts[row]], left[like] = keys[like], 0
            counts[row] += 1
    return named, counts


def drivers(features: Floats, prediction: Prediction, names: Sequence[str]) -> list[list[object]]:
    """For each item, the features that moved its logit most, with the two parts of each move."""
    moves = np.abs(features.T * (prediction.shared + prediction.offsets))
    order = (-moves).argsort(axis=1, kind="stable")[:, :_MOST_DRIVERS]
    largest = np.take_along_axis(features.T, order, 1).astype(np.float64)
    shared, segment = (
        ((largest * weights.take(order)).round(3) + 0).tolist()  # Adding 0 turns -0.0 into 0.0.
        for weights in (prediction.shared, prediction.offsets)
    )
    return [
        [
            {"feature": names[feature], "shared": common, "segment": own}
            for feature, common, own in zip(*item, strict=True)
            if common or own
        ]
        for item in zip(order.tolist(), shared, segment, strict=True)
    ]
