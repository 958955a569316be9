"""How a moment becomes seconds since 1970, in a request, a config or a table."""

from datetime import UTC, date, datetime

FIRST_SECOND = -6e10
"""In the year 68. Earlier dates are placeholders, and overflow when a zone is applied."""
LAST_SECOND = 1e11
"""As seconds this is the year 5138, and as milliseconds 1973."""


def seconds_of(moment: datetime | date) -> float:
    """A time without a zone is in UTC, and a date alone is its midnight."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def from_iso(text: str) -> float:
    """Raises `ValueError` unless the text is ISO 8601."""
    return seconds_of(datetime.fromisoformat(text))


def from_count(count: float) -> float:
    """A count too large to be seconds is milliseconds."""
    return count / 1000 if abs(count) > LAST_SECOND else count


def from_any(value: float | str) -> float:
    """A count, also as text, or ISO 8601. Raises `ValueError` for anything else."""
    counted = not isinstance(value, str) or value.removeprefix("-").replace(".", "", 1).isdigit()
    try:
        seconds = from_count(float(value)) if counted else from_iso(str(value))
    except OverflowError as error:
        raise ValueError(value) from error
    if not abs(seconds) <= LAST_SECOND:
        raise ValueError(value)
    return seconds
