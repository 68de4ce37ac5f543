"""Runs the suites. A module of this folder may define `SUITES`: names, and functions that yield tables."""

import os
import pkgutil
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path

import click

from bench.harness import Settings, Table, machine
from copt.cli import output
from copt.problems.errors import InputError, suggestion


def find_suites() -> dict[str, Callable[[Settings], Iterable[Table]]]:
    suites = {}
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name != "__main__":
            suites.update(getattr(import_module(f"bench.{module.name}"), "SUITES", {}))
    return suites


@click.command()
@click.argument("names", metavar="[SUITE]...", nargs=-1)
@click.option("--list", "list_suites", is_flag=True, help="Name the suites, and run none.")
@click.option("-p", "--problems", default="", metavar="REGEX", help="Only the problems that match.")
@click.option("-s", "--solvers", default="", metavar="REGEX", help="Only the solvers that match.")
@click.option("--limit", default=60.0, show_default=True, help="Seconds after which a run is stopped.")
@click.option("--repeats", default=5, show_default=True, help="The most runs of each; the best counts.")
@click.option("--cpu-time", is_flag=True, help="Use one thread and count processor time, on a busy machine.")
@click.option("--details", is_flag=True, help="Also print a row for each problem.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of Markdown.")
@click.option("-o", "--output", "path", help="Where to write the JSON.  [default: build/bench.json]")
def main(names: tuple[str, ...], list_suites: bool, details: bool, as_json: bool, path: str | None, **given):
    """Times copt beside the installed peers, on the public sets in $COPT_DATA or on generated problems."""
    # These would hold OpenBLAS to slower code than it picks for itself.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    suites = find_suites()
    if list_suites:
        for name, suite in suites.items():
            click.echo(f"{name:16}{(suite.__doc__ or '').strip().partition(chr(10))[0]}")
        return
    for name in names:
        if name not in suites:
            raise click.UsageError(f"there is no suite {name!r}{suggestion(name, suites) or '; try --list'}")
    data = Path(os.environ["COPT_DATA"]).resolve() if os.environ.get("COPT_DATA") else None
    if data and not data.is_dir():
        raise click.UsageError(f"COPT_DATA names {data}, which is not a folder")
    if path is None:
        os.makedirs("build", exist_ok=True)
        path = "build/bench.json"
    try:
        output.check_output(path)
    except InputError as error:
        raise click.UsageError(str(error)) from None

    settings = Settings(data, **given)
    report = {"format": 1, "machine": machine(), "settings": given, "suites": {}}
    if not as_json:
        click.echo("; ".join(f"{key} {value}" for key, value in report["machine"].items()))
    for name in names or suites:
        for table in suites[name](settings):
            report["suites"].setdefault(name, []).append(vars(table))
            output.write_json(path, report)
            if not as_json:
                click.echo(f"\n{table.markdown(details)}")
    if as_json:
        output.print_json(report)


if __name__ == "__main__":
    main(prog_name="python -m bench")
