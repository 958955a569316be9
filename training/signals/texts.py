"""The text features of a whole catalog, and the files that text queries need."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from app.engine.arrays import Floats, Folder, unit
from app.engine.features import Vocabulary, item_terms, names
from app.engine.manifest import EncoderInfo
from app.engine.postings import Postings
from app.engine.text_search import ENCODER_FILE, REFERENCE_TEXTS, TOKENIZER_FILE
from training.data.dataset import Dataset, Domain
from training.encoders.vectors import TextVectors, encode_catalog, encode_texts
from training.signals.matrices import as_int8

# A mean is taken as if this many ordinary texts were among the domain's own.
_PRIOR_TEXTS = 20
_SURELY_A_WORD = 3


@dataclass(frozen=True)
class Texts:
    domains: list[Domain]
    source: TextVectors
    center: Floats
    vectors: Floats
    """(keys, dimensions). Each domain's mean is removed: blurbs and plots differ in style."""
    vocabulary: Vocabulary
    tfidf: csr_matrix
    known_words: list[str]
    cache: Path

    @classmethod
    def of(cls, data: Dataset, encoder: str, cache: Path, quantize: bool | None) -> "Texts":
        items = data.items
        texts = [item.text for item in items]
        has_text = np.array([bool(text) for text in texts])
        source = encode_catalog(encoder, [*filter(None, texts)], cache, quantize)
        center = source.vectors.sum(axis=0) / (has_text.sum() + _PRIOR_TEXTS)
        vectors = np.zeros((len(items), len(center)), np.float32)
        vectors[has_text] = source.vectors - center
        for domain in data.domains:
            own, present = vectors[domain.span], has_text[domain.span]
            own[present] -= own.sum(axis=0) / (present.sum() + _PRIOR_TEXTS)

        known_names = {name for item in items for name in names(item)}
        documents = [item_terms(item, known_names) for item in items]
        vocabulary = vocabulary_of(documents)
        columns, values = zip(*map(vocabulary.weigh, documents), strict=True)
        ends = np.cumsum([0, *map(len, columns)])
        tfidf = csr_matrix(
            (np.concatenate(values), np.concatenate(columns), ends),
            (len(items), len(vocabulary.rarity)),
        )
        common = [
            t
            for t, n in zip(vocabulary.column_of, tfidf.getnnz(axis=0), strict=True)
            if n >= _SURELY_A_WORD and " " not in t
        ]
        common += ENGLISH_STOP_WORDS
        return cls(data.domains, source, center, unit(vectors), vocabulary, tfidf, common, cache)

    def encode(self, texts: Sequence[str]) -> Floats:
        """Further texts through the same encoder, with zeros for an empty one."""
        vectors = np.zeros((len(texts), len(self.center)), np.float32)
        if has_text := [place for place, text in enumerate(texts) if text]:
            given = [texts[place] for place in has_text]
            vectors[has_text] = encode_texts(self.source.files, given, self.cache).vectors
        return vectors

    def save(self, folder: Folder) -> EncoderInfo:
        files = self.source.files
        shutil.copyfile(files.graph, folder.new_file(ENCODER_FILE))
        shutil.copyfile(files.tokenizer, folder.new_file(TOKENIZER_FILE))
        references = np.array([files.encoder.encode(text) for text in REFERENCE_TEXTS])
        folder.save_array("references", references)
        folder.save_array("center", self.center.astype(np.float32))
        self.vocabulary.save(folder)
        for position, domain in enumerate(self.domains):
            own = folder / position
            codes, steps = as_int8(self.vectors[domain.span])
            own.save_array("vectors", codes)
            own.save_array("steps", steps)
            by_term = self.tfidf[domain.span].tocsc()
            Postings(by_term.indptr.astype(np.int64), by_term.indices, by_term.data).save(own)
        return EncoderInfo(name=files.name, pooling=files.pooling, quantized=files.quantized)


def vocabulary_of(documents: list[list[str]]) -> Vocabulary:
    counts = Counter(term for document in documents for term in set(document))
    terms = sorted(counts.keys() - ENGLISH_STOP_WORDS)
    rarity = 1 + np.log((1 + len(documents)) / np.array([1 + counts[term] for term in terms]))
    return Vocabulary({term: n for n, term in enumerate(terms)}, rarity.astype(np.float32))
