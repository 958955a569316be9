"""How a bundle's arrays and strings lie on disk: memory-mapped, and never pickled."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


class Blobs:
    """A list of byte strings that stays on disk, shared between workers."""

    def __init__(self, data: Ints, ends: Ints) -> None:
        self._data = data.data
        self._ends = ends.data

    def __getitem__(self, index: int) -> bytes:
        return self._data[self._ends[index] : self._ends[index + 1]].tobytes()


@dataclass(frozen=True)
class Folder:
    path: Path

    def __truediv__(self, name: str | int) -> "Folder":
        return Folder(self.path / str(name))

    def array(self, name: str) -> NDArray[Any]:
        # A plain view: indexing the memmap subclass costs several times as much.
        # Copy-on-write, never written: Numba takes a slow path for each read-only argument.
        return np.asarray(np.load(self.path / f"{name}.npy", mmap_mode="c", allow_pickle=False))

    def json(self, name: str) -> Any:
        return orjson.loads((self.path / f"{name}.json").read_bytes())

    def blobs(self, name: str) -> Blobs:
        return Blobs(self.array(name), self.array(f"{name}.ends"))

    def new_file(self, name: str) -> Path:
        self.path.mkdir(parents=True, exist_ok=True)
        return self.path / name

    def save_array(self, name: str, array: NDArray[Any]) -> None:
        np.save(self.new_file(f"{name}.npy"), np.ascontiguousarray(array), allow_pickle=False)

    def save_json(self, name: str, value: object) -> None:
        self.new_file(f"{name}.json").write_bytes(orjson.dumps(value))

    def save_blobs(self, name: str, blobs: Iterable[bytes]) -> None:
        parts = list(blobs)
        self.save_array(name, np.frombuffer(b"".join(parts), np.uint8))
        self.save_array(f"{name}.ends", np.cumsum([0, *map(len, parts)], dtype=np.int64))


def top(scores: Floats, count: int) -> Ints:
    """Positions of the `count` highest scores, best first. The earlier position wins a tie."""
    if len(scores) <= max(count, 256):
        return (-scores).argsort(kind="stable")[:count]
    contenders: Ints = (scores >= np.partition(scores, -count)[-count]).nonzero()[0]
    return contenders.take((-scores[contenders]).argsort(kind="stable")[:count])


def unit(vectors: Floats) -> Floats:
    """Scale vectors along the last axis to length one. Zero vectors stay zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)
