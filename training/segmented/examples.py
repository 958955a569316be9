"""Labelled user-item pairs, with features from models that never saw those users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from app.engine.arrays import Floats, Ints, Mask
from app.engine.feedback import Verdict
from app.engine.manifest import Weights
from app.engine.segmented.features import Items, add_history, lifts, pair_features
from training.blend.folds import Fold
from training.blend.pools import Pool
from training.data.dataset import Dataset, Domain
from training.segmented.crowd import learn_crowd
from training.work import progress

NEGATIVES_PER_LIKE = 10
"""The base rate where negatives are sampled, as in the paper's data."""

_MOST_LIKES = 10
_MOST_SHOWN = 50
_EXAMPLES = 250_000
_FEWEST_NEGATIVES, _MOST_NEGATIVES = 16, 48
_FEWEST_USERS_SHOWN = 30


@dataclass(frozen=True)
class Examples:
    """One entry for each pair. A case is one user's pairs, with or without their history."""

    features: Floats
    """(pairs, features)"""
    liked: Mask
    weights: Floats
    users: Ints
    cases: Ints

    def __getitem__(self, which: Mask | Ints) -> "Examples":
        return Examples(*(getattr(self, field.name)[which] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def has_shown_rows(data: Dataset, target: Domain) -> bool:
    shown = target.holds(data.events.keys) & (data.events.verdicts == Verdict.SHOWN)
    telling = (data.fans(target) & data.described)[np.unique(data.users[shown])]
    return bool(telling.sum() >= _FEWEST_USERS_SHOWN)


@dataclass(frozen=True)
class Sampler:
    data: Dataset
    target: Domain
    items: Items
    meanings: Mapping[int, Floats]
    """By user."""
    random: np.random.Generator

    def examples(
        self, folds: Sequence[Fold], pools: Mapping[str, Pool], blend: Mapping[str, Weights]
    ) -> Examples:
        """`pools` and `blend` are by source domain."""
        scored = {source: pool.scores(blend[source]) for source, pool in pools.items()}
        cases_of: dict[int, list[tuple[str, int]]] = {}
        for source, pool in pools.items():
            for case, user in enumerate(pool.users.tolist()):
                cases_of.setdefault(user, []).append((source, case))
        count = len(self.meanings) + sum(map(len, cases_of.values()))
        negatives = int(np.clip(_EXAMPLES // count, _FEWEST_NEGATIVES, _MOST_NEGATIVES))
        shown = has_shown_rows(self.data, self.target)
        parts: list[Examples] = []
        for fold in progress(folds, f"Describing pairs in {self.target.name}"):
            crowd = learn_crowd(
                fold.training, self.target, self.items, int(self.random.integers(2**31))
            )
            for user in (user for user in fold.users.tolist() if user in self.meanings):
                values = self.data.people.values.get(self.data.user_ids[user], {})
                features = pair_features(self.items, crowd, values, self.meanings[user])
                own = [self._cold(user, features, shown, negatives)] if values else []
                for source, case in cases_of.get(user, []):
                    own.append(
                        self._warm(pools[source], scored[source], case, features, shown, negatives)
                    )
                for pairs, liked, weights in own:
                    ids = (np.full(len(liked), number) for number in (user, len(parts)))
                    parts.append(Examples(pairs.T, liked, weights.astype(np.float32), *ids))
        return Examples.join(parts)

    def _cold(
        self, user: int, features: Floats, shown: bool, negatives: int
    ) -> tuple[Floats, Mask, Floats]:
        history = self.data.history(user)
        history = history[self.target.holds(history.keys)]
        rows = history.keys - self.target.start
        liked = history.verdicts == Verdict.LIKE
        if shown:
            kept = self.random.permutation(len(rows))[:_MOST_SHOWN]
            return features[:, rows[kept]], liked[kept], np.full(len(kept), float(not liked.all()))
        likes = self.random.permutation(rows[liked])[:_MOST_LIKES]
        others = np.setdiff1d(self.random.permutation(len(self.target))[:negatives], rows)
        return features[:, np.r_[likes, others]], *_weighted(len(likes), np.ones(len(others)))

    def _warm(
        self, pool: Pool, scores: Floats, case: int, features: Floats, shown: bool, negatives: int
    ) -> tuple[Floats, Mask, Floats]:
        stands_for, is_answer = pool.stands_for[case], pool.is_answer[case]
        likes = np.flatnonzero(is_answer)
        if shown:
            places = np.r_[likes, np.flatnonzero(pool.is_passed[case])]
            liked = is_answer[places]
            weights = np.full(len(places), float(not liked.all()))
        else:
            # Drawing from the pool finds the hard negatives, and its weights undo that bias.
            others = self.random.permutation(np.flatnonzero(~is_answer & (stands_for > 0)))[
                :negatives
            ]
            places = np.r_[likes[:_MOST_LIKES], others]
            liked, weights = _weighted(len(places) - len(others), stands_for[others])
        pairs = features[:, pool.rows[case, places]]
        add_history(
            pairs, lifts(scores[case, places], scores[case], stands_for), int(pool.lengths[case])
        )
        return pairs, liked, weights


def _weighted(likes: int, stands_for: Floats) -> tuple[Mask, Floats]:
    """Labels and weights for some likes followed by sampled negatives."""
    others = stands_for * NEGATIVES_PER_LIKE * likes / max(stands_for.sum(), 1)
    return np.arange(likes + len(others)) < likes, np.r_[np.ones(likes), others]
