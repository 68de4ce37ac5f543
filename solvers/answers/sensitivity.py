"""What an optimal basis says about its neighbourhood: ranges, and whether the multipliers are unique."""

from typing import Any

import numpy as np

from copt.kernels.simplex.ranging import find_reach
from copt.kernels.simplex.tableau import FALL, RISE
from copt.problems.model import Problem
from copt.solvers.answers.basis import Basis

_ROWS_TRIED = 64  # in the search for other multipliers
_ROWS_AT_ONCE = 16


def _reach(basis: Basis, queue: np.ndarray, varies: np.ndarray | None = None) -> np.ndarray:
    reach = np.empty((len(queue), 2))
    basis.run_over(find_reach, queue, reach, np.zeros(basis.n + basis.m, bool) if varies is None else varies)
    return reach.T


def degenerate_variables(basis: Basis) -> np.ndarray:
    """The basic variables that are on a bound. Without any, the multipliers are unique."""
    t = basis.tableau
    return np.flatnonzero(basis.is_basic & ((t.primal.value == t.lower) | (t.primal.value == t.upper)))


def varying_multipliers(basis: Basis, degenerate: np.ndarray) -> np.ndarray:
    """Constraints whose multipliers move along an edge of the dual optima. Finding none proves nothing."""
    t, varies = basis.tableau, np.zeros(basis.n + basis.m, bool)
    # An equation that stays basic most often depends on the others, so those come first.
    queue = degenerate[np.argsort(t.lower[degenerate] != t.upper[degenerate], kind="stable")][:_ROWS_TRIED]
    for begin in range(0, len(queue), _ROWS_AT_ONCE):
        _reach(basis, queue[begin : begin + _ROWS_AT_ONCE], varies)
        if varies.any():
            break
    return np.flatnonzero(varies[basis.n :])


def ranges(problem: Problem, basis: Basis) -> dict[str, Any]:
    """For each cost, an interval in which x stays optimal; for each right-hand side, one in which y does."""
    costs, limits = _cost_ranges(basis), _limit_ranges(basis)
    costs = -costs[::-1] if problem.maximize else costs
    return {
        "cost": dict(zip(problem.variable_names, (costs.T + 0.0).tolist(), strict=True)),
        "rhs": dict(zip(problem.constraint_names, (limits.T + 0.0).tolist(), strict=True)),
    }


def _cost_ranges(basis: Basis) -> np.ndarray:
    t, n = basis.tableau, basis.n
    v, d = t.primal.value[:n], t.dual.value[:n]
    down, up = np.maximum(d, 0), np.maximum(-d, 0)
    basic = np.flatnonzero(basis.is_basic[:n])
    down[basic], up[basic] = _reach(basis, basic)
    # A variable on its lower bound stays there however dear it gets, and likewise on its upper.
    down[v == t.upper[:n]] = up[v == t.lower[:n]] = np.inf
    return np.array([basis.cost[:n] - down, basis.cost[:n] + up]) * basis.price_unit[:n]


def _limit_ranges(basis: Basis) -> np.ndarray:
    """The limit that moves is the nearer one, or both of an equation."""
    t, n = basis.tableau, basis.n
    v, y, lower, upper = t.primal.value[n:], t.dual.value[n:], t.lower[n:], t.upper[n:]
    down, up = np.zeros((2, basis.m))
    held = np.flatnonzero(~basis.is_basic[n:] & (t.freedom[n:] != RISE + FALL))
    down[held], up[held] = _reach(basis, n + held)
    is_lower, is_upper = (lower < upper) & [v - lower <= upper - v, v - lower >= upper - v]
    # A limit with no price can be loosened at will, and none can pass the other limit.
    low = np.where(is_lower & (y == 0), -np.inf, np.maximum(v - down, np.where(is_upper, lower, -np.inf)))
    high = np.where(is_upper & (y == 0), np.inf, np.minimum(v + up, np.where(is_lower, upper, np.inf)))
    return np.array([low, high]) * basis.unit[n:]
