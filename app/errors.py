"""The one error that users see, in a terminal or as an HTTP problem document."""

from collections.abc import Iterable
from difflib import get_close_matches


class SegueError(Exception):
    """A fault in what the user gave us, with a message that says how to mend it."""

    def __init__(self, message: str, status: int = 422) -> None:
        super().__init__(message)
        self.status = status


def shown(value: object) -> str:
    """Quote a user's value for a message: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is no valid `kind`, and which names are."""
    names = sorted(valid)
    nearest = get_close_matches(name[:60].lower(), names, n=1)
    hint = f" Did you mean {shown(nearest[0])}?" if nearest else ""
    return f"Unknown {kind} {shown(name)}.{hint} Valid: {', '.join(names) or 'none'}."
