"""Files that are made once and then reused."""

import os
from collections.abc import Callable
from pathlib import Path


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Have `make` write the file, unless it is there. It appears whole or not at all."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}{path.suffix}")
        try:
            make(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return path
