"""An export's folder. Its files are written aside, so a failed export spoils no earlier one."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import orjson
from filelock import FileLock, Timeout

from app.engine.releases import flush
from app.errors import SegueError
from app.profiles.store import FORMAT
from training.data.dating import STAMP, checksum

CONFIG = "segue.toml"
BACKUP = "store.jsonl.gz"
EVENTS = "events.jsonl"
SHOWN = "shown.jsonl"
USERS = "users.jsonl"
HISTORY = "history.parquet"

_DRAFT = ".draft"
_LOCK = ".lock"


class Draft:
    def __init__(self, path: Path, files: ExitStack) -> None:
        self.path = path
        self.rows: dict[str, int] = {}
        """By file. A table with no rows has no file."""
        self.item_times: dict[str, float] = {}
        self._files = files
        self._open: dict[str, IO[bytes]] = {}

    def add(self, name: str, row: Mapping[str, object]) -> None:
        if name not in self._open:
            self._open[name] = self._files.enter_context((self.path / name).open("wb"))
            self.rows[name] = 0
        self._open[name].write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
        self.rows[name] += 1


@contextmanager
def drafting(out: Path, merged: bool) -> Iterator[Draft]:
    """Replaces an earlier export's files, and nobody else's."""
    path = out / _DRAFT
    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        stamp = stamp_in(out)
        if not stamp and {p.name for p in out.iterdir()} - {_DRAFT, _LOCK}:
            raise SegueError(f"{out} holds other files. Export to a new or empty folder.")
        with FileLock(out / _LOCK, timeout=0), ExitStack() as cleanup:
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir()
            cleanup.callback(shutil.rmtree, path)
            with ExitStack() as files:
                draft = Draft(path, files)
                yield draft
            _publish(draft, out, stamp.get("files", []), merged)
    except Timeout:
        raise SegueError(f"Another export is writing to {out}.") from None
    except OSError as error:
        raise SegueError(f"Cannot export to {out}: {error.strerror or error}.") from error


def stamp_in(folder: Path) -> dict[str, Any]:
    """Empty unless the folder is an export."""
    try:
        stamp = json.loads((folder / STAMP).read_bytes())
    except (OSError, ValueError):
        return {}
    return stamp if isinstance(stamp, dict) and "segue_export" in stamp else {}


def _publish(draft: Draft, out: Path, earlier: list[str], merged: bool) -> None:
    names = sorted(path.name for path in draft.path.iterdir())
    times = {checksum([draft.path / name]): time for name, time in draft.item_times.items()}
    stamp = {"segue_export": FORMAT, "merged": merged, "files": names, "items": times}
    (draft.path / STAMP).write_text(json.dumps(stamp, indent=2) + "\n")
    for name in (STAMP, *names):
        flush(draft.path / name)
    for name in (STAMP, *names):
        (draft.path / name).replace(out / name)
    for path in list(out.iterdir()):
        if path.name in earlier and path.name not in names:
            path.unlink()
    flush(out)
