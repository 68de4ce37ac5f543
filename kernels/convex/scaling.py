"""Equilibration: a scale for every item, so that the entries of the KKT matrix are near one."""

import numpy as np

from copt.kernels.convex.program import Stacked
from copt.kernels.jit import kernel

PASSES = 3


@kernel
def equilibrate(program: Stacked) -> np.ndarray:
    """Scales `program` in place to D K D, and returns D: a variable is divided by its scale, a row multiplied.

    Ruiz's iteration takes the largest entry of each row and column of A towards one. P scales only the
    columns that A lacks, so that the objective's units do not matter. Powers of two round nothing.
    """
    indptr, indices, data, size = program.matrix
    n = len(program.q)
    scale, most = np.empty(size), np.empty(n)
    for i in range(size):
        scale[i] = 1.0
    for _ in range(PASSES):
        for j in range(n):
            most[j] = 0.0
        for i in range(n, size):
            top, own = 0.0, scale[i]
            for p in range(indptr[i], indptr[i + 1]):
                j = indices[p]
                entry = abs(data[p]) * own * scale[j]
                top, most[j] = max(top, entry), max(most[j], entry)
            if top:
                scale[i] /= np.sqrt(top)
        for j in range(n):
            if most[j]:
                scale[j] /= np.sqrt(most[j])
            elif indptr[j + 1] > indptr[j]:
                scale[j] = 1 / np.sqrt(abs(data[indptr[j + 1] - 1]))
    bits = scale.view(np.int64)
    for i in range(size):
        scale[i] *= np.sqrt(2.0)
        bits[i] &= 0x7FF << 52  # the exponent alone
        own = scale[i]
        for p in range(indptr[i], indptr[i + 1]):
            data[p] *= own * scale[indices[p]]
        if i < n:
            program.q[i] *= own
            own = 1 / own
        program.low[i] *= own
        program.high[i] *= own
    return scale
