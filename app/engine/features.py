"""Turns text into features, the same way for a catalog at build time and for a request."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Folder, Ints, unit
from app.engine.items import Item
from app.engine.text import terms, words


def item_terms(item: Item) -> list[str]:
    """The words of an item. A creator or a series is one term, so namesakes do not match."""
    found = terms(" ".join([item.title or "", item.description or "", *item.labels("genres")]))
    named = (name for column in ("creators", "series") for name in item.labels(column))
    return found + ["_".join(words(name)) + "_" for name in named]


def query_terms(text: str) -> list[str]:
    """The words of a query, and each run of them that could be a creator or a series."""
    found = words(text)
    runs = (found[at : at + size] for size in (1, 2, 3) for at in range(len(found) - size + 1))
    return terms(text) + ["_".join(run) + "_" for run in runs]


def genre_tokens(item: Item) -> list[str]:
    return [token for genre in item.labels("genres") if (token := "_".join(words(genre)))]


@dataclass(frozen=True)
class Vocabulary:
    """TF-IDF with logarithmic term counts."""

    column_of: dict[str, int]
    rarity: Floats

    @classmethod
    def load(cls, folder: Folder) -> "Vocabulary":
        return cls({term: n for n, term in enumerate(folder.json("terms"))}, folder.array("rarity"))

    def save(self, folder: Folder) -> None:
        folder.save_json("terms", list(self.column_of))
        folder.save_array("rarity", self.rarity)

    def weigh(self, found: Iterable[str]) -> tuple[Ints, Floats]:
        """A sparse vector of length one: its columns and their values."""
        counts = Counter(map(self.column_of.get, found))
        counts.pop(None, None)
        columns = np.array(list(counts), np.int32)
        values = np.array([1 + math.log(count) for count in counts.values()], np.float32)
        return columns, unit(values * self.rarity[columns])


@dataclass(frozen=True)
class GenreVectors:
    row_of: dict[str, int]
    vectors: Floats

    def embed(self, tokens: Sequence[str]) -> Floats:
        """A vector of length one, or zeros for an item without a known genre."""
        rows = [self.row_of[token] for token in tokens if token in self.row_of]
        return unit(self.vectors[rows].sum(axis=0))
