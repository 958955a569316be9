"""fastText vectors for genres, trained on every domain's (Bojanowski et al. 2017)."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import fasttext
import numpy as np

from app.engine.arrays import unit
from app.engine.features import GenreVectors

DIMENSIONS = 50
_TOKENS_TO_TRAIN_ON = 150_000
_OWN_AXES = 100


def train_genre_vectors(genres: Sequence[Sequence[str]]) -> GenreVectors | None:
    """Each item's genres are one sentence. None if there are not two genres to tell apart."""
    tokens = [token for sentence in genres for token in sentence]
    names, counts = np.unique(np.array(tokens, object), return_counts=True)
    if len(names) < 2:
        return None
    with TemporaryDirectory() as scratch:
        corpus = Path(scratch) / "genres.txt"
        corpus.write_text("".join(" ".join(s) + "\n" for s in genres if s), encoding="utf-8")
        model = fasttext.train_unsupervised(
            str(corpus),
            dim=DIMENSIONS,
            epoch=int(np.clip(_TOKENS_TO_TRAIN_ON // len(tokens), 1, 200)),
            minCount=1,
            t=1.0,  # Every genre is a frequent word: sample none away.
            bucket=20_000,  # The default two million would take 400 MB.
            thread=1,  # More threads race, and the vectors would differ from build to build.
            verbose=0,
        )
    vectors = unit(np.array([model.get_word_vector(name) for name in names]))
    # All words of so small a language share one direction, and a rare genre says more.
    vectors = unit(vectors - np.average(vectors, axis=0, weights=counts))
    # Two genres that keep the same company get the same vector, even if they exclude each other,
    # so the common ones also get an axis of their own.
    own_axes = np.arange(len(names))[:, None] == (-counts).argsort(kind="stable")[:_OWN_AXES]
    vectors = unit(np.hstack([vectors, own_axes]))
    rarity = np.log1p(len(genres) / (counts + 0.01 * len(genres)))
    return GenreVectors({name: n for n, name in enumerate(names)}, vectors * rarity[:, None])
