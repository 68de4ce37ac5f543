"""A problem given as arrays."""

from typing import Any

import numpy as np

from copt.kernels import csr
from copt.kernels.csr import Csr, Index
from copt.problems.errors import InputError
from copt.problems.model import Numbered, Problem

ASYMMETRY = 1e-10  # P may differ from its transpose by this share of its largest entry


def problem_from_arrays(P: Any, q: Any, A: Any, lower: Any, upper: Any, lb: Any, ub: Any) -> Problem:
    """Minimize x'Px/2 + q'x with lower <= Ax <= upper and lb <= x <= ub. The arguments are copied."""
    cost = _numbers("q", q)
    if cost.ndim == 2 and 1 in cost.shape:
        cost = cost.ravel()
    if cost.ndim != 1 or len(cost) == 0:
        raise InputError(f"q must be a vector with an entry for each variable, but its shape is {cost.shape}")
    _require_finite("q", cost)
    n = len(cost)
    hessian = csr.empty(n, n) if P is None else _matrix("P", P, n, symmetric=True)
    matrix = csr.empty(0, n) if A is None else _matrix("A", A, n, symmetric=False)
    m = matrix.rows
    return Problem(
        hessian,
        cost,
        matrix,
        _limits("lower", lower, m, -np.inf, "rows in A"),
        _limits("upper", upper, m, np.inf, "rows in A"),
        _limits("lb", lb, n, -np.inf, "variables"),
        _limits("ub", ub, n, np.inf, "variables"),
        Numbered("x", n),
        Numbered("c", m),
    )


def revalidate(problem: Problem) -> None:
    """Checks the vectors of a loaded problem, which its user may have replaced with new numbers."""
    n, m = problem.A.columns, problem.A.rows
    for name, count in (("q", n), ("lb", n), ("ub", n), ("lower", m), ("upper", m)):
        vector = getattr(problem, name)
        if not (isinstance(vector, np.ndarray) and vector.dtype == float and vector.flags.carray):
            setattr(problem, name, vector := _numbers(name, vector))
        if vector.shape != (count,):
            raise InputError(f"the problem's {name} has the shape {vector.shape}, but needs {count} entries")


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return array.astype(float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers ({error})") from None


def _require_finite(name: str, values: np.ndarray) -> None:
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise InputError(f"{name} holds NaN or an infinity; every coefficient must be finite")


def _limits(name: str, value: Any, count: int, missing: float, what: str) -> np.ndarray:
    if value is None:
        return np.full(count, missing)
    limits = _numbers(name, value)
    if np.count_nonzero(np.isnan(limits)):  # as which None is read
        limits = _numbers(
            name, np.where(np.equal(np.asarray(value, object), np.array(None)), missing, limits)
        )
        if np.isnan(limits).any():
            raise InputError(f"{name} holds NaN; a missing limit is None or an infinity")
    if limits.ndim == 0:
        return np.full(count, limits)
    if limits.shape not in ((count,), (count, 1)):
        raise InputError(f"{name} has the shape {limits.shape}, but there are {count} {what}")
    return limits.ravel()


def _matrix(name: str, value: Any, n: int, symmetric: bool) -> Csr:
    sparse = hasattr(value, "tocsr")
    matrix: Any = _checked_sparse(name, value) if sparse else _numbers(name, value)
    if not sparse and matrix.ndim < 2:
        matrix = matrix.reshape(1, -1) if matrix.size else matrix.reshape(0, n)
    if matrix.ndim != 2 or matrix.shape[1] != n or (symmetric and matrix.shape[0] != n):
        raise InputError(f"{name} has the shape {matrix.shape}, but q has {n} entries")
    _require_finite(name, matrix.data if sparse else matrix)
    if symmetric:
        matrix = _symmetric(matrix, sparse)
    if sparse:
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return Csr(
            matrix.indptr.astype(Index, copy=False), matrix.indices.astype(Index, copy=False), matrix.data, n
        )
    columns = np.empty(matrix.shape, Index)
    columns[:] = np.arange(n, dtype=Index)
    if np.count_nonzero(matrix) == matrix.size:
        return Csr(np.arange(0, matrix.size + 1, n, dtype=Index), columns.ravel(), matrix.ravel(), n)
    kept = matrix != 0
    indptr = np.zeros(len(matrix) + 1, Index)
    np.cumsum(kept.sum(axis=1), out=indptr[1:])
    return Csr(indptr, columns[kept], matrix[kept], n)


def _checked_sparse(name: str, value: Any) -> Any:
    """A copy by rows, in float64, whose indices are known to be in range."""
    try:
        matrix = value.copy() if value.ndim == 2 else value.reshape(1, -1)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"{name} is not a valid sparse matrix ({error})") from None
    matrix = matrix.tocsr()
    matrix.data = _numbers(name, matrix.data)
    return matrix


def _symmetric(P: Any, sparse: bool) -> Any:
    skew = P - P.T
    if not (skew.count_nonzero() if sparse else np.count_nonzero(skew)):
        return P
    if abs(skew).max() > ASYMMETRY * abs(P).max():
        i, j = divmod(int(abs(skew).argmax()), P.shape[0])
        raise InputError(
            f"P is not symmetric: P[{i}, {j}] is {P[i, j]:.12g} and P[{j}, {i}] is {P[j, i]:.12g}; "
            "give the whole matrix, not one triangle"
        )
    return (P + P.T) / 2
