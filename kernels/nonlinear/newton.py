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
    KRYLOV,
    KRYLOV_STEPS,
    LAST_REGULARIZATION,
    LEAST_REGULARIZATION,
    LEAST_SHIFT,
    MU,
    PRIMAL_SHIFT,
    REGULARIZATION,
    RHS,
    SHIFT_SHARE,
    SIGMA,
    SOLUTION,
    State,
)
from copt.kernels.scalars import as_bool, as_int

HUGE = 1e30  # on the diagonal, it holds a variable still or sets a row free
FIRST_REGULARIZATION, MOST_REGULARIZATION = 1e-4, 1e150

FIRST_SHIFT, PIVOTED_SHIFT, MOST_SHIFT = 1e-9, 1e-14, 1e-6
ABSURD = 1e8  # multipliers that change by more say only that the linearized rows contradict each other
SINGULAR = 1e-2  # where the matrix is less than this share of the shifted one, refinement leaves the shift in
FORCING = 1e-6  # the share of the right-hand side that a solve may leave


@loop
def reset(state: State, pivoted: bool) -> None:
    scalars, constrained = state.scalars, state.items.shape[1] > state.n
    scalars[LAST_REGULARIZATION] = scalars[LEAST_REGULARIZATION] = scalars[REGULARIZATION] = 0.0
    scalars[PRIMAL_SHIFT] = FIRST_SHIFT if constrained and not pivoted else 0.0
    scalars[DUAL_SHIFT] = PIVOTED_SHIFT if pivoted else FIRST_SHIFT
    scalars[LEAST_SHIFT] = 1e-3 * FIRST_SHIFT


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
        share[i] *= share[i]


@loop
def factorize_with(state: State, system: kkt.System, delta: float) -> tuple[int, int]:
    """Factors the matrix with this regularization, and returns its positive and negative pivots."""
    sigma, share, n = state.items[SIGMA], state.items[SHIFT_SHARE], state.n
    primal, dual = state.scalars[PRIMAL_SHIFT], state.scalars[DUAL_SHIFT]
    for j in range(n):
        system.diagonal[j], system.shift[j] = (
            sigma[j] + delta if sigma[j] < np.inf else HUGE,
            primal * share[j],
        )
    for i in range(n, len(sigma)):
        system.diagonal[i], system.shift[i] = -min(1 / sigma[i], HUGE), -dual * share[i]
    kkt.factorize(system, as_bool(False))
    positive, negative, _ = kkt.inertia(system)
    return positive, negative


@inner
def _factorize(state: State, system: kkt.System) -> bool:
    """Factors the matrix with about the least regularization that gives the right inertia, if one does."""
    scalars, n, m = state.scalars, state.n, len(system.diagonal) - state.n
    delta, last = scalars[LEAST_REGULARIZATION], scalars[LAST_REGULARIZATION]
    # A shift that has been steered down may be to blame for wrong inertia, so it is tried back up, once.
    lowered = (
        scalars[DUAL_SHIFT] if 0 < 2 * scalars[DUAL_SHIFT] < FIRST_SHIFT and not len(system.swaps) else 0.0
    )
    doubted = False
    share_shifts(state, system.lower)
    while delta < MOST_REGULARIZATION and not atomic_load(system.factor.schedule.control, ABANDONED):
        positive, negative = factorize_with(state, system, delta)
        if positive == n and negative == m:
            scalars[REGULARIZATION], scalars[LAST_REGULARIZATION] = delta, delta if delta else last
            return True
        scalars[LEAST_SHIFT] = FIRST_SHIFT
        if (
            negative < m and scalars[DUAL_SHIFT] < 0.1 * MOST_SHIFT
        ):  # rounding has outweighed a dependent row's
            scalars[DUAL_SHIFT], lowered = 100 * scalars[DUAL_SHIFT], 0.0
        elif lowered and not doubted:
            scalars[DUAL_SHIFT], doubted = FIRST_SHIFT, True
        else:
            scalars[DUAL_SHIFT], lowered = (
                min(10 * lowered, FIRST_SHIFT) if lowered else scalars[DUAL_SHIFT],
                0.0,
            )
            if delta < last / 3 or delta == 0:
                delta = max(last / 3, 1e-40) if last else FIRST_REGULARIZATION
            else:
                delta *= 8 if last and delta < 1e8 * last else 100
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
def _missed(residual: np.ndarray, n: int, goals: tuple[float, float]) -> tuple[float, float, bool]:
    """Of the worse block: its error over its goal, that error, and whether it is the primal one."""
    first, second = kkt.largest(residual[:n]), kkt.largest(residual[n:])
    if second / goals[1] > first / goals[0]:
        return second / goals[1], second, False
    return first / goals[0], first, True


@inner
def _is_held_back(system: kkt.System, x: np.ndarray, error: float, primal: bool) -> bool:
    """Whether a block's own shift explains its error."""
    for i in range(0 if primal else system.primal, system.primal if primal else len(x)):
        if abs(system.shift[i] * x[i]) > 0.1 * error:
            return True
    return False


@inner
def _improve(
    items: np.ndarray, k: int, x: np.ndarray, work: np.ndarray, n: int, goals: tuple[float, float]
) -> bool:
    """Moves x along Krylov direction k to the least residual, work[0]. work[1] keeps the images' squares."""
    z, image, residual, squares = items[KRYLOV + 2 * k], items[KRYLOV + 2 * k + 1], work[0], work[1]
    for earlier in range(k):
        overlap = _product(image, items[KRYLOV + 2 * earlier + 1], n, goals) / squares[earlier]
        _add(-overlap, items[KRYLOV + 2 * earlier], z)
        _add(-overlap, items[KRYLOV + 2 * earlier + 1], image)
    squares[k] = _product(image, image, n, goals)
    if not SINGULAR**2 * _product(residual, residual, n, goals) < squares[k] < np.inf:
        return False
    length = _product(residual, image, n, goals) / squares[k]
    _add(length, z, x)
    _add(-length, image, residual)
    return True


@loop
def solve(state: State, system: kkt.System, x: np.ndarray, steer: bool) -> bool:
    """Solves for RHS by generalized conjugate residuals, with the shifted factor as the preconditioner. Unlike
    plain refinement, that soon mends the few directions in which a shift dominates.

    If it may `steer` the shifts, it says whether the solve was so poor that it should be made again.
    """
    items, scalars, n, residual = state.items, state.scalars, state.n, system.work[0]
    rhs, least = items[RHS], 1e-6 * min(scalars[MU], 1e-4) + 1e-14
    goals = max(FORCING * kkt.largest(rhs[:n]), least), max(FORCING * kkt.largest(rhs[n:]), least)
    miss, error, primal = np.inf, np.inf, True
    for k in range(-1, min(KRYLOV_STEPS, len(x))):
        z, image = (items[KRYLOV + 2 * k], items[KRYLOV + 2 * k + 1]) if k >= 0 else (x, residual)
        kkt.solve(system, residual if k >= 0 else rhs, z, goals, as_int(0))
        kkt.multiply(system.lower, system.diagonal, z, image)
        if k < 0:
            for i in range(len(x)):
                residual[i] = rhs[i] - image[i]
        elif not _improve(items, k, x, system.work, n, goals):
            break
        before, (miss, error, primal) = miss, _missed(residual, n, goals)
        if not miss > 1 or (k > 1 and miss > 0.7 * before):
            break
        own = PRIMAL_SHIFT if primal else DUAL_SHIFT
        if (
            steer
            and k < 0
            and scalars[own] > scalars[LEAST_SHIFT]
            and _is_held_back(system, x, error, primal)
        ):
            scalars[own] /= 10  # to spare the next solve its refinement
    for j in range(n):
        if items[SIGMA, j] == np.inf:
            x[j] = 0.0
    if miss <= 10 or not steer:
        return False
    own, other = (PRIMAL_SHIFT, DUAL_SHIFT) if primal else (DUAL_SHIFT, PRIMAL_SHIFT)
    if _is_held_back(system, x, error, primal):
        scalars[own] /= 10 if scalars[own] > 1e-30 and (primal or kkt.largest(x[n:]) < ABSURD) else 1
    elif 0 < scalars[other] < MOST_SHIFT:
        scalars[other] *= 10
        return not miss < 1e-4 / FORCING
    return False


@loop
def step(state: State, system: kkt.System) -> bool:
    """Factors, and fills SOLUTION. False if no regularization serves."""
    for _ in range(4):
        if not _factorize(state, system):
            return False
        if not solve(state, system, state.items[SOLUTION], as_bool(True)):
            break
    return True
