"""Reads the CPLEX LP format: a linear or quadratic objective, linear constraints and bounds."""

import math
import re
import time
from bisect import bisect_right

import numpy as np

from copt.kernels import csr
from copt.problems.errors import InputError
from copt.problems.files import FilePath, read_text
from copt.problems.formats import conventions
from copt.problems.formats.conventions import as_limits, some
from copt.problems.model import Problem

_HEADER = re.compile(
    r"""\s*(?:
        (?P<minimize>min(?:imi[sz]e|imum)?) | (?P<maximize>max(?:imi[sz]e|imum)?)
        | (?P<constraints>subject\s+to(?:\s*:)?|such\s+that|s\.t\.|st\.?)
        | (?: (?P<bounds>bounds?) | (?P<integers>gen(?:erals?)?|integers?) | (?P<binaries>bin(?:ary|aries)?)
            | (?P<unsupported>semi-continuous|semis?|sos|lazy\s+constraints|user\s+cuts|general\s+constraints)
            | (?P<end>end)
        ) (?!\s*[-+*^]|\s+free\b|\s+constraints\b)
    )(?!\S|\s*[:<>=])""",
    re.IGNORECASE | re.VERBOSE,
)
_LETTER = r"[^\s+\-*^<>=:\[\]]"
# A number, a relation, a name (which may hold an index in brackets), or any other single character.
_TOKEN = re.compile(
    rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[<>]=?|=[<>=]?|(?![/.,;]){_LETTER}+"
    rf"(?:\[[^\s\[\]]*\]{_LETTER}*)*|\S"
)
_RELATIONS = {"<": "<", "<=": "<", "=<": "<", ">": ">", ">=": ">", "=>": ">", "=": "=", "==": "="}
_REVERSED = {"<": ">", ">": "<", "=": "="}
_END = "\n"  # the token that closes a section
_DIGITS = frozenset("0123456789.")
_NOT_A_NAME = _DIGITS | frozenset("+-*^<>=:[]/,;" + _END)  # by its first character
_TYPOGRAPHY = conventions.TYPOGRAPHY | str.maketrans({"≤": "<=", "≥": ">="})

Limits = tuple[float | None, float | None]


def read_lp(path: FilePath, relax: bool = False) -> Problem:
    """The problem in an LP file. Integer variables are refused unless `relax` is true."""
    began = time.perf_counter()
    text = read_text(path)
    problem = _Parser(text if text.isascii() else text.translate(_TYPOGRAPHY), path, relax).problem()
    problem.read_time = time.perf_counter() - began
    return problem


class _Parser:
    def __init__(self, text: str, path: FilePath, relax: bool) -> None:
        self.path = path
        self.relax = relax
        self.tokens: list[str] = []
        self.line_ends: list[int] = []  # the number of tokens up to the end of each line
        self.sections: list[tuple[str, int]] = []  # the kind of each, and its first token
        self.at = 0
        self.messages: list[str] = []
        self.columns: dict[str, int] = {}
        # The linear terms: the objective's, and then each constraint's.
        self.column: list[int] = []
        self.value: list[float] = []
        self.row_ends: list[int] = []
        self.products: list[tuple[int, int, float]] = []
        self.labels: dict[str, int] = {}
        self.limits: list[tuple[float, float]] = []
        self.lb: dict[int, float] = {}
        self.ub: dict[int, float] = {}
        self.integers: dict[int, bool] = {}  # whether each is binary
        self._scan(text)

    def _scan(self, text: str) -> None:
        for number, whole_line in enumerate(text.split("\n"), 1):
            line = whole_line.partition("\\")[0]
            header = _HEADER.match(line)
            kind = header.lastgroup if header else None
            is_sense = kind in ("minimize", "maximize")
            if not self.sections and line.strip() and not is_sense:
                raise InputError(
                    "a file in CPLEX LP format begins with Minimize or Maximize", self.path, number
                )
            if header and kind and not (is_sense and self.sections):
                self.tokens.append(_END)
                self.sections.append((kind, len(self.tokens)))
                line = line[header.end() :]
            self.tokens += _TOKEN.findall(line)
            self.line_ends.append(len(self.tokens))
        self.tokens += [_END, _END]
        if not self.sections:
            raise InputError("the file is empty; an LP file begins with Minimize or Maximize", self.path)
        if all(kind != "end" for kind, _ in self.sections):
            raise self._error("the file ends without End; is it cut short?", len(self.tokens) - 3)

    def _line(self, token: int) -> int:
        return bisect_right(self.line_ends, token) + 1

    def _error(self, cause: str, token: int | None = None) -> InputError:
        token = self.at if token is None else token
        return InputError(cause, self.path, self._line(token - (token > 0 and self.tokens[token] == _END)))

    def _expected(self, what: str) -> InputError:
        found = self.tokens[self.at]
        return self._error(
            f"expected {what}, not {'the end of the section' if found == _END else repr(found)}"
        )

    def _take(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def problem(self) -> Problem:
        self.at = self.sections[0][1]
        self._label()
        constant = self._terms(in_objective=True)
        if self.tokens[self.at] != _END:
            raise self._expected("+ or - (or Subject To before the constraints)")
        self.row_ends.append(len(self.column))
        self._read_sections()

        names, n, m = list(self.columns), len(self.columns), len(self.limits)
        row = np.repeat(np.arange(-1, m), np.diff(self.row_ends, prepend=0))
        column, value = np.array(self.column, np.int64), np.array(self.value)
        q = np.bincount(column[row < 0], value[row < 0], n).astype(float)
        A = csr.from_triplets(row[row >= 0], column[row >= 0], value[row >= 0], (m, n))
        i, j, product = np.array(self.products).reshape(-1, 3).T
        P = csr.from_triplets(np.append(i, j), np.append(j, i), np.append(product, product) / 2, (n, n))
        if not all(np.isfinite(part).all() for part in (q, A.data, P.data, constant)):
            raise InputError("a sum of coefficients is too large to hold", self.path)
        lower, upper = as_limits(np.array(self.limits).reshape(-1, 2).T.copy())
        lb, ub = self._variable_bounds(names)
        maximize = self.sections[0][0] == "maximize"
        return Problem(
            P,
            q,
            A,
            lower,
            upper,
            lb,
            ub,
            names,
            self._row_names(),
            constant,
            maximize,
            messages=self.messages,
        )

    def _read_sections(self) -> None:
        for kind, start in self.sections[1:]:
            self.at = start
            if kind == "end":
                if any(token != _END for token in self.tokens[start:]):
                    raise self._error("there is more text after End", start - 1)
                break
            while self.tokens[self.at] != _END:
                if kind == "constraints":
                    self._constraint()
                elif kind == "bounds":
                    self._bound()
                elif kind == "unsupported":
                    raise self._error("this section's kind of constraint or variable is not supported")
                else:
                    self._integer(binary=kind == "binaries")
        used = set(self.column).union(*(product[:2] for product in self.products))
        if len(idle := np.setdiff1d(np.arange(len(self.columns)), list(used))):
            names = some(list(self.columns), idle)
            self.messages.append(
                f"Neither the objective nor a constraint uses {names}; is that a misspelling?"
            )

    def _label(self) -> str | None:
        if self.tokens[self.at + 1] != ":":
            return None
        self.at += 2
        return self.tokens[self.at - 2]

    def _sign(self) -> float:
        sign = 1.0
        while (token := self.tokens[self.at]) in ("+", "-"):
            sign = -sign if token == "-" else sign
            self.at += 1
        return sign

    def _magnitude(self) -> float | None:
        """The number that comes next, if one does."""
        token = self.tokens[self.at]
        if token[0] not in _DIGITS or token == ".":
            return None
        if math.isinf(number := float(token)):
            raise self._error(f"the number {token} is too large")
        self.at += 1
        return number

    def _variable(self) -> int:
        name = self.tokens[self.at]
        column = self.columns.get(name)
        if column is None:
            if name[0] in _NOT_A_NAME or name.lower() in ("nan", "inf", "infinity"):
                raise self._expected("a variable")
            column = self.columns[name] = len(self.columns)
        self.at += 1
        return column

    def _terms(self, in_objective: bool = False) -> float:
        """Reads a sum, keeps its terms, and returns its constant."""
        constant, tokens = 0.0, self.tokens
        more = tokens[self.at] != _END and tokens[self.at] not in _RELATIONS
        while more:
            sign, number = self._sign(), self._magnitude()
            if number is not None and tokens[self.at][0] in _NOT_A_NAME:
                constant += sign * number
            elif tokens[self.at] != "[":
                self.column.append(self._variable())
                self.value.append(sign if number is None else sign * number)
            elif in_objective:
                self._quadratic(sign)
            else:
                raise self._error("quadratic constraints are not supported in LP files; use a problem file")
            more = tokens[self.at] in ("+", "-")
        return constant

    def _quadratic(self, factor: float) -> None:
        """Reads `[ 2 x ^ 2 + 3 x * y ] / 2`."""
        self.at += 1
        while not self._take("]"):
            sign, number, first = self._sign(), self._magnitude(), self._variable()
            if self._take("*"):
                second = self._variable()
            elif self._take("^") and self._take("2"):
                second = first
            else:
                raise self._expected("^ 2 or * and a variable")
            self.products.append((first, second, factor * sign * (1.0 if number is None else number)))
            if self.tokens[self.at] not in ("+", "-", "]"):
                raise self._expected("+, - or ]")
        if not (self._take("/") and self._magnitude() == 2):
            raise self._error("the quadratic part of an objective must be written [ ... ] / 2", self.at - 1)

    def _limit(self) -> float | None:
        """The signed number or infinity that comes next, if one does."""
        start, sign = self.at, self._sign()
        if self.tokens[self.at].lower() in ("inf", "infinity"):
            self.at += 1
            return sign * math.inf
        number = self._magnitude()
        self.at = start if number is None else self.at
        return None if number is None else sign * number

    def _left_side(self) -> list[tuple[str, float]]:
        """The `3 <=` of `3 <= x`, as x's relation to 3; nothing if the line does not begin so."""
        start, limit = self.at, self._limit()
        if limit is not None and self.tokens[self.at] in _RELATIONS:
            self.at += 1
            return [(_REVERSED[_RELATIONS[self.tokens[self.at - 1]]], limit)]
        self.at = start
        return []

    def _limits(self, sides: list[tuple[str, float]]) -> Limits:
        """Reads the right side, which may be missing if `sides` holds a left one."""
        if self.tokens[self.at] in _RELATIONS:
            relation = _RELATIONS[self.tokens[self.at]]
            self.at += 1
            if (limit := self._limit()) is None:
                raise self._expected("a number (variables belong on the left side)")
            sides = [*sides, (relation, limit)]
        elif not sides:
            raise self._expected("+, -, <=, >= or =")
        if len(sides) == 2 and {relation for relation, _ in sides} != {"<", ">"}:
            raise self._error("two limits must be written as low <= ... <= high", self.at - 1)
        lower = next((limit for relation, limit in sides if relation != "<"), None)
        upper = next((limit for relation, limit in sides if relation != ">"), None)
        if (lower or 0) >= conventions.INFINITY or (upper or 0) <= -conventions.INFINITY:
            raise self._error("nothing can meet this infinite limit (1e20 or more)", self.at - 1)
        return lower, upper

    def _constraint(self) -> None:
        label = self._label()
        if label in self.labels:
            raise self._error(f"there is already a constraint named {label!r}", self.at - 1)
        if label is not None:
            self.labels[label] = len(self.limits)
        left, constant = self._left_side(), self._terms()
        if left and len(self.column) == self.row_ends[-1] and self.tokens[self.at] not in _RELATIONS:
            raise self._error("this constraint has no variable", self.at - 1)
        lower, upper = self._limits(left)
        same_line = self._line(self.at) == self._line(self.at - 1)
        if same_line and self.tokens[self.at] != _END and self.tokens[self.at + 1] != ":":
            raise self._expected("the end of the line (the right side is one number, with a decimal point)")
        self.limits.append(
            (
                -math.inf if lower is None else lower - constant,
                math.inf if upper is None else upper - constant,
            )
        )
        self.row_ends.append(len(self.column))

    def _bound(self) -> None:
        left, column = self._left_side(), self._variable()
        if not left and self.tokens[self.at].lower() == "free":
            self.at += 1
            limits: Limits = -math.inf, math.inf
        else:
            limits = self._limits(left)
        for bounds, limit in zip((self.lb, self.ub), limits, strict=True):
            if limit is not None:
                bounds[column] = limit

    def _integer(self, binary: bool) -> None:
        start, column = self.at, self._variable()
        if not self.relax:
            names = self.tokens[start : self.tokens.index(_END, start)]
            raise self._error(conventions.integer_refusal(names, np.arange(len(names))), start)
        self.integers[column] = binary or self.integers.get(column, False)

    def _variable_bounds(self, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        lb, ub = np.zeros(len(names)), np.full(len(names), np.inf)
        lb[list(self.lb)], ub[list(self.ub)] = list(self.lb.values()), list(self.ub.values())
        binary = [column for column, is_binary in self.integers.items() if is_binary]
        lb[binary], ub[binary] = np.maximum(lb[binary], 0), np.minimum(ub[binary], 1)
        if self.integers:
            self.messages.append(conventions.relaxation_note(names, np.array(list(self.integers))))
        if len(negative := np.setdiff1d(np.flatnonzero(ub < 0), list(self.lb))):
            self.messages.append(conventions.negative_upper_note(names, negative))
        return as_limits(lb), as_limits(ub)

    def _row_names(self) -> list[str]:
        """A constraint with no label is named by its position: c1, c2, ..."""
        given = {row: label for label, row in self.labels.items()}
        names = []
        for row in range(len(self.limits)):
            name = given.get(row, f"c{row + 1}")
            while row not in given and name in self.labels:
                name += "_"
            names.append(name)
        return names
