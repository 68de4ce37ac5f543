"""A problem's functions at a point, in dense arrays."""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import to_scipy
from copt.solvers.derivatives import TapeEvaluator


class Functions(NamedTuple):
    f: float
    c: np.ndarray
    gradient: np.ndarray
    jacobian: np.ndarray
    hessian: np.ndarray


def functions_at(problem, x, weight=1.0, y=None):
    evaluator, x = TapeEvaluator(problem), np.array(x, float)
    c, gradient = np.empty(problem.m), np.empty(problem.n)
    J, H = evaluator.jacobian_pattern, evaluator.hessian_pattern
    f = evaluator.values(x, c)
    evaluator.derivatives(x, gradient, J.data)
    evaluator.hessian(x, weight, np.zeros(problem.m) if y is None else y, H.data)
    lower = to_scipy(H).toarray()
    assert not np.triu(lower, 1).any()
    return Functions(f, c, gradient, to_scipy(J).toarray(), lower + np.tril(lower, -1).T)


def rows_of(problem):
    """Each linear constraint by name: its lower limit, its coefficients by variable, and its upper limit."""
    A, names = to_scipy(problem.A).toarray(), list(problem.variable_names)
    return {
        name: (lower, {names[j]: row[j] for j in np.flatnonzero(row)}, upper)
        for name, lower, row, upper in zip(
            problem.constraint_names, problem.lower, A, problem.upper, strict=True
        )
    }
