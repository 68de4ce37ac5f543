"""A result as JSON, and as one CSV table of variables and constraints."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from copt import __version__
from copt.cli import output

if TYPE_CHECKING:
    from copt.solvers.result import Result

FORMAT = 1
SUFFIXES = (".json", ".csv")
_HEADERS = ("kind", "name", "value", "lower", "upper", "slack", "multiplier")
_RANGE_HEADERS = ("range_from", "range_to")


def as_record(result: "Result", options: dict[str, Any] | None = None) -> dict[str, Any]:
    """What `--json` prints."""
    problem = result.problem
    return {
        "format": FORMAT,
        "version": __version__,
        "name": problem.name,
        "sense": "maximize" if problem.maximize else "minimize",
        "status": result.status,
        "scope": result.scope,
        "objective": result.objective,
        "method": result.method,
        "iterations": result.iterations,
        "variables": result.variables,
        "multipliers": result.multipliers,
        "bound_multipliers": result.bound_multipliers,
        "slacks": dict(zip(problem.constraint_names, result.slack.tolist(), strict=True)),
        "binding": result.binding,
        "residuals": result.residuals,
        **result.details,
        "messages": list(dict.fromkeys([*problem.messages, *result.messages])),
        "iterates": result.iterates,
        "timings": result.timings,
        **({} if options is None else {"options": options}),
    }


def _rows(result: "Result") -> Iterator[list[Any]]:
    problem, ranges = result.problem, result.details.get("ranges")
    blank = [None] * (len(_HEADERS + _RANGE_HEADERS if ranges else _HEADERS) - 3)
    yield ["status", result.status, None, *blank]
    yield ["objective", problem.name, result.objective, *blank]
    room = (result.x - problem.lb).clip(max=problem.ub - result.x)
    variables = result.x, problem.lb, problem.ub, room, result.z
    constraints = result.activity, problem.lower, problem.upper, result.slack, result.y
    for kind, names, columns, ranged in (
        ("variable", problem.variable_names, variables, "cost"),
        ("constraint", problem.constraint_names, constraints, "rhs"),
    ):
        for name, *numbers in zip(names, *(column.tolist() for column in columns), strict=True):
            yield [kind, name, *numbers, *(ranges[ranged][name] if ranges else ())]


def save(result: "Result", options: dict[str, Any], path: str) -> None:
    if path.lower().endswith(".csv"):
        output.write_csv(path, _HEADERS + _RANGE_HEADERS * ("ranges" in result.details), _rows(result))
    else:
        output.write_json(path, as_record(result, options))
