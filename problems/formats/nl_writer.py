"""Writes a problem as a text .nl file. Variables and constraints keep their order."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from copt.kernels.nl import scan as nl
from copt.kernels.nl.lower import FUNCTIONS
from copt.kernels.tape import operations as op
from copt.kernels.tape.evaluate import Tape
from copt.problems.model import Problem
from copt.problems.tape import tape_of

# The text before the first argument of each operation, before the second if it has one, and after them.
_SPELLING: dict[int, tuple[str, str | None, str]] = {
    **{operation: (f"o{code}\n", None, "") for code, operation in FUNCTIONS.items()},
    op.MULTIPLY: (f"o{nl.TIMES}\n", "", ""),
    op.SQUARE: (f"o{nl.POWER}\n", None, "n2\n"),
    op.DIVIDE: (f"o{nl.DIVIDE}\n", "", ""),
    op.POWER: (f"o{nl.POWER}\n", "", ""),
    op.GENERAL_POWER: (f"o{nl.POWER}\n", "", ""),
    op.ATAN2: (f"o{nl.ATAN2}\n", "", ""),
    op.MAX: (f"o{nl.MAX}\n2\n", "", ""),
    op.GATE: (f"o{nl.IF}\no{nl.NE}\nn0\n", "", "n0\n"),  # its condition comes first
    op.POSITIVE: (f"o{nl.IF}\no{nl.LT}\nn0\n", None, "n1\nn0\n"),
    op.NONZERO: (f"o{nl.IF}\no{nl.NE}\nn0\n", None, "n1\nn0\n"),
}


def write_nl(problem: Problem, stream: BinaryIO) -> None:
    """The format holds no names."""
    stream.write("".join(_lines(problem, tape_of(problem))).encode())


class _Expressions:
    """The forms of a tape in prefix notation. A term that is used more than once is a defined variable."""

    def __init__(self, tape: Tape) -> None:
        self._n = n = len(tape.row)
        self._start, self._term_start = tape.form_start.tolist(), tape.term_start.tolist()
        self._column, self._coefficient = tape.form_column.tolist(), tape.coefficient.tolist()
        self._offset, self._operation = tape.offset.tolist(), tape.operation.tolist()
        self.shared = np.flatnonzero(np.bincount(tape.form_column, minlength=len(tape.w))[n:] > 1).tolist()
        self._number = {n + term: n + place for place, term in enumerate(self.shared)}

    def row(self, form: int) -> Iterator[str]:
        """An output, without its linear part."""
        return self._unfold(self._sum(form, self._term_start[form]))

    def term(self, term: int) -> Iterator[str]:
        return self._unfold(self._call(term))

    def _unfold(self, parts: list[str | int]) -> Iterator[str]:
        """A part is a text, or the number of a form. There is no recursion, as terms may nest to any depth."""
        stack = parts[::-1]
        while stack:
            part = stack.pop()
            if isinstance(part, str):
                yield part
            else:
                stack += self._sum(part, self._start[part])[::-1]

    def _sum(self, form: int, first: int) -> list[str | int]:
        entries = range(first, self._start[form + 1])
        has_constant = self._offset[form] != 0 or not entries
        count = len(entries) + has_constant
        parts: list[str | int] = [
            "" if count == 1 else f"o{nl.PLUS}\n" if count == 2 else f"o{nl.SUM}\n{count}\n"
        ]
        for p in entries:
            column, coefficient = self._column[p], self._coefficient[p]
            if coefficient != 1:
                parts.append(f"o{nl.TIMES}\nn{coefficient!r}\n")
            if column < self._n or column in self._number:
                parts.append(f"v{self._number.get(column, column)}\n")
            else:
                parts += self._call(column - self._n)
        return parts + [f"n{self._offset[form]!r}\n"] * has_constant

    def _call(self, term: int) -> list[str | int]:
        before, between, after = _SPELLING[self._operation[term]]
        first = 2 * term + (self._operation[term] == op.GATE)
        return [before, first, after] if between is None else [before, first, first ^ 1, after]


def _lines(problem: Problem, tape: Tape) -> Iterator[str]:
    n, m, first = problem.n, problem.m, 2 * len(tape.operation)
    expressions = _Expressions(tape)
    start = tape.gradient_start[first:]
    yield from _header(problem, tape, len(expressions.shared))
    for place, term in enumerate(expressions.shared):
        yield f"V{n + place} 0 0\n"
        yield from expressions.term(term)
    for i in range(m + 1):
        yield f"C{i}\n" if i < m else f"O0 {int(problem.maximize)}\n"
        yield from expressions.row(first + i)
    if problem.start is not None:
        given = np.flatnonzero(~np.isnan(problem.start))
        yield f"x{len(given)}\n"
        yield from map("{} {!r}\n".format, given.tolist(), problem.start[given].tolist())
    if m:
        yield "r\n"
        yield from map(_limits, problem.lower.tolist(), problem.upper.tolist())
    yield "b\n"
    yield from map(_limits, problem.lb.tolist(), problem.ub.tolist())
    yield f"k{n - 1}\n"
    counts = np.bincount(tape.gradient_column[start[0] : start[m]], minlength=n)
    yield from map("{}\n".format, np.cumsum(counts)[:-1].tolist())

    # Each row lists every variable that it depends on, with the coefficient of its linear part.
    pattern, start = tape.gradient_column.tolist(), start.tolist()
    columns, coefficients = tape.form_column.tolist(), tape.coefficient.tolist()
    for i in range(m + 1):
        if start[i + 1] > start[i]:
            own = slice(tape.form_start[first + i], tape.term_start[first + i])
            linear = dict(zip(columns[own], coefficients[own], strict=True))
            yield f"{f'J{i}' if i < m else 'G0'} {start[i + 1] - start[i]}\n"
            yield from (f"{j} {linear.get(j, 0)!r}\n" for j in pattern[start[i] : start[i + 1]])


def _header(problem: Problem, tape: Tape, defined: int) -> Iterator[str]:
    """Nonlinear variables and constraints must come first. Counting all as nonlinear spares reordering them."""
    n, m, first = problem.n, problem.m, 2 * len(tape.operation)
    rows = tape.nested[tape.nested >= first] - first
    last_row, in_objective = int(rows[rows < m].max(initial=-1)), int(m in rows)
    nonlinear = n * bool(last_row >= 0), n * in_objective
    equal = problem.lower == problem.upper
    ranges = np.count_nonzero(np.isfinite(problem.lower) & np.isfinite(problem.upper) & ~equal)
    start = tape.gradient_start[first:]
    shared = [0, 0, 0]
    shared[0 if all(nonlinear) else 1 if nonlinear[0] else 2] = defined
    yield "g3 1 1 0\t# written by copt\n"
    for counts, meaning in [
        (
            (n, m, 1, ranges, np.count_nonzero(equal)),
            "variables, constraints, objectives, ranges, equalities",
        ),
        ((last_row + 1, in_objective), "nonlinear constraints, objectives"),
        ((0, 0), "network constraints"),
        ((*nonlinear, min(nonlinear)), "nonlinear variables in constraints, objectives, both"),
        ((0, 0, 0, 1), "network variables, functions, arithmetic, flags"),
        ((0, 0, 0, 0, 0), "discrete variables"),
        ((start[m] - start[0], start[m + 1] - start[m]), "nonzeros in the Jacobian, the gradient"),
        ((0, 0), "longest names"),
        ((*shared, 0, 0), "defined variables"),
    ]:
        yield f" {' '.join(map(str, counts))}\t# {meaning}\n"


def _limits(lower: float, upper: float) -> str:
    if lower == upper:
        return f"4 {lower!r}\n"
    if lower == -np.inf:
        return "3\n" if upper == np.inf else f"1 {upper!r}\n"
    return f"2 {lower!r}\n" if upper == np.inf else f"0 {lower!r} {upper!r}\n"
