"""Attributes as a request gives them, and as a bundle's columns type them."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime

from app.engine.items import Kind, Value, split_list
from app.errors import SegueError, shown, unknown

Attributes = Mapping[str, str | list[str] | None]


def typed(given: Attributes, kinds: Mapping[str, Kind], strict: bool = True) -> dict[str, Value]:
    """Empty values are left out. So are unknown names and unreadable values, unless `strict`."""
    values: dict[str, Value] = {}
    for name, raw in given.items():
        try:
            if name not in kinds:
                raise SegueError(unknown("attribute", name, kinds))
            parts = [part.strip() for part in ([raw] if isinstance(raw, str) else raw or [])]
            if parts := [part for part in parts if part]:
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
    try:
        (text,) = parts
        if kind == "date":
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if math.isfinite(number := float(text)):
            return number
    except (ValueError, OverflowError):
        pass
    raise SegueError(f"The attribute {name} is one {kind}, not {shown('|'.join(parts))}.")
