"""What the commands write for other programs: strict JSON, and CSV that a spreadsheet will not run."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from copt.problems.errors import InputError
from copt.problems.files import FilePath, atomic_write

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def check_output(
    path: FilePath | None, inputs: Iterable[FilePath] = (), suffixes: Sequence[str] = ()
) -> None:
    """Refuses, before any long work, an output path that cannot be written or is one of the `inputs`."""
    if path is None:
        return
    if os.path.isdir(path):
        raise InputError("is a folder; give the name of a file", path)
    if suffixes and Path(path).suffix.lower() not in suffixes:
        raise InputError(f"the name of the output must end in {' or '.join(suffixes)}", path)
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise InputError("cannot be written: its folder does not exist", path)
    exists = os.path.exists(path)
    if exists and any(os.path.exists(source) and os.path.samefile(path, source) for source in inputs):
        raise InputError("is an input of this command; choose another name for the output", path)
    is_device = exists and not os.path.isfile(path)
    if (exists and not os.access(path, os.W_OK)) or not (is_device or os.access(folder, os.W_OK)):
        raise InputError("cannot be written: permission denied", path)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else None
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _plain(value.tolist()) if hasattr(value, "tolist") else value


def to_json(record: Any) -> str:
    """Strict JSON: arrays become lists, and NaN and the infinities become null."""
    return json.dumps(_plain(record), allow_nan=False)


def print_json(record: Any) -> None:
    click.echo(to_json(record))


def write_json(path: FilePath, record: Any) -> None:
    with atomic_write(path) as stream:
        stream.write(f"{to_json(record)}\n".encode())


def csv_cell(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe. NaN is left empty."""
    if not isinstance(value, str):
        return _plain(value)
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula or value.startswith(("\t", "\r")) else value


def write_csv(path: FilePath, headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(csv_cell, headers))
    writer.writerows(map(csv_cell, row) for row in rows)
    with atomic_write(path) as stream:
        stream.write(text.getvalue().encode())
