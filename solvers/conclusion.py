"""From the checked point of a minimization to a result in the user's own sense."""

from math import inf, nan
from typing import Any, Literal

from copt.problems.model import Problem
from copt.solvers.judge import Point
from copt.solvers.monitor import Monitor
from copt.solvers.result import Result, Status


def conclude(
    problem: Problem,
    status: Status,
    point: Point,
    monitor: Monitor,
    messages: list[str],
    details: dict[str, Any],
    method: str = "interior-point",
    scope: Literal["global", "local"] = "global",
) -> Result:
    sense = -1.0 if problem.maximize else 1.0
    objective = {"infeasible": nan, "unbounded": -inf}.get(status, point.objective)
    return Result(
        problem,
        status,
        sense * objective + 0.0,
        point.x,
        sense * point.y + 0.0,
        sense * point.z + 0.0,
        point.activity,
        {"primal": point.primal, "dual": point.dual, "complementarity": point.complementarity},
        method=method,
        iterations=max(len(monitor.iterates) - 1, 0),
        scope=scope,
        iterates=monitor.iterates,
        timings=monitor.timings(problem.read_time),
        messages=[*problem.messages, *messages],
        details=details,
    )
