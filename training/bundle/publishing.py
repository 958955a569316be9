"""Adds a version to a models folder. Whatever goes wrong, `current` stays as it was."""

import os
import secrets
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from app.engine.bundle import Bundle
from app.engine.releases import POINTER, VERSIONS

_UNFINISHED = ".unfinished"


def publish(models: Path, write: Callable[[Path, str], None]) -> Bundle:
    """Have `write(folder, version)` make a bundle, open it as a server would, and point to it."""
    (models / VERSIONS).mkdir(parents=True, exist_ok=True)
    with FileLock(models / ".lock"):
        version = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        staging, final = models / _UNFINISHED, models / VERSIONS / version
        shutil.rmtree(staging, ignore_errors=True)  # Left by a build that was killed.
        try:
            write(staging / version, version)
            bundle = Bundle(staging / version)
            (staging / POINTER).write_text(version + "\n")
            for path in staging.rglob("*"):
                _flush(path)
            (staging / version).rename(final)
            _flush(final.parent)
            (staging / POINTER).replace(models / POINTER)
            _flush(models)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return bundle


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
