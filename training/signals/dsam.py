"""`dsam`: deep shared learning and attentive domain mapping (Gheewala et al. 2024)."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from app.engine.arrays import Floats, unit
from app.engine.items import Item
from app.engine.signals.documents import numbered
from app.engine.text import terms
from app.errors import SegueError
from training.caching import cached
from training.data.dataset import Dataset
from training.neural.jobs import place_for
from training.neural.settings import DsamSettings
from training.signals.base import Context, Fit
from training.signals.matrices import principal_axes
from training.signals.neural import Neural, reranker
from training.signals.word_vectors import fasttext_vectors

_MOST_WORDS = 30_000
_TOKENS_TO_TRAIN_ON = 2_000_000
_CHARACTERS_READ = 5_000
# A review's tone is in words that a search would skip.
_SKIPPED = ENGLISH_STOP_WORDS - {"not", "no", "never", "nothing", "too", "very", "but", "well"}


class Dsam(Neural, DsamSettings):
    name = "dsam"

    def lacks(self, data: Dataset) -> str | None:
        if data.reviews is None and not any(item.text for item in data.items):
            return "items with text, or a review column in the interactions"
        if self.word_vectors and not Path(self.word_vectors).is_file():
            return f"its word_vectors, and {self.word_vectors} is no file"
        return super().lacks(data)

    def fit(self, data: Dataset, context: Context) -> Fit:
        texts = [_words(_telling_first(item)) for item in data.items]
        reviews: list[list[str]] = [[]]
        review_of = np.zeros(data.met.sum(), np.int64)
        for event, review in enumerate(
            () if data.reviews is None else data.reviews.filter(data.met)
        ):
            if review and (words := _words(review)):
                review_of[event] = len(reviews)
                reviews.append(words)
        counts = Counter(word for words in (*texts, *reviews) for word in words)
        words = [word for word, count in counts.most_common(_MOST_WORDS) if count > 1] or ["."]
        number_of = {word: number for number, word in enumerate(words, 1)}
        arrays = {
            name: np.array([numbered(own, number_of, length) for own in documents], np.int32)
            for name, documents, length in (
                ("texts", texts, self.document_words),
                ("reviews", reviews, self.document_words),
                ("contents", texts, self.factors),
            )
        }
        vectors = self._vectors(words, texts + reviews, context.cache)
        vectors = unit(vectors - vectors.mean(axis=0)) * np.float32(vectors.shape[1] ** 0.5 / 2)
        arrays |= {"review_of": review_of, "vectors": np.pad(vectors, [(1, 0), (0, 0)])}
        return reranker(data, self, *self.trained(data, context, arrays), words=words)

    def _vectors(
        self, words: Sequence[str], corpus: Sequence[Sequence[str]], cache: Path
    ) -> Floats:
        if self.word_vectors:
            vectors = _from_file(Path(self.word_vectors), words)
            longer = vectors.shape[1] > self.word_size
            return vectors @ principal_axes(vectors, self.word_size) if longer else vectors
        digest = hashlib.sha256(f"{self.word_size} {corpus}".encode()).hexdigest()

        def train(out: Path) -> None:
            np.save(out, fasttext_vectors(corpus, words, self.word_size, _TOKENS_TO_TRAIN_ON))

        return np.asarray(np.load(cached(place_for(cache, digest) / "words.npy", train)))


def _telling_first(item: Item) -> str:
    """Documents are short, and would otherwise end within the description."""
    genres, creators = item.labels("genres")[:3], item.labels("creators")[:1]
    return ". ".join([item.title or "", *genres, *creators, item.description or ""])


def _words(text: str) -> list[str]:
    return [w for w in terms(text[:_CHARACTERS_READ]) if w not in _SKIPPED and not w.isdigit()]


def _from_file(path: Path, words: Sequence[str]) -> Floats:
    """The text format of word2vec, GloVe and fastText. A word that it lacks starts at zero."""
    wanted = set(words)
    found: dict[str, Floats] = {}
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for word, _, numbers in (line.rstrip().partition(" ") for line in lines):
                if word.lower() in wanted and " " in numbers:
                    found.setdefault(word.lower(), np.array(numbers.split(), np.float32))
        zero = np.zeros_like(next(iter(found.values())))
        return np.asarray(np.nan_to_num([found.get(word, zero) for word in words]), np.float32)
    except (ValueError, StopIteration):
        raise SegueError(
            f"{path} has no vectors for these texts. Each line is a word and its numbers, in UTF-8."
        ) from None
