"""The features of user-item pairs. Training and serving both compute them here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from app.engine.arrays import Floats, Folder, Ints, unit
from app.engine.features import Vocabulary
from app.engine.items import Item
from app.engine.kernels import compiled
from app.engine.segmented.columns import Column, Values
from app.engine.text import terms

HISTORY_FEATURES = ("history", "length of history", "has a history")
POPULARITY = "popularity"


class Layout(BaseModel):
    """Which features there are. `build` derives it from the two tables."""

    user_columns: list[Column]
    item_columns: list[Column]
    item_texts: list[str]
    """Columns of prose, beside the title and the description."""
    matches: list[tuple[Column, Column]]
    """A user column and an item column that draw on the same labels."""
    number_pairs: list[tuple[Column, Column]]
    worded: list[Column]
    """User columns whose words are compared with the item's."""
    described: list[Column]
    """User columns that the encoder reads."""
    implied: dict[str, dict[str, str]] = {}
    """For an item column, the label that another's label goes with, as a state with its city."""

    @cached_property
    def item_numbers(self) -> list[Column]:
        return [column for column in self.item_columns if column.edges is not None]

    @cached_property
    def own_names(self) -> list[str]:
        """The features that need only the item itself."""
        return [
            *(f"{user.name} matches {item.name}" for user, item in self.matches),
            *(f"{column.name} in the item's words" for column in self.worded),
            *(["meaning of the profile"] if self.described else []),
            *(f"item's {column.name}" for column in self.item_numbers),
            *(f"{user.name} with item's {item.name}" for user, item in self.number_pairs),
        ]

    @cached_property
    def crowd_names(self) -> list[str]:
        """The features that come from what other users did."""
        return [
            *(f"liked by users of this {column.name}" for column in self.user_columns),
            *(f"kind liked by users of this {column.name}" for column in self.user_columns),
            POPULARITY,
        ]

    @cached_property
    def names(self) -> list[str]:
        return [*self.own_names, *self.crowd_names, *HISTORY_FEATURES]

    def implied_tokens(self, user: Values, column: Column) -> list[str]:
        known = self.implied.get(column.name, {})
        given = (token for mine, theirs in self.matches for token in tokens(mine, user, theirs))
        return [known[token] for token in given if token in known]

    def user_text(self, values: Values) -> str:
        return ". ".join(filter(None, (column.text(values) for column in self.described)))

    def item_words(self, item: Item) -> list[str]:
        prose = (str(item.attributes.get(name, "")) for name in self.item_texts)
        return terms(". ".join([item.title or "", item.description or "", *prose]))


def tokens(column: Column, values: Values, of: Column | None = None) -> list[str]:
    """A column's labels, under its own name or the name of the column `of`."""
    return [f"{(of or column).name}={name}" for name in column.labels(values)]


@dataclass(frozen=True)
class Postings:
    """For each term, the rows that hold it and how strongly."""

    ends: Ints
    rows: Ints
    weights: Floats

    @classmethod
    def of(cls, entries: Iterable[tuple[Ints, Floats]], terms: int) -> "Postings":
        """From each row's terms and weights."""
        held, weights = zip(*entries, strict=True)
        rows = np.repeat(np.arange(len(held), dtype=np.int32), [len(own) for own in held])
        flat = np.concatenate(held)
        order = flat.argsort(kind="stable")
        ends = np.concatenate([[0], np.bincount(flat, minlength=terms).cumsum()])
        return cls(ends, rows[order], np.concatenate(weights, dtype=np.float32)[order])

    @classmethod
    def load(cls, folder: Folder) -> "Postings":
        return cls(folder.array("ends"), folder.array("rows"), folder.array("weights"))

    def save(self, folder: Folder) -> None:
        for name, array in vars(self).items():
            folder.save_array(name, array)

    def add_to(self, totals: Floats, asked: tuple[Ints, Floats]) -> None:
        _add(totals, self.ends, self.rows, self.weights, *asked)


@compiled
def _add(totals: Floats, ends: Ints, rows: Ints, weights: Floats, held: Ints, by: Floats) -> None:
    for place, term in enumerate(held):
        for entry in range(ends[term], ends[term + 1]):
            totals[rows[entry]] += by[place] * weights[entry]


@dataclass(frozen=True)
class Items:
    """Some items, ready to be compared with a user. One vocabulary holds words and labels."""

    layout: Layout
    vocabulary: Vocabulary
    words: Postings
    labels: Postings
    meanings: Floats
    """(items, dimensions)"""
    numbers: Floats
    """(item numbers, items)"""

    @classmethod
    def of(
        cls, layout: Layout, vocabulary: Vocabulary, items: Sequence[Item], meanings: Floats
    ) -> "Items":
        size = len(vocabulary.rarity)
        words = Postings.of((vocabulary.weigh(layout.item_words(item)) for item in items), size)
        held = ([tokens(c, item.attributes) for c in layout.item_columns] for item in items)
        labels = Postings.of((_by_column(vocabulary, by_column) for by_column in held), size)
        numbers = [[c.number(item.attributes) for item in items] for c in layout.item_numbers]
        table = np.array(numbers, np.float32).reshape(len(numbers), len(items))
        return cls(layout, vocabulary, words, labels, meanings, table)

    def shared_labels(self, item: Item) -> Floats:
        """How much of another item's labels each has, from 0 to 1."""
        held = [tokens(column, item.attributes) for column in self.layout.item_columns]
        totals = np.zeros(len(self.meanings), np.float32)
        self.labels.add_to(totals, _by_column(self.vocabulary, held))
        return totals / np.float32(max(len(held), 1))

    def fill(self, out: Floats, user: Values, meaning: Floats) -> None:
        """Write the `own_names` features into `out`, which is zeros of (features, items)."""
        layout, rows = self.layout, iter(out)
        for mine, theirs in layout.matches:
            held = tokens(mine, user, theirs) or layout.implied_tokens(user, theirs)
            self.labels.add_to(next(rows), self.vocabulary.weigh(held))
        for column in layout.worded:
            self.words.add_to(next(rows), self.vocabulary.weigh(terms(column.text(user))))
        if layout.described:
            np.dot(self.meanings, meaning, out=next(rows))
        numbers = {c.name: n for c, n in zip(layout.item_numbers, self.numbers, strict=True)}
        for values in numbers.values():
            np.copyto(next(rows), values, where=values == values)
        for mine, theirs in layout.number_pairs:
            product = numbers[theirs.name] * mine.number(user)
            np.copyto(next(rows), product, where=product == product)


def _by_column(vocabulary: Vocabulary, held: list[list[str]]) -> tuple[Ints, Floats]:
    """Each column's labels have length one, so a match in one does not depend on the others."""
    columns, weights = zip(*map(vocabulary.weigh, [[], *held]), strict=True)
    return np.concatenate(columns), np.concatenate(weights)


@dataclass(frozen=True)
class Crowd:
    """What users with each label liked. Only labels that several users hold are kept."""

    layout: Layout
    token_of: Mapping[str, int]
    liked: Postings
    """For each label, how much more often than an average item its users like each row."""
    usual: Floats
    """The same for all users: (items)."""
    trust: Floats
    """For each label, the factor by which `liked` is shrunk because its users are few."""
    tastes: Floats
    """(labels, dimensions)"""
    kinds: Floats
    """(dimensions, items)"""
    popularity: Floats
    """Zero for an average item, and for one that nobody has met."""

    def fill(self, out: Floats, user: Values) -> None:
        """Write the `crowd_names` features into `out`, which is zeros of (features, items)."""
        count = len(self.layout.user_columns)
        tastes = np.zeros((count, len(self.kinds)), np.float32)
        for place, column in enumerate(self.layout.user_columns):
            known = [self.token_of[t] for t in tokens(column, user) if t in self.token_of]
            if known:
                held, shares = np.array(known, np.int32), unit(np.ones(len(known)))
                self.liked.add_to(out[place], (held, shares * shares))
                # Against the usual rate, so that an unknown label means neither more nor less.
                out[place] = np.log((1 + out[place]) / (1 + self.trust[held].mean() * self.usual))
                tastes[place] = shares @ self.tastes[held]
        np.dot(tastes, self.kinds, out=out[count : 2 * count])
        out[-1] = self.popularity


def pair_features(items: Items, crowd: Crowd, user: Values, meaning: Floats) -> Floats:
    """(features, items), with the history's features left at zero."""
    layout = items.layout
    out = np.zeros((len(layout.names), len(items.meanings)), np.float32)
    items.fill(out[: len(layout.own_names)], user, meaning)
    crowd.fill(out[len(layout.own_names) : -len(HISTORY_FEATURES)], user)
    return out


def add_history(features: Floats, lifts: Floats, length: int) -> None:
    """Complete the features for a user with a history. What attributes say fades as it grows.

    `lifts` is the log of how much likelier than an average item the other signals find each.
    """
    features /= np.float32(np.sqrt(1 + length))
    features[-3], features[-2], features[-1] = lifts, np.log(length), 1


def lifts(scores: Floats, among: Floats, counts: Floats | float = 1.0) -> Floats:
    """Log-softmax of `scores` over the catalog's `among`, less that of an average item."""
    highest = among.max()
    masses = np.exp(among - highest) * counts
    mean = masses.sum() / (np.sum(counts) if np.ndim(counts) else len(among))
    return np.asarray(scores - highest - np.log(mean), np.float32)
