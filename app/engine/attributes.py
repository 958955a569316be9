"""Attributes as a request gives them, and as a bundle's columns type them."""

import math
from collections.abc import Mapping

from app.engine.items import Kind, Value, split_list
from app.engine.places import LIMITS
from app.errors import SegueError, shown, unknown
from app.moments import FIRST_SECOND, from_any

Attributes = Mapping[str, str | list[str] | None]

_LIMITS = {**LIMITS, "year": 9999}


def typed(
    given: Mapping[str, str | float | list[str] | None],
    kinds: Mapping[str, Kind],
    strict: bool = True,
) -> dict[str, Value]:
    """Empty values are left out. So are unknown names and unreadable values, unless `strict`."""
    values: dict[str, Value] = {}
    for name, raw in given.items():
        try:
            if name not in kinds:
                raise SegueError(unknown("attribute", name, kinds))
            listed = raw if isinstance(raw, list) else [] if raw is None else [str(raw)]
            if parts := [part for part in map(str.strip, listed) if part]:
                values[name] = _value(name, parts, kinds[name])
        except SegueError:
            if strict:
                raise
    return values


def _value(name: str, parts: list[str], kind: Kind) -> Value:
    if kind == "text":
        return " ".join(parts)
    if kind in ("list", "category"):
        return [label for part in parts for label in split_list(part)]
    number = number_of(parts[0], kind) if len(parts) == 1 else None
    if number is None:
        raise SegueError(f"The attribute {name} is one {kind}, not {shown('|'.join(parts))}.")
    if kind == "number" and abs(number) > (limit := _LIMITS.get(name, math.inf)):
        raise SegueError(f"The attribute {name} is from -{limit} to {limit}, not {number:g}.")
    return number


def number_of(value: float | str, kind: Kind) -> float | None:
    """A date is seconds since 1970, to the microsecond as cards give it. None if unreadable."""
    try:
        number = round(from_any(value), 6) if kind == "date" else float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and (kind != "date" or number > FIRST_SECOND) else None
