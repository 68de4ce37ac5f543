"""A result, for people."""

import math
from typing import TYPE_CHECKING

from copt.cli.terminal import TABLE_ROWS, cell, count, say, say_table, say_timings, say_verdict

if TYPE_CHECKING:
    import numpy as np

    from copt.solvers.result import Result

# Details that have a place of their own in the report, or that a message has already told.
_TOLD = {
    *("conflict", "conflict_bounds", "conflict_irreducible", "certificate", "repair", "ray", "runaway"),
    *("ranges", "polished", "vertex", "unique_multipliers"),
}


def say_outcome(result: "Result") -> None:
    scope = f" ({result.scope})" if result.status in ("optimal", "infeasible") else ""
    objective = f": objective {result.objective + 0.0:.10g}" if math.isfinite(result.objective) else ""
    say_verdict(result.status, f"{scope}{objective}")


def say_result(result: "Result", show_all: bool) -> None:
    say()
    say_outcome(result)
    ending = " to a vertex" if result.details.get("vertex") else ""
    polished = f", polished{ending}" if result.details.get("polished") else ""
    say(f"Method: {result.method}, {count(result.iterations, 'iteration')}{polished}")
    if result.status not in ("infeasible", "unbounded") or result.scope == "local":
        say(f"Residuals: {', '.join(f'{name} {size:.1e}' for name, size in result.residuals.items())}")
    for name, value in result.details.items():
        if name not in _TOLD and isinstance(value, str | int | float):
            say(f"{name.replace('_', ' ').capitalize()}: {cell(value)}")

    if result.status == "infeasible" and "conflict" in result.details:
        _say_conflict(result, show_all)
        if result.scope == "local":
            _say_point(result, show_all)
    elif result.status == "unbounded" and "ray" in result.details:
        say()
        say("The objective improves without limit as these variables move together:")
        say_table(["Variable", "Direction"], result.details["ray"].items(), show_all)
    elif result.status == "unbounded" and "runaway" in result.details:
        say_table(["Variable that runs away"], ([name] for name in result.details["runaway"]), show_all)
    else:
        _say_point(result, show_all)
    say()
    say_timings(result.timings)


def _limit(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _selection(notable: "np.ndarray", show_all: bool) -> list[int]:
    """The rows to show, in the file's order. Where the table is cut, the notable ones have priority."""
    order = (~notable).argsort(kind="stable")
    return sorted((order if show_all else order[:TABLE_ROWS]).tolist())


def _say_point(result: "Result", show_all: bool) -> None:
    p, binds = result.problem, result.binds
    columns = _selection(result.x != 0, show_all)
    say_table(
        ["Variable", "Value", "Lower", "Upper", "Multiplier"],
        ((p.variable_names[j], result.x[j], _limit(p.lb[j]), _limit(p.ub[j]), result.z[j]) for j in columns),
        show_all,
        p.n,
    )
    rows = _selection(binds | (result.slack < 0), show_all)
    say_table(
        ["Constraint", "Value", "Lower", "Upper", "Slack", "Multiplier", "Binds"],
        (
            (
                *(p.constraint_names[i], result.activity[i], _limit(p.lower[i]), _limit(p.upper[i])),
                *(0.0 if binds[i] and result.details.get("polished") else result.slack[i], result.y[i]),
                "yes" if binds[i] else "",
            )
            for i in rows
        ),
        show_all,
        p.m,
    )
    if ranges := result.details.get("ranges"):
        say()
        say("Each cost may move within its range, the rest held, and this solution stays optimal:")
        costs = [(p.variable_names[j], p.q[j], *ranges["cost"][p.variable_names[j]]) for j in columns]
        say_table(["Variable", "Cost", "From", "To"], costs, show_all, p.n)
        if rows:
            say()
            say("Each right-hand side may move within its range, the rest held, and its multiplier holds:")
            limits = [
                (p.constraint_names[i], result.y[i], *ranges["rhs"][p.constraint_names[i]]) for i in rows
            ]
            say_table(["Constraint", "Multiplier", "From", "To"], limits, show_all, p.m)


def _say_conflict(result: "Result", show_all: bool) -> None:
    p, details = result.problem, result.details
    position = {name: i for i, name in enumerate(p.constraint_names)}
    members = [
        (name, "constraint", _limit(p.lower[position[name]]), _limit(p.upper[position[name]]))
        for name in details["conflict"]
    ]
    for bound in details.get("conflict_bounds", ()):
        members.append((bound["variable"], "bound", bound.get("lower"), bound.get("upper")))
    say()
    irreducible = (
        ", though without any one of them the others can" if details.get("conflict_irreducible") else ""
    )
    say(f"These cannot all hold{' near this point' if result.scope == 'local' else ''}{irreducible}:")
    say_table(["Name", "Kind", "Lower", "Upper"], members, show_all)
    if repair := details.get("repair"):
        say()
        say("The smallest total change to the constraints that makes the whole problem feasible:")
        keys = "name", "kind", "limit", "from", "to"
        say_table(
            [key.capitalize() for key in keys], ([change[key] for key in keys] for change in repair), show_all
        )
