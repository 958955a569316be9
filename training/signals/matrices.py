"""Matrix operations that several signals share."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix, diags
from threadpoolctl import ThreadpoolController

from app.engine.arrays import Floats, Ints
from training.work import blocks, in_parallel

ROWS_AT_ONCE = 8_192
COLUMNS_AT_ONCE = 16
"""Of a dense array that a sparse one multiplies: a cache line."""
FEWEST_IN_A_GROUP = 5
"""A bundle says nothing of fewer users than this."""
_SAMPLE = 30_000
_SPARE_AXES = 10

# BLAS threads spin while they wait, so beside other work a small decomposition can take minutes.
_one_thread = partial(ThreadpoolController().limit, limits=1, user_api="blas")


def sums(matrix: csr_matrix, axis: int) -> Floats:
    return np.asarray(matrix.sum(axis=axis), np.float32).ravel()


def scaled(
    matrix: csr_matrix, rows: Floats | None = None, columns: Floats | None = None
) -> csr_matrix:
    if rows is not None:
        matrix = diags(rows) @ matrix
    if columns is not None:
        matrix = matrix @ diags(columns)
    return csr_matrix(matrix, dtype=np.float32)


def averaging(matrix: csr_matrix, power: float = 1.0) -> csr_matrix:
    """Each row divided by its sum to this power."""
    return scaled(matrix, np.maximum(sums(matrix, 1), 1e-9) ** -power)


def evenly(count: int, most: int = _SAMPLE) -> Ints:
    """Positions below `count`, evenly spaced: enough to estimate a few hundred moments."""
    return np.arange(min(count, most)) * count // max(min(count, most), 1)


def by_blocks(function: Callable[[slice], Floats], count: int) -> Floats:
    """Stacks the function's rows in float16, as every array with a row for each item is kept."""
    stacked = np.empty((count, function(slice(0, 1)).shape[1]), np.float16)

    def fill(part: slice) -> None:
        stacked[part] = function(part)

    list(in_parallel(fill, blocks(count, ROWS_AT_ONCE)))
    return stacked


def shortened(vectors: Floats, count: int) -> Floats:
    """Along their `count` principal axes."""
    axes = principal_axes(vectors[evenly(len(vectors))].astype(np.float32), count)
    return by_blocks(lambda part: vectors[part].astype(np.float32) @ axes, len(vectors))


def principal_axes(vectors: Floats, count: int) -> Floats:
    """The directions that keep the most of these vectors' inner products, as columns."""
    return _eigen(vectors)[1][:, :count].copy()


def _eigen(vectors: Floats) -> tuple[Floats, Floats]:
    """Of their second moments, the largest first."""
    gram = (vectors.T @ vectors).astype(np.float64)
    with _one_thread():
        values, axes = np.linalg.eigh(gram)
    return values[::-1].astype(np.float32), axes[:, ::-1].astype(np.float32)


def leading_singular(
    matrix: csr_matrix, count: int, seed: int, rounds: int
) -> tuple[Floats, Floats]:
    """Values, and right vectors as columns, by subspace iteration in one array.

    scikit-learn's `randomized_svd` holds four such arrays, and uses one core.
    """
    shape = (matrix.shape[1], min(count + _SPARE_AXES, *matrix.shape))
    vectors = np.random.default_rng(seed).standard_normal(shape, np.float32)

    def there_and_back(part: slice) -> None:
        vectors[:, part] = matrix.T @ (matrix @ vectors[:, part])

    for _ in range(rounds):
        list(in_parallel(there_and_back, blocks(shape[1], COLUMNS_AT_ONCE)))
        powers, turns = _eigen(vectors)
        scales = np.maximum(powers, 1e-7 * powers[0] + 1e-30) ** -0.5
        for rows in in_blocks(vectors):
            rows[:] = rows @ (turns * scales)
    return powers[:count].clip(0) ** 0.25, vectors[:, :count]


def regularized(gram: Floats, strength: float) -> Floats:
    """With `strength` times the mean of its diagonal added to that diagonal."""
    ridge = strength * np.trace(gram) / len(gram) + 1e-9
    return np.asarray(gram + ridge * np.eye(len(gram)), np.float32)


def whitening(vectors: Floats, shares: Floats, strength: float) -> Floats:
    """As in linear discriminant analysis, this turns a shift in the mean into a score."""
    spread = regularized((vectors * shares[:, None]).T @ vectors, strength)
    return solved(spread, np.eye(len(spread), dtype=np.float32))


def solved(gram: Floats, wanted: Floats) -> Floats:
    with _one_thread():
        return np.asarray(np.linalg.solve(gram, wanted))


def typical_length(vectors: Floats) -> float:
    squares = np.einsum("ij,ij->i", vectors, vectors)
    return float(np.sqrt(squares[squares > 0].mean())) if squares.any() else 1.0


def typical_length_one(vectors: Floats) -> Floats:
    """Scaled together, so that a weight learned on one fit means the same on another."""
    return np.asarray(vectors / typical_length(vectors), np.float32)


def steps_of(parts: Iterable[Floats]) -> Floats:
    """For each column of these blocks of rows, what one unit of an int8 code is worth."""
    largest = np.max([np.abs(part.astype(np.float32)).max(axis=0) for part in parts], axis=0)
    return np.asarray(np.maximum(largest, 1e-12) / 127, np.float32)


def numbered(count: int) -> list[Ints]:
    """The numbers below `count`, cut as `in_blocks` cuts rows."""
    return [np.arange(part.start, part.stop) for part in blocks(count, ROWS_AT_ONCE)]


def in_blocks(values: Floats) -> list[Floats]:
    return [values[part] for part in blocks(len(values), ROWS_AT_ONCE)]


def row_type(rows: int) -> np.dtype[np.integer]:
    return np.dtype(np.uint16 if rows <= 2**16 else np.int32)
