"""Starting points: the problem's own, an earlier result, and random ones."""

import json
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from copt.problems.errors import InputError, suggestion
from copt.problems.files import read_text
from copt.problems.formats.conventions import some
from copt.solvers.judge import Point
from copt.solvers.nonlinear.program import Program
from copt.solvers.nonlinear.run import Start
from copt.solvers.result import Result

SPREAD = 10.0  # without bounds, random starts lie within this many times a variable's size, or one


def own_start(program: Program) -> np.ndarray:
    start = program.problem.start
    return np.zeros(program.n) if start is None else np.where(start == start, start, 0.0)


def warm_start(point: Point, x: np.ndarray) -> Start:
    return Start(x, np.concatenate((point.z, point.y)))


def nudged(program: Program, x: np.ndarray, units: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A point within `share` of each variable's size, or of its unit."""
    return _drawn(program, x, share * np.maximum(abs(x), units), np.random.default_rng(seed))


def random_starts(program: Program, x: np.ndarray, seed: int) -> Iterator[Start]:
    """Uniform between two bounds; elsewhere around x, at distances of all sizes up to the spread."""
    random, x, p = np.random.default_rng(seed), program.within_bounds(x), program.problem
    while True:
        radius = SPREAD ** random.uniform(0, 1) * np.maximum(abs(x), 1.0)
        yield Start(_drawn(program, x, np.where(p.ub - p.lb < 1e15, 1e15, radius), random))


def _drawn(program: Program, x: np.ndarray, radius: np.ndarray, random: np.random.Generator) -> np.ndarray:
    x = program.within_bounds(x)
    return random.uniform(program.within_bounds(x - radius), program.within_bounds(x + radius))


def given_start(program: Program, given: Any) -> tuple[Start, list[str]]:
    """The start that a result file, a result, a mapping of names or an array gives, and remarks on it.

    None gives the problem's own.
    """
    if given is None:
        return Start(own_start(program)), []
    path = Path(given) if isinstance(given, str | PathLike) else None
    if path:
        given = _read(path)
    elif isinstance(given, Result):
        given = {
            key: getattr(given, key) for key in ("status", "variables", "multipliers", "bound_multipliers")
        }
    elif not isinstance(given, Mapping):
        return Start(_from_array(given, program.n)), []

    p, is_result = program.problem, isinstance(given.get("variables"), Mapping)
    values = given["variables"] if is_result else given
    x, known = _by_name(values, p.variable_names, path), set(p.variable_names)
    missing, unknown = np.flatnonzero(np.isnan(x)), [str(name) for name in values if name not in known]
    # An earlier result may be of a model with more variables, but in a typed point a stranger is a slip.
    if unknown and (len(missing) == p.n or not is_result):
        raise InputError(
            f"the problem has no variable {unknown[0]!r}{suggestion(unknown[0], p.variable_names)}", path
        )
    if p.n and len(missing) == p.n:
        raise InputError("the point gives no variable a value", path)
    remarks = []
    if len(missing):
        x[missing] = program.within_bounds(own_start(program))[missing]
        remarks.append(
            f"The point has no value for {some(p.variable_names, missing)}, so the start stands in."
        )
    if (
        not is_result
        or given.get("multipliers") is None
        or given.get("status") in ("infeasible", "unbounded")
    ):
        return Start(x), remarks
    z = _by_name(given.get("bound_multipliers") or {}, p.variable_names, path)
    y = _by_name(given["multipliers"], p.constraint_names, path)
    return Start(x, program.sense * np.nan_to_num(np.concatenate((z, y)))), remarks


def _read(path: Path) -> dict[str, Any]:
    text, advice = (
        read_text(path),
        "save a result with -o result.json, or write an object of names and numbers",
    )
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not JSON; {advice}", path, getattr(error, "lineno", None)) from None
    if not isinstance(record, dict):
        raise InputError(f"this is no point; {advice}", path)
    return record


def _from_array(given: Any, n: int) -> np.ndarray:
    try:
        x = np.array(given, float).ravel()
    except (TypeError, ValueError):
        raise InputError(
            "a point must be a result, its file, a mapping of names or an array of numbers"
        ) from None
    if len(x) != n or not np.isfinite(x).all():
        raise InputError(f"a point of this problem needs {n:,} finite number{'s' * (n != 1)}")
    return x


def _by_name(values: Any, names: Sequence[str], path: Path | None) -> np.ndarray:
    """NaN where a name has no value."""
    if not isinstance(values, Mapping):
        raise InputError("the multipliers must be a mapping of names and numbers", path)
    for name, value in values.items():
        is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
        if value is not None and not (is_number and abs(value) < 1e308):
            raise InputError(f"{name} must be a finite number, not {value!r}", path)
    return np.array([values.get(name) for name in names], float)
