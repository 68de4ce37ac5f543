"""How a delimited file is laid out: its separator and quotes, its titles, and whether it has a header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from copt.problems.errors import InputError
from copt.problems.numerals import is_missing, is_number

SAMPLE_ROWS = 100
_SEPARATORS = "\t;|,"  # in order of preference: where semicolons and commas both fit, the commas are decimal
_NO_SEPARATOR = "\x1f"


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'


class Record(NamedTuple):
    line: int
    cells: list[str]


def records(text: str, dialect: Dialect, first_line: int = 1) -> Iterator[Record]:
    """The rows that are not empty, without the spaces around their cells."""
    lines = map(str.strip, io.StringIO(text)) if dialect.separator == " " else io.StringIO(text)
    reader = csv.reader(lines, delimiter=dialect.separator, quotechar=dialect.quote, skipinitialspace=True)
    line = first_line
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield Record(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"cannot be read as a table ({error}); is a quote left open?", line=line) from None


def head(text: str, lines: int = SAMPLE_ROWS) -> str:
    """The first lines of `text`."""
    end = 0
    for _ in range(lines):
        end = text.find("\n", end) + 1
        if not end:
            return text
    return text[:end]


def _usual_width(rows: list[Record]) -> tuple[int, float]:
    """The commonest number of cells (the larger of equals), and the share of the rows that have it."""
    counts = Counter(len(row.cells) for row in rows)
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    return width, counts[width] / max(len(rows), 1)


def find_dialect(sample: str) -> Dialect:
    """The separator that gives most rows the same number of cells."""
    if hint := re.match(r'"?sep=([^\w"\n])"?\n', sample):  # Excel's first line
        return Dialect(hint[1])
    lines = [line.strip() for line in sample.split("\n") if line.strip() and not line.startswith("# ")]
    if len(lines) > 1 and "," not in lines[0] and all(map(is_number, lines[1:])):
        grouped_by_spaces = any(" " in line for line in lines[1:])
        if "\n\n" not in sample.strip() and not grouped_by_spaces:
            return Dialect(_NO_SEPARATOR)  # one column, perhaps of decimal commas
    single_quoted = len(re.findall(r"(?m)(?:^|[\t;|,]) *'[^'\n]*' *(?:[\t;|,]|$)", sample))
    quote = "'" if 2 * single_quoted >= len(lines) and 2 * single_quoted > sample.count('"') else '"'
    shares = {}
    for separator in _SEPARATORS:
        if separator in sample:
            rows = list(records(sample, Dialect(separator, quote)))
            width, share = _usual_width(rows)
            if width > 1:
                shares[separator] = share
            elif rows and len(rows[0].cells) > 1:
                shares[separator] = 0.0
    if shares:
        return Dialect(max(shares, key=shares.__getitem__), quote)
    words = [line.split() for line in lines[-10:]]
    numbers = sum(is_number(word) for line in words for word in line)
    if len({len(line) for line in words}) == 1 and len(words[0]) > 1 and numbers > len(words):
        return Dialect(" ", quote)
    return Dialect(_NO_SEPARATOR, quote)


def without_titles(rows: list[Record]) -> list[Record]:
    """The rows from the first that belongs to the table: titles and comments above it are left out."""
    width, _ = _usual_width(rows)
    for at, (line, cells) in enumerate(rows[:-1]):
        lone_text = cells[0] and not any(cells[1:]) and not is_number(cells[0])
        set_apart = rows[at + 1].line > line + 1 or cells[0].startswith(("#", "sep="))
        if width == 1:
            is_title = cells[0].startswith("# ")
        else:
            is_title = bool(lone_text) or (len(cells) < width and set_apart and not is_number(cells[0]))
        if not is_title:
            return rows[at:]
    return rows[-1:]


def has_header(rows: list[Record]) -> bool:
    """Whether the first row names the columns: it has words above numbers, or words that never recur."""
    first = rows[0].cells
    words_above_numbers = numbers = recurring = 0
    for column, cell in enumerate(first):
        below = (row.cells[column] for row in rows[1:] if column < len(row.cells))
        values = [value for value in below if not is_missing(value)]
        if is_missing(cell):
            continue
        if is_number(cell):
            numbers += 1
        elif cell in values:
            recurring += 1
        elif 2 * sum(map(is_number, islice(values, 20))) > min(len(values), 20):
            words_above_numbers += 1
    named = [cell for cell in first if is_number(cell)]
    if len(named) > 1 and named == [str(position) for position in range(len(named))]:  # a data frame's
        fractions = any("." in cell for row in rows[1:] for cell in row.cells)
        if not recurring and (fractions or len(named) > 4):
            return True
    if not recurring and len(named) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in named):
        years_below = all(re.fullmatch(r"\d{4}", cell) for cell in rows[-1].cells if is_number(cell))
        return words_above_numbers > 0 or not years_below
    if words_above_numbers:
        return words_above_numbers >= numbers + recurring
    return not numbers and not recurring
