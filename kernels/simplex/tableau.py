"""A linear program at a basis, and the rows, columns and ratio tests of its tableau.

Minimize cost'v with W v = 0 and lower <= v <= upper, where W = [A, -I] and v = (x, Ax). The reduced costs are
d = cost - W'y. Slacks cost nothing, so the last m are y. A nonbasic variable may lie between its bounds.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop
from copt.kernels.linalg.products import row_times
from copt.kernels.simplex import factor as lu
from copt.kernels.simplex.factor import NEGLIGIBLE, WORK, Factor, as_int

# How a nonbasic variable can move. At an optimum d >= 0 where it can rise, and d <= 0 where it can fall.
RISE, FALL = 1, 2
_MAGNIFY = 2.0**20  # keeps a small residual from being dropped as negligible
_PLACEHOLDER = 1e-300  # a sum that has cancelled, but is already listed
_NOISE = 1e-3  # of a tolerance


class Line(NamedTuple):
    """The nonzeros of a row or a column of the tableau B^-1 W."""

    variable: np.ndarray
    entry: np.ndarray


class Side(NamedTuple):
    """The primal values or the reduced costs, and by how much each may stray."""

    value: np.ndarray
    tolerance: np.ndarray


class Tableau(NamedTuple):
    columns: Csr  # W'
    rows: Csr  # W
    lower: np.ndarray
    upper: np.ndarray
    primal: Side
    dual: Side
    freedom: np.ndarray  # uint8: RISE and FALL; 0 for a basic or a fixed variable
    column: Line
    row: Line
    sums: np.ndarray  # N, zero between uses


@inner
def freedom_at(value: float, lower: float, upper: float) -> int:
    return RISE * (value < upper) + FALL * (value > lower)


@loop
def set_freedom(t: Tableau, slot: np.ndarray) -> None:
    for j in range(len(slot)):
        t.freedom[j] = 0 if slot[j] >= 0 else freedom_at(t.primal.value[j], t.lower[j], t.upper[j])


@loop
def correct_values(t: Tableau, f: Factor) -> None:
    """Moves the basic variables so that W v = 0. A second call is a step of iterative refinement."""
    v, W = t.primal.value, t.rows
    for i in range(len(f.slot_of_row)):
        lu.add(f.vector, as_int(f.slot_of_row[i]), _MAGNIFY * row_times(W, i, v))
    count = lu.solve_upper(f, lu.solve_lower(f))
    for s in f.vector.found[:count]:
        v[f.basic[s]] -= f.vector.x[s] / _MAGNIFY
    lu.clear(f.vector, count)


@loop
def correct_prices(t: Tableau, f: Factor, cost: np.ndarray) -> None:
    """Moves y so that the basic reduced costs are zero, and computes the others. A second call refines."""
    d, n = t.dual.value, len(f.slot) - len(f.slot_of_row)
    y = d[n:]
    for j in range(len(d)):
        if f.slot[j] >= 0:
            lu.add(f.vector, as_int(f.slot[j]), _MAGNIFY * (cost[j] - row_times(t.columns, j, y)))
    count = lu.solve_lower_transposed(f, lu.solve_upper_transposed(f, as_int(0)))
    for s in f.vector.found[:count]:
        y[f.row_of_slot[s]] += f.vector.x[s] / _MAGNIFY
    lu.clear(f.vector, count)
    for j in range(len(d) - 1, -1, -1):
        d[j] = 0.0 if f.slot[j] >= 0 else cost[j] - row_times(t.columns, j, y)


@inner
def find_spike(columns: Csr, f: Factor, j: int) -> int:
    for e in range(columns.indptr[j], columns.indptr[j + 1]):
        lu.add(f.vector, as_int(f.slot_of_row[columns.indices[e]]), columns.data[e])
    return lu.solve_lower(f)


@inner
def find_column(t: Tableau, f: Factor, j: int) -> Line:
    """B^-1 W_j: as v_j rises by one, each basic variable falls by its entry."""
    count = lu.solve_upper(f, find_spike(t.columns, f, j))
    for k in range(count):
        s = f.vector.found[k]
        t.column.variable[k], t.column.entry[k], f.vector.x[s] = f.basic[s], f.vector.x[s], 0.0
    return Line(t.column.variable[:count], t.column.entry[:count])


@inner
def find_eta(f: Factor, j: int) -> int:
    lu.add(f.vector, as_int(f.slot[j]), 1.0)
    return lu.solve_upper_transposed(f, as_int(f.slot[j]))


@inner
def find_row(t: Tableau, f: Factor, j: int) -> Line:
    """The row of basic variable j: as d_j falls by one, each nonbasic reduced cost falls by its entry."""
    W, sums, (variable, entry), touched = t.rows, t.sums, t.row, 0
    for s in f.vector.found[: lu.solve_lower_transposed(f, find_eta(f, j))]:
        i, weight, f.vector.x[s] = f.row_of_slot[s], f.vector.x[s], 0.0
        f.counts[WORK] += 2 * (W.indptr[i + 1] - W.indptr[i])
        for e in range(W.indptr[i], W.indptr[i + 1]):
            k = W.indices[e]
            variable[touched] = k
            touched += sums[k] == 0
            total = sums[k] + weight * W.data[e]
            sums[k] = total if total != 0 else _PLACEHOLDER
    count = 0
    for k in variable[:touched]:
        variable[count], entry[count], sums[k] = k, sums[k], 0.0
        count += (f.slot[k] < 0) & (abs(entry[count]) >= NEGLIGIBLE)
    f.counts[WORK] += 6 * touched
    return Line(variable[:count], entry[:count])


@inner
def primal_ratio_test(
    t: Tableau, column: Line, sign: float, longest: float, least: float
) -> tuple[int, float]:
    """The place in `column` of the variable that blocks a move in direction `sign`, or -1; and the step.

    Harris's two passes: of those that block within the tolerance, take the one with the largest entry.
    Entries below `least` do not block.
    """
    v, tolerance = t.primal
    reach = longest
    for k in range(len(column.entry)):
        j, rate = column.variable[k], sign * column.entry[k]
        room = v[j] - t.lower[j] if rate > 0 else t.upper[j] - v[j]
        if abs(rate) >= least and max(room, 0.0) + tolerance[j] < reach * abs(rate):
            reach = (max(room, 0.0) + tolerance[j]) / abs(rate)
    place, step = -1, longest
    for k in range(len(column.entry) if reach < longest else 0):
        j, rate = column.variable[k], sign * column.entry[k]
        room = v[j] - t.lower[j] if rate > 0 else t.upper[j] - v[j]
        if abs(rate) >= least and room <= reach * abs(rate):
            place, step, least = k, max(room, 0.0) / abs(rate), abs(rate)
    return place, step


@inner
def dual_ratio_test(t: Tableau, row: Line, sign: float, longest: float, least: float) -> tuple[int, float]:
    """Like `primal_ratio_test`, for reduced costs that fall by `sign` times their entries."""
    d, tolerance = t.dual
    reach = longest
    for k in range(len(row.entry)):
        j, rate = row.variable[k], sign * row.entry[k]
        room = max(d[j] if rate > 0 else -d[j], 0.0) + tolerance[j]
        if room < reach * abs(rate) and abs(rate) >= least and t.freedom[j] & (RISE if rate > 0 else FALL):
            reach = room / abs(rate)
    place, step = -1, longest
    for k in range(len(row.entry) if reach < longest else 0):
        j, rate = row.variable[k], sign * row.entry[k]
        room = d[j] if rate > 0 else -d[j]
        if abs(rate) >= least and room <= reach * abs(rate) and t.freedom[j] & (RISE if rate > 0 else FALL):
            place, step, least = k, max(room, 0.0) / abs(rate), abs(rate)
    return place, step


@inner
def move(values: np.ndarray, line: Line, step: float) -> None:
    for k in range(len(line.entry)):
        values[line.variable[k]] -= step * line.entry[k]


@inner
def exchange(t: Tableau, f: Factor, entering: int, leaving: int, pivot: float) -> bool:
    """As `factor.update`. The leaving variable must be at its new value."""
    t.freedom[entering], t.dual.value[entering] = 0, 0.0
    t.freedom[leaving] = freedom_at(t.primal.value[leaving], t.lower[leaving], t.upper[leaving])
    return lu.update(f, entering, leaving, pivot)


@loop
def make_complementary(t: Tableau, inside: np.ndarray) -> None:
    """Of each distance from a bound and its multiplier, sets the smaller to zero. Marks what stays `inside`."""
    v, d = t.primal.value, t.dual.value
    for j in range(len(v)):
        at_lower, at_upper = v[j] - t.lower[j] <= max(d[j], 0.0), t.upper[j] - v[j] <= max(-d[j], 0.0)
        inside[j] = not (at_lower or at_upper)
        if not inside[j]:
            v[j] = t.lower[j] if at_lower and (d[j] >= 0 or not at_upper) else t.upper[j]
        if v[j] != (t.lower[j] if d[j] > 0 else t.upper[j]):
            d[j] = 0.0


@inner
def is_attractive(freedom: int, reduced_cost: float, tolerance: float) -> bool:
    """Whether moving this variable would lower the objective."""
    return (freedom & (RISE if reduced_cost < 0 else FALL) != 0) & (abs(reduced_cost) > tolerance)


@loop
def count_faults(t: Tableau) -> tuple[int, int]:
    """How many values are out of bounds or not finite, and how many reduced costs have the wrong sign."""
    (v, primal_tolerance), (d, dual_tolerance), primal, dual = t.primal, t.dual, 0, 0
    for j in range(len(v)):
        primal += not max(t.lower[j] - v[j], v[j] - t.upper[j]) <= primal_tolerance[j]
        dual += is_attractive(t.freedom[j], d[j], dual_tolerance[j])
    return primal, dual


@loop
def remove_noise(t: Tableau) -> None:
    """Puts on its bound what is beyond it or all but on it, and likewise each reduced cost at zero."""
    (v, primal_tolerance), (d, dual_tolerance) = t.primal, t.dual
    for j in range(len(v)):
        if v[j] - t.lower[j] <= _NOISE * primal_tolerance[j]:
            v[j] = t.lower[j]
        elif t.upper[j] - v[j] <= _NOISE * primal_tolerance[j]:
            v[j] = t.upper[j]
        elif abs(v[j]) <= NEGLIGIBLE:
            v[j] = 0.0
        if abs(d[j]) <= _NOISE * dual_tolerance[j] or is_attractive(t.freedom[j], d[j], 0.0):
            d[j] = 0.0
