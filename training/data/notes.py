"""What was read, what was skipped, and why."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from app.tables.reader import LINE, Table

_EXAMPLES = 3


@dataclass
class Notes:
    """One file's account."""

    file: str
    kept: str = ""
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, table: Table) -> "Notes":
        usual = table.encoding.lower().startswith(("ascii", "utf"))
        return cls(table.name, remarks=[] if usual else [f"read as {table.encoding}"])

    def skip(self, frame: pl.DataFrame, unwanted: pl.Expr, why: str) -> pl.DataFrame:
        """Return `frame` without the unwanted rows, and note them."""
        lines = frame.filter(unwanted)[LINE].sort()
        if count := len(lines):
            first = ", ".join(map(str, lines[:_EXAMPLES])) + (", ..." if count > _EXAMPLES else "")
            rows = "row" if count == 1 else "rows"
            self.remarks.append(f"skipped {count:,} {rows}: {why} ({rows} {first})")
        return frame.filter(~unwanted)


def account(files: Iterable[Notes]) -> Iterator[str]:
    yield "Read"
    for notes in files:
        yield f"  {notes.file}: {notes.kept}"
        yield from (f"    {remark}" for remark in notes.remarks)
