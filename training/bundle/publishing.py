"""Adds a version to a models folder. Whatever goes wrong, `current` stays as it was."""

import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from app.engine import releases
from app.engine.bundle import Bundle
from app.engine.recommender import Recommender
from training.bundle.collapse import collapses

_UNFINISHED = ".unfinished"


def publish(
    models: Path, write: Callable[[Path, str], None], promote: bool, keep: int
) -> tuple[Bundle, list[str]]:
    """Have `write(folder, version)` make a bundle, open it as a server would, and point to it.

    Also returns how it collapsed against the current bundle, in which case it is only kept.
    """
    (models / releases.VERSIONS).mkdir(parents=True, exist_ok=True)
    # Not the pointer's lock: a rollback must not wait for a build.
    with FileLock(models / ".build.lock"):
        version = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        staging, final = models / _UNFINISHED, releases.folder_of(models, version)
        shutil.rmtree(staging, ignore_errors=True)  # Left by a build that was killed.
        try:
            write(staging / version, version)
            bundle = Bundle(staging / version)
            Recommender(bundle).rehearse()  # This also compiles, which spares the first server.
            for path in staging.rglob("*"):
                releases.flush(path)
            with releases.pointer_lock(models):
                (staging / version).rename(final)
                releases.flush(final.parent)
                before = releases.current_manifest(models)
                faults = list(collapses(bundle.manifest, before)) if before else []
                if promote and not faults:
                    releases.point_to(models, version)
                _prune(models, version, keep, staging)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return bundle, faults


def _prune(models: Path, built: str, keep: int, trash: Path) -> None:
    """Spares the newest, the current one, the one that a rollback needs, and any being served."""
    spared = {built, releases.pointed(models), *releases.earlier(models)[-1:]}
    for version, manifest in list(releases.listed(models).items())[:-keep]:
        # A folder without a manifest may be one that someone is still copying.
        if manifest and version not in spared:
            with suppress(OSError):  # The build has succeeded, and the next one tries again.
                releases.move_unless_opened(releases.folder_of(models, version), trash / version)
