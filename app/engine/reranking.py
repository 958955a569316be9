"""The second look at a short list, by models that are too slow for a whole catalog."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Ints
from app.engine.blend import length_mix
from app.engine.manifest import Weights
from app.engine.signals.base import Opinion

SHORT_LIST = 100
"""This many items are reordered at a time, so a list's start does not depend on its length."""


@dataclass(frozen=True, slots=True)
class Reranking:
    first: float
    """What the first score still counts for: all in the blend, nothing when a judge is named."""
    opinions: Sequence[tuple[float, Opinion]]

    @classmethod
    def blended(
        cls,
        weights: Sequence[Weights],
        judges: Iterable[str],
        opinion_of: Callable[[str], Opinion | None],
    ) -> "Reranking | None":
        """`weights` has one entry for the source domain of each item that pulls."""
        mix, opinions = length_mix(len(weights)), []
        for name in judges:
            weight = sum(own[name] @ mix for own in weights if name in own)
            if weight and (opinion := opinion_of(name)):
                opinions.append((float(weight) / len(weights), opinion))
        return cls(1.0, opinions) if opinions else None

    def of(self, rows: Ints, first: Floats) -> Floats:
        added = sum(weight * opinion.scores(rows) for weight, opinion in self.opinions)
        return np.asarray(self.first * first + added, np.float32)
