"""Sequential minimal optimization on a chunk of the dual

    minimize b'Kb / 2 - t'b + epsilon sum|b|,  lower <= b <= upper,  sum(b) fixed.

With the residual r = t - Kb, raising b_i gains up_i = r_i -+ epsilon for each unit, and lowering it costs
down_i = r_i +- epsilon. A point is optimal when no up exceeds any down, and the bias lies between the two.

A bias that is penalized in the primal removes the equality. It is then one more variable, -sum(b), which is
unbounded and whose kernel is 1 with itself and 0 with all else, so that the equality holds again.

The chunk's Gram rows are computed when first needed and kept. Steps are taken on a block: the free variables
and the most violating of the rest. Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005).
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.simd import largest, load, maximum, rough_reciprocal, splat, store, tag_of, tagged
from copt.kernels.svm.gram import Centres, Points, gram_rows

# The rows of an array of variables. A block has three more.
BETA, RESIDUAL, LOWER, UPPER, DIAGONAL, UP, DOWN, START = range(8)
LANES = 8
_SHARED_WORK = 1e6  # operations
NEVER = 1e300  # the gain of a move that a bound forbids; finite, since positions are tagged onto it


class Survey(NamedTuple):
    top: float  # the largest up
    bottom: float  # the least down
    bias: float
    free: int  # the number of variables at neither a bound nor the kink


class Rows(NamedTuple):
    """Gram rows, in the order in which they were first needed."""

    values: np.ndarray  # flat
    slots: np.ndarray  # for each variable the place of its row, or -1; the last entry counts the rows


class Chunk(NamedTuple):
    variables: np.ndarray  # [5, padded width]
    members: np.ndarray  # the point of each variable
    centres: Centres  # the same points
    rows: Rows


class Block(NamedTuple):
    variables: np.ndarray  # [8, padded capacity]
    members: np.ndarray  # the position of each variable in the chunk
    rows: Rows
    keys: np.ndarray  # workspace of `select`, as is `chosen`
    chosen: np.ndarray


@inner
def _shifts(beta: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """up - r and down - r."""
    up = -epsilon if beta >= 0 else epsilon
    down = epsilon if beta <= 0 else -epsilon
    return (up if beta < upper else -NEVER), (down if beta > lower else NEVER)


@inner
def _replace_least(
    keys: np.ndarray, chosen: np.ndarray, first: int, size: int, key: float, item: int
) -> None:
    """Replaces the root of the heap that starts at `first`."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += keys[first + min(child + 1, size - 1)] < keys[first + child]
        if keys[first + child] >= key:
            break
        keys[first + at], chosen[first + at] = keys[first + child], chosen[first + child]
        at = child
    keys[first + at], chosen[first + at] = key, item


@loop
def survey(variables: np.ndarray, size: int, epsilon: float, penalized: float) -> Survey:
    """`penalized` is the sum of all b if the bias is penalized, and otherwise NaN."""
    top, bottom, free, total = -NEVER, NEVER, 0, 0.0
    for i in range(size):
        up, down = _shifts(variables[BETA, i], variables[LOWER, i], variables[UPPER, i], epsilon)
        top = max(top, variables[RESIDUAL, i] + up)
        bottom = min(bottom, variables[RESIDUAL, i] + down)
        free += up == down
        total += variables[RESIDUAL, i] + up if up == down else 0.0
    if penalized == penalized:
        return Survey(max(top, penalized), min(bottom, penalized), penalized, free)
    if free:
        return Survey(top, bottom, total / free, free)
    if top < -NEVER / 2 or bottom > NEVER / 2:
        return Survey(top, bottom, bottom if top < -NEVER / 2 else top, free)
    return Survey(top, bottom, (top + bottom) / 2, free)


@loop
def slacks(variables: np.ndarray, epsilon: float, bias: float, out: np.ndarray) -> None:
    """How far each residual may shift before its variable wants to move: 0 or less if it does already."""
    for i in range(len(out)):
        up, down = _shifts(variables[BETA, i], variables[LOWER, i], variables[UPPER, i], epsilon)
        out[i] = min(bias - variables[RESIDUAL, i] - up, variables[RESIDUAL, i] + down - bias)


@loop
def select(
    variables: np.ndarray, size: int, epsilon: float, state: Survey, keep_free: bool, extra: int,
    keys: np.ndarray, chosen: np.ndarray, members: np.ndarray,
) -> int:  # fmt: skip
    """Fills `members` and returns their number: the free variables if `keep_free`, and of the others up to
    `extra` that most want to rise and as many that most want to fall. `keys` and `chosen` hold 2 * extra."""
    jitter = (
        state.top - state.bottom
    ) * 1e-12  # equal ones are taken from all over the data, which may be sorted
    for at in range(2 * extra):
        keys[at], chosen[at] = -NEVER, -1
    count = 0
    for i in range(size):
        up, down = _shifts(variables[BETA, i], variables[LOWER, i], variables[UPPER, i], epsilon)
        if keep_free and up == down:
            members[count] = i
            count += 1
            continue
        up, down = variables[RESIDUAL, i] + up, variables[RESIDUAL, i] + down
        rising = up - state.bias > state.bias - down
        if up < state.bottom if rising else down > state.top:
            continue  # in no violating pair
        first, key = (0, up - state.bias) if rising else (extra, state.bias - down)
        key += jitter * (i * 40503 & 0xFFFF)
        if key > keys[first]:
            _replace_least(keys, chosen, first, extra, key, i)
    for at in range(2 * extra):
        if chosen[at] >= 0:
            members[count] = chosen[at]
            count += 1
    return count


@inner
def _fill_row(points: Points, chunk: Chunk, block: Block, size: int, width: int, i: int) -> None:
    """Gathers row i of the block from the chunk's row, which is computed if it is new."""
    slots, chunk_width = chunk.rows.slots, chunk.variables.shape[1]
    start = block.rows.slots[-1] * width
    block.rows.slots[i] = block.rows.slots[-1]
    block.rows.slots[-1] += 1
    for j in range(size if i < size else 0, width):
        block.rows.values[start + j] = 0.0
    if i == size:  # the penalized bias
        block.rows.values[start + i] = 1.0
        return
    member = block.members[i]
    if slots[member] < 0:
        slots[member] = slots[-1]
        slots[-1] += 1
        row = chunk.rows.values[slots[member] * chunk_width :]
        gram_rows(points, chunk.members[member : member + 1], chunk.centres, row)
    source = slots[member] * chunk_width
    for j in range(size):
        block.rows.values[start + j] = chunk.rows.values[source + block.members[j]]


@inner
def _wanted_rows(chunk: Chunk, block: Block, size: int, epsilon: float, bias: float, least: float) -> int:
    """Gives slots to the block's variables that violate by more than `least` and lack a Gram row. Lists their
    points in `block.chosen`, and returns their number."""
    v, slots, count = block.variables, chunk.rows.slots, 0
    for k in range(size):
        up, down = _shifts(v[BETA, k], v[LOWER, k], v[UPPER, k], epsilon)
        if (
            slots[block.members[k]] < 0
            and max(v[RESIDUAL, k] + up - bias, bias - v[RESIDUAL, k] - down) > least
        ):
            slots[block.members[k]] = slots[-1] + count
            block.chosen[count] = chunk.members[block.members[k]]
            count += 1
    slots[-1] += count
    return count


@inner
def _room(beta: float, bound: float, epsilon: float) -> float:
    """Where a variable moving toward `bound` must stop: there, or at the kink of epsilon |b|."""
    return 0.0 if epsilon > 0 and beta * bound < 0 else bound


@inner
def _take_steps(
    points: Points, chunk: Chunk, block: Block, size: int, width: int, epsilon: float, tol: float, limit: int
) -> int:
    """Steps on the block until its violation is at most `tol`. Returns their number."""
    v, gram, slots = block.variables, block.rows.values, block.rows.slots
    beta, residual, diagonal, up, down = v[BETA], v[RESIDUAL], v[DIAGONAL], v[UP], v[DOWN]
    flat, best = 1e-200, splat(-NEVER, LANES)
    for k in range(width):
        up[k], down[k] = _shifts(beta[k], v[LOWER, k], v[UPPER, k], epsilon)
        flat = max(flat, 1e-14 * diagonal[k])  # the least curvature that rounding leaves any meaning
    for k in range(0, width, LANES):
        best = maximum(tagged(load(residual, k, LANES) + load(up, k, LANES), k), best)
    for steps in range(limit):
        i = tag_of(largest(best))
        top = residual[i] + up[i]
        if top < -NEVER / 2:
            return steps
        if slots[i] < 0:
            _fill_row(points, chunk, block, size, width, i)
        row_i, own = slots[i] * width, diagonal[i]
        best = widest = splat(0.0, LANES)
        for k in range(0, width, LANES):
            slope = maximum(top - load(residual, k, LANES) - load(down, k, LANES), 0.0)
            curvature = maximum(load(diagonal, k, LANES) + own - load(gram, row_i + k, LANES) * 2.0, flat)
            widest = maximum(slope, widest)
            best = maximum(tagged(slope * rough_reciprocal(curvature) * slope, k), best)
        j = tag_of(largest(best))
        slope_j = top - residual[j] - down[j]
        if not (largest(widest) > tol and slope_j > 0):
            return steps
        if slots[j] < 0:
            _fill_row(points, chunk, block, size, width, j)
        row_j = slots[j] * width
        stop_i, stop_j = _room(beta[i], v[UPPER, i], epsilon), _room(beta[j], v[LOWER, j], epsilon)
        room_i, room_j = stop_i - beta[i], beta[j] - stop_j
        step = min(slope_j / max(own + diagonal[j] - 2 * gram[row_i + j], flat), min(room_i, room_j))
        nearly = step * (1 + 1e-13)  # rounding must not leave a variable a hair from its bound
        beta[i] = stop_i if nearly >= room_i else beta[i] + step
        beta[j] = stop_j if nearly >= room_j else beta[j] - step
        up[i], down[i] = _shifts(beta[i], v[LOWER, i], v[UPPER, i], epsilon)
        up[j], down[j] = _shifts(beta[j], v[LOWER, j], v[UPPER, j], epsilon)
        best = splat(-NEVER, LANES)
        for k in range(0, width, LANES):
            moved = (
                load(residual, k, LANES)
                - (load(gram, row_i + k, LANES) - load(gram, row_j + k, LANES)) * step
            )
            store(residual, k, moved)
            best = maximum(tagged(moved + load(up, k, LANES), k), best)
    return limit


@inner
def _load_block(chunk: Chunk, block: Block, size: int, width: int) -> None:
    v = block.variables
    for field in range(UP):
        for k in range(size):
            v[field, k] = chunk.variables[field, block.members[k]]
        for k in range(size, width):
            v[field, k] = 0.0
    for k in range(width):
        v[START, k] = v[BETA, k]
        block.rows.slots[k] = -1
    block.rows.slots[-1] = 0


@inner
def _store_block(chunk: Chunk, block: Block, size: int) -> int:
    """Brings the chunk up to date with the block's changes, and returns their number."""
    residual, width, changed = chunk.variables[RESIDUAL], chunk.variables.shape[1], 0
    for k in range(size):
        change = block.variables[BETA, k] - block.variables[START, k]
        if change != 0:
            changed += 1
            chunk.variables[BETA, block.members[k]] = block.variables[BETA, k]
            row = chunk.rows.slots[block.members[k]] * width
            for j in range(0, width, 16):
                store(residual, j, load(residual, j, 16) - load(chunk.rows.values, row + j, 16) * change)
    return changed


@loop
def solve_chunk(
    points: Points, chunk: Chunk, block: Block, epsilon: float, bias: float, tol: float, budget: float,
    row_cost: float,
) -> tuple[int, bool, int]:  # fmt: skip
    """Improves the chunk until its violation is at most `tol`, nothing moves, or about `budget` operations
    are spent. `bias` is the sum of all b if it is penalized, else NaN.

    Returns the steps taken, whether there is more to do, and a number of Gram rows that are worth several
    threads. The caller computes those, of the points `block.chosen`, into the last slots.
    """
    size, slots, steps = len(chunk.members), chunk.rows.slots, 0
    while budget > 0:
        state = survey(chunk.variables, size, epsilon, bias)
        violation = state.top - state.bottom
        if not violation > tol:
            return steps, False, 0
        extra = min(24 + state.free // 8 + size // 100, size)
        count = select(
            chunk.variables, size, epsilon, state, size > 0, extra, block.keys, block.chosen, block.members
        )
        aim, limit = max(0.9 * tol, 0.1 * violation), 10 * count + 5 * size
        width = (count + LANES) // LANES * LANES
        _load_block(chunk, block, count, width)
        v, known = block.variables, slots[-1]
        if bias == bias:
            v[RESIDUAL, count], v[LOWER, count], v[UPPER, count], v[DIAGONAL, count] = (
                bias,
                -NEVER,
                NEVER,
                1.0,
            )
        # The worst violators will nearly all move, and rows computed together share each panel of centres.
        wanted = _wanted_rows(chunk, block, count, epsilon, state.bias, 0.2 * violation)
        if wanted * row_cost > _SHARED_WORK:
            return steps, True, wanted
        gram_rows(
            points,
            block.chosen[:wanted],
            chunk.centres,
            chunk.rows.values[known * chunk.variables.shape[1] :],
        )
        taken = _take_steps(points, chunk, block, count, width, epsilon, aim, limit)
        changed = _store_block(chunk, block, count)
        bias -= v[BETA, count]
        steps += taken
        if changed == 0:
            return steps, False, 0
        budget -= taken * (width + 100) + (changed + 10) * size + (slots[-1] - known) * row_cost
    return steps, True, 0
