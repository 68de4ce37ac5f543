"""The primal-dual interior point method with a filter line search (Waechter and Biegler, 2006).

For falling mu it takes Newton steps on the KKT conditions of  minimize f(x) - mu sum(log d)  with c(x) = s.
"""

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.linalg import system as kkt
from copt.kernels.nonlinear import barrier, filter, newton, progress
from copt.kernels.nonlinear.functions import Functions, arrive, evaluate
from copt.kernels.nonlinear.state import (
    BLOCKED,
    BOUND,
    COLD,
    COMPLEMENTARITY,
    CORRECTED_SOLUTION,
    CORRECTED_STEP,
    DUAL,
    EPSILON,
    FILTERED,
    GRADIENT,
    HIGH,
    IDLE,
    K0,
    LEAST_REGULARIZATION,
    LOW,
    MU,
    MULTIPLIER,
    NO_STEP,
    OBJECTIVE_GRADIENT,
    POINT,
    PULL,
    REGULARIZATION,
    RESETS,
    RESIDUAL,
    RESTORED,
    RHS,
    RUNNING,
    SCALE,
    SHORTENED,
    SIGMA,
    SIGN,
    SOLUTION,
    SPARE,
    STAGE,
    STEP,
    STEP_LENGTH,
    STEPPING,
    TARGET,
    THETA,
    THETA_MAX,
    THETA_MIN,
    TRIAL,
    TRIAL_F,
    TRIAL_VALUE,
    UNDEFINED,
    VALUE,
    WARM,
    F,
    State,
    Z,
    copy,
)

CORRECTIONS = 4
LARGEST_ESTIMATE = 1e3  # larger least-squares multipliers say more of the start than of the solution
FLAT = 1e-11  # a change of phi below this share of it may be rounding


@inner
def _place_slacks(state: State, stage: int) -> None:
    """Sets the slacks of the trial point, and the multipliers of all sides."""
    items, sides, scalars, count = state.items, state.sides, state.scalars, len(state.item)
    for i in range(state.n, items.shape[1]):
        items[TRIAL, i] = min(max(items[TRIAL_VALUE, i], items[LOW, i]), items[HIGH, i])
    if stage == WARM:
        barrier.centre(state, state.bounds, count)
    else:
        push = (
            barrier.PUSH if stage == COLD else min(barrier.PUSH, scalars[MU], scalars[TARGET] / (count + 1))
        )
        barrier.push_inside(state, state.bounds, count, push)
        for i in range(items.shape[1]):
            items[MULTIPLIER, i] = 0.0
        for k in range(count):
            distance = sides[SIGN, k] * (items[TRIAL, state.item[k]] - sides[BOUND, k])
            sides[Z, k] = min(1.0, 1e3 / distance) if stage == COLD else min(scalars[MU] / distance, 1e3)
    barrier.settle(state, count, np.float64(barrier.SPREAD))


@inner
def _estimate_multipliers(state: State, system: kkt.System) -> None:
    """The multipliers of the equalities that leave the least gradient, unless they are large."""
    items, n, size = state.items, state.n, len(system.diagonal)
    progress.measure(state, system.lower, np.float64(0))
    equalities = 0
    for i in range(size):
        fixed = items[LOW, i] == items[HIGH, i]
        items[SIGMA, i] = np.inf if fixed else 1.0
        items[RHS, i] = items[MULTIPLIER, i] - items[GRADIENT, i] if i < n else 0.0
        equalities += int(fixed and i >= n)
    if equalities:
        for p in range(system.lower.indptr[n]):
            system.lower.data[p] = 0.0
        newton.share_shifts(state, system.lower)
        newton.factorize_with(state, system, np.float64(0))
        newton.solve(state, system, items[SOLUTION], np.bool_(False))
        if kkt.largest(items[SOLUTION, n:]) <= LARGEST_ESTIMATE:
            for i in range(n, size):
                if items[LOW, i] == items[HIGH, i]:
                    items[MULTIPLIER, i] = -items[SOLUTION, i]


@loop
def _begin(state: State, functions: Functions, system: kkt.System) -> bool:
    """Makes an iterate of the trial point's x: at the start, or after a restoration."""
    items, scalars, stage = state.items, state.scalars, int(state.scalars[STAGE])
    newton.reset(state, len(system.swaps) > 0)
    if stage == WARM:
        barrier.centre(state, np.int64(0), state.bounds)
    evaluate(state, functions)
    _place_slacks(state, stage)
    for again in range(1 if stage == WARM else 2):
        if again:
            _estimate_multipliers(state, system)
        if not arrive(state, functions, system.lower, np.bool_(False)):
            return False
    theta = filter.violation(state, items[POINT], items[VALUE], items[RESIDUAL])
    if stage != RESTORED:
        scalars[THETA_MIN], scalars[THETA_MAX] = 1e-4 * max(1.0, theta), 1e4 * max(1.0, theta)
        scalars[RESETS] = 0
    if stage != RESTORED or not filter.passes(
        state, theta, scalars[F] + barrier.value(state, len(state.item))
    ):
        scalars[FILTERED] = 0
    scalars[STAGE], scalars[STEP_LENGTH] = STEPPING, 0.0
    scalars[IDLE] = scalars[BLOCKED] = scalars[SHORTENED] = 0
    return True


@loop
def _lower_mu(state: State, tol: float) -> None:
    """Lowers mu for as long as the current point solves the barrier problem to within 10 mu."""
    items, scalars, n, count = state.items, state.scalars, state.n, len(state.item)
    total = dual = 0.0
    for i in range(items.shape[1]):
        total += abs(items[MULTIPLIER, i])
        if items[LOW, i] < items[HIGH, i]:
            dual = max(dual, abs(items[GRADIENT, i] - items[MULTIPLIER, i]))
    size = max(1.0, total / (100 * (items.shape[1] - n + state.bounds + 1)))
    dual = 0.0 if scalars[DUAL] <= tol else dual / size
    enough = 0.1 * tol * (min(1.0, abs(scalars[SCALE])) + abs(scalars[F])) / (count + 1)
    for attempt in range(10):
        mu = scalars[MU]
        filter.violation(state, items[POINT], items[VALUE], items[RESIDUAL])
        error = max(dual, kkt.largest(items[RESIDUAL, n:]), barrier.centrality(state, count) / size)
        idle = scalars[IDLE] >= 2 and scalars[COMPLEMENTARITY] > tol and not attempt
        if (error > scalars[K0 + 9] * mu and not idle) or (attempt and mu <= enough) or mu < 1e-12 * enough:
            return
        scalars[MU] = min(scalars[K0 + 13] * mu, max(mu**1.5, enough))
        scalars[FILTERED] = 0
        if idle:
            scalars[IDLE] = 0


@inner
def _aim(state: State) -> None:
    """The right-hand side that removes RESIDUAL, with ds eliminated."""
    items = state.items
    for i in range(items.shape[1]):
        gradient = items[GRADIENT, i] + items[PULL, i]
        if i < state.n:
            items[RHS, i] = -gradient
        else:
            items[RHS, i] = -items[RESIDUAL, i] - gradient * min(1 / items[SIGMA, i], newton.HUGE)


@inner
def _recover(state: State, solution: np.ndarray, step: np.ndarray) -> None:
    items = state.items
    for i in range(len(step)):
        if i < state.n:
            step[i] = solution[i]
        else:
            step[i] = (solution[i] - items[GRADIENT, i] - items[PULL, i]) * min(
                1 / items[SIGMA, i], newton.HUGE
            )


@loop
def _direction(state: State, system: kkt.System) -> bool:
    items = state.items
    barrier.linearize(state, len(state.item))
    _aim(state)
    for _ in range(4):
        if not newton.factorize(state, system):
            return False
        if not newton.solve(state, system, items[SOLUTION], np.bool_(True)):
            break
    _recover(state, items[SOLUTION], items[STEP])
    return kkt.largest(items[STEP]) < np.inf


@loop
def _try(state: State, functions: Functions, step: np.ndarray, length: float) -> tuple[float, float]:
    """The violation and the barrier value of a trial point; infinite outside the domain. SPARE gets its residuals."""
    items, count = state.items, len(state.item)
    barrier.move(state, step, length)
    logarithms = barrier.value(state, count)
    if not evaluate(state, functions):
        return np.inf, np.inf
    moved = False
    for k in range(
        state.bounds, count if state.scalars[K0 + 6] else 0
    ):  # a slack that lags behind its row catches up, which lowers both
        i = state.item[k]
        one_sided = items[HIGH, i] - items[LOW, i] == np.inf
        if one_sided and state.sides[SIGN, k] * (items[TRIAL_VALUE, i] - items[TRIAL, i]) > 0:
            items[TRIAL, i], moved = items[TRIAL_VALUE, i], True
    if moved:
        logarithms = barrier.value(state, count)
    theta = filter.violation(state, items[TRIAL], items[TRIAL_VALUE], items[SPARE])
    return theta, state.scalars[TRIAL_F] + logarithms


@inner
def _slope(state: State) -> tuple[float, float]:
    """The derivative of phi along the step, and the step's size beside the point's."""
    items, slope, size = state.items, 0.0, 0.0
    for i in range(items.shape[1]):
        slope += (items[OBJECTIVE_GRADIENT, i] + items[PULL, i]) * items[STEP, i]
        size = max(size, abs(items[STEP, i]) / (1e-10 + abs(items[POINT, i])))
    return slope, size


@loop
def _line_search(state: State, functions: Functions, system: kkt.System) -> float:
    """Leaves an acceptable trial point, and returns the length of the step to it; zero if there is none."""
    items, scalars, n, count = state.items, state.scalars, state.n, len(state.item)
    copy(items[POINT], items[TRIAL])
    now = theta, phi = scalars[THETA], scalars[F] + barrier.value(state, count)
    slope, size = _slope(state)
    length = longest = barrier.longest_step(state, count, items[STEP])
    least = max(filter.least_length(state, theta, slope), EPSILON / size)
    rounding = FLAT * (abs(phi) + min(1.0, abs(scalars[SCALE])))
    step, taken, corrections, last_theta, blocked = items[STEP], length, 0, np.inf, False
    while True:
        trial = _try(state, functions, step, taken)
        flat = abs(slope) * length <= rounding and trial[1] - phi <= 10 * rounding
        if (flat and max(theta, trial[0]) <= rounding + scalars[MU]) or (
            size < 10 * EPSILON and trial[0] < np.inf
        ):
            scalars[IDLE] += 1
            break
        if filter.improves(state, now, trial, slope, length):
            if filter.passes(state, trial[0], trial[1]):
                if not (
                    filter.aims_at_objective(theta, slope, length)
                    and filter.meets_armijo(phi, trial[1], slope, length)
                ):
                    filter.add(state, theta, phi)
                scalars[IDLE] = 0
                break
            blocked = True
        elif not corrections:
            blocked = False
        if (
            scalars[SHORTENED] >= scalars[K0 + 7]
            and trial[0] <= scalars[THETA_MAX]
            and trial[1] - phi < 1 + abs(phi)
        ):
            scalars[SHORTENED] = scalars[FILTERED] = 0
            break
        # The second-order correction: the same system again, for the residuals that the step has left.
        curved = trial[0] > 0 and (corrections > 0 or trial[0] >= theta) and trial[0] < 0.99 * last_theta
        if length == longest and curved and corrections < CORRECTIONS:
            for i in range(n, len(step)):
                items[RESIDUAL, i] = taken * items[RESIDUAL, i] + items[SPARE, i]
            _aim(state)
            newton.solve(state, system, items[CORRECTED_SOLUTION], np.bool_(False))
            step, corrections, last_theta = items[CORRECTED_STEP], corrections + 1, trial[0]
            _recover(state, items[CORRECTED_SOLUTION], step)
            taken = barrier.longest_step(state, count, step)
            if kkt.largest(step) < np.inf:
                continue
        length *= 0.5
        step, taken, corrections = items[STEP], length, 0
        if length < least:
            filter.add(state, theta, phi)
            return 0.0
    if corrections:
        copy(step, items[STEP])
        copy(items[CORRECTED_SOLUTION], items[SOLUTION])
    scalars[SHORTENED] = scalars[SHORTENED] + 1 if length < longest else 0
    scalars[BLOCKED] = scalars[BLOCKED] + 1 if blocked else 0
    if scalars[BLOCKED] >= 5 and scalars[RESETS] < 5:  # old pairs keep the steps short
        scalars[FILTERED], scalars[BLOCKED], scalars[RESETS] = 0, 0, scalars[RESETS] + 1
    if length < scalars[K0 + 8] * longest:
        scalars[LEAST_REGULARIZATION] = max(4 * scalars[REGULARIZATION], 1e-8)
    else:
        scalars[LEAST_REGULARIZATION] *= 0.1 if scalars[LEAST_REGULARIZATION] > 1e-8 else 0.0
    return taken


@inner
def _move_multipliers(state: State, length: float) -> None:
    items, count = state.items, len(state.item)
    dual_length = barrier.move_multipliers(state, count, items[STEP])
    if state.scalars[K0 + 10]:
        length = dual_length
    for i in range(state.n, items.shape[1]):
        if items[LOW, i] == items[HIGH, i]:
            items[MULTIPLIER, i] -= length * items[SOLUTION, i]
    barrier.settle(state, count, np.float64(barrier.SPREAD))


@loop
def iterate(state: State, functions: Functions, system: kkt.System, count: int, tol: float) -> int:
    """Makes up to `count` iterates, and returns the event that stopped it."""
    items, scalars = state.items, state.scalars
    for _ in range(count):
        if scalars[STAGE] != STEPPING:
            if not _begin(state, functions, system):
                return UNDEFINED
        else:
            _lower_mu(state, tol)
            scalars[THETA] = filter.violation(state, items[POINT], items[VALUE], items[RESIDUAL])
            length = _line_search(state, functions, system) if _direction(state, system) else 0.0
            if not length:
                return NO_STEP
            scalars[STEP_LENGTH] = length
            _move_multipliers(state, length)
            if not arrive(state, functions, system.lower, np.bool_(True)):
                return UNDEFINED
        event = progress.assess(state, system.lower, tol)
        if event != RUNNING:
            return event
    return RUNNING
