"""Constrained optimization and support vector machines on compiled kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from copt.diagnostics import check, compare
    from copt.problems.errors import InputError
    from copt.problems.load import load
    from copt.problems.model import Problem
    from copt.programs import solve, solve_qp
    from copt.solvers.result import Result

__version__ = "0.1.0"
__all__ = ["InputError", "Problem", "Result", "check", "compare", "load", "solve", "solve_qp"]

# Names are imported on first use, so that `copt --help` loads neither NumPy nor Numba.
_HOMES = {
    "InputError": "copt.problems.errors",
    "Problem": "copt.problems.model",
    "Result": "copt.solvers.result",
    "check": "copt.diagnostics",
    "compare": "copt.diagnostics",
    "load": "copt.problems.load",
    "solve": "copt.programs",
    "solve_qp": "copt.programs",
}


def __getattr__(name: str) -> Any:
    if name == "svm":
        return import_module("copt.svm")
    if name not in _HOMES:
        raise AttributeError(f"module 'copt' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value
