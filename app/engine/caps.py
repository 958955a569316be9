"""How many items of a list may share a work, a series, a creator or another label."""

from collections.abc import Mapping
from functools import lru_cache

from app.engine.arrays import Mask
from app.engine.catalog import Domain
from app.errors import SegueError, unknown

DEFAULT_MAX_PER = {"series": 2, "creators": 3}

Tally = dict[int, int]
"""How many items of each group a list holds. A group is a label's code and its column."""

_COLUMNS = 16
_ROWS_REMEMBERED = 50_000


class Caps:
    def __init__(self, domain: Domain, max_per: Mapping[str, int] | None) -> None:
        """None caps nothing. Otherwise a list also holds one edition of a work."""
        self._limits = [] if max_per is None else [(domain.works, 1)]
        for name, limit in (max_per or {}).items():
            if name in domain.labels:
                self._limits.append((domain.labels[name], limit))
            elif name not in DEFAULT_MAX_PER:
                raise SegueError(unknown("max_per key", name, {*domain.labels, *DEFAULT_MAX_PER}))
        self._groups = lru_cache(_ROWS_REMEMBERED)(self._groups_of)

    def _groups_of(self, row: int) -> list[tuple[int, int]]:
        return [
            (code * _COLUMNS + column, limit)
            for column, (labels, limit) in enumerate(self._limits)
            for code in labels.codes_of(row)
        ]

    def admit(self, row: int, tally: Tally) -> bool:
        """Count the row in, unless one of its groups is full."""
        groups = self._groups(row)
        for group, limit in groups:
            if tally.get(group) == limit:
                return False
        for group, _ in groups:
            tally[group] = tally.get(group, 0) + 1
        return True

    def close_full_groups(self, tally: Tally, open_rows: Mask) -> None:
        for group, count in tally.items():
            code, column = divmod(group, _COLUMNS)
            labels, limit = self._limits[column]
            if count == limit:
                open_rows[labels.rows_of(code)] = False
