"""The primal as a quadratic program, for the interior point method.

    minimize W.W / 2 + sum(C_i s_i),  t_i - epsilon - s_i <= x_i.W + b <= t_i + epsilon + s_i

with only the lower limit for a positive row of a classifier, and only the upper one for a negative row. It
has a variable for each feature, so it suits a hard margin with few features, and it proves infeasibility.
"""

import numpy as np

from copt.kernels import csr
from copt.problems.svm.dataset import Matrix
from copt.solvers.result import Status
from copt.solvers.svm.crew import Crew
from copt.solvers.svm.dual import Dual
from copt.solvers.svm.gram import Gram, LinearGram

_MOST_ROWS = 1500  # of a Gram matrix that is factored to get features
_MOST_WORK = 3e9  # rows x features^2, about the operations of one iteration


def features_of(gram: Gram, rows: np.ndarray) -> Matrix | None:
    """Points whose products are the kernel, if few enough features do."""
    if isinstance(gram, LinearGram) and gram.matrix.columns < len(rows):
        per_row = len(gram.matrix.data) / gram.matrix.rows
        cheap = len(rows) * per_row**2 + gram.matrix.columns**3 / 3 <= _MOST_WORK
        return csr.to_scipy(gram.matrix)[rows] if cheap else None
    if len(rows) > _MOST_ROWS:
        return None
    from scipy.linalg.lapack import dpstrf

    factor, pivots, rank, _ = dpstrf(gram.block(rows, rows), lower=True)
    return (
        np.tril(factor)[np.argsort(pivots), : max(rank, 1)] if len(rows) * rank**2 <= _MOST_WORK / 4 else None
    )


def solve_primal(features: Matrix, dual: Dual, crew: Crew) -> tuple[Status, np.ndarray]:
    """The status, and multipliers that are feasible in the dual."""
    from scipy import sparse

    from copt.problems.arrays import problem_from_arrays
    from copt.solvers.options import Options
    from copt.solvers.solve import solve

    above, below = np.flatnonzero(dual.upper > 0), np.flatnonzero(dual.lower < 0)
    rows, sign = np.concatenate([above, below]), np.repeat([1.0, -1.0], [len(above), len(below)])
    price = np.concatenate([dual.upper[above], -dual.lower[below]])
    width, slacks = features.shape[1] + 1, len(rows) * bool(np.isfinite(price[0]))
    sides = sparse.diags_array(sign) @ sparse.hstack(
        [sparse.csr_array(features)[rows], np.ones((len(rows), 1))]
    )
    A = sparse.hstack([sides, sparse.eye_array(slacks)]) if slacks else sides
    P = sparse.diags_array(
        np.concatenate([np.ones(width - 1), [float(dual.penalized_bias)], np.zeros(slacks)])
    )
    q, lb = np.append(np.zeros(width), price[:slacks]), np.append(np.full(width, -np.inf), np.zeros(slacks))
    margin = sign * dual.target[rows] - dual.epsilon
    problem = problem_from_arrays(P, q, A, margin, None, lb, None)
    result = solve(problem, Options(threads=crew.threads, trace=False), lambda _: bool(crew.must_stop()))
    if result.status != "optimal":
        return result.status, np.zeros(len(dual.rows))
    # An interior point leaves no multiplier exactly at a bound; the rows off the margin show where each belongs.
    clearance = sides @ result.x[:width] - margin
    multipliers = np.where(clearance > 1e-5, 0.0, np.clip(result.y, 0.0, price))
    if slacks:
        multipliers = np.where(clearance < -1e-5, price, multipliers)
    return "optimal", dual.balanced(np.bincount(rows, sign * multipliers, len(dual.rows)))
