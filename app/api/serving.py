"""Keeps what a worker recommends from up to date, without ever making a request wait."""

import asyncio
import ctypes
import gc
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager

from app.api.catching_up import CatchingUp, Key
from app.api.following import Follower
from app.api.metrics import Metrics
from app.background import in_background
from app.engine.recommender import Recommender
from app.profiles.live_items import LiveItems
from app.profiles.store import ProfileStore
from app.settings import Settings

_SECONDS_BETWEEN_LOOKS = 0.2
_log = logging.getLogger("segue.releases")


class Serving:
    def __init__(
        self, settings: Settings, store: ProfileStore, metrics: Metrics, served_before: str | None
    ) -> None:
        self.follower = Follower(settings.models)
        self._served = CatchingUp(self.follower.first(served_before))
        self._coming: CatchingUp | None = None
        self._log_was_reset = False
        self.live = LiveItems(store, self._built_with)
        self._metrics = metrics

    @property
    def recommender(self) -> Recommender:
        """It is replaced and never changed, so a request that reads it once sees one catalog."""
        return self._served.recommender

    async def catch_up(self, keys: Collection[Key] | None = None) -> None:
        """Take the live changes that were logged so far: all, or at least those of `keys`."""
        await self._poll()
        while len(self._served) if keys is None else self._served.lacks(keys):
            await self._served.step()
            await self._poll()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._measure()
        steps = (self._follow_bundles, self.catch_up, self._measure)
        async with in_background(*map(_repeat, steps)):
            yield

    async def _poll(self) -> None:
        update = await self.live.poll()
        self._log_was_reset |= update.reset
        self._served.offer(update.changes)
        if self._coming is not None:
            self._coming.offer(update.changes)

    async def _follow_bundles(self) -> None:
        base = await asyncio.to_thread(self.follower.next)
        if base is None and not self._log_was_reset:
            return
        self._log_was_reset = False
        self._coming = coming = CatchingUp(base or self.recommender.unchanged())
        for domain in coming.recommender.bundle.manifest.domains:
            coming.offer(self.live.since(domain, 0))
        while len(coming):
            await coming.step()
        self._served, self._coming = coming, None
        _log.info("Now serving %s.", self.follower.version)
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)  # For the requests that hold the old one.
        await asyncio.to_thread(_give_memory_back)

    def _built_with(self, domain: str, item_id: str) -> bool:
        items = self.recommender.bundle.catalog.domains.get(domain)
        return items is not None and items.built_with(item_id)

    async def _measure(self) -> None:
        self._metrics.serving(self.recommender.bundle.manifest)
        self._metrics.refused.set(self.follower.refusing)
        self._metrics.changes_waiting.set(len(self._served))
        self._metrics.flush()


async def _repeat(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        try:
            await step()
        except Exception:
            _log.exception("Could not update what is served. Trying again.")
            await asyncio.sleep(5)


def _give_memory_back() -> None:
    # A bundle may hold cycles, and the oldest generation is rarely collected.
    gc.collect()
    # glibc keeps what is freed in the arena of the thread that took it, so each swap would add up.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
