"""The Newton system of the interior point method, and its regularization.

Eliminating s, z and w, with Theta the sum of z / s over an item's sides, leaves the quasi-definite system

    [P + Theta + rho    A'                  ] du = rhs.
    [A                  -(1 / Theta + delta)]

rho and delta are proximal terms centred on the current point, so they change the step and not the solution.
They make dependent rows and free variables harmless. Each holds the step back if it is too large, and lets
rounding spoil the other block if it is too small, so both are steered by the errors that are measured.
"""

import numpy as np

from copt.kernels.convex import orthant
from copt.kernels.convex.state import (
    CAREFUL,
    CHANGE,
    DELTA,
    DUAL_RESIDUAL,
    INVERSE_S,
    INVERSE_THETA,
    INVERSE_Z,
    MOVABLE,
    POINT,
    PRIMAL_RESIDUAL,
    RHO,
    RHS,
    SIDE_RESIDUAL,
    SIGN,
    SPARE,
    X_UNIT,
    State,
)
from copt.kernels.jit import inner, vector_inner
from copt.kernels.linalg import system as kkt
from copt.kernels.scalars import as_bool

FIRST_RHO, FIRST_DELTA = 3e-12, 3e-12  # for a program whose s and z start alike in size
FREE_CURVATURE = 1e-2  # a free variable gets this share of mu / x^2, the Theta of one far from its bound
PIVOT_NOISE = 1e-15  # the rounding in a row's pivot, as a share of the terms that make it
REFINEMENTS = 4


@vector_inner
def refactor(state: State, system: kkt.System, mu: float) -> None:
    items, sides, scalars, n = state.items, state.sides, state.scalars, len(state.q)
    s, z, inverse_s, inverse_z = sides[POINT], sides[POINT + 1], sides[INVERSE_S], sides[INVERSE_Z]
    theta, shift, x = system.diagonal, system.shift, items[POINT]
    rho, delta, unit = scalars[RHO], scalars[DELTA], scalars[X_UNIT]
    for i in range(len(theta)):
        theta[i] = 0.0
    for k in range(len(s)):
        inverse_s[k], inverse_z[k] = 1 / s[k], 1 / z[k]
    for k in range(len(s)):
        theta[state.item[k]] += z[k] * inverse_s[k]
    for j in range(n):
        shift[j] = rho if theta[j] else rho + FREE_CURVATURE * mu / (x[j] * x[j] + unit * unit)
    for i in range(n, len(theta)):
        items[INVERSE_THETA, i] = items[MOVABLE, i] / (theta[i] + 1e-300)
        theta[i], shift[i] = -items[INVERSE_THETA, i], -delta
    if scalars[CAREFUL]:
        indptr, indices, data, _ = system.lower
        noise = items[SPARE]
        for j in range(n):
            curvature = data[indptr[j + 1] - 1] if indptr[j + 1] > indptr[j] else 0.0
            noise[j] = PIVOT_NOISE / (theta[j] + shift[j] + abs(curvature))
        for i in range(n, len(theta)):
            for p in range(indptr[i], indptr[i + 1]):
                shift[i] -= data[p] * data[p] * noise[indices[p]]
    kkt.factorize(system, as_bool(True))


@inner
def direction(
    state: State, system: kkt.System, into: int, goals: tuple[float, float]
) -> tuple[float, float, tuple[float, float]]:
    """The direction that removes the residuals and adds CHANGE to each s z, written to the rows `into`.

    Returns the longest primal and dual steps along it, and the errors of the solve as `kkt.solve` does.
    """
    items, sides, item, n = state.items, state.sides, state.item, len(state.q)
    du, dv, rhs, inverse_theta = items[into], items[into + 1], items[RHS], items[INVERSE_THETA]
    ds, dz, z, sign = sides[into], sides[into + 1], sides[POINT + 1], sides[SIGN]
    side, change, inverse_s = sides[SIDE_RESIDUAL], sides[CHANGE], sides[INVERSE_S]
    for i in range(len(du)):
        rhs[i] = -items[DUAL_RESIDUAL, i]
    for k in range(len(ds)):
        ds[k] = sign[k] * (change[k] - z[k] * side[k]) * inverse_s[k]
    for k in range(len(ds)):
        rhs[item[k]] += ds[k]
    for i in range(n, len(du)):
        dv[i] = rhs[i]
        rhs[i] = dv[i] * inverse_theta[i] - items[PRIMAL_RESIDUAL, i]
    errors = kkt.solve(system, rhs, du, goals, REFINEMENTS if state.scalars[CAREFUL] else 0)
    for j in range(n):
        dv[j] = du[j]
    for i in range(n, len(du)):
        dv[i] = (dv[i] + du[i]) * inverse_theta[i]
    for k in range(len(ds)):
        ds[k] = dv[item[k]]
    for k in range(len(ds)):
        ds[k] = sign[k] * ds[k] + side[k]
        dz[k] = (change[k] - z[k] * ds[k]) * inverse_s[k]
    return orthant.longest_step(inverse_s, ds), orthant.longest_step(sides[INVERSE_Z], dz), errors


@inner
def steer_regularization(
    scalars: np.ndarray,
    dx: np.ndarray,
    dy: np.ndarray,
    errors: tuple[float, float],
    goals: tuple[float, float],
) -> bool:
    """Adjusts rho or delta after a solve that missed its goals, and says whether to factor again at once."""
    dual_miss, primal_miss = errors[0] / goals[0], errors[1] / goals[1]
    if max(dual_miss, primal_miss) <= 3:
        return False
    if dual_miss > primal_miss:
        own, other, held_back = RHO, DELTA, scalars[RHO] * kkt.largest(dx) > 0.1 * errors[0]
    else:
        own, other, held_back = DELTA, RHO, scalars[DELTA] * kkt.largest(dy) > 0.1 * errors[1]
    if held_back:
        scalars[own] /= 10
        return False
    scalars[other] *= 10
    return not max(dual_miss, primal_miss) < 100
