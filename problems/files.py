"""Reading and writing whole files, with failures as `InputError`."""

import gzip
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import webencodings

from copt.problems.errors import InputError

FilePath = str | os.PathLike[str]


def format_suffix(path: FilePath) -> str:
    """The suffix that names the format, in lower case: `.mps` for `A.MPS.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_bytes(path: FilePath) -> bytes:
    """The contents of a file, decompressed if its name ends in `.gz`."""
    try:
        data = Path(path).read_bytes()
        return gzip.decompress(data) if str(path).lower().endswith(".gz") else data
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"not a whole gzip file ({error})", path) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None


def read_text(path: FilePath) -> str:
    """The text of a file in UTF-8, or in UTF-16 with a byte order mark. Every line ends in a line feed."""
    try:
        text: str = webencodings.decode(read_bytes(path), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"byte 0x{error.object[error.start]:02x} is not UTF-8 text; save the file as UTF-8"
        raise InputError(cause, path, line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """A stream whose contents replace `path` only once they are all written."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe must not be replaced
            with open(path, "wb") as stream:
                yield stream
            return
        with open(draft, "xb") as stream:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", path) from None
    finally:
        with suppress(OSError):
            draft.unlink()
