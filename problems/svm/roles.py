"""What a column of a table is: numbers, categories, or nothing to learn from."""

import re
import unicodedata
from collections import Counter

import numpy as np

from copt.problems import numerals
from copt.problems.errors import InputError
from copt.problems.svm.dataset import Coded
from copt.problems.tables import Table

_NO_CATEGORY = numerals.MISSING - {"none", "-", "."}  # those three are categories in real tables
_FEW = 12  # different values that look like categories
_ID_NAME = re.compile(
    r"(?i:^(|#|id|no|nr|row|index|key|unnamed: ?\d+)\.?$|(^|[\s_.-])id$|^id[\s_.-])|[a-z]I[Dd]$"
)
_DRESSED = re.compile(r"([($€£¥] ?)?[-+−]?\d[\d.,]*( ?(?:[-)%$€£¥]|°?[^\W\d]{1,4}))?")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")


def spelling_key(label: str) -> str:
    """The same for `Male`, `male` and `male.`. Short codes, such as `a` and `A`, stay apart."""
    return (
        unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        if len(label) > 2 or label.lower() == "no"
        else label
    )


def categories(table: Table, column: int) -> tuple[Coded, list[str]]:
    """The column's levels, each in its commonest spelling and with "" for a missing cell; and the rarer
    spellings."""
    cells, codes = table.distinct(column)
    position: dict[str, int] = {}
    levels: list[str] = []
    rarer, merged = [], np.empty(len(cells), np.intp)
    for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
        cell = "" if cells[code].lower() in _NO_CATEGORY else cells[code]
        merged[code] = position.setdefault(spelling_key(cell), len(levels))
        if merged[code] == len(levels):
            levels.append(cell)
        elif cell:
            rarer.append(cell)
    return Coded(levels, merged[codes]), rarer


def numbers_or_none(table: Table, column: int, advice: str) -> np.ndarray | None:
    """The column's numbers with NaN where one is missing, or None if it is a column of text. A column of
    numbers with stray words in it is an error."""
    if any(numerals.is_number(cell) or numerals.is_missing(cell) for cell in table.first_cells(column)[:1]):
        try:
            return table.numbers(column, missing=np.nan)
        except InputError:
            pass
    cells, codes = table.distinct(column)
    counts = np.bincount(codes).tolist()
    present = {
        cell: count for cell, count in zip(cells, counts, strict=True) if not numerals.is_missing(cell)
    }
    words = {cell: count for cell, count in present.items() if not numerals.is_number(cell)}
    if _is_text(words, present):
        return None
    try:
        return table.numbers(column, missing=np.nan)
    except InputError as error:
        raise InputError(error.cause + (advice if words else ""), error.file, error.line) from None


def _is_text(words: dict[str, int], present: dict[str, int]) -> bool:
    """Both are the number of rows that hold each cell."""
    rows, word_rows, numbers = sum(present.values()), sum(words.values()), len(present) - len(words)
    if not words:
        return False
    if len(present) <= _FEW and all(re.search(r"\d", word) and count > 1 for word, count in words.items()):
        return not any(map(_SPREADSHEET_ERROR.fullmatch, words))  # such as 0, 1, 2, 3+
    if len(words) > _FEW or 2 * len(words) > word_rows:  # numbers with a unit, or as accountants write them
        dressings = Counter(found.groups() for word in words if (found := _DRESSED.fullmatch(word)))
        if max(dressings.values(), default=0) > 0.9 * len(words):
            return False
    if len(words) <= 3:
        return 2 * word_rows > rows and numbers <= _FEW
    return word_rows > 0.1 * rows


def is_free_text(counts: np.ndarray) -> bool:
    """Names, remarks and the like: too few rows share a value for it to teach anything."""
    different, rows = np.count_nonzero(counts), counts.sum()
    return bool((different > 20 and 2 * different > rows) or different == rows > 4)


def is_identifier(values: np.ndarray, name: str | None, first: bool) -> bool:
    """Whole numbers that tell rows apart: by their name, or, in a first column without one, by their form."""
    if not (first if name is None else _ID_NAME.search(name)):
        return False
    if len(values) < 5 or not (values % 1 == 0).all() or len(np.unique(values)) < 0.85 * len(values):
        return False
    if name is not None:
        return True
    counts_rows = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(
        len(values) >= 20 and (counts_rows or (np.median(values) >= 1e5 and (values % 10 == 0).mean() < 0.3))
    )
