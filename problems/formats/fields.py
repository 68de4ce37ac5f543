"""A text as lines of blank-separated fields, held in arrays, so that a reader works on whole sections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from copt.problems.errors import InputError, suggestion
from copt.problems.files import FilePath

LONGEST_FIELD = 512  # bytes
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], "<u8")


@dataclass(frozen=True)
class Lines:
    """Some lines, none of them empty. Fields are numbered through the whole text."""

    first: np.ndarray  # the number of each line's first field
    width: np.ndarray  # how many fields it has

    def __getitem__(self, which: slice | np.ndarray) -> "Lines":
        return Lines(self.first[which], self.width[which])


class Fields:
    """The fields of a text. Lines that start with `*` are comments, as is what follows a lone `$`.

    `joined` lists spans of columns within which blanks do not separate, for formats with fixed columns.
    """

    def __init__(self, text: bytes, path: FilePath, joined: Sequence[tuple[int, int]] = ()) -> None:
        self.path = path
        self._text = b"\n".join([b"", text, bytes(LONGEST_FIELD + 8)])
        self._bytes = np.frombuffer(self._text, np.uint8)
        self._breaks = np.flatnonzero(self._bytes == ord("\n"))
        visible = self._bytes > ord(" ")
        edges = np.flatnonzero(visible[1:] != visible[:-1])
        edges += 1
        self._starts, self._ends = edges[::2], edges[1::2]
        if joined:
            self._join(joined)
        first = np.searchsorted(self._starts, self._breaks)
        lines = Lines(first[:-1], np.diff(first))
        self.lines = lines[(lines.width > 0) & (self._bytes[self._breaks[:-1] + 1] != ord("*"))]
        if b"$" in text:
            self._cut_remarks()

    def _join(self, spans: Sequence[tuple[int, int]]) -> None:
        margin = self._breaks[np.searchsorted(self._breaks, self._starts) - 1] + 1
        indented = self._bytes[margin] == ord(" ")
        continues = np.zeros(len(margin), bool)
        for begin, end in spans:
            inside = indented & (self._starts - margin >= begin) & (self._ends - margin <= end)
            continues[1:] |= inside[1:] & inside[:-1] & (margin[1:] == margin[:-1])
        self._starts, self._ends = self._starts[~continues], self._ends[~np.roll(continues, -1)]

    def _cut_remarks(self) -> None:
        first, width = self.lines.first, self.lines.width
        marks = np.flatnonzero((self._bytes[self._starts] == ord("$")) & (self._ends - self._starts == 1))
        line = np.maximum(np.searchsorted(first, marks, "right") - 1, 0)
        remark = marks - first[line] >= 2
        np.minimum.at(width, line[remark], (marks - first[line])[remark])

    def word(self, field: int) -> str:
        return self._text[self._starts[field] : self._ends[field]].decode()

    def line_number(self, field: int) -> int:
        return int(np.searchsorted(self._breaks, self._starts[field]))

    def error(self, cause: str, field: int) -> InputError:
        return InputError(cause, self.path, self.line_number(field))

    def refuse(self, wrong: np.ndarray, fields: np.ndarray, cause: Callable[[str], str] | str) -> None:
        """Raises `InputError` at the first of `fields` that is `wrong`. `cause` is given its text."""
        if wrong.any():
            field = int(fields[wrong].min())
            raise self.error(cause if isinstance(cause, str) else cause(self.word(field)), field)

    def words(self, fields: np.ndarray) -> np.ndarray:
        """The fields as an array of byte strings, gathered eight bytes at a time."""
        starts = self._starts[fields]
        lengths = self._ends[fields] - starts
        self.refuse(lengths > LONGEST_FIELD, fields, f"a field is longer than {LONGEST_FIELD} bytes")
        chunks = np.empty((len(fields), (int(lengths.max(initial=1)) + 7) // 8), "<u8")
        window = np.ndarray(len(self._text) - 7, "<u8", self._text, strides=(1,))
        for k in range(chunks.shape[1]):
            chunks[:, k] = window[starts + 8 * k] & _LOW_BYTES.take(lengths - 8 * k, mode="clip")
        return chunks.view(f"S{8 * chunks.shape[1]}").ravel()

    def keywords(self, fields: np.ndarray) -> np.ndarray:
        """The fields in upper case."""
        words = self.words(fields)
        letters = words.view(np.uint8)
        letters[letters >= ord("a")] -= ord("a") - ord("A")
        return words

    def numbers(self, fields: np.ndarray) -> np.ndarray:
        """The fields as numbers, infinities included. An exponent may be Fortran's, as in 1D3."""
        words = self.words(fields)
        letters = words.view(np.uint8)
        letters[letters | 32 == ord("d")] = ord("e")
        letters[letters == ord("_")] = ord("?")  # Python would read 1_0 as 10
        try:
            values = _map_distinct(words, lambda texts: np.fromiter(map(float, texts), float, len(texts)))
        except ValueError:
            values = np.array([_number_or_nan(word) for word in words.tolist()])
        self.refuse(np.isnan(values), fields, not_a_number)
        return values

    def positions(self, fields: np.ndarray, known: dict[bytes, int], kind: str) -> np.ndarray:
        """The position that `known` gives to each field. `kind` says what a name should have been."""

        def look_up(names: list[bytes]) -> np.ndarray:
            return np.fromiter(map(known.get, names, repeat(-1)), np.int64, len(names))

        found = _map_distinct(self.words(fields), look_up)
        names = map(bytes.decode, known)
        self.refuse(found < 0, fields, lambda name: f"{name!r} is not {kind}{suggestion(name, names)}")
        return found

    def declare(self, fields: np.ndarray, known: dict[bytes, int]) -> np.ndarray:
        """Like `positions`, but a new name joins `known` in the next position."""

        def look_up(names: list[bytes]) -> np.ndarray:
            return np.array([known.setdefault(name, len(known)) for name in names], np.int64)

        return _map_distinct(self.words(fields), look_up)


def not_a_number(word: str) -> str:
    advice = "; write decimals with a point, and no thousands separator" if "," in word else ""
    return f"expected a number, not {word!r}{advice}"


def _number_or_nan(word: bytes) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan


def _map_distinct(words: np.ndarray, convert: Callable[[list[bytes]], np.ndarray]) -> np.ndarray:
    """`convert(words)`, in order, sparing it most of the words that have occurred before.

    Each slot of a hash table keeps the first word that falls in it. Equal words share its result.
    """
    chunks = words.view(np.uint64).reshape(len(words), words.itemsize // 8).T
    own, bits = np.arange(len(words)), len(words).bit_length() + 1
    hashes = np.zeros(len(words), np.uint64)
    for chunk in chunks:
        hashes ^= chunk
        hashes *= _GOLDEN_RATIO
    slot = (hashes >> np.uint64(64 - bits)).view(np.int64)
    table = np.full(1 << bits, len(words), np.int32)
    np.minimum.at(table, slot, own.astype(np.int32))
    source = table[slot].astype(np.int64)
    for chunk in chunks:
        source = np.where(chunk[source] == chunk, source, own)
    distinct = np.flatnonzero(source == own)
    converted = convert(words[distinct].tolist())
    results = np.empty(len(words), converted.dtype)
    results[distinct] = converted
    return results[source]
