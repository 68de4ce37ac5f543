"""How good an iterate is, and whether a run should end.

The errors mirror those of the final check, but hold in the scaled units too wherever those are stricter.
"""

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop
from copt.kernels.nonlinear.state import (
    ALL_BUT_OPTIMAL,
    ANSWER,
    ANSWER_MULTIPLIER,
    BEST_CLASS,
    BEST_MULTIPLIER,
    BEST_OBJECTIVE,
    BEST_POINT,
    BEST_SCORE,
    COMPLEMENTARITY,
    CONVERGED,
    DIVERGING,
    DUAL,
    EPSILON,
    ERROR,
    FACTOR,
    FEASIBLE,
    GRADIENT,
    HIGH,
    HORIZON,
    IDLE,
    INFEASIBLE,
    LOW,
    MILESTONE,
    MULTIPLIER,
    OBJECTIVE,
    OBJECTIVE_GRADIENT,
    PRIMAL,
    RECORDED,
    RUNNING,
    SCALE,
    SINCE_MILESTONE,
    SIZE,
    SPARE,
    STALLED,
    STEP_LENGTH,
    STRICT_ERROR,
    UNIT,
    VALUE,
    WEIGHT,
    F,
    State,
)
from copt.kernels.scalars import as_bool

RUNAWAY = 1e20  # units, for a variable that is also past the HORIZON
BOTTOMLESS = -1e100
PATIENCE = 100  # iterations near an optimum, in which the error must halve
MOST_IDLE = 12  # steps in a row that change nothing
NEARLY_OPTIMAL, NEARLY_FEASIBLE = 1e-4, 1e-7  # these rank the iterates, for the best one


@inner
def noise(items: np.ndarray, i: int) -> float:
    """The rounding in the value of row i."""
    return 2 * EPSILON * (items[SIZE, i] + abs(items[VALUE, i]))


@loop
def lagrangian_gradient(state: State, lower: Csr) -> float:
    """Fills GRADIENT and SIZE, and returns the largest term of the gradient in the user's units of x."""
    items, n, weight = state.items, state.n, state.scalars[WEIGHT]
    indptr, indices, data, size = lower
    gradient, sizes, x = items[GRADIENT], items[SIZE], items[VALUE]
    for j in range(n):
        gradient[j] = weight * items[OBJECTIVE_GRADIENT, j]
        sizes[j] = abs(gradient[j])
    for i in range(n, size):
        y, total = items[MULTIPLIER, i], 0.0
        for p in range(indptr[i], indptr[i + 1]):
            j = indices[p]
            gradient[j] -= data[p] * y
            sizes[j] += abs(data[p] * y)
            total += abs(data[p] * x[j])
        gradient[i], sizes[i] = y, total
    largest = 0.0
    for j in range(n):
        largest = max(largest, sizes[j] / items[UNIT, j])
    return largest


@inner
def _dual_error(state: State, lower: Csr, lenient: bool) -> float:
    """With `lenient`, the terms of H x count among those of the gradient."""
    items, n, scale = state.items, state.n, abs(state.scalars[SCALE])
    indptr, indices, data, _ = lower
    x, bend, worst = items[VALUE], items[SPARE], 0.0
    for i in range(n):
        bend[i] = 0.0
        for p in range(indptr[i], indptr[i + 1] if lenient else 0):
            j = indices[p]
            bend[i] += abs(data[p] * x[j])
            bend[j] += abs(data[p] * x[i]) if j != i else 0.0
    objective_size = min(1.0, scale) + abs(state.scalars[F])
    for j in range(n):
        if items[FACTOR, j]:
            one = scale * items[UNIT, j]
            size = min(1.0, one, objective_size / abs(x[j])) + items[SIZE, j] + min(bend[j], 1e3 * one)
            worst = max(worst, abs(items[GRADIENT, j] - items[MULTIPLIER, j]) / size)
    return worst


@loop
def measure(state: State, lower: Csr, tol: float) -> None:
    """Fills GRADIENT, SIZE and the errors of the current point."""
    items, n, scalars = state.items, state.n, state.scalars
    scale, largest = abs(scalars[SCALE]), lagrangian_gradient(state, lower)
    primal = gap = drift = dearest = 0.0
    for i in range(items.shape[1]):
        value, multiplier, low, high = items[VALUE, i], items[MULTIPLIER, i], items[LOW, i], items[HIGH, i]
        if i >= n:
            primal = max(
                primal, max(low - value, value - high) / (min(1.0, items[FACTOR, i]) + items[SIZE, i])
            )
        if i >= n and multiplier != 0:
            outside = value - min(max(value, low - noise(items, i)), high + noise(items, i))
            drift += multiplier * outside
            dearest = max(dearest, abs(multiplier) * (min(1.0, items[FACTOR, i]) + items[SIZE, i]))
        if multiplier != 0 and low < high:
            distance = value - low if multiplier > 0 else high - value
            rounding = noise(items, i) if i >= n else 2 * EPSILON * abs(value)
            gap += abs(multiplier) * max(distance - rounding, 0.0)
    objective_size = min(1.0, scale) + min(abs(scalars[F]), 1e3 * max(scale, largest))
    gap = max(gap / objective_size, abs(drift) / (objective_size + dearest))
    strict = dual = _dual_error(state, lower, as_bool(False))
    if tol < dual < 1e6 * tol and (scalars[IDLE] or max(primal, gap) <= tol):
        dual = _dual_error(state, lower, as_bool(True))
    scalars[OBJECTIVE] = scalars[F] / scalars[SCALE]
    scalars[PRIMAL], scalars[DUAL], scalars[COMPLEMENTARITY] = primal, dual, gap
    scalars[ERROR], scalars[STRICT_ERROR] = max(primal, dual, gap), max(primal, strict, gap)


@loop
def save(state: State, point: np.ndarray, multipliers: np.ndarray) -> None:
    """Writes the current x and (z, y) in the user's units, for a minimization."""
    items, scale = state.items, abs(state.scalars[SCALE])
    for j in range(state.n):
        point[j] = items[VALUE, j] * items[UNIT, j]
    for i in range(len(multipliers)):
        multipliers[i] = state.scalars[WEIGHT] * items[MULTIPLIER, i] / (scale * items[UNIT, i])


@inner
def _keep_if_best(state: State) -> None:
    scalars = state.scalars
    objective, best = scalars[F] / abs(scalars[SCALE]), scalars[BEST_OBJECTIVE]
    if scalars[ERROR] <= NEARLY_OPTIMAL and scalars[WEIGHT]:
        rank = float(ALL_BUT_OPTIMAL), scalars[ERROR]
    elif scalars[PRIMAL] <= NEARLY_FEASIBLE:
        rank = float(FEASIBLE), objective
    else:
        rank = float(INFEASIBLE), scalars[PRIMAL]
    deeper = scalars[PRIMAL] <= NEARLY_FEASIBLE and objective < best - 10 * NEARLY_OPTIMAL * (1 + abs(best))
    if deeper or rank < (scalars[BEST_CLASS], scalars[BEST_SCORE]):
        (scalars[BEST_CLASS], scalars[BEST_SCORE]), scalars[BEST_OBJECTIVE] = rank, objective
        save(state, state.items[BEST_POINT], state.items[BEST_MULTIPLIER])


@loop
def assess(state: State, lower: Csr, tol: float) -> int:
    """Measures and records a new iterate, and returns the event that it is. One that ends a run is the ANSWER."""
    items, scalars, n = state.items, state.scalars, state.n
    before = scalars[STRICT_ERROR]
    measure(state, lower, tol)
    record = state.history[int(scalars[RECORDED])]
    scalars[RECORDED] += 1
    for k in range(STEP_LENGTH + 1):
        record[k] = scalars[k]
    if len(record) > STEP_LENGTH + 1:
        save(state, record[STEP_LENGTH + 1 :], record[STEP_LENGTH + 1 + n :])
    _keep_if_best(state)

    # Leniency is for the noise in a gradient, and so for when steps have ceased to gain.
    settled = scalars[STRICT_ERROR] <= tol or scalars[STRICT_ERROR] > 0.5 * before
    scalars[SINCE_MILESTONE] += 1
    if scalars[ERROR] < 0.5 * scalars[MILESTONE] or scalars[ERROR] > NEARLY_OPTIMAL or not scalars[WEIGHT]:
        scalars[MILESTONE], scalars[SINCE_MILESTONE] = scalars[ERROR], 0
    event = STALLED if scalars[IDLE] > MOST_IDLE or scalars[SINCE_MILESTONE] > PATIENCE else RUNNING
    if scalars[ERROR] <= tol and settled and scalars[WEIGHT]:
        event = CONVERGED
    elif scalars[WEIGHT] * scalars[F] < BOTTOMLESS * abs(scalars[SCALE]):
        event = DIVERGING
    else:
        for j in range(n):
            if abs(items[VALUE, j]) > RUNAWAY and abs(items[VALUE, j]) * items[UNIT, j] > scalars[HORIZON]:
                event = DIVERGING
    if event != RUNNING:
        save(state, items[ANSWER], items[ANSWER_MULTIPLIER])
    return event
