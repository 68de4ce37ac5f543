"""Labels and index sets. A label is held as an int64 code, so that whole arrays of them can be matched."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from copt.problems.triplets import require_room, runs

# A plain integer is its own code. Any other label is TEXT plus its number in the `Labels`.
TEXT = 2**53
NO_LABEL = -TEXT  # the code of a number that is not whole
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


class Labels:
    """The labels of one model."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._codes: dict[str, int] = {}
        self.in_data: dict[str, int] = {}  # those that a set or a parameter holds

    def code(self, text: str) -> int:
        code = self._codes.get(text)
        if code is None:
            if PLAIN_INTEGER.fullmatch(text):
                return int(text)
            self._codes[text] = code = TEXT + len(self.texts)
            self.texts.append(text)
        return code

    def codes(self, labels: Iterable[Any]) -> np.ndarray:
        """The codes of labels that come from data."""
        return self.codes_of_texts([str(label).strip() for label in labels])

    def codes_of_texts(self, texts: list[str]) -> np.ndarray:
        codes = np.fromiter(map(self.in_data.get, texts, repeat(NO_LABEL)), np.int64, len(texts))
        new = np.flatnonzero(codes == NO_LABEL)
        unseen = [texts[place] for place in new.tolist()]
        codes[new] = found = list(map(self.code, unseen))
        self.in_data.update(zip(unseen, found, strict=True))
        return codes

    def text(self, code: int) -> str:
        return self.texts[code - TEXT] if code >= TEXT else str(code)

    def joined(self, columns: Sequence[np.ndarray], row: int) -> str:
        """One member, as it stands between the brackets of a name."""
        return ",".join(self.text(int(column[row])) for column in columns)


class _Ranks:
    """Numbers the distinct values of an array from 0. `own` is the number of each of its entries."""

    def __init__(self, values: np.ndarray) -> None:
        self._table = None
        if len(values) and (span := np.ptp(values)) < 4 * len(values) + 1000:
            least, occurs = values.min(), np.zeros(span + 3, bool)
            occurs[values - (least - 1)] = True
            self.distinct = np.flatnonzero(occurs) + (least - 1)
            self._table = np.where(occurs, np.cumsum(occurs) - 1, -1)
            self.own = self.of(values)
        else:
            self.distinct, self.own = np.unique(values, return_inverse=True)

    def of(self, values: np.ndarray) -> np.ndarray:
        """Each value's number, or -1."""
        if not len(self.distinct):
            return np.full(values.shape, -1)
        if self._table is not None:
            return self._table.take(values - (self.distinct[0] - 1), mode="clip")
        rank = np.searchsorted(self.distinct, values)
        return np.where(self.distinct.take(rank, mode="clip") == values, rank, -1)


class Groups:
    """The rows of a table of codes, grouped by equality. `group` is each row's, from 0 to `count` - 1."""

    def __init__(self, columns: Sequence[np.ndarray]) -> None:
        self._ranks = [_Ranks(column) for column in columns]
        self._pairs: list[_Ranks] = []
        self.group = self._ranks[0].own
        for ranks in self._ranks[1:]:
            self._pairs.append(_Ranks(self.group * len(ranks.distinct) + ranks.own))
            self.group = self._pairs[-1].own
        self.count = len((self._pairs or self._ranks)[-1].distinct)

    def find(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """The group of each row of another table, or -1."""
        group = self._ranks[0].of(columns[0])
        for ranks, pairs, column in zip(self._ranks[1:], self._pairs, columns[1:], strict=True):
            rank = ranks.of(column)
            group = pairs.of(np.where((group < 0) | (rank < 0), -1, group * len(ranks.distinct) + rank))
        return group

    @cached_property
    def first(self) -> np.ndarray:
        """The first row of each group, and last a -1 for what `find` does not find."""
        first = np.full(self.count + 1, len(self.group))
        np.minimum.at(first, self.group, np.arange(len(self.group)))
        first[-1] = -1
        return first

    def repeat(self) -> tuple[int, int] | None:
        """The first row that repeats an earlier one, and that one."""
        if self.count == len(self.group):
            return None
        row = int(np.argmax(self.first[self.group] != np.arange(len(self.group))))
        return row, int(self.first[self.group[row]])

    def join(self, columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """All pairs of a row of another table and an equal row of this one, in that order."""
        size = np.bincount(self.group, minlength=self.count + 1)
        group = self.find(columns)
        theirs, place = runs((np.cumsum(size) - size)[group], size[group], "loop members")
        return theirs, np.argsort(self.group, kind="stable")[place]


class IndexSet:
    """Distinct labels, or tuples of them, in order: one array of codes for each part of a tuple."""

    def __init__(self, name: str, columns: Sequence[np.ndarray]) -> None:
        self.name = name
        self.columns = list(columns)
        self.is_declared = False
        self.origin: tuple[Path, list[int]] | None = None  # the table and its columns

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def arity(self) -> int:
        return len(self.columns)

    @cached_property
    def has_text(self) -> list[bool]:
        return [bool((column >= TEXT).any()) for column in self.columns]

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.columns)

    def positions(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Where each label or tuple stands in the set, or -1."""
        if columns[0].shape == self.columns[0].shape and all(map(np.array_equal, columns, self.columns)):
            return np.arange(len(self))
        return self.groups.first[self.groups.find(columns)]

    def is_same(self, other: "IndexSet") -> bool:
        """Two sets that the user has named apart differ, even with the same members."""
        if self is other or (self.is_declared and other.is_declared):
            return self is other
        return self.arity == other.arity and all(map(np.array_equal, self.columns, other.columns))


def distinct_set(name: str, columns: Sequence[np.ndarray]) -> IndexSet:
    """The set of the rows of a table of codes, in the order first seen."""
    rows = IndexSet(name, columns)
    if rows.groups.count == len(rows):
        return rows
    first = np.sort(rows.groups.first[:-1])
    return IndexSet(name, [column[first] for column in columns])


def range_set(first: int, last: int) -> IndexSet:
    require_room(last - first + 1, "members of a set")
    return IndexSet(f"{first}..{last}", [np.arange(first, max(last + 1, first))])
