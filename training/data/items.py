"""Reads a domain's items."""

from dataclasses import dataclass
from pathlib import Path

from app.engine.items import STANDARD_KINDS, Item, Kind
from app.tables.reader import read_table
from training.config import DomainConfig
from training.data.attributes import feature_columns, one_row_each, read_attributes
from training.data.notes import Notes

_OWN_COLUMNS = ("id", "title", "description")


@dataclass(frozen=True)
class ItemTable:
    items: list[Item]
    kinds: dict[str, Kind]
    features: list[str]


def read_items(path: Path, config: DomainConfig) -> tuple[ItemTable, Notes]:
    table = read_table(path, ["id"], config.columns, config.encoding)
    notes = Notes.of(table)
    table = one_row_each(table, "id", notes)
    kinds, attributes = read_attributes(table, _OWN_COLUMNS, STANDARD_KINDS, config.types, notes)
    own = table.frame.select(name for name in _OWN_COLUMNS if name in table.columns)
    items = [
        Item(**cells, attributes=values)
        for cells, values in zip(own.iter_rows(named=True), attributes, strict=True)
    ]
    notes.kept = f"{len(items):,} items"
    lacking = {
        "title": sum(not item.title for item in items),
        "description": sum(not item.description for item in items),
        "genres": sum(not item.labels("genres") for item in items),
    }
    if any(lacking.values()):
        counts = (f"{count:,} without {name}" for name, count in lacking.items() if count)
        notes.remarks.append(", ".join(counts))
    return ItemTable(items, kinds, feature_columns(table, kinds, config.features, notes)), notes
