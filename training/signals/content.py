"""`content`: likeness of text, from a sentence encoder, genre vectors and TF-IDF."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix, vstack

from app.engine.arrays import Floats, unit
from app.engine.features import genre_tokens
from training.data.dataset import Dataset, Domain
from training.signals.base import Channels, Context, Fit, Neighbors, Signal, Vectors
from training.signals.genres import train_genre_vectors
from training.signals.matrices import above_cut, principal_axes, top_products
from training.signals.texts import Texts
from training.work import blocks, in_parallel, progress

_GENRE_DIMENSIONS = 32
_GENRE_SHARE = 0.15
_CELLS_AT_ONCE = 4_000_000


class Content(Signal):
    """Short vectors give every pair a score. Full vectors and TF-IDF sharpen the closest pairs."""

    name = "content"
    reads_interactions = False
    can_be_dropped = False

    dimensions: int = Field(128, ge=1)
    neighbors: int = Field(64, ge=1)
    quantize: bool | None = None

    def missing(self, data: Dataset) -> str | None:
        has_text = any(item.text for item in data.items)
        return None if has_text else "items with a title, a description or genres"

    def fit(self, data: Dataset, context: Context) -> Fit:
        texts = Texts.of(data, context, self.quantize)
        short = texts.vectors @ principal_axes(texts.vectors, self.dimensions)
        genres = _genres(data)
        full = texts.vectors
        if genres is not None:
            full = np.hstack([full, np.float32(np.sqrt(_GENRE_SHARE)) * genres])
        channels: dict[str, Channels] = {}
        for target in progress(data.domains, "Finding similar texts"):
            closest = self._closest(full, texts.tfidf, target)
            channels[target.name] = {
                "text": Vectors(short, short[target.span], default=2.0),
                "closest": Neighbors(closest, default=8.0),
            }
            if genres is not None:
                channels[target.name]["genres"] = Vectors(genres, genres[target.span], default=1.0)
        files = texts.source.files
        remark = (
            f"{files.name} ({'int8' if files.quantized else 'float32'}): "
            f"{texts.source.encoded:,} texts encoded, the rest from the cache"
        )
        return Fit(channels, unit(short), texts.save, texts.known_words, [remark])

    def _closest(self, vectors: Floats, tfidf: csr_matrix, target: Domain) -> csr_matrix:
        # One more for the item itself, and one to set the cut.
        count = min(self.neighbors + 2, len(target))
        shared_words = top_products(tfidf, tfidf[target.span].T, 2 * count)

        def ranked(block: slice) -> csr_matrix:
            likeness = vectors[block] @ vectors[target.span].T
            words = shared_words[block].tocoo()
            likeness[words.row, words.col] += words.data
            rows = likeness.argpartition(-count, axis=1)[:, -count:]
            rows = np.take_along_axis(rows, (-np.take_along_axis(likeness, rows, 1)).argsort(1), 1)
            values = np.maximum(np.take_along_axis(likeness, rows, 1), 0)
            ends = np.arange(len(rows) + 1) * count
            return csr_matrix((values.ravel(), rows.ravel(), ends), likeness.shape)

        jobs = blocks(len(vectors), max(_CELLS_AT_ONCE // len(target), 64))
        table = vstack(list(in_parallel(ranked, jobs)), "csr")
        return above_cut(table, self.neighbors, target.start)[0]


def _genres(data: Dataset) -> Floats | None:
    tokens = [genre_tokens(item) for item in data.items]
    if (trained := train_genre_vectors(tokens)) is None:
        return None
    vectors = np.array([trained.embed(sentence) for sentence in tokens])
    return vectors @ principal_axes(vectors, _GENRE_DIMENSIONS)
