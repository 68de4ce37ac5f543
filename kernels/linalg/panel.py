"""Dense steps on the panels of an LDL' factor. A panel is stored by columns, `ld` apart, in a flat array."""

import numpy as np

from copt.kernels.jit import inner, vector_inner
from copt.kernels.linalg.blas import gemm_nt
from copt.kernels.simd import load, splat, store

# Small products are made in tiles that stay in the vector registers. A tile may read past the end of its
# matrix and then ignore what it found, so an array of panels ends with this many spare values.
TILE_ROWS = 12
TILE_COLUMNS = 4
GEMM_SIDE = 48  # BLAS repays its packing on products with no side shorter than this,
GEMM_ROWS = 400  # and this many rows


@inner
def reciprocal_pivot(pivot: float, floor: float) -> float:
    """1 / pivot, or zero to drop a pivot that rounding has taken below `floor` (a signed least value)."""
    return 1.0 / pivot if pivot * floor >= floor * floor and abs(pivot) > 1e-200 else 0.0


@inner
def _subtract_by_blas(
    c: np.ndarray,
    ldc: int,
    a: np.ndarray,
    lda: int,
    place: np.ndarray,
    n: int,
    d: np.ndarray,
    scratch: np.ndarray,
) -> None:
    m, k, top = len(place), len(d), place[0]
    for t in range(k):
        pivot = d[t]
        for j in range(n):
            scratch[j + t * n] = a[j + t * lda] * pivot
    if place[m - 1] - top == m - 1:
        gemm_nt(m, n, k, -1.0, a, lda, scratch, n, 1.0, c[top + top * ldc :], ldc)
        return
    product = scratch[n * k :]
    gemm_nt(m, n, k, 1.0, a, lda, scratch, n, 0.0, product, m)
    for j in range(n):
        target = c[place[j] * ldc :]
        for i in range(j, m):
            target[place[i]] -= product[i + j * m]


@inner
def subtract_outer(
    c: np.ndarray,
    ldc: int,
    a: np.ndarray,
    lda: int,
    place: np.ndarray,
    n: int,
    d: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """C -= the first n columns of A D A', where row i of A belongs to row and column place[i] of C.

    What lies above C's diagonal is left undefined.
    """
    m, k = len(place), len(d)
    if min(n, k) >= GEMM_SIDE and m >= GEMM_ROWS:
        _subtract_by_blas(c, ldc, a, lda, place, n, d, scratch)
        return
    tile, scaled = scratch, scratch[TILE_ROWS * TILE_COLUMNS :]
    for t in range(k):
        for j in range(0, n, TILE_COLUMNS):
            store(scaled, j * k + t * TILE_COLUMNS, load(a, j + t * lda, TILE_COLUMNS) * d[t])
    for i in range(0, m, TILE_ROWS):
        rows, top = min(TILE_ROWS, m - i), place[i]
        adjacent = rows == TILE_ROWS and place[i + rows - 1] - top == rows - 1
        for j in range(0, min(n, i + TILE_ROWS), TILE_COLUMNS):
            c0 = c1 = c2 = c3 = splat(0.0, 8)  # each column of the tile is a vector of 8 rows and one of 4
            e0 = e1 = e2 = e3 = splat(0.0, 4)
            at, b = i, j * k
            for _ in range(k):
                upper, lower = load(a, at, 8), load(a, at + 8, 4)
                c0, e0 = c0 + upper * scaled[b], e0 + lower * scaled[b]
                c1, e1 = c1 + upper * scaled[b + 1], e1 + lower * scaled[b + 1]
                c2, e2 = c2 + upper * scaled[b + 2], e2 + lower * scaled[b + 2]
                c3, e3 = c3 + upper * scaled[b + 3], e3 + lower * scaled[b + 3]
                at, b = at + lda, b + TILE_COLUMNS
            if j + TILE_COLUMNS <= n:
                at0, at1, at2, at3 = (
                    place[j] * ldc,
                    place[j + 1] * ldc,
                    place[j + 2] * ldc,
                    place[j + 3] * ldc,
                )
                if adjacent:
                    for at, upper, lower in ((at0, c0, e0), (at1, c1, e1), (at2, c2, e2), (at3, c3, e3)):
                        store(c, at + top, load(c, at + top, 8) - upper)
                        store(c, at + top + 8, load(c, at + top + 8, 4) - lower)
                    continue
            for at, upper, lower in ((0, c0, e0), (12, c1, e1), (24, c2, e2), (36, c3, e3)):
                store(tile, at, upper)
                store(tile, at + 8, lower)
            if j + TILE_COLUMNS <= n:
                for r in range(rows):
                    row = place[i + r]
                    c[at0 + row] -= tile[r]
                    c[at1 + row] -= tile[r + TILE_ROWS]
                    c[at2 + row] -= tile[r + 2 * TILE_ROWS]
                    c[at3 + row] -= tile[r + 3 * TILE_ROWS]
            else:
                for t in range(n - j):
                    at = place[j + t] * ldc
                    for r in range(rows):
                        c[at + place[i + r]] -= tile[r + t * TILE_ROWS]


@inner  # not reordered, so that every thread's copy of this code rounds alike
def _factor_strip(
    a: np.ndarray, ld: int, height: int, d: np.ndarray, inverse: np.ndarray, floor: np.ndarray
) -> None:
    """Factors up to four fully updated columns, of which `a` starts at the first's diagonal."""
    width = len(d)
    top = 4 if width == 4 else height
    for j in range(width):
        d[j] = a[j + j * ld]
        scale = inverse[j] = reciprocal_pivot(d[j], floor[j])
        for t in range(j + 1, width):
            multiplier = a[t + j * ld] * scale
            for i in range(t, top):
                a[i + t * ld] -= a[i + j * ld] * multiplier
        for i in range(j + 1, top):
            a[i + j * ld] *= scale
    if width == 4:  # the rows below the strip's own take one pass
        a0, a1, a2, a3 = a, a[ld:], a[2 * ld :], a[3 * ld :]
        l10, l20, l30, l21, l31, l32 = a0[1], a0[2], a0[3], a1[2], a1[3], a2[3]
        r0, r1, r2, r3 = inverse[0], inverse[1], inverse[2], inverse[3]
        for i in range(4, height):
            u0 = a0[i]
            u1 = a1[i] - u0 * l10
            u2 = a2[i] - u0 * l20 - u1 * l21
            u3 = a3[i] - u0 * l30 - u1 * l31 - u2 * l32
            a0[i], a1[i], a2[i], a3[i] = u0 * r0, u1 * r1, u2 * r2, u3 * r3


@inner
def factor_panel(
    a: np.ndarray, ld: int, places: np.ndarray, diagonal: bool, d: np.ndarray, inverse: np.ndarray,
    floor: np.ndarray, scratch: np.ndarray,
) -> None:  # fmt: skip
    """Turns a fully updated panel into its columns of L, and fills in their pivots `d` and `inverse`.

    `places` is workspace, with an entry for each row.
    """
    width, height = len(d), len(places)
    if diagonal:
        for j in range(width):
            d[j] = a[j + j * ld]
            scale = inverse[j] = reciprocal_pivot(d[j], floor[j])
            for i in range(width, height):
                a[i + j * ld] *= scale
        return
    for i in range(height):
        places[i] = i
    for j in range(0, width, 4):
        # Recursive halving, unrolled: column j opens a block as wide as the lowest set bit of j.
        block = j & -j
        if block:
            source, columns = a[j + (j - block) * ld :], min(block, width - j)
            subtract_outer(a, ld, source, ld, places[j:], columns, d[j - block : j], scratch)
        _factor_strip(a[j + j * ld :], ld, height - j, d[j : j + 4], inverse[j:], floor[j:])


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
