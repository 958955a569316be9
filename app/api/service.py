"""What the routes and the terminal share: one bundle, one profile store, one executor."""

import time
from collections import defaultdict
from collections.abc import Sequence

from app.api.cost import is_cheap
from app.api.executor import Executor
from app.api.requests import EventInput, RecommendRequest, ScoreRequest
from app.engine import answers, releases
from app.engine.attributes import Attributes, typed
from app.engine.bundle import Bundle
from app.engine.profile import Profile
from app.engine.recommender import Recommender
from app.engine.scoring import score_json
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
        stored, degraded = await self._stored(request.user_id)

        def answer() -> bytes:
            result = self._recommender.recommend(request, stored)
            return answers.as_json(result, self.bundle, degraded)

        cheap = is_cheap(request, stored, self.bundle.manifest)
        return await self.executor.run(answer, cheap=cheap)

    async def score(self, request: ScoreRequest) -> bytes:
        """The JSON of the answer."""
        stored, degraded = await self._stored(request.user_id)
        return await self.executor.run(
            lambda: score_json(self._recommender, request, stored, degraded),
            cheap=is_cheap(request, stored, self.bundle.manifest),
        )

    async def set_attributes(self, user_id: str, attributes: Attributes) -> None:
        """They are kept as given, since the next bundle may type its columns otherwise."""
        if columns := self.bundle.manifest.user_columns:
            typed(attributes, columns)
        await self.store.set_attributes(user_id, attributes)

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

    async def _stored(self, user_id: str | None) -> tuple[Profile | None, Sequence[str]]:
        """The user's profile, and what was unavailable."""
        try:
            return None if user_id is None else await self._profile(user_id), ()
        except StoreUnavailableError:
            return None, _NO_STORE

    async def _profile(self, user_id: str) -> Profile | None:
        bundle = self.bundle
        held = await self.store.read(user_id, bundle.manifest.version)
        if isinstance(held, Profile):
            return held
        if not held.events and not held.attributes:
            return None
        profile = await self.executor.run(
            lambda: profile_of(held, bundle.catalog, bundle.manifest),
            cheap=len(held.events) <= SHORT_HISTORY,
        )
        self.store.cache(user_id, bundle.manifest.version, held.revision, profile)
        return profile
