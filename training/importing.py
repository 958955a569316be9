"""`segue import`: loads a config's users and interactions into the profile store."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from app.profiles import store_for
from app.profiles.edits import overflow
from app.profiles.records import Changes, Event, Imported
from app.profiles.store import ProfileStore
from app.settings import Settings
from training.batching import batches
from training.config import load_config
from training.data.notes import account
from training.data.stored_rows import stored_rows
from training.data.tables import Tables
from training.exporting import folder
from training.exporting.restoring import restore
from training.work import progress


def import_config(config: Path) -> None:
    started = time.monotonic()
    store = store_for(Settings.read())
    store.open()
    changes = asyncio.run(_import(config / folder.CONFIG if config.is_dir() else config, store))
    print(
        f"Loaded {changes.events:,} new events and new attributes of {changes.attributes:,} users "
        f"in {time.monotonic() - started:.0f} s."
    )


async def _import(path: Path, store: ProfileStore) -> Changes:
    async with aclosing(store):
        # Before the files are read. Unlike `ping`, this waits for a slow connection.
        await store.log("")
        if path.name == folder.CONFIG and (stamp := folder.stamp_in(path.parent)):
            return await _import_export(path, store, stamp.get("merged", False))
        return await _load(Tables.read(load_config(path)), store)


async def _import_export(path: Path, store: ProfileStore, merged: bool) -> Changes:
    """The backup stands for the tables that were made from the store."""
    restored = await restore(store, path.with_name(folder.BACKUP))
    print(
        f"Restored {path.with_name(folder.BACKUP)}, with {restored.items:,} new item changes "
        f"and {restored.erasures:,} new erasures."
    )
    if merged:
        config = load_config(path)
        from_store = {path.with_name(name) for name in (folder.EVENTS, folder.SHOWN)}
        config.interactions = [one for one in config.interactions if one.path not in from_store]
        tables = Tables.read(config)
        values = {u: v for u, v in tables.users.values.items() if u not in restored.described}
        rest = replace(tables, users=replace(tables.users, values=values))
        restored.changes.append(await _load(rest, store))
    return Changes.total(restored.changes)


async def _load(tables: Tables, store: ProfileStore) -> Changes:
    print("\n".join(account(tables.notes)), flush=True)
    count = len({*tables.events["user"].unique(), *tables.users.values})
    users = progress(_users(tables), "Importing users", count)
    sized = batches(users, lambda user: 1 + len(user[1].events))
    return Changes.total([await store.load(dict(batch)) for batch in sized])


def _users(tables: Tables) -> Iterator[tuple[str, Imported]]:
    waiting = dict.fromkeys(tables.users.values)
    ordered = stored_rows(tables.events).sort("user", "time", maintain_order=True)
    for user_id, rows in groupby(ordered.iter_rows(), itemgetter(0)):
        waiting.pop(user_id, None)
        events = (Event(*row[1:]) for row in rows)
        yield user_id, Imported(_by_slot(events), tables.users.attributes(user_id))
    for user_id in waiting:
        yield user_id, Imported({}, tables.users.attributes(user_id))


def _by_slot(events: Iterator[Event]) -> dict[bytes, Event]:
    """The last event of each slot, in the order of those, which settles a tie between slots."""
    latest: dict[bytes, Event] = {}
    for event in events:
        slot = event.slot
        latest.pop(slot, None)
        latest[slot] = event
    for slot in overflow(list(latest.values())):
        del latest[slot]
    return latest
