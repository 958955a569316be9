"""What a profile store holds, and what it must do."""

import hashlib
import logging
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

import orjson

from app.engine.attributes import Attributes
from app.engine.feedback import rated
from app.engine.profile import Profile
from app.errors import SegueError

FORMAT = 1
REMEMBERED_IDS = 10_000
"""How many of a user's latest event ids are kept, to recognize a retry."""
SHORT_HISTORY = 200
"""Up to this many events are read and settled on the event loop."""

_SECONDS_BETWEEN_WARNINGS = 10
_log = logging.getLogger("segue.profiles")


class Event(NamedTuple):
    """Names its item by outside id, so that it means the same under every bundle."""

    time: float | None
    """None for an undated imported row, which counts as oldest."""
    domain: str
    item_id: str
    rating: float | None = None
    type: str | None = None
    event_id: str | None = None
    request_id: str | None = None

    @property
    def slot(self) -> bytes:
        """A user's events in one slot say the same thing, so a store keeps only the latest."""
        return _digest(orjson.dumps([self.domain, self.item_id, self.type, _verdict(self.rating)]))

    @property
    def receipt(self) -> bytes | None:
        """What a store remembers of the event's id, even after the event is superseded."""
        return None if self.event_id is None else _digest(self.event_id.encode())


@lru_cache(maxsize=256)  # NumPy is slow on one number, and an import has millions.
def _verdict(rating: float | None) -> int | None:
    return None if rating is None else int(rated(rating))


def _digest(data: bytes) -> bytes:
    # Digests are compared only within one user, where 64 bits are plenty.
    return hashlib.blake2b(data, digest_size=8).digest()


class Log(NamedTuple):
    """All that is held of a user, with the events in order of arrival."""

    events: Sequence[Event]
    attributes: Attributes
    revision: int
    """Rises with every change, from 0 for an unknown user."""


class Imported(NamedTuple):
    """What files say of one user: at most one event for each slot, in the files' order."""

    events: Mapping[bytes, Event]
    attributes: Attributes


class Changes(NamedTuple):
    """How many events, and how many users' attributes, an import wrote."""

    events: int
    attributes: int


class StoreUnavailableError(SegueError):
    def __init__(self) -> None:
        super().__init__("The profile store is unavailable. Try again shortly.", 503)


class Outages:
    """Logs a store's failures, but not one line for every request."""

    def __init__(self) -> None:
        self._quiet_until = 0.0

    def report(self, cause: str) -> StoreUnavailableError:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            _log.warning("The profile store is unavailable: %s.", cause)
        return StoreUnavailableError()


class ProfileStore(Protocol):
    """Reads, writes and `ping` raise StoreUnavailableError when the store does not answer."""

    def open(self) -> None:
        """Prepare for use. Raises SegueError for a fault that waiting will not mend."""

    async def append(self, events: Mapping[str, Sequence[Event]]) -> None:
        """Add each user's events in order, atomically for that user."""

    async def set_attributes(self, user_id: str, attributes: Attributes) -> None:
        """Replace the user's attributes."""

    async def load(self, users: Mapping[str, Imported]) -> Changes:
        """Take what is new, atomically for each user, so that a repeat changes nothing.

        An event must be later than the one in its slot. Attributes must not be empty, and
        replace only those of an earlier import.
        """

    async def log(self, user_id: str) -> Log: ...

    async def read(self, user_id: str, version: str) -> Profile | Log:
        """The profile that is cached for this bundle version, or else the log."""

    def cache(self, user_id: str, version: str, revision: int, profile: Profile) -> None:
        """Offer a computed profile, without waiting. It is dropped if `revision` is past."""

    async def ping(self) -> None: ...

    async def aclose(self) -> None: ...
