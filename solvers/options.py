"""The options of a solve, shared by the Python API, the command line and a file's `options:`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from copt.problems.errors import InputError, suggestion

METHODS = ("auto", "interior-point", "barrier", "augmented-lagrangian", "penalty", "exact-penalty", "newton")


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    tol: float = 1e-8
    max_iter: int | None = None  # None: the method's own limit
    time_limit: float | None = None  # seconds, not counting compilation
    threads: int | None = None  # None: every core
    polish: bool = True
    ranges: bool = False  # of a linear program's right-hand sides and costs
    trace: bool | None = None  # keep each iterate's point and multipliers; None: for small problems
    start: Any = None  # the path of a result file, a result, a mapping of names or an array
    multistart: int | None = None  # how many starting points to try
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        require_number("tol", self.tol, above=0, below=1)
        if self.time_limit is not None:
            require_number("time_limit", self.time_limit, at_least=0)
        if self.max_iter is not None:
            require_number("max_iter", self.max_iter, at_least=0, whole=True)
        if self.threads is not None:
            require_number("threads", self.threads, at_least=1, whole=True)
        if self.multistart is not None:
            require_number("multistart", self.multistart, at_least=1, whole=True)
        if self.seed or type(self.seed) is not int:
            require_number("seed", self.seed, at_least=0, whole=True)
        if (
            self.polish not in (True, False)
            or self.ranges not in (True, False)
            or self.trace not in (True, False, None)
        ):
            raise InputError("polish, ranges and trace must be true or false")


NAMES = tuple(option.name for option in fields(Options))


def options_from(given: Mapping[str, Any]) -> Options:
    for name in given:
        if name not in NAMES:
            raise InputError(f"unknown option {name!r}{suggestion(name, NAMES)}")
    return Options(**given)


def require_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    whole: bool = False,
) -> None:
    """Raises `InputError` unless the option `name` is a number in the range given."""
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, Integral if whole else Real) or math.isnan(number):
        raise InputError(f"{name} must be a {'whole ' if whole else ''}number, not {value!r}")
    if above is not None and number <= above:
        raise InputError(f"{name} must be above {above:g}, not {value}")
    if at_least is not None and number < at_least:
        raise InputError(f"{name} must be at least {at_least:g}, not {value}")
    if below is not None and number >= below:
        raise InputError(f"{name} must be below {below:g}, not {value}")
