"""Sparse matrices under construction: lists of entries, in any order, in which repeats add up."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from copt.kernels import csr
from copt.kernels.csr import Csr, Index
from copt.problems.errors import InputError

# The most members of a set or a loop, and the most entries of an array or a matrix.
MAX_ENTRIES = 100_000_000


class Triplets(NamedTuple):
    row: np.ndarray  # int64
    column: np.ndarray  # int64
    value: np.ndarray

    def select(self, which: np.ndarray) -> "Triplets":
        if which.dtype == bool and which.all():
            return self
        return Triplets(self.row[which], self.column[which], self.value[which])

    def transposed(self) -> "Triplets":
        return Triplets(self.column, self.row, self.value)


NO_ENTRIES = Triplets(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


def require_room(count: float, what: str, advice: str = "") -> None:
    """Refuses, before any memory is taken, to make `count` of something."""
    if count > MAX_ENTRIES:
        raise InputError(f"{min(count, 1e300):.3g} {what} are too many: the limit is {MAX_ENTRIES:,}{advice}")


def runs(first: np.ndarray, length: np.ndarray, what: str = "entries") -> tuple[np.ndarray, np.ndarray]:
    """The runs first[k], first[k] + 1, ... of length[k] numbers, end to end: each number's k, and the number."""
    require_room(length.sum(dtype=float), what)
    run = np.repeat(np.arange(len(length)), length)
    return run, np.arange(len(run)) + (first - (np.cumsum(length) - length))[run]


def concatenate(parts: Sequence[Triplets]) -> Triplets:
    parts = [part for part in parts if len(part.row)]
    if len(parts) <= 1:
        return parts[0] if parts else NO_ENTRIES
    require_room(sum(len(part.row) for part in parts), "coefficients")
    return Triplets(*map(np.concatenate, zip(*parts, strict=True)))


def drained(parts: list[Triplets]) -> Triplets:
    """As `concatenate`, but empties the list, so that the memory of the parts can serve again."""
    whole = concatenate(parts)
    parts.clear()
    return whole


def entries_of(matrix: Csr) -> Triplets:
    return Triplets(csr.row_of_entries(matrix), matrix.indices.astype(np.int64), matrix.data)


def compress(entries: Triplets, shape: tuple[int, int]) -> Csr:
    """Sums repeated entries and drops zeros; without a sort, if the matrix is dense."""
    if 0 < shape[0] * shape[1] <= 4 * len(entries.row):
        return from_dense(to_dense(entries, shape))
    return csr.from_triplets(*entries, shape)


def to_dense(entries: Triplets, shape: tuple[int, int]) -> np.ndarray:
    return add_up(entries.row * shape[1] + entries.column, entries.value, shape[0] * shape[1]).reshape(shape)


def from_dense(matrix: np.ndarray) -> Csr:
    stored, (rows, columns) = matrix != 0, matrix.shape
    indices = np.tile(np.arange(columns, dtype=Index), rows)
    if stored.all():
        return Csr(np.arange(rows + 1, dtype=Index) * columns, indices, matrix.ravel(), columns)
    indptr = np.concatenate([[0], np.cumsum(np.count_nonzero(stored, axis=1))]).astype(Index)
    return Csr(indptr, indices[stored.ravel()], matrix[stored], columns)


def add_up(position: np.ndarray, value: np.ndarray, size: int) -> np.ndarray:
    """The vector of `size` floats to which each value is added at its position."""
    return np.bincount(position, value, size).astype(float, copy=False)


class Rows:
    """A matrix whose rows can be picked."""

    def __init__(self, entries: Triplets, rows: int) -> None:
        if (entries.row[1:] < entries.row[:-1]).any():
            entries = entries.select(np.argsort(entries.row, kind="stable"))
        self.entries = entries
        self.length = np.bincount(entries.row, minlength=rows)
        self.is_single = bool((self.length == 1).all())  # each row has one entry

    @cached_property
    def _first(self) -> np.ndarray:
        return np.cumsum(self.length) - self.length

    def take(self, rows: np.ndarray) -> Triplets:
        """The matrix whose row k is rows[k] of this one."""
        if self.is_single:
            row, entry = np.arange(len(rows)), rows
        else:
            row, entry = runs(self._first[rows], self.length[rows], "coefficients")
        return Triplets(row, self.entries.column[entry], self.entries.value[entry])


def product(left: Triplets, right: Rows, advice: str = "") -> Triplets:
    """The matrix product: term by term where little adds up, else by BLAS or by SciPy."""
    if right.is_single:
        _, column, value = right.entries
        return Triplets(left.row, column[left.column], left.value * value[left.column])
    work = right.length @ np.bincount(left.column, minlength=len(right.length)).astype(float)
    if work <= 2 * (len(left.row) + len(right.entries.row)) + 200_000:
        entry, column, value = right.take(left.column)
        return Triplets(left.row[entry], column, left.value[entry] * value)

    rows, row = _occupied(left.row)
    columns, column = _occupied(right.entries.column)
    m, k, n = len(rows), len(right.length), len(columns)
    require_room(min(work, m * n), "coefficients", advice)
    a, b = left._replace(row=row), right.entries._replace(column=column)
    if m * k * n <= 100 * work and k * (m + n) <= MAX_ENTRIES:
        result = entries_of(from_dense(to_dense(a, (m, k)) @ to_dense(b, (k, n))))
    else:
        from scipy.sparse import csr_array

        sparse = csr_array((a.value, a[:2]), (m, k)) @ csr_array((b.value, b[:2]), (k, n))
        result = entries_of(Csr(sparse.indptr, sparse.indices, sparse.data, n))
    return Triplets(rows[result.row], columns[result.column], result.value)


def _occupied(index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices that occur, and each one's rank among them."""
    occurs = np.bincount(index) > 0
    return np.flatnonzero(occurs), index if occurs.all() else (np.cumsum(occurs) - 1)[index]
