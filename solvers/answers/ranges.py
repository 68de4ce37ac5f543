"""The intervals of each cost over which a solution holds, and of each limit over which a multiplier does.

Ratio tests give the intervals over which the basis holds. At a degenerate vertex another basis may carry the
same solution or the same multipliers further, and then each end is the optimum of a linear program of its own.
"""

from typing import Any

import numpy as np

from copt.kernels.simplex.factor import FACTOR_WORK, WORK
from copt.problems.model import Problem
from copt.solvers.answers.basis import Basis, GaveUp
from copt.solvers.answers.sensitivity import degenerate_variables, reach_of

_WIDENING_EFFORT = 1e9  # units of work
_CALL_WORK = 5e4  # what the Python around one small program costs, in those units


def find_ranges(problem: Problem, basis: Basis, messages: list[str]) -> dict[str, Any]:
    """`basis` must be optimal, and is of no use afterwards."""
    t, n = basis.tableau, basis.n
    v, d, lower, upper = (array.copy() for array in (t.primal.value, t.dual.value, t.lower, t.upper))
    is_cost, basis.effort = np.arange(len(v)) < n, np.inf
    # How far each cost, and then each row's value, can go down and up.
    reach = np.array([np.maximum(d, 0), np.maximum(-d, 0)]) * is_cost
    pivotal = np.flatnonzero(basis.is_basic == is_cost)
    reach[:, pivotal] = reach_of(basis, pivotal)
    # A variable on its lower bound stays there however dear it gets, and a limit with no price can be loosened
    # at will. The limit that moves is the nearer one, or both of an equation.
    is_lower, is_upper = (~is_cost & (lower < upper)) & [v - lower <= upper - v, v - lower >= upper - v]
    is_upper &= ~is_lower | (upper == np.inf)
    reach[0, np.where(is_cost, v == upper, is_lower & (d == 0))] = np.inf
    reach[1, np.where(is_cost, v == lower, is_upper & (d == 0))] = np.inf
    try:
        _widen(basis, reach)
    except GaveUp:
        messages.append("The vertex is degenerate, so a range may reach further than shown.")

    costs = (basis.cost + reach * [[-1], [1]]) * basis.price_unit
    costs = -costs[::-1] if problem.maximize else costs
    low = np.maximum(v - reach[0], np.where(is_upper, lower, -np.inf))  # no limit can pass the other
    high = np.minimum(v + reach[1], np.where(is_lower, upper, np.inf))
    limits = np.array([low, high]) * basis.unit
    return {
        "cost": dict(zip(problem.variable_names, (costs.T[:n] + 0.0).tolist(), strict=True)),
        "rhs": dict(zip(problem.constraint_names, (limits.T[n:] + 0.0).tolist(), strict=True)),
    }


def _widen(basis: Basis, reach: np.ndarray) -> None:
    t, n, counts = basis.tableau, basis.n, basis.factor.counts
    doubtful = np.isfinite(reach)
    doubtful[:, :n] &= len(degenerate_variables(basis)) > 0
    doubtful[:, n:] &= ((t.freedom != 0) & (t.dual.value == 0)).any()
    if doubtful.sum() * (counts[FACTOR_WORK] + _CALL_WORK) > _WIDENING_EFFORT:
        raise GaveUp("there are too many ranges to widen")
    basis.effort = counts[WORK] + _WIDENING_EFFORT
    arrays = t.primal.value, t.dual.value, t.lower, t.upper
    saved, basic = [array.copy() for array in arrays], basis.is_basic
    for side, j in np.argwhere(doubtful).tolist():
        widest = (_cost_reach if j < n else _limit_reach)(basis, basic, j, 2.0 * side - 1)
        reach[side, j] = max(reach[side, j], widest)
        for array, original in zip(arrays, saved, strict=True):
            array[:] = original


def _cost_reach(basis: Basis, basic: np.ndarray, j: int, sign: float) -> float:
    """Cost j can rise until it outweighs the cheapest feasible direction in which x_j falls by one."""
    t, v = basis.tableau, basis.tableau.primal.value
    t.lower[:], t.upper[:] = np.where(v == t.lower, 0.0, -np.inf), np.where(v == t.upper, 0.0, np.inf)
    v[:] = 0.0
    v[j] = t.lower[j] = t.upper[j] = -sign
    basis.choose(basic)
    basis.correct_values()
    return float(basis.cost @ v) if basis.dual_simplex() else np.inf


def _limit_reach(basis: Basis, basic: np.ndarray, j: int, sign: float) -> float:
    """The multipliers hold as long as a feasible point keeps every other priced variable on its bound."""
    t, v, d = basis.tableau, basis.tableau.primal.value, basis.tableau.dual.value
    start, goal = v[j], np.zeros(len(v))
    row = slice(t.rows.indptr[j - basis.n], t.rows.indptr[j - basis.n + 1] - 1)  # all but its slack
    goal[t.rows.indices[row]] = -sign * t.rows.data[row]
    t.lower[d != 0] = t.upper[d != 0] = v[d != 0]
    t.lower[j], t.upper[j], d[:] = -np.inf, np.inf, 0.0
    basis.choose(basic)
    basis.correct_prices(goal)
    return float(sign * (v[j] - start)) if basis.primal_simplex(goal) else np.inf
