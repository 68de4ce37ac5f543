"""Numbers as people type them: decimal commas, grouped thousands and the typographic minus."""

import re
import unicodedata
from collections.abc import Iterable

# What spreadsheets and statistics programs write for "no value", in lower case.
MISSING = frozenset(["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "<na>", "none", "\\n"])

_MINUS_SIGNS = str.maketrans("−–‒", "---")
_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
# For each decimal mark, a number whose thousands are grouped by something else.
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '’])\d{3}(?:\1\d{3})*(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '’])\d{3}(?:\1\d{3})*(?:,\d*)?"),
}


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def parse_number(cell: str, mark: str = ".") -> float | None:
    """The number in `cell` if `mark` is the decimal mark, or None. Infinity is a number; NaN is not."""
    if not cell.isascii():
        if any(unicodedata.category(character) == "No" for character in cell):  # 10² is not 102
            return None
        cell = unicodedata.normalize("NFKC", cell).translate(_MINUS_SIGNS)
    if mark == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    if grouped := _GROUPED[mark].fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    elif mark == "," and "." in cell:
        return None
    cell = cell.replace(mark, ".")
    return float(cell) if _PLAIN.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Whether `cell` is a number under either decimal mark."""
    return parse_number(cell) is not None or parse_number(cell, ",") is not None


def shows_decimal_comma(cells: Iterable[str]) -> bool:
    """Whether some cell is a number only if the comma is its decimal mark."""
    return any(
        "," in cell and parse_number(cell) is None and parse_number(cell, ",") is not None for cell in cells
    )


def shows_thousands_comma(cells: Iterable[str]) -> bool:
    """Whether some cell is a number only if its commas group thousands."""
    return any(
        "," in cell and parse_number(cell, ",") is None and parse_number(cell) is not None for cell in cells
    )
