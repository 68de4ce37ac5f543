"""From the expressions of an .nl file to terms, on a stack of affine forms.

A prefix expression is read backwards, so an operator finds its first operand on top. The entries of the forms lie
end to end, so that a sum costs nothing. Constants are folded, and only what is nonlinear becomes a term.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.nl import scan as nl
from copt.kernels.scalars import as_int
from copt.kernels.tape import operations as op
from copt.kernels.tape.rules import value_of

# The tape's operation for each of AMPL's functions.
FUNCTIONS = {
    **{nl.FLOOR: op.FLOOR, nl.ABS: op.ABS, nl.ATAN2: op.ATAN2, 37: op.TANH, 38: op.TAN, 39: op.SQRT},
    **{40: op.SINH, 41: op.SIN, 43: op.LOG, 44: op.EXP, 45: op.COSH, 46: op.COS, 47: op.ATANH},
    **{49: op.ATAN, 50: op.ASINH, 51: op.ASIN, 52: op.ACOSH, 53: op.ACOS},
}
_OPERATION = np.array([FUNCTIONS.get(code, op.LOG) for code in range(nl.SUM)])

# The places of `Builder.sizes`: forms on the stack, terms, entries put out, and whether room ran out.
FORMS, TERMS, ENTRIES, FULL = range(4)
ARGUMENT, ROW, DEFINED = range(3)  # whose an entry is


class Builder(NamedTuple):
    n: int
    sizes: np.ndarray
    # The stack. Form f has the entries from start[f] to start[f + 1].
    start: np.ndarray
    constant: np.ndarray
    form_depth: np.ndarray
    column: np.ndarray
    coefficient: np.ndarray
    # The terms.
    operation: np.ndarray
    depth: np.ndarray
    offset: np.ndarray
    # The entries put out, as many as the stack can have: whose, row, column; and the value.
    entries: np.ndarray
    values: np.ndarray


@loop
def lower(
    b: Builder,
    tokens: np.ndarray,
    reals: np.ndarray,
    row_constant: np.ndarray,
    defined: np.ndarray,
    defined_constant: np.ndarray,
    place: np.ndarray,
) -> None:
    """Puts out the entries of each row's expression and of each term's arguments.

    `defined` is work space, with a row of three for each defined variable; `place` has -1 for each column.
    """
    for last in range(len(tokens)):
        closing, number = tokens[last, 0], tokens[last, 1]
        if closing != nl.ROW and closing != nl.DEFINITION:
            continue
        b.sizes[FORMS] = b.start[0] = 0
        token = last - 1
        while token >= 0 and tokens[token, 0] >= nl.VARIABLE and not b.sizes[FULL]:
            kind, first = as_int(tokens[token, 0]), as_int(tokens[token, 1])
            if kind == nl.NUMBER:
                _push(b, reals[token], 0)
            elif kind == nl.VARIABLE and first < b.n:
                _push(b, 0.0, 0)
                _append(b, first, 1.0)
            elif kind == nl.VARIABLE:
                _push(b, defined_constant[first - b.n], defined[first - b.n, 2])
                for entry in range(defined[first - b.n, 0], defined[first - b.n, 1]):
                    _append(b, as_int(b.entries[entry, 2]), b.values[entry])
            else:
                _operate(b, kind, first)
            token -= 1
        if b.sizes[FULL]:
            return
        if closing == nl.ROW:
            row_constant[number] = b.constant[0]
            _put_out(b, 0, ROW, as_int(number))
        else:
            _collect(b, place)
            defined[number - b.n, 0], defined_constant[number - b.n] = b.sizes[ENTRIES], b.constant[0]
            _put_out(b, 0, DEFINED, 0)
            defined[number - b.n, 1], defined[number - b.n, 2] = b.sizes[ENTRIES], b.form_depth[0]


@inner
def _operate(b: Builder, code: int, count: int) -> None:
    top = b.sizes[FORMS] - 1
    if code == nl.PLUS or code == nl.SUM:
        _add(b, count)
    elif code == nl.NEGATE:
        _scale(b, top, -1.0, 0.0)
    elif code == nl.TIMES or code == nl.DIVIDE:
        _product(b, code == nl.DIVIDE)
    elif code == nl.POWER:
        _power(b)
    elif code == nl.MINUS or code == nl.LESS or nl.LT <= code <= nl.NE:
        _difference(b, code)
    elif code == nl.IF:
        _choose(b)
    elif code == nl.MAX or code == nl.OR or code == nl.ANY:
        _largest(b, count, 1.0)
    elif code == nl.MIN or code == nl.AND or code == nl.ALL:
        _largest(b, count, -1.0)
    elif code == nl.NOT:
        _apply(b, op.NONZERO, 1)
        _scale(b, top, -1.0, 1.0)
    elif code == nl.CEIL:
        _scale(b, top, -1.0, 0.0)
        _apply(b, op.FLOOR, 1)
        _scale(b, top, -1.0, 0.0)
    else:
        _apply(b, _OPERATION[code], count)
        if code == nl.LOG10:
            _scale(b, top, 1.0 / np.log(10.0), 0.0)


@inner
def _product(b: Builder, divides: bool) -> None:
    top = b.sizes[FORMS] - 1
    if _is_constant(b, top - 1) and not (divides and (b.constant[top - 1] == 0.0 or _is_constant(b, top))):
        _scale(b, top, 1.0 / b.constant[top - 1] if divides else b.constant[top - 1], 0.0)
        b.constant[top - 1] = 0.0
    elif _is_constant(b, top) and not divides:
        _scale(b, top - 1, b.constant[top], 0.0)
        b.constant[top] = 0.0
    else:
        _apply(b, op.DIVIDE if divides else op.MULTIPLY, 2)
        return
    _add(b, 2)


@inner
def _power(b: Builder) -> None:
    top = b.sizes[FORMS] - 1
    base, exponent = b.constant[top], b.constant[top - 1]
    if not _is_constant(b, top - 1) and _is_constant(b, top) and base > 0.0:
        b.sizes[FORMS] = top
        _scale(b, top - 1, np.log(base), 0.0)
        _apply(b, op.EXP, 1)
    elif not _is_constant(b, top - 1):
        _apply(b, op.GENERAL_POWER, 2)
    elif exponent == 0.0:
        b.sizes[FORMS] = top - 1
        _push(b, 1.0, 0)
    elif exponent == 1.0:
        b.constant[top - 1] = 0.0
        _add(b, 2)
    else:
        _apply(b, op.SQUARE if exponent == 2.0 else op.POWER, 2)


@inner
def _difference(b: Builder, code: int) -> None:
    """a - b, and what is a function of it: `less` and the comparisons."""
    top = b.sizes[FORMS] - 1
    _scale(b, top if code == nl.LT or code == nl.GE else top - 1, -1.0, 0.0)
    _add(b, 2)
    if code == nl.LESS:
        _push(b, 0.0, 0)
        _apply(b, op.MAX, 2)
    elif code != nl.MINUS:
        _apply(b, op.NONZERO if code == nl.EQ or code == nl.NE else op.POSITIVE, 1)
        if code == nl.LE or code == nl.GE or code == nl.EQ:
            _scale(b, top - 1, -1.0, 1.0)


@inner
def _largest(b: Builder, count: int, sign: float) -> None:
    """max, or for a sign of -1, min. On truth values they are `or` and `and`."""
    first = b.sizes[FORMS] - count
    for form in range(first, first + count):
        _scale(b, form, sign, 0.0)
    for _ in range(count - 1):
        _apply(b, op.MAX, 2)
    _scale(b, first, sign, 0.0)


@inner
def _choose(b: Builder) -> None:
    """if c then t else e, as gate(t, c) + gate(e, 1 - c)."""
    _apply(b, op.NONZERO, 1)
    condition = b.sizes[FORMS] - 1
    first = _record(b, op.GATE, condition - 1, condition)
    _scale(b, condition, -1.0, 1.0)
    second = _record(b, op.GATE, condition - 2, condition)
    b.sizes[FORMS] -= 3
    _push(b, 0.0, max(b.depth[first], b.depth[second]))
    _append(b, b.n + first, 1.0)
    _append(b, b.n + second, 1.0)


@inner
def _apply(b: Builder, operation: int, count: int) -> None:
    """Replaces the top one or two forms by an operation on them."""
    top = b.sizes[FORMS] - 1
    bottom = b.sizes[FORMS] = top + 1 - count
    if b.start[bottom] == b.start[top + 1]:
        _push(b, value_of(operation, b.constant[top], b.constant[bottom]), 0)
    else:
        term = _record(b, operation, top, bottom)
        _push(b, 0.0, b.depth[term])
        _append(b, b.n + term, 1.0)


@inner
def _record(b: Builder, operation: int, first: int, second: int) -> int:
    """A new term on two forms, or on one if they are the same."""
    term = b.sizes[TERMS]
    b.sizes[TERMS] = term + 1
    b.operation[term], b.depth[term] = operation, 1 + max(b.form_depth[first], b.form_depth[second])
    b.offset[2 * term], b.offset[2 * term + 1] = (
        b.constant[first],
        b.constant[second] if second != first else 0.0,
    )
    _put_out(b, first, ARGUMENT, 2 * term)
    if second != first:
        _put_out(b, second, ARGUMENT, 2 * term + 1)
    return term


@inner
def _put_out(b: Builder, form: int, whose: int, row: int) -> None:
    entry = b.sizes[ENTRIES]
    if entry + b.start[form + 1] - b.start[form] > len(b.values):
        b.sizes[FULL] = 1
        return
    for p in range(b.start[form], b.start[form + 1]):
        b.entries[entry, 0], b.entries[entry, 1], b.entries[entry, 2] = whose, row, b.column[p]
        b.values[entry] = b.coefficient[p]
        entry += 1
    b.sizes[ENTRIES] = entry


@inner
def _collect(b: Builder, place: np.ndarray) -> None:
    """Collects the like terms of the only form, so that a chain of definitions cannot double them at each link."""
    size = 0
    for p in range(b.start[1]):
        column = b.column[p]
        if place[column] < 0:
            place[column], b.column[size], b.coefficient[size] = size, column, b.coefficient[p]
            size += 1
        else:
            b.coefficient[place[column]] += b.coefficient[p]
    b.start[1] = size
    for p in range(size):
        place[b.column[p]] = -1


@inner
def _is_constant(b: Builder, form: int) -> bool:
    return b.start[form] == b.start[form + 1]


@inner
def _push(b: Builder, constant: float, depth: int) -> None:
    form = b.sizes[FORMS]
    b.start[form + 1], b.constant[form], b.form_depth[form] = b.start[form], constant, depth
    b.sizes[FORMS] = form + 1


@inner
def _append(b: Builder, column: int, coefficient: float) -> None:
    """Adds an entry to the top form."""
    p = b.start[b.sizes[FORMS]]
    if p == len(b.column):
        b.sizes[FULL] = 1
        return
    b.column[p], b.coefficient[p], b.start[b.sizes[FORMS]] = column, coefficient, p + 1


@inner
def _scale(b: Builder, form: int, factor: float, shift: float) -> None:
    b.constant[form] = factor * b.constant[form] + shift
    for p in range(b.start[form], b.start[form + 1]):
        b.coefficient[p] *= factor


@inner
def _add(b: Builder, count: int) -> None:
    """Replaces the top forms by their sum."""
    end = b.sizes[FORMS]
    first, stop, constant, depth = end - count, b.start[end], 0.0, 0
    for form in range(first, end):
        constant, depth = constant + b.constant[form], max(depth, b.form_depth[form])
    b.start[first + 1], b.constant[first], b.form_depth[first] = stop, constant, depth
    b.sizes[FORMS] = first + 1
