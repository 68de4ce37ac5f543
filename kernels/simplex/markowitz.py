"""Factors as many of the candidate columns as are independent, and fills the other rows with their slacks.

Right-looking elimination with Markowitz's rule and threshold pivoting (Suhl and Suhl, 1990). The matrix has
N columns, of which the last m are -I. Lines 0 to N - 1 are the columns, and line N + i is row i.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop
from copt.kernels.simplex.factor import (
    FACTOR_WORK,
    NEGLIGIBLE,
    POOL_END,
    RANK,
    UPDATE_WORK,
    UPDATES,
    WORK,
    Factor,
    as_int,
)

FINISHED, PAUSED, OUT_OF_ROOM = range(3)
_THRESHOLD = 0.1  # a pivot is at least this share of the largest entry left in its column
_LINES_SEARCHED = 4
# The columns of `Active.lines`. A line's entries lie from BEGIN to END of the pool, with room up to LIMIT.
# A matrix column's entries in eliminated rows are its column of U; those before LIVE are known to be such.
# A row lists only columns, and may still list eliminated ones. COUNT is the number of entries not eliminated,
# or -1 once the line itself is. NEXT and PREVIOUS link the lines of one count in a ring.
BEGIN, LIVE, END, LIMIT, COUNT, NEXT, PREVIOUS, SEEN = range(8)


class Active(NamedTuple):
    """The part of the matrix that is not yet eliminated."""

    lines: np.ndarray  # int32, (N + m + 2 (m + 1)) x 8; the last are the heads of the rings
    indices: np.ndarray  # the pool
    value: np.ndarray
    multiplier: np.ndarray  # m, zero but for the rows of the pivot column


@inner
def _unlink(lines: np.ndarray, line: int) -> None:
    after, before = lines[line, NEXT], lines[line, PREVIOUS]
    lines[before, NEXT], lines[after, PREVIOUS] = after, before
    lines[line, NEXT] = lines[line, PREVIOUS] = line


@inner
def _recount(lines: np.ndarray, line: int, change: int, m: int) -> None:
    """Changes the count of a line, and moves it to the ring of that count."""
    _unlink(lines, line)
    lines[line, COUNT] += change
    heads = len(lines) - 2 * (m + 1)
    head = heads + 2 * min(lines[line, COUNT], m) + (line >= heads - m)
    after = lines[head, NEXT]
    lines[line, NEXT], lines[line, PREVIOUS] = after, head
    lines[head, NEXT] = lines[after, PREVIOUS] = line


@inner
def _make_room(a: Active, line: int, extra: int, counts: np.ndarray) -> bool:
    lines = a.lines
    if lines[line, END] + extra <= lines[line, LIMIT]:
        return True
    begin, length = counts[POOL_END], lines[line, END] - lines[line, BEGIN]
    counts[POOL_END] = begin + 2 * (length + extra)
    if counts[POOL_END] > len(a.indices):
        return False
    shift = begin - lines[line, BEGIN]
    for e in range(lines[line, BEGIN], lines[line, END]):
        a.indices[e + shift], a.value[e + shift] = a.indices[e], a.value[e]
    lines[line, BEGIN], lines[line, END], lines[line, LIMIT] = begin, begin + length, counts[POOL_END]
    lines[line, LIVE] += shift
    return True


@inner
def _settle(a: Active, column: int, slot_of_row: np.ndarray) -> float:
    """Moves a column's entries in eliminated rows before LIVE, and returns the size of the largest other."""
    live, largest = a.lines[column, LIVE], 0.0
    for e in range(live, a.lines[column, END]):
        if slot_of_row[a.indices[e]] < 0:
            largest = max(largest, abs(a.value[e]))
        else:
            a.indices[e], a.indices[live] = a.indices[live], a.indices[e]
            a.value[e], a.value[live] = a.value[live], a.value[e]
            live += 1
    a.lines[column, LIVE] = live
    return largest


@inner
def _retire_column(a: Active, column: int, first_row: int) -> None:
    """Takes a settled column out of the active matrix."""
    _unlink(a.lines, column)
    a.lines[column, COUNT] = -1
    for e in range(a.lines[column, LIVE], a.lines[column, END]):
        _recount(a.lines, first_row + a.indices[e], as_int(-1), len(a.multiplier))


@inner
def _open_slot(f: Factor, row: int, column: int, pivot: float) -> int:
    s = f.counts[RANK]
    f.slot_of_row[row], f.row_of_slot[s], f.slot[column], f.basic[s] = s, row, s, column
    f.inverse_pivot[s] = 1 / pivot
    f.L.indptr[s + 1], f.U.indptr[s + 1] = f.L.indptr[s], f.U.indptr[s]
    f.counts[RANK] = s + 1
    return s


@loop
def load(columns: Csr, f: Factor, a: Active) -> None:
    """Starts on the columns whose slot is not -1. The pool must hold twice the matrix and four times N."""
    m, N, lines = len(f.slot_of_row), len(f.slot), a.lines
    for line in range(N, len(lines)):
        lines[line, COUNT] = 0
        lines[line, NEXT] = lines[line, PREVIOUS] = line
    f.counts[RANK] = f.counts[UPDATES] = f.counts[UPDATE_WORK] = 0
    f.counts[FACTOR_WORK] = -f.counts[WORK]
    for i in range(m):
        f.slot_of_row[i], a.multiplier[i] = -1, 0.0
        if f.slot[N - m + i] >= 0:
            _open_slot(f, i, N - m + i, -1.0)
    end = 0
    for j in range(N - m):
        if f.slot[j] < 0:
            continue
        lines[j, BEGIN] = lines[j, LIVE] = end
        lines[j, NEXT] = lines[j, PREVIOUS] = j
        lines[j, COUNT] = live = 0
        for e in range(columns.indptr[j], columns.indptr[j + 1]):
            i = columns.indices[e]
            a.indices[end], a.value[end] = i, columns.data[e]
            end += 1
            live += f.slot_of_row[i] < 0
            lines[N + i, COUNT] += 1
        lines[j, END], lines[j, LIMIT] = end, end + 2
        end += 2
        _recount(lines, j, live, m)
    for row in range(N, N + m):
        if f.slot_of_row[row - N] < 0:
            lines[row, BEGIN] = lines[row, LIVE] = lines[row, END] = end
            end += lines[row, COUNT] + 2
            lines[row, LIMIT], lines[row, SEEN] = end, -1
            _recount(lines, row, as_int(0), m)
    for j in range(N - m):
        if f.slot[j] >= 0:
            f.slot[j] = -1
            for e in range(lines[j, BEGIN], lines[j, END]):
                if f.slot_of_row[a.indices[e]] < 0:
                    a.indices[lines[N + a.indices[e], END]] = j
                    lines[N + a.indices[e], END] += 1
    f.counts[POOL_END] = end
    f.counts[WORK] += 8 * end + 2 * N + 20 * m


@inner
def _choose_pivot(a: Active, slot_of_row: np.ndarray, smallest: float) -> tuple[int, int]:
    """The row and column of the next pivot, or -1. Drops any column met with nothing above `smallest`."""
    lines, m = a.lines, len(slot_of_row)
    heads = len(lines) - 2 * (m + 1)
    N, row, column, least, searched = heads - m, -1, -1, np.inf, 0
    for head in range(heads + 2, len(lines)):
        others, line = (head - heads) // 2 - 1, as_int(lines[head, NEXT])
        while line != head:
            following, usable = as_int(lines[line, NEXT]), False
            if line < N:
                largest = _settle(a, line, slot_of_row)
                usable = largest >= smallest
                for e in range(lines[line, LIVE], lines[line, END] if usable else 0):
                    # Among equal counts, the larger entry wins.
                    share = abs(a.value[e]) / largest
                    fill = others * (lines[N + a.indices[e], COUNT] - 1.0) - share / 2
                    if share >= _THRESHOLD and fill < least:
                        row, column, least = a.indices[e], line, fill
                if not usable:
                    _retire_column(a, line, N)
            else:
                for r in range(lines[line, BEGIN], lines[line, END]):
                    j = as_int(a.indices[r])
                    if lines[j, COUNT] < 0:
                        continue
                    if others * (lines[j, COUNT] - 1.0) > least:
                        usable = True
                        continue
                    largest = _settle(a, j, slot_of_row)
                    for e in range(lines[j, LIVE], lines[j, END]):
                        if a.indices[e] == line - N and abs(a.value[e]) >= max(
                            _THRESHOLD * largest, smallest
                        ):
                            usable, fill = (
                                True,
                                others * (lines[j, COUNT] - 1.0) - abs(a.value[e]) / largest / 2,
                            )
                            if fill < least:
                                row, column, least = line - N, j, fill
                if not usable:
                    _unlink(lines, line)  # until its count changes
            searched += usable
            if column >= 0 and (least <= others * others or searched >= _LINES_SEARCHED):
                return row, column
            line = following
    return row, column


@inner
def _subtract(a: Active, j: int, row: int, rows: np.ndarray, counts: np.ndarray) -> bool:
    """Subtracts from column j its entry in the pivot row times the multipliers, which are in `rows`."""
    lines, index, value, m = a.lines, a.indices, a.value, len(a.multiplier)
    N, live, end = len(lines) - 3 * m - 2, lines[j, LIVE], lines[j, END]
    e = live
    while index[e] != row:
        e += 1
    entry = value[e]
    index[e], value[e], index[live], value[live] = index[live], value[live], row, entry
    lines[j, LIVE] = e = live + 1
    missing, change = len(rows), -1
    counts[WORK] += 20 + 2 * (end - live) + missing
    while e < end:
        i = index[e]
        if a.multiplier[i] != 0:
            missing -= 1
            lines[N + i, SEEN] = j
            value[e] -= entry * a.multiplier[i]
            if abs(value[e]) < NEGLIGIBLE:
                end, change = end - 1, change - 1
                index[e], value[e] = index[end], value[end]
                r = lines[N + i, END] = lines[N + i, END] - 1
                while index[r] != j:
                    r -= 1
                index[r] = index[lines[N + i, END]]
                counts[WORK] += (lines[N + i, END] - r) >> 1
                lines[N + i, COUNT] -= 1
                continue
        e += 1
    lines[j, END] = end
    if missing and not _make_room(a, j, missing, counts):
        return False
    for k in range(len(rows) if missing else 0):
        line = N + rows[k]
        if lines[line, SEEN] != j:
            if lines[line, END] == lines[line, LIMIT] and not _make_room(a, line, as_int(2), counts):
                return False
            index[lines[j, END]], value[lines[j, END]] = rows[k], -entry * a.multiplier[rows[k]]
            index[lines[line, END]] = j
            lines[j, END] += 1
            lines[line, END] += 1
            lines[line, COUNT] += 1
    _recount(lines, j, change + missing, m)
    return True


@loop
def eliminate(f: Factor, a: Active, smallest: float, pause: int) -> int:
    """Goes on until no pivot of size `smallest` is left, or the work reaches `pause`."""
    m, N, lines, L, U = len(f.slot_of_row), len(f.slot), a.lines, f.L, f.U
    while f.counts[RANK] < m:
        if f.counts[WORK] >= pause:
            return PAUSED
        row, column = _choose_pivot(a, f.slot_of_row, smallest)
        if column < 0:
            break
        begin, live, end = lines[column, BEGIN], lines[column, LIVE], lines[column, END]
        if max(L.indptr[f.counts[RANK]], U.indptr[f.counts[RANK]]) + end - begin > len(L.data):
            return OUT_OF_ROOM
        pivot = 0.0
        for e in range(live, end):
            pivot = a.value[e] if a.indices[e] == row else pivot
        s = _open_slot(f, row, column, pivot)
        for e in range(begin, live):
            U.indices[U.indptr[s + 1]], U.data[U.indptr[s + 1]] = f.slot_of_row[a.indices[e]], a.value[e]
            U.indptr[s + 1] += 1
        for e in range(live, end):
            i = a.indices[e]
            if abs(a.value[e]) <= NEGLIGIBLE**2 * abs(pivot):  # a multiplier must not underflow to zero
                _recount(lines, N + i, as_int(-1), m)
            elif i != row:
                a.multiplier[i], lines[N + i, SEEN] = a.value[e] / pivot, -1
                L.indices[L.indptr[s + 1]], L.data[L.indptr[s + 1]] = i, a.multiplier[i]
                L.indptr[s + 1] += 1
        rows = L.indices[L.indptr[s] : L.indptr[s + 1]]
        _unlink(lines, column)
        _unlink(lines, N + row)
        lines[column, COUNT] = -1
        for r in range(lines[N + row, BEGIN], lines[N + row, END]):
            j = as_int(a.indices[r])
            if lines[j, COUNT] >= 0 and len(rows) == 0:
                _recount(lines, j, as_int(-1), m)
            elif lines[j, COUNT] >= 0 and not _subtract(a, j, row, rows, f.counts):
                return OUT_OF_ROOM
        for i in rows:
            a.multiplier[i] = 0.0
            _recount(lines, N + i, as_int(-1), m)
        f.counts[WORK] += 60 + 10 * (end - begin) + 4 * (lines[N + row, END] - lines[N + row, BEGIN])
    _finish(f)
    return FINISHED


@inner
def _finish(f: Factor) -> None:
    m, N = len(f.slot_of_row), len(f.slot)
    for i in range(m):
        if f.slot_of_row[i] < 0:
            _open_slot(f, i, N - m + i, -1.0)
    for e in range(f.L.indptr[m]):
        f.L.indices[e] = f.slot_of_row[f.L.indices[e]]
    transpose(f.L, m, f.L_rows)
    transpose(f.U, m, f.U_rows)
    f.counts[FACTOR_WORK] += f.counts[WORK]


@loop
def transpose(matrix: Csr, rows: int, out: Csr) -> None:
    """Fills `out` with the transpose of the first `rows` rows."""
    start = out.indptr
    for j in range(len(start)):
        start[j] = 0
    for e in range(matrix.indptr[rows]):
        start[matrix.indices[e]] += 1
    for j in range(1, len(start)):
        start[j] += start[j - 1]
    for i in range(rows - 1, -1, -1):
        for e in range(matrix.indptr[i], matrix.indptr[i + 1]):
            j = matrix.indices[e]
            start[j] -= 1
            out.indices[start[j]], out.data[start[j]] = i, matrix.data[e]
