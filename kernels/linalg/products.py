"""Products with a sparse matrix."""

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner


@inner
def row_times(matrix: Csr, i: int, x: np.ndarray) -> float:
    total = 0.0
    for p in range(matrix.indptr[i], matrix.indptr[i + 1]):
        total += matrix.data[p] * x[matrix.indices[p]]
    return total
