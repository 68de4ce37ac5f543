"""The `copt` command. A subcommand's module is imported when it is asked for, and itself imports late."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from copt import __version__
from copt.cli.terminal import EXIT_CODES, printable
from copt.problems.errors import InputError

# Each is the function of that name in the module of that name.
COMMANDS = ("solve", "compare", "check", "svm", "convert", "example", "warmup")


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The process's entry point. Collecting the objects that Numba's import makes, then and again at exit,
        would take a third of a small solve's time."""
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"copt.cli.{name}"), name) if name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _Refusal("\n".join(map(printable, str(error).split("\n")))) from None
        except MemoryError:
            raise _Refusal("there is not enough memory for this input") from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(EXIT_CODES["interrupted"])


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="copt")
def main() -> None:
    """Solve constrained optimization problems and train support vector machines.

    To begin: copt example diet && copt solve diet.yaml
    """
