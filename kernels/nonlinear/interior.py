"""The primal-dual interior point method with a filter line search (Waechter and Biegler, 2006).

For falling mu it takes Newton steps on the KKT conditions of  minimize f(x) - mu sum(log d)  with c(x) = s.
"""

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.linalg import system as kkt
from copt.kernels.nonlinear import barrier, direction, filter, line_search, newton, progress
from copt.kernels.nonlinear.functions import Functions, arrive, evaluate
from copt.kernels.nonlinear.state import (
    BLOCKED,
    BOUND,
    COLD,
    COMPLEMENTARITY,
    DUAL,
    FILTERED,
    GRADIENT,
    HIGH,
    IDLE,
    LOW,
    MU,
    MULTIPLIER,
    NO_STEP,
    POINT,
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
    STAGE,
    STEP,
    STEP_LENGTH,
    STEPPING,
    TARGET,
    THETA,
    THETA_MAX,
    THETA_MIN,
    TRIAL,
    TRIAL_VALUE,
    UNDEFINED,
    VALUE,
    WARM,
    F,
    State,
    Z,
)
from copt.kernels.scalars import as_bool, as_int

LARGEST_ESTIMATE = 1e3  # larger least-squares multipliers say more of the start than of the solution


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
    barrier.settle(state, count, barrier.SPREAD)


@inner
def _estimate_multipliers(state: State, system: kkt.System) -> None:
    """The multipliers of the equalities that leave the least gradient, unless they are large."""
    items, n, size = state.items, state.n, len(system.diagonal)
    progress.measure(state, system.lower, 0.0)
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
        newton.factorize_with(state, system, 0.0)
        newton.solve(state, system, items[SOLUTION], as_bool(False))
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
        barrier.centre(state, as_int(0), state.bounds)
    evaluate(state, functions)
    _place_slacks(state, stage)
    for again in range(1 if stage == WARM else 2):
        if again:
            _estimate_multipliers(state, system)
        if not arrive(state, functions, system.lower, as_bool(False)):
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
        if (error > 10 * mu and not idle) or (attempt and mu <= enough) or mu < 1e-12 * enough:
            return
        scalars[MU] = min(0.2 * mu, max(mu**1.5, enough))
        scalars[FILTERED] = 0
        if idle:
            scalars[IDLE] = 0


@inner
def _move_multipliers(state: State, length: float) -> None:
    """Those of the equalities go as far as x or z, whichever is further, unless the line search cut the step."""
    items, n, count = state.items, state.n, len(state.item)
    dual_length = barrier.move_multipliers(state, count, items[STEP])
    if not state.scalars[SHORTENED]:
        length = max(length, dual_length)
    if kkt.largest(items[SOLUTION, n:]) < newton.ABSURD * (1 + kkt.largest(items[MULTIPLIER, n:])):
        for i in range(n, items.shape[1]):
            if items[LOW, i] == items[HIGH, i]:
                items[MULTIPLIER, i] -= length * items[SOLUTION, i]
    barrier.settle(state, count, barrier.SPREAD)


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
            length = line_search.search(state, functions, system) if direction.find(state, system) else 0.0
            if not length:
                return NO_STEP
            scalars[STEP_LENGTH] = length
            _move_multipliers(state, length)
            if not arrive(state, functions, system.lower, as_bool(True)):
                return UNDEFINED
        event = progress.assess(state, system.lower, tol)
        if event != RUNNING:
            return event
    return RUNNING
