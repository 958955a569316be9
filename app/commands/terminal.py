"""Makes other people's text safe to print."""

import re

_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """One line, without the characters that start an escape sequence or reverse the text."""
    return _ACTIVE.sub(" ", text)
