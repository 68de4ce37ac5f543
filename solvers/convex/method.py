"""Solves a convex program: interior point first, and a certificate if that finds no optimum."""

import numpy as np

from copt.kernels.convex.program import Program
from copt.problems.model import Problem
from copt.solvers import judge
from copt.solvers.convex.certificates import diagnose
from copt.solvers.convex.interior_point import InteriorPoint
from copt.solvers.judge import Point, Proposal
from copt.solvers.monitor import Monitor
from copt.solvers.options import Options

MAX_ITER = 250  # of one run


def as_minimization(problem: Problem) -> Program:
    P, q, constant = problem.P, problem.q, float(problem.constant)
    if problem.maximize:
        P, q, constant = P._replace(data=-P.data), -q, -constant
    return Program(P, q, constant, problem.A, problem.lower, problem.upper, problem.lb, problem.ub)


def solve_convex(
    program: Program, options: Options, monitor: Monitor, sense: float | None = None, trace: bool = False
) -> Proposal:
    """Raises `NotConvex` if the program is not. With `sense`, iterates are reported as `InteriorPoint` says."""
    if judge.has_crossed_limits(program):
        n, m = len(program.q), len(program.lower)
        x = np.nan_to_num(np.clip(0.0, program.lb, program.ub), posinf=0.0, neginf=0.0)
        return Proposal(judge.measure(program, x, np.zeros(m), np.zeros(n)), farkas=np.zeros(m))

    searched = False

    def certificate() -> Proposal | None:
        """Searches at most once: a proof ends the solve, and a second search would fail as the first did."""
        nonlocal searched
        if searched or monitor.stop_reason():
            return None
        searched = True
        return diagnose(program, options.tol, monitor, options.threads)

    points: list[Point] = []
    made = 0
    for thorough in (True, False):  # a run that fails is made again without presolve and with plainer scaling
        allowed = MAX_ITER if options.max_iter is None else options.max_iter - made
        run = InteriorPoint(
            program,
            monitor,
            max_iter=allowed,
            threads=options.threads,
            thorough=thorough,
            sense=sense,
            trace=trace,
        )
        monitor.end_phase("setup")
        try:
            if thorough and run.in_doubt:
                if proof := certificate():
                    return proof
                continue
            for point in run.candidates(options.tol):
                if point is not None and point.error <= options.tol:
                    return Proposal(point)
                if point is None and (proof := certificate()):
                    return proof
                points += [point] if point else []
            points.append(run.point())
            made += run.made
            if monitor.stop_reason() or (options.max_iter is not None and made > options.max_iter):
                break
            if proof := certificate():
                return proof
        finally:
            monitor.end_phase("solve")
    return Proposal(min(points, key=lambda point: point.error), monitor.stop_reason() or run.stop)
