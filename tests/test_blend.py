"""The sample of items on which the blend's weights are learned must rank as the catalog does."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from app.engine.items import Item
from app.engine.profile import Profile
from training.blend.folds import Case
from training.blend.pools import pool
from training.data.dataset import Domain
from training.signals.base import Neighbors, Prior, by_length

SIZE, USERS, NEAR = 50_000, 200, 40


def test_an_answer_earns_nothing_for_rivals_that_the_sample_left_out():
    """Each answer is the last of 40 neighbors, none of which a guide to popular items proposes."""
    random = np.random.default_rng(0)
    rows = np.array(
        [1_000 + random.choice(SIZE - 1_000, NEAR, replace=False) for _ in range(USERS)]
    )
    strengths = np.tile(np.linspace(2, 1, NEAR, dtype=np.float32), USERS)
    table = csr_matrix((strengths, rows.ravel(), np.arange(USERS + 1) * NEAR), (USERS, SIZE))
    fame = (np.arange(SIZE) < 1_000).astype(np.float32)
    channels = {"popular.overall": Prior(fame), "graph.shared": Neighbors(table)}
    target, none = Domain("books", 0, [Item(str(row)) for row in range(SIZE)]), rows[0, :0]
    by_neighbors = {"graph.shared": by_length(1.0)}

    def ndcg(place, guide):
        cases = [
            Case(n, Profile.from_pulls({n: 1.0}), none, rows[n, [place]], fame < 0, none, False)
            for n in range(USERS)
        ]
        sample = pool(cases, channels, target, 0, guide)
        return sample.ndcg(sample.scores(by_neighbors))

    assert ndcg(-1, {"popular.overall": by_length(1.0)}) == 0
    assert ndcg(-1, by_neighbors) == 0
    assert ndcg(0, by_neighbors) == pytest.approx(1)
