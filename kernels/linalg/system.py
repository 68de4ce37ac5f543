"""A symmetric linear system that is refilled, refactored and solved many times.

The matrix is K = `lower` (mirrored) + diag(`diagonal`). What is factored is K + diag(`shift`), and iterative
refinement takes the shift back out.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.intrinsics import larger
from copt.kernels.jit import inner, loop, vector_loop
from copt.kernels.linalg import ldl, pivoted


class System(NamedTuple):
    lower: Csr
    primal: int  # the size of the first of the two blocks
    diagonal: np.ndarray
    shift: np.ndarray
    work: np.ndarray  # two vectors
    factor: ldl.Factor  # of no rows if the system is pivoted
    dense: np.ndarray  # a pivoted system's factor, and LAPACK's workspace; otherwise empty
    swaps: np.ndarray


@vector_loop
def largest(v: np.ndarray) -> float:
    """The maximum norm; NaN if an entry is."""
    size = total = 0.0
    for i in range(len(v)):
        size = larger(size, abs(v[i]))
        total += abs(v[i])
    return size if total == total else total


@vector_loop
def add_product(lower: Csr, begin: int, end: int, x: np.ndarray, result: np.ndarray) -> None:
    """result += M x, where M is rows begin:end of a lower triangle and their mirror image."""
    indptr, indices, data = lower.indptr, lower.indices, lower.data
    for i in range(begin, end):
        first, last, own = indptr[i], indptr[i + 1], x[i]
        total = 0.0
        if last > first and indices[last - 1] == i:
            last -= 1
            result[i] += data[last] * own
        if last - first >= 16 and indices[last - 1] - indices[first] == last - first - 1:
            row, part, target = data[first:last], x[indices[first] :], result[indices[first] :]
            for t in range(len(row)):
                total += row[t] * part[t]
                target[t] += row[t] * own
        else:
            while first + 2 <= last:  # two at a time, as most rows are too short for an unrolled loop
                j, k = indices[first], indices[first + 1]
                total += data[first] * x[j] + data[first + 1] * x[k]
                result[j] += data[first] * own
                result[k] += data[first + 1] * own
                first += 2
            if first < last:
                total += data[first] * x[indices[first]]
                result[indices[first]] += data[first] * own
        result[i] += total


@loop
def multiply(lower: Csr, diagonal: np.ndarray, x: np.ndarray, result: np.ndarray) -> None:
    """result = K x."""
    for i in range(len(x)):
        result[i] = diagonal[i] * x[i]
    add_product(lower, 0, len(x), x, result)


@loop
def factorize(system: System, quasi_definite: bool) -> None:
    """Factors the system as it stands.

    In a quasi-definite system each pivot has the sign of its shift and is at least as large, so one that is
    not has been lost to rounding, and is dropped. Otherwise only zero pivots are dropped.
    """
    shifted, floor = system.work[0], system.work[1]
    share = 0.5 if quasi_definite else 0.0
    for i in range(len(shifted)):
        shifted[i], floor[i] = system.diagonal[i] + system.shift[i], share * system.shift[i]
    if len(system.swaps):
        pivoted.factorize(system.lower, shifted, system.dense, system.swaps)
    else:
        ldl.factorize(system.factor, shifted, floor)


@loop
def inertia(system: System) -> tuple[int, int, int]:
    """The numbers of positive, negative and dropped pivots."""
    if len(system.swaps):
        return pivoted.inertia(system.dense, system.swaps)
    inverse = system.factor.pivots[1]
    positive = negative = 0
    for k in range(len(inverse)):
        positive += int(inverse[k] > 0)
        negative += int(inverse[k] < 0)
    return positive, negative, len(inverse) - positive - negative


@inner
def _substitute(system: System, rhs: np.ndarray, x: np.ndarray) -> None:
    if len(system.swaps):
        pivoted.solve(system.dense, system.swaps, rhs, x)
    else:
        ldl.solve(system.factor, rhs, x)


@loop
def solve(
    system: System, rhs: np.ndarray, x: np.ndarray, goals: tuple[float, float], steps: int
) -> tuple[float, float]:
    """Solves K x = rhs, and refines x at most `steps` times, until the residuals meet their positive `goals`.

    The goals, and the largest residuals that are returned, are of the primal and of the dual block. With no
    steps the residuals are not computed, and given as zero. `x` and `rhs` must be different arrays.
    """
    residual, trial, n = system.work[0], system.work[1], system.primal
    _substitute(system, rhs, x)
    if steps == 0:
        return 0.0, 0.0
    best, best_errors = np.inf, (np.inf, np.inf)
    for i in range(len(x)):
        trial[i] = x[i]
    for step in range(steps + 1):
        multiply(system.lower, system.diagonal, trial, residual)
        for i in range(len(x)):
            residual[i] = rhs[i] - residual[i]
        errors = largest(residual[:n]), largest(residual[n:])
        error = errors[0] / goals[0] + errors[1] / goals[1]
        if not error < best:
            break
        for i in range(len(x)):
            x[i] = trial[i]
        slow, best, best_errors = error > 0.5 * best, error, errors
        if best <= 1 or slow or step == steps:
            break
        _substitute(system, residual, residual)
        for i in range(len(x)):
            trial[i] += residual[i]
    return best_errors
