"""What the pattern and the Hessian of a stacked program allow."""

import numpy as np

from copt.kernels.convex.program import Stacked
from copt.kernels.jit import kernel, loop
from copt.kernels.linalg import system as kkt
from copt.kernels.scalars import as_bool

SHORT = 8  # a column of an equality with no more entries goes first, which is the more stable
CURVATURE_TOL = 1e-10  # P counts as semidefinite if raising its diagonal by this share makes it definite


@kernel
def leading_items(program: Stacked) -> np.ndarray:
    """Two choices of items to eliminate first, as rows of a mask.

    The first gives the normal equations, but keeps in the system the columns that are dense or joined by P,
    and eliminates the inequalities that hold only those. The second leaves the whole augmented system.
    """
    indptr, indices, _, size = program.matrix
    n = len(program.q)
    leading = np.zeros((2, size), np.bool_)
    counts = np.zeros((4, n), np.int64)
    length, row_lengths, joined, in_equality = counts[0], counts[1], counts[2], counts[3]
    for i in range(n - 1, -1, -1):
        others = indptr[i + 1] - indptr[i] - 1
        for p in range(indptr[i], indptr[i + 1]):
            if indices[p] != i:
                joined[i] = joined[indices[p]] = 1
        if 0 < others == i:  # a full row has joined all the columns before it
            break
    for i in range(n, size):
        row_length, is_equality = indptr[i + 1] - indptr[i], int(program.low[i] == program.high[i])
        for p in range(indptr[i], indptr[i + 1]):
            j = indices[p]
            length[j], row_lengths[j], in_equality[j] = (
                length[j] + 1,
                row_lengths[j] + row_length,
                in_equality[j] | is_equality,
            )
    entries = indptr[size] - indptr[n]
    dense_column, dense_row = max(40, 5 * entries // max(n, 1)), max(40, 5 * entries // max(size - n, 1))
    for j in range(n):
        shorter_than_rows = length[j] <= dense_column and length[j] ** 2 <= row_lengths[j]
        leading[0, j] = not joined[j] and (shorter_than_rows or (length[j] <= SHORT and in_equality[j] > 0))
    for i in range(n, size):
        leading[0, i] = program.low[i] < program.high[i] and indptr[i + 1] - indptr[i] <= dense_row
        for p in range(indptr[i], indptr[i + 1]):
            if leading[0, indices[p]]:
                leading[0, i] = False
                break
    return leading


@loop
def is_convex(system: kkt.System) -> bool:
    """Whether the primal block is positive semidefinite: by diagonal dominance, or else by its inertia."""
    indptr, indices, data, size = system.lower
    n, diagonal, others = system.primal, system.work[0], system.work[1]
    for i in range(n):
        diagonal[i] = total = 0.0
        for p in range(indptr[i], indptr[i + 1]):
            if indices[p] == i:
                diagonal[i] = data[p]
            else:
                total += abs(data[p])
                others[indices[p]] += abs(data[p])
        others[i] = total
    dominant = True
    for j in range(n):
        if diagonal[j] < 0 or (diagonal[j] == 0 and others[j] > 0):
            return False
        dominant &= diagonal[j] >= others[j]
    if dominant:
        return True
    for i in range(size):  # rows with a huge diagonal leave the primal block alone
        system.diagonal[i] = 0.0
        system.shift[i] = -1e100 if i >= n else CURVATURE_TOL * diagonal[i] if diagonal[i] else 1.0
    kkt.factorize(system, as_bool(False))
    return kkt.inertia(system)[0] == n
