"""`copt.compare` and `copt.check`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from copt.problems.errors import InputError
from copt.problems.files import FilePath
from copt.problems.model import Problem
from copt.programs import as_problem, options_for
from copt.solvers.options import METHODS
from copt.solvers.result import Result

QUICK = 2.0  # seconds; in a run this short, loading the kernels may be most of the time


def compare(
    problem: Problem | FilePath | Mapping[str, Any],
    *,
    set: Mapping[str, Any] | None = None,
    relax: bool = False,
    **options: Any,
) -> list[Result]:
    """The result of each method that takes the problem. The options are those of `solve`, for each run alone.

    After Ctrl-C the list ends with the run that it interrupted.
    """
    if "method" in options:
        raise InputError("compare runs every method, so it takes no `method`")
    problem = as_problem(problem, set, relax)
    chosen = options_for(problem, options)
    from copt.solvers.nonlinear.solve import why_not_newton
    from copt.solvers.solve import solve

    results: list[Result] = []
    for method in METHODS:
        if method == "auto" or (method == "newton" and why_not_newton(problem)):
            continue
        result = solve(problem, replace(chosen, method=method))
        if len(results) < 2 and result.status != "interrupted" and solving_time(result) < QUICK:
            result = solve(problem, replace(chosen, method=method))
        results.append(result)
        if result.status == "interrupted":
            break
    return results


def solving_time(result: Result) -> float:
    """Seconds, without reading and compiling."""
    return result.timings["total"] - result.timings["read"] - result.timings["compile"]


def check(
    problem: Problem | FilePath | Mapping[str, Any],
    point: Any = None,
    *,
    tol: float | None = None,
    set: Mapping[str, Any] | None = None,
    relax: bool = False,
) -> dict[str, Any]:
    """A problem's size, class, convexity and scaling, as `copt check --json` gives them.

    With a `point` (a result, its file, a mapping of names or an array), also its optimality conditions.
    """
    problem = as_problem(problem, set, relax)
    options = options_for(problem, {} if tol is None else {"tol": tol})
    from copt.solvers.nonlinear.inspection import inspect

    return inspect(problem, point, options)
