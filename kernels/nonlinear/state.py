"""What every nonlinear method keeps while it runs.

The methods see a scaled minimization over *items*, the n variables x and then a slack s for each row:

    minimize f(x)  subject to  c(x) = s,  low <= (x, s) <= high.

Each finite limit of an item that is not fixed is a *side*, at a distance d = sign (item - bound) > 0, with a
multiplier z > 0. An item's multiplier is the sum of sign z over its sides, so that grad f = J'y + z.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.jit import inner, loop

EPSILON = float(np.finfo(float).eps)

# Rows of `items`.
LOW, HIGH = 0, 1
UNIT = 2  # the user's value is this power of two times ours
FACTOR = 3  # what scales derivatives: a variable's unit, or zero if it is fixed; one over a row's unit
RAW, RAW_GRADIENT = 4, 5  # what the evaluator reads and writes, in the user's units
POINT, VALUE = 6, 7  # (x, s) and (x, c(x))
TRIAL, TRIAL_VALUE = 8, 9
MULTIPLIER = 10  # (z, y)
OBJECTIVE_GRADIENT = 11
GRADIENT = 12  # of f - y'(c - s), in x and s
SIZE = 13  # the sum of the sizes of the terms of a variable's GRADIENT, or of a row's J x
PULL = 14  # the gradient of the barrier or penalty terms
SIGMA = 15  # their curvature; infinite for an item that is held still
RESIDUAL, RHS = 16, 17
STEP, SOLUTION = 18, 19  # (dx, ds), and the (dx, -dy) of the linear system
CORRECTED_STEP, CORRECTED_SOLUTION = 20, 21
CENTRE = 22  # of the proximal terms: a point x, and the multipliers of the augmented Lagrangian
BEST_POINT, BEST_MULTIPLIER = 23, 24  # in the user's units
ANSWER, ANSWER_MULTIPLIER = 25, 26  # likewise
SHIFT_SHARE = 27  # of the primal or the dual shift, that an item gets
EXTRA_PULL = 28  # what the EXCESS of the sides adds to PULL
SPARE = 29
KRYLOV, KRYLOV_STEPS = 30, 6  # pairs of a direction and its image
ITEM_ROWS = KRYLOV + 2 * KRYLOV_STEPS

# Rows of `sides`.
SIGN, BOUND, DISTANCE, Z, DAMPING = range(5)
EXCESS = 5  # over mu, of the product d z that a step aims at

# Entries of `scalars`.
OBJECTIVE, PRIMAL, DUAL, MU, STEP_LENGTH = range(5)  # what `history` keeps of an iterate
COMPLEMENTARITY, ERROR, STRICT_ERROR, TOL, HORIZON = range(5, 10)
SCALE, WEIGHT = 10, 11  # f is SCALE times the user's objective; a WEIGHT of zero leaves it out
F, TRIAL_F, RECORDED, EVALUATIONS, STAGE = range(12, 17)
IDLE, MILESTONE, SINCE_MILESTONE, BEST_CLASS, BEST_SCORE, BEST_OBJECTIVE = range(17, 23)  # of progress.py
REGULARIZATION, LAST_REGULARIZATION, LEAST_REGULARIZATION = range(23, 26)  # of newton.py
PRIMAL_SHIFT, DUAL_SHIFT, LEAST_SHIFT = range(26, 29)
THETA, THETA_MIN, THETA_MAX, FILTERED, BLOCKED, RESETS, SHORTENED = range(29, 36)  # of the filter line search
KIND, RHO, SHARPNESS, PROXIMITY = range(36, 40)  # of the inner minimizer's function
ENOUGH, TARGET, CEILING = range(40, 43)  # it stops at this gradient, and outside these violations
SCALARS = 43

# Stages: how the next iterate comes about.
STEPPING, COLD, WARM, RESTORED = range(4)

# Events: why a kernel returned.
RUNNING, CONVERGED, STALLED, DIVERGING, UNDEFINED, NO_STEP, MINIMIZED, ON_TARGET = range(8)

# Classes of the best iterate, the better first. Before there is one, its class is infinite.
ALL_BUT_OPTIMAL, FEASIBLE, INFEASIBLE = range(3)

FILTER_SIZE = 64
HISTORY_SIZE = 64


class State(NamedTuple):
    n: int
    bounds: int  # the number of the sides of variables, which come first
    items: np.ndarray
    item: np.ndarray  # of each side
    sides: np.ndarray  # with columns to spare
    scalars: np.ndarray
    filter: np.ndarray  # pairs of a violation and a barrier value
    history: np.ndarray  # the iterates not yet reported; with a trace, each row goes on with x, z and y


@inner
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@loop
def list_sides(
    low: np.ndarray, high: np.ndarray, n: int, item: np.ndarray, sign: np.ndarray
) -> tuple[int, int]:
    """Returns how many there are of the variables, and in all."""
    bounds = count = 0
    for i in range(len(low)):
        for direction, limit in ((1.0, low[i]), (-1.0, high[i])):
            if low[i] < high[i] and abs(limit) < np.inf:
                item[count], sign[count] = i, direction
                count += 1
                bounds += int(i < n)
    return bounds, count


def new_state(n: int, low: np.ndarray, high: np.ndarray, trace: bool) -> State:
    size = len(low)
    item, sides = np.empty(2 * size, np.int32), np.zeros((EXCESS + 1, 2 * size))
    bounds, count = list_sides(low, high, n, item, sides[SIGN])
    items, scalars = np.zeros((ITEM_ROWS, size)), np.zeros(SCALARS)
    items[LOW], items[HIGH], items[UNIT] = low, high, 1.0
    history = np.empty((HISTORY_SIZE, STEP_LENGTH + 1 + (n + size if trace else 0)))
    return State(n, bounds, items, item[:count], sides, scalars, np.empty((FILTER_SIZE, 2)), history)
