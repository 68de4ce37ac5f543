"""The Newton direction of the interior point method, with ds and dz eliminated."""

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.linalg import system as kkt
from copt.kernels.nonlinear import barrier, newton
from copt.kernels.nonlinear.state import (
    CORRECTED_SOLUTION,
    CORRECTED_STEP,
    EXTRA_PULL,
    GRADIENT,
    OBJECTIVE_GRADIENT,
    PULL,
    REGULARIZATION,
    RESIDUAL,
    RHS,
    SIGMA,
    SOLUTION,
    STEP,
    State,
    copy,
)
from copt.kernels.scalars import as_bool

SHORTEST, LONG_ENOUGH = 0.3, 0.9  # the steps whose second-order terms are worth a correction


@inner
def _aim(state: State) -> None:
    """The right-hand side that removes RESIDUAL."""
    items, n = state.items, state.n
    for j in range(n):
        items[RHS, j] = -items[GRADIENT, j] - items[PULL, j] - items[EXTRA_PULL, j]
    for i in range(n, items.shape[1]):
        gradient = items[GRADIENT, i] + items[PULL, i] + items[EXTRA_PULL, i]
        items[RHS, i] = -items[RESIDUAL, i] - gradient * min(1 / items[SIGMA, i], newton.HUGE)


@inner
def _recover(state: State, solution: np.ndarray, step: np.ndarray) -> bool:
    """Fills (dx, ds), and says whether it is finite."""
    items, n = state.items, state.n
    copy(solution[:n], step)
    for i in range(n, len(step)):
        gradient = items[GRADIENT, i] + items[PULL, i] + items[EXTRA_PULL, i]
        step[i] = (solution[i] - gradient) * min(1 / items[SIGMA, i], newton.HUGE)
    return kkt.largest(step) < np.inf


@loop
def correct(state: State, system: kkt.System) -> bool:
    """Fills CORRECTED_STEP from the same factor, for RESIDUAL and EXTRA_PULL as they now are."""
    _aim(state)
    newton.solve(state, system, state.items[CORRECTED_SOLUTION], as_bool(False))
    return _recover(state, state.items[CORRECTED_SOLUTION], state.items[CORRECTED_STEP])


@loop
def adopt_correction(state: State) -> None:
    copy(state.items[CORRECTED_STEP], state.items[STEP])
    copy(state.items[CORRECTED_SOLUTION], state.items[SOLUTION])


@loop
def slope(state: State, step: np.ndarray) -> float:
    """The derivative of the barrier function along a step."""
    total = 0.0
    for i in range(len(step)):
        total += (state.items[OBJECTIVE_GRADIENT, i] + state.items[PULL, i]) * step[i]
    return total


@inner
def _room(state: State, step: np.ndarray) -> float:
    count = len(state.item)
    return min(barrier.longest_step(state, count, step), barrier.longest_dual_step(state, count, step))


@loop
def find(state: State, system: kkt.System) -> bool:
    """Fills STEP and SOLUTION, and says whether it could."""
    items, count = state.items, len(state.item)
    barrier.linearize(state, count)
    _aim(state)
    if not (newton.step(state, system) and _recover(state, items[SOLUTION], items[STEP])):
        return False
    # Where the bounds cut a plain Newton step short, Mehrotra's correction may let it go further.
    room = _room(state, items[STEP])
    if SHORTEST < room < LONG_ENOUGH and not state.scalars[REGULARIZATION]:
        barrier.anticipate(state, count, items[STEP], 1.0)
        if (
            correct(state, system)
            and _room(state, items[CORRECTED_STEP]) > room
            and slope(state, items[CORRECTED_STEP]) <= 0.1 * slope(state, items[STEP])
        ):
            adopt_correction(state)
        else:
            barrier.anticipate(state, count, items[STEP], 0.0)
    return True
