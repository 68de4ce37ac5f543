"""Large, regular tables, through Arrow. Whatever is irregular is left to the general reader."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.csv

from copt.problems.layout import Dialect
from copt.problems.numerals import MISSING

_MISSING_SPELLINGS = [*MISSING, *map(str.upper, MISSING), "NaN"]
_MISSING_PATTERN = "(?i)^(" + "|".join(rf"\Q{word}\E" for word in MISSING) + ")$"
_NAN = pyarrow.Array.from_buffers(pyarrow.float64(), 1, [None, pyarrow.py_buffer(np.array([np.nan]))])[0]


class Column:
    """Text, or numbers whose text is parsed again only if somebody asks for it."""

    def __init__(self, parsed: Any, parse_text: Callable[[], Any] | None = None) -> None:
        self._parsed, self._parse_text = parsed, parse_text
        self.is_numeric = parse_text is not None

    @cached_property
    def _text(self) -> Any:
        return self._parse_text() if self._parse_text else self._parsed

    def cells(self, rows: slice) -> list[str]:
        return [cell.strip() for cell in self._text[rows].to_pylist()]

    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different cells, not yet stripped, and each row's position among them."""
        encoded = self._text.dictionary_encode().combine_chunks()
        return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices).astype(np.intp)

    def floats(self, decimal_comma: bool) -> np.ndarray | None:
        """Plain numbers, with NaN where one is missing; None if the column holds anything else."""
        cells = self._parsed
        if self.is_numeric:
            return _to_numpy(pyarrow.compute.coalesce(cells, _NAN) if cells.null_count else cells)
        if decimal_comma:
            if _holds(cells, "."):
                return None
            cells = pyarrow.compute.replace_substring(cells, ",", ".")
        with suppress(pyarrow.ArrowInvalid):
            return _to_numpy(cells.cast(pyarrow.float64()))
        cells = pyarrow.compute.replace_substring_regex(
            pyarrow.compute.utf8_trim_whitespace(cells), _MISSING_PATTERN, "nan"
        )
        with suppress(pyarrow.ArrowInvalid):
            return _to_numpy(cells.cast(pyarrow.float64()))
        return None


def split_columns(
    source: str | bytes, skip: int, dialect: Dialect, numeric: list[bool]
) -> tuple[np.ndarray, list[Column]] | None:
    """The line of each row and the columns, if each row after `skip` lines is one line of len(numeric) cells.
    `source` is a path or UTF-8 text. The `numeric` columns are expected to hold plain numbers."""
    try:
        columns = _parse(source, skip, dialect, numeric)
    except (pyarrow.ArrowInvalid, OSError):
        return split_columns(source, skip, dialect, [False] * len(numeric)) if any(numeric) else None
    texts = [column for column, is_number in zip(columns, numeric, strict=True) if not is_number]
    if any(_is_irregular(column, dialect) for column in texts):
        return None
    lines = skip + 1 + np.arange(len(columns[0]))
    empty = np.full(
        len(lines),
        all(column.null_count for column, is_number in zip(columns, numeric, strict=True) if is_number),
    )
    for column in texts:
        if empty.any():
            empty &= (
                _to_numpy(pyarrow.compute.binary_length(pyarrow.compute.utf8_trim_whitespace(column))) == 0
            )
    if not empty.any():
        text_of = partial(_parse_text, source, skip, dialect, len(numeric))
        return lines, [
            Column(column, partial(text_of, at) if numeric[at] else None) for at, column in enumerate(columns)
        ]
    if any(numeric):  # only its text tells an empty cell from NA
        return split_columns(source, skip, dialect, [False] * len(numeric))
    kept = np.flatnonzero(~empty)
    rows = pyarrow.Array.from_buffers(pyarrow.int64(), len(kept), [None, pyarrow.py_buffer(kept)])
    return lines[kept], [Column(column.take(rows)) for column in columns]


def _parse(
    source: str | bytes, skip: int, dialect: Dialect, numeric: list[bool], only: tuple[str, ...] = ()
) -> list[Any]:
    kinds = {
        str(at): pyarrow.float64() if is_number else pyarrow.string() for at, is_number in enumerate(numeric)
    }
    with pyarrow.OSFile(source) if isinstance(source, str) else pyarrow.BufferReader(source) as stream:
        return pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=[*kinds], skip_rows=skip, block_size=max(2**19, 2**12 * len(kinds))
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator, quote_char=dialect.quote, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=kinds, null_values=_MISSING_SPELLINGS, include_columns=only
            ),
        ).columns


def _parse_text(source: str | bytes, skip: int, dialect: Dialect, width: int, column: int) -> Any:
    return _parse(source, skip, dialect, [False] * width, (str(column),))[0]


def _is_irregular(column: Any, dialect: Dialect) -> bool:
    """Whether a cell spans lines, or has a space before its quote, which Arrow then keeps."""
    text = b"".join(chunk.buffers()[2] or b"" for chunk in column.chunks)
    spaced_quote = f" {dialect.quote}"
    if b"\n" in text or b"\r" in text:
        return True
    return spaced_quote.encode() in text and bool(
        pyarrow.compute.any(pyarrow.compute.match_substring_regex(column, f"^ *{spaced_quote}")).as_py()
    )


def _holds(column: Any, text: str) -> bool:
    return bool(pyarrow.compute.any(pyarrow.compute.match_substring(column, text)).as_py())


def _to_numpy(column: Any) -> np.ndarray:
    """Arrow's own conversion would import pandas where that is installed, which takes longer than reading."""
    return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks])


def pieces_to_floats(text: np.ndarray, offsets: np.ndarray) -> np.ndarray | None:
    """The numbers text[offsets[i] : offsets[i + 1]] of an array of bytes; None if any is not a number."""
    buffers = [None, pyarrow.py_buffer(offsets.astype(np.int64, copy=False)), pyarrow.py_buffer(text)]
    pieces = pyarrow.Array.from_buffers(pyarrow.large_string(), len(offsets) - 1, buffers)
    with suppress(pyarrow.ArrowInvalid, UnicodeDecodeError):
        return np.from_dlpack(pieces.cast(pyarrow.float64()))
    return None
