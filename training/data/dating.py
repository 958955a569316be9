"""How recent a file of items is, which decides the live changes that it has absorbed."""

import hashlib
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from app.errors import SegueError
from app.settings import Settings
from app.tables.reader import matching

STAMP = "export.json"
"""Beside an export's files. Its `items` gives the time of each catalog, by checksum."""


def items_time(path: Path) -> float:
    """Seconds since 1970: an export's stamp, or else when the file was last really changed.

    Copying a file or checking it out gives it a new modification time and no new data. So the
    state folder remembers the earliest time at which each content was seen.
    """
    try:
        files = matching(path)
        changed = min(max(file.stat().st_mtime for file in files), time.time())
        digest = checksum(files)
    except (OSError, SegueError):
        return 0.0  # Reading the file will say what is wrong with it.
    with suppress(OSError, ValueError, LookupError, TypeError):
        return float(json.loads(path.with_name(STAMP).read_bytes())["items"][digest])
    note = Settings.read().state_dir / "item-files" / digest
    with suppress(OSError, ValueError):
        return min(changed, float(note.read_text()))
    with suppress(OSError):
        for folder in (note.parent.parent, note.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        note.write_text(repr(changed))
    return changed


def checksum(paths: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()
