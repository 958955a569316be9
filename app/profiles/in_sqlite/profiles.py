"""The profile store, over one SQLite file."""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial
from sqlite3 import Connection

from cachetools import TTLCache

from app.engine.attributes import Attributes
from app.engine.profile import Profile
from app.profiles.edits import trim
from app.profiles.in_sqlite import items, lists, users
from app.profiles.in_sqlite.file import SqliteFile
from app.profiles.records import (
    Amendment,
    Changes,
    Event,
    Imported,
    Log,
    Packed,
    Record,
    Served,
    Succession,
    user_key,
)
from app.profiles.store import SHORT_HISTORY
from app.settings import Settings

FILE = "profiles.sqlite3"
_USERS_AT_ONCE = 200
_BYTES_CACHED = 16 << 20
_OVERHEAD = 600


class SqliteStore:
    items_copy = None

    def __init__(self, settings: Settings) -> None:
        self._file = SqliteFile(
            settings.state_dir / FILE, users.SCHEMA + lists.SCHEMA + items.SCHEMA
        )
        self._retention = settings.log_days * 86_400
        self._profiles: TTLCache[str, tuple[str, int, bytes]] = TTLCache(
            _BYTES_CACHED, settings.profile_ttl, getsizeof=lambda held: _OVERHEAD + len(held[2])
        )
        self.items = items.SqliteItemLog(self._file)

    def open(self) -> None:
        self._file.open()

    async def append(self, events: Mapping[str, Sequence[Event]]) -> None:
        def write(database: Connection) -> list[str]:
            for user_id, own in events.items():
                users.append(database, user_id, own)
            return [user_id for user_id in events if users.is_past_cap(database, user_id)]

        for user_id in await self._file.write(write):
            await trim(self, user_id)

    async def set_attributes(
        self, user_id: str, attributes: Attributes, revision: int | None = None
    ) -> bool:
        return await self._file.write(
            lambda database: users.set_attributes(database, user_id, attributes, revision)
        )

    async def load(self, given: Mapping[str, Imported], /) -> Changes:
        def write(database: Connection) -> tuple[list[Changes], list[str]]:
            changes = [users.load(database, *user) for user in given.items()]
            return changes, [user_id for user_id in given if users.is_past_cap(database, user_id)]

        changes, long = await self._file.write(write)
        for user_id in long:
            await trim(self, user_id)
        return Changes.total(changes)

    async def amend(self, key: str, revision: int, amendment: Amendment) -> None:
        await self._file.write(lambda database: users.amend(database, key, revision, amendment))

    async def erase(self, user_id: str) -> None:
        await self._file.write(lambda database: users.erase(database, user_key(user_id)))
        self._profiles.pop(user_id, None)
        await self._file.empty_journal()

    async def hand_over(self, seen: Record, heir: str) -> bool:
        return await self._file.write(lambda database: users.hand_over(database, seen, heir))

    async def read(self, user_id: str, version: str) -> Profile | Log:
        if held := self._profiles.get(user_id):
            revision = self._file.glance(partial(users.revision_of, key=user_key(user_id)))
            if held[:2] == (version, revision):
                return Profile.from_bytes(held[2])
            self._profiles.pop(user_id, None)
        return await self.log(user_id)

    async def log(self, user_id: str) -> Log:
        key = user_key(user_id)
        log = self._file.glance(lambda database: users.log(database, key, SHORT_HISTORY + 1))
        if log and len(log.events) <= SHORT_HISTORY:
            return log
        return await self._file.read(lambda database: users.log(database, key))

    def cache(self, user_id: str, version: str, revision: int, profile: Profile) -> None:
        """In this process: in the file, every read would compete for the write lock."""
        self._profiles[user_id] = version, revision, profile.to_bytes()

    async def record(self, key: str) -> Record:
        return await self._file.read(lambda database: users.record(database, key))

    async def records(self, only_served: bool = False) -> AsyncIterator[Record]:
        others = "" if only_served else "UNION SELECT key FROM users WHERE key > :after"
        query = f"SELECT DISTINCT key FROM lists WHERE key > :after {others} ORDER BY 1 LIMIT :most"

        def page(after: str, database: Connection) -> list[Record]:
            keys = database.execute(query, {"after": after, "most": _USERS_AT_ONCE}).fetchall()
            return [users.record(database, key) for (key,) in keys]

        last = ""
        while records := await self._file.read(partial(page, last)):
            last = records[-1].key
            for record in records:
                yield record

    async def keys(self) -> AsyncIterator[list[str]]:
        last = ""
        while keys := await self._file.read(
            partial(users.keys_after, last=last, most=_USERS_AT_ONCE)
        ):
            last = keys[-1]
            yield keys

    async def packed(self, keys: Sequence[str]) -> list[Packed]:
        return await self._file.read(lambda database: [users.packed(database, key) for key in keys])

    async def add_lists(self, given: Mapping[str, Sequence[Served]], /) -> Sequence[Succession]:
        return await self._file.write(lambda database: lists.add(database, given))

    async def expire_lists(self, pause: float) -> None:
        until = time.time() - self._retention

        def drop(keys: Sequence[str], database: Connection) -> None:
            for key in keys:
                lists.drop(database, key, until)

        if await self._file.write(lambda database: lists.claim_sweep(database, pause)):
            keys = await self._file.read(lambda database: lists.overdue(database, until))
            for start in range(0, len(keys), _USERS_AT_ONCE):
                await self._file.write(partial(drop, keys[start : start + _USERS_AT_ONCE]))

    async def ping(self) -> None:
        await self.log("")

    async def aclose(self) -> None:
        self._file.close()
