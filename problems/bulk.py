"""Large, regular tables, through Arrow. Whatever is irregular is left to the general reader."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.csv

from copt.problems.layout import Dialect
from copt.problems.numerals import MISSING


def split_columns(body: str, dialect: Dialect, width: int) -> tuple[np.ndarray, list[Any]] | None:
    """The line of each row (from 0) and the columns of text, if each row is one line of `width` cells."""
    data = body.encode()
    quote = dialect.quote.encode()
    if quote in data and dialect.separator.encode() + b" " + quote in data:  # Arrow would keep these quotes
        return None
    names = [str(column) for column in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator, quote_char=dialect.quote, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pyarrow.string())),
        )
    except pyarrow.ArrowInvalid:
        return None
    line_ends = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    if table.num_rows != line_ends + (not data.endswith(b"\n")):
        return None
    empty = np.ones(table.num_rows, bool)
    for column in table.columns:
        empty &= _to_numpy(pyarrow.compute.binary_length(pyarrow.compute.utf8_trim_whitespace(column))) == 0
        if not empty.any():
            return np.arange(table.num_rows), table.columns
    kept = np.flatnonzero(~empty)
    rows = pyarrow.Array.from_buffers(pyarrow.int64(), len(kept), [None, pyarrow.py_buffer(kept)])
    return kept, table.take(rows).columns


def to_floats(cells: Any, decimal_comma: bool = False) -> np.ndarray | None:
    """A column of plain numbers, with NaN where one is missing; None if it holds anything else."""
    if decimal_comma:
        if pyarrow.compute.any(pyarrow.compute.match_substring(cells, ".")).as_py():
            return None
        cells = pyarrow.compute.replace_substring(cells, ",", ".")
    with suppress(pyarrow.ArrowInvalid):
        return _to_numpy(cells.cast(pyarrow.float64()))
    cells = pyarrow.compute.utf8_trim_whitespace(cells)
    gaps = "(?i)^(" + "|".join(rf"\Q{word}\E" for word in MISSING) + ")$"
    with suppress(pyarrow.ArrowInvalid):
        return _to_numpy(pyarrow.compute.replace_substring_regex(cells, gaps, "nan").cast(pyarrow.float64()))
    return None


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
