"""Writes a linear or quadratic program in free MPS format, with every digit of its numbers."""

import gzip
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from copt.kernels.csr import row_of_entries
from copt.problems.errors import InputError
from copt.problems.files import FilePath, atomic_write
from copt.problems.formats.conventions import INFINITY, some
from copt.problems.model import Problem

_LONGEST_NAME = 240  # bytes; other readers stop at 255
_UNFIT = re.compile(r"[\s\x00-\x1f\x7f-\x9f]|^[$']|^$")  # blanks, and what would begin a remark or a marker


def write_mps(problem: Problem, path: FilePath) -> list[str]:
    """Writes `path`, compressed if its name ends in `.gz`. Returns messages on what had to change."""
    if problem.nonlinear is not None:
        raise InputError(
            "MPS holds only linear constraints and a quadratic objective; write an .nl file", path
        )
    if len(crossed := np.flatnonzero(problem.lower > problem.upper)):
        names = some(problem.constraint_names, crossed)
        raise InputError(f"MPS cannot hold a constraint whose lower limit is above its upper ({names})", path)
    columns = _fit_names(problem.variable_names)
    *rows, objective = _fit_names([*problem.constraint_names, "objective"])
    data = "".join(_lines(problem, columns, rows, objective)).encode()
    with atomic_write(path) as stream:
        stream.write(gzip.compress(data, 6, mtime=0) if str(path).lower().endswith(".gz") else data)

    messages = []
    renamed = zip([*problem.variable_names, *problem.constraint_names], columns + rows, strict=True)
    if change := next((f"{old!r} is now {new}" for old, new in renamed if old != new), None):
        messages.append(f"Names were changed to suit the format; for example, {change}.")
    limits = np.abs(np.concatenate([problem.lower, problem.upper, problem.lb, problem.ub]))
    if ((limits >= INFINITY) & np.isfinite(limits)).any():
        messages.append("Readers of MPS will take the limits of 1e20 or more for infinite.")
    return messages


def _fit_names(names: Sequence[str]) -> list[str]:
    fitted: dict[str, None] = {}
    for number, name in enumerate(names):
        name = _UNFIT.sub("_", name).encode()[:_LONGEST_NAME].decode(errors="ignore")
        while name in fitted:
            name += f"_{number}"
        fitted[name] = None
    return list(fitted)


def _row_form(lower: float, upper: float) -> tuple[str, float, float]:
    """A row's type, right-hand side and range. Giving the limit of smaller size rounds the other least."""
    if lower == upper:
        return "E", lower, math.inf
    if abs(lower) < abs(upper):
        return "G", lower, upper - lower
    return "L", 1e30 if upper == math.inf else upper, upper - lower


def _lines(p: Problem, columns: list[str], rows: list[str], objective: str) -> Iterator[str]:
    yield f"NAME {_fit_names([p.name or 'problem'])[0]}\n"
    if p.maximize:
        yield "OBJSENSE\n    MAX\n"
    forms = list(zip(rows, map(_row_form, p.lower.tolist(), p.upper.tolist()), strict=True))
    yield f"ROWS\n N  {objective}\n"
    yield from (f" {kind}  {name}\n" for name, (kind, _, _) in forms)

    yield "COLUMNS\n"
    # A column that is in no row is declared by its cost, even if that is 0.
    costs = np.flatnonzero((p.q != 0) | (np.bincount(p.A.indices, minlength=p.n) == 0))
    column = np.append(costs, p.A.indices)
    order = np.argsort(column, kind="stable")
    entries = (
        column,
        np.append(np.full(len(costs), p.m), row_of_entries(p.A)),
        np.append(p.q[costs], p.A.data),
    )
    names = [*rows, objective]
    for j, i, value in zip(*(part[order].tolist() for part in entries), strict=True):
        yield f"    {columns[j]}  {names[i]}  {value!r}\n"

    yield "RHS\n"
    if p.constant:
        yield f"    RHS  {objective}  {-float(p.constant)!r}\n"
    yield from (f"    RHS  {name}  {rhs!r}\n" for name, (_, rhs, _) in forms if rhs)
    if ranges := [f"    RNG  {name}  {width!r}\n" for name, (_, _, width) in forms if width < math.inf]:
        yield from ["RANGES\n", *ranges]
    yield "BOUNDS\n"
    for name, lb, ub in zip(columns, p.lb.tolist(), p.ub.tolist(), strict=True):
        yield from _bound_lines(name, lb, ub)

    if len(p.P.data):
        yield "QUADOBJ\n"
        for j, i, value in zip(
            row_of_entries(p.P).tolist(), p.P.indices.tolist(), p.P.data.tolist(), strict=True
        ):
            if i >= j:
                yield f"    {columns[j]}  {columns[i]}  {value!r}\n"
    yield "ENDATA\n"


def _bound_lines(name: str, lb: float, ub: float) -> Iterator[str]:
    if lb == ub:
        yield f" FX BND  {name}  {lb!r}\n"
        return
    if lb == -math.inf:
        yield f" {'FR' if ub == math.inf else 'MI'} BND  {name}\n"
    elif lb != 0 or ub < 0:  # readers disagree on a negative upper bound that stands alone
        yield f" LO BND  {name}  {lb!r}\n"
    if ub < math.inf:
        yield f" UP BND  {name}  {ub!r}\n"
