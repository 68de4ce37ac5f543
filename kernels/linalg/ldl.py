"""The numeric LDL' factorization without pivoting, and solves with it.

It exists in any order for a quasi-definite matrix. Thin columns are eliminated right-looking, and panels
left-looking.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.intrinsics import atomic_load, atomic_store, yield_core
from copt.kernels.jit import inner, kernel, loop, vector_inner
from copt.kernels.linalg.panel import (
    TILE_COLUMNS,
    TILE_ROWS,
    backward_panel,
    factor_panel,
    forward_panel,
    reciprocal_pivot,
    subtract_outer,
)
from copt.kernels.linalg.schedule import ABANDONED, DISMISSED, ISSUED, Schedule, draw_ticket, plan
from copt.kernels.linalg.symbolic import Layout, Panels, Thin
from copt.kernels.scalars import as_int


class Scratch(NamedTuple):
    """The workspace of one thread."""

    places: np.ndarray
    numbers: np.ndarray


class Factor(NamedTuple):
    layout: Layout
    schedule: Schedule
    entries: np.ndarray  # of the matrix's lower triangle
    values: np.ndarray  # L, as `layout` places it
    pivots: np.ndarray  # three rows, by column: D, its inverse (zero for a dropped pivot), and the floors
    permuted: np.ndarray  # the vector being solved for
    scratch: Scratch


@kernel
def new_scratch(panels: Panels) -> Scratch:
    widest = tallest = 0
    for s in range(len(panels.height)):
        widest, tallest = max(widest, panels.first[s + 1] - panels.first[s]), max(tallest, panels.height[s])
    return Scratch(
        np.empty(panels.first[-1] + tallest, np.int32),
        np.empty((widest + tallest + TILE_ROWS) * (widest + TILE_COLUMNS)),
    )


def new_factor(layout: Layout, entries: np.ndarray) -> Factor:
    n, panels = len(layout.order), layout.panels
    values = np.empty(int(panels.address[-1]) + TILE_ROWS)
    return Factor(layout, plan(panels), entries, values, np.zeros((3, n)), np.empty(n), new_scratch(panels))


@inner
def _fill(factor: Factor, part: int) -> None:
    """Puts a part of the matrix in its place. The diagonal to add waits in the row of the pivots."""
    layout, values, entries = factor.layout, factor.values, factor.entries
    begin, end = layout.fills[part], layout.fills[part + 1]
    block = values[begin[0] : end[0]]
    for p in range(len(block)):
        block[p] = 0.0
    for run in range(begin[1], end[1]):
        for p in range(layout.runs[run, 0], layout.runs[run, 1]):
            values[layout.entry_address[p]] = entries[p]
    for k in range(begin[2], end[2]):
        values[layout.pivot_address[k]] += factor.pivots[0, k]


@vector_inner
def _eliminate_thin(thin: Thin, values: np.ndarray, pivots: np.ndarray) -> None:
    """Thin columns are so short that loop overhead rules, so here and in the solves entries go two at a time."""
    start, targets = thin.start, thin.targets
    d, inverse, floor = pivots[0], pivots[1], pivots[2]
    columns = len(start) - 1
    entries = values[columns:]
    t = 0
    for j in range(columns):
        d[j] = values[j]
        scale = inverse[j] = reciprocal_pivot(values[j], floor[j])
        first, end = as_int(start[j]), start[j + 1]
        a = first
        while a + 2 <= end:
            upper, lower = entries[a], entries[a + 1]
            scaled_upper, scaled_lower = entries[a], entries[a + 1] = upper * scale, lower * scale
            b, below = first, t + a - first + 1
            while b < a:
                left, right = entries[b], entries[b + 1]
                values[targets[t]] -= upper * left
                values[targets[t + 1]] -= upper * right
                values[targets[below]] -= lower * left
                values[targets[below + 1]] -= lower * right
                b, t, below = b + 2, t + 2, below + 2
            values[targets[t]] -= upper * scaled_upper
            values[targets[below]] -= lower * scaled_upper
            values[targets[below + 1]] -= lower * scaled_lower
            a, t = a + 2, below + 2
        if a < end:
            last = entries[a]
            entries[a] = last * scale
            while first < a:
                values[targets[t]] -= last * entries[first]
                values[targets[t + 1]] -= last * entries[first + 1]
                first, t = first + 2, t + 2
            values[targets[t]] -= last * (last * scale)
            t += 1


@inner
def _work_on_panels(factor: Factor, scratch: Scratch) -> None:
    """Does tasks until no ticket is left."""
    first, start, height, rows, address, _, diagonal, update_start, updates = factor.layout.panels
    schedule, values, pivots = factor.schedule, factor.values, factor.pivots
    d, inverse, floor = pivots[0], pivots[1], pivots[2]
    place_of_row, places = scratch.places, scratch.places[len(d) :]
    while True:
        ticket = draw_ticket(schedule.control)
        if ticket < 0:
            return
        task, issued = ticket % len(schedule.begin), atomic_load(schedule.control, ISSUED)
        for s in range(schedule.begin[task], schedule.end[task]):
            if len(factor.layout.fills) > 2:
                _fill(factor, s + 1)
            panel, ld = values[address[s] :], start[s + 1] - start[s]
            for i in range(height[s]):
                place_of_row[rows[start[s] + i]] = i
            for u in range(update_start[s], update_start[s + 1]):
                source, skip, n = updates[u, 0], updates[u, 1], as_int(updates[u, 2])
                while atomic_load(schedule.done, source) != issued:
                    yield_core()
                if atomic_load(schedule.control, ABANDONED):
                    break
                a, lda = values[address[source] + skip :], start[source + 1] - start[source]
                own_rows, m = rows[start[source] + skip :], height[source] - skip
                for i in range(m):
                    places[i] = place_of_row[own_rows[i]]
                subtract_outer(
                    panel, ld, a, lda, places[:m], n, d[first[source] : first[source + 1]], scratch.numbers
                )
            j, end = first[s], first[s + 1]
            factor_panel(
                panel, ld, places[: height[s]], diagonal[s], d[j:end], inverse[j:], floor[j:], scratch.numbers
            )
            atomic_store(schedule.done, s, issued)


@loop
def factorize(factor: Factor, diagonal: np.ndarray, floor: np.ndarray) -> None:
    """Factors the matrix of the factor's `entries`, plus `diagonal`.

    The pivot of node i is dropped (as if infinite) unless it has the sign of floor[i] and is as large; a
    floor of zero accepts either sign. Threads that are in `assist` share the work.
    """
    layout, schedule, values = factor.layout, factor.schedule, factor.values
    for k in range(len(diagonal)):
        factor.pivots[0, k], factor.pivots[2, k] = diagonal[layout.order[k]], floor[layout.order[k]]
    _fill(factor, as_int(0))
    _eliminate_thin(layout.thin, values, factor.pivots)
    issued = schedule.control[ISSUED] + len(schedule.begin)
    atomic_store(schedule.control, ISSUED, issued)
    _work_on_panels(factor, factor.scratch)
    for task in range(len(schedule.end)):
        while atomic_load(schedule.done, schedule.end[task] - 1) != issued:
            yield_core()


@loop
def assist(factor: Factor, scratch: Scratch) -> None:
    """Helps with every factorization of `factor` on another thread, until dismissed."""
    while not atomic_load(factor.schedule.control, DISMISSED):
        _work_on_panels(factor, scratch)
        yield_core()


@vector_inner
def _forward_thin(thin: Thin, entries: np.ndarray, x: np.ndarray) -> None:
    start, row, e = thin.start, thin.row, 0
    for j in range(len(start) - 1):
        known, end = x[j], start[j + 1]
        while e + 2 <= end:
            x[row[e]] -= entries[e] * known
            x[row[e + 1]] -= entries[e + 1] * known
            e += 2
        if e < end:
            x[row[e]] -= entries[e] * known
            e += 1


@inner
def _backward_thin(
    thin: Thin,
    entries: np.ndarray,
    inverse: np.ndarray,
    order: np.ndarray,
    x: np.ndarray,
    solution: np.ndarray,
) -> None:
    start, row, e = thin.start, thin.row, len(thin.row)
    for j in range(len(start) - 2, -1, -1):
        total, first = x[j] * inverse[j], start[j]
        while e - 2 >= first:
            e -= 2
            total -= entries[e + 1] * x[row[e + 1]] + entries[e] * x[row[e]]
        if e > first:
            e -= 1
            total -= entries[e] * x[row[e]]
        solution[order[j]] = x[j] = total


@loop
def solve(factor: Factor, rhs: np.ndarray, solution: np.ndarray) -> None:
    """Solves L D L' solution = rhs. The two may be the same array."""
    order, thin, x, values = factor.layout.order, factor.layout.thin, factor.permuted, factor.values
    first, start, height, rows, address, _, diagonal, _, _ = factor.layout.panels
    entries, inverse = values[first[0] :], factor.pivots[1]
    for k in range(len(x)):
        x[k] = rhs[order[k]]
    _forward_thin(thin, entries, x)
    for s in range(len(height)):
        v, own_rows = factor.scratch.numbers[: height[s]], rows[start[s] :]
        for i in range(len(v)):
            v[i] = x[own_rows[i]]
        forward_panel(values[address[s] :], start[s + 1] - start[s], first[s + 1] - first[s], diagonal[s], v)
        for i in range(len(v)):
            x[own_rows[i]] = v[i]
    for k in range(first[0], len(x)):
        x[k] *= inverse[k]
    for s in range(len(height) - 1, -1, -1):
        v, own_rows, width = factor.scratch.numbers[: height[s]], rows[start[s] :], first[s + 1] - first[s]
        for i in range(len(v)):
            v[i] = x[own_rows[i]]
        backward_panel(values[address[s] :], start[s + 1] - start[s], width, diagonal[s], v)
        for i in range(width):
            solution[order[first[s] + i]] = x[first[s] + i] = v[i]
    _backward_thin(thin, entries, inverse, order, x, solution)
