"""A models folder: immutable versions, and a pointer to the current one."""

from pathlib import Path

from app.errors import SegueError

POINTER = "current"
VERSIONS = "versions"


def current(models: Path) -> Path:
    """The folder of the current bundle."""
    try:
        version = (models / POINTER).read_text().strip()
    except (FileNotFoundError, NotADirectoryError):
        raise SegueError(
            f"{models} holds no bundle. Make one with: segue build CONFIG --out {models}"
        ) from None
    return models / VERSIONS / version
