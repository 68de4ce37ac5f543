"""`copt convert`."""

import click

from copt.cli import output, terminal
from copt.cli.problem_input import describe, problem_arguments, read_problem
from copt.problems.errors import InputError
from copt.problems.files import atomic_write, format_suffix


@click.command()
@problem_arguments
@click.argument("target", metavar="OUTPUT", required=False)
@click.option("-o", "--output", "path", metavar="OUTPUT", help="Another way to name the output.")
@terminal.json_option
@terminal.quiet_option
def convert(
    file: str,
    values: dict[str, str],
    relax: bool,
    target: str | None,
    path: str | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Write a problem as MPS or .nl, for another solver.

    The name of OUTPUT sets the format: .mps or .qps (also with .gz), or .nl.
    """
    if target and path:
        raise click.UsageError("name the output once")
    path = target or path
    if not path:
        raise click.UsageError("name the output, as in: copt convert diet.yaml diet.mps")
    if format_suffix(path) not in (".mps", ".qps") and not path.lower().endswith(".nl"):
        raise InputError("the name of the output must end in .mps, .qps or .nl", path)
    problem = read_problem(file, values, relax)
    output.check_output(path, problem.sources)
    if format_suffix(path) == ".nl":
        from copt.problems.formats.nl_writer import write_nl

        terminal.announce_compiling()
        with atomic_write(path) as stream:
            write_nl(problem, stream)
        messages = []
    else:
        from copt.problems.formats.mps_writer import write_mps
        from copt.problems.lifting import lifted

        sparse = lifted(problem)
        messages = write_mps(sparse, path)
        if sparse.n > problem.n:
            messages.append(
                "Each long sum that is squared has a variable and a row of its own, named squared_sum."
            )
    for message in messages:
        terminal.note(message)
    if as_json:
        sizes = {"variables": problem.n, "constraints": problem.m}
        output.print_json({"format": 1, "file": path, **sizes, "messages": problem.messages + messages})
    elif not quiet:
        terminal.say(describe(problem))
        terminal.say(f"Wrote {path}")
