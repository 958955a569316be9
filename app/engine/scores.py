"""One user's scores over one target: any item's exactly, and the best ones quickly."""

import numpy as np

from app.engine.arrays import Floats, Ints, Mask, top
from app.engine.blend import Blend, damping
from app.engine.manifest import BLEND
from app.engine.profile import Profile

_ROWS_AT_ONCE = 1024
# Scoring this many rows costs about as much as one scan of the index.
_FEW_ROWS = 400


class Scores:
    def __init__(
        self, blend: Blend, model: str, profile: Profile, from_text: Floats | None = None
    ) -> None:
        """`profile` holds only items that pull. `from_text` adds to each row's score."""
        self._blend = blend
        self._from_text = from_text
        self._indexed = blend.index if model == BLEND and from_text is None else None
        self.profile = profile
        keys, count = profile.keys, len(profile.keys)
        vectors, both = blend.items.shape[1], blend.likes.shape[1]
        columns = blend.columns(model, count)
        if count:
            columns = columns.take(blend.domain_of.take(keys), axis=0)
        self._prior_weights = np.add.reduce(columns[:, both:]) / len(columns)
        terms = blend.likes.take(keys, axis=0) * columns[:count, :both]
        terms *= (profile.pulls * damping(count))[:, None]
        self._vectors, self._strengths = terms[:, :vectors], terms[:, vectors:].ravel()
        self._neighbors = blend.neighbors.take(keys, axis=0).astype(np.intp)
        self._query = np.add.reduce(self._vectors)
        self._bonus = np.bincount(self._neighbors.ravel(), self._strengths, len(blend.items))
        self.personal = from_text is not None or bool(np.count_nonzero(terms))

    @property
    def query(self) -> Floats:
        """The vector whose product with an item's vectors and priors is its score, less bonus."""
        return np.concatenate((self._query, self._prior_weights))

    def of(self, rows: Ints) -> Floats:
        if len(rows) > _ROWS_AT_ONCE:
            starts = range(0, len(rows), _ROWS_AT_ONCE)
            return np.concatenate([self.of(rows[at : at + _ROWS_AT_ONCE]) for at in starts])
        # One dot product a row: a matrix product would round by the row's place in the batch.
        items = self._blend.items.take(rows, axis=0).astype(np.float32)
        scores: Floats = self._bonus.take(rows) + np.vecdot(items, self._query)
        scores += np.add.reduce(self._blend.priors.take(rows, axis=0) * self._prior_weights, axis=1)
        if self._from_text is not None:
            scores += self._from_text.take(rows)
        return scores

    def best(
        self, count: int, allowed: Mask | None, banned: list[int], exhaustive: bool = False
    ) -> tuple[Ints, Floats]:
        """The best `count` rows that are allowed and not banned, and their scores."""
        size = len(self._bonus)
        depth = self._blend.scan_depth + 2 * count + len(banned)
        open_rows = size if allowed is None else np.count_nonzero(allowed)
        if self._indexed is None or exhaustive or open_rows < max(_FEW_ROWS, 2 * depth):
            chosen = np.ones(size, bool) if allowed is None else allowed.copy()
        else:
            rough, found = self._indexed.search(self.query, depth, allowed)
            # An item that the scan did not reach scores no more than the last one that it did,
            # so only a bonus that closes the gap can lift it into the list.
            totals = rough + self._bonus.take(found)
            totals.sort()
            chosen = self._bonus > max(totals[-count - len(banned)] - rough[-1], 0)
            chosen[found] = True
            if allowed is not None:
                chosen &= allowed
        if banned:
            chosen[banned] = False
        rows = chosen.nonzero()[0]
        scores = self.of(rows)
        order = top(scores, count)
        return rows.take(order), scores.take(order)

    def shares(self, rows: Ints) -> Floats:
        """What each item of the profile adds to each row's score: (rows, profile)."""
        count, slots = len(self._neighbors), len(rows) + 1
        slot_of = np.zeros(len(self._bonus), np.int16)
        slot_of[rows] = np.arange(1, slots)
        cells = slot_of.take(self._neighbors) + np.arange(0, count * slots, slots)[:, None]
        bonus = np.bincount(cells.ravel(), self._strengths, count * slots).reshape(count, slots)
        items = self._blend.items.take(rows, axis=0).astype(np.float32)
        shares: Floats = items @ self._vectors.T + bonus.T[1:]
        return shares

    def neighbors_of(self, position: int) -> Ints:
        """The rows that one item of the profile leads to."""
        strengths = self._strengths.reshape(self._neighbors.shape)[position]
        return np.unique(self._neighbors[position][strengths > 0])

    def likeness(self, rows: Ints) -> Floats:
        """Vectors whose cosines say how alike these rows are."""
        vectors: Floats = self._blend.items.take(rows, axis=0) * self._blend.likeness
        return vectors
