"""`copt warmup`."""

import time
from importlib import import_module

import click

from copt.cli import output, terminal

# The modules whose `warmup()` runs each kernel of theirs.
_PARTS = {
    "solve": "copt.programs",
    "solve --method NAME": "copt.solvers.nonlinear.warmup",
    "solve FILE.nl": "copt.problems.formats.nl",
    "svm": "copt.svm",
}


@click.command()
@terminal.json_option
@terminal.quiet_option
def warmup(as_json: bool, quiet: bool) -> None:
    """Compile every kernel now, so that no later run waits."""
    timings = {}
    for part, module in _PARTS.items():
        if not quiet:
            terminal.note(f"Preparing the kernels of `copt {part}` ...")
        began = time.perf_counter()
        import_module(module).warmup()
        timings[part] = time.perf_counter() - began
    timings["total"] = sum(timings.values())
    if as_json:
        output.print_json({"format": 1, "timings": timings})
    else:
        terminal.say("Every kernel is compiled.")
        if not quiet:
            terminal.say_timings(timings)
