"""Makes a program smaller and gives it an interior (Andersen and Andersen, 1995).

Rows that are empty, redundant, forcing, or hold one column go, and so do equalities of two columns. Columns
that are fixed, pushed to a bound, or the slack of one row go. A column with a quadratic term goes only when
it is fixed. No coefficient is dropped for being small.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.convex.postsolve import (
    DOUBLETON_ROW,
    FIXED_COLUMN,
    FORCING_ROW,
    SINGLETON_ROW,
    SLACK_COLUMN,
    Log,
)
from copt.kernels.convex.program import Program, Stacked
from copt.kernels.csr import Csr
from copt.kernels.jit import inner, kernel
from copt.kernels.scalars import as_int

ROUNDING = 1e-13  # a sum this small beside its terms has cancelled
CONFLICT = 1e-9  # limits that cross by more than this, relatively, contradict each other
PASSES = 30
GONE, SETTLED, CHANGED = range(3)  # the states of an item
STEPS, POOL_END, DOUBT = range(3)  # the entries of `Reduction.tally`


class Reduction(NamedTuple):
    """The program so far, over items: column j is item j and row i is item n + i."""

    n: int
    row: np.ndarray  # of each entry of A, as an item
    column: np.ndarray
    value: np.ndarray  # zero once the entry has gone
    pool: np.ndarray  # the entries of column j are pool[begin[j]:end[j]]; those of row i, begin[i]:end[i]
    begin: np.ndarray
    end: np.ndarray
    length: np.ndarray  # how many of each item's entries are left
    state: np.ndarray
    curved: np.ndarray  # whether a column has a quadratic term
    low: np.ndarray
    high: np.ndarray
    cost: np.ndarray  # the last is the constant
    tally: np.ndarray


@inner
def _minus(a: float, b: float) -> float:
    """a - b, exactly zero where only rounding is left."""
    return 0.0 if abs(a - b) < ROUNDING * abs(b) else a - b


@inner
def _divided(low: float, high: float, a: float) -> tuple[float, float]:
    """The interval of x in which a x lies between low and high."""
    return (low / a, high / a) if a > 0 else (high / a, low / a)


@inner
def _record(log: Log, tally: np.ndarray, kind: int, i: int, j: int, k: int) -> int:
    r = tally[STEPS] = tally[STEPS] + 1
    step = log.steps[r]
    step[0], step[1], step[2], step[3], step[4] = kind, i, j, k, log.steps[r - 1, 4]
    return r


@inner
def _save(log: Log, r: int, index: int, value: float) -> None:
    log.saved_index[log.steps[r, 4]], log.saved_value[log.steps[r, 4]] = index, value
    log.steps[r, 4] += 1


@inner
def _drop_row(now: Reduction, i: int) -> None:
    now.state[i] = GONE
    for e in range(now.begin[i], now.end[i]):
        if now.value[e] != 0:
            now.value[e] = 0.0
            now.length[now.column[e]] -= 1
            now.state[now.column[e]] = CHANGED


@inner
def _bound_by_row(now: Reduction, numbers: np.ndarray, j: int, a: float, low: float, high: float) -> None:
    """Imposes low <= a x[j] <= high as bounds, and notes in `numbers` which of them that tightened."""
    low, high = _divided(low, high, a)
    numbers[0], numbers[1], numbers[2] = a, low > now.low[j], high < now.high[j]
    low, high = max(low, now.low[j]), min(high, now.high[j])
    if low - high > CONFLICT * max(1.0, abs(low)):
        now.tally[DOUBT] = 1
    if low > high or _minus(low, high) == 0:
        low = high = high if numbers[1] else low
    now.low[j], now.high[j], now.state[j] = low, high, CHANGED
    for p in range(now.begin[j], now.end[j]):
        if now.value[now.pool[p]] != 0:
            now.state[now.row[now.pool[p]]] = CHANGED


@inner
def _take_out(now: Reduction, log: Log, r: int, j: int, x: float) -> None:
    """Moves column j's terms, at the value x, into the limits and the constant, and saves the column."""
    now.state[j] = GONE
    now.cost[now.n] += now.cost[j] * x
    for p in range(now.begin[j], now.end[j]):
        e = now.pool[p]
        if now.value[e] != 0:
            i, term = now.row[e], now.value[e] * x
            _save(log, r, i - now.n, now.value[e])
            now.low[i], now.high[i] = _minus(now.low[i], term), _minus(now.high[i], term)
            now.length[i] -= 1
            now.state[i], now.value[e] = CHANGED, 0.0


@inner
def _fix(now: Reduction, log: Log, j: int, x: float) -> None:
    r = _record(log, now.tally, as_int(FIXED_COLUMN), j, j, j)
    log.numbers[r, 0], log.value[j] = now.cost[j], x
    _take_out(now, log, r, j, x)


@inner
def _substitute(now: Reduction, log: Log, i: int, kept: int, other: int, entry_in_row: np.ndarray) -> None:
    """Uses the equality i, of the entries `kept` and `other`, to write the second's column k as the first's."""
    j, k, a, pivot, b = now.column[kept], now.column[other], now.value[kept], now.value[other], now.low[i]
    j, k = as_int(j), as_int(k)
    _drop_row(now, i)
    r = _record(log, now.tally, as_int(DOUBLETON_ROW), i - now.n, j, k)
    log.numbers[r, 3], log.numbers[r, 4], log.numbers[r, 5] = pivot, now.cost[k], b
    least, most = _divided(now.low[k], now.high[k], 1 / pivot)
    _bound_by_row(now, log.numbers[r], j, a, _minus(b, most), _minus(b, least))
    now.cost[j] = _minus(now.cost[j], now.cost[k] * a / pivot)
    _take_out(now, log, r, k, b / pivot)

    # Column j is listed afresh at the end of the pool, and takes over k's places in the rows that it lacked.
    first = end = now.tally[POOL_END]
    for p in range(now.begin[j], now.end[j]):
        if now.value[now.pool[p]] != 0:
            now.pool[end] = entry_in_row[now.row[now.pool[p]]] = now.pool[p]
            end += 1
    p = now.begin[k]
    for t in range(log.steps[r - 1, 4], log.steps[r, 4]):
        row = now.n + log.saved_index[t]
        e = entry_in_row[row]
        if e < 0 or now.column[e] != j or now.value[e] == 0:
            while now.row[now.pool[p]] != row:
                p += 1
            e = now.pool[end] = now.pool[p]
            now.column[e] = j
            end += 1
        was_there = now.value[e] != 0
        now.value[e] = _minus(now.value[e], log.saved_value[t] * a / pivot)
        change = int(now.value[e] != 0) - int(was_there)
        now.length[row] += change
        now.length[j] += change
    now.begin[j], now.end[j], now.tally[POOL_END] = first, end, end


@inner
def _force(now: Reduction, log: Log, i: int, side: float) -> None:
    """Fixes every column of a row that can only just reach its lower limit (side +1) or its upper (-1)."""
    r = _record(log, now.tally, as_int(FORCING_ROW), i - now.n, i, i)
    log.numbers[r, 0] = side
    for e in range(now.begin[i], now.end[i]):
        if now.value[e] != 0:
            _save(log, r, as_int(now.column[e]), now.value[e])
    _drop_row(now, i)
    for p in range(log.steps[r - 1, 4], log.steps[r, 4]):
        j = as_int(log.saved_index[p])
        _fix(now, log, j, now.high[j] if side * log.saved_value[p] > 0 else now.low[j])


@inner
def _reduce_rows(now: Reduction, log: Log, entry_in_row: np.ndarray) -> None:
    value, column, low, high = now.value, now.column, now.low, now.high
    for i in range(now.n, len(low)):
        if now.state[i] != CHANGED:
            continue
        now.state[i] = SETTLED
        least = most = least_size = most_size = 0.0
        last = before_last = 0
        for e in range(now.begin[i], now.end[i]):
            if value[e] != 0:
                at_low, at_high = value[e] * low[column[e]], value[e] * high[column[e]]
                least, least_size = least + min(at_low, at_high), least_size + abs(min(at_low, at_high))
                most, most_size = most + max(at_low, at_high), most_size + abs(max(at_low, at_high))
                before_last, last = last, e
        if least - high[i] > CONFLICT * (1 + least_size) or low[i] - most > CONFLICT * (1 + most_size):
            now.tally[DOUBT] = 1
        elif now.length[i] == 0 or (least >= low[i] and most <= high[i]):
            _drop_row(now, i)
        elif now.length[i] == 1:
            j, a = as_int(column[last]), value[last]
            _drop_row(now, i)
            r = _record(log, now.tally, as_int(SINGLETON_ROW), i - now.n, j, j)
            _bound_by_row(now, log.numbers[r], j, a, low[i], high[i])
        elif least > -np.inf and high[i] - least <= ROUNDING * least_size:
            _force(now, log, i, np.float64(-1.0))
        elif most < np.inf and most - low[i] <= ROUNDING * most_size:
            _force(now, log, i, np.float64(1.0))
        elif now.length[i] == 2 and low[i] == high[i]:
            # The shorter column goes, if its coefficient makes a safe pivot.
            if now.length[column[last]] > now.length[column[before_last]]:
                last, before_last = before_last, last
            if now.curved[column[last]] or abs(value[last]) < 1e-3 * abs(value[before_last]):
                last, before_last = before_last, last
            room = (
                len(now.pool)
                - now.tally[POOL_END]
                - now.length[column[last]]
                - now.length[column[before_last]]
            )
            if (
                room > 0
                and not now.curved[column[last]]
                and abs(value[last]) >= 1e-3 * abs(value[before_last])
            ):
                _substitute(now, log, i, before_last, last, entry_in_row)
        elif low[i] < high[i]:  # a limit that cannot be passed need not be kept
            if least >= low[i] > -np.inf:
                low[i] = -np.inf
            if most <= high[i] < np.inf:
                high[i] = np.inf


@inner
def _absorb_slack(now: Reduction, log: Log, j: int, entry: int) -> None:
    """Takes a column that is only in one row into that row's limits, and its cost into the other columns'."""
    i, a = as_int(now.row[entry]), now.value[entry]
    price = now.cost[j] / a
    r = _record(log, now.tally, as_int(SLACK_COLUMN), i - now.n, j, j)
    numbers = log.numbers[r]
    numbers[0], numbers[1], numbers[2], numbers[3] = a, now.cost[j], now.low[i], now.high[i]
    numbers[4], numbers[5] = now.low[j], now.high[j]
    now.value[entry], now.state[j], now.state[i] = 0.0, GONE, CHANGED
    now.length[i] -= 1
    for e in range(now.begin[i], now.end[i]):
        if now.value[e] != 0:
            k = as_int(now.column[e])
            _save(log, r, k, now.value[e])
            now.cost[k], now.state[k] = _minus(now.cost[k], price * now.value[e]), CHANGED
    if price:
        now.cost[now.n] += price * now.low[i]
    at_low, at_high = a * now.low[j], a * now.high[j]
    now.low[i], now.high[i] = (
        _minus(now.low[i], max(at_low, at_high)),
        _minus(now.high[i], min(at_low, at_high)),
    )


@inner
def _reduce_columns(now: Reduction, log: Log, thorough: bool) -> None:
    value, low, high = now.value, now.low, now.high
    for j in range(now.n):
        if now.state[j] != CHANGED:
            continue
        now.state[j] = SETTLED
        if low[j] == high[j]:
            _fix(now, log, j, low[j])
            continue
        if now.curved[j] or not thorough:
            continue
        may_fall = may_rise = True
        entry, cost = 0, now.cost[j]
        for p in range(now.begin[j], now.end[j]):
            if value[now.pool[p]] != 0:
                entry = as_int(now.pool[p])
                below, above = low[now.row[entry]] > -np.inf, high[now.row[entry]] < np.inf
                may_fall &= not (below if value[entry] > 0 else above)
                may_rise &= not (above if value[entry] > 0 else below)
                if not (may_fall or may_rise):
                    break
        if (cost > 0 and may_fall) or (cost < 0 and may_rise):
            x = low[j] if cost > 0 else high[j]
            if abs(x) < np.inf:
                _fix(now, log, j, x)
            else:
                now.tally[DOUBT] = 1
        elif cost == 0 and now.length[j] == 0:
            _fix(now, log, j, min(max(0.0, low[j]), high[j]))
        elif cost == 0 and ((may_fall and low[j] > -1e6) or (may_rise and high[j] < 1e6)):
            _fix(now, log, j, low[j] if may_fall and low[j] > -1e6 else high[j])
        elif now.length[j] == 1:
            i = now.row[entry]
            if (cost > 0 and low[j] == -np.inf) or (cost < 0 and high[j] == np.inf):
                low[i] = high[i] = low[i] if cost * value[entry] > 0 else high[i]  # only the row stops it
            # The log has room for a third of its length beyond what removed entries and substitutions need.
            has_room = log.steps[now.tally[STEPS], 4] + now.length[i] < len(log.saved_index) // 3
            if has_room and (low[i] == high[i] or (cost == 0 and now.length[i] <= 20)):
                _absorb_slack(now, log, j, entry)


@kernel
def _begin(program: Program) -> Reduction:
    A, n, m = program.A, len(program.q), len(program.lower)
    entries = len(A.data)
    links, table = np.empty((2, entries), np.int32), np.zeros((5, n + m), np.int32)
    row, column, begin, end, count = links[0], links[1], table[0], table[1], table[2]
    value, pool = np.empty(entries), np.empty(3 * entries + 100, np.int32)
    low, high, cost = np.empty(n + m), np.empty(n + m), np.empty(n + 1)
    for i in range(m):
        low[n + i], high[n + i], table[3, n + i] = program.lower[i], program.upper[i], CHANGED
        begin[n + i], end[n + i] = A.indptr[i], A.indptr[i + 1]
        live = 0
        for e in range(A.indptr[i], A.indptr[i + 1]):
            j, a = A.indices[e], A.data[e]
            row[e], column[e], value[e] = n + i, j, a
            count[j] += int(a != 0)
            live += int(a != 0)
        count[n + i] = live
    total = 0
    for j in range(n):
        low[j], high[j], cost[j], table[3, j] = program.lb[j], program.ub[j], program.q[j], CHANGED
        table[4, j] = program.P.indptr[j + 1] > program.P.indptr[j]
        begin[j] = end[j] = total
        total += count[j]
    cost[n] = program.constant
    for e in range(entries):
        if value[e] != 0:
            pool[end[column[e]]] = e
            end[column[e]] += 1
    tally = np.zeros(3, np.int64)
    tally[POOL_END] = total
    return Reduction(
        n, row, column, value, pool, begin, end, count, table[3], table[4], low, high, cost, tally
    )


@kernel
def _stack(now: Reduction, P: Csr, fixed: np.ndarray) -> tuple[Stacked, np.ndarray]:
    """What is left, and the original item of each of its items."""
    kept, renumbered = np.empty(len(now.low), np.int32), np.empty(len(now.low), np.int32)
    n = size = 0
    for i in range(len(kept)):
        if now.state[i] != GONE:
            kept[size], renumbered[i] = i, size
            size += 1
            n += i < now.n
    room = len(now.value) + len(P.data) // 2 + n
    indptr, indices, data = np.zeros(size + 1, np.int32), np.empty(room, np.int32), np.empty(room)
    q, low, high = np.empty(n), np.empty(size), np.empty(size)
    constant = now.cost[now.n]
    for j in range(now.n):
        if now.state[j] == GONE:
            for p in range(P.indptr[j], P.indptr[j + 1]):
                constant += 0.5 * fixed[j] * P.data[p] * fixed[P.indices[p]]
    end = 0
    for k in range(size):
        i = kept[k]
        low[k], high[k] = now.low[i], now.high[i]
        if k < n:
            q[k] = now.cost[i]
            for p in range(P.indptr[i], P.indptr[i + 1]):
                j = P.indices[p]
                if now.state[j] == GONE:
                    q[k] += P.data[p] * fixed[j]
                elif j <= i:
                    indices[end], data[end] = renumbered[j], P.data[p]
                    end += 1
                elif n == now.n:  # no column further on has been fixed
                    break
        else:
            for e in range(now.begin[i], now.end[i]):
                if now.value[e] != 0:
                    p, j = end, renumbered[now.column[e]]
                    while p > indptr[k] and indices[p - 1] > j:  # substitution puts columns out of order
                        indices[p], data[p] = indices[p - 1], data[p - 1]
                        p -= 1
                    indices[p], data[p] = j, now.value[e]
                    end += 1
        indptr[k + 1] = end
    return Stacked(Csr(indptr, indices[:end], data[:end], size), q, constant, low, high), kept[:size]


@kernel
def presolve(program: Program, thorough: bool) -> tuple[Stacked, Log, bool]:
    """The smaller program, the log for postsolve, and whether the program looks infeasible or unbounded.

    Unless `thorough`, only fixed columns and free rows go.
    """
    now = _begin(program)
    size, room = len(now.low), 6 * len(now.value) + 300
    steps, numbers = np.empty((size + 1, 5), np.int32), np.empty((size + 1, 6))
    steps[0, 4] = 0
    entry_in_row = np.empty(size, np.int32)
    log = Log(steps, numbers, np.empty(room, np.int32), np.empty(room), np.zeros(now.n), entry_in_row)
    for i in range(size):
        entry_in_row[i] = -1
    for _ in range(PASSES):
        before = now.tally[STEPS]
        if thorough:
            _reduce_rows(now, log, entry_in_row)
        _reduce_columns(now, log, thorough)
        if now.tally[STEPS] == before or now.tally[DOUBT]:
            break
    for i in range(now.n, size):
        if now.state[i] != GONE and now.low[i] == -np.inf and now.high[i] == np.inf:
            _drop_row(now, i)
    stacked, kept = _stack(now, program.P, log.value)
    log = Log(steps[: now.tally[STEPS] + 1], numbers, log.saved_index, log.saved_value, log.value, kept)
    return stacked, log, now.tally[DOUBT] != 0
