"""The matrix W = [A, -I] in the units that the simplex method works in."""

import math

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop
from copt.kernels.simplex.markowitz import transpose

_WIDEST_SPREAD = 1e-8  # an entry further below its line's largest has no say in the scaling


@inner
def _balance(lines: Csr, across: np.ndarray, scale: np.ndarray, geometric: bool) -> None:
    """Scales each line so that its largest entry, or the geometric mean of its extremes, is near 1."""
    for i in range(len(scale)):
        smallest, largest = np.inf, 0.0
        for e in range(lines.indptr[i], lines.indptr[i + 1]):
            if lines.indices[e] < len(across):
                size = abs(lines.data[e]) * across[lines.indices[e]]
                smallest, largest = min(smallest, size), max(largest, size)
        if geometric and largest > 0:
            largest *= math.sqrt(max(smallest / largest, _WIDEST_SPREAD))
        scale[i] = (
            math.ldexp(1.0, -math.frexp(largest * math.sqrt(0.5))[1]) if 1e-150 < largest < 1e150 else 1.0
        )


@loop
def scale_matrix(A: Csr, rows: Csr, columns: Csr, unit: np.ndarray) -> None:
    """Fills W, W' and the unit of each of the n + m variables. Units are powers of 2, which round nothing."""
    m, n = len(A.indptr) - 1, A.columns
    rows.indptr[0] = 0
    for i in range(m):
        for e in range(A.indptr[i], A.indptr[i + 1]):
            rows.indices[e + i], rows.data[e + i] = A.indices[e], A.data[e]
        rows.indptr[i + 1] = end = A.indptr[i + 1] + i + 1
        rows.indices[end - 1], rows.data[end - 1] = n + i, -1.0
    transpose(rows, m, columns)
    for j in range(n):
        unit[j] = 1.0
    for sweep in range(2):
        _balance(rows, unit[:n], unit[n:], sweep == 0)
        _balance(columns, unit[n:], unit[:n], sweep == 0)
    for i in range(m):
        for e in range(rows.indptr[i], rows.indptr[i + 1] - 1):
            rows.data[e] *= unit[n + i] * unit[rows.indices[e]]
    for j in range(n):
        for e in range(columns.indptr[j], columns.indptr[j + 1]):
            columns.data[e] *= unit[j] * unit[n + columns.indices[e]]
    for i in range(m):
        unit[n + i] = 1 / unit[n + i]
