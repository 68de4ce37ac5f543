"""The problem with its active limits held as equalities: Newton steps on it, and its curvature."""

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.linalg import system as kkt
from copt.kernels.nonlinear import newton, progress
from copt.kernels.nonlinear.functions import Functions, arrive
from copt.kernels.nonlinear.state import (
    ANSWER,
    ANSWER_MULTIPLIER,
    BEST_MULTIPLIER,
    BEST_POINT,
    CORRECTED_SOLUTION,
    CORRECTED_STEP,
    DUAL_SHIFT,
    ERROR,
    GRADIENT,
    HIGH,
    LOW,
    MU,
    MULTIPLIER,
    POINT,
    PRIMAL_SHIFT,
    RHS,
    SCALE,
    SIGMA,
    SOLUTION,
    STEP,
    STRICT_ERROR,
    TRIAL,
    UNIT,
    VALUE,
    WEIGHT,
    State,
    copy,
)
from copt.kernels.scalars import as_bool, as_int

POLISHING_STEPS = 3
CLEARLY = 1e3  # the ratio of a multiplier and its distance at which it is clear which of them is zero
MOST_DOUBTFUL = 50  # with more limits in doubt, one guess of the active ones is hopeless
SHIFT = 1e-9
CURVATURE_TOL = 1e-8  # less curvature than this, beside one plus the Hessian's diagonal, is none


@inner
def _dual_shift(system: kkt.System) -> float:
    return 1e-3 * SHIFT if len(system.swaps) else SHIFT


@inner
def _named_limit(items: np.ndarray, i: int) -> float:
    return items[LOW, i] if items[MULTIPLIER, i] > 0 else items[HIGH, i]


@inner
def _hold(state: State, ratio: float, least: float) -> tuple[int, int]:
    """Holds each item whose multiplier exceeds both `least` and `ratio` times its distance from its limit.

    Returns how many items have both a multiplier and a distance, and in how many the two are alike.
    """
    items, loose, doubtful = state.items, 0, 0
    for i in range(items.shape[1]):
        size, distance = abs(items[MULTIPLIER, i]), abs(items[VALUE, i] - _named_limit(items, i))
        fixed = items[LOW, i] == items[HIGH, i]
        items[SIGMA, i] = np.inf if fixed or size > max(least, ratio * distance) else 0.0
        loose += int(not fixed and size > 0 and distance > 0)
        doubtful += int(not fixed and distance < CLEARLY * size and size < CLEARLY * distance)
    return loose, doubtful


@inner
def _project(state: State, limits: np.ndarray) -> None:
    """Makes the trial point and the multipliers meet their bounds, their signs and complementarity."""
    items = state.items
    for i in range(len(limits)):
        held, low, high = items[SIGMA, i] == np.inf, items[LOW, i], items[HIGH, i]
        items[TRIAL, i] = limits[i] if held else min(max(items[TRIAL, i], low), high)
        wrong = items[MULTIPLIER, i] * (1.0 if limits[i] == low else -1.0) < 0
        if low < high and (wrong or not held):
            items[MULTIPLIER, i] = 0.0


@inner
def _newton_step(state: State, system: kkt.System, limits: np.ndarray) -> bool:
    """Moves the trial point and the multipliers of the rows; says whether the step is finite."""
    items, n, size = state.items, state.n, len(limits)
    for j in range(n):
        items[RHS, j] = 0.0 if items[SIGMA, j] == np.inf else -items[GRADIENT, j]
    for i in range(n, size):
        items[RHS, i] = limits[i] - items[VALUE, i] if items[SIGMA, i] == np.inf else 0.0
    newton.solve(state, system, items[SOLUTION], as_bool(False))
    for j in range(n):
        items[TRIAL, j] += items[SOLUTION, j]
    for i in range(n, size):
        items[MULTIPLIER, i] -= items[SOLUTION, i]
    return kkt.largest(items[SOLUTION]) < np.inf


@loop
def polish(state: State, functions: Functions, system: kkt.System, tol: float) -> bool:
    """Moves a solution onto its active limits, and zeroes the other multipliers, unless that makes it worse."""
    items, scalars, n, size = state.items, state.scalars, state.n, len(system.diagonal)
    loose, doubtful = _hold(state, 1.0, 0.0)
    if not loose or doubtful > MOST_DOUBTFUL:
        return False
    limits, point, multipliers = items[STEP], items[CORRECTED_STEP], items[CORRECTED_SOLUTION]
    copy(items[POINT], point)
    copy(items[MULTIPLIER], multipliers)
    copy(items[POINT], items[TRIAL])
    for i in range(size):
        limits[i] = _named_limit(items, i)
    enough, scalars[MU] = min(scalars[STRICT_ERROR], tol), 0.0
    scalars[PRIMAL_SHIFT], scalars[DUAL_SHIFT] = SHIFT, max(scalars[DUAL_SHIFT], _dual_shift(system))
    for step in range(POLISHING_STEPS + 1):
        _project(state, limits)
        if not arrive(state, functions, system.lower, as_bool(False)):
            break
        progress.lagrangian_gradient(state, system.lower)
        copy(items[GRADIENT, :n], items[MULTIPLIER])
        _project(state, limits)
        progress.measure(state, system.lower, tol)
        if scalars[ERROR] <= (enough if step else 1e-6 * enough):
            progress.save(state, items[ANSWER], items[ANSWER_MULTIPLIER])
            return True
        if step == POLISHING_STEPS or (step > 0 and scalars[ERROR] > 1e3 * tol):
            break
        if step == 0:
            newton.share_shifts(state, system.lower)
            if newton.factorize_with(state, system, 0.0) != (n, size - n):
                break
        if not _newton_step(state, system, limits):
            break
    copy(point, items[TRIAL])
    copy(multipliers, items[MULTIPLIER])
    arrive(state, functions, system.lower, as_bool(False))
    return False


@loop
def curves_upward(state: State, system: kkt.System, margin: float) -> bool:
    """Whether the Hessian, less `margin` times the tolerance, is positive definite where the held items allow.

    The shift of the rows only adds a multiple of J'J, so a yes is true whether or not they are dependent.
    """
    items, n = state.items, state.n
    indptr, indices, data, size = system.lower
    for j in range(n):
        if items[SIGMA, j] < np.inf:
            last = indptr[j + 1] - 1
            own = abs(data[last]) if last >= indptr[j] and indices[last] == j else 0.0
            items[SIGMA, j] = -margin * CURVATURE_TOL * (1 + 1e-4 * own)
    state.scalars[PRIMAL_SHIFT], state.scalars[DUAL_SHIFT] = 0.0, _dual_shift(system)
    return newton.factorize_with(state, system, 0.0) == (n, size - n)


@loop
def is_strict_minimum(state: State, system: kkt.System) -> bool:
    """The second-order sufficient condition, on the tangent space of the limits with clearly nonzero multipliers."""
    _hold(state, CLEARLY, np.float64(1e-7))
    newton.share_shifts(state, system.lower)
    return curves_upward(state, system, 1.0)


@loop
def are_dependent(state: State, system: kkt.System) -> bool:
    """Whether the gradients of the held items seem to be, by the factor that `is_strict_minimum` has left.

    Power iteration looks for multipliers that nothing but the shift of the rows determines.
    """
    rhs, x, n = state.items[RHS], state.items[SOLUTION], state.n
    for i in range(len(rhs)):
        rhs[i] = 1 + (0.618 * i) % 1 if i >= n and state.items[SIGMA, i] == np.inf else 0.0
    share = 0.0
    for _ in range(4):
        before = kkt.largest(rhs)
        kkt.solve(system, rhs, x, (1.0, 1.0), as_int(0))
        for i in range(n, len(rhs)):
            rhs[i] = system.shift[i] * x[i]
        share = kkt.largest(rhs) / (before + 1e-300)
        if not share > 1e-4:
            break
    return 0.999 < share < 1.001


@loop
def return_to_best(state: State, functions: Functions, system: kkt.System, tol: float) -> None:
    """Makes the best iterate the current one, and the ANSWER."""
    items = state.items
    state.scalars[WEIGHT] = 1.0
    for i in range(items.shape[1]):
        items[ANSWER, i], items[ANSWER_MULTIPLIER, i] = items[BEST_POINT, i], items[BEST_MULTIPLIER, i]
        items[TRIAL, i] = items[BEST_POINT, i] / items[UNIT, i]
        items[MULTIPLIER, i] = items[BEST_MULTIPLIER, i] * items[UNIT, i] * abs(state.scalars[SCALE])
    arrive(state, functions, system.lower, as_bool(False))
    progress.measure(state, system.lower, tol)
