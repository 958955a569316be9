"""A models folder: immutable versions, a pointer to the current one, and those before it."""

import fcntl
import os
import re
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from app.engine import manifest
from app.engine.manifest import Manifest
from app.errors import SegueError, shown

if TYPE_CHECKING:
    from app.engine.bundle import Bundle

POINTER = "current"
HISTORY = "history"
VERSIONS = "versions"

_NAME = re.compile(r"\w[\w.+-]{0,99}", re.ASCII)


def current(models: Path) -> Path:
    """The folder of the current bundle."""
    if (version := pointed(models)) is None:
        raise no_bundle(models)
    return folder_of(models, version)


def no_bundle(models: Path) -> SegueError:
    if listed(models):
        return SegueError(f"No bundle is current. Choose one with: segue promote {models}")
    return SegueError(f"{models} holds no bundle. Make one with: segue build CONFIG --out {models}")


def pointed(models: Path) -> str | None:
    """What `current` says, which need not be a version."""
    text = _read(models / POINTER)
    return None if text is None else text.strip()


def earlier(models: Path) -> list[str]:
    """The versions that were current before and are still there, the latest last."""
    promoted, now = (_read(models / HISTORY) or "").split(), pointed(models)
    before = promoted[: promoted.index(now)] if now in promoted else promoted
    return [v for v in before if _NAME.fullmatch(v) and folder_of(models, v).is_dir()]


def listed(models: Path) -> dict[str, Manifest | None]:
    """Every version, oldest first, with its manifest if that can be read."""
    folders = (path for path in (models / VERSIONS).glob("*/") if _NAME.fullmatch(path.name))
    found = {path.name: described(path) for path in sorted(folders)}
    return dict(sorted(found.items(), key=lambda e: e[1].created.timestamp() if e[1] else 0))


def described(folder: Path) -> Manifest | None:
    try:
        return Manifest.model_validate_json((folder / manifest.FILE).read_bytes())
    except (OSError, ValueError):
        return None


def current_manifest(models: Path) -> Manifest | None:
    try:
        return described(current(models))
    except SegueError:
        return None


def folder_of(models: Path, version: str) -> Path:
    if not _NAME.fullmatch(version):
        raise SegueError(f"{shown(version)} is not the name of a version in {models}.")
    return models / VERSIONS / version


def opened(models: Path, version: str) -> "Bundle":
    """A verified bundle, which no build prunes for as long as the object lives."""
    # A supervisor only reads the pointer, and Numba and FAISS take a second to import.
    from app.engine.bundle import Bundle

    folder = folder_of(models, version)
    try:
        # A lock on the folder itself needs no write access, and ends with a killed process.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            bundle = Bundle(folder)
        except BaseException:
            os.close(descriptor)
            raise
    except SegueError:
        raise
    except Exception as error:  # ONNX Runtime and FAISS raise types of their own.
        raise SegueError(f"The bundle {folder} cannot be used: {error}.") from error
    weakref.finalize(bundle, os.close, descriptor)
    return bundle


def move_unless_opened(folder: Path, destination: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        folder.rename(destination)
    except BlockingIOError:
        pass
    finally:
        os.close(descriptor)


def pointer_lock(models: Path) -> FileLock:
    """Held by whoever moves the pointer or prunes."""
    return FileLock(models / ".lock")


def point_to(models: Path, version: str) -> None:
    """Make `version` current, so that a rollback returns to the one that is current now."""
    before = dict.fromkeys([*earlier(models), pointed(models) or ""])
    _replace(models / HISTORY, [v for v in before if v != version and _NAME.fullmatch(v)], version)
    _replace(models / POINTER, [], version)


def point_back_to(models: Path, version: str) -> None:
    """Make one of `earlier` current, and forget those after it."""
    before = earlier(models)
    _replace(models / POINTER, [], version)
    _replace(models / HISTORY, before[: before.index(version)], version)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _read(path: Path) -> str | None:
    try:
        return path.read_text("ascii", "replace")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise SegueError(f"{path}: {error.strerror}.") from error


def _replace(path: Path, before: Sequence[str], last: str) -> None:
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_text("\n".join([*before, last]) + "\n")
        flush(draft)
        draft.replace(path)
        flush(path.parent)
    finally:
        draft.unlink(missing_ok=True)
