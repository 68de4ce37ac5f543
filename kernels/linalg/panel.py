"""Dense steps on the panels of an LDL' factor. A panel is stored by columns, `ld` apart, in a flat array."""

import numpy as np

from copt.kernels.jit import inner, vector_inner
from copt.kernels.linalg.blas import gemm_nt

GEMM_DEPTH = 6  # BLAS takes the products of at least this many columns
GEMM_WORK = 1500  # and this many multiplications; for less, the call costs more than it saves


@inner
def reciprocal_pivot(pivot: float, floor: float) -> float:
    """1 / pivot, or zero to drop a pivot that rounding has taken below `floor` (a signed least value)."""
    return 1.0 / pivot if pivot * floor >= floor * floor and abs(pivot) > 1e-200 else 0.0


@inner
def _scaled_rows(a: np.ndarray, lda: int, n: int, d: np.ndarray, result: np.ndarray) -> None:
    """The first n rows of A D."""
    for t in range(len(d)):
        pivot = d[t]
        for j in range(n):
            result[j + t * n] = a[j + t * lda] * pivot


@vector_inner
def subtract_outer(
    c: np.ndarray, ldc: int, a: np.ndarray, lda: int, m: int, n: int, d: np.ndarray, scratch: np.ndarray
) -> None:
    """C -= the first n columns of A D A', for A of m rows. What lies above the diagonal is left undefined."""
    k = len(d)
    if k >= GEMM_DEPTH and m * n * k >= GEMM_WORK:
        _scaled_rows(a, lda, n, d, scratch)
        gemm_nt(m, n, k, -1.0, a, lda, scratch, n, 1.0, c, ldc)
        return
    for j in range(n):
        target = c[j * ldc :]
        for t in range(0, k - 3, 4):
            a0, a1, a2, a3 = a[t * lda :], a[(t + 1) * lda :], a[(t + 2) * lda :], a[(t + 3) * lda :]
            s0, s1, s2, s3 = a0[j] * d[t], a1[j] * d[t + 1], a2[j] * d[t + 2], a3[j] * d[t + 3]
            for i in range(j, m):
                target[i] -= a0[i] * s0 + a1[i] * s1 + a2[i] * s2 + a3[i] * s3
        for t in range(k - k % 4, k):
            s0 = a[j + t * lda] * d[t]
            for i in range(j, m):
                target[i] -= a[i + t * lda] * s0


@vector_inner
def scatter_outer(
    c: np.ndarray, ldc: int, a: np.ndarray, lda: int, place: np.ndarray, n: int, d: np.ndarray,
    scratch: np.ndarray,
) -> None:  # fmt: skip
    """The same, where row i of A belongs to row (and column) place[i] of C."""
    m, k = len(place), len(d)
    if k >= GEMM_DEPTH and m * n * k >= GEMM_WORK:
        product = scratch[n * k :]
        _scaled_rows(a, lda, n, d, scratch)
        gemm_nt(m, n, k, 1.0, a, lda, scratch, n, 0.0, product, m)
        for j in range(n):
            target = c[place[j] * ldc :]
            for i in range(j, m):
                target[place[i]] -= product[i + j * m]
        return
    for j in range(n):
        target = c[place[j] * ldc :]
        for t in range(0, k - 3, 4):
            a0, a1, a2, a3 = a[t * lda :], a[(t + 1) * lda :], a[(t + 2) * lda :], a[(t + 3) * lda :]
            s0, s1, s2, s3 = a0[j] * d[t], a1[j] * d[t + 1], a2[j] * d[t + 2], a3[j] * d[t + 3]
            for i in range(j, m):
                target[place[i]] -= a0[i] * s0 + a1[i] * s1 + a2[i] * s2 + a3[i] * s3
        if k & 2:
            t = k - k % 4
            a0, a1 = a[t * lda :], a[(t + 1) * lda :]
            s0, s1 = a0[j] * d[t], a1[j] * d[t + 1]
            for i in range(j, m):
                target[place[i]] -= a0[i] * s0 + a1[i] * s1
        if k & 1:
            a0 = a[(k - 1) * lda :]
            s0 = a0[j] * d[k - 1]
            for i in range(j, m):
                target[place[i]] -= a0[i] * s0


@inner
def factor_panel(
    a: np.ndarray, ld: int, height: int, diagonal: bool, d: np.ndarray, inverse: np.ndarray, floor: np.ndarray,
    scratch: np.ndarray,
) -> None:  # fmt: skip
    """Turns a fully updated panel into its columns of L, and fills in their pivots `d` and `inverse`."""
    width = len(d)
    for j in range(width):
        # Recursive halving, unrolled: column j opens a block as wide as the lowest set bit of j.
        block = 0 if diagonal else j & -j
        if block:
            source = a[j + (j - block) * ld :]
            subtract_outer(
                a[j + j * ld :], ld, source, ld, height - j, min(block, width - j), d[j - block : j], scratch
            )
        d[j] = a[j + j * ld]
        scale = inverse[j] = reciprocal_pivot(d[j], floor[j])
        for i in range(width if diagonal else j + 1, height):
            a[i + j * ld] *= scale


@vector_inner
def forward_panel(a: np.ndarray, ld: int, width: int, diagonal: bool, v: np.ndarray) -> None:
    """Forward substitution with a panel, on the vector `v` of its rows."""
    for j in range(0, width - 3, 4):
        a0, a1, a2, a3 = a[j * ld :], a[(j + 1) * ld :], a[(j + 2) * ld :], a[(j + 3) * ld :]
        s0 = v[j]
        s1 = v[j + 1] = v[j + 1] - a0[j + 1] * s0
        s2 = v[j + 2] = v[j + 2] - a0[j + 2] * s0 - a1[j + 2] * s1
        s3 = v[j + 3] = v[j + 3] - a0[j + 3] * s0 - a1[j + 3] * s1 - a2[j + 3] * s2
        for i in range(width if diagonal else j + 4, len(v)):
            v[i] -= a0[i] * s0 + a1[i] * s1 + a2[i] * s2 + a3[i] * s3
    for j in range(width - width % 4, width):
        s0 = v[j]
        for i in range(j + 1, len(v)):
            v[i] -= a[i + j * ld] * s0


@vector_inner
def backward_panel(a: np.ndarray, ld: int, width: int, diagonal: bool, v: np.ndarray) -> None:
    """Back substitution with a panel, on the vector `v` of its rows."""
    for j in range(width - 1, width - 1 - width % 4, -1):
        s0 = 0.0
        for i in range(j + 1, len(v)):
            s0 += a[i + j * ld] * v[i]
        v[j] -= s0
    for j in range(width - width % 4 - 4, -1, -4):
        a0, a1, a2, a3 = a[j * ld :], a[(j + 1) * ld :], a[(j + 2) * ld :], a[(j + 3) * ld :]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(width if diagonal else j + 4, len(v)):
            s0 += a0[i] * v[i]
            s1 += a1[i] * v[i]
            s2 += a2[i] * v[i]
            s3 += a3[i] * v[i]
        v[j + 3] -= s3
        v[j + 2] -= s2 + a2[j + 3] * v[j + 3]
        v[j + 1] -= s1 + a1[j + 2] * v[j + 2] + a1[j + 3] * v[j + 3]
        v[j] -= s0 + a0[j + 1] * v[j + 1] + a0[j + 2] * v[j + 2] + a0[j + 3] * v[j + 3]
