"""How a bundle's arrays and strings lie on disk: memory-mapped, and never pickled."""

import mmap
from collections.abc import Iterable
from dataclasses import dataclass, field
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
    _maps: list[mmap.mmap] = field(default_factory=list, compare=False, repr=False)

    def __truediv__(self, name: str | int) -> "Folder":
        return Folder(self.path / str(name), self._maps)

    def array(self, name: str) -> NDArray[Any]:
        # A plain view: indexing the memmap subclass costs several times as much.
        # Copy-on-write, never written: Numba takes a slow path for each read-only argument.
        mapped = np.load(self.path / f"{name}.npy", mmap_mode="c", allow_pickle=False)
        self._maps.append(mapped.base)
        return np.asarray(mapped)

    def let_go(self) -> None:
        """Of the pages read so far, here and below. They come back when they are next read."""
        for mapped in self._maps:
            mapped.madvise(mmap.MADV_DONTNEED)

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
        ends = np.cumsum([0, *map(len, parts)])
        self.save_array(f"{name}.ends", ends.astype(np.min_scalar_type(ends[-1])))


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
