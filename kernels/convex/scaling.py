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
def _log2(x: float) -> float:
    """About log2 |x|, from the bits of x."""
    return float(np.float64(abs(x)).view(np.int64)) * 2.0**-52 - 1023


@inner
def _tally(moments: np.ndarray, digits: float) -> None:
    moments[0], moments[1], moments[2] = moments[0] + 1, moments[1] + digits, moments[2] + digits * digits


@inner
def _unevenness(program: Stacked, scale: np.ndarray, moments: np.ndarray) -> tuple[float, float]:
    """The variance of log2 of the scaled entries of A; and the sum of those of the costs and of the limits."""
    indptr, indices, data, size = program.matrix
    n = len(program.q)
    for k in range(9):
        moments[k] = 0.0
    for i in range(size):
        own, total, squares = _log2(scale[i]), 0.0, 0.0
        if i >= n:
            for p in range(indptr[i], indptr[i + 1]):
                digits = _log2(data[p] * scale[indices[p]]) + own
                total, squares = total + digits, squares + digits * digits
            moments[0], moments[1], moments[2] = (
                moments[0] + indptr[i + 1] - indptr[i],
                moments[1] + total,
                moments[2] + squares,
            )
        elif program.q[i]:
            _tally(moments[3:], _log2(program.q[i]) + own)
        elif indptr[i + 1] > indptr[i]:
            _tally(moments[3:], 0.5 * _log2(data[indptr[i + 1] - 1]) + own)
        limit = program.low[i] if 0 < abs(program.low[i]) < 1e15 else program.high[i]
        if 0 < abs(limit) < 1e15:
            _tally(moments[6:], _log2(limit) + (own if i >= n else -own))
    for k in range(0, 9, 3):
        count = max(moments[k], 1.0)
        moments[k] = moments[k + 2] / count - (moments[k + 1] / count) ** 2
    return moments[0], moments[3] + moments[6]


@inner
def _geometric(matrix: Csr, scale: np.ndarray, total: np.ndarray, count: np.ndarray) -> None:
    """Takes the geometric mean of each row and column of A towards one (Curtis and Reid)."""
    indptr, indices, data, size = matrix
    for j in range(len(total)):  # until the end, `scale` holds logarithms
        scale[j] = 0.0
    for _ in range(GEOMETRIC_PASSES):
        for j in range(len(total)):
            total[j] = count[j] = 0.0
        for i in range(len(total), size):
            own = 0.0
            for p in range(indptr[i], indptr[i + 1]):
                own -= _log2(data[p]) + scale[indices[p]]
            own = scale[i] = own / max(indptr[i + 1] - indptr[i], 1)
            for p in range(indptr[i], indptr[i + 1]):
                total[indices[p]] -= _log2(data[p]) + own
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
def equilibrate(program: Stacked, thorough: bool) -> np.ndarray:
    """Scales `program` in place to D K D, and returns D: a variable is divided by its scale, a row multiplied."""
    matrix, n = program.matrix, len(program.q)
    indptr, indices, data, size = matrix
    work, moments = np.empty((4, size)), np.empty(9)
    scale, other, most = work[0], work[1], work[2, :n]
    for i in range(size):
        scale[i] = 1.0
    _ruiz(matrix, scale, most)
    # Ruiz's result keeps much of the given units, which is best if they were sensible and bad if not.
    # Geometric means forget them, but negligible entries can mislead them, which then shows in the costs.
    entries, others = _unevenness(program, scale, moments)
    if thorough and entries > UNEVEN**2:
        _geometric(matrix, other, most, work[3])
        _ruiz(matrix, other, most)
        new_entries, new_others = _unevenness(program, other, moments)
        if new_entries + 0.5 * new_others < entries + 0.5 * others:
            scale = other

    scale_bits = scale.view(np.int64)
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
