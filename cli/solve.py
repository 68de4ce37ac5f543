"""`copt solve`."""

from typing import TYPE_CHECKING, Any

import click

import copt
from copt.cli import first_run, output, report, result_files, terminal
from copt.cli.problem_input import describe, limit_options, problem_arguments, read_problem
from copt.solvers.options import METHODS, options_from

if TYPE_CHECKING:
    from copt.problems.model import Problem
    from copt.solvers.result import Result

_ITERATE_COLUMNS = {
    "iteration": "d",
    "objective": ".8e",
    "primal": ".2e",
    "dual": ".2e",
    "mu": ".2e",
    "step": ".3f",
}


@click.command()
@problem_arguments
@click.option("--method", type=click.Choice(METHODS), help="[default: auto]")
@limit_options
@click.option("--polish/--no-polish", default=None, help="Make the answer exact.  [default: polish]")
@click.option("--ranges", flag_value=True, default=None, help="Give an LP's ranges of limits and costs.")
@click.option("--start", metavar="FILE", help="Start from the point of a saved result.")
@click.option("--multistart", type=int, metavar="N", help="Try N starting points, and keep the best.")
@click.option("--seed", type=int, metavar="N", help="Seed of the random starting points.  [default: 0]")
@click.option("--trace/--no-trace", default=None, help="Keep each iterate's point.  [default: if small]")
@click.option("-o", "--output", "path", metavar="FILE", help="Save the result as .json or .csv.")
@terminal.json_option
@terminal.all_option
@terminal.quiet_option
def solve(
    file: str,
    values: dict[str, str],
    relax: bool,
    path: str | None,
    as_json: bool,
    show_all: bool,
    quiet: bool,
    **flags: Any,
) -> None:
    """Solve the problem in FILE.

    FILE is a problem file (.yaml, .json), or is in a standard format (.mps, .qps, .lp, .nl), plain or .gz.

    Exit codes: 0 optimal, 2 bad input, 3 infeasible, 4 unbounded, 5 limit or stall, 130 interrupted.
    """
    options = {name: value for name, value in flags.items() if value is not None}
    options_from(options)
    output.check_output(path, [file], result_files.SUFFIXES)
    problem = read_problem(file, values, relax, silent=first_run.started_again())
    output.check_output(path, problem.sources)
    if not (as_json or quiet or first_run.started_again()):
        terminal.say(describe(problem))

    result = _run(problem, options, quiet)
    for message in result.messages:
        if message not in problem.messages:
            terminal.note(message)
    settings = {**vars(options_from({**problem.options, **options})), "set": values, "relax": relax}
    try:  # neither a closed pipe nor a full disk may lose the result
        if path:
            result_files.save(result, settings, path)
    finally:
        if as_json:
            output.print_json(result_files.as_record(result, settings))
        elif quiet:
            report.say_outcome(result)
        else:
            report.say_result(result, show_all)
    terminal.finish(result.status)


def _run(problem: "Problem", options: dict[str, Any], quiet: bool) -> "Result":
    progress = None if quiet else terminal.Progress(_ITERATE_COLUMNS)
    if first_run.may_start_again(problem):
        with first_run.instead_of_compiling():
            result = copt.solve(problem, **options)
        if progress:
            for iterate in result.iterates:
                progress(iterate)
        return result
    if first_run.started_again() and not quiet:
        terminal.note(first_run.NOTICE)
    terminal.announce_compiling()
    return copt.solve(problem, callback=progress, **options)
