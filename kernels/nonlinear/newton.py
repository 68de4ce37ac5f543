"""The linear system of every Newton step, and the correction of its inertia.

    [H + Sigma_x + delta   J'          ] [ dx]
    [J                     -1 / Sigma_s] [-dy] = rhs

With n positive and m negative eigenvalues its step goes downhill; the regularization delta is raised until it
has them (Waechter and Biegler, 2006, algorithm IC). Two shifts, which refinement takes out again, let the
matrix be factored without pivoting and in spite of dependent rows. Each holds the step back if it is too large,
and lets rounding spoil the other block if it is too small, so both are steered by the errors that are measured.
"""

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.intrinsics import atomic_load, larger
from copt.kernels.jit import inner, loop, vector_inner
from copt.kernels.linalg import system as kkt
from copt.kernels.linalg.schedule import ABANDONED
from copt.kernels.nonlinear.state import (
    DUAL_SHIFT,
    K0,
    KRYLOV,
    KRYLOV_STEPS,
    LAST_REGULARIZATION,
    LEAST_REGULARIZATION,
    MU,
    PRIMAL_SHIFT,
    REGULARIZATION,
    RHS,
    SHIFT_SHARE,
    SIGMA,
    State,
)

HUGE = 1e30  # on the diagonal, it holds a variable still or sets a row free
FIRST_REGULARIZATION, MOST_REGULARIZATION = 1e-4, 1e25

FORCING = 1e-7  # the share of the right-hand side that a solve may leave


@loop
def reset(state: State, pivoted: bool) -> None:
    scalars, constrained = state.scalars, state.items.shape[1] > state.n
    scalars[LAST_REGULARIZATION] = scalars[LEAST_REGULARIZATION] = scalars[REGULARIZATION] = 0.0
    scalars[PRIMAL_SHIFT] = scalars[K0] if constrained and not pivoted else 0.0
    scalars[DUAL_SHIFT] = scalars[K0 + 1] if pivoted else scalars[K0 + 2]


@loop
def share_shifts(state: State, lower: Csr) -> None:
    """Sizes the shifts as if the columns of J, and then its rows, had been scaled up to one."""
    share, n = state.items[SHIFT_SHARE], state.n
    indptr, indices, data, size = lower
    for j in range(n):
        share[j] = 1e-6
    for p in range(indptr[n], indptr[size]):
        share[indices[p]] = larger(share[indices[p]], min(abs(data[p]), 1.0))
    for i in range(n, size):
        largest = 1e-2
        for p in range(indptr[i], indptr[i + 1]):
            largest = larger(largest, abs(data[p]) / share[indices[p]])
        share[i] = min(largest, 1.0)
    for i in range(size):
        share[i] = share[i] ** 2 if state.scalars[K0 + 14] else 1.0


@loop
def factorize_with(state: State, system: kkt.System, delta: float) -> tuple[int, int]:
    """Factors the matrix with this regularization, and returns its positive and negative pivots."""
    sigma, share, n = state.items[SIGMA], state.items[SHIFT_SHARE], state.n
    primal, dual = state.scalars[PRIMAL_SHIFT], state.scalars[DUAL_SHIFT]
    for j in range(n):
        system.diagonal[j], system.shift[j] = min(sigma[j] + delta, HUGE), primal * share[j]
    for i in range(n, len(sigma)):
        system.diagonal[i], system.shift[i] = -min(1 / sigma[i], HUGE), -dual * share[i]
    kkt.factorize(system, np.bool_(False))
    positive, negative, _ = kkt.inertia(system)
    return positive, negative


@loop
def factorize(state: State, system: kkt.System) -> bool:
    """Factors the matrix with about the least regularization that gives the right inertia, if one does."""
    scalars, n = state.scalars, state.n
    m, delta, last = len(system.diagonal) - n, scalars[LEAST_REGULARIZATION], scalars[LAST_REGULARIZATION]
    share_shifts(state, system.lower)
    while delta < MOST_REGULARIZATION and not atomic_load(system.factor.schedule.control, ABANDONED):
        positive, negative = factorize_with(state, system, delta)
        if positive == n and negative == m:
            scalars[REGULARIZATION] = delta
            scalars[LAST_REGULARIZATION] = delta if delta else last
            return True
        if negative < m and scalars[DUAL_SHIFT] < 1e-7:  # rounding has outweighed a dependent row's shift
            scalars[DUAL_SHIFT] *= 100
        elif delta < last / 3 or delta == 0:
            delta = max(last / 3, 1e-40) if last else FIRST_REGULARIZATION
        else:
            delta *= 8 if last else 100
    return False


@vector_inner
def _product(a: np.ndarray, b: np.ndarray, n: int, goals: tuple[float, float]) -> float:
    """The inner product in which each block is measured by its goal."""
    first = second = 0.0
    for i in range(n):
        first += a[i] * b[i]
    for i in range(n, len(a)):
        second += a[i] * b[i]
    return first / goals[0] ** 2 + second / goals[1] ** 2


@vector_inner
def _add(factor: float, source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] += factor * source[i]


@inner
def _refine(
    state: State, system: kkt.System, x: np.ndarray, goals: tuple[float, float]
) -> tuple[float, float]:
    """Solves by generalized conjugate residuals, with the shifted factor as the preconditioner. Unlike plain
    refinement, it soon mends the few directions in which a shift dominates. Returns each block's error."""
    items, n, residual = state.items, state.n, system.work[0]
    errors, squares = (np.inf, np.inf), system.work[1]
    for k in range(-1, KRYLOV_STEPS):
        z, image = (items[KRYLOV + 2 * k], items[KRYLOV + 2 * k + 1]) if k >= 0 else (x, residual)
        kkt.solve(system, residual if k >= 0 else items[RHS], z, goals, np.int64(0))
        kkt.multiply(system.lower, system.diagonal, z, image)
        if k < 0:
            for i in range(len(x)):
                residual[i] = items[RHS, i] - image[i]
        else:
            for earlier in range(k):
                overlap = _product(image, items[KRYLOV + 2 * earlier + 1], n, goals) / squares[earlier]
                _add(-overlap, items[KRYLOV + 2 * earlier], z)
                _add(-overlap, items[KRYLOV + 2 * earlier + 1], image)
            squares[k], left = _product(image, image, n, goals), _product(residual, residual, n, goals)
            if (
                not state.scalars[K0 + 11] ** 2 * left < squares[k] < np.inf
            ):  # singular, as far as we can tell
                break
            length = _product(residual, image, n, goals) / squares[k]
            _add(length, z, x)
            _add(-length, image, residual)
        before, errors = errors, (kkt.largest(residual[:n]), kkt.largest(residual[n:]))
        miss = max(errors[0] / goals[0], errors[1] / goals[1])
        if (
            not miss > 1
            or k + 1 == len(x)
            or (k > 1 and miss > 0.7 * max(before[0] / goals[0], before[1] / goals[1]))
        ):
            break
    return errors


@inner
def _steer(state: State, system: kkt.System, x: np.ndarray, error: float, miss: float, primal: bool) -> bool:
    """Adjusts a shift after one block's `error` missed its goal, and says whether the solve was useless."""
    scalars, held_back = state.scalars, 0.0
    for i in range(state.n) if primal else range(state.n, len(x)):
        held_back = max(held_back, abs(system.shift[i] * x[i]))
    own, other = (PRIMAL_SHIFT, DUAL_SHIFT) if primal else (DUAL_SHIFT, PRIMAL_SHIFT)
    if held_back > 0.1 * error:
        scalars[own] = max(scalars[own] / 10, 1e-30)
        return False
    if miss < scalars[K0 + 17] or not 0 < scalars[other] < scalars[K0 + 3]:
        return False
    scalars[other] *= 10
    return not miss < scalars[K0 + 4]


@loop
def solve(state: State, system: kkt.System, solution: np.ndarray, steer: bool) -> bool:
    """Solves for RHS. If it may `steer` the shifts, it says whether to factor again and repeat."""
    rhs, n, least = state.items[RHS], state.n, 1e-6 * min(state.scalars[MU], 1e-4) + 1e-14
    forcing = state.scalars[K0 + 12]
    goals = max(forcing * kkt.largest(rhs[:n]), least), max(forcing * kkt.largest(rhs[n:]), least)
    errors = _refine(state, system, solution, goals)
    for j in range(n):
        if state.items[SIGMA, j] == np.inf:
            solution[j] = 0.0
    worse = int(errors[1] / goals[1] > errors[0] / goals[0])
    miss = errors[worse] / goals[worse]
    return steer and not miss <= 10 and _steer(state, system, solution, errors[worse], miss, worse == 0)
