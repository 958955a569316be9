"""What the routes and the terminal share: one bundle, one profile store, one executor."""

import time
from collections import defaultdict
from collections.abc import Sequence

from app.api.cost import is_cheap
from app.api.executor import Executor
from app.api.requests import EventInput, RecommendRequest
from app.engine import answers, releases
from app.engine.bundle import Bundle
from app.engine.profile import Profile
from app.engine.recommender import Recommender
from app.errors import SegueError, unknown
from app.profiles import store_for
from app.profiles.history import profile_of
from app.profiles.store import SHORT_HISTORY, Event, StoreUnavailableError
from app.settings import Settings

_NO_STORE = ("profile_store",)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.store = store_for(settings)
        self.bundle = Bundle(releases.current(settings.models))
        self.executor = Executor()
        self._recommender = Recommender(self.bundle)

    async def recommend(self, request: RecommendRequest) -> bytes:
        """The JSON of the answer."""
        stored: Profile | None = None
        degraded: Sequence[str] = ()
        if request.user_id is not None:
            try:
                stored = await self._profile(request.user_id)
            except StoreUnavailableError:
                degraded = _NO_STORE

        def answer() -> bytes:
            result = self._recommender.recommend(request, stored)
            return answers.as_json(result, self.bundle, degraded)

        return await self.executor.run(answer, cheap=is_cheap(request, stored))

    async def record(self, events: Sequence[EventInput]) -> None:
        """Write the events, or none of them if one is invalid."""
        domains, types = self.bundle.manifest.domains, self.bundle.manifest.events
        arrival = time.time()
        by_user: dict[str, list[Event]] = defaultdict(list)
        for place, event in enumerate(events):
            if event.domain not in domains:
                raise SegueError(f"events.{place}: {unknown('domain', event.domain, domains)}")
            if event.type is not None and event.type not in types:
                raise SegueError(f"events.{place}: {unknown('type', event.type, types)}")
            by_user[event.user_id].append(event.stored(arrival))
        await self.store.append(by_user)

    async def degraded(self) -> Sequence[str]:
        """What is unavailable now."""
        try:
            await self.store.ping()
        except StoreUnavailableError:
            return _NO_STORE
        return ()

    async def aclose(self) -> None:
        await self.store.aclose()
        self.executor.close()

    async def _profile(self, user_id: str) -> Profile | None:
        bundle = self.bundle
        held = await self.store.read(user_id, bundle.manifest.version)
        if isinstance(held, Profile):
            return held
        if not held.events:
            return None
        profile = await self.executor.run(
            lambda: profile_of(held.events, bundle.catalog, bundle.manifest),
            cheap=len(held.events) <= SHORT_HISTORY,
        )
        self.store.cache(user_id, bundle.manifest.version, held.revision, profile)
        return profile
