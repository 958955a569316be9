"""Logs served lists off the request path, and drops them when their time is up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from app.background import in_background
from app.profiles.edits import keep_lists
from app.profiles.outages import StoreUnavailableError
from app.profiles.records import Served
from app.profiles.store import ProfileStore
from app.settings import Settings

MOST_WAITING = 500_000
"""The buffer's bound, in items. A list counts for ten more, which is about its own size."""

_OVERHEAD = 10
_BATCH = 500
_FLUSH_SECONDS = 1.0
_LONGEST_SWEEP_PAUSE = 3600.0


class ServedLog:
    def __init__(self, store: ProfileStore, settings: Settings) -> None:
        self.dropped = 0
        """How many lists found the buffer full."""
        self._store = store
        self._sweep_pause = min(_LONGEST_SWEEP_PAUSE, max(1, settings.log_days * 86_400 / 24))
        self._waiting: list[Served] = []
        self._size = 0
        self._flushing = asyncio.Lock()

    def add(self, served: Served) -> None:
        if self._size < MOST_WAITING:
            self._size += _OVERHEAD + len(served.items)
            self._waiting.append(served)
        else:
            self.dropped += 1

    async def flush(self) -> None:
        """Write the lists that wait now. In an outage they go on waiting."""
        async with self._flushing:
            with suppress(StoreUnavailableError):
                for _ in range(0, len(self._waiting), _BATCH):
                    batch = self._waiting[:_BATCH]
                    await keep_lists(self._store, batch)
                    del self._waiting[: len(batch)]
                    self._size -= sum(_OVERHEAD + len(served.items) for served in batch)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with in_background(self._keep_flushing(), self._sweep()):
                yield
        finally:
            await self.flush()

    async def _keep_flushing(self) -> None:
        while True:
            await asyncio.sleep(_FLUSH_SECONDS)
            await self.flush()

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(self._sweep_pause / 60)
            with suppress(StoreUnavailableError):
                await self._store.expire_lists(self._sweep_pause)
