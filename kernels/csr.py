"""The sparse matrix that kernels take: a plain tuple, so making one costs no validation and no import."""

from typing import Any, NamedTuple

import numpy as np

Index = np.int32


class Csr(NamedTuple):
    """Compressed rows. Within a row the columns rise, and none is repeated."""

    indptr: np.ndarray  # Index, rows + 1
    indices: np.ndarray  # Index
    data: np.ndarray  # float64
    columns: int

    @property
    def rows(self) -> int:
        return len(self.indptr) - 1


def empty(rows: int, columns: int) -> Csr:
    return Csr(np.zeros(rows + 1, Index), np.zeros(0, Index), np.zeros(0), columns)


def from_triplets(row: np.ndarray, column: np.ndarray, value: np.ndarray, shape: tuple[int, int]) -> Csr:
    """Sums repeated entries and drops exact zeros. The indices must lie within `shape`."""
    rows, columns = map(int, shape)
    if len(value) == 0:
        return empty(rows, columns)
    key = np.asarray(row, np.int64) * columns + np.asarray(column, np.int64)
    order = np.argsort(key, kind="stable")
    key = key[order]
    first = np.flatnonzero(np.diff(key, prepend=-1))
    total = np.add.reduceat(np.asarray(value, np.float64)[order], first)
    key, total = key[first][total != 0], total[total != 0]
    indptr = np.searchsorted(key, np.arange(rows + 1) * columns)
    return Csr(indptr.astype(Index), (key % columns).astype(Index), total, columns)


def row_of_entries(matrix: Csr) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))


def to_scipy(matrix: Csr) -> Any:
    from scipy.sparse import csr_array

    return csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(matrix.rows, matrix.columns))
