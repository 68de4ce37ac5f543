"""Reads MPS and QPS files, in fixed and free format. Where readers disagree, this one follows HiGHS."""

import re
import time

import numpy as np

from copt.kernels import csr
from copt.problems.errors import InputError, suggestion
from copt.problems.files import FilePath, read_text
from copt.problems.formats import conventions
from copt.problems.formats.conventions import as_limits, some
from copt.problems.formats.fields import Fields, Lines
from copt.problems.model import Problem

_SECTIONS = ("ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "QUADOBJ", "QMATRIX", "ENDATA")
_SECTIONS_WITH_VALUE = ("NAME", "OBJSENSE", "OBJNAME", "QSECTION")
_UNSUPPORTED = {
    "QCMATRIX": "quadratic constraints",
    "CSECTION": "cones",
    "SOS": "special ordered sets",
    "INDICATORS": "indicator constraints",
    "GENCONS": "general constraints",
    "PWLOBJ": "piecewise linear objectives",
    "LAZYCONS": "lazy constraints",
    "USERCUTS": "user cuts",
}
_FIXED_NAME_COLUMNS = ((4, 12), (14, 22), (39, 47))
_GIVEN = np.nan
# What each type of bound makes of the lower and the upper bound; None leaves it alone.
_BOUND_TYPES = {
    b"LO": (_GIVEN, None),
    b"UP": (None, _GIVEN),
    b"FX": (_GIVEN, _GIVEN),
    b"FR": (-np.inf, np.inf),
    b"MI": (-np.inf, None),
    b"PL": (None, np.inf),
    b"BV": (0.0, 1.0),
    b"LI": (_GIVEN, None),
    b"UI": (None, _GIVEN),
}
_NO_LINES = Lines(np.zeros(0, np.int64), np.zeros(0, np.int64))


def read_mps(path: FilePath, relax: bool = False) -> Problem:
    """The problem in an MPS or QPS file. Integer variables are refused unless `relax` is true."""
    began = time.perf_counter()
    text = read_text(path)
    data = (text if text.isascii() else text.translate(conventions.TYPOGRAPHY)).encode()
    try:
        problem = _Reader(Fields(data, path), relax).problem()
    except InputError as as_free:
        # Only fixed format allows blanks inside names. Otherwise a fixed file is also a free one.
        try:
            problem = _Reader(Fields(data, path, _FIXED_NAME_COLUMNS), relax).problem()
        except InputError as as_fixed:
            raise max(as_free, as_fixed, key=lambda error: error.line or 0) from None
    if re.match(r"\*SENSE:Max", text) and not problem.maximize:
        problem.messages.append(
            "The first line is a comment that says to maximize. As in HiGHS, it is ignored and the objective "
            "is minimized; to maximize, add the line OBJSENSE MAX before ROWS."
        )
    problem.read_time = time.perf_counter() - began
    return problem


def _repeats(keys: np.ndarray) -> np.ndarray:
    """Which keys have occurred before."""
    again = np.ones(len(keys), bool)
    again[np.unique(keys, return_index=True)[1]] = False
    return again


def _decoded(names: dict[bytes, int]) -> list[str]:
    return b"\n".join(names).decode().split("\n") if names else []


class _Reader:
    """Rows are numbered as in ROWS, those of type N included, until `problem` picks out the constraints."""

    def __init__(self, fields: Fields, relax: bool) -> None:
        self.fields = fields
        self.relax = relax
        self.messages: list[str] = []
        self.sections: dict[str, Lines] = {}
        self.values: dict[str, list[int]] = {}  # the fields that follow a header such as NAME
        self.rows: dict[bytes, int] = {}
        self.columns: dict[bytes, int] = {}
        self._split_sections()

    def problem(self) -> Problem:
        maximize = self._maximize()
        kinds = self._row_kinds()
        objective = self._objective_row(kinds)
        row, column, value, places, marked = self._coefficients()
        P = self._hessian()
        names = _decoded(self.columns)
        rhs = self._row_values("RHS")
        lower, upper = self._row_limits(kinds, as_limits(np.nan_to_num(rhs)), self._row_values("RANGES"))
        lb, ub = self._bounds(names, marked)

        constraint = kinds != b"N"
        kept, cost = constraint[row] & (value != 0), row == objective
        shape = int(constraint.sum()), len(names)
        A = csr.from_triplets((np.cumsum(constraint) - 1)[row[kept]], column[kept], value[kept], shape)
        if len(A.data) < kept.sum() or _repeats(column[cost]).any():
            cause = "this column already has a coefficient in row {!r}; give their sum once".format
            self.fields.refuse(_repeats(row * len(names) + column), places, cause)
        q = np.zeros(len(names))
        q[column[cost]] = value[cost]
        constant = 0.0 if objective < 0 or np.isnan(rhs[objective]) else 0.0 - float(rhs[objective])
        if not np.isfinite(constant):
            raise InputError("the objective's entry in RHS is infinite", self.fields.path)

        row_names = _decoded(self.rows)
        if len(free := np.setdiff1d(np.flatnonzero(~constraint), [objective])):
            self.messages.append(
                f"The objective is {row_names[objective]}. Other rows of type N are left out: "
                f"{some(row_names, free)}."
            )
        constraint_names = [row_names[i] for i in np.flatnonzero(constraint).tolist()]
        name = " ".join(map(self.fields.word, self.values.get("NAME", [])))
        arrays = P, q, A, lower[constraint], upper[constraint], lb, ub
        return Problem(
            *arrays, names, constraint_names, constant, maximize, name=name, messages=self.messages
        )

    def _split_sections(self) -> None:
        fields, lines = self.fields, self.fields.lines
        if not len(lines.first):
            raise InputError("the file is empty; an MPS file has ROWS, COLUMNS and ENDATA", fields.path)
        # A header stands alone, but for those with a value. Indentation decides nothing.
        candidate = lines.width == 1
        candidate[0] = True
        pairs = np.flatnonzero(lines.width == 2)
        with_value = np.array([*_SECTIONS_WITH_VALUE, *_UNSUPPORTED], "S")
        candidate[pairs] |= np.isin(fields.keywords(lines.first[pairs]), with_value)
        known = [*_SECTIONS, *_SECTIONS_WITH_VALUE]
        section, begin = "", 0
        for line in np.flatnonzero(candidate).tolist():
            first, width = int(lines.first[line]), int(lines.width[line])
            header = fields.word(first).upper()
            if header in _UNSUPPORTED:
                raise fields.error(f"{_UNSUPPORTED[header]} ({header}) are not supported in MPS files", first)
            if header not in known and section in ("OBJSENSE", "OBJNAME") and not self.values[section]:
                self.values[section], begin = [first], begin + 1
                continue
            if header not in known or (width > 1 and header in _SECTIONS):
                word = fields.word(first)[:40]
                raise fields.error(f"expected an MPS section, not {word!r}{suggestion(word, known)}", first)
            if header in self.values:
                raise fields.error(f"there is a second {header} section", first)
            if section in ("NAME", "OBJSENSE", "OBJNAME") and begin < line:
                raise fields.error("expected a section such as ROWS", int(lines.first[begin]))
            self.sections[section] = lines[begin:line]
            self.values[header] = list(range(first + 1, first + width))
            section, begin = header, line + 1
            if header == "ENDATA":
                break
        else:
            raise fields.error("the file ends without ENDATA; is it cut short?", int(lines.first[-1]))
        for required in ("ROWS", "COLUMNS"):
            if required not in self.sections:
                raise fields.error(f"there is no {required} section before ENDATA", first)
        if begin < len(lines.first):
            number = fields.line_number(int(lines.first[begin]))
            self.messages.append(f"The text after ENDATA, from line {number}, is not read.")

    def _lines(self, section: str, widths: tuple[int, ...], form: str) -> Lines:
        lines = self.sections.get(section, _NO_LINES)
        self.fields.refuse(~np.isin(lines.width, widths), lines.first, f"a line of {section} must be: {form}")
        return lines

    def _maximize(self) -> bool:
        for field in self.values.get("OBJSENSE", []):
            sense = self.fields.word(field)
            if not re.fullmatch("(MAX|MIN)(IMI[SZ]E)?", sense.upper()):
                raise self.fields.error(f"OBJSENSE must be MAX or MIN, not {sense!r}", field)
            return sense.upper().startswith("MAX")
        return False

    def _row_kinds(self) -> np.ndarray:
        fields, first = self.fields, self._lines("ROWS", (2,), "type name").first
        kinds = fields.keywords(first)
        unknown = ~np.isin(kinds, [b"N", b"L", b"G", b"E"])
        fields.refuse(unknown, first, "the type of a row is N, L, G or E, not {!r}".format)
        again = fields.declare(first + 1, self.rows) != np.arange(len(first))
        fields.refuse(again, first + 1, "there is already a row named {!r}".format)
        return kinds

    def _row_positions(self, names: np.ndarray) -> np.ndarray:
        return self.fields.positions(names, self.rows, "in ROWS")

    def _objective_row(self, kinds: np.ndarray) -> int:
        """The row that OBJNAME names, or else the first of type N; -1 if there is none."""
        named = np.array(self.values.get("OBJNAME", []), np.int64)
        chosen = self._row_positions(named)
        self.fields.refuse(kinds[chosen] != b"N", named, "the objective {!r} must be of type N".format)
        objective = int(np.concatenate([chosen, np.flatnonzero(kinds == b"N")[:1], [-1]])[0])
        named = np.array(self.values.get("QSECTION", []), np.int64)
        cause = "quadratic constraints (QSECTION {}) are not supported in MPS files".format
        self.fields.refuse(self._row_positions(named) != objective, named, cause)
        return objective

    def _finite(self, numbers: np.ndarray) -> np.ndarray:
        values = self.fields.numbers(numbers)
        self.fields.refuse(np.isinf(values), numbers, "a coefficient must be finite, not {}".format)
        return values

    @staticmethod
    def _pairs(lines: Lines) -> tuple[np.ndarray, np.ndarray]:
        """The line and the first field of each (row, value) pair. One or two pairs end each line."""
        line = np.repeat(np.arange(len(lines.first)), lines.width // 2)
        second = np.diff(line, prepend=-1) == 0
        return line, (lines.first + lines.width % 2)[line] + 2 * second

    def _coefficients(self) -> tuple[np.ndarray, ...]:
        """Each entry's row, column, value and field; and (column, field) of those marked as integer."""
        fields = self.fields
        lines = self._lines("COLUMNS", (3, 5), "column row value [row value]")
        short = np.flatnonzero(lines.width == 3)
        markers = short[fields.keywords(lines.first[short] + 1) == b"'MARKER'"]
        marks = fields.keywords(lines.first[markers] + 2)
        unknown = ~np.isin(marks, [b"'INTORG'", b"'INTEND'"])
        fields.refuse(unknown, lines.first[markers] + 2, "the marker {} is not supported".format)
        entries = np.delete(np.arange(len(lines.first)), markers)
        integer = np.append(False, marks == b"'INTORG'")[np.searchsorted(markers, entries)]
        lines = lines[entries]
        column = fields.declare(lines.first, self.columns)
        line, places = self._pairs(lines)
        marked = np.array([column[integer], lines.first[integer]])
        return self._row_positions(places), column[line], self._finite(places + 1), places, marked

    def _row_values(self, section: str) -> np.ndarray:
        """The value that RHS or RANGES gives to each row, or NaN."""
        _, places = self._pairs(self._lines(section, (2, 3, 4, 5), "[set] row value [row value]"))
        row, value = self._row_positions(places), self.fields.numbers(places + 1)
        again = _repeats(row)
        self._note_repeats(section, places[again])
        values = np.full(len(self.rows), np.nan)
        values[row[~again]] = value[~again]
        return values

    def _note_repeats(self, section: str, names: np.ndarray) -> None:
        if len(names):
            where = f"{self.fields.word(names[0])} (line {self.fields.line_number(names[0])})"
            others = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
            self.messages.append(
                f"{section} repeats a value for {where}{others}. As in HiGHS, the first holds."
            )

    def _row_limits(self, kinds: np.ndarray, rhs: np.ndarray, ranges: np.ndarray) -> tuple[np.ndarray, ...]:
        lower = np.where(kinds == b"L", -np.inf, rhs)
        upper = np.where(kinds == b"G", np.inf, rhs)
        ranged, width = ~np.isnan(ranges) & np.isfinite(rhs), np.abs(as_limits(ranges))
        down = ranged & ((kinds == b"L") | ((kinds == b"E") & (ranges < 0)))
        up = ranged & ~down
        lower[down] = rhs[down] - width[down]
        upper[up] = rhs[up] + width[up]
        impossible = (kinds != b"N") & ((lower == np.inf) | (upper == -np.inf))
        cause = "row {!r} has an infinite right-hand side (1e20 or more) that nothing can meet".format
        self.fields.refuse(impossible, self.sections["ROWS"].first + 1, cause)
        return lower, upper

    def _bounds(self, names: list[str], marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fields, form = self.fields, "type [set] column [value]"
        bound_lines = self._lines("BOUNDS", (2, 3, 4), form)
        first, width = bound_lines.first, bound_lines.width
        types = fields.keywords(first)
        fields.refuse(types == b"SC", first, "semi-continuous variables (SC) are not supported")
        cause = f"the type of a bound is one of {b' '.join(_BOUND_TYPES).decode()}, not {{!r}}".format
        fields.refuse(~np.isin(types, list(_BOUND_TYPES)), first, cause)
        valued = np.isin(types, [kind for kind, sides in _BOUND_TYPES.items() if _GIVEN in sides])
        fields.refuse(valued & (width == 2), first, f"a line of BOUNDS must be: {form}")
        places = first + np.minimum(width - 1 - valued, 2)
        # "BV x 1" has a needless value and no set, where "BV set x" has a set.
        for line in np.flatnonzero(~valued & (width == 3)).tolist():
            last, before = (fields.word(places[line] - k).encode() for k in (0, 1))
            places[line] -= last not in self.columns and before in self.columns
        column = fields.positions(places, self.columns, "in COLUMNS")
        value = np.zeros(len(first))
        value[valued] = as_limits(fields.numbers(places[valued] + 1))

        stated = np.full((2, len(first)), np.nan)  # the lower and the upper bound that each line states
        for kind, sides in _BOUND_TYPES.items():
            lines = types == kind
            for side, bound in enumerate(sides):
                if bound is not None:
                    stated[side, lines] = value[lines] if bound is _GIVEN else bound
        impossible = (stated[0] == np.inf) | (stated[1] == -np.inf)
        fields.refuse(impossible, places, "{!r} has an infinite bound that nothing can meet".format)
        sets, again = ~np.isnan(stated), np.zeros(len(first), bool)
        for side in sets:
            again[side] |= _repeats(column[side])
        self._note_repeats("BOUNDS", places[again])
        lb, ub = np.full((2, len(names)), np.nan)
        for bounds, side, given in zip((lb, ub), sets & ~again, stated, strict=True):
            bounds[column[side]] = given[side]

        integer = np.isin(types, [b"BV", b"LI", b"UI"])
        self._check_integers(names, *np.hstack([marked, [column[integer], first[integer]]]))
        if len(binary := np.unique(marked[0][np.isnan(lb[marked[0]]) & np.isnan(ub[marked[0]])])):
            ub[binary] = 1.0
            self.messages.append(
                f"Integer variables with no bounds ({some(names, binary)}) lie in [0, 1], as in HiGHS; "
                "some readers give them no upper bound."
            )
        if len(negative := np.flatnonzero(np.isnan(lb) & (ub < 0))):
            self.messages.append(conventions.negative_upper_note(names, negative))
        return np.where(np.isnan(lb), 0.0, lb), np.where(np.isnan(ub), np.inf, ub)

    def _check_integers(self, names: list[str], columns: np.ndarray, places: np.ndarray) -> None:
        if len(columns) and not self.relax:
            raise self.fields.error(conventions.integer_refusal(names, np.unique(columns)), int(places.min()))
        if len(columns):
            self.messages.append(conventions.relaxation_note(names, np.unique(columns)))

    def _hessian(self) -> csr.Csr:
        """QUADOBJ lists one triangle of P. QMATRIX and QSECTION may list both."""
        fields = self.fields
        found = [name for name in ("QUADOBJ", "QMATRIX", "QSECTION") if name in self.sections]
        if len(found) > 1:
            raise InputError(f"there are both {found[0]} and {found[1]} sections; keep one", fields.path)
        if not found:
            return csr.empty(len(self.columns), len(self.columns))
        lines = self._lines(found[0], (3, 5), "column column value")
        line, places = self._pairs(lines)
        declared = len(self.columns)
        i, j = fields.declare(lines.first, self.columns)[line], fields.declare(places, self.columns)
        value, n = self._finite(places + 1), len(self.columns)
        if n > declared:
            new = some(_decoded(self.columns), np.arange(declared, n))
            self.messages.append(f"{found[0]} brings in variables that are not in COLUMNS: {new}.")
        fields.refuse(_repeats(i * n + j), places, f"{found[0]} already has an entry for these two columns")
        mirrored = _repeats(np.minimum(i, j) * n + np.maximum(i, j))
        if found[0] == "QUADOBJ":
            cause = "QUADOBJ lists one triangle, and has this entry's mirror image; for both, use QMATRIX"
            fields.refuse(mirrored, places, cause)
        whole = found[0] == "QMATRIX" or mirrored.any()
        if whole and 2 * mirrored.sum() != (i != j).sum():
            self.messages.append(f"{found[0]} is not symmetric; it is averaged with its transpose.")
        value = np.where(whole | (i == j), value / 2, value)
        return csr.from_triplets(np.append(i, j), np.append(j, i), np.append(value, value), (n, n))
