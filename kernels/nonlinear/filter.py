"""Which trial points the line search accepts (Waechter and Biegler, 2006, section 2.3).

A point is a pair: its violation theta and its barrier value phi. The filter holds pairs that must be bettered.
"""

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.nonlinear.progress import noise
from copt.kernels.nonlinear.state import (
    EPSILON,
    FACTOR,
    FILTER_SIZE,
    FILTERED,
    MU,
    MULTIPLIER,
    THETA_MAX,
    THETA_MIN,
    TOL,
    State,
)

GAMMA_THETA, GAMMA_PHI, ARMIJO = 1e-5, 1e-8, 1e-8
S_THETA, S_PHI = 1.1, 2.3
# A residual below this share of mu counts as none. So a problem with no strict interior has one at each mu,
# and multipliers of about 1 / LEEWAY, although no bound is ever relaxed.
LEEWAY = 1e-5
# A row with a larger multiplier may have none at its limit. Such rows share a tenth of the tolerance as leeway.
DEGENERATE = 1e4


@loop
def violation(state: State, point: np.ndarray, value: np.ndarray, residual: np.ndarray) -> float:
    """Fills the residuals of c(x) = s, and returns theta, the sum of their sizes."""
    items, theta, leeway, degenerate = state.items, 0.0, LEEWAY * state.scalars[MU], 0
    for i in range(state.n, len(point)):
        degenerate += int(abs(items[MULTIPLIER, i]) > DEGENERATE)
    share = 0.1 * state.scalars[TOL] / max(degenerate, 1)
    for i in range(state.n, len(point)):
        difference, allowed = value[i] - point[i], max(leeway, noise(items, i))
        if abs(items[MULTIPLIER, i]) > DEGENERATE:
            allowed = max(allowed, share * min(1.0, items[FACTOR, i]))
        residual[i] = difference - min(max(difference, -allowed), allowed)
        theta += abs(residual[i])
    return theta


@loop
def passes(state: State, theta: float, phi: float) -> bool:
    for k in range(int(state.scalars[FILTERED])):
        if theta > state.filter[k, 0] and phi > state.filter[k, 1]:
            return False
    return theta <= state.scalars[THETA_MAX]


@loop
def add(state: State, theta: float, phi: float) -> None:
    """Adds a pair with its margins, and drops those that it dominates; from a full filter also the oldest."""
    pairs, count, kept = state.filter, int(state.scalars[FILTERED]), 0
    theta, phi = (1 - GAMMA_THETA) * theta, phi - GAMMA_PHI * theta
    for k in range(int(count == FILTER_SIZE), count):
        if pairs[k, 0] < theta or pairs[k, 1] < phi:
            pairs[kept, 0], pairs[kept, 1] = pairs[k, 0], pairs[k, 1]
            kept += 1
    pairs[kept, 0], pairs[kept, 1] = theta, phi
    state.scalars[FILTERED] = kept + 1


@inner
def aims_at_objective(theta: float, slope: float, length: float) -> bool:
    """The switching condition: the step promises more of phi than there is violation to remove."""
    return slope < 0 and length * (-slope) ** S_PHI > theta**S_THETA


@inner
def meets_armijo(phi: float, trial_phi: float, slope: float, length: float) -> bool:
    return trial_phi - phi <= ARMIJO * length * slope + 10 * EPSILON * abs(phi)


@inner
def improves(
    state: State, now: tuple[float, float], trial: tuple[float, float], slope: float, length: float
) -> bool:
    """Whether a trial pair is enough better than the current one."""
    theta, phi = now
    if theta <= state.scalars[THETA_MIN] and aims_at_objective(theta, slope, length):
        return meets_armijo(phi, trial[1], slope, length)
    if trial[1] - phi > 1e5 * max(10.0, abs(phi)):
        return False
    return (
        trial[0] < (1 - GAMMA_THETA) * theta or trial[1] - phi <= 10 * EPSILON * abs(phi) - GAMMA_PHI * theta
    )


@inner
def least_length(state: State, theta: float, slope: float) -> float:
    """The step length below which the linear models promise no acceptable point."""
    length = GAMMA_THETA
    if slope < 0:
        length = min(length, GAMMA_PHI * theta / -slope)
        if theta <= state.scalars[THETA_MIN]:
            length = min(length, theta**S_THETA / (-slope) ** S_PHI)
    return 0.05 * length
