"""What follows the header of an .nl file."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from copt.kernels.nl import lower, scan
from copt.problems import triplets
from copt.problems.errors import InputError
from copt.problems.terms import Functions, Terms, assemble
from copt.problems.triplets import MAX_ENTRIES, Triplets

if TYPE_CHECKING:
    from copt.problems.formats.nl import Header

_CUT_SHORT = "the file is cut short or damaged; write it again"
_OPERATORS = {
    4: "mod",
    55: "div",
    56: "precision",
    57: "round",
    58: "trunc",
    59: "count",
    64: "piecewise-linear",
}


class Body(NamedTuple):
    functions: Functions
    constants: np.ndarray  # of the constraints
    limits: np.ndarray  # lower and upper, of the variables and then the constraints
    start: np.ndarray
    maximize: bool


def read_body(data: bytes, header: "Header") -> Body:
    n, m = header.n, header.m
    tokens, reals = _tokens(data, header)
    kind, first, second = tokens.T

    limits = np.full((2, n + m), [[-np.inf], [np.inf]])
    given = np.flatnonzero(kind == scan.LIMIT)
    for limit, side in zip(limits, (scan.LOWER_SIDE, scan.UPPER_SIDE), strict=True):
        own = given[second[given] & side != 0]
        limit[first[own]] = reals[own]
    start = np.full(n, np.nan)
    given = np.flatnonzero(kind == scan.START)
    start[first[given]] = reals[given]
    given = np.flatnonzero(kind == scan.SENSE)
    maximize = bool(second[given[first[given] == 0]].any())

    given = np.flatnonzero(kind == scan.LINEAR)
    if len(given) != header.nonzeros:
        raise InputError(
            f"there are {len(given)} nonzeros, but the header counts {header.nonzeros}; {_CUT_SHORT}", line=8
        )
    linear = Triplets(first[given].astype(np.int64), second[given].astype(np.int64), reals[given])
    expressions, constants, terms = _expressions(tokens, reals, header)
    rows = triplets.concatenate([linear, expressions])
    if header.objectives > 1:
        rows = rows.select(rows.row <= m)
    if not np.isfinite(constants[: m + 1]).all() or np.isinf(start).any():
        raise InputError("a constant or a starting value is not a finite number")
    with np.errstate(all="ignore"):
        return Body(assemble(n, m, rows, constants[m], terms), constants[:m], limits, start, maximize)


def _tokens(data: bytes, header: "Header") -> tuple[np.ndarray, np.ndarray]:
    encoding = (
        (scan.BIG_ENDIAN if header.is_big_endian else scan.LITTLE_ENDIAN) if header.is_binary else scan.TEXT
    )
    room, state = (
        len(data) + 8,
        np.zeros(scan.SEGMENTS + 1, np.int64),
    )  # memory that is not touched costs nothing
    tokens, reals, spans = np.empty((room, 3), np.int32), np.zeros(room), np.empty((room // 2, 3), np.int32)
    state[scan.POSITION] = header.size
    seen = np.zeros(header.n + header.defined + header.m + header.objectives, np.uint8)
    scanner = scan.Scanner(
        np.frombuffer(data, np.uint8), encoding, state, tokens, reals, reals.view(np.int64), spans
    )
    scan.scan(scanner, header.n, header.m, header.objectives, seen)

    def error(cause: str, position: int) -> InputError:
        if header.is_binary:
            return InputError(f"at byte {position}: {cause}")
        return InputError(cause, line=data.count(b"\n", 0, max(position - 1, 0)) + 1)

    if state[scan.FAULT]:
        raise error(_fault(data, state), int(state[scan.FAULT_AT]))
    needed = scan.HAS_BOUNDS | (scan.HAS_RANGES if header.m else 0)
    if state[scan.SEGMENTS] & needed != needed or not seen[header.n + header.defined :].all():
        raise error(f"a constraint, an objective or the limits are missing; {_CUT_SHORT}", len(data))
    spans, reals = spans[: state[scan.SPANS]], reals[: state[scan.TOKENS]]
    reals[spans[:, 0]] = [_number(data[first:end]) for first, end in zip(*spans.T[1:].tolist(), strict=True)]
    if np.isnan(reals).any():
        for _, first, end in spans[np.isnan(reals[spans[:, 0]])][:1]:
            raise error(f"expected a number, not {data[first:end][:40].decode(errors='replace')!r}", end)
        raise InputError("a number in the file is NaN")
    return tokens[: len(reals)], reals


def _number(word: bytes) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan


def _fault(data: bytes, state: np.ndarray) -> str:
    fault, position, detail = state[[scan.FAULT, scan.FAULT_AT, scan.DETAIL]].tolist()
    if fault == scan.NOT_A_COUNT:
        return f"expected a whole number, not {data[detail:position][:40].decode(errors='replace')!r}"
    if fault == scan.UNEXPECTED:
        return f"{chr(detail)!r} cannot stand here; {_CUT_SHORT}"
    if fault == scan.OPERATOR:
        name = f" ({_OPERATORS[detail]})" if detail in _OPERATORS else ""
        return f"the operator o{detail}{name} is not supported"
    return {
        scan.TRUNCATED: "the file ends too early; write it again",
        scan.OUT_OF_RANGE: f"{detail} is outside the range that the header allows here",
        scan.UNDEFINED: f"the variable v{detail} is used before it is defined",
        scan.REPEATED: "the expression that ends here was given before",
        scan.ORDERED_SET: "special ordered sets are not supported",
    }[fault]


def _expressions(
    tokens: np.ndarray, reals: np.ndarray, header: "Header"
) -> tuple[Triplets, np.ndarray, Terms]:
    """The entries and the constant of each row's expression, and the terms."""
    forms = len(tokens) + 2
    terms, room = 3 * forms, 2 * forms
    constants = np.zeros(header.m + header.objectives + 1)
    while True:
        b = lower.Builder(
            header.n,
            sizes=np.zeros(lower.FULL + 1, np.int64),
            start=np.empty(forms, np.int64),
            constant=np.empty(forms),
            form_depth=np.empty(forms, np.int64),
            column=np.empty(room, np.int64),
            coefficient=np.empty(room),
            operation=np.empty(terms, np.uint8),
            depth=np.empty(terms, np.int64),
            offset=np.empty(2 * terms),
            entries=np.empty((room, 3), np.int64),
            values=np.empty(room),
        )
        defined = np.empty((header.defined, 3), np.int64), np.empty(header.defined)
        lower.lower(
            b,
            tokens,
            reals,
            constants,
            *defined,
            np.full(header.n + terms if header.defined else 0, -1, np.int32),
        )
        if not b.sizes[lower.FULL]:
            break
        if room >= MAX_ENTRIES:
            raise InputError(f"the defined variables expand to more than {MAX_ENTRIES:,} coefficients")
        room = min(8 * room, MAX_ENTRIES)
    terms, size = b.sizes[lower.TERMS], b.sizes[lower.ENTRIES]
    whose, entries = b.entries[:size, 0], Triplets(b.entries[:size, 1], b.entries[:size, 2], b.values[:size])
    found = Terms(
        b.operation[:terms], b.depth[:terms], entries.select(whose == lower.ARGUMENT), b.offset[: 2 * terms]
    )
    return entries.select(whose == lower.ROW), constants, found
