"""Reads a problem from any of the formats."""

import gc
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from copt.problems.errors import InputError
from copt.problems.files import FilePath, format_suffix
from copt.problems.model import Problem

# The module and the function that read each format. A file of any other name is a problem file.
_READERS = {
    ".mps": ("mps", "read_mps"),
    ".qps": ("mps", "read_mps"),
    ".lp": ("cplex_lp", "read_lp"),
    ".nl": ("nl", "read_nl"),
}
_REFUSED = {
    ".dat-s": "semidefinite programs (SDPA files) are not supported",
    **dict.fromkeys([".csv", ".tsv", ".xlsx"], "this is a table, not a problem; name it in a problem file"),
    **dict.fromkeys([".mod", ".gms"], "copt does not read this modelling language; export it as .nl or .mps"),
}


def load(
    source: FilePath | Mapping[str, Any], *, set: Mapping[str, Any] | None = None, relax: bool = False
) -> Problem:
    """The problem in a file (YAML, JSON, MPS, QPS, LP or .nl, perhaps gzipped), or in a mapping.

    `set` replaces parameters and sets of a problem file, by name. `relax` takes integer variables as continuous.
    """
    began = time.perf_counter()
    if not isinstance(source, Mapping | str | os.PathLike):
        raise InputError(f"a problem is a path or a mapping, not a {type(source).__name__}")
    if not isinstance(set, Mapping | None):
        raise InputError("set must be a mapping from names to values")
    path = None if isinstance(source, Mapping) else source
    try:
        with _without_collection():
            problem = _read(source, set or {}, relax)
    except InputError as error:
        raise InputError(error.cause, error.file or path, error.line) from None
    except MemoryError:
        raise InputError("this problem does not fit in memory", path) from None
    if path is not None:
        problem.sources.insert(0, Path(path))
        problem.name = problem.name or Path(Path(path).name.removesuffix(".gz")).stem
    problem.read_time = time.perf_counter() - began
    return problem


@contextmanager
def _without_collection() -> Iterator[None]:
    """A long file makes millions of objects and no garbage. Looking for some would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(source: FilePath | Mapping[str, Any], overrides: Mapping[str, Any], relax: bool) -> Problem:
    suffix = "" if isinstance(source, Mapping) else format_suffix(source)
    if suffix in _REFUSED:
        raise InputError(_REFUSED[suffix])
    if suffix in _READERS:
        if overrides:
            raise InputError(f"cannot set {next(iter(overrides))!r}: a {suffix} file has no parameters")
        module, function = _READERS[suffix]
        problem: Problem = getattr(import_module(f"copt.problems.formats.{module}"), function)(source, relax)
        return problem
    from copt.problems.language.problem_file import read_problem, read_problem_file

    return (
        read_problem(source, overrides, Path())
        if isinstance(source, Mapping)
        else read_problem_file(source, overrides)
    )
