"""Convexity by composition rules (Boyd and Vandenberghe, Convex Optimization, 3.2), within the variables' bounds.

Each variable and term gets an interval that holds its values, and bits for what is proven of it.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.convex.structure import CURVATURE_TOL
from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop
from copt.kernels.tape import operations as op
from copt.kernels.tape.rules import value_of

CONVEX, CONCAVE = 1, 2
AFFINE = CONVEX | CONCAVE
_ROOT_CONVEX = 4  # a sum of squares, whose square root is a norm
_LOG_CONVEX = 8  # a sum of exponentials
_QUADRATIC = 16  # a product or a square of affine functions
_RISES, _FALLS = 1, 2
_PROBES = 6
FEW = 24

# The verdicts on a row.
PROVEN, UNPROVEN, QUADRATIC = range(3)  # the last: proven if its quadratic part is semidefinite


class Facts(NamedTuple):
    """For each variable and then each term."""

    low: np.ndarray
    high: np.ndarray
    bits: np.ndarray
    # Work space for the quadratic part of one row: FEW variables, and a matrix over them.
    variables: np.ndarray
    matrix: np.ndarray


@loop
def judge_rows(
    operation: np.ndarray,
    arguments: Csr,
    offset: np.ndarray,
    outputs: Csr,
    needed: np.ndarray,
    facts: Facts,
    verdict: np.ndarray,
) -> int:
    """The first row that is not shown to have the curvature `needed` of it, or -1.

    The variables' facts are given. Rows up to that one get their verdicts.
    """
    n = len(facts.bits) - len(operation)
    for k in range(len(operation)):
        facts.low[n + k], facts.high[n + k], facts.bits[n + k] = _term(
            k, n, operation, arguments, offset, facts
        )
    for i in range(len(needed)):
        verdict[i] = PROVEN
        for p in range(outputs.indptr[i], outputs.indptr[i + 1]):
            bits = facts.bits[n + outputs.indices[p]]
            if _signed(bits, outputs.data[p]) & needed[i] != needed[i]:
                verdict[i] = QUADRATIC if bits & _QUADRATIC and needed[i] != AFFINE else UNPROVEN
            if verdict[i] == UNPROVEN:
                return i
        if verdict[i] == QUADRATIC:
            sign = 1.0 if needed[i] == CONVEX else -1.0
            size = _small_hessian(i, sign, operation, arguments, outputs, facts)
            if size > FEW:
                if _bends_wrongly(i, sign, operation, arguments, outputs, facts.bits[n:]):
                    return i
            elif _is_semidefinite(facts.matrix, size):
                verdict[i] = PROVEN
            else:
                return i
    return -1


@inner
def _small_hessian(
    i: int, sign: float, operation: np.ndarray, arguments: Csr, outputs: Csr, facts: Facts
) -> int:
    """Forms the Hessian of a row's quadratic part, and returns its size; or more than FEW, if it does not fit."""
    n, size, start = len(facts.bits) - len(operation), 0, arguments.indptr
    for p in range(outputs.indptr[i], outputs.indptr[i + 1]):
        k = outputs.indices[p]
        if facts.bits[n + k] & _QUADRATIC:
            second = 2 * k + (operation[k] == op.MULTIPLY)
            for r in range(start[2 * k], start[2 * k + 1]):
                for s in range(start[second], start[second + 1]):
                    a, size = _place(arguments.indices[r], size, facts)
                    b, size = _place(arguments.indices[s], size, facts)
                    if size > FEW:
                        return size
                    entry = sign * outputs.data[p] * arguments.data[r] * arguments.data[s]
                    facts.matrix[a, b] += entry
                    facts.matrix[b, a] += entry
    return size


@inner
def _place(variable: int, size: int, facts: Facts) -> tuple[int, int]:
    """Where a variable stands in the small matrix, which grows if need be; and its size."""
    for place in range(min(size, FEW)):
        if facts.variables[place] == variable:
            return place, size
    if size < FEW:
        facts.variables[size] = variable
        for place in range(size + 1):
            facts.matrix[place, size] = facts.matrix[size, place] = 0.0
    return size, size + 1


@inner
def _is_semidefinite(matrix: np.ndarray, size: int) -> bool:
    """By elimination, with the tolerance of the convex method. The matrix is overwritten."""
    for j in range(size):
        matrix[j, j] *= 1.0 + CURVATURE_TOL
    for j in range(size):
        if not matrix[j, j] >= 0.0:
            return False
        for i in range(j + 1, size):
            if matrix[i, j] != 0.0:
                if matrix[j, j] == 0.0:
                    return False
                for k in range(j + 1, i + 1):
                    matrix[i, k] -= matrix[i, j] / matrix[j, j] * matrix[k, j]
    return True


@inner
def _bends_wrongly(
    i: int, sign: float, operation: np.ndarray, arguments: Csr, outputs: Csr, bits: np.ndarray
) -> bool:
    """Tries a row's quadratic part along a few directions, which spares most indefinite ones a factorization."""
    for probe in range(_PROBES):
        total = size = 0.0
        for p in range(outputs.indptr[i], outputs.indptr[i + 1]):
            k = outputs.indices[p]
            if bits[k] & _QUADRATIC:
                product = outputs.data[p]
                for side in range(2):
                    f, slope = 2 * k + side * (operation[k] == op.MULTIPLY), 0.0
                    for r in range(arguments.indptr[f], arguments.indptr[f + 1]):
                        slope += arguments.data[r] * (
                            ((np.int64(arguments.indices[r]) + 3) * (2 * probe + 7) * 40503) % 1009 - 504
                        )
                    product *= slope
                total, size = total + product, size + abs(product)
        if sign * total < -1e-8 * size:
            return True
    return False


@inner
def _signed(bits: int, factor: float) -> int:
    """What remains proven of a multiple."""
    if factor >= 0.0:
        return bits & ~_QUADRATIC
    return (CONCAVE if bits & CONVEX else 0) | (CONVEX if bits & CONCAVE else 0)


@inner
def _form(f: int, arguments: Csr, offset: np.ndarray, facts: Facts) -> tuple[float, float, int]:
    low = high = offset[f]
    bits = AFFINE | (_ROOT_CONVEX | _LOG_CONVEX if offset[f] >= 0.0 else 0)
    for p in range(arguments.indptr[f], arguments.indptr[f + 1]):
        j, factor = arguments.indices[p], arguments.data[p]
        low += factor * (facts.low[j] if factor > 0.0 else facts.high[j])
        high += factor * (facts.high[j] if factor > 0.0 else facts.low[j])
        bits &= _signed(facts.bits[j], factor)
    return (low if low == low else -np.inf), (high if high == high else np.inf), bits


@inner
def _term(
    k: int, n: int, operation: np.ndarray, arguments: Csr, offset: np.ndarray, facts: Facts
) -> tuple[float, float, int]:
    code, start = operation[k] + np.int64(0), arguments.indptr
    low, high, bits = _form(2 * k, arguments, offset, facts)
    other_low, other_high, other_bits = _form(2 * k + 1, arguments, offset, facts)
    if code == op.MAX:
        return max(low, other_low), max(high, other_high), bits & other_bits & CONVEX
    if code == op.MULTIPLY:
        sign_known = low >= 0.0 and other_low >= 0.0
        return (0.0 if sign_known else -np.inf), np.inf, _product(k, n, operation, arguments, offset)
    if code == op.DIVIDE and start[2 * k] == start[2 * k + 1]:
        least, most, bits = _composed(op.POWER, -1.0, other_low, other_high, other_bits)
        if low > 0.0:
            return low * least, low * most, bits
        return (low * most, low * least, _signed(bits, low)) if low < 0.0 else (-np.inf, np.inf, 0)
    if code == op.DIVIDE:  # a sum of squares over a positive concave function
        is_convex = bits & _ROOT_CONVEX and other_bits & CONCAVE and other_low >= 0.0
        return (0.0, np.inf, CONVEX) if is_convex else (-np.inf, np.inf, 0)
    if code == op.POWER and other_low == 0.5:
        code = op.SQRT
    least, most, result = _composed(code, other_low, low, high, bits)
    if (code == op.SQRT and bits & _ROOT_CONVEX) or (code == op.LOG and bits & _LOG_CONVEX):
        result |= CONVEX
    elif code == op.SQUARE and result & CONVEX:
        result |= _ROOT_CONVEX | (_QUADRATIC if _is_linear(2 * k, n, arguments) else 0)
    elif code == op.EXP and result & CONVEX:
        result |= _LOG_CONVEX
    return least, most, result


@inner
def _is_linear(f: int, n: int, arguments: Csr) -> bool:
    return (
        arguments.indptr[f] == arguments.indptr[f + 1] or arguments.indices[arguments.indptr[f + 1] - 1] < n
    )


@inner
def _product(k: int, n: int, operation: np.ndarray, arguments: Csr, offset: np.ndarray) -> int:
    """A product is quadratic, or a square in disguise, or of the form u log(u), or nothing is known of it."""
    if _is_linear(2 * k, n, arguments) and _is_linear(2 * k + 1, n, arguments):
        ratio = _ratio(2 * k, 2 * k + 1, arguments, offset)
        return _QUADRATIC | (_signed(CONVEX | _ROOT_CONVEX, ratio) if ratio != 0.0 else 0)
    for f in range(2 * k, 2 * k + 2):
        p = arguments.indptr[f]
        if arguments.indptr[f + 1] == p + 1 and arguments.indices[p] >= n and _is_linear(f ^ 1, n, arguments):
            inside = arguments.indices[p] - n
            ratio = _ratio(f ^ 1, 2 * inside, arguments, offset)
            if operation[inside] == op.LOG and ratio != 0.0:
                return _signed(CONVEX, ratio * arguments.data[p])
    return 0


@inner
def _ratio(f: int, g: int, arguments: Csr, offset: np.ndarray) -> float:
    """The number r for which form f is r times form g, or 0."""
    first, other = arguments.indptr[f], arguments.indptr[g]
    length = arguments.indptr[f + 1] - first
    if length == 0 or length != arguments.indptr[g + 1] - other:
        return 0.0
    a, b = arguments.data[first], arguments.data[other]
    for p in range(length):
        if (
            arguments.indices[first + p] != arguments.indices[other + p]
            or arguments.data[first + p] * b != arguments.data[other + p] * a
        ):
            return 0.0
    return a / b if offset[f] * b == offset[g] * a else 0.0


@inner
def _composed(code: int, exponent: float, low: float, high: float, bits: int) -> tuple[float, float, int]:
    """The interval and the curvature of a function of one argument that lies between `low` and `high`."""
    is_fractional = code == op.POWER and exponent != np.floor(exponent)
    bottom = (
        1.0 if code == op.ACOSH else 0.0 if code == op.SQRT or code == op.LOG or is_fractional else -np.inf
    )
    if low < bottom and not bits & CONCAVE and code == op.POWER:
        return 0.0, np.inf, 0  # its domain need not be convex
    low, high = np.float64(max(low, bottom) + 0.0), np.float64(max(high, bottom))
    shape, trend = _shape(code, exponent, low, high)
    at_low, at_high = value_of(code, low, exponent), value_of(code, high if high else -abs(high), exponent)
    if trend and at_low == at_low and at_high == at_high:
        least, most = min(at_low, at_high), max(at_low, at_high)
    elif code == op.SIN or code == op.COS:
        least, most = -1.0, 1.0
    else:
        least, most = (0.0 if shape == CONVEX else -np.inf), np.inf
    same, opposite = _signed(bits, 1.0), _signed(bits, -1.0)
    kept = (
        AFFINE if bits & AFFINE == AFFINE else same if trend == _RISES else opposite if trend == _FALLS else 0
    )
    return least, most, shape & kept


@inner
def _shape(code: int, exponent: float, low: float, high: float) -> tuple[int, int]:
    """The curvature of a function on an interval, and whether it rises or falls there."""
    side = _RISES if low >= 0.0 else _FALLS if high <= 0.0 else 0
    like_cube = CONVEX if side == _RISES else CONCAVE if side == _FALLS else 0
    like_tanh = _signed(like_cube, -1.0)
    if code == op.POWER and exponent < 0.0:
        if side == _FALLS and exponent % 2.0 == 0.0:
            return CONVEX, _RISES
        return like_cube, (_FALLS if side else 0)
    if code == op.SQUARE or code == op.ABS or code == op.COSH or (code == op.POWER and exponent % 2.0 == 0.0):
        return CONVEX, side
    if code == op.SQRT or code == op.LOG or code == op.ACOSH or (code == op.POWER and exponent < 1.0):
        return CONCAVE, _RISES
    if code == op.EXP:
        return CONVEX, _RISES
    if code == op.POWER or code == op.SINH:
        return like_cube, _RISES
    if code == op.TANH or code == op.ATAN or code == op.ASINH:
        return like_tanh, _RISES
    reach = max(-low, high)
    if ((code == op.ASIN or code == op.ATANH) and reach <= 1.0) or (code == op.TAN and reach < np.pi / 2):
        return like_cube, _RISES
    if code == op.ACOS and reach <= 1.0:
        return like_tanh, _FALLS
    if code == op.SIN and reach <= np.pi:
        return like_tanh, (_RISES if reach <= np.pi / 2 else 0)
    if code == op.COS and reach <= np.pi / 2:
        return CONCAVE, 0
    return 0, 0
