"""From a problem to a result: choose the method, run it, and let the judge set the status."""

import numpy as np

from copt.problems.errors import InputError
from copt.problems.model import Problem
from copt.solvers import judge
from copt.solvers.convex.interior_point import NotConvex
from copt.solvers.convex.method import as_minimization, solve_convex
from copt.solvers.monitor import Monitor
from copt.solvers.options import Options
from copt.solvers.result import Callback, Result

TRACED_SIZE = 12  # iterates hold their points by default up to this many variables and constraints


def solve(problem: Problem, options: Options, callback: Callback | None = None) -> Result:
    source = problem.sources[0] if problem.sources else None
    if problem.nonlinear is not None:
        raise InputError("only linear and convex quadratic programs can be solved", source)
    monitor = Monitor(options.time_limit, callback)
    program, sense = as_minimization(problem), -1.0 if problem.maximize else 1.0
    trace = problem.n + problem.m <= TRACED_SIZE if options.trace is None else options.trace
    with monitor.catching_interrupts():
        try:
            proposal = solve_convex(program, options, monitor, sense, trace)
        except NotConvex:
            shape = "concave" if problem.maximize else "convex"
            raise InputError(f"the quadratic objective is not {shape}", source) from None
    status, point = judge.verdict(program, proposal, options.tol), proposal.point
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
    )
