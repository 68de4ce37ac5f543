"""A start for a large dual with a linear kernel, by coordinate descent: a sweep costs the nonzeros."""

import numpy as np

from copt.kernels.simd import aligned_empty
from copt.kernels.svm import linear
from copt.kernels.svm.linear import BETA, Sweep
from copt.solvers.svm.crew import Crew
from copt.solvers.svm.dual import Dual
from copt.solvers.svm.gram import LinearGram

L = dict(rho=0.1, passes=60, aim=0.5, restart=0.1)


def descend(gram: LinearGram, dual: Dual, beta: np.ndarray, tol: float, crew: Crew) -> np.ndarray:
    """A feasible point near the optimum, from `beta`. Sweeps end once they gain too slowly."""
    size, matrix = len(dual.rows), gram.matrix
    flat = aligned_empty(8 * size)
    linear.tabulate(matrix, dual.rows, beta, dual.target, dual.lower, dual.upper, gram.diagonal, flat)
    moved = np.flatnonzero(beta)
    normal = gram.normal(dual.rows[moved], beta[moved])
    penalty = 1.0 if dual.penalized_bias else L["rho"] * float(gram.diagonal.mean()) or 1.0
    bias, visits, sweeps, aim = 0.0, 0, 0, np.inf
    order = np.arange(size)
    last = Sweep(size, np.inf, -np.inf, float(beta.sum()))
    while visits < L["passes"] * size and not crew.must_stop():
        whole = last.active == size and last.top == np.inf
        linear.shuffle(order[: last.active], sweeps)
        visits, sweeps = visits + last.active + 200, sweeps + 1
        last = linear.sweep(matrix, flat, order, normal, dual.epsilon, bias, penalty, last)
        if not dual.penalized_bias:
            bias += penalty * last.total
        violation = last.top - last.bottom
        if L.get("v"):
            print(f"[{last.active} {violation:.2g}]", end="")
        if whole:
            if violation <= L["aim"] * tol:
                break
            aim = max(L["aim"] * tol, L["restart"] * violation)
        elif violation <= aim:
            order, last = np.arange(size), Sweep(size, np.inf, -np.inf, last.total)
    return dual.balanced(flat[BETA::8].copy())
