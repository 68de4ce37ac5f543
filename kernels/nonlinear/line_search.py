"""The backtracking line search of the interior point method, with second-order corrections."""

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.linalg import system as kkt
from copt.kernels.nonlinear import barrier, direction, filter
from copt.kernels.nonlinear.functions import Functions, evaluate
from copt.kernels.nonlinear.state import (
    BLOCKED,
    CORRECTED_STEP,
    EPSILON,
    FILTERED,
    IDLE,
    LAST_REGULARIZATION,
    MU,
    POINT,
    RESETS,
    RESIDUAL,
    SCALE,
    SHORTENED,
    SPARE,
    STEP,
    THETA,
    THETA_MAX,
    TRIAL,
    TRIAL_F,
    TRIAL_VALUE,
    F,
    State,
    copy,
)

CORRECTIONS = 4
FLAT = 1e-11  # a change of phi below this share of it may be rounding
MOST_SHORTENED = 10  # after this many shortened steps in a row, a whole one is dared
MOST_BLOCKED, MOST_RESETS = 5, 5  # after this many that only the filter shortened, it is emptied


@inner
def _try(state: State, functions: Functions, step: np.ndarray, length: float) -> tuple[float, float]:
    """The pair (theta, phi) of a trial point; infinite outside the domain. SPARE gets its residuals."""
    items = state.items
    barrier.move(state, step, length)
    logarithms = barrier.value(state, len(state.item))
    if not evaluate(state, functions):
        return np.inf, np.inf
    theta = filter.violation(state, items[TRIAL], items[TRIAL_VALUE], items[SPARE])
    return theta, state.scalars[TRIAL_F] + logarithms


@inner
def _relative_size(step: np.ndarray, point: np.ndarray) -> float:
    size = 0.0
    for i in range(len(step)):
        size = max(size, abs(step[i]) / (1e-10 + abs(point[i])))
    return size


@inner
def _is_flat(state: State, now: tuple[float, float], trial: tuple[float, float], promise: float) -> bool:
    """Whether the points are feasible, and rounding hides the difference of their phi."""
    rounding = FLAT * (abs(now[1]) + min(1.0, abs(state.scalars[SCALE])))
    feasible = max(now[0], trial[0]) <= rounding + state.scalars[MU]
    return feasible and abs(promise) <= rounding and trial[1] - now[1] <= 10 * rounding


@inner
def _keep_count(scalars: np.ndarray, shortened: bool, blocked: bool) -> None:
    scalars[SHORTENED] = scalars[SHORTENED] + 1 if shortened else 0
    scalars[BLOCKED] = scalars[BLOCKED] + 1 if blocked else 0
    if scalars[BLOCKED] >= MOST_BLOCKED and scalars[RESETS] < MOST_RESETS:
        scalars[FILTERED], scalars[BLOCKED], scalars[RESETS] = 0, 0, scalars[RESETS] + 1


@loop
def search(state: State, functions: Functions, system: kkt.System) -> float:
    """Leaves an acceptable trial point, and returns the length of the step to it; zero if there is none."""
    items, scalars, count = state.items, state.scalars, len(state.item)
    copy(items[POINT], items[TRIAL])
    now = theta, phi = scalars[THETA], scalars[F] + barrier.value(state, count)
    slope, size = direction.slope(state, items[STEP]), _relative_size(items[STEP], items[POINT])
    length = longest = barrier.longest_step(state, count, items[STEP])
    least = max(filter.least_length(state, theta, slope), EPSILON / max(size, EPSILON))
    taken, corrections, last_theta, blocked = length, 0, np.inf, False
    while True:
        trial = _try(state, functions, items[CORRECTED_STEP if corrections else STEP], taken)
        if _is_flat(state, now, trial, slope * length) or (size < 10 * EPSILON and trial[0] < np.inf):
            scalars[IDLE] += 1
            scalars[LAST_REGULARIZATION] *= 0.01  # it may be what keeps the steps tiny
            break
        improves = filter.improves(state, now, trial, slope, length)
        if improves and filter.passes(state, trial[0], trial[1]):
            lowers_objective = filter.aims_at_objective(theta, slope, length)
            if not (lowers_objective and filter.meets_armijo(phi, trial[1], slope, length)):
                filter.add(state, theta, phi)
            scalars[IDLE] = 0
            break
        blocked = improves or (blocked and corrections > 0)
        moderate = trial[0] <= scalars[THETA_MAX] and trial[1] - phi < 1 + abs(phi)
        if scalars[SHORTENED] >= MOST_SHORTENED and moderate:
            scalars[SHORTENED] = scalars[FILTERED] = 0
            break

        # The second-order correction: the same system again, for the residuals that the step has left.
        curved = 0 < trial[0] < 0.99 * last_theta and (corrections > 0 or trial[0] >= theta)
        if length == longest and curved and corrections < CORRECTIONS:
            for i in range(state.n, items.shape[1]):
                items[RESIDUAL, i] = taken * items[RESIDUAL, i] + items[SPARE, i]
            corrections, last_theta = corrections + 1, trial[0]
            if direction.correct(state, system):
                taken = barrier.longest_step(state, count, items[CORRECTED_STEP])
                continue
        length *= 0.5
        taken, corrections = length, 0
        if length < least:
            filter.add(state, theta, phi)
            return 0.0
    if corrections:
        direction.adopt_correction(state)
    _keep_count(scalars, length < longest, blocked)
    return taken
