"""The terms psi(c) by which a row enters the function that the inner minimizer sees.

Each is a sum over the row's finite limits, of a function of the distance d inside that limit:

    QUADRATIC  rho/2 max(lambda / rho - d, 0)^2, the penalty (lambda = 0) or the augmented Lagrangian;
    EXACT      rho log(1 + exp(-alpha d)) / alpha, which for an equality sums to rho abs_alpha(d);
    BARRIER    the least of -mu log(s) + rho/2 (s - d)^2 over s > 0, so that a start need not be feasible.

In the first and the last, an equality has the one term rho/2 (lambda / rho - d)^2.
"""

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.nonlinear.state import (
    CENTRE,
    HIGH,
    KIND,
    LOW,
    MU,
    MULTIPLIER,
    PULL,
    RHO,
    SHARPNESS,
    SIGMA,
    TRIAL_VALUE,
    State,
)

QUADRATIC, EXACT, BARRIER = range(3)
NEGLIGIBLE = 1e-8  # a row with less curvature has no say in its multiplier


@inner
def _side(scalars: np.ndarray, d: float, estimate: float) -> tuple[float, float, float]:
    """The term of one limit, its multiplier -dpsi/dd, and its curvature."""
    rho = scalars[RHO]
    if d == np.inf:
        return 0.0, 0.0, 0.0
    if scalars[KIND] == QUADRATIC:
        y = max(estimate - rho * d, 0.0)
        return y * y / (2 * rho), y, rho if y else 0.0
    if scalars[KIND] == EXACT:
        alpha = scalars[SHARPNESS]
        tail = np.exp(-alpha * abs(d))
        share = (tail if d > 0 else 1.0) / (1 + tail)
        return (
            rho * (max(-d, 0.0) + np.log1p(tail) / alpha),
            rho * share,
            rho * alpha * tail / (1 + tail) ** 2,
        )
    mu = scalars[MU]
    root = np.sqrt(d * d + 4 * mu / rho)
    s = (d + root) / 2 if d > 0 else 2 * mu / (rho * (root - d))
    y = mu / s
    return y * y / (2 * rho) - mu * np.log(s), y, 1 / (s / y + 1 / rho)


@inner
def _row(state: State, i: int) -> tuple[float, float, float]:
    """psi at the trial point, the multiplier -psi', and psi''."""
    items, scalars = state.items, state.scalars
    c, low, high, estimate = items[TRIAL_VALUE, i], items[LOW, i], items[HIGH, i], items[CENTRE, i]
    if low == high and scalars[KIND] != EXACT:
        rho, d = scalars[RHO], c - low
        return d * (0.5 * rho * d - estimate), estimate - rho * d, rho
    below, above = _side(scalars, c - low, estimate), _side(scalars, high - c, -estimate)
    return below[0] + above[0], below[1] - above[1], below[2] + above[2]


@loop
def value(state: State) -> float:
    total = 0.0
    for i in range(state.n, state.items.shape[1]):
        total += _row(state, i)[0]
    return total


@inner
def _place_of(state: State, i: int, y: float) -> float:
    """The value of row i at which its multiplier is y, as far as the nearer limit decides."""
    low, high, scalars = state.items[LOW, i], state.items[HIGH, i], state.scalars
    rho, size = scalars[RHO], abs(y)
    if scalars[KIND] == BARRIER:
        d = scalars[MU] / size - size / rho
    elif low == high:
        d = -2 * np.arctanh(size / rho) / scalars[SHARPNESS]
    else:
        d = np.log(rho / size - 1) / scalars[SHARPNESS]
    return low + d if y > 0 else high - d


@loop
def linearize(state: State, secant: bool) -> None:
    """Fills the rows of PULL and SIGMA at the trial point.

    Far from its bend, the tangent of an exact penalty or of a barrier points wide of the mark. With `secant`
    the curvature is that of the chord to where psi' meets the estimated multiplier.
    """
    items = state.items
    for i in range(state.n, items.shape[1]):
        _, y, curvature = _row(state, i)
        estimate, kind = items[MULTIPLIER, i], state.scalars[KIND]
        if secant and (kind == EXACT or (kind == BARRIER and items[LOW, i] < items[HIGH, i])):
            chord = (y - estimate) / (_place_of(state, i, estimate) - items[TRIAL_VALUE, i])
            if 0 < chord < np.inf and abs(y - estimate) > 1e-6 * abs(y):
                curvature = chord
        items[PULL, i], items[SIGMA, i] = -y, curvature
        if curvature < NEGLIGIBLE:
            items[MULTIPLIER, i] = y


@loop
def move_multipliers(state: State, solution: np.ndarray, length: float) -> None:
    """Takes the Newton step of each row's estimate, but not out of the range of its -psi'."""
    items, kind = state.items, state.scalars[KIND]
    most = state.scalars[RHO] if kind == EXACT else np.inf
    kept = 0.0 if kind == QUADRATIC else 0.01
    for i in range(state.n, len(solution)):
        y = items[MULTIPLIER, i]
        floor, ceiling = -most if items[HIGH, i] < np.inf else 0.0, most if items[LOW, i] > -np.inf else 0.0
        floor += kept * (y - floor) if floor > -np.inf else 0.0
        ceiling += kept * (y - ceiling) if ceiling < np.inf else 0.0
        items[MULTIPLIER, i] = min(max(y - length * solution[i], floor), ceiling)


@loop
def update_multipliers(state: State, largest: float) -> None:
    """The augmented Lagrangian's lambda <- lambda - rho c, as the last Newton step gave it, without the
    cancellation of that formula."""
    for i in range(state.n, state.items.shape[1]):
        state.items[CENTRE, i] = min(max(state.items[MULTIPLIER, i], -largest), largest)
