"""Items and histories by number: what signals are fitted to."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from app.engine.arrays import Floats, Ints, Mask
from app.engine.features import listed_popularity
from app.engine.feedback import History, Verdict
from app.engine.items import Item, Kind, Value, public_value
from training.data.vectors import VectorFile

_DAY = 86_400.0


@dataclass(frozen=True)
class Domain:
    name: str
    start: int
    items: list[Item]
    kinds: dict[str, Kind] = field(default_factory=dict)
    features: list[str] = field(default_factory=list)
    """The columns that models may learn from."""
    vectors: VectorFile | None = None

    def __len__(self) -> int:
        return len(self.items)

    @property
    def span(self) -> slice:
        """Its items' keys."""
        return slice(self.start, self.start + len(self.items))

    @cached_property
    def popularity(self) -> Floats | None:
        """From the `popularity` column, if any item has some."""
        values = np.array([item.number("popularity") for item in self.items], np.float64)
        return listed_popularity(values, values) if (values > 0).any() else None

    def holds(self, keys: Ints) -> Mask:
        return (keys >= self.start) & (keys < self.start + len(self))


@dataclass(frozen=True)
class Users:
    """The table of users. A user need not be in it, nor have any events."""

    values: dict[str, dict[str, Value]] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    features: list[str] = field(default_factory=list)
    segment_by: list[str] = field(default_factory=list)

    def attributes(self, user: str) -> dict[str, str | list[str] | None]:
        """As a request would give them."""
        return {
            name: value if isinstance(value, list) else str(public_value(value, self.kinds[name]))
            for name, value in self.values.get(user, {}).items()
        }


@dataclass(frozen=True)
class Dataset:
    """One settled event for each user and item, sorted by user."""

    domains: list[Domain]
    user_ids: list[str]
    users: Ints
    events: History
    people: Users
    reviews: pl.Series | None = None
    """One for each event, or null. None if no event has one."""

    @classmethod
    def of(
        cls, domains: list[Domain], events: pl.DataFrame, people: Users | None = None
    ) -> "Dataset":
        """Events for items that the domains do not hold are left out."""
        items = pl.DataFrame(
            {
                "domain": [domain.name for domain in domains for _ in domain.items],
                "item": [item.id for domain in domains for item in domain.items],
            },
            {"domain": pl.String, "item": pl.String},
        ).with_row_index("key")
        reviewed = events["review"].null_count() < len(events)
        events = events.drop("type", *([] if reviewed else ["review"]))
        events = events.join(items, on=["domain", "item"], maintain_order="left")
        users = events["user"].rank("dense").to_numpy().astype(np.int64) - 1
        columns = ("key", "verdict", "weight", "rating", "time")
        history = History(*(events[name].to_numpy() for name in columns))
        given = users * len(items) + history.keys
        pairs, settled = history.settle(given)
        settled = replace(settled, keys=settled.keys.astype(np.int32))
        return cls(
            domains,
            events["user"].unique().sort().to_list(),
            pairs // len(items),
            settled,
            people or Users(),
            _latest_reviews(events.with_columns(pair=given), pairs) if reviewed else None,
        )

    @property
    def starts(self) -> list[int]:
        """The first key of each domain, and then the number of keys."""
        return [*(domain.start for domain in self.domains), self.size]

    @property
    def size(self) -> int:
        return sum(map(len, self.domains))

    @property
    def items(self) -> list[Item]:
        return [item for domain in self.domains for item in domain.items]

    def where(self, kept: Mask) -> "Dataset":
        reviews = None if self.reviews is None else self.reviews.filter(kept)
        return replace(self, users=self.users[kept], events=self.events[kept], reviews=reviews)

    def history(self, user: int) -> History:
        first, last = self.users.searchsorted([user, user + 1])
        return self.events[first:last]

    @cached_property
    def likes(self) -> csr_matrix:
        """(users, keys), with each like's weight."""
        return self.matrix(self.events.weights * (self.events.verdicts == Verdict.LIKE))

    @cached_property
    def met(self) -> Mask:
        """The events that a user chose. Even a dislike says what kind of thing they pick."""
        return np.asarray(self.events.verdicts != Verdict.SHOWN)

    @cached_property
    def contacts(self) -> csr_matrix:
        """(users, keys), of the events that were `met`."""
        return self.matrix(self.met.astype(np.float32))

    def matrix(self, values: Floats) -> csr_matrix:
        """(users, keys), from one value for each event."""
        used = values != 0
        cells = (self.users[used], self.events.keys[used])
        return csr_matrix((values[used], cells), (len(self.user_ids), self.size), np.float32)

    def fans(self, domain: Domain) -> Mask:
        """The users who like something in the domain."""
        return np.asarray(self.likes[:, domain.span].getnnz(axis=1) > 0)

    @cached_property
    def paired(self) -> Mask:
        """The users who like something in more than one domain."""
        return np.asarray(np.sum([self.fans(domain) for domain in self.domains], axis=0) > 1)

    @cached_property
    def described(self) -> Mask:
        """The users who have an attribute that models may use."""
        usable = {*self.people.features, *self.people.segment_by}
        known = (self.people.values.get(user, ()) for user in self.user_ids)
        return np.array([not usable.isdisjoint(names) for names in known], bool)

    @cached_property
    def half_life(self) -> float:
        """The time over which an event fades: the span of a typical user's dated history."""
        frame = pl.DataFrame({"user": self.users, "time": self.events.times}).drop_nans()
        spans = frame.group_by("user").agg(pl.col("time").max() - pl.col("time").min())["time"]
        spans = spans.filter(spans > _DAY)
        return float(np.median(spans.to_numpy())) if len(spans) else 365 * _DAY


def _latest_reviews(events: pl.DataFrame, pairs: Ints) -> pl.Series:
    dated = events.drop_nulls("review").sort(pl.col("time").fill_nan(-np.inf), maintain_order=True)
    latest = dated.select("pair", "review").unique("pair", keep="last")
    return pl.DataFrame({"pair": pairs}).join(latest, "pair", "left", maintain_order="left")[
        "review"
    ]
