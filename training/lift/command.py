"""`segue lift`."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing

from app.engine.feedback import STANDARD_MEANINGS
from app.engine.releases import current_manifest
from app.errors import SegueError, shown
from app.moments import from_iso
from app.profiles import store_for
from app.profiles.records import LONG_AGO
from app.profiles.store import ProfileStore
from app.settings import Settings
from training.lift.report import Report
from training.lift.tally import Tally


def lift(
    control: str | None, conversion: Sequence[str] | None, since: str | None, as_json: bool
) -> None:
    settings = Settings.read()
    manifest = current_manifest(settings.models)
    meanings = manifest.events if manifest else STANDARD_MEANINGS
    tally = Tally(meanings, conversion, LONG_AGO if since is None else _seconds(since))
    asyncio.run(_count(store_for(settings), tally))
    if not tally.arms:
        raise SegueError(
            f"No list with an arm is logged{' since then' if since else ''}. Serve with "
            "SEGUE_LOG_LISTS=1, and send `user_id` and `arm` with each request."
        )
    report = Report.of(tally, control)
    report.warnings += (
        f"The lists led to no event of the type {shown(name)}."
        for name in conversion or ()
        if name not in tally.types
    )
    if not conversion and (strange := sorted(tally.types.keys() - meanings.keys())):
        report.warnings.append(
            f"With no meaning known, {', '.join(map(shown, strange))} counted as clicks only. "
            "Name what converts with --conversion, or set SEGUE_MODELS to your models folder."
        )
    print(report.model_dump_json(indent=2) if as_json else "\n".join(report.as_text()))


def _seconds(text: str) -> float:
    try:
        return from_iso(text)
    except (ValueError, OverflowError):
        raise SegueError(f"--since: {shown(text)} is not a date like 2024-01-31.") from None


async def _count(store: ProfileStore, tally: Tally) -> None:
    async with aclosing(store):
        store.open()
        async for record in store.records(only_served=True):
            tally.add(record)
