"""A large dual with a linear kernel, by coordinate descent: a sweep costs the nonzeros of the active rows.

Nesterov's momentum carries on between sweeps, and starts afresh whenever the objective has fallen.
"""

import numpy as np

from copt.kernels.simd import aligned_empty
from copt.kernels.svm import linear
from copt.kernels.svm.linear import BETA, Sweep
from copt.solvers.svm.crew import Crew
from copt.solvers.svm.dual import Dual
from copt.solvers.svm.gram import LinearGram

_MOST_PASSES = 100  # visits for each row, after which SMO on the few free rows gains more
_PENALTY = 0.1  # on sum(b), relative to the mean |x|^2


def descend(gram: LinearGram, dual: Dual, beta: np.ndarray, tol: float, crew: Crew) -> np.ndarray:
    """A feasible point at or near the optimum, from `beta`."""
    size, matrix, epsilon = len(dual.rows), gram.matrix, dual.epsilon
    table = aligned_empty(8 * size)
    linear.tabulate(matrix, dual.rows, beta, dual.target, dual.lower, dual.upper, gram.diagonal, table)
    moved = np.flatnonzero(beta)
    normal = gram.normal(dual.rows[moved], beta[moved])
    penalty = 1.0 if dual.penalized_bias else _PENALTY * float(gram.diagonal.mean()) or 1.0
    previous, streak, gained = normal.copy(), 0, 0.0
    order, last = np.arange(size), Sweep(size, np.inf, -np.inf, float(beta.sum()), 0.0)
    bias, visits, sweeps, aim = 0.0, 0, 0, np.inf
    while visits < _MOST_PASSES * size and not crew.must_stop():
        active, whole = order[: last.active], last.top == np.inf
        # An extrapolation passes over all features, so it is rarer when they outnumber the active nonzeros.
        if sweeps % (2 + int(matrix.columns / (6 * gram.cost * len(active) + 1))) == 0:
            streak = streak + 1 if gained >= 0 and sweeps > 3 else 0
            momentum = min(0.95, streak / (streak + 3))
            total, gained = linear.extrapolate(
                matrix, table, active, normal, previous, momentum, epsilon, bias, penalty, last.total
            )
            last = last._replace(total=total)
        linear.shuffle(active, sweeps)
        last = linear.sweep(matrix, table, order, normal, epsilon, bias, penalty, last)
        visits, sweeps, gained = visits + len(active) + 200, sweeps + 1, gained + last.gain
        if not dual.penalized_bias:
            bias += penalty * last.total
        violation = last.top - last.bottom
        if whole:
            if violation <= 0.7 * tol:
                break
            aim = max(0.6 * tol, 0.01 * violation)
        elif violation <= aim:  # look again at the rows that were set aside
            order, last = np.arange(size), Sweep(size, np.inf, -np.inf, last.total, 0.0)
    return dual.balanced(table[BETA::8].copy())
