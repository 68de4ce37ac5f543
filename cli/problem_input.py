"""How the commands that take a problem read it, and the flags that they share."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

import copt
from copt.cli import first_run, terminal
from copt.problems.files import format_suffix
from copt.solvers.options import Options

if TYPE_CHECKING:
    from copt.problems.model import Problem

Command = Callable[..., Any]


def _all_of(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _assignments(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    values: dict[str, str] = {}
    for assignment in given:
        name, _, value = map(str.strip, assignment.partition("="))
        if not (name and value):
            raise click.BadParameter(f"write it as name=value, not {assignment!r}")
        if name in values:
            raise click.BadParameter(f"{name!r} is set twice")
        values[name] = value
    return values


# Gives a command `file`, `values` and `relax`, for `read_problem`.
problem_arguments = _all_of(
    click.argument("file"),
    click.option(
        "--set", "values", multiple=True, metavar="NAME=VALUE", callback=_assignments, help="Set a parameter."
    ),
    click.option("--relax", is_flag=True, help="Let integer variables take fractional values."),
)
# Options of `Options`, each None unless it is given.
limit_options = _all_of(
    click.option("--tol", type=float, help=f"Tolerance of the final check.  [default: {Options.tol:g}]"),
    click.option("--max-iter", type=int, metavar="N", help="Stop after this many iterations."),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Stop with the best point so far."),
    terminal.threads_option,
)


def read_problem(file: str, values: dict[str, str], relax: bool, silent: bool = False) -> "Problem":
    with ExitStack() as stack:
        if format_suffix(file) == ".nl" and first_run.may_read_again(file):
            stack.enter_context(first_run.instead_of_compiling())
        elif format_suffix(file) == ".nl" and os.path.isfile(file):
            terminal.announce_compiling()
        problem = copt.load(file, set=values, relax=relax)
    for message in () if silent else problem.messages:
        terminal.note(message)
    return problem


def describe(problem: "Problem") -> str:
    sizes = [terminal.count(problem.n, "variable"), terminal.count(problem.m, "constraint")]
    if problem.kind != "nonlinear":
        sizes.append(terminal.count(len(problem.A.data), "nonzero"))
    name = problem.name or (problem.sources[0].name if problem.sources else "problem")
    return f"{name}: a {problem.kind} program to {'maximize' if problem.maximize else 'minimize'}, {', '.join(sizes)}"
