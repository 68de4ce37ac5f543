"""From a problem to a result: choose the method, run it, and let the judge set the status."""

from contextlib import suppress

import numpy as np

from copt.problems.model import Problem
from copt.solvers.answers.finish import finish
from copt.solvers.convex.interior_point import NotConvex
from copt.solvers.convex.method import as_minimization, solve_convex
from copt.solvers.monitor import Monitor
from copt.solvers.options import Options
from copt.solvers.result import Callback, Result

TRACED_SIZE = 12  # iterates hold their points by default up to this many variables and constraints


def solve(problem: Problem, options: Options, callback: Callback | None = None) -> Result:
    monitor = Monitor(options.time_limit, callback)
    trace = problem.n + problem.m <= TRACED_SIZE if options.trace is None else options.trace
    with monitor.catching_interrupts():
        if problem.nonlinear is None and options.method in ("auto", "interior-point"):
            with suppress(NotConvex):
                return _solve_convex(problem, options, monitor, trace)
        from copt.solvers.nonlinear.solve import solve_nonlinear

        result = solve_nonlinear(problem, options, monitor, trace)
    if options.ranges:
        result.messages.append(
            "There are no ranges: they need a linear program and the interior point method."
        )
    return result


def _solve_convex(problem: Problem, options: Options, monitor: Monitor, trace: bool) -> Result:
    program, sense = as_minimization(problem), -1.0 if problem.maximize else 1.0
    proposal = solve_convex(program, options, monitor, sense, trace)
    status, details = finish(problem, program, proposal, options, monitor)
    if options.start is not None or options.multistart:
        proposal.messages.append("The problem is convex, so the method chose its own starting point.")
    point = proposal.point
    objective = {"infeasible": np.nan, "unbounded": -np.inf}.get(status, point.objective)
    return Result(
        problem,
        status,
        sense * objective + 0.0,
        point.x,
        sense * point.y + 0.0,
        sense * point.z + 0.0,
        point.activity,
        {"primal": point.primal, "dual": point.dual, "complementarity": point.complementarity},
        method="interior-point",
        iterations=max(len(monitor.iterates) - 1, 0),
        iterates=monitor.iterates,
        timings=monitor.timings(problem.read_time),
        messages=[*problem.messages, *proposal.messages],
        details=details,
    )
