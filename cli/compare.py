"""`copt compare`."""

from typing import Any

import click

import copt
from copt.cli import output, result_files, terminal
from copt.cli.problem_input import describe, limit_options, problem_arguments, read_problem
from copt.solvers.options import options_from

_HEADERS = ("Method", "Status", "Objective", "Violation", "Iterations", "Evaluations", "Seconds")


@click.command()
@problem_arguments
@limit_options
@click.option("--start", metavar="FILE", help="Start from a saved result.")
@click.option("--polish/--no-polish", default=None, help="Make each answer exact.  [default: polish]")
@terminal.json_option
@terminal.quiet_option
def compare(file: str, values: dict[str, str], relax: bool, as_json: bool, quiet: bool, **flags: Any) -> None:
    """Solve the problem in FILE by every method that takes it, side by side.

    The limits hold for each method alone. The exit code is 0 if some method finds an optimum.
    """
    options = {name: value for name, value in flags.items() if value is not None}
    options_from(options)
    problem = read_problem(file, values, relax)
    if not (as_json or quiet):
        terminal.say(describe(problem))
    terminal.announce_compiling()
    from copt.diagnostics import solving_time
    from copt.solvers.nonlinear.solve import why_not_newton

    results, refusal = copt.compare(problem, **options), why_not_newton(problem)
    if as_json:
        records = [result_files.as_record(result) for result in results]
        output.print_json(
            {"format": 1, "results": records, "skipped": {"newton": refusal} if refusal else {}}
        )
    else:
        rows = [
            (
                *(result.method, result.status, result.objective, float(f"{result.residuals['primal']:.1e}")),
                *(result.iterations, result.details.get("evaluations"), float(f"{solving_time(result):.2g}")),
            )
            for result in results
        ]
        terminal.say_table(_HEADERS, rows)
        if refusal and not quiet:
            terminal.say()
            terminal.say(f"{refusal}.")
    statuses = [result.status for result in results]
    terminal.finish(
        "interrupted" if "interrupted" in statuses else min(statuses, key=terminal.EXIT_CODES.__getitem__)
    )
