"""What the routes and the terminal share: one catalog, one profile store, one executor."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from app.api.cost import cost_of
from app.api.executor import Executor
from app.api.histories import Histories
from app.api.logs import REQUEST_ID, new_request_id
from app.api.metrics import Metrics
from app.api.requests import RecommendRequest, ScoreRequest
from app.api.serving import Serving
from app.engine import answers
from app.engine.bundle import Bundle
from app.engine.profile import Profile
from app.engine.recommender import Recommendation
from app.engine.score_answers import score_json
from app.profiles import store_for
from app.profiles.served import ServedLog
from app.profiles.store import Served
from app.settings import Settings

_NOBODY: tuple[Profile | None, Sequence[str]] = (None, ())


class Service:
    def __init__(self, settings: Settings, served_before: str | None = None) -> None:
        """`served_before` is the version to fall back on if the current one is unusable."""
        self.store = store_for(settings)
        self.metrics = Metrics()
        self.serving = Serving(settings, self.store, self.metrics, served_before)
        self.executor = Executor(settings.max_wait)
        self.histories = Histories(self.store, self.executor, self.metrics)
        self.served = ServedLog(self.store, settings)
        self.draining = False
        self._logs_lists = settings.log_lists

    @property
    def bundle(self) -> Bundle:
        """It may be another one after any `await`."""
        return self.serving.recommender.bundle

    async def start(self) -> None:
        """Open the store, and take the live items."""
        self.store.open()
        await self.serving.catch_up()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Do a server's background work, on a store that is open."""
        await self.serving.catch_up()
        async with self.serving.running(), self.served.running():
            yield

    async def recommend(self, request: RecommendRequest) -> bytes:
        """The JSON of the answer."""
        # Taken before the profile is read, so that an erasure meanwhile also takes this list.
        began = time.time()
        recommender, request_id = self.serving.recommender, REQUEST_ID.get() or new_request_id()
        bundle, user = recommender.bundle, request.user_id
        stored, degraded = _NOBODY if user is None else await self.histories.read(user, bundle)

        def answer() -> tuple[Recommendation, bytes]:
            result = recommender.recommend(request, stored)
            return result, answers.as_json(result, bundle, degraded, request_id)

        result, body = await self.executor.run(answer, cost_of(request, stored, bundle))
        self.metrics.listed(request.target, result.strategy, result.ignored)
        if self._logs_lists and user is not None:
            ids = [result.domain.ids[row] for row in result.rows]
            self._log(Served(began, user, request_id, request.arm, request.target, ids))
        return body

    async def score(self, request: ScoreRequest) -> bytes:
        """The JSON of the answer."""
        recommender, request_id = self.serving.recommender, REQUEST_ID.get()
        bundle, user = recommender.bundle, request.user_id
        stored, degraded = _NOBODY if user is None else await self.histories.read(user, bundle)
        return await self.executor.run(
            lambda: score_json(recommender, request, stored, degraded, request_id),
            cost_of(request, stored, bundle),
        )

    async def aclose(self) -> None:
        await self.store.aclose()
        self.executor.close()

    def _log(self, served: Served) -> None:
        dropped = self.served.dropped
        self.served.add(served)
        if self.served.dropped > dropped:
            self.metrics.lists_dropped.inc()
