"""From a problem to a result: choose the method, run it, and let the judge set the status."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from copt.problems.lifting import lifted
from copt.problems.model import Problem
from copt.solvers.answers.finish import finish
from copt.solvers.conclusion import conclude
from copt.solvers.convex.interior_point import NotConvex
from copt.solvers.convex.method import as_minimization, solve_convex
from copt.solvers.monitor import Monitor
from copt.solvers.options import Options
from copt.solvers.result import Callback, Result

SECOND_OPINION = 200  # iterations
TRACED_SIZE = 12  # iterates hold their points by default up to this many variables and constraints


def solve(problem: Problem, options: Options, callback: Callback | None = None) -> Result:
    monitor = Monitor(options.time_limit, callback)
    trace = problem.n + problem.m <= TRACED_SIZE if options.trace is None else options.trace
    with monitor.catching_interrupts():
        if problem.kind != "nonlinear" and options.method in ("auto", "interior-point"):
            with suppress(NotConvex):
                result = _as_written(_solve_convex(lifted(problem), options, monitor, trace), problem)
                gave_up = result.status == "stalled" or (
                    result.status == "limit" and options.max_iter is None
                )
                if gave_up and options.method == "auto" and not monitor.stop_reason():
                    return _second_opinion(result, options, monitor, trace)
                return result
        from copt.solvers.nonlinear.solve import solve_nonlinear

        result = _as_written(solve_nonlinear(problem, options, monitor, trace), problem)
    if options.ranges:
        result.messages.append(
            "There are no ranges: they need a linear program and the interior point method."
        )
    return result


def _second_opinion(first: Result, options: Options, monitor: Monitor, trace: bool) -> Result:
    """Hands a convex program over to the nonlinear interior point method, which takes other steps."""
    from copt.solvers.nonlinear.solve import solve_nonlinear

    allowed = first.iterations + SECOND_OPINION if options.max_iter is None else options.max_iter
    first.iterates, options = (
        list(first.iterates),
        replace(options, method="interior-point", max_iter=allowed),
    )
    second = _as_written(solve_nonlinear(first.problem, options, monitor, trace), first.problem)
    if second.status != "optimal":
        first.status = "interrupted" if second.status == "interrupted" else first.status
        first.timings = second.timings
        return first
    second.messages.append(
        "The convex method found no optimum, and handed over to the nonlinear interior point method."
    )
    return second


def _as_written(result: Result, problem: Problem) -> Result:
    """Drops the helpers of a lifted problem, and takes a quadratic objective from the user's own expression."""
    if problem.written is None:
        return result
    n, m = problem.n, problem.m
    result.problem, result.x, result.z = problem, result.x[:n], result.z[:n]
    result.y, result.activity = result.y[:m], result.activity[:m]
    for iterate in result.iterates:
        iterate |= {
            key: iterate[key][:size] for key, size in (("x", n), ("y", m), ("z", n)) if key in iterate
        }
    if np.isfinite(result.objective):
        result.objective = problem.written.value(result.x)
    return result


def _solve_convex(problem: Problem, options: Options, monitor: Monitor, trace: bool) -> Result:
    program, sense = as_minimization(problem), -1.0 if problem.maximize else 1.0
    proposal = solve_convex(program, options, monitor, sense, trace)
    status, details = finish(problem, program, proposal, options, monitor)
    if options.start is not None or options.multistart:
        proposal.messages.append("The problem is convex, so the method chose its own starting point.")
    return conclude(problem, status, proposal.point, monitor, proposal.messages, details)
