"""Learns what the users who hold each label like."""

from collections import Counter

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix
from sklearn.linear_model import Ridge

from app.engine.arrays import Floats, Ints, unit
from app.engine.postings import Postings
from app.engine.segmented.features import Crowd, Items
from training.data.dataset import Dataset, Domain
from training.signals.graph import Graph
from training.signals.matrices import (
    FEWEST_IN_A_GROUP,
    averaging,
    leading_singular,
    principal_axes,
    scaled,
    sums,
    typical_length_one,
    whitening,
)

# A label's rate of liking is taken as if this many users who liked nothing held it too.
_PRIOR_USERS = 60
_RIDGE = 40.0
_WHITENING = 1.0
_DIMENSIONS = 96
_GRAPH_DIMENSIONS = 256
_KEPT_DIMENSIONS = 48


def learn_crowd(data: Dataset, target: Domain, items: Items, seed: int) -> Crowd:
    fans = np.flatnonzero(data.fans(target))
    likes = data.likes[fans][:, target.span].sign()
    token_of, holds = _holders(data, fans, items)
    counts = sums(likes, 0)
    holders, average = holds.getnnz(axis=0), max(counts.mean(), 1e-9)
    rates = scaled(holds.sign().T @ likes, len(fans) / average / (holders + _PRIOR_USERS))
    # A weight for being new would learn an artifact wherever a catalog lists only what someone met.
    met = data.contacts[:, target.span].getnnz(axis=0) > 0
    popularity = np.where(met, np.log1p(counts) - np.log1p(counts[met]).mean(), 0)
    if target.popularity is not None:
        popularity += target.popularity - target.popularity.mean()

    kinds = _kinds(data, target, items, seed)
    share = (counts + 1e-3) / (counts + 1e-3).sum()
    kinds -= share @ kinds
    tastes = np.zeros((len(token_of), kinds.shape[1]), np.float32)
    if token_of:
        ridge = Ridge(_RIDGE, solver="lsqr").fit(holds, averaging(likes, 0.75) @ kinds)
        tastes = np.atleast_2d(ridge.coef_).T @ whitening(kinds, share, _WHITENING)
    axes = principal_axes(tastes, _KEPT_DIMENSIONS)
    return Crowd(
        items.layout,
        token_of,
        Postings(rates.indptr.astype(np.int64), rates.indices, rates.data),
        np.asarray(counts / average, np.float32),
        np.asarray(holders / (holders + _PRIOR_USERS), np.float32),
        np.asarray(tastes @ axes, np.float32),
        np.ascontiguousarray((kinds @ axes).T, np.float32),
        popularity.astype(np.float32),
    )


def _holders(data: Dataset, users: Ints, items: Items) -> tuple[dict[str, int], csr_matrix]:
    """The labels that are common enough, and (users, labels), of length one in each column."""
    values = [data.people.values.get(data.user_ids[user], {}) for user in users]
    held = [
        [items.layout.traits(column, row) for column in items.layout.user_columns] for row in values
    ]
    counts = Counter(token for by_column in held for own in by_column for token in own)
    common = sorted(token for token, count in counts.items() if count >= FEWEST_IN_A_GROUP)
    token_of = {token: number for number, token in enumerate(common)}
    rows, columns, weights = [], [], []
    for row, by_column in enumerate(held):
        for own in by_column:
            known = [token_of[token] for token in own if token in token_of]
            rows += [row] * len(known)
            columns += known
            weights += [max(len(known), 1) ** -0.5] * len(known)
    return token_of, csr_matrix((weights, (rows, columns)), (len(users), len(common)), np.float32)


def _kinds(data: Dataset, target: Domain, items: Items, seed: int) -> Floats:
    """What kind of item each is: by its users, its labels and its text."""
    graph = Graph(dimensions=_GRAPH_DIMENSIONS)
    parts = [graph.regions(data, seed)[target.span].astype(np.float32), items.meanings]
    held = items.labels
    labels = csc_matrix((held.weights, held.rows, held.ends), (len(target), len(held.ends) - 1))
    if labels.nnz:
        labels = labels[:, labels.getnnz(axis=0) > 0]
        sizes, axes = leading_singular(labels, min(_DIMENSIONS, *labels.shape), seed, rounds=7)
        vectors = unit(labels @ axes / np.sqrt(sizes + 1e-6))
        parts.append(typical_length_one(vectors - vectors.mean(axis=0)))
    return np.hstack(parts)
