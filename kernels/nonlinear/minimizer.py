"""The inner minimizer of the penalty and barrier methods, and of the restoration of feasibility.

It takes Newton steps on

    WEIGHT f(x) + sum(psi(c(x))) - mu sum(log d) + PROXIMITY/2 |(x - centre) / max(1, |centre|)|^2,

where d are the distances to the bounds of x. The step comes from the KKT matrix, with 1 / psi'' on its
diagonal, so it stays accurate however steep psi is, and it brings an estimate of the multipliers.
"""

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop
from copt.kernels.linalg import system as kkt
from copt.kernels.nonlinear import barrier, newton, penalties, progress
from copt.kernels.nonlinear.functions import Functions, arrive, evaluate
from copt.kernels.nonlinear.state import (
    CEILING,
    CENTRE,
    CORRECTED_STEP,
    DIVERGING,
    DUAL,
    ENOUGH,
    EPSILON,
    FACTOR,
    GRADIENT,
    HIGH,
    IDLE,
    KIND,
    LEAST_REGULARIZATION,
    LOW,
    MINIMIZED,
    MU,
    MULTIPLIER,
    NO_STEP,
    ON_TARGET,
    POINT,
    PROXIMITY,
    PULL,
    REGULARIZATION,
    RESIDUAL,
    RHS,
    RUNNING,
    SCALE,
    SIGMA,
    SIZE,
    SOLUTION,
    STAGE,
    STEP,
    STEP_LENGTH,
    STEPPING,
    TARGET,
    THETA,
    TRIAL,
    TRIAL_F,
    TRIAL_VALUE,
    UNDEFINED,
    VALUE,
    WEIGHT,
    F,
    State,
    copy,
)
from copt.kernels.scalars import as_bool

ARMIJO = 1e-4
LONGEST = 100.0  # times the size of the point
FLAT = 1e-13  # a change below this share of the function may be rounding


@inner
def _pinned(centre: float) -> float:
    return 1 / max(1.0, centre * centre)


@inner
def _merit(state: State, logarithms: float) -> float:
    items, distance = state.items, 0.0
    for j in range(state.n):
        distance += _pinned(items[CENTRE, j]) * (items[TRIAL, j] - items[CENTRE, j]) ** 2
    objective = state.scalars[WEIGHT] * state.scalars[TRIAL_F]
    return objective + penalties.value(state) + logarithms + 0.5 * state.scalars[PROXIMITY] * distance


@inner
def _linearize(state: State, secant: bool) -> None:
    items = state.items
    barrier.linearize(state, state.bounds)
    penalties.linearize(state, secant)
    for j in range(state.n):
        weight = state.scalars[PROXIMITY] * _pinned(items[CENTRE, j])
        items[PULL, j] += weight * (items[TRIAL, j] - items[CENTRE, j])
        items[SIGMA, j] += weight


@inner
def _slope(state: State, lower: Csr) -> float:
    """The derivative along the step. RESIDUAL gets J dx."""
    items, slope = state.items, 0.0
    for i in range(lower.columns):
        change = items[SOLUTION, i]
        if i >= state.n:
            change = 0.0
            for p in range(lower.indptr[i], lower.indptr[i + 1]):
                change += lower.data[p] * items[SOLUTION, lower.indices[p]]
        items[RESIDUAL, i], items[STEP, i] = change, change if i < state.n else 0.0
        slope += (items[GRADIENT, i] + items[PULL, i]) * change
    return slope


@loop
def _direction(state: State, system: kkt.System) -> bool:
    items = state.items
    for i in range(items.shape[1]):
        gradient = items[GRADIENT, i] + items[PULL, i]
        items[RHS, i] = -gradient if i < state.n else -gradient * min(1 / items[SIGMA, i], newton.HUGE)
    if not state.scalars[WEIGHT]:
        # Far from a least violation its Hessian is often indefinite, and the Gauss-Newton step is the better.
        newton.share_shifts(state, system.lower)
        if newton.factorize_with(state, system, state.scalars[LEAST_REGULARIZATION])[0] < state.n:
            for p in range(system.lower.indptr[state.n]):
                system.lower.data[p] = 0.0
    return newton.step(state, system) and kkt.largest(items[SOLUTION]) < np.inf


@loop
def _line_search(state: State, functions: Functions, system: kkt.System) -> float:
    """Backtracks along an arc that follows the curvature of the rows. Returns the length, or zero."""
    items, scalars, n = state.items, state.scalars, state.n
    step, bend, size = items[STEP], items[CORRECTED_STEP], len(system.diagonal)
    merit, slope = _merit(state, barrier.value(state, state.bounds)), _slope(state, system.lower)
    reach = (1 + kkt.largest(items[POINT, :n])) / max(kkt.largest(step), 1e-200)
    length = longest = min(barrier.longest_step(state, state.bounds, step), LONGEST * reach)
    rounding = FLAT * (abs(merit) + scalars[WEIGHT] * (abs(scalars[F]) + min(1.0, abs(scalars[SCALE]))))
    for i in range(n, size):
        rounding += abs(items[PULL, i]) * progress.noise(items, i)
    bent = False
    while True:
        path = items[RHS]
        for i in range(size):
            path[i] = length * (step[i] + length * bend[i]) if bent and i < n else length * step[i]
        inside = not bent or barrier.longest_step(state, state.bounds, path) == 1
        barrier.move(state, path, 1.0)
        logarithms = barrier.value(state, state.bounds)
        defined = inside and evaluate(state, functions)
        change = _merit(state, logarithms) - merit if defined else np.inf
        if abs(slope) * length <= rounding and change <= 10 * rounding:
            scalars[IDLE] += 1
            break
        if change <= ARMIJO * length * min(slope, 0.0):
            scalars[IDLE] = 0
            break
        if defined and not bent and size > n:
            for i in range(size):
                error = items[TRIAL_VALUE, i] - items[VALUE, i] - length * items[RESIDUAL, i]
                items[RHS, i] = -error / length**2 if i >= n else 0.0
            newton.solve(state, system, bend, as_bool(False))
            bent = length * kkt.largest(bend[:n]) < kkt.largest(step)
            if bent:
                continue
        length *= 0.5
        if length < 1e-3 * EPSILON * reach:
            return 0.0
    if length < 0.1 * longest:  # the model holds over a much shorter range, so ask for a shorter step
        scalars[LEAST_REGULARIZATION] = max(10 * scalars[REGULARIZATION], 1e-8)
    elif length == longest:
        scalars[LEAST_REGULARIZATION] *= 0.1 if scalars[LEAST_REGULARIZATION] > 1e-8 else 0.0
    return length


@inner
def _is_minimized(state: State, tol: float) -> bool:
    """Whether the gradient is small with the estimated multipliers, and those are nearly the true ones."""
    items, scalars = state.items, state.scalars
    for i in range(items.shape[1]):
        if i >= state.n:
            mismatch = abs(items[MULTIPLIER, i] + items[PULL, i]) - items[SIGMA, i] * progress.noise(items, i)
            if mismatch > 0.1 * abs(items[MULTIPLIER, i] - items[CENTRE, i]) + scalars[ENOUGH]:
                return False
        elif items[FACTOR, i] and scalars[DUAL] > tol:
            proximal = scalars[PROXIMITY] * _pinned(items[CENTRE, i]) * (items[POINT, i] - items[CENTRE, i])
            gradient = items[GRADIENT, i] - items[MULTIPLIER, i] + proximal
            if abs(gradient) > scalars[ENOUGH] * (1 + items[SIZE, i]):
                return False
    return barrier.centrality(state, state.bounds) <= 10 * scalars[MU]


@inner
def _violation(state: State) -> float:
    items, total = state.items, 0.0
    for i in range(state.n, items.shape[1]):
        total += max(items[LOW, i] - items[VALUE, i], items[VALUE, i] - items[HIGH, i], 0.0)
    return total


@loop
def iterate(state: State, functions: Functions, system: kkt.System, count: int, tol: float) -> int:
    """Makes up to `count` iterates, and returns the event that stopped it.

    Unless the stage is STEPPING, the function is new, and the first step is from the trial point.
    """
    items, scalars = state.items, state.scalars
    exact, primal = scalars[KIND] == penalties.EXACT, scalars[KIND] == penalties.BARRIER
    for _ in range(count):
        for stepping in range(int(scalars[STAGE] == STEPPING), 2):
            if not stepping:
                scalars[STAGE], scalars[IDLE] = STEPPING, 0
                evaluate(state, functions)
            else:
                length = _line_search(state, functions, system) if _direction(state, system) else 0.0
                if not length:
                    copy(items[POINT], items[TRIAL])
                    return NO_STEP
                scalars[STEP_LENGTH] = length
                barrier.move_multipliers(state, state.bounds, items[STEP])
                penalties.move_multipliers(state, items[SOLUTION], length)
            barrier.settle(state, state.bounds, barrier.SPREAD)
            _linearize(state, exact or not stepping)
            if not arrive(state, functions, system.lower, stepping > 0):
                return UNDEFINED
            if not stepping:
                progress.measure(state, system.lower, tol)
        event, scalars[THETA] = progress.assess(state, system.lower, tol), _violation(state)
        if event != RUNNING:
            return event
        if scalars[THETA] <= scalars[TARGET]:
            return ON_TARGET
        if scalars[THETA] > scalars[CEILING]:
            return DIVERGING
        if _is_minimized(state, tol) or scalars[IDLE] > 2:
            return MINIMIZED
        if primal:  # but not the first step after mu falls, which would then overshoot
            barrier.settle(state, state.bounds, 1.0)
            _linearize(state, as_bool(False))
    return RUNNING
