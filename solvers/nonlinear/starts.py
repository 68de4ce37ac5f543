"""Starting points: the problem's own, an earlier result, and random ones."""

import json
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from copt.problems.errors import InputError, suggestion
from copt.problems.files import read_text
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
    """The start that a result file, a result, a mapping of names or an array gives, and remarks on it."""
    path = Path(given) if isinstance(given, str | PathLike) else None
    if path:
        try:
            given = json.loads(read_text(path))
        except (ValueError, RecursionError) as error:
            cause = f"this is not JSON ({getattr(error, 'msg', 'it cannot be read')}); save a result with -o result.json"
            raise InputError(cause, path, getattr(error, "lineno", None)) from None
        if not isinstance(given, dict):
            raise InputError("a point must be a result file, or a JSON object of names and numbers", path)
    if isinstance(given, Result):
        given = {
            "status": given.status,
            "variables": given.variables,
            "multipliers": given.multipliers,
            "bound_multipliers": given.bound_multipliers,
        }
    if not isinstance(given, Mapping):
        return Start(_from_array(given, program.n)), []

    p, record = (
        program.problem,
        given if isinstance(given.get("variables"), Mapping) else {"variables": given},
    )
    x = _by_name(record["variables"], p.variable_names, path)
    missing, known = np.isnan(x), set(p.variable_names)
    if unknown := [str(name) for name in record["variables"] if name not in known]:
        # An earlier result may be of a model with more variables, but in a typed point a stranger is a slip.
        if missing.all() or record is not given:
            raise InputError(
                f"the problem has no variable {unknown[0]!r}{suggestion(unknown[0], p.variable_names)}", path
            )
    if missing.all() and program.n:
        raise InputError("the point gives no variable a value", path)
    remarks = []
    if missing.any():
        first = p.variable_names[int(missing.argmax())]
        others = f" and {missing.sum() - 1:,} more" if missing.sum() > 1 else ""
        remarks.append(
            f"The point has no value for {first}{others}, so the problem's own start is used there."
        )
    x = np.where(missing, own_start(program), x)
    if not isinstance(record.get("multipliers"), Mapping) or record.get("status") in (
        "infeasible",
        "unbounded",
    ):
        return Start(x), remarks
    z = _by_name(record.get("bound_multipliers") or {}, p.variable_names, path)
    y = _by_name(record["multipliers"], p.constraint_names, path)
    return Start(x, program.sense * np.nan_to_num(np.concatenate((z, y)))), remarks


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
