"""`diversity`: maximal marginal relevance (Carbonell and Goldstein 1998)."""

import numpy as np

from app.engine.arrays import Floats, unit

WINDOW = 40
"""This many items are reordered at a time, so a list's start does not depend on its length."""


def spread(scores: Floats, vectors: Floats, diversity: float, count: int) -> list[int]:
    """The first `count` positions, trading score against likeness to the items above."""
    order: list[int] = []
    for start in range(0, min(count, len(scores)), WINDOW):
        window = scores[start : start + WINDOW]
        relevance = (window - window.min()) / max(np.ptp(window), 1e-9)
        directions = unit(vectors[start : start + WINDOW])
        # gains[a, b]: what b is worth once a is in the list.
        gains = (1 - diversity) * relevance - diversity * (directions @ directions.T)
        np.fill_diagonal(gains, -np.inf)
        worth, pick = np.full(len(window), np.inf), int(window.argmax())
        for _ in range(min(len(window), count - start)):
            order.append(start + pick)
            np.minimum(worth, gains[pick], out=worth)
            pick = int(worth.argmax())
    return order
