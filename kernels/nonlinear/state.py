"""What every nonlinear method keeps while it runs.

The methods see a scaled minimization over *items*, the n variables x and then a slack s for each row:

    minimize f(x)  subject to  c(x) = s,  low <= (x, s) <= high.

Each finite limit of an item that is not fixed is a *side*, at a distance d = sign (item - bound) > 0, with a
multiplier z > 0. An item's multiplier is the sum of sign z over its sides, so that grad f = J'y + z.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, kernel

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
SPARE = 27

# Rows of `sides`.
SIGN, BOUND, DISTANCE, Z, DAMPING = range(5)

# Entries of `scalars`.
OBJECTIVE, PRIMAL, DUAL, MU, STEP_LENGTH = range(5)  # what `history` keeps of an iterate
COMPLEMENTARITY, ERROR, STRICT_ERROR = range(5, 8)
SCALE, WEIGHT = 8, 9  # f is SCALE times the user's objective; a WEIGHT of zero leaves it out
F, TRIAL_F = 10, 11
RECORDED, EVALUATIONS, STAGE, IDLE = range(12, 16)
BEST_CLASS, BEST_SCORE = 16, 17
REGULARIZATION, LAST_REGULARIZATION, LEAST_REGULARIZATION, PRIMAL_SHIFT, DUAL_SHIFT = range(18, 23)
THETA, THETA_MIN, THETA_MAX, FILTERED, BLOCKED, RESETS, SHORTENED = range(23, 30)
KIND, RHO, SHARPNESS, PROXIMITY, ENOUGH, TARGET, CEILING = range(30, 37)
K0 = 40
SCALARS = 60

# Stages: how the next iterate comes about.
STEPPING, COLD, WARM, RESTORED = range(4)

# Events: why a kernel returned.
RUNNING, CONVERGED, STALLED, DIVERGING, UNDEFINED, NO_STEP, MINIMIZED, ON_TARGET = range(8)

FILTER_SIZE = 64
HISTORY_SIZE = 64


class State(NamedTuple):
    n: int
    bounds: int  # the number of the sides of variables, which come first
    items: np.ndarray
    item: np.ndarray  # of each side
    sides: np.ndarray
    scalars: np.ndarray
    filter: np.ndarray  # pairs of a violation and a barrier value
    history: np.ndarray  # the iterates not yet reported; with a trace, each row goes on with x, z and y


@inner
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def new_state(
    hessian: Csr, jacobian: Csr, low: np.ndarray, high: np.ndarray, trace: bool
) -> tuple[State, Csr]:
    """A state, and the pattern of the lower triangle of [H, J'; J, 0]."""
    n, size, offset = hessian.columns, len(low), len(hessian.indices)
    indptr, indices = np.empty(size + 1, np.int32), np.empty(offset + len(jacobian.indices), np.int32)
    for i in range(size + 1):
        indptr[i] = hessian.indptr[i] if i < n else offset + jacobian.indptr[i - n]
    for p in range(len(indices)):
        indices[p] = hessian.indices[p] if p < offset else jacobian.indices[p - offset]

    items, item = np.zeros((SPARE + 1, size)), np.empty(2 * size, np.int32)
    count = bounds = 0
    for i in range(size):
        items[LOW, i], items[HIGH, i], items[UNIT, i] = low[i], high[i], 1.0
        for limit in (low[i], high[i]):
            if low[i] < high[i] and abs(limit) < np.inf:
                item[count] = i
                count += 1
                bounds += int(i < n)
    sides = np.zeros((DAMPING + 1, count))
    for k in range(count):
        is_upper = low[item[k]] == -np.inf or (k > 0 and item[k - 1] == item[k])
        sides[SIGN, k] = -1.0 if is_upper else 1.0
    scalars = np.zeros(SCALARS)
    scalars[BEST_CLASS] = np.inf
    history = np.empty((HISTORY_SIZE, STEP_LENGTH + 1 + (n + size if trace else 0)))
    state = State(n, bounds, items, item[:count], sides, scalars, np.empty((FILTER_SIZE, 2)), history)
    return state, Csr(indptr, indices, np.zeros(len(indices)), size)
