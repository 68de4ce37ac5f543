"""Which method solves a dual, and what is tried when the first does not finish."""

from collections.abc import Sequence

import numpy as np

from copt.solvers.svm import interior
from copt.solvers.svm.copies import copies_in
from copt.solvers.svm.crew import Crew, Stopped
from copt.solvers.svm.decomposition import Decomposition
from copt.solvers.svm.dual import Dual, Progress, Solution
from copt.solvers.svm.gram import Gram, LinearGram
from copt.solvers.svm.linear import descend

_DESCEND_ABOVE = 500  # rows with a linear kernel
_PATIENCE = 3e6  # steps of SMO before the interior point method is asked, where it can be


def solve_soft(
    gram: Gram, dual: Dual, prices: Sequence[float], tol: float, crew: Crew, progress: Progress | None
) -> list[Solution]:
    """The solution for each of the rising `prices`, which multiply the dual's box. Each starts from the last."""
    copies = copies_in(gram, dual)
    if copies is not None:
        merged = solve_soft(gram, copies.merged, prices, tol, crew, progress)
        return [copies.spread(solution, dual, price) for solution, price in zip(merged, prices, strict=True)]
    solutions = []
    with Decomposition(gram, dual.scaled(prices[0]), crew, progress, len(prices) > 1) as solver:
        for last, price in zip([prices[0], *prices], prices, strict=False):
            if price != last:
                solver.raise_price(dual.scaled(price), price / last)
            if isinstance(gram, LinearGram) and len(dual.rows) > _DESCEND_ABOVE:
                solver.start_from(descend(gram, solver.dual, solver.beta, tol, crew))
            solutions.append(_finish(solver, tol, _PATIENCE))
    return solutions


def solve_hard(gram: Gram, dual: Dual, tol: float, crew: Crew, progress: Progress | None) -> Solution:
    """The primal where it has fewer variables than the dual, and otherwise the dual."""
    dual = dual._replace(
        lower=np.where(dual.lower < 0, -np.inf, 0.0), upper=np.where(dual.upper > 0, np.inf, 0.0)
    )
    primal_first = isinstance(gram, LinearGram) and gram.matrix.columns < len(dual.rows)
    with Decomposition(gram, dual, crew, progress) as solver:
        return _finish(solver, tol, -1 if primal_first else 1e5 + 100 * len(dual.rows))


def _finish(solver: Decomposition, tol: float, patience: float) -> Solution:
    """SMO for `patience` steps; then the interior point method if the primal is small enough; then SMO."""
    solution = solver.solve(tol, patience)
    if solution.status != "stalled":
        return solution
    if _hulls_meet(solver, solution):
        return _infeasible(solution)
    features = interior.features_of(solver.gram, solver.dual.rows)
    if features is not None:
        status, beta = interior.solve_primal(features, solver.dual, solver.crew)
        if status == "infeasible":
            return _infeasible(solution)
        if status == "optimal":
            solver.start_from(beta)
            return solver.solve(tol)
    solution = solver.solve(tol)
    return (
        _infeasible(solution) if solution.status == "stalled" and _hulls_meet(solver, solution) else solution
    )


def _hulls_meet(solver: Decomposition, solution: Solution) -> bool:
    """Whether the multipliers of a hard margin weigh the two classes into the same point, to rounding."""
    support = np.flatnonzero(solution.beta)
    if not len(support) or np.isfinite(solver.dual.upper - solver.dual.lower).any():
        return False
    rows, shares = solver.dual.rows[support], solution.beta[support] / np.abs(solution.beta).sum()
    try:
        squared_distance = 4 * shares @ solver.gram.expand(rows, rows, shares, solver.crew)
    except Stopped:
        return False
    return bool(squared_distance + shares.sum() ** 2 <= 1e-13 * solver.gram.diagonal[rows].max())


def _infeasible(last: Solution) -> Solution:
    return Solution("infeasible", np.zeros(len(last.beta)), None, 0.0, np.nan, last.steps, np.inf, np.nan)


def solve_sphere(
    gram: Gram,
    rows: np.ndarray,
    weights: np.ndarray,
    nu: float,
    tol: float,
    crew: Crew,
    progress: Progress | None,
) -> Solution:
    """The smallest sphere. The solution's bias is such that 2 sum(b_j k(x_j, x)) - k(x, x) + bias is
    R^2 less the squared distance from the centre, and its objective is the dual's of that problem."""
    diagonal, shares = gram.diagonal[rows], weights / weights.sum()
    upper = np.minimum(shares / nu, 2.0)
    dual = Dual(rows, diagonal / 2, np.zeros(len(rows)), upper)
    report = progress and (lambda steps, objective, violation: progress(steps, 2 * objective, 2 * violation))
    with Decomposition(gram, dual, crew, report) as solver:
        solver.start_from(_farthest_first(gram, dual))
        # The tolerance is relative to the lesser of R^2 and |centre|^2, whatever nu and the units are.
        aim = tol * float(diagonal.max() or 1.0)
        while (solution := solver.solve(aim)).status == "optimal" and solution.residual is not None:
            centre = dual.squared_norm(solution.beta, solution.residual)
            spread = 2 * solution.dual_objective
            size = min(centre, spread) if np.ptp(diagonal) == 0 else spread
            needed = max(0.1 * tol * size, 1e-11 * float(diagonal.max()))
            if aim <= 1.5 * needed or not needed:
                break
            aim = max(needed, 0.01 * aim)
    bias, residual, beta = 2 * solution.bias, solution.residual, solution.beta
    objective, primal = 2 * solution.dual_objective, np.nan
    if residual is not None:  # a row on the sphere counts as inside it
        on_or_inside = residual[beta < upper]
        bias = max(bias, 2 * float(on_or_inside.max(initial=-np.inf))) + 1e-10 * float(diagonal.max())
        primal = (
            bias + dual.squared_norm(beta, residual) + float(upper @ np.maximum(2 * residual - bias, 0.0))
        )
    return solution._replace(
        bias=bias, violation=2 * solution.violation, dual_objective=objective, primal_objective=primal
    )


def _farthest_first(gram: Gram, dual: Dual) -> np.ndarray:
    """A feasible start: the rows farthest from a sample's mean take all the weight that they may."""
    sample = dual.rows[:: len(dual.rows) // 64 + 1]
    distance = dual.target - gram.expand(dual.rows, sample, np.full(len(sample), 1 / len(sample)), Crew())
    order = np.argsort(-distance, kind="stable")
    room = dual.upper[order]
    left = 1 - (np.cumsum(room) - room)
    beta = np.empty(len(order))
    beta[order] = np.where(left < 1e-12, 0.0, np.where(left > room - 1e-12, room, left))
    return beta
