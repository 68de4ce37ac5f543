"""The dense LDL' factorization with Bunch-Kaufman pivoting, for a matrix that may be indefinite."""

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner
from copt.kernels.linalg.blas import sytrf, sytrs


@inner
def factorize(lower: Csr, diagonal: np.ndarray, dense: np.ndarray, swaps: np.ndarray) -> None:
    n = len(diagonal)
    for p in range(n * n):
        dense[p] = 0.0
    for i in range(n):
        for p in range(lower.indptr[i], lower.indptr[i + 1]):
            dense[i + lower.indices[p] * n] = lower.data[p]
        dense[i + i * n] += diagonal[i]
    sytrf(n, dense, swaps, dense[n * n :])


@inner
def inertia(dense: np.ndarray, swaps: np.ndarray) -> tuple[int, int, int]:
    """A 2 x 2 pivot, which takes two negative `swaps`, has one eigenvalue of each sign."""
    n = len(swaps) - 1
    positive = negative = paired = 0
    for k in range(n):
        paired += int(swaps[k] < 0)
        positive += int(swaps[k] > 0 and dense[k + k * n] > 0)
        negative += int(swaps[k] > 0 and dense[k + k * n] < 0)
    return positive + paired // 2, negative + paired // 2, n - positive - negative - paired


@inner
def solve(dense: np.ndarray, swaps: np.ndarray, rhs: np.ndarray, x: np.ndarray) -> None:
    for i in range(len(x)):
        x[i] = rhs[i]
    sytrs(len(x), dense, swaps, x)
