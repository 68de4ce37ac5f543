"""From a nonlinear program to a result: the choice of methods and of starting points."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from copt.kernels.check import any_crossed
from copt.kernels.nonlinear import state as s
from copt.problems.errors import InputError
from copt.problems.formats.conventions import some
from copt.problems.model import Problem
from copt.solvers.answers.conflicts import crossed_limits
from copt.solvers.evaluator import Evaluator
from copt.solvers.judge import Point
from copt.solvers.monitor import Monitor
from copt.solvers.nonlinear import starts
from copt.solvers.nonlinear.program import Program
from copt.solvers.nonlinear.run import Run, Start
from copt.solvers.nonlinear.search import Outcome, search
from copt.solvers.options import Options
from copt.solvers.result import Result

_ENDINGS = {"infeasible": "found no feasible point", "limit": "used up its iterations", "stalled": "stalled"}


def solve_nonlinear(
    problem: Problem, options: Options, monitor: Monitor, trace: bool, evaluator: Evaluator | None = None
) -> Result:
    """Takes any problem, linear and quadratic ones too. An `evaluator` stands in for the problem's functions."""
    if options.method == "newton" and (refusal := why_not_newton(problem)):
        raise InputError(f"{refusal}; choose another method", *problem.sources[:1])
    program = Program(problem, evaluator)
    start, messages = Start(starts.own_start(program)), []
    if options.start is not None:
        given = options.start
        if problem.sources and isinstance(given, str) and given is problem.options.get("start"):
            given = problem.sources[0].parent / given
        start, messages = starts.given_start(program, given)
    if any_crossed(program.low, program.high):
        return _result(program, _contradiction(program, options, start), monitor, messages, everywhere=True)
    run = Run(program, options, monitor, trace)
    monitor.end_phase("setup")
    with np.errstate(all="ignore"):
        outcome = _best_of_starts(run, start) if options.multistart else _from_start(run, start)
    outcome.details["evaluations"] = int(run.scalars[s.EVALUATIONS])
    linear_rows = outcome.status == "infeasible" and program.has_expressions and problem.nonlinear is None
    everywhere = outcome.status == "unbounded" or linear_rows or program.is_convex
    return _result(program, outcome, monitor, messages, everywhere)


def why_not_newton(problem: Problem) -> str | None:
    limited = np.isfinite(problem.lower) | np.isfinite(problem.upper)
    inequalities = np.flatnonzero(limited & (problem.lower != problem.upper))
    if not len(inequalities):
        return None
    names = some(problem.constraint_names, inequalities)
    kind = "is an inequality" if len(inequalities) == 1 else "are inequalities"
    return f"Newton's method takes only equalities and bounds, and {names} {kind}"


def _contradiction(program: Program, options: Options, start: Start) -> Outcome:
    """A pair of limits admits no number, so there may be no point at which to evaluate anything."""
    n, m = program.n, program.m
    point = Point(start.x, np.zeros(m), np.zeros(n), np.full(m, np.nan), np.nan, np.inf, np.inf, np.inf)
    method = "interior-point" if options.method == "auto" else options.method
    return Outcome("infeasible", point, method, crossed_limits(program.problem))


def _from_start(run: Run, start: Start) -> Outcome:
    if run.options.method != "auto":
        return search(run, run.options.method, start)
    outcomes = [search(run, "interior-point", start)]
    story = []
    for method, origin, place in _successors(run, start, outcomes):
        last = outcomes[-1]
        story.append(
            f"The {last.method} method {_ENDINGS[last.status]}, and handed over to {method} {origin}."
        )
        outcomes.append(search(run, method, place))
    if len(outcomes) == 1:
        return outcomes[0]
    best, last = min(outcomes, key=lambda outcome: outcome.rank(run.options.tol)), outcomes[-1]
    best.messages[:0] = story
    if last.stopped:
        best.status, best.stopped, best.details = last.status, True, {}
    return best


def _successors(run: Run, start: Start, outcomes: list[Outcome]) -> Iterator[tuple[str, str, Start]]:
    """The methods that `auto` tries in turn, and from where, for as long as the latest of `outcomes` fails."""
    program = run.program
    plan = [
        ("augmented-lagrangian", "best"),
        ("interior-point", "best"),
        ("augmented-lagrangian", "first"),
        ("barrier", "first"),
        ("interior-point", "near"),
    ]
    for method, origin in plan:
        last = outcomes[-1]
        if last.stopped or last.status in ("optimal", "unbounded") or last.point.primal == np.inf:
            return
        best = min(outcomes, key=lambda outcome: outcome.rank(run.options.tol))
        if best.status == "infeasible" and (
            (program.problem.nonlinear is None and program.has_expressions) or program.is_convex
        ):
            return
        if origin == "first":
            yield method, "at the start", Start(start.x)
        elif origin == "near":
            yield (
                method,
                "near the start",
                Start(starts.nudged(program, start.x, run.units, 1.0, run.options.seed)),
            )
        elif best.status != "infeasible":
            warm = method == "augmented-lagrangian" and best.point.error < 1e-4
            yield (
                method,
                "at the best point",
                starts.warm_start(best.point, best.point.x) if warm else Start(best.point.x),
            )


def _best_of_starts(run: Run, start: Start) -> Outcome:
    """The given start and then random ones. One is enough where it settles the matter."""
    best = last = _from_start(run, start)
    tol, objectives = run.options.tol, [best.point.objective] if best.status == "optimal" else []
    tried = 1
    for place in islice(
        starts.random_starts(run.program, start.x, run.options.seed), (run.options.multistart or 1) - 1
    ):
        if (
            last.stopped
            or last.status == "unbounded"
            or (best.status in ("optimal", "infeasible") and run.program.is_convex)
        ):
            break
        last, tried = _from_start(run, place), tried + 1
        objectives += [last.point.objective] if last.status == "optimal" else []
        best = min(best, last, key=lambda outcome: outcome.rank(tol))
    if last.stopped and last is not best:
        best.messages.append(f"The run ended during start {tried}; the point is the best of those before.")
        best.status = last.status
    values = np.sort(objectives)
    distinct = values[np.diff(values, prepend=-np.inf) > 100 * tol * (1 + abs(values))]
    best.details |= {"starts": tried, "local_optima": (run.program.sense * distinct).tolist()}
    if len(values):
        found = f"{len(distinct)} distinct optimal value{'s' * (len(distinct) > 1)}"
        best.messages.append(
            f"Of {tried} start{'s' * (tried > 1)}, {len(values)} reached an optimum, with {found}."
        )
    return best


def _result(
    program: Program, outcome: Outcome, monitor: Monitor, messages: list[str], everywhere: bool
) -> Result:
    problem, point, sense, details = program.problem, outcome.point, program.sense, outcome.details
    objective = point.objective
    if outcome.status == "infeasible":
        objective = np.nan
        if not everywhere:
            messages.append(
                "No point nearby violates the constraints less. One elsewhere may: try another start, or --multistart."
            )
    elif outcome.status == "unbounded":
        objective, names = -np.inf, details["runaway"]
        messages.append(f"The objective improves without limit through {some(names, np.arange(len(names)))}.")
    details.setdefault("second_order", "unchecked")
    monitor.end_phase("solve")
    return Result(
        problem,
        outcome.status,
        sense * objective + 0.0,
        point.x,
        sense * point.y + 0.0,
        sense * point.z + 0.0,
        point.activity,
        {"primal": point.primal, "dual": point.dual, "complementarity": point.complementarity},
        method=outcome.method,
        iterations=max(len(monitor.iterates) - 1, 0),
        scope="global" if everywhere else "local",
        iterates=monitor.iterates,
        timings=monitor.timings(problem.read_time),
        messages=[*problem.messages, *messages, *outcome.messages],
        details=details,
    )
