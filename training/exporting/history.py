"""The team's own rows and users, less what the store has erased or undone."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from app.profiles.records import Event, Marks, Record, user_key
from training.data.stored_rows import stored_rows
from training.data.tables import Tables
from training.exporting.catalogs import Catalog


class History:
    def __init__(self, tables: Tables) -> None:
        self.users = {user_key(user): user for user in tables.users.values}
        """By key, those of the users table whose row neither an erasure nor a PUT has voided."""
        self._events = tables.events.sort("user", maintain_order=True)
        self._stored = stored_rows(self._events).drop("user")
        self._kept = np.ones(len(self._events), bool)
        self._spans, start = {}, 0
        for count, user in self._events["user"].rle().struct.unnest().iter_rows():
            self._spans[user_key(user)] = start, count
            start += count

    @property
    def withdrawn(self) -> int:
        return int((~self._kept).sum())

    def apply(self, record: Record) -> list[Event]:
        """Heed the record's marks, and return those of its events that the files lack."""
        if record.erased is not None or (record.log.attributes and not record.imported):
            self.users.pop(record.key, None)
        if record.key not in self._spans:
            return list(record.log.events)
        start, count = self._spans[record.key]
        rows = [Event(*row) for row in self._stored.slice(start, count).iter_rows()]
        kept = [Marks(record.erased, record.undone).admit(row, None) for row in rows]
        self._kept[start : start + count] = kept
        known = {row for row, keep in zip(rows, kept, strict=True) if keep}
        return [event for event in record.log.events if event not in known]

    def frame(self, catalogs: Mapping[str, Catalog]) -> pl.DataFrame:
        events = self._events.filter(self._kept)
        pairs = events.select("domain", "item").unique()
        admitted = [catalogs[domain].admits(item) for domain, item in pairs.iter_rows()]
        pairs = pairs.filter(pl.Series(admitted, dtype=pl.Boolean))
        events = events.join(pairs, pairs.columns, "semi", maintain_order="left")
        return pl.concat([stored_rows(events), events.select("review")], how="horizontal").rename(
            {"user": "user_id", "item": "item_id", "time": "timestamp"}
        )
