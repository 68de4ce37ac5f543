"""What a solve returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from copt.problems.model import Problem

Status = Literal["optimal", "feasible", "infeasible", "unbounded", "limit", "stalled", "interrupted"]
Iterate = dict[str, Any]  # iteration, objective, primal, dual, mu, step; with a trace also x, y and z
Callback = Callable[[Iterate], bool | None]  # returns true to stop the run


@dataclass(eq=False, repr=False)
class Result:
    """A point, its multipliers and the verdict of the final check, all in the user's sense and units.

    A multiplier is the derivative of the optimum in the limit that binds, so that grad f = J'y + z.
    """

    problem: Problem
    status: Status
    objective: float  # at x; NaN for an infeasible problem, an infinity for an unbounded one
    x: np.ndarray
    y: np.ndarray  # one multiplier for each constraint
    z: np.ndarray  # one for each variable's bounds
    activity: np.ndarray  # the value of each constraint, to compare with problem.lower and problem.upper
    residuals: dict[str, float]  # primal, dual, complementarity
    method: str
    iterations: int
    scope: Literal["global", "local"] = "global"
    iterates: list[Iterate] = field(default_factory=list)
    timings: dict[str, float] = field(default_factory=dict)  # seconds by phase
    messages: list[str] = field(default_factory=list)  # sentences for the user
    # What only some results have (`conflict`, `ray`, `ranges`, ...): plain JSON values, in the user's names.
    details: dict[str, Any] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["details"][name]
        except KeyError:
            raise AttributeError(f"this result has no {name!r}") from None

    def __repr__(self) -> str:
        return f"<Result {self.status}: objective {self.objective:.10g}, {self.iterations} iterations>"

    @cached_property
    def variables(self) -> dict[str, float]:
        return dict(zip(self.problem.variable_names, self.x.tolist(), strict=True))

    @cached_property
    def multipliers(self) -> dict[str, float]:
        return dict(zip(self.problem.constraint_names, self.y.tolist(), strict=True))

    @cached_property
    def bound_multipliers(self) -> dict[str, float]:
        return dict(zip(self.problem.variable_names, self.z.tolist(), strict=True))

    @cached_property
    def slack(self) -> np.ndarray:
        """Each constraint's distance from its nearer limit: negative where it is violated."""
        return np.minimum(self.activity - self.problem.lower, self.problem.upper - self.activity)

    @cached_property
    def binds(self) -> np.ndarray:
        """Whether each constraint is at a limit: all but exactly, or nearly and with a price above its slack."""
        size = 1 + abs(self.activity)
        return abs(self.slack) <= np.maximum(1e-9 * size, np.minimum(abs(self.y), 1e-4 * size))

    @cached_property
    def binding(self) -> list[str]:
        """The names of the constraints that bind."""
        return [self.problem.constraint_names[i] for i in np.flatnonzero(self.binds).tolist()]
