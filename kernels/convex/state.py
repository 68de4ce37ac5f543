"""The arrays of the interior point method, and their residuals.

The items are v = (x, w). Each finite limit of an item, other than an equality's, is a *side* with a sign
(+1 for a lower limit), a slack s and a multiplier z. With u = (x, -y), the method drives to zero

    dual:    (Px + q - A'y, y) - pull, where an item's pull is the sum of sign z over its sides
    primal:  Ax - w
    side:    sign (v - limit) - s

and the products s z. An equality has its w fixed, and no dual residual. Vectors are rows of two tables, since
a kernel is called sooner, and compiles sooner, with few arrays.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.convex.program import Stacked
from copt.kernels.csr import Csr
from copt.kernels.intrinsics import larger
from copt.kernels.jit import kernel, vector_inner
from copt.kernels.linalg.system import add_product
from copt.kernels.scalars import as_int

# A point or a direction takes two rows of `State.items`, (u, v), and two of `State.sides`, (s, z).
POINT, STEP, TRIAL = 0, 2, 4
# Their other rows. MOVABLE is 0 for an equality and 1 otherwise.
DUAL_RESIDUAL, PRIMAL_RESIDUAL, PULL, INVERSE_THETA, RHS, SPARE, MOVABLE, UNSCALE, ITEM_ROWS = range(6, 15)
SIGN, LIMIT, SIDE_RESIDUAL, INVERSE_S, INVERSE_Z, CHANGE, SIDE_ROWS = range(6, 13)
# The columns of `State.history`: first what users see, in their units; then sizes in the scaled program.
OBJECTIVE, PRIMAL, DUAL, MU, STEP_LENGTH = range(5)
PRIMAL_STEP, PRIMAL_NORM, DUAL_NORM, X_SIZE, Y_SIZE, OBJECTIVE_SIZE, GAP = range(5, 12)
X_TOTAL, Y_TOTAL = 12, 13  # the sums of |x| and of |y|
MISMATCH = 14  # what unequal steps added to the dual residual
HISTORY_COLUMNS = 15
# The entries of `State.scalars`.
MADE = 0  # how many iterates there are
CORRECTORS = 1  # the most centrality correctors in an iteration
X_UNIT, Y_UNIT = 2, 3  # the mean s and z at the start
RHO, DELTA = 4, 5
CAREFUL = 6  # whether solves are checked and refined
TIGHTENING = 7  # by which the tolerance shrinks, once a point that met it has been turned down
LEAST_ERROR, PROGRESS_AT, SUSPECTED = 8, 9, 10
MARKS = 11  # three: the primal norm, dual norm and gap when each last fell notably
# The slots of `State.saved`; a trace keeps iterate k in slot TRACE + k.
BEST, LATEST, TRACE = range(3)


class State(NamedTuple):
    q: np.ndarray
    constant: float
    item: np.ndarray  # of each side
    items: np.ndarray
    sides: np.ndarray
    history: np.ndarray  # a row for each iterate
    scalars: np.ndarray
    saved: np.ndarray  # in each slot, u and the pull


@kernel
def new_state(program: Stacked, scale: np.ndarray, max_iter: int, correctors: int, trace: bool) -> State:
    low, high, n = program.low, program.high, len(program.q)
    items = np.zeros((ITEM_ROWS, len(low)))
    count = 0
    for i in range(len(low)):
        items[POINT + 1, i] = min(max(0.0, low[i]), high[i])
        items[MOVABLE, i], items[UNSCALE, i] = i < n or low[i] < high[i], 1 / scale[i]
        if items[MOVABLE, i]:
            count += int(low[i] > -np.inf) + int(high[i] < np.inf)
    item, sides = np.empty(count, np.int32), np.zeros((SIDE_ROWS, count))
    k = 0
    for i in range(len(low)):
        for sign in range(1, -2, -2):
            limit = low[i] if sign > 0 else high[i]
            if abs(limit) < np.inf and items[MOVABLE, i]:
                item[k], sides[SIGN, k], sides[LIMIT, k] = i, sign, limit
                k += 1
    scalars = np.zeros(MARKS + 3)
    scalars[CORRECTORS], scalars[TIGHTENING], scalars[LEAST_ERROR] = correctors, 1.0, np.inf
    history = np.empty((max_iter + 1, HISTORY_COLUMNS))
    saved = np.empty((TRACE + (max_iter + 1) * trace, 2, len(low)))
    for i in range(len(low)):
        saved[BEST, 0, i], saved[BEST, 1, i] = items[POINT + 1, i] if i < n else 0.0, 0.0
    return State(program.q, program.constant, item, items, sides, history, scalars, saved)


@vector_inner
def measure(state: State, matrix: Csr, record: np.ndarray) -> None:
    """Computes the residuals, and fills in a row of the history."""
    items, sides, item, q, n = state.items, state.sides, state.item, state.q, len(state.q)
    u, v, pull, unscale = items[POINT], items[POINT + 1], items[PULL], items[UNSCALE]
    dual, primal = items[DUAL_RESIDUAL], items[PRIMAL_RESIDUAL]
    s, z, sign, limit, side = sides[POINT], sides[POINT + 1], sides[SIGN], sides[LIMIT], sides[SIDE_RESIDUAL]
    for i in range(len(u)):
        dual[i] = pull[i] = 0.0
    add_product(matrix, as_int(0), n, u, dual)
    objective = x_size = y_size = 0.0
    for j in range(n):
        objective += u[j] * (0.5 * dual[j] + q[j])
        x_size, y_size = larger(x_size, abs(u[j])), larger(y_size, larger(abs(dual[j]), abs(q[j])))
        dual[j] += q[j]
    add_product(matrix, n, len(u), u, dual)

    # The duality gap is s'z plus what each residual, times its partner, adds to it.
    primal_norm = violation = excess = product = x_total = y_total = 0.0
    for i in range(n, len(u)):
        primal[i], dual[i] = dual[i] - v[i], -u[i] * items[MOVABLE, i]
    for i in range(n, len(u)):
        primal_norm, violation = (
            larger(primal_norm, abs(primal[i])),
            larger(violation, abs(primal[i]) * unscale[i]),
        )
        x_size, y_size = larger(x_size, abs(v[i])), larger(y_size, abs(u[i]))
        excess, y_total = excess - u[i] * primal[i], y_total + abs(u[i])
    for k in range(len(s)):
        pull[item[k]] += sign[k] * z[k]
        side[k] = sign[k] * (v[item[k]] - limit[k]) - s[k]
    for k in range(len(s)):
        product, excess = product + s[k] * z[k], excess + z[k] * side[k]
        primal_norm = larger(
            primal_norm, abs(side[k]) - 1e-14 * abs(limit[k])
        )  # a huge limit rounds coarsely
    dual_norm = stationarity = 0.0
    for i in range(len(u)):
        dual[i] -= pull[i]
        dual_norm, excess = larger(dual_norm, abs(dual[i])), excess + dual[i] * v[i]
    for j in range(n):
        stationarity, x_total = larger(stationarity, abs(dual[j]) * unscale[j]), x_total + abs(u[j])

    # Sizes are at least one, or the size at the start for a program whose numbers are all small.
    x_unit, y_unit = state.scalars[X_UNIT], state.scalars[Y_UNIT]
    objective += state.constant
    record[OBJECTIVE], record[PRIMAL], record[DUAL] = objective, violation, stationarity
    record[MU], record[PRIMAL_NORM], record[DUAL_NORM] = product / max(len(s), 1), primal_norm, dual_norm
    record[X_SIZE], record[Y_SIZE] = min(1.0, x_unit) + x_size, min(1.0, y_unit) + y_size
    record[X_TOTAL], record[Y_TOTAL] = x_total + record[X_SIZE], y_total + record[Y_SIZE]
    record[OBJECTIVE_SIZE] = min(1.0, 100 * x_unit * y_unit) + abs(objective)
    record[GAP] = abs(product + excess) if not abs(product + excess) < product else product
