"""Scores a domain's items against a request's `text`."""

import faiss
import numpy as np

from app.engine.arrays import Floats, Folder, unit
from app.engine.encoder import Encoder
from app.engine.features import Vocabulary, text_terms
from app.engine.manifest import EncoderInfo
from app.errors import SegueError

# Words say what is wanted now, so they outweigh both a history and popularity.
_MEANING_WEIGHT = 22.0
_WORD_WEIGHT = 14.0
_SAME_ENCODER = 0.97

REFERENCE_TEXTS = ("A quiet story of first contact.", "Night shift nurse, Chicago", "罪と罰")
ENCODER_FILE = "encoder.onnx"
TOKENIZER_FILE = "tokenizer.json"


class TextSearch:
    def __init__(self, folder: Folder, info: EncoderInfo, domains: list[str]) -> None:
        self.encoder = Encoder(
            folder.path / ENCODER_FILE, folder.path / TOKENIZER_FILE, info.pooling
        )
        self._check(folder.array("references"))
        self._center = folder.array("center")
        self._vocabulary = Vocabulary.load(folder)
        self._domains = {name: _Texts(folder / index) for index, name in enumerate(domains)}

    def _check(self, references: Floats) -> None:
        here = np.array([self.encoder.encode(text) for text in REFERENCE_TEXTS])
        if (agreement := (here * references).sum(axis=1).min()) < _SAME_ENCODER:
            raise SegueError(
                f"The encoder gives other vectors here than at the build (cosine {agreement:.2f}). "
                "Build on this kind of machine, or with `quantize = false` under [model.content]."
            )

    def scores(self, text: str, domain: str) -> Floats:
        """What the text adds to each item's score."""
        texts = self._domains[domain]
        scores = _MEANING_WEIGHT * texts.cosines(unit(self.encoder.encode(text) - self._center))
        for term, weight in zip(
            *self._vocabulary.weigh(text_terms(text, self._vocabulary.column_of)), strict=True
        ):
            span = slice(texts.term_ends[term], texts.term_ends[term + 1])
            scores[texts.term_rows[span]] += _WORD_WEIGHT * weight * texts.term_weights[span]
        return scores


class _Texts:
    """One domain's text vectors, and for each term the items that hold it."""

    def __init__(self, folder: Folder) -> None:
        self._index = faiss.read_index(str(folder.path / "vectors.faiss"), faiss.IO_FLAG_MMAP_IFC)
        self.term_ends = folder.array("term_ends")
        self.term_rows = folder.array("term_rows")
        self.term_weights = folder.array("term_weights")

    def cosines(self, vector: Floats) -> Floats:
        _, found, rows = self._index.range_search(vector[None], -np.inf)
        cosines = np.zeros(self._index.ntotal, np.float32)
        cosines[rows] = found
        return cosines
