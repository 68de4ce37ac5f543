"""The reader of delimited tables, as people and spreadsheets save them."""

import csv
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from copt.problems import layout, numerals
from copt.problems.errors import InputError, suggestion
from copt.problems.files import FilePath, format_suffix, read_text
from copt.problems.layout import Dialect, Record

# Above this many characters, Arrow's parser repays the time that importing it takes.
BULK_SIZE = 200_000
_HEAD_SIZE = 2**19
_LOOKS_PLAIN = re.compile(r"(?:[-+.\deE\n?]|NA|[Nn]a[Nn])*")
_DECIMAL_COMMA = re.compile(r"\d,\d")


class Table:
    """A rectangle of text cells. Columns are addressed by position, from 0."""

    def __init__(
        self,
        path: FilePath | None,
        header: Record | None,
        lines: np.ndarray,
        columns: list[Any],
        sample: Sequence[list[str]] = (),
    ) -> None:
        self.path = path
        self.header = header.cells[: len(columns)] if header else None
        self.header_line = header.line if header else None
        self.lines = lines  # the line of the file on which each row starts
        self._columns = columns  # each a sequence of text, or a column of bulk.py
        self._sample = sample  # the first rows of the latter

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        return len(self._columns)

    def first_cells(self, column: int) -> list[str]:
        """Some cells from the top of the column. Unlike `cells`, this is always quick."""
        return [row[column] for row in self._sample] or self.cells(column, slice(layout.SAMPLE_ROWS))

    def name(self, column: int) -> str:
        """The column's name, or its position if it has none."""
        return (self.header[column] if self.header else "") or str(column)

    def search(self, name: str) -> int | None:
        """The column of this name. Without an exact match, letter case and punctuation are ignored."""
        for found in (self._by_name.get(name.strip()), self._by_loose_name.get(_loose(name))):
            if found and len(found) > 1:
                cause = f"{len(found)} columns are named {name!r}; give each its own name"
                raise InputError(cause, self.path, self.header_line)
            if found:
                return found[0]
        return None

    def find(self, name: str) -> int:
        """As `search`, but the column must be there."""
        column = self.search(name)
        if column is not None:
            return column
        if self.header is None:
            raise InputError(f"there is no column {name!r}, as the table has no header", self.path)
        known = ", ".join(map(repr, self.header[:12])) + (", ..." if self.width > 12 else "")
        advice = suggestion(name, self.header) or f"; the columns are {known}"
        raise InputError(f"there is no column {name!r}{advice}", self.path, self.header_line)

    def cells(self, column: int, rows: slice = slice(None)) -> list[str]:
        cells = self._columns[column]
        return list(cells[rows]) if isinstance(cells, Sequence) else cells.cells(rows)

    def holds_numbers(self, column: int) -> bool:
        """Whether parsing has shown already that the column holds only numbers and missing cells."""
        return bool(getattr(self._columns[column], "is_numeric", False))

    def drop_last_column(self) -> None:
        self._columns, self.header = self._columns[:-1], self.header and self.header[:-1]

    def distinct(self, column: int) -> tuple[list[str], np.ndarray]:
        """The different cells in the order first seen, and each row's position among them."""
        cells = self._columns[column]
        if isinstance(cells, Sequence):
            return _coded(cells)
        texts, codes = cells.distinct()
        stripped = list(map(str.strip, texts))
        if stripped == texts:
            return texts, codes
        different, merged = _coded(stripped)
        return different, merged[codes]

    def numbers(self, column: int, *, missing: float | None = None, infinite: bool = False) -> np.ndarray:
        """The column as float64. An empty or NA cell becomes `missing`, and is an error if that is None."""
        values = self._plain_numbers(column)
        if values is not None:
            if np.isfinite(values).all():
                return values
            if missing is not None and not np.isinf(values).any():
                return np.where(np.isnan(values), missing, values)
        cells, codes = self.distinct(column)
        mark, ambiguous = self._decimal_mark(cells)
        values = np.empty(len(cells))
        for code, cell in enumerate(cells):
            value = numerals.parse_number(cell, mark)
            if value is None and missing is not None and numerals.is_missing(cell):
                values[code] = missing
            elif value is None or cell == ambiguous or (np.isinf(value) and not infinite):
                raise self.error(_fault(cell, mark, cell == ambiguous), int(np.argmax(codes == code)), column)
            else:
                values[code] = value
        return values[codes]

    def error(self, cause: str, row: int, column: int) -> InputError:
        """An error that names a cell."""
        name = repr(self.header[column]) if self.header and self.header[column] else f"{column} (from 0)"
        return InputError(f"in column {name}, {cause}", self.path, int(self.lines[row]))

    def _plain_numbers(self, column: int) -> np.ndarray | None:
        """The quick way, for a large column of numbers as programs write them. A missing one is NaN."""
        cells = self._columns[column]
        return None if isinstance(cells, Sequence) else cells.floats(self._has_decimal_commas)

    def _decimal_mark(self, cells: list[str]) -> tuple[str, str | None]:
        """A column's decimal mark, and a cell that can be read two ways if nothing settles the mark."""
        if numerals.shows_decimal_comma(cells):
            return ",", None
        with_comma = [cell for cell in cells if "," in cell and numerals.is_number(cell)]
        if numerals.shows_thousands_comma(with_comma):
            return ".", None
        if with_comma:
            return (",", None) if self._has_decimal_commas else (".", with_comma[0])
        with_point = [cell for cell in cells if "." in cell and numerals.is_number(cell)]
        may_be_grouped = with_point and all(
            numerals.parse_number(cell, ",") is not None for cell in with_point
        )
        return ".", with_point[0] if may_be_grouped and self._has_decimal_commas else None

    @cached_property
    def _has_decimal_commas(self) -> bool:
        samples = map(self.first_cells, range(self.width))
        return any(
            numerals.shows_decimal_comma(cells)
            and all(numerals.is_number(cell) or numerals.is_missing(cell) for cell in cells)
            for cells in samples
            if "," in "".join(cells)
        )

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        return _positions(self.header or [])

    @cached_property
    def _by_loose_name(self) -> dict[str, list[int]]:
        return _positions([_loose(name) for name in self.header or []])


def _coded(cells: Sequence[str]) -> tuple[list[str], np.ndarray]:
    position: dict[str, int] = {}
    codes = np.array([position.setdefault(cell, len(position)) for cell in cells], np.intp)
    return list(position), codes


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+|(?<=\w)[-.](?=[^\W\d])", "", name.casefold())


def _positions(names: list[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(name, []).append(position)
    return positions


def _fault(cell: str, mark: str, ambiguous: bool) -> str:
    if ambiguous:
        whole, fraction = re.sub("[.,]", "", cell), cell.replace(",", ".")
        return f"{cell!r} may mean {whole} or {fraction}; save the table without thousands separators"
    if numerals.is_missing(cell):
        return f"a number is needed, but the cell {f'holds {cell!r}' if cell else 'is empty'}"
    if numerals.parse_number(cell, mark) is not None:
        return f"{cell!r} is not a finite number"
    if numerals.is_number(cell):
        return (
            f"{cell!r} does not have the decimal mark of the other cells ({mark!r}); use one mark throughout"
        )
    return f"{cell[:60]!r} is not a number"


# Whether there is a header: None lets the first rows decide, and a function gets the first row as a header.
Header = bool | Callable[[Table], bool] | None


class _Top(NamedTuple):
    """What the first lines of a file tell."""

    dialect: Dialect
    first: Record  # the header, or the first row
    has_header: bool
    rows: list[Record]  # the first rows of data


def read_table(path: FilePath, header: Header = True) -> Table:
    """Reads a table that has at least one row."""
    is_plain_file = os.path.isfile(path) and format_suffix(path) == os.path.splitext(path)[1].lower()
    if is_plain_file and os.path.getsize(path) > BULK_SIZE:
        with suppress(OSError, UnicodeError, InputError):  # the general reader names any fault
            with open(path, encoding="utf-8-sig") as stream:
                sample = stream.read(_HEAD_SIZE).rpartition("\n")[0]
            if table := _bulk_table(os.fspath(path), _top(sample, path, header), path):
                return _finished(table)
    return parse_table(read_text(path), path, header)


def parse_table(text: str, path: FilePath, header: Header = True) -> Table:
    """As `read_table`, for the text of the file `path`."""
    try:
        top = _top(text, path, header)
        table = _bulk_table(text.encode(), top, path) if len(text) > BULK_SIZE else None
        if table is None:
            start = top.rows[0].line
            body = text[len(layout.head(text, start - 1)) :]
            table = Table(
                path,
                top.first if top.has_header else None,
                *_split_columns(body, top.dialect, start, top.first),
            )
    except InputError as error:
        raise InputError(error.cause, path, error.line) from None
    return _finished(table)


def _top(text: str, path: FilePath, header: Header) -> _Top:
    blank = re.match(r"\s*", text)
    leading = blank[0].count("\n") if blank else 0
    sample = layout.head(text, leading + layout.SAMPLE_ROWS)
    if len(sample) > 50_000:  # of wide rows, fewer tell as much
        sample = layout.head(text, leading + 20)
    if "\0" in sample:
        raise InputError("this is not a text file; save the table as CSV")
    dialect = layout.find_dialect(sample)
    rows = layout.without_titles(list(layout.records(sample, dialect)))
    if not rows:
        raise InputError("the file is empty", line=1)
    first = rows[0]
    names = Record(first.line, [first.cells[0].removeprefix("# "), *first.cells[1:]])  # as NumPy writes them
    if callable(header):
        header = header(
            _finished(Table(path, names, np.array([first.line]), [[cell] for cell in first.cells]))
        )
    elif header is None:
        header = layout.has_header(rows)
    if header and len(rows) == 1:
        raise InputError("the table has a header but no rows", line=first.line)
    return _Top(dialect, names, True, rows[1:]) if header else _Top(dialect, first, False, rows)


def _bulk_table(source: str | bytes, top: _Top, path: FilePath) -> Table | None:
    width = len(top.first.cells)
    sample = [row.cells for row in top.rows if len(row.cells) == width]
    if top.dialect.separator == " " or not sample:
        return None
    from copt.problems.bulk import split_columns

    joined = ["\n".join(cells) for cells in zip(*sample, strict=True)]
    numeric = [_LOOKS_PLAIN.fullmatch(cells) is not None and bool(cells.strip()) for cells in joined[:-1]]
    if any(_DECIMAL_COMMA.search(cells) for cells in joined):
        numeric = [False] * len(numeric)
    # The last column is usually a target, whose labels are wanted as typed.
    found = split_columns(source, top.rows[0].line - 1, top.dialect, [*numeric, False])
    return Table(path, top.first if top.has_header else None, *found, sample) if found else None


def _finished(table: Table) -> Table:
    """Drops the empty columns that a separator at the end of each line makes."""
    while table.width > 1 and not (table.header and table.header[-1]):
        if any(table.first_cells(table.width - 1)) or table.distinct(-1)[0] != [""]:
            break
        table.drop_last_column()
    _refuse_totals(table)
    return table


def _split_columns(body: str, dialect: Dialect, start: int, first: Record) -> tuple[np.ndarray, list[Any]]:
    """The line of each row, and the columns. Every row must be as wide as `first`, but for empty ends."""
    width = len(first.cells)
    filled = max(position for position, cell in enumerate(first.cells, 1) if cell or position == 1)
    lines, rows = [], []
    for line, cells in layout.records(body, dialect, start):
        if len(cells) != width:
            if cells[0].startswith("#"):
                continue
            if len(cells) < filled or any(cells[width:]):
                _refuse_open_quote(body.split("\n"), dialect, start, line)
                count = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
                advice = "quote a cell that holds the separator" if len(cells) > width else "fill in the rest"
                raise InputError(
                    f"this row has {count}, but line {first.line} has {width}; {advice}", line=line
                )
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        rows.append(cells)
    if not rows:
        raise InputError("the table has no rows", line=start)
    if dialect.quote in body:
        text_lines = body.split("\n")
        for line, cells in zip(lines, rows, strict=True):
            if "\n" in "".join(cells):
                _refuse_open_quote(text_lines, dialect, start, line)
    return np.array(lines), list(zip(*rows, strict=True))


def _refuse_open_quote(lines: list[str], dialect: Dialect, start: int, line: int) -> None:
    """A quote that is never closed takes the rows below it into its cell."""
    rest = (lines[at] for at in range(line - start, len(lines)))
    reader = csv.reader(rest, delimiter=dialect.separator, quotechar=dialect.quote, strict=True)
    try:
        next(reader)
    except csv.Error:
        if reader.line_num > 1:
            raise InputError("a quote opens on this line and is not closed", line=line) from None


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's row of sums is not data."""
    if (
        len(table) < 3
        or table.holds_numbers(0)
        or not re.fullmatch(r"(grand )?(totals?|sum):?", table.cells(0, slice(-1, None))[0].lower())
    ):
        return
    for column in range(1, table.width):
        try:
            values = table.numbers(column, missing=0.0)
        except InputError:
            continue
        if values[-1] and np.isclose(values[:-1].sum(), values[-1], rtol=1e-3):
            cause = "the last row holds totals, not data; remove it"
            raise InputError(cause, table.path, int(table.lines[-1]))
