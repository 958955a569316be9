"""Scores held-out cases with each channel, on a sample of items that stands for the catalog."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from app.engine.arrays import Floats, Ints, Mask
from app.engine.blend import damping, length_mix
from training.blend.folds import Case
from training.data.dataset import Domain
from training.signals.base import Channel, Channels, Prior, Vectors
from training.work import blocks, in_parallel

_CONTENDERS = 160
_AT_RANDOM = 100
_MOST_ANSWERS = 20
_CASES_AT_ONCE = 64


@dataclass(frozen=True)
class Pool:
    """Each case's candidates: its answers, the items that the channels favor, and random others."""

    features: dict[str, Floats]
    """By channel: (cases, candidates)."""
    stands_for: Floats
    """How many items of the catalog each candidate stands for; 0 if it cannot be recommended."""
    is_answer: Mask
    answer_counts: Ints
    mix: Floats
    """(cases, lengths)"""
    shortened: Mask

    @classmethod
    def join(cls, pools: Sequence["Pool"]) -> "Pool":
        names = dict.fromkeys(name for pool in pools for name in pool.features)
        return cls(
            {
                name: np.concatenate([p.features.get(name, 0 * p.stands_for) for p in pools])
                for name in names
            },
            np.concatenate([pool.stands_for for pool in pools]),
            np.concatenate([pool.is_answer for pool in pools]),
            np.concatenate([pool.answer_counts for pool in pools]),
            np.concatenate([pool.mix for pool in pools]),
            np.concatenate([pool.shortened for pool in pools]),
        )

    def ndcg(self, scores: Floats, k: int = 10) -> float:
        """Estimated for the whole catalog, over full histories. Ties count against the scores."""
        order = np.lexsort((self.is_answer, -scores))
        weights = np.take_along_axis(self.stands_for, order, 1)
        ranks = weights.cumsum(axis=1)
        hits = np.take_along_axis(self.is_answer, order, 1) & (ranks <= k)
        gains = (hits / np.log2(np.maximum(ranks, 1) + 1)).sum(axis=1)
        ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))[np.minimum(self.answer_counts, k) - 1]
        return float((gains / ideal)[~self.shortened].mean())


def pool(cases: Sequence[Case], channels: Channels, target: Domain, keys: int, seed: int) -> Pool:
    def part(block: slice) -> Pool:
        random = np.random.default_rng([seed, block.start])
        return _pool(cases[block], channels, len(target), keys, random)

    return Pool.join(list(in_parallel(part, blocks(len(cases), _CASES_AT_ONCE))))


def _pool(
    cases: Sequence[Case], channels: Channels, size: int, keys: int, random: np.random.Generator
) -> Pool:
    profiles = [case.profile for case in cases]
    pulls = csr_matrix(
        (
            np.concatenate([p.pulls * damping(len(p.keys)) for p in profiles]),
            np.concatenate([p.keys for p in profiles]),
            np.cumsum([0, *(len(p.keys) for p in profiles)]),
        ),
        (len(cases), keys),
        np.float32,
    )
    scores = {name: _scores(channel, pulls) for name, channel in channels.items()}
    favor = np.zeros((len(cases), size), np.float32)
    for values in scores.values():
        favor += values / np.maximum(values.max(axis=1, keepdims=True), 1e-9)
    is_answer = np.zeros(favor.shape, bool)
    is_open = np.ones(favor.shape, bool)
    for index, case in enumerate(cases):
        is_answer[index, case.answers] = True
        is_open[index, case.owned] = False
        favor[index, case.owned] = -np.inf
        favor[index, random.permutation(case.answers)[:_MOST_ANSWERS]] = np.inf

    if size <= _CONTENDERS + _AT_RANDOM:
        rows = np.broadcast_to(np.arange(size), favor.shape)
        stands_for = np.ones(favor.shape, np.float32)
    else:
        split = favor.argpartition(size - _CONTENDERS, axis=1)
        drawn = random.integers(size - _CONTENDERS, size=(len(cases), _AT_RANDOM))
        rows = np.hstack([split[:, -_CONTENDERS:], np.take_along_axis(split, drawn, 1)])
        stands_for = np.ones(rows.shape, np.float32)
        stands_for[:, _CONTENDERS:] = (size - _CONTENDERS) / _AT_RANDOM
    return Pool(
        {name: np.take_along_axis(values, rows, 1) for name, values in scores.items()},
        stands_for * np.take_along_axis(is_open, rows, 1),
        np.take_along_axis(is_answer, rows, 1) & (stands_for == 1),
        np.array([len(case.answers) for case in cases]),
        np.array([length_mix(len(profile.keys)) for profile in profiles], np.float32),
        np.array([case.shortened for case in cases]),
    )


def _scores(channel: Channel, pulls: csr_matrix) -> Floats:
    """(cases, rows), or (1, rows) where all cases agree."""
    if isinstance(channel, Prior):
        return channel.values[None]
    if isinstance(channel, Vectors):
        return np.asarray(pulls @ channel.likes @ channel.items.T)
    return np.asarray((pulls @ channel.strengths).toarray())
