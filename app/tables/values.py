"""Reads a table's numbers and dates. A column has one spelling, decided from all its values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

import polars as pl
from dateutil import parser

from app.errors import SegueError
from app.moments import FIRST_SECOND, LAST_SECOND, seconds_of
from app.tables.table import LINE, Table

Reading = Callable[[str], float]

MISSING = ["na", "n/a", "#n/a", "#div/0!", "#value!", "nan", "null", "none", "-", "\\n", "unknown"]
"""What stands for a missing number or date. In a text column these are ordinary words."""

_POINT = re.compile(r"[+-]?(\d{1,3}([, ']\d{3})+|\d*)(\.\d*)?([eE][+-]?\d{1,2})?")
_COMMA = re.compile(r"[+-]?(\d{1,3}([. ]\d{3})+|\d*)(,\d*)?")
_DATE_WITH_YEAR = r"^(?:(\d{4})[-/]\d\d?(?:[-/].*)?|(?:\d\d?[-/.]\d\d?[-/.]|.*[a-z].* )(\d{4}))$"
_WHOLE_DATE = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/. ]\w+[-/. ]\d{4}|\w+ \d\d?, \d{4})([T ].*)?$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_ROWS_SAMPLED = 10_000
_YEAR_FIRST = re.compile(r"\d{4}\D")
_SPREADSHEET_DAYS = (20_000, 80_000)
_SPREADSHEET_EPOCH = 25_569
_LAST_YEAR = 9999


def numbers(table: Table, column: str) -> pl.Series:
    """The column as floats, with a decimal point or a decimal comma."""
    cells = _present(table, column)
    plain = cells.cast(pl.Float64, strict=False)
    marked = cells.filter(cells.str.contains_any([".", ","]))
    unclear = len(marked) and marked.str.contains(_THOUSANDS).all()
    if plain.is_finite().sum() == cells.count() and not unclear:
        return plain
    readings: list[Reading] = [_with_point, _with_comma]
    if unclear:
        # Formats without a separator have typed numbers, which always come with a point.
        readings = _spelling_elsewhere(table) if table.separator else readings
        if len(readings) > 1 and not marked.str.contains(",").any() and table.separator != ";":
            readings = [_with_point]
    return _read(table, column, readings, "a number", "1234.5")


def _spelling_elsewhere(table: Table) -> list[Reading]:
    """1.200 and 1,200 say nothing of their decimal mark, but the file's other numbers may."""
    cells = pl.concat(table.frame.head(_ROWS_SAMPLED).select(table.columns).get_columns())
    marks = {_with_point: r"^-?[\d,]+\.\d\d?$", _with_comma: r"^-?[\d.]+,\d\d?$"}
    return [reading for reading, clear in marks.items() if cells.str.contains(clear).any()] or [
        *marks
    ]


def years(table: Table, column: str) -> pl.Series:
    """The column as years, of which a full date gives its own."""
    ungrouped = pl.col(column).str.replace(r"^([12])[.,](\d{3})$", "${1}${2}")
    reduced = table.frame.with_columns(ungrouped.str.replace(_DATE_WITH_YEAR, "${1}${2}"))
    found = numbers(replace(table, frame=reduced), column)
    if len(wrong := table.frame[column].filter(found.abs() > _LAST_YEAR)):
        raise table.fault(column, wrong[0], "is not a year")
    return found.replace(0, None)


def degrees(table: Table, column: str, most: int) -> pl.Series:
    """A latitude or longitude, in which no mark can be one of thousands."""
    pointed = table.frame.with_columns(pl.col(column).str.replace(",", ".", literal=True))
    found = numbers(Table(table.name, pointed.select(LINE, column), files=table.files), column)
    if len(wrong := table.frame[column].filter(found.abs() > most)):
        raise table.fault(column, wrong[0], f"is not between -{most} and {most} degrees")
    return found


def times(table: Table, column: str) -> pl.Series:
    """The column as seconds since 1970. A time without a zone is in UTC."""
    cells = _present(table, column)
    counted = cells.cast(pl.Float64, strict=False)
    if counted.is_finite().sum() < cells.count():
        return _written_times(table, column, cells, counted)
    if cells.count() and cells.str.contains(r"^(19|20)\d\d([01]\d[0-3]\d)?$").all():
        return _read(table, column, [partial(_moment, day_first=False)], "a date", "2024-01-31")
    if cells.count() and counted.is_between(*_SPREADSHEET_DAYS).all():
        return ((counted - _SPREADSHEET_EPOCH) * 86_400).round()
    return _counted_times(table, column, counted)


def _counted_times(table: Table, column: str, counted: pl.Series) -> pl.Series:
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        counted = (counted / 1000).zip_with(counted.abs() > LAST_SECOND, counted)
    if len(wrong := table.frame[column].filter(~counted.is_between(FIRST_SECOND, LAST_SECOND))):
        raise table.fault(column, wrong[0], "is not a date")
    return counted


def _written_times(table: Table, column: str, cells: pl.Series, counted: pl.Series) -> pl.Series:
    """Python sees only the cells that are neither ISO 8601 nor a count too long to be a date."""
    counted = counted.set(~cells.str.contains(r"^\d{9}").fill_null(False), None)
    known = _standard_times(cells).fill_null(_counted_times(table, column, counted))
    if known.count() == cells.count():
        return known
    rest = replace(table, frame=table.frame.with_columns(cells.set(known.is_not_null(), None)))
    readings = [partial(_moment, day_first=day_first) for day_first in (False, True)]
    return known.fill_null(_read(rest, column, readings, "a date", "2024-01-31"))


def _standard_times(cells: pl.Series) -> pl.Series:
    """Null where a cell is not ISO 8601. A large log has as many moments as rows."""
    text = pl.first().str.strip_suffix(" UTC").str.replace("T", " ", literal=True)
    shaped = pl.when(text.str.contains(r"^\d{4}-")).then(text)
    moments = pl.coalesce(
        shaped.str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False)
        for form in ("%F %T%.f", "%F %T%.f%#z", "%F")
    )
    return cells.to_frame().select(moments.dt.epoch("us") / 1e6).to_series()


def is_dated(table: Table, column: str) -> bool:
    """Whether the values are written as dates, in a way that can be read."""
    cells = _present(table, column).drop_nulls()
    if cells.is_empty() or not cells.str.contains(_WHOLE_DATE).all():
        return False
    try:
        times(table, column)
    except SegueError:
        return False
    return True


def is_numeric(table: Table, column: str) -> bool:
    """Whether every value is a number, and none is a code with a leading zero."""
    values = _present(table, column).drop_nulls().unique()
    if values.is_empty() or values.str.contains(r"^0\d|^\d{16}").any():
        return False
    return values.cast(pl.Float64, strict=False).is_finite().sum() == len(values) or any(
        all(_attempt(reading, value) is not None for value in values)
        for reading in (_with_point, _with_comma)
    )


def lone_word(table: Table, column: str) -> str | None:
    """The first value that is no number, in a column where nearly all are."""
    cells = _present(table, column)
    words = table.frame[column].filter(~cells.str.contains(r"^[+-]?[\d.,]+$"))
    return words[0] if 0 < len(words) <= cells.count() / 10 else None


def _present(table: Table, column: str) -> pl.Series:
    cells = table.frame[column]
    if cells.cast(pl.Float64, strict=False).is_finite().sum() == cells.count():
        return cells
    cells = cells.str.normalize("NFKC").str.strip_chars(" $€£¥")
    return cells.set(cells.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def _read(
    table: Table, column: str, readings: Sequence[Reading], kind: str, example: str
) -> pl.Series:
    """Apply the reading that fits every value; refuse if none does, or two that disagree."""
    cells = _present(table, column)
    fault = partial(replace(table, frame=table.frame.with_columns(cells)).fault, column)
    values = cells.drop_nulls().unique(maintain_order=True).to_list()
    results = [[_attempt(reading, value) for value in values] for reading in readings]
    best, *others = sorted(results, key=lambda result: result.count(None))
    if None in best:
        raise fault(values[best.index(None)], f"is not {kind} like {example}")
    for other in others:
        if None not in other and other != best:
            value = next(v for v, a, b in zip(values, best, other, strict=True) if a != b)
            raise fault(value, f"can be read two ways: write it like {example}")
    return cells.replace_strict(values, best, default=None, return_dtype=pl.Float64)


def _attempt(reading: Reading, value: str) -> float | None:
    try:
        return reading(value)
    except (ValueError, OverflowError):
        return None


def _with_point(value: str) -> float:
    value = value.replace("\u2212", "-")
    if not _POINT.fullmatch(value):
        raise ValueError(value)
    return float(re.sub(r"[,\s']", "", value))


def _with_comma(value: str) -> float:
    value = value.replace("\u2212", "-")
    if not _COMMA.fullmatch(value):
        raise ValueError(value)
    return float(re.sub(r"[.\s]", "", value).replace(",", "."))


def _moment(value: str, day_first: bool) -> float:
    try:
        moment = datetime.fromisoformat(value.removesuffix(" UTC"))
    except ValueError:
        day_first = day_first and not _YEAR_FIRST.match(value)
        moment = parser.parse(value, default=datetime(1, 1, 1), dayfirst=day_first)
        # dateutil swaps day and month when the order asked for is impossible, and fills in a year.
        lead = re.match(r"(\d\d?)[./-]\d\d?[./-]", value)
        if moment.year == 1 or (lead and int(lead[1]) != (moment.month, moment.day)[day_first]):
            raise
    return seconds_of(moment)
