"""The FAISS index that proposes a target's candidates."""

import faiss
import numpy as np

from app.engine.arrays import Floats, Folder, Ints, Mask
from app.engine.kernels import compiled

_FEW_CLOSED = 0.1
_HARDLY_ANY_CLOSED = 1_000
_SPARE = 64
_SAMPLED_OF_A_LIST = 32
_ONE_QUERY_AT_A_TIME = 11
"""FAISS's number for that scan. Its default first sorts many queries by list."""


class Index:
    """Approximate inner products, in a space of few dimensions that `projection` leads to.

    A small catalog is scanned whole. A large one is cut into lists, and only those are scanned
    whose centers score best.
    """

    def __init__(self, index: faiss.Index, projection: Floats, depth: int = 0) -> None:
        self._index = index
        self._projection = projection
        self.depth = depth
        """How many rows more than are wanted a search must give, for the best to be among them."""
        self._rows = index.ntotal
        self._lists = _Lists(index) if isinstance(index, faiss.IndexIVFFastScan) else None

    @classmethod
    def load(cls, folder: Folder, depth: int) -> "Index":
        index = faiss.read_index(str(folder.path / "items.faiss"))
        return cls(index, folder.array("projection"), depth)

    def save(self, folder: Folder) -> None:
        faiss.write_index(self._index, str(folder.new_file("items.faiss")))
        folder.save_array("projection", self._projection)

    def best(
        self, query: Floats, count: int, allowed: Mask | None, passing: int
    ) -> tuple[Floats, Ints]:
        """The best `count` or more of the `passing` allowed rows, and their rough scores."""
        short, closed = query[None] @ self._projection, self._rows - passing
        allowed, probes = allowed if closed else None, None
        if self._lists and allowed is not None and closed > _HARDLY_ANY_CLOSED:
            probes = self._lists.probes(short[0], allowed, passing)
        if allowed is not None and closed < _FEW_CLOSED * passing:
            # Looking a little deeper is cheaper than filtering.
            deeper = count + min(closed, _SPARE + 2 * count * closed // passing)
            scores, rows = self._search(short, deeper, None, probes)
            if np.count_nonzero(kept := allowed[rows]) >= count:
                return scores[kept], rows[kept]
        scores, rows = self._search(short, count, allowed, probes)
        if self._lists and len(rows) < count:
            return self._search(short, count, allowed, self._lists.count)
        return scores, rows

    def _search(
        self, short: Floats, depth: int, allowed: Mask | None, probes: int | None
    ) -> tuple[Floats, Ints]:
        parameters = None
        if allowed is not None or probes:
            parameters = self._lists.probing(probes) if self._lists else faiss.SearchParameters()
        if parameters and allowed is not None:
            bits = np.packbits(allowed, bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
            parameters.sel = selector
        scores, rows = self._index.search(short, depth, params=parameters)
        if rows[0, -1] < 0:  # FAISS pads short results with -1, which would index the last item.
            return scores[rows >= 0], rows[rows >= 0]
        return scores[0], rows[0]


class _Lists:
    """A filter may close just the lists that a query would probe, such as a genre that it shuns."""

    def __init__(self, index: faiss.IndexIVFFastScan) -> None:
        assert index.invlists
        index.implem = _ONE_QUERY_AT_A_TIME
        self.count, self._usual, self._rows = index.nlist, index.nprobe, index.ntotal
        self._centers = index.quantizer.reconstruct_n(0, index.nlist)
        self._sizes = np.array([index.invlists.list_size(n) for n in range(index.nlist)])
        self._samples = np.zeros((index.nlist, _SAMPLED_OF_A_LIST), np.intp)
        for number in np.flatnonzero(self._sizes).tolist():
            size = int(self._sizes[number])
            rows = faiss.rev_swig_ptr(index.invlists.get_ids(number), size)
            self._samples[number] = rows[np.arange(_SAMPLED_OF_A_LIST) * size // _SAMPLED_OF_A_LIST]

    def probing(self, probes: int | None) -> faiss.SearchParameters:
        parameters = faiss.SearchParametersIVF()
        parameters.nprobe = probes or self._usual
        return parameters

    def probes(self, short: Floats, allowed: Mask, passing: int) -> int:
        """How many lists hold enough allowed rows, by a sample of each."""
        order = (self._centers @ short).argsort()[::-1]
        # The best of fewer rows lie in a larger share of the lists, but in fewer rows.
        part = (passing / self._rows) ** 0.35
        return _enough(order, self._sizes, self._samples, allowed, self._usual, part)


@compiled
def _enough(order: Ints, sizes: Ints, samples: Ints, allowed: Mask, usual: int, part: float) -> int:
    lacking = part * sizes[order[:usual]].sum()
    for place, number in enumerate(order):
        passed = 0
        for row in samples[number]:
            passed += allowed[row]
        lacking -= sizes[number] * passed / samples.shape[1]
        if lacking <= 0:
            return max(place + 1, usual)
    return len(order)
