"""From a nonlinear program to a result: the choice of methods and of starting points."""

import numpy as np

from copt.kernels.check import any_crossed
from copt.kernels.nonlinear import state as s
from copt.kernels.nonlinear.progress import NEARLY_OPTIMAL
from copt.kernels.tape.operations import ABS
from copt.problems.errors import InputError
from copt.problems.formats.conventions import some
from copt.problems.model import Problem
from copt.solvers.answers.conflicts import crossed_limits
from copt.solvers.conclusion import conclude
from copt.solvers.evaluator import Evaluator
from copt.solvers.judge import Point
from copt.solvers.monitor import Monitor
from copt.solvers.nonlinear import starts
from copt.solvers.nonlinear.program import Program
from copt.solvers.nonlinear.run import Run, Start
from copt.solvers.nonlinear.search import Outcome, search
from copt.solvers.options import Options
from copt.solvers.result import Result

# The methods that `auto` hands over to in turn, and where each starts.
_SUCCESSORS = (
    ("interior-point", "at the best point"),
    ("augmented-lagrangian", "at the best point"),
    ("augmented-lagrangian", "at the start"),
    ("barrier", "at the start"),
    ("interior-point", "near the start"),
)
_ENDINGS = {"infeasible": "found no feasible point", "limit": "used up its iterations", "stalled": "stalled"}


def solve_nonlinear(
    problem: Problem, options: Options, monitor: Monitor, trace: bool, evaluator: Evaluator | None = None
) -> Result:
    """Takes any problem, linear and quadratic ones too. An `evaluator` stands in for the problem's functions."""
    if options.method == "newton" and (refusal := why_not_newton(problem)):
        raise InputError(f"{refusal}; choose another method", next(iter(problem.sources), None))
    program = Program(problem, evaluator)
    given = options.start
    if isinstance(given, str) and problem.sources and given == problem.options.get("start"):
        given = problem.sources[0].parent / given
    start, messages = starts.given_start(program, given)
    if any_crossed(program.low, program.high):
        return _result(program, _contradiction(program, options, start), monitor, messages, everywhere=True)
    run = Run(program, options, monitor, trace)
    monitor.end_phase("setup")
    with np.errstate(all="ignore"):
        outcome = (
            _best_of_starts(run, start, options.multistart) if options.multistart else _from_start(run, start)
        )
    outcome.details["evaluations"] = int(run.scalars[s.EVALUATIONS])
    return _result(program, outcome, monitor, messages, _holds_everywhere(program, outcome))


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


def _holds_everywhere(program: Program, outcome: Outcome) -> bool:
    """Whether a verdict is global."""
    linear_rows = program.has_expressions and program.problem.kind != "nonlinear"
    return (
        outcome.status == "unbounded" or (outcome.status == "infeasible" and linear_rows) or program.is_convex
    )


def _is_settled(program: Program, outcome: Outcome) -> bool:
    """Whether no other start could change the verdict."""
    return outcome.status in ("optimal", "infeasible", "unbounded") and _holds_everywhere(program, outcome)


def _from_start(run: Run, start: Start) -> Outcome:
    if run.options.method != "auto":
        return search(run, run.options.method, start)
    best = last = search(run, "interior-point", start)
    story = []
    for method, origin in _SUCCESSORS:
        if (
            last.status == "optimal"
            or last.stopped
            or _is_settled(run.program, best)
            or best.point.primal == np.inf
        ):
            break
        if place := _place(run, method, origin, start, best):
            story.append(
                f"The {last.method} method {_ENDINGS[last.status]}, and handed over to {method} {origin}."
            )
            last = search(run, method, place)
            best = min(best, last, key=lambda outcome: outcome.rank(run.options.tol))
    best.messages[:0] = story
    if last.stopped:
        best.status, best.stopped, best.details = last.status, True, {}
    return best


def _place(run: Run, method: str, origin: str, start: Start, best: Outcome) -> Start | None:
    if origin == "at the start":
        return Start(start.x)
    if origin == "near the start":
        return Start(starts.nudged(run.program, start.x, run.units, 1.0, run.options.seed))
    if best.status == "infeasible":
        return None
    if method == "augmented-lagrangian" and best.point.error < NEARLY_OPTIMAL:
        return starts.warm_start(best.point, best.point.x)
    return Start(best.point.x)


def _best_of_starts(run: Run, start: Start, count: int) -> Outcome:
    """The given start, and then random ones until the matter is settled."""
    places, tol = starts.random_starts(run.program, start.x, run.options.seed), run.options.tol
    best = last = _from_start(run, start)
    tried, objectives = 1, [best.point.objective] if best.status == "optimal" else []
    while tried < count and not last.stopped and not _is_settled(run.program, best):
        last, tried = _from_start(run, next(places)), tried + 1
        objectives += [last.point.objective] if last.status == "optimal" else []
        best = min(best, last, key=lambda outcome: outcome.rank(tol))
    if last.stopped and last is not best:
        best.messages.append(f"The run ended during start {tried}; the point is the best of those before.")
        best.status = last.status
    values = np.sort(objectives)
    distinct = values[np.diff(values, prepend=-np.inf) > 100 * tol * (1 + abs(values))]
    best.details |= {"starts": tried, "local_optima": (run.program.sense * distinct).tolist()}
    if tried > 1:
        found = f"{len(distinct)} distinct value{'s' * (len(distinct) != 1)}"
        best.messages.append(f"Of {tried} starts, {len(values)} reached an optimum, with {found}.")
    return best


def _result(
    program: Program, outcome: Outcome, monitor: Monitor, messages: list[str], everywhere: bool
) -> Result:
    problem, status, details = program.problem, outcome.status, outcome.details
    messages += outcome.messages
    if status == "infeasible" and not everywhere:
        messages.append("No point nearby violates the constraints less. One elsewhere may: try --multistart.")
    elif status == "unbounded":
        names = details["runaway"]
        messages.append(f"The objective improves without limit through {some(names, np.arange(len(names)))}.")
    elif status == "stalled" and problem.nonlinear and (problem.nonlinear.operation >= ABS).any():
        messages.append(
            "The optimum may lie on a kink of abs, min, max or a condition; these methods need smoothness."
        )
    details.setdefault("second_order", "unchecked")
    monitor.end_phase("solve")
    return conclude(
        problem,
        status,
        outcome.point,
        monitor,
        messages,
        details,
        outcome.method,
        "global" if everywhere else "local",
    )
