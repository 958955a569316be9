"""List rules: they reorder, and never change a score."""

from collections.abc import Sequence

import numpy as np

from app.engine.arrays import Floats, Ints, Mask, unit
from app.engine.catalog import Domain
from app.engine.columns import Labels
from app.engine.scores import Scores
from app.errors import SegueError, unknown

DEFAULT_MAX_PER = {"series": 2, "creators": 3}
FIRST_PAGE = 10
WINDOW = 40
"""`diversity` reorders this many items at a time, so a list's start does not depend on `k`."""

_MOST_TASTES = 5


class Caps:
    """How many items of a list may share a work, a series, a creator or another label."""

    def __init__(self, limits: Sequence[tuple[Labels, int]] = ()) -> None:
        self._limits = limits

    @classmethod
    def of(cls, domain: Domain, max_per: dict[str, int]) -> "Caps":
        limits = [(domain.works, 1)]
        for name, limit in max_per.items():
            if name in domain.labels:
                limits.append((domain.labels[name], limit))
            elif name not in DEFAULT_MAX_PER:
                raise SegueError(unknown("max_per key", name, {*domain.labels, *DEFAULT_MAX_PER}))
        return cls(limits)

    def split(self, rows: Sequence[int], count: int) -> tuple[list[int], list[int]]:
        """Positions of the first `count` rows within the caps, and of the excess passed over."""
        kept: list[int] = []
        excess: list[int] = []
        used: dict[tuple[int, int], int] = {}
        limits = self._limits
        for position, row in enumerate(rows):
            groups = [
                (column, code)
                for column, (labels, _) in enumerate(limits)
                for code in labels.codes_of(row)
            ]
            for group in groups:
                if used.get(group) == limits[group[0]][1]:
                    excess.append(position)
                    break
            else:
                for group in groups:
                    used[group] = used.get(group, 0) + 1
                kept.append(position)
                if len(kept) == count:
                    break
        return kept, excess


def spread(scores: Floats, vectors: Floats, diversity: float, count: int) -> list[int]:
    """The first `count` positions by maximal marginal relevance, a window at a time."""
    order: list[int] = []
    for start in range(0, min(count, len(scores)), WINDOW):
        window = scores[start : start + WINDOW]
        relevance = (window - window.min()) / max(np.ptp(window), 1e-9)
        directions = unit(vectors[start : start + WINDOW])
        # gains[a, b]: what b is worth once a is in the list.
        gains = (1 - diversity) * relevance - diversity * (directions @ directions.T)
        np.fill_diagonal(gains, -np.inf)
        worth, pick = np.full(len(window), np.inf), int(window.argmax())
        for _ in range(min(len(window), count - start)):
            order.append(start + pick)
            np.minimum(worth, gains[pick], out=worth)
            pick = int(worth.argmax())
    return order


def every_taste(
    rows: list[int],
    shares: Floats,
    scores: Scores,
    caps: Caps,
    allowed: Mask | None,
    banned: list[int],
) -> list[int] | None:
    """Give each of a few likes a place on the first page. None if each already has one.

    A like has a place if it is the main reason for an item. One that has none gets its best
    neighbor, and the last item of a like that has several moves to the next page.
    """
    liked = [n for n, pull in enumerate(scores.profile.pulls.tolist()) if pull > 0]
    if not 1 < len(liked) <= _MOST_TASTES or len(rows) < FIRST_PAGE:
        return None
    reasons: list[int] = shares[:FIRST_PAGE].argmax(axis=1).tolist()
    missing = [like for like in liked if like not in reasons]
    page, moved = rows[:FIRST_PAGE], list[int]()
    for like in missing:
        spare = max(n for n, reason in enumerate(reasons) if reasons.count(reason) > 1)
        others = page[:spare] + page[spare + 1 :]
        for row in _led_by(like, scores, allowed).tolist():
            if row not in page and row not in banned and not caps.split([*others, row], 0)[1]:
                moved.insert(0, page[spare])
                page = [*others, row]
                reasons = [*reasons[:spare], *reasons[spare + 1 :], like]
                break
    if not moved:
        return None
    return list(dict.fromkeys(page + moved + rows[FIRST_PAGE:]))


def _led_by(like: int, scores: Scores, allowed: Mask | None) -> Ints:
    """The like's neighbors that have it as their main reason, best first."""
    rows = scores.neighbors_of(like)
    if allowed is not None:
        rows = rows[allowed[rows]]
    rows = rows[scores.shares(rows).argmax(axis=1) == like]
    return rows[(-scores.of(rows)).argsort(kind="stable")]
