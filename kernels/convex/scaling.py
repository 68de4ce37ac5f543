"""Equilibration: a scale for every item, so that the entries of the KKT matrix are near one.

A sets the scales, so that the objective's units do not matter. P scales only the columns that A lacks.
"""

import numpy as np

from copt.kernels.convex.program import Stacked
from copt.kernels.csr import Csr
from copt.kernels.jit import inner, kernel

RUIZ_PASSES = 3
GEOMETRIC_PASSES = 20
UNEVEN = 2.7  # entries that still differ by this many binary digits get geometric scaling


@inner
def _ruiz(matrix: Csr, scale: np.ndarray, most: np.ndarray) -> None:
    """Takes the largest entry of each row and column of A towards one."""
    indptr, indices, data, size = matrix
    for _ in range(RUIZ_PASSES):
        for j in range(len(most)):
            most[j] = 0.0
        for i in range(len(most), size):
            top, own = 0.0, scale[i]
            for p in range(indptr[i], indptr[i + 1]):
                j = indices[p]
                entry = abs(data[p]) * own * scale[j]
                top, most[j] = max(top, entry), max(most[j], entry)
            if top:
                scale[i] /= np.sqrt(top)
        for j in range(len(most)):
            if most[j]:
                scale[j] /= np.sqrt(most[j])


@inner
def _exponent(bits: int) -> float:
    """About log2 |x|, from the bits of x."""
    return (bits & 0x7FFF_FFFF_FFFF_FFFF) * 2.0**-52 - 1023


@inner
def _spread(matrix: Csr, bits: np.ndarray, scale_bits: np.ndarray, n: int) -> float:
    """The standard deviation of log2 of the scaled entries of A."""
    indptr, indices, _, size = matrix
    total = squares = 0.0
    for i in range(n, size):
        for p in range(indptr[i], indptr[i + 1]):
            digits = _exponent(bits[p]) + _exponent(scale_bits[i]) + _exponent(scale_bits[indices[p]])
            total, squares = total + digits, squares + digits * digits
    count = max(indptr[size] - indptr[n], 1)
    return np.sqrt(max(squares / count - (total / count) ** 2, 0.0))


@inner
def _geometric(
    matrix: Csr, bits: np.ndarray, scale: np.ndarray, total: np.ndarray, count: np.ndarray
) -> None:
    """Takes the geometric mean of each row and column of A towards one (Curtis and Reid)."""
    indptr, indices, _, size = matrix
    for j in range(len(total)):  # until the end, `scale` holds logarithms
        scale[j] = 0.0
    for _ in range(GEOMETRIC_PASSES):
        for j in range(len(total)):
            total[j] = count[j] = 0.0
        for i in range(len(total), size):
            own = 0.0
            for p in range(indptr[i], indptr[i + 1]):
                own -= _exponent(bits[p]) + scale[indices[p]]
            own = scale[i] = own / max(indptr[i + 1] - indptr[i], 1)
            for p in range(indptr[i], indptr[i + 1]):
                total[indices[p]] -= _exponent(bits[p]) + own
                count[indices[p]] += 1
        change = 0.0
        for j in range(len(total)):
            change += abs(total[j] - scale[j] * count[j])
            scale[j] = total[j] / max(count[j], 1.0)
        if change < 0.1 * (indptr[size] - indptr[len(total)]):
            break
    for i in range(size):
        scale[i] = 2.0 ** scale[i]


@kernel
def equilibrate(program: Stacked) -> np.ndarray:
    """Scales `program` in place to D K D, and returns D: a variable is divided by its scale, a row multiplied."""
    matrix, n = program.matrix, len(program.q)
    indptr, indices, data, size = matrix
    scale, work = np.empty(size), np.empty((2, n))
    most, bits, scale_bits = work[0], data.view(np.int64), scale.view(np.int64)
    for i in range(size):
        scale[i] = 1.0
    _ruiz(matrix, scale, most)
    # Ruiz's result keeps much of the given units, which is best if they were sensible and bad if not.
    if _spread(matrix, bits, scale_bits, n) > UNEVEN:
        _geometric(matrix, bits, scale, most, work[1])
        _ruiz(matrix, scale, most)

    for i in range(size):
        if i < n and most[i] == 0 and indptr[i + 1] > indptr[i]:
            scale[i] = 1 / np.sqrt(abs(data[indptr[i + 1] - 1]))
        scale[i] *= np.sqrt(2.0)
        scale_bits[i] &= 0x7FF << 52  # a power of two rounds nothing
        own = scale[i]
        for p in range(indptr[i], indptr[i + 1]):
            data[p] *= own * scale[indices[p]]
        if i < n:
            program.q[i] *= own
            own = 1 / own
        program.low[i] *= own
        program.high[i] *= own
    return scale
