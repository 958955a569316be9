"""One user's scores over one target: any item's exactly, and the best ones quickly."""

from collections.abc import Iterable, Iterator

import numpy as np

from app.engine.arrays import Floats, Ints, Mask, top
from app.engine.blend import Blend, damping
from app.engine.manifest import BLEND, POPULAR
from app.engine.profile import Profile

_ROWS_AT_ONCE = 512
# Scoring this many rows costs about as much as one scan of the index.
_FEW_ROWS = 400
_CLOSEST = 16


class Scores:
    def __init__(
        self,
        blend: Blend,
        model: str,
        profile: Profile,
        from_text: Floats | None = None,
        exhaustive: bool = False,
    ) -> None:
        """`profile` holds only items that pull. `from_text` adds to each row's score."""
        self._blend = blend
        self._model = model
        self._from_text = from_text
        self._shortcut = None if exhaustive or from_text is not None else model
        self.profile = profile
        self.size, vectors = blend.items.shape
        keys, count, both = profile.keys, len(profile.keys), blend.likes.shape[1]
        columns = blend.columns(model, count)
        if count:
            columns = columns.take(blend.domain_of.take(keys), axis=0)
        self._prior_weights = np.add.reduce(columns[:, both:]) / len(columns)
        terms = blend.likes.take(keys, axis=0) * columns[:count, :both]
        terms *= (profile.pulls * damping(count))[:, None]
        self._query = np.add.reduce(terms[:, :vectors])
        # Only this run of columns needs multiplying.
        used = np.logical_or.reduce(terms[:, :vectors]).nonzero()[0]
        self._span = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        self._vectors, self._strengths = terms[:, self._span], terms[:, vectors:]
        self._neighbors = blend.neighbors.take(keys, axis=0).astype(np.intp)
        self._bonus = _totals(self._neighbors, self._strengths, self.size)
        self.personal = bool(from_text is not None or len(used) or self._strengths.any())

    @property
    def query(self) -> Floats:
        """Its product with an item's vectors and priors is that item's score, less its bonus."""
        return np.concatenate((self._query, self._prior_weights))

    def of(self, rows: Ints) -> Floats:
        if len(rows) > _ROWS_AT_ONCE:
            starts = range(0, len(rows), _ROWS_AT_ONCE)
            return np.concatenate([self.of(rows[at : at + _ROWS_AT_ONCE]) for at in starts])
        # One dot product a row: a matrix product would round by the row's place in the batch.
        scores: Floats = self._bonus.take(rows)
        scores += np.vecdot(self._items(rows), self._query[self._span])
        scores += np.vecdot(self._blend.priors.take(rows, axis=0), self._prior_weights)
        if self._from_text is not None:
            scores += self._from_text.take(rows)
        return scores

    def best(self, count: int, allowed: Mask | None, banned: list[int]) -> dict[int, float]:
        """The best `count` rows that are allowed and not banned, and their scores."""
        chosen = self._contenders(count + len(banned), allowed)
        if banned:
            chosen[banned] = False
        rows = chosen.nonzero()[0]
        scores = self.of(rows)
        order = top(scores, count)
        return dict(zip(rows.take(order).tolist(), scores.take(order).tolist(), strict=True))

    def _contenders(self, count: int, allowed: Mask | None) -> Mask:
        blend = self._blend
        if self._shortcut == POPULAR:
            ranked = blend.by_popularity
            chosen = np.zeros(self.size, bool)
            chosen[(ranked if allowed is None else ranked[allowed[ranked]])[:count]] = True
            return chosen
        depth = blend.scan_depth + 2 * count
        open_rows = self.size if allowed is None else np.count_nonzero(allowed)
        if self._shortcut != BLEND or not blend.index or open_rows < max(_FEW_ROWS, 2 * depth):
            return np.ones(self.size, bool) if allowed is None else allowed.copy()
        rough, found = blend.index.search(self.query, depth, allowed)
        # An item that the scan did not reach scores no more than the last one that it did, so
        # only a bonus that closes the gap can lift it into the list.
        totals = rough + self._bonus.take(found)
        totals.sort()
        chosen = self._bonus > max(totals[-count] - rough[-1], 0)
        chosen[found] = True
        return chosen if allowed is None else chosen & allowed

    def shares(self, rows: Ints) -> Floats:
        """What each item of the profile adds to each row's score: (rows, profile)."""
        count, slots = len(self._neighbors), len(rows) + 1
        slot_of = np.zeros(self.size, np.int16)
        slot_of[rows] = np.arange(1, slots)
        cells = slot_of.take(self._neighbors) + np.arange(0, count * slots, slots)[:, None]
        bonus = _totals(cells, self._strengths, count * slots).reshape(count, slots)
        shares: Floats = self._items(rows) @ self._vectors.T + bonus.T[1:]
        return shares

    def led_by(self, position: int, allowed: Mask | None) -> Iterator[tuple[int, float]]:
        """Best first, the closest rows that have this item of the profile as their main reason."""
        strengths, rows = self._strengths[position], self._neighbors[position]
        if allowed is not None:
            strengths = strengths * allowed.take(rows)
        closest = top(strengths, _CLOSEST)
        yield from self._with_reason(
            position, rows.take(closest[strengths.take(closest) > 0]).tolist()
        )
        # The blend may have no use for neighbor tables. Then ask about this item alone.
        alone = Profile(self.profile.keys[[position]], self.profile.pulls[[position]])
        scores = Scores(self._blend, self._model, alone, exhaustive=self._shortcut is None)
        yield from self._with_reason(position, scores.best(_CLOSEST, allowed, []))

    def _with_reason(self, position: int, found: Iterable[int]) -> Iterator[tuple[int, float]]:
        rows = np.array(sorted({*found}), np.intp)
        rows = rows[self.shares(rows).argmax(axis=1) == position]
        scores = self.of(rows)
        order = top(scores, len(rows))
        return zip(rows.take(order).tolist(), scores.take(order).tolist(), strict=True)

    def likeness(self, rows: Ints) -> Floats:
        """Vectors whose cosines say how alike these rows are."""
        vectors: Floats = self._blend.items.take(rows, axis=0) * self._blend.likeness
        return vectors

    def _items(self, rows: Ints) -> Floats:
        return self._blend.items.take(rows, axis=0)[:, self._span].astype(np.float32)


def _totals(places: Ints, values: Floats, size: int) -> Floats:
    # With nothing to add up, bincount gives integers.
    return np.bincount(places.ravel(), values.ravel(), size).astype(np.float64, copy=False)
