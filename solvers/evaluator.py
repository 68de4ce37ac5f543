"""What the nonlinear methods know of a problem's functions."""

from typing import Protocol

import numpy as np

from copt.kernels.csr import Csr


class Evaluator(Protocol):
    """The objective f(x), in the user's own sense, and the constraint functions c(x), with derivatives.

    Results are written into the caller's contiguous float64 arrays. Outside a function's domain they hold NaN
    or an infinity, and nothing is raised. Calls may come in any order; those at one point share their work.
    """

    # Fixed patterns, whose `data` means nothing. Values come in the order of their `indices`.
    jacobian_pattern: Csr  # m x n
    hessian_pattern: Csr  # n x n, the lower triangle; a diagonal entry that is always zero may be absent

    def values(self, x: np.ndarray, c: np.ndarray) -> float:
        """Fills c and returns f."""

    def derivatives(self, x: np.ndarray, gradient: np.ndarray, jacobian: np.ndarray) -> None:
        """Fills the gradient of f and the entries of the Jacobian of c."""

    def hessian(self, x: np.ndarray, weight: float, y: np.ndarray, hessian: np.ndarray) -> None:
        """Fills the entries of the Hessian of weight f + y'c."""

    def explain(self, x: np.ndarray) -> str | None:
        """Which function or derivative is not finite at x, in the user's names; None if all are finite."""
