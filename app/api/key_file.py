"""The key that Segue makes for itself when it must have one and none is set."""

import secrets
from pathlib import Path
from tempfile import NamedTemporaryFile

from filelock import FileLock

from app.errors import SegueError

FILE = "api_key"


def stored_key(state_dir: Path) -> tuple[Path, str]:
    """The key file and its key, which is generated on first use."""
    path = state_dir.absolute() / FILE
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), mode=0o600):
            if not path.exists() or not path.read_text().strip():
                # A temporary file has mode 0600 from its first byte.
                with NamedTemporaryFile("w", dir=state_dir, delete=False) as file:
                    file.write(secrets.token_urlsafe(32))
                Path(file.name).replace(path)
            elif path.stat().st_mode & 0o077:
                path.chmod(0o600)
            return path, path.read_text().strip()
    except (OSError, UnicodeError) as error:
        raise SegueError(
            f"Cannot keep a key in {path}: {error}. Set SEGUE_API_KEY or SEGUE_STATE_DIR."
        ) from error
