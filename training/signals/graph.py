"""`graph`: where a walk over users and items leads from a like."""

import numpy as np
from pydantic import Field
from scipy.sparse import block_diag, csr_matrix, hstack, identity, vstack

from app.engine.arrays import Floats, Ints, unit
from training.data.dataset import Dataset, Domain
from training.signals.base import Channels, Context, Fit, Neighbors, Signal, Vectors
from training.signals.matrices import averaging, by_blocks, evenly, leading_singular, scaled, sums
from training.signals.tables import Table, above_cut, strongest, top_products

_FAN_OUT = 48
_TYPICAL_KEYS = 2_048


class Graph(Signal):
    """Three ranges of one diffusion.

    `shared`: one step, through users who know both domains. `walk`: a few steps. `regions`: the
    leading eigenvectors, which are what remains after many.
    """

    name = "graph"
    choices = {
        "dimensions": (32, 64, 128, 256),
        "smoothing": (2.0, 10.0),
        "decay": (2.0, 6.0),
        "steps": (1, 2, 3),
    }

    steps: int = Field(2, ge=1, le=10)
    """Item-to-item steps, each through one user."""
    neighbors: int = Field(128, ge=4)
    dimensions: int = Field(128, ge=1)
    smoothing: float = Field(2, gt=0)
    """Added to degrees. Without it, the leading eigenvectors each describe one tiny clique."""
    decay: float = Field(6, ge=0)
    """The power of its singular value by which an eigenvector counts."""

    def seconds(self, data: Dataset) -> float:
        first = np.square(data.likes.getnnz(axis=1), dtype=np.float64).sum()
        later = (self.steps - 1) * data.size * len(data.domains) * _FAN_OUT**2
        spectrum = (data.contacts.nnz + sum(data.contacts.shape) * 10) * self.dimensions * 3
        return float((first + later + spectrum) / 3e8)

    def fit(self, data: Dataset, context: Context) -> Fit:
        spectral = self.regions(data, context.seed)
        to_users, to_items = averaging(data.likes.T.tocsr()), averaging(data.likes)
        step = [top_products(to_users, to_items[:, d.span], _FAN_OUT) for d in data.domains]
        # A like with many users says more than a rare one, whose few neighbors are chance.
        start = scaled(identity(data.size, format="csr"), np.sqrt(sums(data.likes, 0)))
        channels: dict[str, Channels] = {
            target.name: {
                "shared": Neighbors(self._shared(data, target)),
                "walk": Neighbors(self._walk(start, step, last, target)),
                "regions": Vectors(spectral, spectral[target.span]),
            }
            for target, last in zip(data.domains, step, strict=True)
        }
        return Fit(channels, spectral)

    def _walk(
        self, start: csr_matrix, step: list[csr_matrix], last: csr_matrix, target: Domain
    ) -> Table:
        """Every step keeps the likeliest items of each domain, so the work is linear in items."""

        def chances(keys: Ints) -> csr_matrix:
            here = visited = start[keys]
            for _ in range(self.steps - 1):
                here = hstack([top_products(here, part, _FAN_OUT) for part in step], "csr")
                visited = visited + here
            ranked = top_products(visited, last, self.neighbors + 2)
            return above_cut(ranked, self.neighbors, keys - target.start)

        liked = np.flatnonzero(start.getnnz(axis=1))
        some = chances(liked[evenly(len(liked), _TYPICAL_KEYS)]).data
        usual = 4 * float(np.median(some)) if len(some) else 1.0
        # A score is a logit, and these are probabilities.
        return Table(lambda keys: (chances(keys) * np.float32(1 / usual)).log1p())

    def _shared(self, data: Dataset, target: Domain) -> Table:
        """Squared cosines between two items' users, among the users who could have had both."""
        count, users, items = self.neighbors // 4, [], []
        for source in data.domains:
            likes = data.likes[data.fans(source) & data.fans(target)].sign()
            likes = scaled(likes, columns=(sums(likes, 0) + 1) ** -0.5)
            users.append(likes[:, source.span].T)
            items.append(strongest(likes[:, target.span]))
        to_users, to_items = csr_matrix(block_diag(users, "csr")), vstack(items, "csr")

        def lines(keys: Ints) -> csr_matrix:
            ranked = top_products(to_users[keys], to_items, count + 2)
            ranked.data **= 2
            return above_cut(ranked, count, keys - target.start)

        return Table(lines)

    def regions(self, data: Dataset, seed: int) -> Floats:
        """Each item's direction among the leading eigenvectors of the user-item graph."""
        contacts = data.contacts
        users, items = ((sums(contacts, axis) + self.smoothing) ** -0.5 for axis in (1, 0))
        count = min(self.dimensions + 1, *contacts.shape)
        values, axes = leading_singular(scaled(contacts, users, items), count, seed, rounds=7)
        # The first axis is mere popularity.
        weights = (values[1:] / values[0]) ** self.decay
        vectors = by_blocks(lambda part: unit(axes[part, 1:] * weights), data.size)
        vectors[contacts.getnnz(axis=0) == 0] = 0
        return vectors
