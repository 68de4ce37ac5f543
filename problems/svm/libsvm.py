"""The reader of LIBSVM files: on each line a label, and then `index:value` for each nonzero."""

import math
import re
from typing import NamedTuple

import numpy as np

from copt.problems.errors import InputError
from copt.problems.files import FilePath, format_suffix
from copt.problems.layout import head
from copt.problems.svm.dataset import Matrix

MOST_FEATURES = 2**31 - 2
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LINE = re.compile(
    r"^[ \t]*(?:[^\s,;:#]+[ \t]+)?(?:qid:\d+[ \t]+)?\d+:[^\s,;:]+(?:[ \t]+\d+:|[ \t]*(?:#|$))", re.MULTILINE
)


class Records(NamedTuple):
    labels: np.ndarray | None
    indptr: np.ndarray
    indices: np.ndarray  # as in the file
    values: np.ndarray

    def matrix(self, first_index: int, width: int) -> Matrix:
        """The features from `first_index` on, up to `width` of them."""
        from scipy.sparse import csr_array

        columns, values, indptr = self.indices - first_index, self.values, self.indptr
        kept = (columns >= 0) & (columns < width) & (values != 0)
        if not kept.all():
            columns, values, indptr = columns[kept], values[kept], np.append(0, np.cumsum(kept))[indptr]
        matrix = csr_array((values, columns, indptr.astype(np.int32)), shape=(len(indptr) - 1, width))
        matrix.sort_indices()
        return matrix


def is_libsvm(text: str, path: FilePath) -> bool:
    if format_suffix(path) in (".libsvm", ".svm", ".svmlight"):
        return True
    return _LINE.search(head(text)) is not None


def parse_libsvm(text: str, path: FilePath) -> Records:
    """Either every line starts with a label, or none does."""
    if "#" in text or "q" in text:
        text = re.sub(r"#.*|\bqid:\d+", "", text)
    if not text.isascii():
        text = text.replace("−", "-").replace("\xa0", " ")
    if not text or text.isspace():
        raise InputError("the file is empty", path, 1)
    records = _parse_whole(np.frombuffer(f"\n{text}\n".encode(), np.uint8))
    if records is None:
        raise _first_fault(text, path)
    return records


def _parse_whole(data: np.ndarray) -> Records | None:
    """Splits the file into numbers with array operations. None if anything is amiss."""
    from copt.problems.bulk import pieces_to_floats

    is_gap = (data <= ord(" ")) | (data == ord(":"))
    gaps = np.flatnonzero(is_gap)
    marks = data[gaps]
    after = np.flatnonzero(gaps[1:] - gaps[:-1] > 1)  # the gap that each number comes after
    numbers = pieces_to_floats(data[~is_gap], np.append(gaps[after] - after, len(data) - len(gaps)))
    is_value, is_index = marks[after] == ord(":"), marks[after + 1] == ord(":")
    starts = np.unique(np.searchsorted(after, np.flatnonzero(marks == ord("\n"))))[
        :-1
    ]  # each line's first number
    is_label = ~(is_value | is_index)
    pairs, labelled = np.count_nonzero(marks == ord(":")), np.count_nonzero(is_label)
    if numbers is None or not np.isfinite(numbers).all() or (is_value & is_index).any():
        return None
    if not np.count_nonzero(is_index) == np.count_nonzero(is_value) == pairs:
        return None
    if labelled and not (labelled == len(starts) and is_label[starts].all()):
        return None
    at = np.flatnonzero(is_index)
    exact = numbers[at]
    indices = exact.clip(0, MOST_FEATURES).astype(np.int32)
    indptr = np.append((starts - np.arange(len(starts)) * bool(labelled)) // 2, pairs)
    if (indices != exact).any() or _has_repeats(indptr, indices):
        return None
    return Records(numbers[starts] if labelled else None, indptr, indices, numbers[at + 1])


def _has_repeats(indptr: np.ndarray, indices: np.ndarray) -> bool:
    if np.isin(np.flatnonzero(indices[1:] <= indices[:-1]) + 1, indptr).all():
        return False
    keys = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr)) << 32 | indices
    return len(np.unique(keys)) < len(keys)


def _first_fault(text: str, path: FilePath) -> InputError:
    def is_finite(word: str) -> bool:
        return re.fullmatch(_NUMBER, word, re.ASCII) is not None and math.isfinite(float(word))

    labelled = ":" not in text.split(maxsplit=1)[0]
    for line, words in enumerate(map(str.split, text.split("\n")), 1):
        if words and labelled and not is_finite(label := words.pop(0)):
            return InputError(f"a line must start with a number as its label, not {label[:40]!r}", path, line)
        seen = set()
        for word in words:
            index, colon, value = word.partition(":")
            if not (colon and index.isascii() and index.isdigit()):
                return InputError(f"{word[:40]!r} is not of the form index:value", path, line)
            if not is_finite(value):
                return InputError(f"the value in {word[:40]!r} is not a finite number", path, line)
            if float(index) > MOST_FEATURES or float(index) in seen:
                cause = (
                    "is given twice" if float(index) in seen else f"is beyond the limit of {MOST_FEATURES:,}"
                )
                return InputError(f"index {index[:40]} {cause}", path, line)
            seen.add(float(index))
    return InputError("this is not a LIBSVM file: it holds characters that are not plain text", path)
