"""The linear system of every Newton step, and the correction of its inertia.

    [H + Sigma_x + delta   J'          ] [ dx]
    [J                     -1 / Sigma_s] [-dy] = rhs

With n positive and m negative eigenvalues its step goes downhill; the regularization delta is raised until it
has them (Waechter and Biegler, 2006, algorithm IC). Two shifts, which refinement takes out again, let the
matrix be factored without pivoting and in spite of dependent rows. Each holds the step back if it is too large,
and lets rounding spoil the other block if it is too small, so both are steered by the errors that are measured.
"""

import numpy as np

from copt.kernels.intrinsics import atomic_load
from copt.kernels.jit import inner, loop
from copt.kernels.linalg import system as kkt
from copt.kernels.linalg.schedule import ABANDONED
from copt.kernels.nonlinear.state import (
    DUAL_SHIFT,
    K0,
    LAST_REGULARIZATION,
    LEAST_REGULARIZATION,
    MU,
    PRIMAL_SHIFT,
    REGULARIZATION,
    RHS,
    SIGMA,
    State,
)

HUGE = 1e30  # on the diagonal, it holds a variable still or sets a row free
FIRST_REGULARIZATION, MOST_REGULARIZATION = 1e-4, 1e25
REFINEMENTS = 8
FORCING = 1e-7  # the share of the right-hand side that a solve may leave


@loop
def reset(state: State, pivoted: bool) -> None:
    scalars, constrained = state.scalars, state.items.shape[1] > state.n
    scalars[LAST_REGULARIZATION] = scalars[LEAST_REGULARIZATION] = scalars[REGULARIZATION] = 0.0
    scalars[PRIMAL_SHIFT] = scalars[K0] if constrained and not pivoted else 0.0
    scalars[DUAL_SHIFT] = scalars[K0 + 1] if pivoted else scalars[K0 + 2]


@loop
def factorize_with(state: State, system: kkt.System, delta: float) -> tuple[int, int]:
    """Factors the matrix with this regularization, and returns its positive and negative pivots."""
    sigma, n = state.items[SIGMA], state.n
    for j in range(n):
        system.diagonal[j], system.shift[j] = min(sigma[j] + delta, HUGE), state.scalars[PRIMAL_SHIFT]
    for i in range(n, len(sigma)):
        system.diagonal[i], system.shift[i] = -min(1 / sigma[i], HUGE), -state.scalars[DUAL_SHIFT]
    kkt.factorize(system, np.bool_(False))
    positive, negative, _ = kkt.inertia(system)
    return positive, negative


@loop
def factorize(state: State, system: kkt.System) -> bool:
    """Factors the matrix with about the least regularization that gives the right inertia, if one does."""
    scalars, n = state.scalars, state.n
    m, delta, last = len(system.diagonal) - n, scalars[LEAST_REGULARIZATION], scalars[LAST_REGULARIZATION]
    while delta < MOST_REGULARIZATION and not atomic_load(system.factor.schedule.control, ABANDONED):
        positive, negative = factorize_with(state, system, delta)
        if positive == n and negative == m:
            scalars[REGULARIZATION] = delta
            scalars[LAST_REGULARIZATION] = delta if delta else last
            return True
        if (
            negative < m and scalars[DUAL_SHIFT] < 1e-7
        ):  # rounding has outweighed the shift of a dependent row
            scalars[DUAL_SHIFT] *= 100
        elif delta < last / 3 or delta == 0:
            delta = max(last / 3, 1e-40) if last else FIRST_REGULARIZATION
        else:
            delta *= 8 if last else 100
    return False


@inner
def _steer(
    scalars: np.ndarray,
    dx: np.ndarray,
    dy: np.ndarray,
    errors: tuple[float, float],
    goals: tuple[float, float],
) -> bool:
    """Adjusts a shift after a solve that missed its goals, and says whether the solve was useless."""
    first_miss, second_miss = errors[0] / goals[0], errors[1] / goals[1]
    if max(first_miss, second_miss) <= 10:
        return False
    if first_miss > second_miss:
        own, other, held_back = (
            PRIMAL_SHIFT,
            DUAL_SHIFT,
            scalars[PRIMAL_SHIFT] * kkt.largest(dx) > 0.1 * errors[0],
        )
    else:
        own, other, held_back = (
            DUAL_SHIFT,
            PRIMAL_SHIFT,
            scalars[DUAL_SHIFT] * kkt.largest(dy) > 0.1 * errors[1],
        )
    if held_back:
        scalars[own] = max(scalars[own] / 10, 1e-30)
        return False
    if not 0 < scalars[other] < scalars[K0 + 3]:
        return False
    scalars[other] *= 10
    return not max(first_miss, second_miss) < scalars[K0 + 4]


@loop
def solve(state: State, system: kkt.System, solution: np.ndarray, steer: bool) -> bool:
    """Solves for RHS. If it may `steer` the shifts, it says whether to factor again and repeat."""
    rhs, n, least = state.items[RHS], state.n, 1e-6 * state.scalars[MU] + 1e-14
    goals = (
        max(FORCING * kkt.largest(rhs[:n]), least),
        max(FORCING * kkt.largest(rhs[n:]), least),
    )
    errors = kkt.solve(system, rhs, solution, goals, np.int64(REFINEMENTS))
    for j in range(n):
        if state.items[SIGMA, j] == np.inf:
            solution[j] = 0.0
    return steer and _steer(state.scalars, solution[:n], solution[n:], errors, goals)
