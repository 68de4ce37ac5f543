"""The steps between a convex method's proposal and the result: polish an optimum, or explain why there is none."""

from contextlib import suppress
from typing import Any

import numpy as np

from copt.kernels import check
from copt.kernels.convex.program import Program
from copt.kernels.simplex import tableau
from copt.problems.formats.conventions import some
from copt.problems.model import Problem
from copt.solvers import judge
from copt.solvers.answers import conflicts, sensitivity
from copt.solvers.answers.active_set import exact_solution
from copt.solvers.answers.basis import Basis, GaveUp
from copt.solvers.answers.crossover import basis_near, optimal_vertex
from copt.solvers.answers.ranges import find_ranges
from copt.solvers.judge import Point, Proposal
from copt.solvers.monitor import Monitor
from copt.solvers.options import Options
from copt.solvers.result import Status

_UNIQUENESS_EFFORT = 5e6, 50.0  # as `crossover.EFFORT`, for a quadratic program


def finish(
    problem: Problem, program: Program, proposal: Proposal, options: Options, monitor: Monitor
) -> tuple[Status, dict[str, Any]]:
    """The status and the details of the result. A better point, and messages, go into `proposal`."""
    status, details = judge.verdict(program, proposal, options.tol), {}
    if status == "stalled" and proposal.point.primal > options.tol:
        with suppress(GaveUp):
            proposal.farkas = conflicts.elastic_vertex(program, options, monitor)[1].y
        status = judge.verdict(program, proposal, options.tol)
    if status == "infeasible" and proposal.farkas is not None:
        details = conflicts.describe_infeasible(problem, program, proposal.farkas, options, monitor)
        monitor.end_phase("explain")
    elif status == "unbounded" and proposal.ray is not None:
        details = conflicts.describe_unbounded(problem, program, proposal.ray, options, monitor)
        monitor.end_phase("explain")
    elif status == "stalled" or (status == "optimal" and (options.polish or options.ranges)):
        try:
            details = _polish(problem, program, proposal, options, monitor)
        except GaveUp as reason:
            details = {"polished": False}
            lost = ", and there are no ranges" if options.ranges else ""
            proposal.messages.append(f"Polishing gave up, as {reason}. The interior point stands{lost}.")
        status = judge.verdict(program, proposal, options.tol)
        monitor.end_phase("polish")
    return status, details


def _polish(
    problem: Problem, program: Program, proposal: Proposal, options: Options, monitor: Monitor
) -> dict[str, Any]:
    details: dict[str, Any] = {"polished": True, "unique_multipliers": None}
    if len(program.P.data):
        proposal.point = exact_solution(program, proposal.point, options.tol, monitor, options.threads)
        if options.ranges:
            proposal.messages.append("There are no ranges, as this is not a linear program.")
        with suppress(GaveUp):
            basis = _basis_of_multipliers(program, proposal.point, options.tol, monitor)
            details["unique_multipliers"] = _uniqueness(problem, basis, proposal.messages)
        return details

    proposal.point, basis = optimal_vertex(program, proposal.point, options.tol, monitor)
    # A free variable that nothing pins down lies along a line of optima, and then there is no vertex.
    details["vertex"] = not (basis.tableau.freedom == tableau.RISE + tableau.FALL).any()
    try:
        details["unique_multipliers"] = _uniqueness(problem, basis, proposal.messages)
        if options.ranges:
            details["ranges"] = find_ranges(problem, basis, proposal.messages)
    except GaveUp as reason:
        if options.ranges:
            proposal.messages.append(f"There are no ranges, as {reason}.")
    return details


def _basis_of_multipliers(program: Program, point: Point, tol: float, monitor: Monitor) -> Basis:
    """A quadratic program has the multipliers of the linear one whose costs are its gradient at the solution."""
    curvature, size = np.empty((2, len(point.x)))
    check.products(program.P, point.x, curvature, size)
    basis = basis_near(program._replace(q=program.q + curvature), point, tol, monitor, _UNIQUENESS_EFFORT)
    tableau.remove_noise(basis.tableau)
    return basis


def _uniqueness(problem: Problem, basis: Basis, messages: list[str]) -> bool | None:
    """Whether the multipliers are unique; None if that is not settled."""
    degenerate = sensitivity.degenerate_variables(basis)
    if not len(degenerate):
        return True
    varying = sensitivity.varying_multipliers(basis, degenerate)
    if len(varying):
        messages.append(
            "The multipliers are not unique: other values are as valid for at least "
            f"{some(problem.constraint_names, varying)}. Raising a limit and lowering it may differ in price."
        )
        return False
    messages.append("More constraints and bounds bind than are needed, so the multipliers may not be unique.")
    return None
