"""The default store: one SQLite file, shared by the workers of one machine."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from app.engine.profile import Profile
from app.errors import SegueError
from app.profiles.store import FORMAT, REMEMBERED_IDS, SHORT_HISTORY, Event, Log, Outages

Result = TypeVar("Result")

FILE = "profiles.sqlite3"
_BUSY_SECONDS = 2.0

_SCHEMA = f"""
BEGIN;
CREATE TABLE users (user_id TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE events (
    user_id TEXT, slot BLOB, revision INTEGER NOT NULL,
    time REAL NOT NULL, domain TEXT NOT NULL, item_id TEXT NOT NULL,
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
_WRITE = f"""
INSERT INTO events (user_id, slot, {_COLUMNS}) VALUES (?, ?, ?{", ?" * len(Event._fields)})
ON CONFLICT (user_id, slot) DO UPDATE
SET ({_COLUMNS}) = (excluded.{_COLUMNS.replace(", ", ", excluded.")})
WHERE excluded.time >= events.time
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
            with database:
                database.execute("BEGIN IMMEDIATE")
                for user_id, own in events.items():
                    _append(database, user_id, own)

        await self._on(self._writer, write)

    async def read(self, user_id: str, version: str) -> Log:
        # A short history is read in less time than it takes to wake a thread.
        with suppress(sqlite3.Error):
            log = _read(self._connection(patience=0), user_id, SHORT_HISTORY + 1)
            if len(log.events) <= SHORT_HISTORY:
                return log
        return await self._on(self._reader, lambda database: _read(database, user_id, -1))

    def cache(self, user_id: str, version: str, revision: int, profile: Profile) -> None:
        """Does nothing: filling a cache would make every read compete for the write lock."""

    async def ping(self) -> None:
        await self.read("", "")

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
    rows = sorted(database.execute(_READ, (user_id, limit)))
    return Log([Event(*row[1:]) for row in rows], rows[-1][0] if rows else 0)


def _append(database: sqlite3.Connection, user_id: str, events: Sequence[Event]) -> None:
    known = database.execute("SELECT revision FROM users WHERE user_id = ?", (user_id,)).fetchone()
    revision = known[0] if known else 0
    for event in events:
        if receipt := event.receipt:
            values = (user_id, receipt, revision + 1)
            if not database.execute(
                "INSERT OR IGNORE INTO receipts VALUES (?, ?, ?)", values
            ).rowcount:
                continue
        revision += 1
        database.execute(_WRITE, (user_id, event.slot, revision, *event))
    database.execute("INSERT OR REPLACE INTO users VALUES (?, ?)", (user_id, revision))
    if revision > REMEMBERED_IDS:
        database.execute(_FORGET_OLD_IDS, {"user": user_id})
