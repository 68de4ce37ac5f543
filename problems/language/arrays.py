"""Files that hold one array of numbers: `.npy`, SciPy's `.npz`, Matrix Market, or a table without labels."""

import io
import math
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from copt.problems.errors import InputError
from copt.problems.files import format_suffix, read_bytes, read_text
from copt.problems.language.values import MAX_AXES, Constant, Sparse
from copt.problems.numerals import is_missing, is_number
from copt.problems.tables import parse_table
from copt.problems.triplets import MAX_ENTRIES, require_room

_KINDS = {
    ".npy": "NumPy array",
    ".npz": "sparse matrix from scipy.sparse.save_npz",
    ".mtx": "Matrix Market file",
}


def is_array_file(path: Path) -> bool:
    return format_suffix(path) in _KINDS


def read_array(path: Path) -> Constant:
    """A file of one column is a vector."""
    suffix = format_suffix(path)
    try:
        if suffix in _KINDS:
            read = {".npy": _read_npy, ".npz": _read_npz, ".mtx": _read_mtx}[suffix]
            array = read(path)
        else:
            array = _read_numbers(path)
        if array.ndim == 2 and array.shape[1] == 1:
            array = (array if isinstance(array, np.ndarray) else array.toarray())[:, 0]
        return from_array(array)
    except InputError as error:
        raise InputError(error.cause, path, error.line) from None
    except MemoryError:
        raise
    except Exception as error:  # these libraries have no one error for a damaged file
        raise InputError(f"this is not a whole {_KINDS.get(suffix, 'table')} ({error})", path) from None


def from_array(array: Any) -> Constant:
    """The value of a NumPy array or a SciPy sparse matrix."""
    if array.dtype.kind not in "biuf" or array.ndim > MAX_AXES:
        raise InputError(f"an array of real numbers is needed, not one of {array.dtype}")
    if not isinstance(array, np.ndarray):
        require_room(max(array.shape), "rows or columns")
        if array.ndim == 2:
            value = Sparse(array.astype(float))
            if np.isnan(value.matrix.data).any():
                raise InputError("an entry of this matrix is NaN; a number is needed")
            return value
        array = array.toarray()
    data = np.array(array, float, order="C")
    if np.isnan(data).any():
        raise InputError(f"entry {np.argwhere(np.isnan(data))[0].tolist()} is NaN; a number is needed")
    return Constant(data[None], (None,) * data.ndim)


def _read_npy(path: Path) -> np.ndarray:
    stream = io.BytesIO(read_bytes(path))
    formats = np.lib.format
    read_header = (
        formats.read_array_header_1_0 if formats.read_magic(stream)[0] == 1 else formats.read_array_header_2_0
    )
    require_room(math.prod(read_header(stream)[0]), "entries")
    stream.seek(0)
    return formats.read_array(stream, allow_pickle=False)


def _read_npz(path: Path) -> Any:
    from scipy.sparse import load_npz

    stream = io.BytesIO(read_bytes(path))
    if sum(member.file_size for member in zipfile.ZipFile(stream).infolist()) > 32 * MAX_ENTRIES:
        raise InputError(f"this matrix is too large: the limit is {MAX_ENTRIES:,} entries")
    stream.seek(0)
    try:
        matrix = load_npz(stream)
    except ValueError as error:
        raise ValueError(str(error).replace(str(stream), path.name)) from None
    require_room(max(matrix.shape), "rows or columns")
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def _read_mtx(path: Path) -> Any:
    from scipy.io import mminfo, mmread

    text = read_text(path).strip().encode() + b"\n"
    rows, columns, entries = mminfo(io.BytesIO(text))[:3]
    require_room(max(rows, columns, entries), "entries")
    body = re.sub(rb"%.*", b"", text)
    if stray := body.translate(None, b"0123456789+-.eE \t\n")[:1]:  # SciPy would read 1,5 as 1
        cause = f"{stray.decode('latin-1')!a} cannot be part of a number; write numbers with a decimal point"
        raise InputError(cause, line=body.count(b"\n", 0, body.index(stray)) + 1)
    return mmread(io.BytesIO(text))


def _read_numbers(path: Path) -> np.ndarray:
    text = read_text(path)
    table = parse_table(text, path, header=False)
    first = [table.cells(column, slice(1))[0] for column in range(table.width)]
    if not any(is_number(cell) or is_missing(cell) for cell in first):
        table = parse_table(text, path, header=True)
    return np.column_stack([table.numbers(column, infinite=True) for column in range(table.width)])
