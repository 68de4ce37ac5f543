"""The dual that classification, regression and the sphere share, in signed multipliers b = y * lambda:

    maximize t'b - epsilon sum|b| - b'Kb / 2,  lower <= b <= upper,  sum(b) fixed.

Its residual is r = t - Kb, and the machine is f(x) = sum(b_j k(x_j, x)) + bias.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from copt.solvers.result import Status

Progress = Callable[[int, float, float], None]  # steps, dual objective, violation


class Dual(NamedTuple):
    rows: np.ndarray  # the point of the Gram matrix that each variable belongs to
    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float = 0.0
    penalized_bias: bool = False  # Mangasarian's: no equality, and the kernel K + 1

    def scaled(self, factor: float) -> "Dual":
        """The same problem with C multiplied by `factor`."""
        return self._replace(lower=self.lower * factor, upper=self.upper * factor)

    def subset(self, some: np.ndarray) -> "Dual":
        return self._replace(
            rows=self.rows[some], target=self.target[some], lower=self.lower[some], upper=self.upper[some]
        )

    def squared_norm(self, beta: np.ndarray, residual: np.ndarray) -> float:
        """W.W, with the bias if that is penalized."""
        return float(beta @ (self.target - residual) + (beta.sum() ** 2 if self.penalized_bias else 0.0))

    def objective(self, beta: np.ndarray, residual: np.ndarray) -> float:
        gain = beta @ self.target - (self.epsilon * np.abs(beta).sum() if self.epsilon else 0.0)
        return float(gain - self.squared_norm(beta, residual) / 2)

    def primal_objective(self, beta: np.ndarray, residual: np.ndarray, bias: float) -> float:
        """W.W / 2 and the price of the slacks. For a hard margin, W is stretched until it needs none."""
        error = residual - bias
        slack = np.maximum(np.abs(error) - self.epsilon, 0.0) * (
            np.where(error > 0, self.upper, self.lower) != 0
        )
        price, half_norm = np.maximum(self.upper, -self.lower), self.squared_norm(beta, residual) / 2
        if math.isfinite(price[0]):
            return half_norm + float(price @ slack)
        return half_norm / (1 - float(slack.max())) ** 2 if slack.max() < 1 else math.inf

    def balanced(self, beta: np.ndarray) -> np.ndarray:
        """`beta`, changed a little so that it sums to zero: the free variables give way first."""
        excess = float(beta.sum())
        if self.penalized_bias or excess == 0:
            return beta
        beta = beta.copy()
        heavy = np.flatnonzero(beta * excess > 0)
        free = heavy[(beta[heavy] > self.lower[heavy]) & (beta[heavy] < self.upper[heavy])]
        if abs(beta[free].sum()) >= abs(excess):
            beta[free] *= 1 - excess / beta[free].sum()
        else:
            given = np.cumsum(np.abs(beta[heavy]))
            beta[heavy] = np.copysign(np.clip(given - abs(excess), 0.0, np.abs(beta[heavy])), excess)
        return beta


class Solution(NamedTuple):
    status: Status
    beta: np.ndarray
    residual: np.ndarray | None  # None if the run stopped before every row was up to date
    bias: float
    violation: float  # LIBSVM's measure: how far apart the biases are that the rows ask for
    steps: int
    dual_objective: float
    primal_objective: float
