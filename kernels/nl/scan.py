"""The segments of an .nl file, text or binary, as a list of tokens. Every index in them is checked here.

The format is described in D. M. Gay, "Writing .nl Files" (2005).
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.scalars import as_int

# A token is a kind, two integers and a real number. Kinds from 0 are AMPL's operators, with their operand count.
NUMBER = -1
VARIABLE = -2  # its number, which is n or more for a defined variable
ROW = -3  # ends the expression of a row; the objective is row m, and any further one is a later row
DEFINITION = -4  # ends the expression of a defined variable
LINEAR = -5  # row, variable, coefficient
START = -6  # variable, -, value
LIMIT = -7  # variable, or n + row; its SIDES; value
SENSE = -8  # objective, whether it is maximized
LOWER_SIDE, UPPER_SIDE = 1, 2

PLUS, MINUS, TIMES, DIVIDE, POWER, LESS, MIN, MAX = 0, 1, 2, 3, 5, 6, 11, 12
FLOOR, CEIL, ABS, NEGATE, OR, AND, LT, LE, EQ, GE, GT, NE = 13, 14, 15, 16, 20, 21, 22, 23, 24, 28, 29, 30
NOT, IF, LOG10, ATAN2, SUM, ALL, ANY = 34, 35, 42, 48, 54, 70, 71
_LISTED = -1  # the number of operands follows the operator
_OPERANDS = np.zeros(ANY + 1, np.int64)
_OPERANDS[[FLOOR, CEIL, ABS, NEGATE, NOT, *range(37, 54)]] = 1
_OPERANDS[[PLUS, MINUS, TIMES, DIVIDE, POWER, LESS, OR, AND, LT, LE, EQ, GE, GT, NE, ATAN2]] = 2
_OPERANDS[IF] = 3
_OPERANDS[[MIN, MAX, SUM, ALL, ANY]] = _LISTED

# The places of `Scanner.state`, and the faults.
POSITION, TOKENS, SPANS, FAULT, FAULT_AT, DETAIL, SEGMENTS = range(7)
TRUNCATED, NOT_A_COUNT, OUT_OF_RANGE, UNEXPECTED, OPERATOR, UNDEFINED, REPEATED, ORDERED_SET = range(1, 9)
HAS_BOUNDS, HAS_RANGES = 1, 2  # bits of SEGMENTS
TEXT, LITTLE_ENDIAN, BIG_ENDIAN = range(3)

_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
_C, _O, _V, _J, _G, _S, _X, _D, _R, _B, _K = b"COVJGSxdrbk"
_N, _SHORT, _LONG, _VARIABLE, _OPERATOR = b"nslvo"
_ZERO, _MINUS, _PLUS, _POINT, _E, _HASH, _BLANK, _NEWLINE = b"0-+.e# \n"


class Scanner(NamedTuple):
    data: np.ndarray  # uint8
    encoding: int
    state: np.ndarray
    tokens: np.ndarray  # int32, with a row of three for each byte of the data
    reals: np.ndarray
    real_bits: np.ndarray  # the same memory, as int64
    spans: (
        np.ndarray
    )  # token, first byte, end: the numbers that the caller must convert, to round them correctly


@loop
def scan(s: Scanner, n: int, m: int, objectives: int, seen: np.ndarray) -> None:
    """Reads from state[POSITION] to the end or to a fault.

    `seen` is zero on entry, and has a place for each variable, then each defined variable, then each row.
    """
    known = len(seen) - m - objectives
    while _skip(s) and not s.state[FAULT]:
        key = _byte(s)
        if key == _C or key == _O:
            row = _index(s, m) if key == _C else m + _index(s, objectives)
            if key == _O:
                _emit(s, SENSE, row - m, _index(s, 2))
            _expression(s, n, known, seen)
            _close(s, ROW, row, seen, known + row)
        elif key == _V:
            variable, count = _index(s, known), _index(s, len(s.data))
            _integer(s, 4)
            if variable < n:
                _fail(s, OUT_OF_RANGE, variable)
            _emit(s, SUM, count + 1, 0)
            while count and not s.state[FAULT]:
                _emit(s, TIMES, 2, 0)
                _variable(s, n, known, seen)
                _real(s, NUMBER, 0, 0)
                count -= 1
            _expression(s, n, known, seen)
            _close(s, DEFINITION, variable, seen, variable)
        elif key == _J or key == _G or key == _X:
            row = _index(s, m) if key == _J else m + _index(s, objectives) if key == _G else 0
            count = _index(s, n + 1)
            while count and not s.state[FAULT]:
                column = _index(s, n)
                _real(s, START if key == _X else LINEAR, column if key == _X else row, column)
                count -= 1
        elif key == _B:
            s.state[SEGMENTS] |= HAS_BOUNDS
            _limits(s, 0, n)
        elif key == _R:
            s.state[SEGMENTS] |= HAS_RANGES
            _limits(s, n, n + m)
        elif key == _K or key == _D or key == _S:
            _pass_over(s, key)
        else:
            _fail(s, UNEXPECTED, key)


@inner
def _expression(s: Scanner, n: int, known: int, seen: np.ndarray) -> None:
    """An expression in prefix order."""
    needed = 1
    while needed and not s.state[FAULT]:
        needed -= 1
        key = _byte(s)
        if key == _VARIABLE:
            _variable(s, n, known, seen)
        elif key == _N or (s.encoding == TEXT and (key == _SHORT or key == _LONG)):
            _real(s, NUMBER, 0, 0)
        elif key == _SHORT or key == _LONG:
            s.reals[s.state[TOKENS]] = _integer(s, 2 if key == _SHORT else 4)
            _emit(s, NUMBER, 0, 0)
        elif key == _OPERATOR:
            code = _integer(s, 4)
            count = _OPERANDS[code] if 0 <= code < len(_OPERANDS) else 0
            if count == _LISTED:
                count = _index(s, len(s.data))
            if count == 0 and code != SUM:
                _fail(s, OPERATOR, code)
            _emit(s, code, count, 0)
            needed += count
        else:
            _fail(s, UNEXPECTED, key)


@inner
def _variable(s: Scanner, n: int, known: int, seen: np.ndarray) -> None:
    variable = _index(s, known)
    if variable >= n and not seen[variable]:
        _fail(s, UNDEFINED, variable)
    _emit(s, VARIABLE, variable, 0)


@inner
def _close(s: Scanner, kind: int, number: int, seen: np.ndarray, place: int) -> None:
    if not s.state[FAULT]:
        if seen[place]:
            _fail(s, REPEATED, number)
        seen[place] = 1
        _emit(s, kind, number, 0)


@inner
def _limits(s: Scanner, first: int, end: int) -> None:
    """For each, a digit and its numbers: 0 both limits, 1 the upper, 2 the lower, 3 none, 4 one for both."""
    while first < end and not s.state[FAULT]:
        form = _byte(s) - _ZERO
        if form < 0 or form > 4:
            _fail(s, UNEXPECTED, form + _ZERO)
        if form == 0 or form == 2 or form == 4:
            _real(s, LIMIT, first, LOWER_SIDE | UPPER_SIDE if form == 4 else LOWER_SIDE)
        if form == 0 or form == 1:
            _real(s, LIMIT, first, UPPER_SIDE)
        first += 1


@inner
def _pass_over(s: Scanner, key: int) -> None:
    """Column counts, starting multipliers and suffixes. Only a suffix that makes ordered sets changes the problem."""
    kind = _integer(s, 4) if key == _S else 4
    count = _index(s, len(s.data))
    if key == _S:
        length = _index(s, len(s.data)) if s.encoding != TEXT else 0
        _skip(s)
        first = s.state[POSITION]
        end = s.state[POSITION] = (
            min(first + length, len(s.data)) if s.encoding != TEXT else _word_end(s, first)
        )
        if end - first >= 3 and (s.data[first], s.data[first + 1], s.data[first + 2]) == (
            _SHORT,
            _OPERATOR,
            _SHORT,
        ):  # "sos"
            _fail(s, ORDERED_SET, 0)
    tokens, spans = s.state[TOKENS], s.state[SPANS]
    while count and not s.state[FAULT]:
        _integer(s, 4)
        if key != _K and kind & 4:
            _real(s, NUMBER, 0, 0)
        elif key != _K:
            _integer(s, 4)
        s.state[TOKENS], s.state[SPANS] = tokens, spans
        count -= 1


@inner
def _emit(s: Scanner, kind: int, first: int, second: int) -> None:
    token = s.state[TOKENS]
    s.tokens[token, 0], s.tokens[token, 1], s.tokens[token, 2] = kind, first, second
    s.state[TOKENS] = token + 1


@inner
def _fail(s: Scanner, fault: int, detail: int) -> None:
    if not s.state[FAULT]:
        s.state[FAULT], s.state[FAULT_AT], s.state[DETAIL] = fault, s.state[POSITION], detail


@inner
def _skip(s: Scanner) -> bool:
    """Passes the white space and the comments of a text. False at the end."""
    data, at = s.data, s.state[POSITION]
    while s.encoding == TEXT and at < len(data) and (data[at] <= _BLANK or data[at] == _HASH):
        if data[at] == _HASH:
            while at < len(data) - 1 and data[at] != _NEWLINE:
                at += 1
        at += 1
    s.state[POSITION] = at
    return at < len(data)


@inner
def _word_end(s: Scanner, at: int) -> int:
    while at < len(s.data) and s.data[at] > _BLANK and s.data[at] != _HASH:
        at += 1
    return at


@inner
def _byte(s: Scanner) -> int:
    if not _skip(s):
        _fail(s, TRUNCATED, 0)
        return 0
    s.state[POSITION] += 1
    return as_int(s.data[s.state[POSITION] - 1])


@inner
def _integer(s: Scanner, size: int) -> int:
    """A signed integer, which in a binary file has `size` bytes."""
    _skip(s)
    first, value = s.state[POSITION], 0
    end = _word_end(s, first) if s.encoding == TEXT else first + size
    if end == first or end > len(s.data):
        _fail(s, TRUNCATED, 0)
        return 0
    s.state[POSITION] = end
    if s.encoding != TEXT:
        for place in range(size):
            byte = as_int(s.data[first + place if s.encoding == BIG_ENDIAN else end - 1 - place])
            value = value * 256 + byte if place else (byte ^ 128) - 128
        return value
    is_negative = s.data[first] == _MINUS
    for at in range(first + is_negative, end):
        digit = as_int(s.data[at]) - _ZERO
        if digit < 0 or digit > 9 or value > 2**31:
            _fail(s, NOT_A_COUNT, first)
            return 0
        value = value * 10 + digit
    return -value if is_negative else value


@inner
def _index(s: Scanner, end: int) -> int:
    value = _integer(s, 4)
    if 0 <= value < end:
        return value
    _fail(s, OUT_OF_RANGE, value)
    return 0


@inner
def _real(s: Scanner, kind: int, first: int, second: int) -> None:
    """Emits a token with the next real number. Up to 15 digits times a small power of ten round correctly."""
    token = s.state[TOKENS]
    _emit(s, kind, first, second)
    if s.encoding != TEXT:
        s.real_bits[token] = _integer(s, 8)
        return
    if not _skip(s):
        _fail(s, TRUNCATED, 0)
        return
    data, begin = s.data, s.state[POSITION]
    end = s.state[POSITION] = _word_end(s, begin)
    at, digits, mantissa, point = begin + (data[begin] == _MINUS), 0, 0, -1
    while (
        at < end and digits <= 15 and (_ZERO <= data[at] <= _ZERO + 9 or (data[at] == _POINT and point < 0))
    ):
        if data[at] == _POINT:
            point = digits
        else:
            mantissa, digits = mantissa * 10 + (as_int(data[at]) - _ZERO), digits + 1
        at += 1
    exponent = point - digits if point >= 0 else 0
    if at + 4 == end and data[at] == _E and (data[at + 1] == _MINUS or data[at + 1] == _PLUS):
        tens, units = as_int(data[at + 2]) - _ZERO, as_int(data[at + 3]) - _ZERO
        if 0 <= tens <= 9 and 0 <= units <= 9:
            exponent += (10 * tens + units) * (-1 if data[at + 1] == _MINUS else 1)
            at = end
    if at == end and 0 < digits <= 15 and abs(exponent) <= 22:
        size = mantissa * _POWERS_OF_TEN[exponent] if exponent >= 0 else mantissa / _POWERS_OF_TEN[-exponent]
        s.reals[token] = -size if data[begin] == _MINUS else size
    else:
        span = s.state[SPANS]
        s.spans[span, 0], s.spans[span, 1], s.spans[span, 2] = token, begin, end
        s.state[SPANS] = span + 1
