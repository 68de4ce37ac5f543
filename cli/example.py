"""`copt example`."""

import os
from pathlib import Path

import click

from copt.cli import output, terminal
from copt.problems import examples
from copt.problems.errors import InputError, suggestion
from copt.problems.files import atomic_write, read_bytes, read_text

_ABOUT = "about.txt"  # of an example with no problem file: a line that describes it, then a command to try


def _folders() -> dict[str, Path]:
    entries = sorted(Path(examples.__file__).parent.iterdir())
    return {entry.name: entry for entry in entries if entry.is_dir() and entry.name[0].isalnum()}


def _about(folder: Path) -> tuple[str, str]:
    """What an example is, and a command that runs it."""
    if (folder / _ABOUT).exists():
        description, command = read_text(folder / _ABOUT).splitlines()
        return description, command
    problem = f"{folder.name}.yaml"
    return read_text(folder / problem).partition("\n")[0].lstrip("# "), f"copt solve {problem}"


def _copy(folder: Path) -> list[str]:
    """Writes an example's files here. One that is already here, unchanged, is no obstacle."""
    files = {file.name: file.read_bytes() for file in sorted(folder.iterdir()) if file.name != _ABOUT}
    for name, contents in files.items():
        if os.path.lexists(name) and not (os.path.isfile(name) and read_bytes(name) == contents):
            raise InputError("is already here, so nothing was written; move it, or use another folder", name)
    for name, contents in files.items():
        if not os.path.lexists(name):
            with atomic_write(name) as stream:
                stream.write(contents)
    return list(files)


@click.command()
@click.argument("name", required=False)
@terminal.json_option
@terminal.quiet_option
def example(name: str | None, as_json: bool, quiet: bool) -> None:
    """List the examples, or write one into the current folder."""
    folders = _folders()
    if name is None:
        descriptions = {known: _about(folder)[0] for known, folder in folders.items()}
        if as_json:
            output.print_json({"format": 1, "examples": descriptions})
        else:
            terminal.say("`copt example NAME` writes one of these, with its data, into the current folder.")
            terminal.say_table(["Name", "What it is"], descriptions.items(), show_all=True)
        return
    if name not in folders:
        raise InputError(f"there is no example {name!r}{suggestion(name, folders) or '; try `copt example`'}")
    files, command = _copy(folders[name]), _about(folders[name])[1]
    if as_json:
        output.print_json({"format": 1, "files": files, "command": command})
    elif not quiet:
        terminal.say(f"Wrote {', '.join(files)}. Next: {command}")
