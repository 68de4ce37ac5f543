"""`copt check`."""

from typing import Any

import click

import copt
from copt.cli import output, terminal
from copt.cli.problem_input import describe, problem_arguments, read_problem
from copt.cli.terminal import cell, say, say_table
from copt.solvers.options import Options, options_from

_PARTS = {
    "gradient": "objective's gradient",
    "hessian": "objective's Hessian",
    "jacobian": "constraints' derivatives",
    "limits": "constraints' limits",
    "bounds": "variables' bounds",
}


@click.command()
@problem_arguments
@click.option("--point", metavar="FILE", help="Test a saved result, or a JSON object of names and values.")
@click.option("--tol", type=float, help=f"Tolerance of that test.  [default: {Options.tol:g}]")
@terminal.json_option
@terminal.all_option
@terminal.quiet_option
def check(
    file: str,
    values: dict[str, str],
    relax: bool,
    point: str | None,
    tol: float | None,
    as_json: bool,
    show_all: bool,
    quiet: bool,
) -> None:
    """Give the size, class, convexity and scaling of the problem in FILE, without solving it."""
    options_from({} if tol is None else {"tol": tol})
    problem = read_problem(file, values, relax)
    terminal.announce_compiling()
    facts = copt.check(problem, point, tol=tol)
    for message in facts["messages"][len(problem.messages) :]:
        terminal.note(message)
    if as_json:
        output.print_json(facts)
        return
    say(describe(problem))
    reason = (
        f", as {facts['convexity_reason']}" if facts["convexity_reason"] else ", so a local optimum is global"
    )
    say(f"Convexity: {facts['convexity']}{reason}")
    if not quiet:
        _say_sizes(facts, "the point" if point else "the start" if problem.kind != "linear" else None)
    if point:
        _say_conditions(facts["point"], show_all, quiet)


def _say_sizes(facts: dict[str, Any], where: str | None) -> None:
    size = {name: f"{number:,}" for name, number in facts["size"].items()}
    say("Variables: {variables} ({bounded} with bounds, {fixed} fixed)".format(**size))
    say(
        "Constraints: {constraints} ({equalities} equal to a limit, {inequalities} within limits)".format(
            **size
        )
    )
    say(
        "Nonzeros: {jacobian_nonzeros} in the Jacobian, {hessian_nonzeros} in the Hessian's triangle".format(
            **size
        )
    )
    rows = [
        (
            _PARTS[part],
            float(f"{ends['smallest']:.2g}"),
            ends["smallest_at"],
            float(f"{ends['largest']:.2g}"),
            ends["largest_at"],
        )
        for part, ends in facts["scaling"].items()
    ]
    say_table([f"Scaling at {where}" if where else "Scaling", "Smallest", "At", "Largest", "At"], rows)


def _say_conditions(point: dict[str, Any], show_all: bool, quiet: bool) -> None:
    say()
    say(
        f"The point is {'feasible' if point['feasible'] else 'not feasible'}, with objective {cell(point['objective'])}"
    )
    fitted = ", with the multipliers that fit best" if point["multipliers_estimated"] else ""
    say(f"First order: the conditions {'hold' if point['first_order'] else 'do not hold'}{fitted}")
    say(f"Residuals: {', '.join(f'{name} {size:.1e}' for name, size in point['residuals'].items())}")
    say(
        f"Second order: {point['second_order']}{', and the point is no optimum' if point['better_direction'] else ''}"
    )
    if not quiet:
        say_table(["Violated", "Kind", "By"], (list(row.values()) for row in point["violations"]), show_all)
        moves = [(name, move) for name, move in (point["better_direction"] or {}).items() if move]
        say_table(["Variable", "Better direction"], moves, show_all)
        prices = [(name, price) for name, price in point["multipliers"].items() if price]
        say_table(["Constraint", "Multiplier"], prices if point["first_order"] else [], show_all)
