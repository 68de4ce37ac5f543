"""Answers a tiny problem at once where the kernels that it needs are not compiled yet.

Numba reads NUMBA_DISABLE_JIT when it is imported. So at the first sign of compiling, the command starts
again with that variable set, and the same kernels run as plain Python.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from copt.problems.files import FilePath, read_bytes

if TYPE_CHECKING:
    from copt.problems.model import Problem

NOTICE = "The kernels are not compiled yet, so this small problem runs without. `copt warmup` compiles them."
_MARK = "COPT_STARTED_AGAIN"
_TINY_ROWS = 60  # variables and constraints
_TINY_ENTRIES = 400
_TINY_FILE = 3000  # bytes


def started_again() -> bool:
    return _MARK in os.environ


def may_start_again(problem: "Problem") -> bool:
    """Whether the problem is tiny, and this process is the command's own and can read its input again."""
    entries = len(problem.A.data) + len(problem.P.data)
    entries += len(problem.nonlinear.operation) if problem.nonlinear else 0
    return (
        problem.n + problem.m <= _TINY_ROWS and entries <= _TINY_ENTRIES and _can_start_again(problem.sources)
    )


def may_read_again(file: str) -> bool:
    """The same for an .nl file, which takes kernels to read."""
    return (
        _can_start_again([file])
        and os.path.getsize(file) <= _TINY_FILE
        and len(read_bytes(file)) <= _TINY_FILE
    )


def _can_start_again(sources: Sequence[FilePath]) -> bool:
    return (
        "NUMBA_DISABLE_JIT" not in os.environ
        and sys.stdout is sys.__stdout__
        and sys.argv[1:2] == ["solve"]
        and all(map(os.path.isfile, sources))
    )


def _start_again() -> None:
    # NumPy warns of the infinities that compiled code passes over in silence.
    command = [sys.executable, "-P", "-W", "ignore::RuntimeWarning", "-m", "copt.cli", *sys.argv[1:]]
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1", _MARK: "1"}
    if os.name == "posix":
        os.execve(sys.executable, command, environment)
    os._exit(subprocess.call(command, env=environment))


@contextmanager
def instead_of_compiling() -> Iterator[None]:
    """Within this, print nothing that should not be printed twice."""
    from copt.solvers.compilation import listeners

    listeners.insert(0, _start_again)
    try:
        yield
    finally:
        listeners.remove(_start_again)
