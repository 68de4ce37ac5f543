"""SciPy's BLAS and LAPACK, called from kernels.

A matrix is stored by columns in a flat float64 array: entry (i, j) is a[i + j * lda]. The routines are
linked by name, since a kernel that holds an address cannot be cached.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic, overload
from scipy.linalg import lapack

for _library, _name in [("blas", "dgemm"), ("lapack", "dsytrf"), ("lapack", "dsytrs")]:
    binding.add_symbol(f"copt_{_name}", get_cython_function_address(f"scipy.linalg.cython_{_library}", _name))

_N, _T, _L = b"NTL"


@intrinsic(prefer_literal=True)
def _fortran(_: Any, name: Any, arguments: Any) -> Any:
    """Calls the routine `name`, passing each of a tuple of arrays, integers and floats by reference."""
    if not isinstance(name, types.StringLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = []
        for kind, value in zip(arguments, cgutils.unpack_tuple(builder, args[1]), strict=True):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            else:  # a character is the low byte of its integer
                passed = types.float64 if isinstance(kind, types.Float) else types.int32
                pointer = cgutils.alloca_once_value(builder, context.cast(builder, value, kind, passed))
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(
            cgutils.get_or_insert_function(builder.module, prototype, f"copt_{name.literal_value}"), pointers
        )
        return context.get_dummy_value()

    return types.void(name, arguments), generate


def _matrix(a: np.ndarray, rows: int, columns: int, lda: int) -> np.ndarray:
    return np.lib.stride_tricks.as_strided(a, (rows, columns), (8, 8 * int(lda)))


def gemm_nt(
    m: int, n: int, k: int, alpha: float, a: np.ndarray, lda: int, b: np.ndarray, ldb: int,
    beta: float, c: np.ndarray, ldc: int,
) -> None:  # fmt: skip
    """C = alpha A B' + beta C, for A of m x k and B of n x k."""
    target = _matrix(c, m, n, ldc)
    target[:] = alpha * _matrix(a, m, k, lda) @ _matrix(b, n, k, ldb).T + (beta * target if beta else 0.0)


def sytrf(n: int, a: np.ndarray, pivots: np.ndarray, work: np.ndarray) -> None:
    """Bunch-Kaufman LDL' of the lower triangle, in place. `pivots` is int32, of n + 1 entries."""
    matrix = _matrix(a, n, n, n)
    matrix[:], pivots[:n], pivots[n] = lapack.dsytrf(matrix, lower=True)


def sytrs(n: int, a: np.ndarray, pivots: np.ndarray, b: np.ndarray) -> None:
    """Solves with the factor that `sytrf` left, in place."""
    b[:n] = lapack.dsytrs(_matrix(a, n, n, n), pivots[:n], b[:n, None], lower=True)[0][:, 0]


_compiled = {"strict": False, "jit_options": {"_nrt": False}}
overload(gemm_nt, **_compiled)(
    lambda *_: (
        lambda m, n, k, alpha, a, lda, b, ldb, beta, c, ldc: _fortran(
            "dgemm", (_N, _T, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
        )
    )
)
overload(sytrf, **_compiled)(
    lambda *_: (
        lambda n, a, pivots, work: _fortran("dsytrf", (_L, n, a, n, pivots, work, len(work), pivots[n:]))
    )
)
overload(sytrs, **_compiled)(
    lambda *_: lambda n, a, pivots, b: _fortran("dsytrs", (_L, n, 1, a, n, pivots, b, n, pivots[n:]))
)
