"""Makes the lists of a batch, in whichever process or machine it is given to."""

import asyncio
import gc
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from app.api.catching_up import CatchingUp
from app.api.executor import use_one_thread
from app.engine import releases
from app.engine.query import Query
from app.engine.recommender import Recommender
from app.profiles.history import profiles_of
from app.profiles.item_log import ItemChange
from app.profiles.records import Packed
from training.batch.rows import rows_of


@dataclass(frozen=True)
class Plan:
    """What is the same for every user, however long the batch takes."""

    version: str
    changes: Sequence[ItemChange]
    query: Query
    now: float


class Part(NamedTuple):
    rows: pl.DataFrame
    users: int
    popular: int
    """Users of whom nothing usable was known."""
    ignored: int
    """Candidates that are not in the catalog."""


class Lister:
    def __init__(self, plan: Plan, models: Path) -> None:
        live = CatchingUp(Recommender(releases.opened(models, plan.version)))
        live.offer(plan.changes)
        asyncio.run(_catch_up(live))
        use_one_thread()
        self._plan, self._recommender = plan, live.recommender

    def __call__(self, users: Sequence[Packed]) -> Part:
        # A job makes no cycles, and tracing its objects would take a fifth of its time.
        gc.disable()
        try:
            return self._part(users)
        finally:
            gc.enable()

    def _part(self, users: Sequence[Packed]) -> Part:
        plan, bundle = self._plan, self._recommender.bundle
        profiles = profiles_of([user.log() for user in users], bundle.catalog, bundle.manifest)
        lists = [self._recommender.recommend(plan.query, one, plan.now) for one in profiles]
        rows = rows_of([user.user_id for user in users], lists, bundle, plan.query.offset)
        popular = sum(one.strategy == "popular" for one in lists)
        return Part(rows, len(users), popular, len(lists[0].ignored))


async def _catch_up(live: CatchingUp) -> None:
    while len(live):
        await live.step()
