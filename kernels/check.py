"""The optimality conditions, recomputed from a problem's own data. No solver shares this code."""

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop, vector_loop

ROUNDING = 4 * np.finfo(float).eps


@vector_loop
def products(matrix: Csr, x: np.ndarray, value: np.ndarray, size: np.ndarray) -> None:
    """value = M x and size = |M| |x|."""
    for i in range(len(value)):
        total = magnitude = 0.0
        full = matrix.indptr[i + 1] - matrix.indptr[i] == len(x)  # a full row needs no indices
        row, columns = (
            matrix.data[matrix.indptr[i] : matrix.indptr[i + 1]],
            matrix.indices[matrix.indptr[i] :],
        )
        for p in range(len(row)):
            term = row[p] * (x[p] if full else x[columns[p]])
            total, magnitude = total + term, magnitude + abs(term)
        value[i], size[i] = total, magnitude


@loop
def subtract_transposed(matrix: Csr, y: np.ndarray, value: np.ndarray, size: np.ndarray) -> None:
    """value -= M'y and size += |M|'|y|."""
    for i in range(len(y)):
        for p in range(matrix.indptr[i], matrix.indptr[i + 1]):
            term = matrix.data[p] * y[i]
            value[matrix.indices[p]] -= term
            size[matrix.indices[p]] += abs(term)


@inner
def _limits(
    value: np.ndarray, size: np.ndarray, low: np.ndarray, high: np.ndarray, multiplier: np.ndarray
) -> tuple[float, float, float, float]:
    """The worst relative violation; and three sums of |multiplier| times, in turn, the distance inside the
    limit that its sign names, that distance where it is positive, and the size of the value."""
    violation = signed = slack = noise = 0.0
    for i in range(len(value)):
        violation = max(violation, max(low[i] - value[i], value[i] - high[i]) / (1 + abs(size[i])))
        if multiplier[i] != 0:
            product = multiplier[i] * (value[i] - (low[i] if multiplier[i] > 0 else high[i]))
            signed, noise = signed + product, noise + abs(multiplier[i] * size[i])
            if low[i] < high[i]:
                slack += max(product, 0.0)
    return violation, signed, slack, noise


@loop
def quadratic_residuals(
    P: Csr, q: np.ndarray, constant: float, A: Csr, lower: np.ndarray, upper: np.ndarray, lb: np.ndarray,
    ub: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray, activity: np.ndarray, work: np.ndarray,
) -> tuple[float, float, float, float]:  # fmt: skip
    """The objective of a minimization, and its primal, dual and complementarity residuals.

    Fills `activity` with Ax. `work` has three rows, as long as x and as y.
    """
    gradient, size, row_size = work[0, : len(x)], work[1, : len(x)], work[2, : len(y)]
    products(A, x, activity, row_size)
    products(P, x, gradient, size)
    objective = 0.0
    for j in range(len(x)):
        objective += x[j] * (0.5 * gradient[j] + q[j])
        gradient[j] += q[j] - z[j]
        size[j] += abs(q[j])
    subtract_transposed(A, y, gradient, size)
    rows, bounds = _limits(activity, row_size, lower, upper, y), _limits(x, x, lb, ub, z)
    gap, noise, dual = rows[1] + bounds[1], rows[3] + bounds[3], 0.0
    for j in range(len(x)):
        dual = max(dual, abs(gradient[j]) / (1 + size[j]))
        gap, noise = gap + gradient[j] * x[j], noise + size[j] * abs(x[j])
    if not abs(gap + noise) < np.inf:
        return objective + constant, max(rows[0], bounds[0]), dual, np.inf
    gap = max(abs(gap), rows[2] + bounds[2])
    scale = 1 + min(abs(objective), abs(objective + constant))
    return objective + constant, max(rows[0], bounds[0]), dual, max(gap - ROUNDING * noise, 0.0) / scale


@loop
def any_crossed(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether some pair of limits admits no number."""
    for i in range(len(low)):
        if low[i] > high[i] or low[i] == np.inf or high[i] == -np.inf:
            return True
    return False
