"""`bridge`: what a like in one domain says of taste in another, beyond any single pair of items."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix

from app.engine.arrays import Floats, unit
from training.data.dataset import Dataset, Domain
from training.signals.base import Channels, Context, Fit, Signal, Vectors
from training.signals.content import Content
from training.signals.matrices import (
    averaging,
    principal_axes,
    regularized,
    sums,
    typical_length_one,
)

# An item's own text counts for this many of its users.
_OWN_TEXT = 2.0
_FEWEST_USERS = 5


class Bridge(Signal):
    """Two channels.

    `audience` describes an item by the texts of everything that its users have. It compares
    items across domains with no paired users, and gives a bare title the sense of its company.
    `map` is a ridge regression from the mean of a user's source items to the mean of their target
    items, over the audience and the other signals' embeddings.
    """

    name = "bridge"

    dimensions: int = Field(64, ge=1)
    regularization: float = Field(3.0, gt=0)
    """In units of the mean variance of a feature."""

    def fit(self, data: Dataset, context: Context) -> Fit:
        parts = [fit.embedding for fit in context.earlier.values() if fit.embedding is not None]
        channels: dict[str, Channels] = {target.name: {} for target in data.domains}
        content = context.earlier.get(Content.name)
        if content and content.embedding is not None:
            audience = _audience(data, content.embedding)
            parts.append(audience)
            short = audience @ principal_axes(audience, self.dimensions)
            for target in data.domains:
                channels[target.name]["audience"] = Vectors(short, short[target.span], default=0.5)
        if parts:
            features = np.hstack(parts)
            for target in data.domains:
                channels[target.name]["map"] = self._map(data, target, features, context.seed)
        return Fit(channels)

    def _map(self, data: Dataset, target: Domain, features: Floats, seed: int) -> Vectors:
        counts = sums(data.likes[:, target.span], 0) + 1e-3
        share = counts / counts.sum()
        items = features[target.span] - share @ features[target.span]
        # As in linear discriminant analysis, a shift in the mean becomes a score by whitening.
        whitening = np.linalg.inv(
            regularized((items * share[:, None]).T @ items, self.regularization)
        )
        likes = np.zeros_like(features)
        for source in data.domains:
            given, wanted = _examples(data, source, target, seed)
            if given.shape[0] >= _FEWEST_USERS:
                x = averaging(given, 0.5) @ features[source.span]
                y = averaging(wanted, 0.75) @ items
                x -= x.mean(axis=0)
                mapping = (
                    np.linalg.solve(regularized(x.T @ x, self.regularization), x.T @ y) @ whitening
                )
                likes[source.span] = typical_length_one(features[source.span] @ mapping)
        axes = principal_axes(likes, self.dimensions)
        return Vectors(likes @ axes, typical_length_one(items @ axes))


def _audience(data: Dataset, texts: Floats) -> Floats:
    tastes = averaging(data.contacts) @ texts
    audience = unit(data.contacts.T @ tastes + _OWN_TEXT * texts)
    for domain in data.domains:
        own = audience[domain.span]
        own[own.any(axis=1)] -= own.mean(axis=0)
    return unit(audience)


def _examples(
    data: Dataset, source: Domain, target: Domain, seed: int
) -> tuple[csr_matrix, csr_matrix]:
    """Each paired user's source and target likes; within one domain, two halves of them."""
    given, wanted = data.likes[:, source.span], data.likes[:, target.span]
    if source is target:
        half = np.random.default_rng(seed).random(given.nnz) < 0.5
        given.data *= half
        wanted.data *= ~half
    both = (sums(given, 1) > 0) & (sums(wanted, 1) > 0)
    return given[both], wanted[both]
