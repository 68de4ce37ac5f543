"""One method from one starting point, to a verdict that has passed the final check."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from copt.kernels.nonlinear import active
from copt.kernels.nonlinear import state as s
from copt.problems.formats.conventions import some
from copt.solvers.judge import Point
from copt.solvers.nonlinear import curvature, judge, sequential
from copt.solvers.nonlinear.domain import into_domain
from copt.solvers.nonlinear.interior_point import interior_point
from copt.solvers.nonlinear.program import Program
from copt.solvers.nonlinear.restoration import restore
from copt.solvers.nonlinear.run import End, Run, Start, Stopped
from copt.solvers.nonlinear.starts import nudged, warm_start
from copt.solvers.result import Status

METHODS: dict[str, Callable[[Run], End]] = {
    "interior-point": interior_point,
    "barrier": sequential.barrier,
    "augmented-lagrangian": sequential.augmented_lagrangian,
    "penalty": sequential.penalty,
    "exact-penalty": sequential.exact_penalty,
    "newton": interior_point,  # without inequalities, its steps are Newton's on grad L = 0 and c = 0
}
ESCAPES = 20

ESCAPE_MU = 1e-6
SUSPICIOUS = 1e12  # the growth of a variable


@dataclass
class Outcome:
    status: Status
    point: Point
    method: str
    details: dict[str, Any] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    stopped: bool = False  # by the user or the user's limits, so that nothing more may be tried

    def rank(self, tol: float) -> tuple[int, float]:
        """Lower is better: a verdict on a feasible point, then any feasible point, then the least violation."""
        if self.status in ("unbounded", "optimal"):
            return int(self.status == "optimal"), self.point.objective
        if self.point.primal <= 10 * tol:
            return 2, self.point.objective
        return 3 if self.status == "infeasible" else 4, self.point.primal


def search(run: Run, method: str, start: Start) -> Outcome:
    """Runs the method, and again from below any saddle that it stops at."""
    outcome = _descend(run, method, start)
    escapes = 0
    try:
        while outcome.status == "optimal":
            strict = run.call(active.is_strict_minimum, run.state, run.system)
            outcome.details["second_order"] = "sufficient" if strict else "inconclusive"
            if run.program.m and run.call(active.are_dependent, run.state, run.system):
                outcome.messages.append(
                    "The constraints and bounds that bind are dependent, so the multipliers may not be unique."
                )
            if strict or run.program.is_convex:
                break
            x = curvature.lower_point(run, outcome.point)
            if reason := run.monitor.stop_reason():
                raise Stopped(reason)
            if x is None:
                break
            saddle, escapes = outcome, escapes + 1
            if escapes > ESCAPES:
                return Outcome(
                    "stalled", saddle.point, method, messages=["The point is stationary, but no minimum."]
                )
            outcome = _descend(run, method, warm_start(saddle.point, x)._replace(mu=ESCAPE_MU))
            if outcome.stopped:
                break
            fall = saddle.point.objective - outcome.point.objective
            if outcome.point.primal > run.options.tol or fall <= run.tol * (1 + abs(saddle.point.objective)):
                outcome, escapes = saddle, escapes - 1
                break
    except Stopped as stop:
        return Outcome(stop.status, outcome.point, method, stopped=True)
    if escapes:
        outcome.messages.append(
            "The method stopped at a stationary point that was no optimum, and went on from there."
        )
    return outcome


def _descend(run: Run, method: str, start: Start) -> Outcome:
    run.scalars[s.BEST_CLASS] = np.inf
    if not run.place(start):
        undefined = run.x
        if not any(run.place(start := Start(x)) for x in into_domain(run, undefined)):
            return _undefined(run, method, judge.without_multipliers(run.program, undefined), undefined)
    try:
        end = METHODS[method](run)
        if end == "diverging":
            return _diverged(run, method, start, run.answer())
        if end == "stalled" and run.scalars[s.BEST_CLASS] == s.ALL_BUT_OPTIMAL:
            run.call(active.return_to_best, run.state, run.functions, run.system, run.tol)
            end = "converged"  # if polishing or the final check bears that out
        if end == "converged" and (outcome := _converged(run, method)):
            return outcome
        if end == "undefined":
            return _undefined(run, method, _best(run), run.x)
        status: Status = "limit" if run.is_spent() else "stalled"
        best = _best(run)
        if best.primal > run.options.tol:
            return _infeasible(run, method) or Outcome(status, _best(run), method)
        return _unfinished(run, Outcome(status, best, method), start)
    except Stopped as stop:
        return Outcome(stop.status, _best(run), method, stopped=True)


def _best(run: Run) -> Point:
    if run.scalars[s.BEST_CLASS] == np.inf:
        return judge.without_multipliers(run.program, run.x)
    return run.answer(s.BEST_POINT)


def _converged(run: Run, method: str) -> Outcome | None:
    if run.options.polish:
        rough = run.items[s.ANSWER : s.ANSWER + 2].copy()
        if run.call(active.polish, run.state, run.functions, run.system, run.tol):
            if (point := run.answer()).error <= run.options.tol:
                return Outcome("optimal", point, method, {"polished": True})
            run.items[s.ANSWER : s.ANSWER + 2] = rough
    point = run.answer()
    return Outcome("optimal", point, method) if point.error <= run.options.tol else None


def _undefined(run: Run, method: str, point: Point, x: np.ndarray) -> Outcome:
    cause = run.program.evaluator.explain(x) or "a function or a derivative is not finite"
    advice = "Give bounds or a start that keep the functions defined."
    return Outcome("stalled", point, method, messages=[f"The method cannot go on: {cause}. {advice}"])


def _infeasible(run: Run, method: str) -> Outcome | None:
    """A least violation that is not zero. It is sought twice, as the first may be a saddle."""
    program, n = run.program, run.program.n
    for attempt in range(2):
        if attempt:
            if program.is_convex:
                break
            if not run.place(Start(nudged(program, run.x, run.units, 0.1, seed=0))):
                return None
        if restore(run, 1e-3 * run.tol) != "infeasible":
            return None
    point = judge.without_multipliers(program, run.x)
    proof = judge.least_violation(program, point, run.items[s.FACTOR, n:] ** 2, run.units, run.options.tol)
    if proof is None:
        return None
    p, (y, z) = program.problem, proof
    bounds = [
        {"variable": p.variable_names[j]}
        | ({"lower": float(p.lb[j])} if z[j] > 0 else {"upper": float(p.ub[j])})
        for j in np.flatnonzero(z).tolist()
    ]
    details = {
        "conflict": [p.constraint_names[i] for i in np.flatnonzero(y).tolist()],
        "conflict_bounds": bounds,
    }
    return Outcome("infeasible", point, method, details)


def _diverged(run: Run, method: str, start: Start, point: Point) -> Outcome:
    """The verdict on iterates that ran away."""
    program, best = run.program, _best(run)
    run.place(Start(start.x))
    first = judge.without_multipliers(program, run.x)
    if not judge.is_bottomless(program, point, first, run.units, run.options.tol):
        return Outcome("stalled", best, method)
    runaway = _farthest(program, first.x, point.x, run.units)
    # So far out, any violation is small beside the terms of its row. Feasibility must show at an ordinary size.
    if first.primal > run.options.tol and restore(run, 1e-3 * run.tol) != "converged":
        return _infeasible(run, method) or Outcome(
            "stalled", judge.without_multipliers(program, run.x), method
        )
    return Outcome("unbounded", point, method, {"runaway": runaway})


def _unfinished(run: Run, outcome: Outcome, start: Start) -> Outcome:
    """Looks for signs that a feasible run could not end because there is no optimum."""
    program, point = run.program, outcome.point
    if len(poles := judge.poles_at_bounds(program, point, run.units, run.options.tol)):
        names = [program.problem.variable_names[j] for j in poles.tolist()]
        return Outcome("unbounded", point, outcome.method, {"runaway": names})
    if (abs(point.x) > SUSPICIOUS * np.maximum(abs(start.x), run.units)).any():
        names = _farthest(program, start.x, point.x, run.units)
        outcome.messages.append(
            f"The problem may be unbounded: {some(names, np.arange(len(names)))} kept growing."
        )
    return outcome


def _farthest(program: Program, first: np.ndarray, last: np.ndarray, units: np.ndarray) -> list[str]:
    """The variables that have moved by about the most powers of ten."""
    moved = np.log1p(abs(last - first) / np.maximum(abs(first), units))
    return [program.problem.variable_names[j] for j in np.flatnonzero(moved >= 0.4 * moved.max()).tolist()]
