"""Arithmetic on values. What is linear stays a matrix; anything else is recorded as nonlinear terms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from copt.kernels.tape import operations as op
from copt.problems import triplets
from copt.problems.language.syntax import Fault
from copt.problems.language.values import (
    Affine,
    Axes,
    Constant,
    Shape,
    Sparse,
    Value,
    aligned,
    as_affine,
    broadcast,
    common_shape,
    defined,
    merge,
    numbers,
    scalar,
    split,
    unknowns,
)
from copt.problems.terms import Terms
from copt.problems.triplets import Triplets, require_room

_UFUNCS: dict[int, np.ufunc] = {
    **{op.MULTIPLY: np.multiply, op.DIVIDE: np.divide, op.POWER: np.power, op.ATAN2: np.arctan2},
    **{op.SQRT: np.sqrt, op.EXP: np.exp, op.LOG: np.log, op.ABS: np.absolute, op.MAX: np.maximum},
    **{op.SIN: np.sin, op.COS: np.cos, op.TAN: np.tan, op.SINH: np.sinh, op.COSH: np.cosh, op.TANH: np.tanh},
    **{op.ASIN: np.arcsin, op.ACOS: np.arccos, op.ATAN: np.arctan},
    **{op.ASINH: np.arcsinh, op.ACOSH: np.arccosh, op.ATANH: np.arctanh},
}


def compute(function: np.ufunc, *operands: Constant) -> Constant:
    """A function of constants. Its result may be infinite only if an operand is."""
    shape, axes = common_shape(operands)
    arrays = [aligned(numbers(operand), len(shape)) for operand in operands]
    result = function(*arrays)
    if not np.isfinite(result).all():
        arrays = list(np.broadcast_arrays(*arrays))
        wrong = np.isnan(result) | (np.isinf(result) & np.isfinite(arrays).all(axis=0))
        if wrong.any():
            entry = np.unravel_index(np.argmax(wrong), shape)
            given = [array[entry] for array in arrays]
            if function in (np.divide, np.floor_divide, np.remainder) and given[1] == 0:
                raise Fault("division by zero", int(entry[0]))
            call = f"{function.__name__}({', '.join(f'{number:g}' for number in given)})"
            raise Fault(f"{call} is not a finite number", int(entry[0]))
    return Constant(result, axes)


def add(values: Sequence[Value]) -> Value:
    shape, axes = common_shape(values)
    if all(isinstance(value, Sparse) and value.shape == shape for value in values):
        return Sparse(sum(value.matrix for value in values if isinstance(value, Sparse)), axes)
    offset, entries, depth = np.zeros(shape), [], 0
    for value in values:
        if isinstance(value, Affine):
            entries.append((value if value.shape == shape else broadcast(value, shape, axes)).entries)
            depth = max(depth, value.depth)
        offset += aligned(value.offset if isinstance(value, Affine) else numbers(value), len(shape))
    defined(offset)
    return Affine(triplets.concatenate(entries), offset, axes, depth) if entries else Constant(offset, axes)


def negate(value: Value) -> Value:
    if isinstance(value, Affine):
        entries = value.entries._replace(value=-value.entries.value)
        return Affine(entries, -value.offset, value.axes, value.depth)
    return (
        Sparse(-value.matrix, value.axes)
        if isinstance(value, Sparse)
        else Constant(-numbers(value), value.axes)
    )


def scale(value: Value, factor: Constant, function: np.ufunc = np.multiply) -> Value:
    """`value` times, or divided by, a constant."""
    if isinstance(value, Sparse) and factor.shape == (1,) and 0 < abs(numbers(factor)[0]) < np.inf:
        matrix = value.matrix.copy()
        matrix.data = function(matrix.data, numbers(factor))
        return Sparse(matrix, value.axes)
    if isinstance(value, Constant):
        return compute(function, value, factor)
    unit = compute(function, scalar(1), factor).data
    if np.isinf(unit).any():
        raise Fault("a variable is multiplied by infinity")
    offset = compute(function, Constant(value.offset, value.axes), factor)
    row, column, coefficient = broadcast(value, offset.shape, offset.axes).entries
    data = numbers(factor)
    if data.size > 1:
        data = np.broadcast_to(aligned(data, offset.data.ndim), offset.shape).ravel()[row]
    entries = Triplets(row, column, function(coefficient, data.ravel()) if len(row) else coefficient)
    if not unit.all():
        entries = entries.select(entries.value != 0)
    return Affine(entries, offset.data, offset.axes, value.depth)


def compacted(value: Value) -> Value:
    """The same value with its like terms collected, so that reusing it does not multiply them."""
    if isinstance(value, Constant) or not len(value.entries.row):
        return value
    matrix = triplets.compress(value.entries, (value.offset.size, int(value.entries.column.max()) + 1))
    return Affine(triplets.entries_of(matrix), value.offset, value.axes, value.depth)


class Recorder:
    """The nonlinear terms of a model, which are numbered after its variables."""

    def __init__(self) -> None:
        self.variables = 0
        self._count = 0
        self._families: list[Terms] = []

    def take_terms(self) -> Terms:
        if not self._families:
            return Terms(np.zeros(0, np.uint8), np.zeros(0, np.int64), triplets.NO_ENTRIES, np.zeros(0))
        operation, depth, arguments, offset = zip(*self._families, strict=True)
        joined, self._families = triplets.concatenate(arguments), []
        return Terms(np.concatenate(operation), np.concatenate(depth), joined, np.concatenate(offset))

    def apply(self, operation: int, *operands: Value) -> Value:
        """An operation of the tape, entry by entry. Entries for which it is linear record no term."""
        if (
            operation == op.MULTIPLY
            and isinstance(operands[0], Constant)
            and isinstance(operands[1], Affine | Sparse)
        ):
            return scale(operands[1], operands[0])
        if isinstance(operands[-1], Constant) and operation in (op.MULTIPLY, op.DIVIDE):
            return scale(operands[0], operands[-1], _UFUNCS[operation])
        constants = [operand for operand in operands if isinstance(operand, Constant)]
        if len(constants) == len(operands):
            return compute(_UFUNCS[operation], *constants)
        shape, axes = common_shape(operands)
        if not math.prod(shape):
            return Constant(np.zeros(shape), axes)
        flat = [broadcast(as_affine(operand), shape, axes).reshape((-1,), ()) for operand in operands]
        # An entry's case says which operands vary, and whether a constant exponent is 0, 1 or 2.
        case: Any = sum(_varies(operand) << place for place, operand in enumerate(flat))
        if operation == op.POWER:
            case = case + 4 * (case == 1) * sum((flat[1].offset == power) * (power + 1) for power in range(3))
        if (case == case[0]).all():
            return self._apply_alike(operation, flat, np.arange(len(case)), shape).reshape(shape, axes)
        parts = [
            (group, self._apply_alike(operation, [operand.take(group, ()) for operand in flat], group, shape))
            for group in split(case)
        ]
        return merge(parts, len(case)).reshape(shape, axes)

    def _apply_alike(self, operation: int, flat: list[Affine], entries: np.ndarray, shape: Shape) -> Value:
        """`apply` for some `entries` of an array, in all of which the same operands are constant."""
        operands = [operand if len(operand.entries.row) else Constant(operand.offset) for operand in flat]
        varies = [isinstance(operand, Affine) for operand in operands]
        try:
            if not any(varies) or (operation == op.MULTIPLY and not all(varies)):
                return self.apply(operation, *operands)
            if operation == op.DIVIDE and not varies[1]:
                return self.apply(operation, *operands)
            if operation == op.POWER:
                return self._power(flat[0], flat[1], varies)
            return self._record(operation, flat)
        except Fault as fault:
            if fault.member is not None:
                fault.member = int(entries[fault.member]) // math.prod(shape[1:])
            raise

    def _power(self, base: Affine, exponent: Affine, varies: list[bool]) -> Value:
        if all(varies):
            return self._record(op.GENERAL_POWER, [base, exponent])
        if varies[1]:
            if (base.offset <= 0).any():
                raise Fault("a variable exponent needs a positive base", int(np.argmax(base.offset <= 0)))
            return self.apply(op.EXP, scale(exponent, Constant(np.log(base.offset))))
        if exponent.offset[0] in (0, 1):
            return base if exponent.offset[0] else Constant(np.ones(base.shape))
        if exponent.offset[0] == 2:
            return self._record(op.SQUARE, [base])
        return self._record(op.POWER, [base, exponent])

    def _record(self, operation: int, arguments: list[Affine]) -> Affine:
        count, first = arguments[0].shape[0], self._count
        require_room(first + count, "nonlinear terms")
        offset, entries = np.zeros((count, 2)), []
        for side, argument in enumerate(arguments):
            offset[:, side] = argument.offset
            entries.append(argument.entries._replace(row=2 * argument.entries.row + (2 * first + side)))
        if np.isinf(offset).any() and operation != op.MAX:
            raise Fault("infinity can stand only as a limit", int(np.argmax(np.isinf(offset).any(axis=1))))
        depth = 1 + max(argument.depth for argument in arguments)
        operations, depths = np.full(count, operation, np.uint8), np.full(count, depth)
        self._families.append(Terms(operations, depths, triplets.concatenate(entries), offset.ravel()))
        self._count += count
        return unknowns(self.variables + first + np.arange(count), (), depth)

    def fold(self, operation: int, value: Value, target: np.ndarray, shape: Shape, axes: Axes) -> Value:
        """As `scatter`, but entries that meet are multiplied, or the largest is kept. They meet in pairs."""
        order = np.argsort(target.ravel(), kind="stable")
        target, value = target.ravel()[order], value.take(order, ())
        while (same := target[1:] == target[:-1]).any():
            rank = np.arange(len(target)) - np.searchsorted(target, target)
            kept = np.flatnonzero(rank % 2 == 0)
            has_partner = np.append(same, False)[kept]
            pairs, rest = kept[has_partner], kept[~has_partner]
            parts = [
                (
                    np.flatnonzero(has_partner),
                    self.apply(operation, value.take(pairs, ()), value.take(pairs + 1, ())),
                )
            ]
            if len(rest):
                parts.append((np.flatnonzero(~has_partner), value.take(rest, ())))
            target, value = target[kept], merge(parts, len(kept))
        empty = np.flatnonzero(np.bincount(target, minlength=math.prod(shape)) == 0)
        if len(empty) and operation == op.MAX:
            raise Fault("there is no largest or smallest of nothing", int(empty[0]) // math.prod(shape[1:]))
        parts = [part for part in [(target, value), (empty, scalar(1))] if len(part[0])]
        return (
            merge(parts, math.prod(shape)).reshape(shape, axes) if parts else Constant(np.ones(shape), axes)
        )


def _varies(value: Affine) -> Any:
    return (np.bincount(value.entries.row, minlength=value.offset.size) > 0).astype(np.int64)
