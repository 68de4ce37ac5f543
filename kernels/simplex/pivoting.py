"""The pushes of crossover (Megiddo, 1991; Bixby and Saltzman, 1994), and the primal and dual simplex methods.

Each runs until it is DONE, the factors are STALE, or the work reaches `pause`, and can then be called again.
A value that strays within its tolerance is put back when it pivots. That perturbs the problem slightly, so
the caller computes values and prices afresh between these phases.
"""

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.simplex import factor as lu
from copt.kernels.simplex.factor import WORK, Factor, as_int
from copt.kernels.simplex.tableau import (
    FALL,
    RISE,
    Line,
    Tableau,
    dual_ratio_test,
    exchange,
    find_column,
    find_eta,
    find_row,
    find_spike,
    freedom_at,
    is_attractive,
    move,
    primal_ratio_test,
)

DONE, PAUSED, STALE, NO_PIVOT = range(4)
_PUSH_PIVOT = 1e-6  # the smallest pivots
_SIMPLEX_PIVOT = 1e-9


@loop
def push_duals(t: Tableau, f: Factor, queue: np.ndarray, cursor: np.ndarray, pause: int) -> int:
    """Brings the reduced cost of each basic variable in `queue` to zero, or else makes it nonbasic."""
    d = t.dual.value
    while cursor[0] < len(queue):
        if f.counts[WORK] >= pause:
            return PAUSED
        j = queue[cursor[0]]
        cursor[0] += 1
        if f.slot[j] < 0 or d[j] == 0:
            continue
        row, sign = find_row(t, f, j), np.sign(d[j])
        place, step = dual_ratio_test(t, row, sign, abs(d[j]), _PUSH_PIVOT)
        move(d, row, sign * step)
        d[j] -= sign * step
        if place >= 0:
            entering = as_int(row.variable[place])
            lu.clear(f.vector, find_spike(t.columns, f, entering))
            if not exchange(t, f, entering, j, row.entry[place]):
                return STALE
    return DONE


@inner
def _move_to(t: Tableau, j: int, column: Line, target: float, least: float) -> int:
    """Moves nonbasic variable j toward `target`, and returns the place in its column of what blocks it.

    Returns -1 if it gets there, and -2, with nothing moved, if nothing blocks an infinite move.
    """
    v = t.primal.value
    sign = 1.0 if target > v[j] else -1.0
    place, step = primal_ratio_test(t, column, sign, abs(target - v[j]), least)
    if step == np.inf:
        return -2
    move(v, column, sign * step)
    v[j] = target if place < 0 else v[j] + sign * step
    t.freedom[j] = freedom_at(v[j], t.lower[j], t.upper[j])
    if place >= 0:
        blocking = column.variable[place]
        v[blocking] = t.lower[blocking] if sign * column.entry[place] > 0 else t.upper[blocking]
    return place


@loop
def push_primals(t: Tableau, f: Factor, queue: np.ndarray, cursor: np.ndarray, pause: int) -> int:
    """Brings each nonbasic variable in `queue` to its nearer bound, or else makes it basic."""
    v, least = t.primal.value, _PUSH_PIVOT
    while cursor[0] < len(queue):
        if f.counts[WORK] >= pause:
            return PAUSED
        j = queue[cursor[0]]
        cursor[0] += 1
        if t.freedom[j] != RISE + FALL:
            continue
        column = find_column(t, f, j)
        target = t.lower[j] if v[j] - t.lower[j] <= t.upper[j] - v[j] else t.upper[j]
        # A free variable that nothing blocks either way lies along a line of optima, and is put at 0.
        for goal in (target, -target, 0.0):
            place = _move_to(t, j, column, goal, least)
            if place != -2:
                break
        if place >= 0:
            leaving = as_int(column.variable[place])
            lu.clear(f.vector, find_eta(f, leaving))
            if not exchange(t, f, j, leaving, column.entry[place]):
                return STALE
    return DONE


@inner
def _update_weights(weight: np.ndarray, line: Line, place: int, chosen: int) -> None:
    """Devex reference weights (Forrest and Goldfarb, 1992), after `chosen` pivots at `place` of its line."""
    scale = weight[chosen] / line.entry[place] ** 2
    for k in range(len(line.entry)):
        weight[line.variable[k]] = max(weight[line.variable[k]], scale * line.entry[k] ** 2)


@inner
def _place_of(line: Line, j: int) -> int:
    for k in range(len(line.variable)):
        if line.variable[k] == j:
            return k
    return -1


@loop
def dual_simplex(t: Tableau, f: Factor, weight: np.ndarray, pause: int) -> int:
    """Brings the basic variables within their bounds. No reduced cost may have the wrong sign."""
    (v, tolerance), d = t.primal, t.dual.value
    while f.counts[WORK] < pause:
        leaving, best, slots = as_int(-1), 0.0, len(f.slot_of_row) + f.counts[lu.UPDATES]
        for s in range(slots):
            j = as_int(f.basic[s])
            excess = max(t.lower[j] - v[j], v[j] - t.upper[j])
            if excess > tolerance[j] and excess * excess > best * weight[j] and f.slot[j] == s:
                leaving, best = j, excess * excess / weight[j]
        f.counts[WORK] += 2 * slots
        if leaving < 0:
            return DONE
        sign, bound = (1.0, t.upper[leaving]) if v[leaving] > t.upper[leaving] else (-1.0, t.lower[leaving])
        row = find_row(t, f, leaving)
        place, step = dual_ratio_test(t, row, sign, np.inf, _SIMPLEX_PIVOT)
        if place < 0:
            return NO_PIVOT
        entering = as_int(row.variable[place])
        column = find_column(t, f, entering)
        own = _place_of(column, leaving)
        if own < 0:
            return STALE
        move(d, row, sign * step)
        d[leaving] = -sign * step
        change = (v[leaving] - bound) / column.entry[own]
        move(v, column, change)
        v[entering], v[leaving] = v[entering] + change, bound
        weight[entering] = max(weight[leaving] / column.entry[own] ** 2, 1.0)
        _update_weights(weight, column, own, leaving)
        if not exchange(t, f, entering, leaving, row.entry[place]):
            return STALE
    return PAUSED


@loop
def primal_simplex(t: Tableau, f: Factor, weight: np.ndarray, pause: int) -> int:
    """Gives the reduced costs their right signs. A value beyond its bound is taken to be on it."""
    d, tolerance = t.dual
    while f.counts[WORK] < pause:
        entering, best = as_int(-1), 0.0
        for j in range(len(d)):
            if is_attractive(t.freedom[j], d[j], tolerance[j]) and d[j] * d[j] > best * weight[j]:
                entering, best = j, d[j] * d[j] / weight[j]
        f.counts[WORK] += len(d)
        if entering < 0:
            return DONE
        column = find_column(t, f, entering)
        target = t.upper[entering] if d[entering] < 0 else t.lower[entering]
        place = _move_to(t, entering, column, target, _SIMPLEX_PIVOT)
        if place == -2:
            return NO_PIVOT
        if place == -1:
            continue
        leaving = as_int(column.variable[place])
        row = find_row(t, f, leaving)
        step = d[entering] / column.entry[place]
        move(d, row, step)
        d[leaving] = -step
        own = _place_of(row, entering)
        if own >= 0:
            weight[leaving] = max(weight[entering] / row.entry[own] ** 2, 1.0)
            _update_weights(weight, row, own, entering)
        if not exchange(t, f, entering, leaving, column.entry[place]):
            return STALE
    return PAUSED
