"""Scores held-out cases with each channel, on a sample of items that stands for the catalog."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from statistics import fmean

import numpy as np
from scipy.sparse import csr_matrix

from app.engine.arrays import Floats, Ints, Mask, top
from app.engine.blend import length_mix
from app.engine.kernels import compiled
from app.engine.manifest import Weights
from training.blend.folds import Case
from training.blend.scoring import ChannelScores
from training.data.dataset import Domain
from training.signals.base import Channels, Neighbors, Prior
from training.signals.popular import BY_POPULARITY

_CONTENDERS = 200
_MOST_POPULAR = 30
_AT_RANDOM = 100
_MOST_ANSWERS = 20
_MOST_PASSED = 50
_SURELY = 1e9
# A guide is fitted for likelihood, and the final weights will trust neighbors more.
_NEIGHBORS_COUNT_FOR = 4.0


@dataclass(frozen=True)
class Pool:
    """Each case's candidates: its answers, the items that the channels favor, and random others."""

    features: dict[str, Floats]
    """By channel: (cases, candidates)."""
    rows: Ints
    stands_for: Floats
    """How many items of the catalog each candidate stands for; 0 if it cannot be recommended."""
    is_answer: Mask
    is_hidden: Mask
    """The items that the signals took for new. NDCG ranks without them: some are bestsellers, so
    lifting all new items would seem to pay."""
    is_outsider: Mask
    """The answers that are candidates only for being answers. NDCG counts them as missed: their
    rivals are not here, so weights that favor such items would seem to pay."""
    is_passed: Mask
    users: Ints
    lengths: Ints
    answer_counts: Ints
    """Without the hidden ones."""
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
            *(np.concatenate([getattr(p, f.name) for p in pools]) for f in fields(cls)[1:]),
        )

    def __getitem__(self, cases: Ints) -> "Pool":
        features = {name: values[cases] for name, values in self.features.items()}
        return Pool(features, *(getattr(self, f.name)[cases] for f in fields(self)[1:]))

    def scores(self, weights: Weights) -> Floats:
        total = np.zeros_like(self.stands_for)
        for name, by_length in weights.items():
            total += self.features[name] * (self.mix @ np.array(by_length, np.float32))[:, None]
        return total

    @property
    def counts_for(self) -> Floats:
        """For each case. A shortened history counts half."""
        return np.where(self.shortened, 0.5, 1.0)

    @cached_property
    def rivals(self) -> Floats:
        """`stands_for`, without the hidden items."""
        return self.stands_for * ~self.is_hidden

    @cached_property
    def counted_answers(self) -> tuple[Ints, Ints]:
        """The case and the place of each answer that NDCG can count."""
        cases, places = (self.is_answer & ~self.is_hidden & ~self.is_outsider).nonzero()
        return cases, places

    def ideal(self, k: int) -> Floats:
        """Each case's DCG with its answers first."""
        best = np.cumsum(1 / np.log2(np.arange(k) + 2))
        return np.asarray(best[np.minimum(self.answer_counts, k) - 1])

    def variety(self, scores: Floats) -> float:
        """Different items in the top tens of up to a thousand users, for each user."""
        costs = np.where(self.rivals[:1_000] == 1, -scores[:1_000], np.inf)
        listed = np.take_along_axis(self.rows[:1_000], costs.argsort(axis=1)[:, :10], 1)
        return len(np.unique(listed)) / len(listed)

    def ndcg(self, scores: Floats, k: int = 10) -> float:
        """Estimated for the whole catalog, over full histories. Ties count against the scores."""
        counted = ~self.shortened & (self.answer_counts > 0)
        return float(self.gains(scores, [k])[counted].sum() / max(counted.sum(), 1))

    def gains(self, scores: Floats, cut_offs: Sequence[int] = (10, 30, 100)) -> Floats:
        """Each case's NDCG, added up over the cut-offs. The deeper ones steady a comparison."""
        cases, places = self.counted_answers
        ranks = _ranks(scores, self.rivals, cases, places)
        total = np.zeros(len(scores))
        for k in cut_offs:
            earned = np.bincount(cases, (ranks <= k) / np.log2(ranks + 1), len(scores))
            total += earned / self.ideal(k)
        return total


@compiled
def _ranks(scores: Floats, stands_for: Floats, cases: Ints, places: Ints) -> Floats:
    ranks = np.empty(len(cases), np.float32)
    for answer, case in enumerate(cases):
        own, ahead = scores[case, places[answer]], np.float32(0)
        for place in range(scores.shape[1]):
            ahead += stands_for[case, place] * (scores[case, place] >= own)
        ranks[answer] = ahead
    return ranks


def pool(
    cases: Sequence[Case],
    channels: Channels,
    target: Domain,
    seed: int,
    guide: Weights | None = None,
) -> Pool:
    """`guide` roughly says which items will contend. Without it, every channel counts the same."""
    random, size = np.random.default_rng(seed), len(target)
    profiles = [case.profile for case in cases]
    scores = ChannelScores(profiles, channels)
    passed = [case.passed[:_MOST_PASSED] for case in cases]
    favor = scores.even_weights() if guide is None else _favor(guide, channels)
    famous = [  # The baseline's own list must be whole too.
        top(prior.values, _MOST_POPULAR)
        for name, prior in channels.items()
        if name in BY_POPULARITY and isinstance(prior, Prior)
    ]
    always = [np.concatenate([np.zeros(0, np.intp), *famous])] * len(cases)
    sampled = size > _CONTENDERS + _AT_RANDOM
    if sampled:
        answers = [random.permutation(case.answers)[:_MOST_ANSWERS] for case in cases]
        forced = _marks(answers, size) + _marks(passed, size) + _marks(always, size)
        forced = forced - 2 * _marks([case.owned for case in cases], size)
        rows, stands_for = _with_others(
            scores.favored(favor, _SURELY * forced, _CONTENDERS), size, random
        )
    else:
        rows = np.tile(np.arange(size), (len(cases), 1))
        stands_for = np.ones(rows.shape, np.float32)

    def among(listed: list[Ints]) -> Mask:
        return np.asarray(_marks(listed, size)[np.arange(len(rows))[:, None], rows].toarray() > 0)

    features = scores.of(rows)
    contends = (np.arange(rows.shape[1]) < _CONTENDERS) | (not sampled)
    is_answer = among([case.answers for case in cases]) & contends
    is_passed = among(passed) & contends
    is_famous = among(always)
    favored = sum(weight * features[name] for name, weight in favor.items())
    on_merit = contends & ~is_answer & ~is_passed & ~is_famous
    least = np.where(on_merit, favored, np.inf).min(axis=1, keepdims=True)
    return Pool(
        features,
        rows,
        stands_for * ~among([case.owned for case in cases]),
        is_answer,
        np.array([case.hidden[own] for case, own in zip(cases, rows, strict=True)]),
        is_answer & (favored < least) & ~is_famous & sampled,
        is_passed,
        np.array([case.user for case in cases]),
        np.array([len(profile.keys) for profile in profiles]),
        np.array([np.count_nonzero(~case.hidden[case.answers]) for case in cases]),
        np.array([length_mix(len(profile.keys)) for profile in profiles], np.float32),
        np.array([case.shortened for case in cases]),
    )


def _favor(guide: Weights, channels: Channels) -> dict[str, float]:
    return {
        name: fmean(guide[name]) * (_NEIGHBORS_COUNT_FOR if isinstance(channel, Neighbors) else 1)
        for name, channel in channels.items()
        if name in guide
    }


def _with_others(contenders: Ints, size: int, random: np.random.Generator) -> tuple[Ints, Floats]:
    """The sorted contenders, then random other rows; and how many rows each stands for."""
    drawn = random.integers(size - _CONTENDERS, size=(len(contenders), _AT_RANDOM))
    for own, skipped in zip(drawn, contenders - np.arange(_CONTENDERS), strict=True):
        own += skipped.searchsorted(own, "right")
    rows = np.hstack([contenders, drawn])
    stands_for = np.ones(rows.shape, np.float32)
    stands_for[:, _CONTENDERS:] = (size - _CONTENDERS) / _AT_RANDOM
    return rows, stands_for


def _marks(listed: list[Ints], size: int) -> csr_matrix:
    """(cases, rows), with a one for each case's listed rows."""
    rows, ends = np.concatenate(listed), np.cumsum([0, *map(len, listed)])
    marks = csr_matrix((np.ones(len(rows), np.float32), rows, ends), (len(listed), size))
    return marks.sorted_indices()
