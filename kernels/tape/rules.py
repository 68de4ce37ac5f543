"""The value and the partial derivatives of each operation."""

import numpy as np

from copt.kernels.jit import inner
from copt.kernels.tape import operations as op


@inner
def _power(a: float, b: float) -> float:
    if b == 3.0:
        return a * a * a
    if b == 4.0:
        return (a * a) * (a * a)
    if b == -1.0:
        return 1.0 / a
    return a**b


@inner
def value_of(operation: int, a: float, b: float) -> float:
    """NaN or an infinity outside the domain."""
    if operation == op.MULTIPLY:
        return a * b
    if operation == op.SQUARE:
        return a * a
    if operation == op.DIVIDE:
        return a / b
    if operation == op.POWER or operation == op.GENERAL_POWER:
        return _power(a, b)
    if operation == op.ATAN2:
        return np.arctan2(a, b)
    if operation == op.SQRT:
        return np.sqrt(a)
    if operation == op.EXP:
        return np.exp(a)
    if operation == op.LOG:
        return np.log(a)
    if operation == op.SIN:
        return np.sin(a)
    if operation == op.COS:
        return np.cos(a)
    if operation == op.TAN:
        return np.tan(a)
    if operation == op.ASIN:
        return np.arcsin(a)
    if operation == op.ACOS:
        return np.arccos(a)
    if operation == op.ATAN:
        return np.arctan(a)
    if operation == op.SINH:
        return np.sinh(a)
    if operation == op.COSH:
        return np.cosh(a)
    if operation == op.TANH:
        return np.tanh(a)
    if operation == op.ASINH:
        return np.arcsinh(a)
    if operation == op.ACOSH:
        return np.arccosh(a)
    if operation == op.ATANH:
        return np.arctanh(a)
    if operation == op.ABS:
        return abs(a)
    if operation == op.MAX:
        return a if a >= b or a != a else b
    if operation == op.GATE:
        return a * b if b != 0.0 else 0.0
    if operation == op.FLOOR:
        return np.floor(a)
    if a != a:
        return a
    return 1.0 if a > 0.0 or (a < 0.0 and operation == op.NONZERO) else 0.0


@inner
def unary_partials(operation: int, a: float, b: float, v: float) -> tuple[float, float]:
    """The first and second derivatives in a, given the value v. At a kink, those of the piece to the right."""
    if operation == op.POWER:
        if abs(v) < 1e-290:
            return b * a ** (b - 1.0), b * (b - 1.0) * a ** (b - 2.0)
        slope = b * v / a
        return slope, (b - 1.0) * slope / a
    if operation == op.SQRT:
        return 0.5 / v, -0.25 / (v * a)
    if operation == op.EXP:
        return v, v
    if operation == op.LOG:
        return 1.0 / a, -1.0 / (a * a)
    if operation == op.SIN:
        return np.cos(a), -v
    if operation == op.COS:
        return -np.sin(a), -v
    if operation == op.TAN:
        slope = 1.0 + v * v
        return slope, 2.0 * v * slope
    if operation == op.ASIN or operation == op.ACOS:
        slope = (1.0 if operation == op.ASIN else -1.0) / np.sqrt((1.0 - a) * (1.0 + a))
        return slope, a * slope * slope * slope
    if operation == op.ATAN:
        slope = 1.0 / (1.0 + a * a)
        return slope, -2.0 * a * slope * slope
    if operation == op.SINH:
        return np.cosh(a), v
    if operation == op.COSH:
        return np.sinh(a), v
    if operation == op.TANH:
        sech = 1.0 / np.cosh(a)  # 1 - v^2 would lose every digit in the tails
        return sech * sech, -2.0 * v * sech * sech
    if operation == op.ASINH or operation == op.ACOSH:
        slope = 1.0 / np.sqrt(a * a + 1.0 if operation == op.ASINH else (a - 1.0) * (a + 1.0))
        return slope, -a * slope * slope * slope
    if operation == op.ATANH:
        slope = 1.0 / ((1.0 - a) * (1.0 + a))
        return slope, 2.0 * a * slope * slope
    if operation == op.ABS:
        return (-1.0 if a < 0.0 else 1.0), 0.0
    return (b if operation == op.GATE else 0.0), 0.0


@inner
def binary_partials(operation: int, a: float, b: float, v: float) -> tuple[float, float, float, float, float]:
    """The derivatives in a, b, aa, bb and ab of a quotient, a general power, atan2 or max."""
    if operation == op.DIVIDE:
        r = 1.0 / b
        return r, -v * r, 0.0, 2.0 * v * r * r, -r * r
    if operation == op.GENERAL_POWER:
        log, less = np.log(a) if v != 0.0 else 0.0, a ** (b - 1.0)
        return b * less, v * log, b * (b - 1.0) * a ** (b - 2.0), v * log * log, less * (1.0 + b * log)
    if operation == op.ATAN2:
        r = 1.0 / (a * a + b * b)
        return b * r, -a * r, -2.0 * a * b * r * r, 2.0 * a * b * r * r, (a - b) * (a + b) * r * r
    first = 1.0 if a >= b else 0.0
    return first, 1.0 - first, 0.0, 0.0, 0.0
