"""`content`: likeness of text, from a sentence encoder, genre vectors and TF-IDF."""

from functools import cache

import numpy as np
from pydantic import Field

from app.engine.arrays import Floats, unit
from app.engine.features import genre_tokens
from training.data.dataset import Dataset, Domain
from training.encoders.vectors import encode_catalog
from training.signals.base import Channels, Context, Fit, Neighbors, Signal, Vectors
from training.signals.closest import Closest, effort_for
from training.signals.genres import train_genre_vectors
from training.signals.matrices import by_blocks, evenly, shortened, solved
from training.signals.own_vectors import own_texts
from training.signals.texts import Texts, terms_of
from training.work import progress

_GENRE_DIMENSIONS = 32
_OWN_AXES = 100
_GENRE_RIDGE = 2.0
# One like asks for things that are like it. The mean of many is vague, and popularity says more.
_TEXT_DEFAULT = (2.5, 1.7, 1.0)
_GENRES_DEFAULT = (2.0, 1.2, 0.6)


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
        texts, remark = self.texts(data, context)
        short, genres = shortened(texts.vectors, self.dimensions), _genres(data)
        effort = effort_for(data.size)
        channels: dict[str, Channels] = {}
        for target in progress(data.domains, "Finding similar texts"):
            channels[target.name] = {"text": Vectors(short, short[target.span], _TEXT_DEFAULT)}
            own: Floats = np.zeros((data.size, 0), np.float16)
            if genres is not None:
                own = _in_genres_of(target, genres, texts.vectors)
                channels[target.name]["genres"] = Vectors(own, own[target.span], _GENRES_DEFAULT)
            closest = Closest(texts, own, target, effort, context.seed).table(self.neighbors)
            channels[target.name]["closest"] = Neighbors(closest, default=10.0)
        return Fit(channels, short, texts.set_aside(), [remark])

    def texts(self, data: Dataset, context: Context) -> tuple[Texts, str]:
        terms = terms_of(data, context.earlier)
        if any(domain.vectors for domain in data.domains):
            return own_texts(data, terms, context, self.quantize)
        given = [item.text for item in data.items if item.text]
        source = encode_catalog(context.encoder, given, context.cache, self.quantize)
        remark = (
            f"{source.files.name} ({'int8' if source.files.quantized else 'float32'}): "
            f"{source.encoded:,} texts encoded, the rest from the cache"
        )
        return Texts.of(data, source, terms, context.cache), remark


def _in_genres_of(target: Domain, genres: Floats, texts: Floats) -> Floats:
    """Each item's genres, plus those that its text would have been given in the target.

    Domains name genres differently, and a film's `Family` never meets a book's `childrens`.
    This also fills in for an item without genres.
    """
    labelled = target.start + np.flatnonzero(genres[target.span].any(axis=1))
    labelled = labelled[evenly(len(labelled))]
    x, y = texts[labelled].astype(np.float32), genres[labelled].astype(np.float32)
    mapping = solved(x.T @ x + _GENRE_RIDGE * np.eye(x.shape[1], dtype="f4"), x.T @ y)
    return by_blocks(lambda p: unit(genres[p] + unit(texts[p].astype("f4") @ mapping)), len(texts))


def _genres(data: Dataset) -> Floats | None:
    tokens = [tuple(genre_tokens(item)) for item in data.items]
    if (trained := train_genre_vectors(tokens, _OWN_AXES)) is None:
        return None
    embed = cache(trained.embed)
    vectors = by_blocks(lambda part: np.array([*map(embed, tokens[part])]), len(tokens))
    return shortened(vectors, _GENRE_DIMENSIONS)
