"""A user as the signals see them."""

from dataclasses import dataclass, field, replace

import numpy as np
import orjson

from app.engine.arrays import Floats, Ints
from app.engine.attributes import Attributes
from app.engine.feedback import History, Verdict

_PULL = {Verdict.SEEN: 0.0, Verdict.DISLIKE: -0.7, Verdict.LIKE: 1.0}
_OLDEST_COUNTS_FOR = 0.5


@dataclass(frozen=True, slots=True)
class Profile:
    """The items that a user has, and how each pulls: up if liked, down if disliked, or not at all.

    Keys belong to one bundle, so a profile is only ever cached under that bundle's version.
    """

    keys: Ints
    pulls: Floats
    attributes: Attributes = field(default_factory=dict)

    @classmethod
    def of(cls, history: History, half_life: float) -> "Profile":
        """From a settled history. Age counts from the user's latest event, not from today."""
        history = history[history.verdicts != Verdict.SHOWN]
        pulls = history.weights * np.array([pull(v) for v in Verdict])[history.verdicts]
        if not np.isnan(history.times).all():
            ages = np.nan_to_num(np.nanmax(history.times) - history.times, nan=np.inf)
            recency = _OLDEST_COUNTS_FOR + (1 - _OLDEST_COUNTS_FOR) * np.exp2(-ages / half_life)
            pulls = pulls * recency / recency.mean()
        return cls(history.keys.astype(np.int64), pulls.astype(np.float32))

    @classmethod
    def from_pulls(cls, pulls: dict[int, float]) -> "Profile":
        return cls(np.array(list(pulls), np.int64), np.array(list(pulls.values()), np.float32))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Profile":
        count = int.from_bytes(data[:4], "little")
        keys = np.frombuffer(data, "<i4", count, offset=4).astype(np.int64)
        pulls = np.frombuffer(data, "<f4", count, offset=4 + 4 * count).astype(np.float32)
        return cls(keys, pulls, orjson.loads(data[4 + 8 * count :]))

    def to_bytes(self) -> bytes:
        arrays = self.keys.astype("<i4").tobytes() + self.pulls.astype("<f4").tobytes()
        return len(self.keys).to_bytes(4, "little") + arrays + orjson.dumps(self.attributes)

    def overridden_by(self, pulls: dict[int, float]) -> "Profile":
        if not pulls:
            return self
        mine = dict(zip(self.keys.tolist(), self.pulls.tolist(), strict=True))
        return replace(Profile.from_pulls(mine | pulls), attributes=self.attributes)

    def active(self) -> "Profile":
        """Without the items that were merely seen."""
        pulling = self.pulls.nonzero()[0]
        if len(pulling) == len(self.keys):
            return self
        return Profile(self.keys[pulling], self.pulls[pulling], self.attributes)


def pull(verdict: Verdict) -> float:
    return _PULL.get(verdict, 0.0)
