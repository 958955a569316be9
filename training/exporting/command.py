"""Reads the store once, and writes each record to the backup and to the tables."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from pathlib import Path

from app.engine.feedback import STANDARD_MEANINGS
from app.engine.releases import current_manifest
from app.errors import shown
from app.profiles import store_for
from app.profiles.item_log import ItemChange, Position, catch_up
from app.profiles.store import ProfileStore, Record
from app.settings import Settings
from training.config import Config, load_config
from training.data.dataset import Users
from training.data.dating import items_time
from training.data.notes import account
from training.data.tables import Tables
from training.exporting import backup
from training.exporting.catalogs import Catalog
from training.exporting.cells import holds_id
from training.exporting.config import carried_vectors, config_text
from training.exporting.folder import BACKUP, CONFIG, HISTORY, Draft, drafting
from training.exporting.history import History
from training.exporting.sheets import Sheets

# A change is dated before it is written, and by another machine's clock. So the latest ones stay
# live although the export has them, which does no harm.
_IN_FLIGHT_SECONDS = 10


def export(out: Path, config: Path | None) -> None:
    settings, own = Settings.read(), load_config(config) if config else None
    with drafting(out, merged=own is not None) as draft:
        remarks = asyncio.run(_export(draft, own, settings))
    print(f"Wrote {out / CONFIG}")
    for name, count in draft.rows.items():
        print(f"  {name}: {count:,} rows")
    print(*remarks, sep="\n")


async def _export(draft: Draft, config: Config | None, settings: Settings) -> list[str]:
    async with aclosing(store_for(settings)) as store:
        store.open()
        as_of = time.time()
        changes = (await catch_up(store.items, Position())).changes
        own, catalogs, times = _catalogs(config, changes)
        sheets = Sheets(
            draft, catalogs, own.users if own else Users(), config.meanings if config else None
        )
        history = History(own) if own else None
        with backup.writing(draft.path / BACKUP, as_of, changes) as keep:
            users, erased = await _write_records(store, keep, sheets, history)
    remarks = [
        f"  {BACKUP}: {users:,} users, {erased:,} erased or merged, {len(changes):,} item changes"
    ]
    remarks += (f"Only the backup has {n:,} events: {why}." for why, n in sheets.left_out.items())
    if absorbed := sum(change.time <= times.get(change.domain, 0) for change in changes):
        remarks.append(f"Your items files are newer than {absorbed:,} live changes, and win.")
    if odd := [change.item_id for change in changes if not holds_id(change.item_id)]:
        remarks.append(f"Only the backup has {len(odd):,} items with an id like {shown(odd[0])}.")
    if history:
        if len(frame := history.frame(catalogs)):
            frame.write_parquet(draft.path / HISTORY)
            draft.rows[HISTORY] = len(frame)
        if history.withdrawn:
            remarks.append(
                f"Left out {history.withdrawn:,} of your rows: erased, merged or undone."
            )
    for name, catalog in catalogs.items():
        for row in catalog.rows():
            draft.add(catalog.file, row)
            draft.item_times[catalog.file] = max(as_of - _IN_FLIGHT_SECONDS, times.get(name, 0))
    manifest = current_manifest(settings.models)
    meanings = config.meanings if config else manifest.events if manifest else STANDARD_MEANINGS
    if strange := sorted(sheets.types - meanings.keys()):
        names = ", ".join(map(shown, strange))
        remarks.append(f"Before a build, give the meaning of {names} under [events].")
    if (
        config
        and any(domain.vectors for domain in config.domains.values())
        and not carried_vectors(config, catalogs)
    ):
        remarks.append(
            "Your vectors lack the items that were added live, so a build will encode every text. "
            "To use yours, add those items to them, and set `vectors` on each domain."
        )
    (draft.path / CONFIG).write_text(config_text(draft, catalogs, meanings, own), "utf-8")
    return remarks


def _catalogs(
    config: Config | None, changes: Sequence[ItemChange]
) -> tuple[Tables | None, dict[str, Catalog], dict[str, float]]:
    """The team's tables, each domain's catalog, and how recent the team's file of it is."""
    if config is None:
        times = dict.fromkeys(sorted({change.domain for change in changes}), 0.0)
    else:
        times = {
            name: items_time(d.items) if d.items else 0.0 for name, d in config.domains.items()
        }
    live = {n: [c for c in changes if c.domain == n and c.time > t] for n, t in times.items()}
    also = {name: [change.item_id for change in live[name]] for name in live}
    own = Tables.read(config, also) if config else None
    if own:
        print("\n".join(account(own.notes)), flush=True)
    tables = own.catalogs if own else {}
    return own, {name: Catalog(name, tables.get(name), live[name]) for name in live}, times


async def _write_records(
    store: ProfileStore, keep: Callable[[Record], None], sheets: Sheets, history: History | None
) -> tuple[int, int]:
    """Returns how many users the store holds, and how many erasures."""
    users = erased = 0
    async for record in store.records():
        keep(record)
        users += record.user_id is not None
        erased += record.erased is not None
        sheets.add(record, history.apply(record) if history else record.log.events)
        if record.log.attributes and not (history and record.key in history.users):
            sheets.add_user(record.user_id or "", record)
    for user_id in history.users.values() if history else ():
        sheets.add_user(user_id)
    return users, erased
