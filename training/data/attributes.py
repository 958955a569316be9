"""The typed columns of a table of items or users."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from app.engine.items import Kind, Value, split_list
from app.errors import SegueError, shown, unknown
from app.tables import values
from app.tables.reader import LINE, Table, column_name
from training.data.notes import Notes

_CODE_NAME = re.compile(r"(^|_)(id|isbn\d*|asin|ean|upc|sku|zip|postcode|code)$")
_SENSITIVE = re.compile(
    r"(^|_)(age|birth\w*|born|dob|sex|sexual\w*|gender|race|ethnic\w*|religio\w*|nationality"
    r"|citizenship|disab\w*|health|marital|married|pregnan\w*|veteran|politic\w*|caste"
    r"|e_?mail|phone|address|ssn|password)(_|$)|^((first|last|full|user|sur)_?)?name$"
)
_PROSE_LENGTH = 80


def one_row_each(table: Table, key: str, notes: Notes) -> Table:
    """Without rows that lack `key` or repeat another. Two rows that disagree are refused."""
    frame = notes.skip(table.frame, pl.col(key).is_null(), f"no {key}")
    frame = notes.skip(frame, ~pl.struct(table.columns).is_first_distinct(), "repeats of a row")
    clashes = frame.filter(pl.col(key).is_duplicated())
    if len(clashes):
        value = clashes[key][0]
        first, second, *_ = clashes.filter(pl.col(key) == value)[LINE]
        raise SegueError(
            f"{table.name}, row {second}: {key} {shown(value)} is also on row {first}, "
            "with other values."
        )
    if frame.is_empty():
        raise SegueError(f"{table.name}: no row has a value for {key}.")
    return replace(table, frame=frame)


def read_attributes(
    table: Table,
    skipped: Collection[str],
    standard: Mapping[str, Kind],
    types: Mapping[str, Kind],
    notes: Notes,
) -> tuple[dict[str, Kind], list[dict[str, Value]]]:
    """Each column's kind, and each row's values."""
    names = [name for name in table.columns if name not in skipped]
    stated = {column_name(name): kind for name, kind in types.items()}
    if stray := next((name for name in stated if name not in names), None):
        raise SegueError(f"{table.name}: types: {unknown('column', stray, names)}")
    kinds = {name: stated.get(name) or standard.get(name) or _kind(table, name) for name in names}
    if guessed := [f"{n} ({kinds[n]})" for n in names if n not in stated and n not in standard]:
        notes.remarks.append(f"columns taken as: {', '.join(guessed)}")
    columns = {name: _values(table, name, kind) for name, kind in kinds.items()}
    rows = [
        {name: cells[row] for name, cells in columns.items()} for row in range(len(table.frame))
    ]
    return kinds, [{k: v for k, v in row.items() if v is not None and v != []} for row in rows]


def feature_columns(
    table: Table, kinds: Mapping[str, Kind], listed: Sequence[str] | None, notes: Notes
) -> list[str]:
    """The columns that models may learn from: those listed, or else all but the sensitive."""
    if listed is None:
        if sensitive := [name for name in kinds if _SENSITIVE.search(name)]:
            notes.remarks.append(f"sensitive, so no features unless listed: {', '.join(sensitive)}")
        return [name for name in kinds if name not in sensitive]
    names = [name for name in map(column_name, listed) if name not in ("title", "description")]
    for name in names:
        if name not in kinds:
            raise SegueError(f"{table.name}: features: {unknown('column', name, kinds)}")
    return names


def _kind(table: Table, name: str) -> Kind:
    cells = table.frame[name].drop_nulls()
    if cells.str.contains("|", literal=True).any():
        return "list"
    if not _CODE_NAME.search(name) and values.is_numeric(table, name):
        return "number"
    prose = 2 * (cells.str.len_chars() > _PROSE_LENGTH).sum() > len(cells)
    return "text" if prose else "category"


def _values(table: Table, name: str, kind: Kind) -> Sequence[Value | None]:
    if kind == "number":
        return (values.years if name == "year" else values.numbers)(table, name).to_list()
    if kind == "date":
        return values.times(table, name).to_list()
    cells: list[str | None] = table.frame[name].to_list()
    if kind != "list":
        return cells
    return [split_list(cell or "") for cell in cells]
