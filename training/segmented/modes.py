"""The paper's five ways to give segments their offsets."""

import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import permutations, product

import numpy as np
from sklearn.cluster import spectral_clustering

from app.engine.segmented.model import Groups
from training.signals.matrices import FEWEST_IN_A_GROUP
from training.signals.segmented import Mode

_MOST_SEGMENTS = 500
# Joins the graph, so that segments that nobody moves between still fall into some cluster.
_FAINT_LINK = 0.01

Held = Sequence[Sequence[str]]
"""Each user's segments."""


def groups_for(mode: Mode, held: Held, earlier: Held, clusters: int, seed: int) -> Groups:
    """`earlier` holds the segments that each user has left, where that is known."""
    sizes = Counter(name for own in held for name in own)
    ranked = sorted(sizes, key=lambda name: (-sizes[name], name))
    names = [name for name in ranked if sizes[name] >= FEWEST_IN_A_GROUP][:_MOST_SEGMENTS]
    if mode == "one_for_all" or not names:
        return Groups(names=[], group_of={})
    if mode == "two_vs_all":
        group_of = {name: min(rank, 2) for rank, name in enumerate(names)}
        return Groups(names=[*names[:2], "other"][: len(names)], group_of=group_of)
    if mode == "clusters" and len(names) > clusters:
        found = _clusters(names, held, earlier, clusters, seed)
        group_of = {name: number for number, members in enumerate(found) for name in members}
        return Groups(names=[" / ".join(members[:3]) for members in found], group_of=group_of)
    group_of = {name: number for number, name in enumerate(names)}
    return Groups(names=names, group_of=group_of, averaged=mode == "independent")


def _clusters(
    names: list[str], held: Held, earlier: Held, count: int, seed: int
) -> list[list[str]]:
    """By users' moves between segments or, without those, by the segments held together."""
    number_of = {name: number for number, name in enumerate(names)}
    moves = [pair for then, now in zip(earlier, held, strict=True) for pair in product(then, now)]
    moves = [(a, b) for a, b in moves if a != b and a in number_of and b in number_of]
    links = np.zeros((len(names), len(names)))
    for a, b in moves or [pair for own in held for pair in permutations(own, 2)]:
        if a in number_of and b in number_of:
            links[number_of[a], number_of[b]] += 1
    with warnings.catch_warnings(action="ignore"):  # It remarks on graphs this small.
        labels = spectral_clustering(
            links + links.T + _FAINT_LINK,
            n_clusters=count,
            assign_labels="cluster_qr",
            random_state=seed,
        )
    return [
        [n for n, own in zip(names, labels, strict=True) if own == one]
        for one in dict.fromkeys(labels)
    ]
