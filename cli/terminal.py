"""What the commands print. Reports go to standard output; progress and messages to standard error."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import click

EXIT_CODES = {
    "optimal": 0,
    "feasible": 0,
    "infeasible": 3,
    "unbounded": 4,
    "limit": 5,
    "stalled": 5,
    "interrupted": 130,
}
TABLE_ROWS = 25  # a longer table is cut

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print only the outcome and any warnings.")
all_option = click.option("--all", "show_all", is_flag=True, help="Print long tables in full.")
threads_option = click.option(
    "--threads", type=int, metavar="N", help="Threads to use.  [default: every core]"
)


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a name cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _echo(text: str, err: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)


def say(line: str = "", **style: Any) -> None:
    """Prints a line of the report. `style` is as for `click.style`."""
    _echo(click.style(printable(line), **style) if style else printable(line))


def note(line: str) -> None:
    """Prints a line of progress, or a message."""
    _echo(printable(line), err=True)


def say_verdict(status: str, rest: str) -> None:
    say(f"{status}{rest}", bold=True, fg="red" if EXIT_CODES[status] else "green")


def say_timings(timings: Mapping[str, float]) -> None:
    shown = (f"{phase} {seconds:.3f}" for phase, seconds in timings.items() if seconds or phase == "total")
    say(f"Seconds: {', '.join(shown)}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cell(value: Any) -> str:
    """A value as a table shows it: eight digits of a number, and nothing for None."""
    if isinstance(value, float) or (isinstance(value, Real) and not isinstance(value, Integral)):
        return f"{float(value) + 0.0:.8g}"
    return "" if value is None else printable(str(value))


def say_table(
    headers: Sequence[str], rows: Iterable[Sequence[Any]], show_all: bool = False, total: int | None = None
) -> None:
    """Prints a table after an empty line, cut unless `show_all`. For a selection, give the `total`."""
    from tabulate import tabulate

    rows = list(rows)
    total = len(rows) if total is None else total
    shown = rows if show_all else rows[:TABLE_ROWS]
    if shown:
        align = ["left" if isinstance(value, str) else "right" for value in shown[0]]
        cells = [[cell(value) for value in row] for row in shown]
        _echo("\n" + tabulate(cells, [printable(h) for h in headers], disable_numparse=True, colalign=align))
    if len(shown) < total:
        say(f"... and {total - len(shown):,} more; --all shows every row")


class Progress:
    """A callback that prints each iterate as it comes. `columns` maps its keys to formats such as ".2e"."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        self._columns = columns
        self._widths: dict[str, int] = {}

    def __call__(self, iterate: Mapping[str, Any]) -> None:
        if not self._widths:
            for key, form in self._columns.items():
                if key in iterate:
                    self._widths[key] = max(len(key), len(format(-1, form)))
            note("  ".join(key.rjust(width) for key, width in self._widths.items()))
        cells = (
            "" if iterate.get(key) is None else format(iterate[key], self._columns[key])
            for key in self._widths
        )
        note("  ".join(map(str.rjust, cells, self._widths.values())))


def announce_compiling() -> None:
    """From now until the command ends, the first kernel to compile prints a notice. Imports Numba."""
    from copt.solvers.compilation import listeners

    context = click.get_current_context()

    def announce() -> None:
        if not context.meta.get("announced"):
            note("Compiling kernels, once for this installation (`copt warmup` compiles them all) ...")
        context.meta["announced"] = True

    listeners.append(announce)
    context.call_on_close(lambda: listeners.remove(announce))


def finish(status: str) -> None:
    """Ends the command with the exit code of `status`."""
    click.get_current_context().exit(EXIT_CODES[status])
