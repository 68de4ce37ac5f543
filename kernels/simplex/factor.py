"""The LU factors of a basis: solves, and the update of Forrest and Tomlin.

A slot is the number of a pivot, in the order of elimination. An update retires the slot of the
leaving column and opens a new one at the end, so R L^-1 B = U stays upper triangular. A retired slot has an
inverse pivot of 0, which cancels whatever lands in it, so no entry is ever deleted.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner
from copt.kernels.linalg.products import row_times

NEGLIGIBLE = 1e-14  # in a solve or an elimination; the matrix is scaled to entries near 1
# Places in `Factor.counts`. Work is counted in units of about one multiplication and addition.
RANK, UPDATES, WORK, FACTOR_WORK, UPDATE_WORK, POOL_END = range(6)
# Makes a literal or a 32-bit index a plain integer, so that the function it is passed to is compiled only once.
as_int = cast(Callable[[Any], int], np.int64)


class Vector(NamedTuple):
    """A vector over slots, all zero between solves. Marks let a solve skip its empty stretches."""

    x: np.ndarray  # a multiple of 64 long
    marks: np.ndarray  # uint8: whether each 8 entries may hold a nonzero
    mark_words: np.ndarray  # the same memory, as int64
    found: np.ndarray  # the slots of the nonzeros, after a solve


class Factor(NamedTuple):
    L: Csr  # a list of entries for each column, without the diagonal
    L_rows: Csr
    U: Csr  # likewise; updates append columns
    U_rows: Csr  # of the first m columns
    R: Csr  # for each update, the combination of slots that makes its row; the first is the slot it retires
    inverse_pivot: np.ndarray
    slot_of_row: np.ndarray
    row_of_slot: np.ndarray
    basic: np.ndarray  # the variable in each slot
    slot: np.ndarray  # of each variable, or -1
    vector: Vector
    counts: np.ndarray


@inner
def add(vector: Vector, slot: int, value: float) -> None:
    vector.x[slot] += value
    vector.marks[slot >> 3] = 1


@inner
def _sweep(T: Csr, scale: np.ndarray, size: int, backward: int, vector: Vector, counts: np.ndarray) -> int:
    """Solves in place with a triangle whose diagonal is 1 / `scale`, or 1 if that is empty.

    Clears the marks, and returns the number found.
    """
    x, marks, words, found = vector
    start, index, value = T.indptr, T.indices, T.data
    last, flip = (size - 1) >> 6, 7 * backward
    count, work = 0, last
    for w in range(last + 1):
        word = last - w if backward else w
        if words[word] == 0:
            continue
        for b in range(8):
            block = 8 * word + (b ^ flip)
            if marks[block] == 0:
                continue
            for k in range(8):
                s = 8 * block + (k ^ flip)
                if x[s] == 0 or s >= size:
                    continue
                solved = x[s] * scale[s] if len(scale) else x[s]
                if abs(solved) < NEGLIGIBLE:
                    x[s] = 0.0
                    continue
                x[s] = solved
                found[count] = s
                count += 1
                work += 12 + start[s + 1] - start[s]
                for e in range(start[s], start[s + 1]):
                    x[index[e]] -= solved * value[e]
                    marks[index[e] >> 3] = 1
        words[word] = 0
    counts[WORK] += work
    return count


@inner
def _charge_updates(counts: np.ndarray, entries: int) -> None:
    counts[WORK] += entries + 4 * counts[UPDATES]
    counts[UPDATE_WORK] += entries + 4 * counts[UPDATES]


@inner
def _keep(T: Csr, line: int, count: int, vector: Vector) -> None:
    """Stores the vector as the next line of T, for `update`."""
    end = T.indptr[line]
    for k in range(count):
        s = vector.found[k]
        if vector.x[s] != 0:
            T.indices[end], T.data[end] = s, vector.x[s]
            end += 1
    T.indptr[line + 1] = end


@inner
def solve_lower(f: Factor) -> int:
    """The first half of a solve with B: applies R L^-1 to the marked vector, and keeps this spike."""
    m, updates, x = len(f.slot_of_row), f.counts[UPDATES], f.vector.x
    count = _sweep(f.L, x[:0], m, as_int(0), f.vector, f.counts)
    for k in range(updates):
        total = row_times(f.R, k, x)
        x[f.R.indices[f.R.indptr[k]]] = 0.0
        if abs(total) >= NEGLIGIBLE:
            x[m + k] = total
            f.vector.found[count] = m + k
            count += 1
    _charge_updates(f.counts, as_int(f.R.indptr[updates]))
    _keep(f.U, m + updates, count, f.vector)
    return count


@inner
def solve_upper(f: Factor, count: int) -> int:
    """The second half of a solve with B. The result is over the slots of the basic variables."""
    for k in range(count):
        f.vector.marks[f.vector.found[k] >> 3] = 1
    size = len(f.slot_of_row) + f.counts[UPDATES]
    return _sweep(f.U, f.inverse_pivot, size, as_int(1), f.vector, f.counts)


@inner
def solve_upper_transposed(f: Factor, first: int) -> int:
    """The first half of a solve with B', of a vector that is zero before slot `first`. Keeps the result."""
    m, updates, x = len(f.slot_of_row), f.counts[UPDATES], f.vector.x
    count = _sweep(f.U_rows, f.inverse_pivot, m, as_int(0), f.vector, f.counts)
    for s in range(max(m, first), m + updates):
        f.vector.marks[s >> 3] = 0
        if f.inverse_pivot[s] != 0:
            x[s] = (x[s] - row_times(f.U, s, x)) * f.inverse_pivot[s]
            if abs(x[s]) < NEGLIGIBLE:
                x[s] = 0.0
            else:
                f.vector.found[count] = s
                count += 1
    _charge_updates(f.counts, as_int(f.U.indptr[m + updates] - f.U.indptr[m]))
    _keep(f.R, updates, count, f.vector)
    return count


@inner
def solve_lower_transposed(f: Factor, count: int) -> int:
    """The second half of a solve with B'. The result is over the slots of the rows."""
    m, (x, marks, _, found) = len(f.slot_of_row), f.vector
    for k in range(count):
        marks[found[k] >> 3] = 1
    for k in range(f.counts[UPDATES] - 1, -1, -1):
        weight = x[m + k]
        if weight != 0:
            x[m + k] = 0.0
            for e in range(f.R.indptr[k], f.R.indptr[k + 1]):
                x[f.R.indices[e]] += weight * f.R.data[e]
                marks[f.R.indices[e] >> 3] = 1
    for block in range((m + 7) >> 3, ((m + f.counts[UPDATES]) >> 3) + 1):
        marks[block] = 0
    return _sweep(f.L_rows, x[:0], m, as_int(1), f.vector, f.counts)


@inner
def clear(vector: Vector, count: int) -> None:
    for k in range(count):
        vector.x[vector.found[k]] = 0.0


@inner
def update(f: Factor, entering: int, leaving: int, pivot: float) -> bool:
    """Exchanges two variables, and says whether the factors are still fit to use.

    The last `solve_lower` must have been of the entering column, and the last `solve_upper_transposed` of the
    unit vector of the leaving slot. With these, a and t, the row t'U has only t'a left, in the new column.
    That is the tableau's `pivot` over again, so a difference shows lost accuracy.
    """
    m, k, x, U, R = len(f.slot_of_row), f.counts[UPDATES], f.vector.x, f.U, f.R
    old, new = f.slot[leaving], m + k
    f.slot[leaving], f.slot[entering], f.basic[new] = -1, new, entering
    if R.indptr[k] == R.indptr[k + 1] or R.indices[R.indptr[k]] != old:
        return False
    for e in range(U.indptr[new], U.indptr[new + 1]):
        x[U.indices[e]] = U.data[e]
    again = row_times(R, k, x)
    for e in range(U.indptr[new], U.indptr[new + 1]):
        x[U.indices[e]] = 0.0
    for e in range(R.indptr[k], R.indptr[k + 1]):
        R.data[e] /= f.inverse_pivot[old]
    if not abs(again - pivot) <= 1e-8 * abs(pivot):
        return False
    f.inverse_pivot[new], f.inverse_pivot[old] = f.inverse_pivot[old] / again, 0.0
    f.counts[UPDATES] = k + 1
    has_room = (
        new + 2 < len(f.basic) and min(len(U.data) - U.indptr[new + 1], len(R.data) - R.indptr[k + 1]) > new
    )
    return has_room and f.counts[UPDATE_WORK] < f.counts[FACTOR_WORK]
