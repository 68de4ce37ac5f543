"""What an optimal basis says about its neighbourhood, and so whether the multipliers are unique."""

import numpy as np

from copt.kernels.simplex.ranging import find_reach
from copt.solvers.answers.basis import Basis

_ROWS_TRIED = 64  # in the search for other multipliers
_ROWS_AT_ONCE = 16


def reach_of(basis: Basis, queue: np.ndarray, varies: np.ndarray | None = None) -> np.ndarray:
    """Two rows, down and up, as `find_reach` gives them."""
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
        reach_of(basis, queue[begin : begin + _ROWS_AT_ONCE], varies)
        if varies.any():
            break
    return np.flatnonzero(varies[basis.n :])
