"""The reader of AMPL's .nl files, text and binary, as AMPL, Pyomo and JuMP write them."""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from copt.problems.errors import InputError
from copt.problems.files import FilePath, read_bytes, read_text
from copt.problems.formats.conventions import as_limits, integer_refusal, relaxation_note
from copt.problems.model import Numbered, Problem

_HEADER_LINES = 10
_LEAST_NUMBERS = (3, 2, 2, 2, 2, 2, 2, 2, 5)  # on each line after the first


class Header(NamedTuple):
    size: int  # in bytes
    is_binary: bool
    is_big_endian: bool
    n: int
    m: int
    objectives: int
    defined: int  # variables
    nonzeros: int  # of the Jacobian and the gradients
    integers: np.ndarray


def read_nl(path: FilePath, relax: bool = False) -> Problem:
    """Names come from the .col and .row files beside `path`, if they are there."""
    data = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    header = _header(data, path)
    n, m, sources = header.n, header.m, list[Path]()
    variable_names = _names(path, ".col", n, n, sources) or Numbered("x", n)
    constraint_names = _names(path, ".row", m, m + header.objectives, sources) or Numbered("c", m)
    messages = []
    if len(header.integers):
        if not relax:
            raise InputError(integer_refusal(variable_names, header.integers), path, 7)
        messages.append(relaxation_note(variable_names, header.integers))
    if header.objectives > 1:
        messages.append(f"The file has {header.objectives} objectives; as in AMPL, the first is used.")

    from copt.problems.formats.nl_body import read_body  # it needs Numba

    try:
        body = read_body(data, header)
    except InputError as error:
        raise InputError(error.cause, path, error.line) from None
    lower, upper = as_limits(body.limits)
    if (wrong := np.flatnonzero(np.isposinf(lower) | np.isneginf(upper))).size:
        name = variable_names[wrong[0]] if wrong[0] < n else constraint_names[wrong[0] - n]
        raise InputError(f"no number can meet the infinite limit of {name}", path)
    return Problem(
        **body.functions._asdict(),
        lower=lower[n:] - body.constants,
        upper=upper[n:] - body.constants,
        lb=lower[:n],
        ub=upper[:n],
        variable_names=variable_names,
        constraint_names=constraint_names,
        maximize=body.maximize,
        start=None if np.isnan(body.start).all() else body.start,
        messages=messages,
        sources=sources,
    )


def warmup() -> None:
    """Compiles the reader's kernels."""
    from copt.problems.formats.nl_body import read_body

    data = b"g\n1 0 0\n" + b"0 0 0 0 0\n" * (_HEADER_LINES - 2) + b"b\n3\n"
    read_body(data, _header(data, ""))


def _header(data: bytes, path: FilePath) -> Header:
    if data[:1] not in (b"g", b"b"):
        cause = "this is not an .nl file, which starts with g or b" if data.strip() else "the file is empty"
        raise InputError(cause, path, 1)
    *lines, _ = data[:100_000].split(b"\n", _HEADER_LINES)
    if len(lines) < _HEADER_LINES:
        raise InputError("the file ends inside its header; write it again", path, len(lines) + 1)
    rows = []
    for line, (text, least) in enumerate(zip(lines[1:], _LEAST_NUMBERS, strict=True), 2):
        words = text.partition(b"#")[0].split()
        if len(words) < least or not all(word.isdigit() and len(word) < 16 for word in words):
            raise InputError(f"this line of the header must hold at least {least} counts", path, line)
        rows.append([*map(int, words), 0, 0, 0, 0])
    sizes, kinds, _, nonlinear, machine, discrete, nonzeros, _, defined = rows
    for count, line, what in [
        (sizes[5], 2, "logical constraints"),
        (kinds[2], 3, "complementarity constraints"),
        (machine[1], 6, "imported functions"),
    ]:
        if count:
            raise InputError(f"{what} are not supported", path, line)
    n, m, objectives = sizes[:3]
    if not n:
        raise InputError("the problem has no variables", path, 2)
    if n + m + objectives + sum(defined) > len(data) or len(data) >= 2**31:
        cause = "the header counts more than the file can hold; it is cut short or damaged"
        raise InputError(cause if len(data) < 2**31 else "the file is too large: the limit is 2 GB", path, 2)

    # Variables come in groups: nonlinear in both, in constraints, in objectives, and linear. Integers end each.
    in_constraints, in_objectives, in_both = nonlinear[:3]
    ends = [in_both, in_constraints, max(in_constraints, in_objectives), n]
    counts = [*discrete[2:5], discrete[0] + discrete[1]]
    if any(count > end or end > n for count, end in zip(counts, ends, strict=True) if count):
        raise InputError("the header counts more integer variables than there are variables", path, 7)
    integers = np.concatenate([np.arange(end - count, end) for count, end in zip(counts, ends, strict=True)])
    size = sum(map(len, lines)) + _HEADER_LINES
    return Header(
        size, data[:1] == b"b", machine[2] == 2, n, m, objectives, sum(defined), sum(nonzeros[:2]), integers
    )


def _names(path: FilePath, suffix: str, count: int, lines: int, sources: list[Path]) -> Sequence[str] | None:
    """The names in a file beside `path`, unless it belongs to another problem."""
    file = Path(str(path).removesuffix(".gz")).with_suffix(suffix)
    if not file.is_file():
        return None
    sources.append(file)
    names = read_text(file).removesuffix("\n").split("\n")
    return names[:count] if len(names) in (count, lines) and len(set(names[:count])) == count else None
