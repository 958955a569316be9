"""What a user's events mean. Training and serving both read histories through this file."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
from pydantic import Field

from app.engine.arrays import Floats, Ints, Mask
from app.schema import Strict

LIKED_FROM = 4.0
DISLIKED_UP_TO = 2.0


class Verdict(IntEnum):
    SHOWN = 0
    SEEN = 1
    DISLIKE = 2
    LIKE = 3


class Meaning(Strict):
    means: Literal["like", "dislike", "seen", "shown"]
    weight: float = Field(1.0, gt=0, le=100)

    @property
    def verdict(self) -> Verdict:
        return Verdict[self.means.upper()]


STANDARD_MEANINGS = {
    "like": Meaning(means="like"),
    "dislike": Meaning(means="dislike"),
    "seen": Meaning(means="seen"),
    "shown": Meaning(means="shown"),
}


def rated(ratings: Floats | float) -> Ints:
    """The verdicts of five-point ratings."""
    liked, disliked = ratings >= LIKED_FROM, ratings <= DISLIKED_UP_TO
    return np.where(liked, Verdict.LIKE, np.where(disliked, Verdict.DISLIKE, Verdict.SEEN))


@dataclass(frozen=True, slots=True)
class History:
    """Parallel arrays, one entry an event. An unknown rating or time is NaN."""

    keys: Ints
    verdicts: Ints
    weights: Floats
    ratings: Floats
    times: Floats

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: Ints | Mask | slice) -> "History":
        return History(
            self.keys[which],
            self.verdicts[which],
            self.weights[which],
            self.ratings[which],
            self.times[which],
        )

    def settle(self, pairs: Ints) -> tuple[Ints, "History"]:
        """Reduce the events of each user-item pair to one. Returns the pairs, sorted, and those.

        The latest rating wins. Without one, the latest like or dislike does, then seen, then
        shown. An undated event is the oldest. A verdict has the weight of its weightiest event,
        so that a click does not undo a purchase.
        """
        has_rating = ~np.isnan(self.ratings)
        verdicts = np.where(has_rating, rated(self.ratings), self.verdicts).astype(np.int8)
        rank = np.where(has_rating, Verdict.LIKE, np.minimum(verdicts, Verdict.DISLIKE))
        order = np.lexsort((np.nan_to_num(self.times, nan=-np.inf), rank, pairs))
        distinct, starts, counts = np.unique(pairs[order], return_index=True, return_counts=True)
        winners = order[starts + counts - 1]
        agrees = verdicts[order] == np.repeat(verdicts[winners], counts)
        weights = np.maximum.reduceat(self.weights[order] * agrees, starts)
        won = self[winners]
        return distinct, History(won.keys, verdicts[winners], weights, won.ratings, won.times)
