"""A catalog column of labels, indexed both ways."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from app.engine.arrays import Folder, Ints


class Labels:
    """Each row holds any number of labels, stored as codes."""

    def __init__(self, folder: Folder) -> None:
        self._names = folder.blobs("names")
        self._codes = folder.array("codes").data
        self._code_ends = folder.array("code_ends").data
        self._rows = folder.array("rows")
        self._row_ends = folder.array("row_ends").data

    @staticmethod
    def save(folder: Folder, labels_by_row: Iterable[Iterable[str]]) -> None:
        code_of: dict[str, int] = {}
        by_row = [
            sorted({code_of.setdefault(name, len(code_of)) for name in labels})
            for labels in labels_by_row
        ]
        counts = [len(codes) for codes in by_row]
        codes = np.array([code for codes in by_row for code in codes], np.int32)
        rows = np.repeat(np.arange(len(by_row), dtype=np.int32), counts)
        folder.save_blobs("names", (name.encode() for name in code_of))
        folder.save_array("codes", codes)
        folder.save_array("code_ends", np.cumsum([0, *counts], dtype=np.int32))
        folder.save_array("rows", rows[codes.argsort(kind="stable")])
        folder.save_array("row_ends", np.cumsum([0, *np.bincount(codes)], dtype=np.int32))

    @cached_property
    def _code_of(self) -> dict[bytes, int]:
        return {self._names[code]: code for code in range(len(self._row_ends) - 1)}

    def codes_of(self, row: int) -> Sequence[int]:
        return self._codes[self._code_ends[row] : self._code_ends[row + 1]]

    def rows_of(self, code: int) -> Ints:
        return self._rows[self._row_ends[code] : self._row_ends[code + 1]]

    def rows_with(self, name: str) -> Ints:
        code = self._code_of.get(name.encode())
        return self._rows[:0] if code is None else self.rows_of(code)
