"""A nonlinear program as the methods and the final check see it."""

from functools import cached_property

import numpy as np

from copt.problems.model import Problem
from copt.solvers import convexity
from copt.solvers.derivatives import TapeEvaluator
from copt.solvers.evaluator import Evaluator


class Program:
    """Minimize sense f(x), with low <= (x, c(x)) <= high.

    Given an `evaluator`, the problem supplies only the limits, the start and the names.
    """

    def __init__(self, problem: Problem, evaluator: Evaluator | None = None) -> None:
        self.problem, self.n, self.m = problem, problem.n, problem.m
        self.has_expressions = evaluator is None
        self.evaluator = evaluator or TapeEvaluator(problem)
        self.sense = -1.0 if problem.maximize else 1.0
        self.low = np.concatenate((problem.lb, problem.lower))
        self.high = np.concatenate((problem.ub, problem.upper))

    @cached_property
    def is_convex(self) -> bool:
        """Whether it is proven to be."""
        return self.has_expressions and convexity.is_convex(self.problem)

    def within_bounds(self, x: np.ndarray) -> np.ndarray:
        return np.clip(x, self.problem.lb, self.problem.ub)
