"""`bridge`: what a like in one domain says of taste in another, beyond any single pair of items."""

from collections.abc import Callable
from functools import partial

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix

from app.engine.arrays import Floats, Ints, unit
from training.data.dataset import Dataset, Domain
from training.signals.base import Channels, Context, Fit, Signal, Vectors
from training.signals.content import Content
from training.signals.matrices import (
    COLUMNS_AT_ONCE,
    FEWEST_IN_A_GROUP,
    averaging,
    by_blocks,
    evenly,
    principal_axes,
    regularized,
    solved,
    sums,
    typical_length,
    whitening,
)
from training.work import blocks, in_parallel

# An item's own text counts for this many of its users.
_OWN_TEXT = 2.0
_USERS_AT_ONCE = 1_024
_DRAWS = 100_000

Features = Callable[[Ints], Floats]
"""Of some keys. Those of all the keys would be the largest array of the build."""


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
        fits = [f for f in context.earlier.values() if f.embedding is not None]
        parts = [_directions(f.embedding) for f in fits if f.embedding is not None]
        unmet = [own if f.texts else _nothing(own) for f, own in zip(fits, parts, strict=True)]
        channels: dict[str, Channels] = {target.name: {} for target in data.domains}
        if (content := context.earlier.get(Content.name)) and content.embedding is not None:
            audience = _audience(data, content.embedding)
            means = [_directions(audience)(d.start + evenly(len(d))).mean(0) for d in data.domains]
            parts.append(_centered(data.starts, audience, np.array(means)))
            unmet.append(_centered(data.starts, content.embedding, np.array(means)))
            heard, alone, keys = parts[-1], unmet[-1], np.arange(data.size)
            axes = principal_axes(heard(evenly(data.size)), self.dimensions)
            short = by_blocks(lambda part: heard(keys[part]) @ axes, data.size)
            for target in data.domains:
                channels[target.name]["audience"] = Vectors(
                    short, short[target.span], 0.5, lambda own: (alone(own) @ axes,) * 2
                )
        for target in data.domains if parts else ():
            mapped = self._map(data, target, _joined(parts), _joined(unmet), context.seed)
            channels[target.name]["map"] = mapped
        return Fit(channels)

    def _map(
        self, data: Dataset, target: Domain, features: Features, unmet: Features, seed: int
    ) -> Vectors:
        counts = (sums(data.likes[:, target.span], 0) + 1e-3).cumsum(dtype=np.float64)
        draws = counts.searchsorted((np.arange(_DRAWS) + 0.5) / _DRAWS * counts[-1])
        rows, times = np.unique(draws, return_counts=True)
        liked, share = features(target.start + rows), (times / _DRAWS).astype(np.float32)
        center = share @ liked
        whitened = whitening(liked - center, share, self.regularization)
        mappings = np.zeros((len(data.domains), *whitened.shape), np.float32)
        some = []
        for source, mapping in zip(data.domains, mappings, strict=True):
            given, wanted = _examples(data, source, target, seed)
            own = features(source.start + evenly(len(source)))
            if given.shape[0] >= FEWEST_IN_A_GROUP:
                x = _summed(averaging(given, 0.5), source, features)
                y = _summed(averaging(wanted, 0.75), target, lambda keys: features(keys) - center)
                x -= x.mean(axis=0)
                gram = regularized(x.T @ x, self.regularization)
                mapping[:] = solved(gram, x.T @ y) @ whitened
                mapping /= typical_length(own @ mapping)
            some.append(own @ mapping * (len(source) / len(own)) ** 0.5)
        axes = principal_axes(np.vstack(some), self.dimensions)
        items = (features(target.start + evenly(len(target))) - center) @ axes
        to_likes, to_items, starts = mappings @ axes, axes / typical_length(items), data.starts

        def sides(of: Features, keys: Ints) -> tuple[Floats, Floats]:
            own = of(keys)
            by_domain = zip(np.split(own, keys.searchsorted(starts[1:-1])), to_likes, strict=True)
            return np.vstack([part @ to for part, to in by_domain]), (own - center) @ to_items

        keys = np.arange(data.size)
        both = by_blocks(lambda part: np.hstack(sides(features, keys[part])), data.size)
        likes, as_items = np.hsplit(both, 2)
        return Vectors(likes.copy(), as_items[target.span].copy(), unmet=partial(sides, unmet))


def _audience(data: Dataset, texts: Floats) -> Floats:
    """For each item, its own text and the mean text of each of its users, added up."""
    lengths = by_blocks(lambda p: np.linalg.norm(texts[p].astype("f4"), axis=1)[:, None], data.size)
    tastes, users = averaging(data.contacts), data.contacts.T
    # Kept below one, so that a bestseller's sum fits float16.
    counts = _OWN_TEXT + sums(data.contacts, 0)[:, None]

    def columns(part: slice) -> Floats:
        own = texts[:, part] / np.maximum(lengths, 1e-12, dtype=np.float32)
        return np.asarray((users @ (tastes @ own) + _OWN_TEXT * own) / counts, np.float16)

    return np.hstack(list(in_parallel(columns, blocks(texts.shape[1], COLUMNS_AT_ONCE))))


def _directions(vectors: Floats) -> Features:
    return lambda keys: unit(vectors[keys].astype(np.float32))


def _nothing(features: Features) -> Features:
    return lambda keys: 0 * features(keys)


def _joined(parts: list[Features]) -> Features:
    return lambda keys: np.hstack([part(keys) for part in parts])


def _centered(starts: list[int], vectors: Floats, means: Floats) -> Features:
    def centered(keys: Ints) -> Floats:
        own, domains = _directions(vectors)(keys), np.searchsorted(starts, keys, "right") - 1
        return unit(own - means[domains] * own.any(axis=1, keepdims=True))

    return centered


def _summed(weights: csr_matrix, domain: Domain, features: Features) -> Floats:
    """For each user, the weighted sum of the features of the domain's rows."""

    def summed(users: slice) -> Floats:
        rows = np.unique(weights[users].indices)
        return np.asarray(weights[users][:, rows] @ features(domain.start + rows))

    return np.vstack(list(in_parallel(summed, blocks(weights.shape[0], _USERS_AT_ONCE))))


def _examples(
    data: Dataset, source: Domain, target: Domain, seed: int
) -> tuple[csr_matrix, csr_matrix]:
    """Each paired user's source and target likes; within one domain, two halves of them."""
    given, wanted = data.likes[:, source.span], data.likes[:, target.span]
    if source is target:
        half = np.random.default_rng(seed).random(given.nnz) < 0.5
        given.data *= half
        wanted.data *= ~half
    both = np.flatnonzero((sums(given, 1) > 0) & (sums(wanted, 1) > 0))
    both = both[evenly(len(both))]
    return given[both], wanted[both]
