"""The SQL for users and their histories. Each function runs within its caller's transaction."""

import time
from collections.abc import Sequence
from sqlite3 import Connection

import orjson

from app.engine.attributes import Attributes
from app.profiles.in_sqlite import lists
from app.profiles.records import (
    ITEM_BYTES,
    Amendment,
    Changes,
    Event,
    Imported,
    Log,
    Marks,
    Packed,
    Record,
    Undone,
    user_key,
)
from app.profiles.store import MOST_EVENTS, REMEMBERED_IDS

SCHEMA = """
CREATE TABLE users (
    key TEXT PRIMARY KEY, revision INTEGER NOT NULL,
    user_id TEXT, attributes BLOB, imported INTEGER, erased REAL, heir TEXT
) WITHOUT ROWID;
CREATE TABLE events (
    key TEXT, slot BLOB, revision INTEGER NOT NULL,
    time REAL, domain TEXT NOT NULL, item_id TEXT NOT NULL,
    rating REAL, type TEXT, event_id TEXT, request_id TEXT,
    PRIMARY KEY (key, slot)
) WITHOUT ROWID;
CREATE TABLE receipts (
    key TEXT, receipt BLOB, revision INTEGER NOT NULL, PRIMARY KEY (key, receipt)
) WITHOUT ROWID;
CREATE INDEX receipts_by_age ON receipts (key, revision);
CREATE TABLE undone (
    key TEXT, item BLOB, time REAL NOT NULL, latest REAL NOT NULL, PRIMARY KEY (key, item)
) WITHOUT ROWID;
"""
_COLUMNS = ", ".join(("revision", *Event._fields))
_READ = f"SELECT {_COLUMNS} FROM events WHERE key = ? LIMIT ?"
_WRITE = f"""
INSERT INTO events (key, slot, {_COLUMNS}) VALUES (?, ?, ?{", ?" * len(Event._fields)})
ON CONFLICT (key, slot) DO UPDATE
SET ({_COLUMNS}) = (excluded.{_COLUMNS.replace(", ", ", excluded.")})
"""
_APPEND = f"{_WRITE} WHERE excluded.time >= events.time OR events.time IS NULL"
_LOAD = f"{_WRITE} WHERE coalesce(excluded.time > events.time, excluded.time IS NOT NULL)"
_REMEMBER = "INSERT OR IGNORE INTO receipts VALUES (?, ?, ?)"
_BUMP = """
INSERT INTO users (key, user_id, revision) VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE
SET revision = revision + excluded.revision, user_id = coalesce(excluded.user_id, user_id)
"""
_SET_ATTRIBUTES = "UPDATE users SET attributes = ?, imported = ? WHERE key = ?"
_FORGET_OLD_IDS = f"""
DELETE FROM receipts WHERE key = :key AND revision <= (
    SELECT revision FROM receipts WHERE key = :key
    ORDER BY revision DESC LIMIT 1 OFFSET {REMEMBERED_IDS}
)
"""
_MARK_ERASED = """
UPDATE users SET erased = :time, attributes = NULL, imported = NULL,
    user_id = CASE WHEN EXISTS (SELECT 1 FROM events WHERE key = :key) THEN user_id END
WHERE key = :key
"""


class _User:
    def __init__(self, database: Connection, key: str) -> None:
        query = "SELECT revision, user_id, attributes, imported, erased FROM users WHERE key = ?"
        row = database.execute(query, (key,)).fetchone() or (0, None, None, None, None)
        self.revision: int = row[0]
        self.user_id: str | None = row[1]
        self.attributes: bytes | None = row[2]
        self.imported = bool(row[3])
        self.erased: float | None = row[4]


def revision_of(database: Connection, key: str) -> int:
    return _User(database, key).revision


def log(database: Connection, key: str, limit: int = -1) -> Log:
    user = _User(database, key)
    return Log.of(database.execute(_READ, (key, limit)), user.attributes, user.revision)


def packed(database: Connection, key: str) -> Packed:
    user, rows = _User(database, key), orjson.dumps(database.execute(_READ, (key, -1)).fetchall())
    return Packed(user.user_id, user.erased is not None, rows, user.attributes, user.revision)


def keys_after(database: Connection, last: str, most: int) -> list[str]:
    query = "SELECT key FROM users WHERE key > ? ORDER BY key LIMIT ?"
    return [key for (key,) in database.execute(query, (last, most))]


def record(database: Connection, key: str) -> Record:
    user, served = _User(database, key), lists.of(database, key)
    user_id = served[0].user_id if served else user.user_id
    undone = _undone(database, key)
    return Record(key, user_id, log(database, key), user.imported, served, undone, user.erased)


def append(database: Connection, user_id: str, events: Sequence[Event]) -> None:
    key = user_key(user_id)
    start = revision = _User(database, key).revision
    undone = _undone(database, key)
    for event in events:
        receipt, slot = event.receipt, event.slot
        if receipt and not database.execute(_REMEMBER, (key, receipt, revision + 1)).rowcount:
            continue
        revision += 1
        mark = undone.get(slot[:ITEM_BYTES])
        if not mark or (event.when != mark.latest and event.when > min(mark)):
            database.execute(_APPEND, (key, slot, revision, *event))
    if revision > start:
        database.execute(_BUMP, (key, user_id, revision - start))
    if revision > REMEMBERED_IDS:
        database.execute(_FORGET_OLD_IDS, {"key": key})


def set_attributes(
    database: Connection, user_id: str, attributes: Attributes, revision: int | None
) -> bool:
    key = user_key(user_id)
    if revision not in (None, _User(database, key).revision):
        return False
    database.execute(_BUMP, (key, user_id, 1))
    database.execute(_SET_ATTRIBUTES, (orjson.dumps(attributes), False, key))
    return True


def load(database: Connection, user_id: str, given: Imported) -> Changes:
    key = user_key(user_id)
    user, events = _User(database, key), given.events
    attributes = orjson.dumps(given.attributes) if given.attributes else user.attributes
    marks = Marks(user.erased, _undone(database, key))
    events = {slot: event for slot, event in events.items() if marks.admit(event, given.as_of)}
    if marks.outdate(given.as_of):
        attributes = user.attributes
    numbered = list(enumerate(events.items(), user.revision + 1))
    written = database.executemany(_LOAD, [(key, s, n, *e) for n, (s, e) in numbered]).rowcount
    described = attributes != user.attributes and (user.attributes is None or user.imported)
    if written or described:
        database.execute(_BUMP, (key, user_id, len(events) + 1))
        database.executemany(
            _REMEMBER, [(key, e.receipt, n) for n, (_, e) in numbered if e.event_id]
        )
    if described:
        database.execute(_SET_ATTRIBUTES, (attributes, given.imported, key))
    return Changes(written, described)


def is_past_cap(database: Connection, user_id: str) -> bool:
    key, count = user_key(user_id), "SELECT count(*) > ? FROM events WHERE key = ?"
    return _User(database, key).revision > MOST_EVENTS and bool(
        database.execute(count, (MOST_EVENTS, key)).fetchone()[0]
    )


def amend(database: Connection, key: str, revision: int, amendment: Amendment) -> None:
    database.execute(_BUMP, (key, amendment.user_id, 1))
    slots = [(key, slot, revision) for slot in amendment.slots]
    database.executemany("DELETE FROM events WHERE key = ? AND slot = ? AND revision <= ?", slots)
    marks = [(key, item, *mark) for item, mark in amendment.undone.items()]
    database.executemany("REPLACE INTO undone VALUES (?, ?, ?, ?)", marks)
    if amendment.erased is not None:
        database.execute(_MARK_ERASED, {"time": amendment.erased, "key": key})
        lists.drop(database, key, amendment.erased)


def erase(database: Connection, key: str, heir: str | None = None) -> None:
    for table in ("events", "undone", "lists", *(() if heir else ("receipts",))):
        database.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
    mark = (key, _User(database, key).revision + 1, time.time(), heir)
    database.execute("REPLACE INTO users (key, revision, erased, heir) VALUES (?, ?, ?, ?)", mark)


def hand_over(database: Connection, seen: Record, heir: str) -> bool:
    now = _User(database, seen.key).revision, len(lists.of(database, seen.key))
    if unchanged := now == (seen.log.revision, len(seen.lists)):
        erase(database, seen.key, heir)
    return unchanged


def _undone(database: Connection, key: str) -> dict[bytes, Undone]:
    rows = database.execute("SELECT item, time, latest FROM undone WHERE key = ?", (key,))
    return {item: Undone(*times) for item, *times in rows}
