"""The default store: one SQLite file, shared by the workers of one machine."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import orjson
from filelock import FileLock

from app.engine.attributes import Attributes
from app.engine.profile import Profile
from app.errors import SegueError
from app.profiles.store import (
    FORMAT,
    REMEMBERED_IDS,
    SHORT_HISTORY,
    Changes,
    Event,
    Imported,
    Log,
    Outages,
)

Result = TypeVar("Result")

FILE = "profiles.sqlite3"
_BUSY_SECONDS = 2.0

_SCHEMA = f"""
BEGIN;
CREATE TABLE users (
    user_id TEXT PRIMARY KEY, revision INTEGER NOT NULL, attributes BLOB, imported INTEGER
);
CREATE TABLE events (
    user_id TEXT, slot BLOB, revision INTEGER NOT NULL,
    time REAL, domain TEXT NOT NULL, item_id TEXT NOT NULL,
    rating REAL, type TEXT, event_id TEXT, request_id TEXT,
    PRIMARY KEY (user_id, slot)
) WITHOUT ROWID;
CREATE TABLE receipts (
    user_id TEXT, receipt BLOB, revision INTEGER NOT NULL, PRIMARY KEY (user_id, receipt)
) WITHOUT ROWID;
CREATE INDEX receipts_by_age ON receipts (user_id, revision);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_COLUMNS = ", ".join(("revision", *Event._fields))
_READ = f"SELECT {_COLUMNS} FROM events WHERE user_id = ? LIMIT ?"
_READ_USER = "SELECT revision, attributes FROM users WHERE user_id = ?"
_WRITE = f"""
INSERT INTO events (user_id, slot, {_COLUMNS}) VALUES (?, ?, ?{", ?" * len(Event._fields)})
ON CONFLICT (user_id, slot) DO UPDATE
SET ({_COLUMNS}) = (excluded.{_COLUMNS.replace(", ", ", excluded.")})
"""
_APPEND = f"{_WRITE} WHERE excluded.time >= events.time OR events.time IS NULL"
_LOAD = f"{_WRITE} WHERE coalesce(excluded.time > events.time, excluded.time IS NOT NULL)"
_SET_REVISION = """
INSERT INTO users (user_id, revision) VALUES (?, ?)
ON CONFLICT (user_id) DO UPDATE SET revision = excluded.revision
"""
_SET_ATTRIBUTES = """
INSERT INTO users VALUES (?, 1, ?, ?) ON CONFLICT (user_id) DO UPDATE
SET revision = revision + 1, attributes = excluded.attributes, imported = excluded.imported
WHERE NOT excluded.imported OR attributes IS NULL OR imported AND attributes != excluded.attributes
"""
_FORGET_OLD_IDS = f"""
DELETE FROM receipts WHERE user_id = :user AND revision <= (
    SELECT revision FROM receipts WHERE user_id = :user
    ORDER BY revision DESC LIMIT 1 OFFSET {REMEMBERED_IDS}
)
"""


class SqliteStore:
    """Writes wait for their lock on a thread. In WAL mode, reads do not wait for writes."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / FILE
        self._writer = ThreadPoolExecutor(1, "sqlite-writer")
        self._reader = ThreadPoolExecutor(1, "sqlite-reader")
        self._by_thread: dict[int, sqlite3.Connection] = {}
        self._outages = Outages()

    def open(self) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Workers start together, and SQLite does not wait for the lock that WAL mode needs.
            with FileLock(self._path.with_suffix(".lock"), mode=0o600):
                self._path.touch(mode=0o600)  # The -wal and -shm files take this file's mode.
                with closing(sqlite3.connect(self._path)) as database:
                    self._prepare(database)
        except (OSError, sqlite3.Error) as error:
            raise SegueError(
                f"Cannot keep profiles in {self._path}: {error}. Check SEGUE_STATE_DIR."
            ) from error

    def _prepare(self, database: sqlite3.Connection) -> None:
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found == 0:
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(_SCHEMA)
        elif found != FORMAT:
            raise SegueError(f"{self._path} has format {found}, and this Segue reads {FORMAT}.")

    async def append(self, events: Mapping[str, Sequence[Event]]) -> None:
        def write(database: sqlite3.Connection) -> None:
            for user_id, own in events.items():
                _append(database, user_id, own)

        await self._write(write)

    async def set_attributes(self, user_id: str, attributes: Attributes) -> None:
        values = (user_id, orjson.dumps(attributes), False)
        await self._write(lambda database: database.execute(_SET_ATTRIBUTES, values).rowcount)

    async def load(self, users: Mapping[str, Imported]) -> Changes:
        return await self._write(lambda database: _load(database, users))

    async def read(self, user_id: str, version: str) -> Log:
        return await self.log(user_id)

    async def log(self, user_id: str) -> Log:
        # A short history is read in less time than it takes to wake a thread.
        with suppress(sqlite3.Error):
            log = _read(self._connection(patience=0), user_id, SHORT_HISTORY + 1)
            if len(log.events) <= SHORT_HISTORY:
                return log
        return await self._on(self._reader, lambda database: _read(database, user_id, -1))

    def cache(self, user_id: str, version: str, revision: int, profile: Profile) -> None:
        """Does nothing: filling a cache would make every read compete for the write lock."""

    async def ping(self) -> None:
        await self.log("")

    async def aclose(self) -> None:
        self._writer.shutdown()
        self._reader.shutdown()
        for database in self._by_thread.values():
            database.close()

    def _connection(self, patience: float) -> sqlite3.Connection:
        thread = threading.get_ident()
        if thread not in self._by_thread:
            self._by_thread[thread] = sqlite3.connect(
                self._path, timeout=patience, isolation_level=None, check_same_thread=False
            )
        return self._by_thread[thread]

    async def _write(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        def transaction(database: sqlite3.Connection) -> Result:
            with database:
                database.execute("BEGIN IMMEDIATE")
                return work(database)

        return await self._on(self._writer, transaction)

    async def _on(
        self, thread: ThreadPoolExecutor, work: Callable[[sqlite3.Connection], Result]
    ) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(
                thread, lambda: work(self._connection(_BUSY_SECONDS))
            )
        except sqlite3.Error as error:
            raise self._outages.report(f"SQLite: {error}") from error


def _read(database: sqlite3.Connection, user_id: str, limit: int) -> Log:
    revision, attributes = _user(database, user_id)
    rows = sorted(database.execute(_READ, (user_id, limit)))
    return Log([Event(*row[1:]) for row in rows], orjson.loads(attributes or b"{}"), revision)


def _user(database: sqlite3.Connection, user_id: str) -> tuple[int, bytes | None]:
    """The revision, and the attributes as JSON."""
    return database.execute(_READ_USER, (user_id,)).fetchone() or (0, None)


def _append(database: sqlite3.Connection, user_id: str, events: Sequence[Event]) -> None:
    revision, _ = _user(database, user_id)
    for event in events:
        if receipt := event.receipt:
            values = (user_id, receipt, revision + 1)
            if not database.execute(
                "INSERT OR IGNORE INTO receipts VALUES (?, ?, ?)", values
            ).rowcount:
                continue
        revision += 1
        database.execute(_APPEND, (user_id, event.slot, revision, *event))
    database.execute(_SET_REVISION, (user_id, revision))
    if revision > REMEMBERED_IDS:
        database.execute(_FORGET_OLD_IDS, {"user": user_id})


def _load(database: sqlite3.Connection, users: Mapping[str, Imported]) -> Changes:
    events = 0
    for user_id, user in users.items():
        revision, _ = _user(database, user_id)
        numbered = enumerate(user.events.items(), revision + 1)
        rows = [(user_id, slot, number, *event) for number, (slot, event) in numbered]
        if written := database.executemany(_LOAD, rows).rowcount:
            database.execute(_SET_REVISION, (user_id, revision + len(rows)))
            events += written
    described = [
        (user_id, orjson.dumps(user.attributes), True)
        for user_id, user in users.items()
        if user.attributes
    ]
    return Changes(events, database.executemany(_SET_ATTRIBUTES, described).rowcount)
