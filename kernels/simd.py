"""Short vectors of float64, for loops that the compiler does not vectorize well by itself.

Compiled, a vector is LLVM's generic vector type, which each processor splits into its own registers.
Uncompiled, it is a NumPy array. Vectors take `+`, `-` and `*`, with each other and with floats.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

Vector = np.ndarray
TAG_LIMIT = 1 << 13  # positions below this fit in the last bits of a number

# 2^x on [-1/2, 1/2], interpolated at Chebyshev points: exact at 0, and within 4e-14 elsewhere.
_EXP2 = (
    1.0, 0.6931471805599453, 0.2402265069581299, 0.055504108664760424, 0.009618129159402558,
    0.0013333558179043112, 0.00015403455852453838, 1.525268684626772e-05, 1.3255224878668817e-06,
    1.0203121063391729e-07,
)  # fmt: skip
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the last bits
_LEAST_EXPONENT = -500.0  # keeps products of results clear of the slow subnormal numbers
_RECIPROCAL_BITS = 0x7FDE623822FC16E6


def load(array: np.ndarray, start: int, lanes: int) -> Vector:
    """array[start : start + lanes] of a contiguous float64 vector. `lanes` must be a constant."""
    return array[start : start + lanes].copy()


def store(array: np.ndarray, start: int, vector: Vector) -> None:
    array[start : start + len(vector)] = vector


def splat(value: float, lanes: int) -> Vector:
    return np.full(lanes, value)


def maximum(a: Vector, b: Vector | float) -> Vector:
    """Lane by lane. Neither may be NaN."""
    return np.maximum(a, b)


def total(vector: Vector) -> float:
    return float(vector.sum())


def largest(vector: Vector) -> float:
    return float(vector.max())


def exp2(vector: Vector) -> Vector:
    """2^x, for x below 1000."""
    return np.exp2(np.maximum(vector, _LEAST_EXPONENT))


def rough_reciprocal(vector: Vector) -> Vector:
    """1 / x within 6%, for positive x, by one integer subtraction."""
    return (_RECIPROCAL_BITS - vector.view(np.int64)).view(np.float64)


def tagged(vector: Vector, start: int) -> Vector:
    """Writes each lane's position into its last bits, so that a maximum also tells where it was found.

    `start` is a multiple of the number of lanes, and the values are finite.
    """
    return (vector.view(np.int64) & -TAG_LIMIT | (start + np.arange(len(vector)))).view(np.float64)


def tag_of(value: float) -> int:
    return int(np.float64(value).view(np.int64)) & (TAG_LIMIT - 1)


def prefetch(array: np.ndarray, index: int) -> None:
    """Asks for the cache line of array[index], which need not exist."""


class _VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.DoubleType(), vector.lanes))


def _compiled(function: Any, typer: Callable[..., Any], *kinds: Any) -> Callable[[Any], Any]:
    """Makes the decorated generator of instructions the compiled form of `function`."""
    type_callable(function)(lambda _: typer)
    return lower_builtin(function, *kinds)


def _broadcast(builder: Any, value: Any, lanes: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    undefined = ir.VectorType(value.type, lanes)(ir.Undefined)
    first = builder.insert_element(undefined, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, undefined, ir.VectorType(ir.IntType(32), lanes)(None))


def _constant(like: Any, value: float) -> Any:
    return like.type([value] * like.type.count)


def _bits(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(ir.IntType(64), vector.type.count))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    start = context.cast(builder, args[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for end in (start, builder.add(start, start.type(lanes - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(
        builder.gep(array.data, [start]), ir.VectorType(ir.DoubleType(), lanes).as_pointer()
    )


def _sized(lanes: Any) -> Any:
    return _VectorType(lanes.literal_value) if isinstance(lanes, types.IntegerLiteral) else None


def _is_plain(array: Any) -> bool:
    return (array.dtype, array.ndim, array.layout) == (types.float64, 1, "C")


def _common(a: Any, b: Any) -> Any:
    vectors = {kind for kind in (a, b) if kind != types.float64}
    return vectors.pop() if len(vectors) == 1 and isinstance(next(iter(vectors)), _VectorType) else None


@_compiled(
    load, lambda array, start, lanes: _sized(lanes) if _is_plain(array) else None,
    types.Array, types.Integer, types.Integer,
)  # fmt: skip
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = _address(context, builder, signature, args, signature.return_type.lanes)
    return builder.load(address, align=8, typ=context.get_value_type(signature.return_type))


@_compiled(
    store, lambda array, start, vector: types.none if _is_plain(array) else None,
    types.Array, types.Integer, _VectorType,
)  # fmt: skip
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[2], _address(context, builder, signature, args, signature.args[2].lanes), align=8)
    return context.get_dummy_value()


@_compiled(splat, lambda value, lanes: _sized(lanes), types.float64, types.Integer)
def _splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _broadcast(builder, args[0], signature.return_type.lanes)


def _lane_by_lane(function: Any, instruction: Callable[[Any, Any, Any], Any]) -> None:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return instruction(builder, *(_broadcast(builder, arg, signature.return_type.lanes) for arg in args))

    _compiled(function, _common, _VectorType, _VectorType)(generate)
    lower_builtin(function, _VectorType, types.float64)(generate)
    lower_builtin(function, types.float64, _VectorType)(generate)


_FUSE = ("contract",)  # a product and a sum may become one instruction
_lane_by_lane(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_lane_by_lane(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_lane_by_lane(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_lane_by_lane(maximum, _larger)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        mask = ir.VectorType(ir.IntType(32), half)
        lower, upper = (mask(list(range(start, start + half))) for start in (0, half))
        vector = combine(*(builder.shuffle_vector(vector, vector, part) for part in (lower, upper)))
    return builder.extract_element(vector, ir.IntType(32)(0))


@_compiled(total, lambda vector: types.float64, _VectorType)
def _total(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _fold(builder, args[0], builder.fadd)


@_compiled(largest, lambda vector: types.float64, _VectorType)
def _largest(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _fold(builder, args[0], lambda a, b: _larger(builder, a, b))


@_compiled(exp2, lambda vector: vector, _VectorType)
def _exp2(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    x = _larger(builder, args[0], _constant(args[0], _LEAST_EXPONENT))
    rounded = builder.fadd(x, _constant(x, _ROUNDER))
    fraction = builder.fsub(x, builder.fsub(rounded, _constant(x, _ROUNDER)))
    power = _constant(x, _EXP2[-1])
    for coefficient in reversed(_EXP2[:-1]):
        power = builder.fadd(
            builder.fmul(power, fraction, flags=_FUSE), _constant(x, coefficient), flags=_FUSE
        )
    whole = _bits(builder, rounded)
    return builder.bitcast(
        builder.add(_bits(builder, power), builder.shl(whole, _constant(whole, 52))), x.type
    )


@_compiled(rough_reciprocal, lambda vector: vector, _VectorType)
def _rough_reciprocal(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    bits = _bits(builder, args[0])
    return builder.bitcast(builder.sub(_constant(bits, _RECIPROCAL_BITS), bits), args[0].type)


@_compiled(tagged, lambda vector, start: vector, _VectorType, types.Integer)
def _tagged(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    bits, lanes = _bits(builder, args[0]), signature.return_type.lanes
    start = _broadcast(builder, context.cast(builder, args[1], signature.args[1], types.int64), lanes)
    positions = builder.or_(start, bits.type(list(range(lanes))))
    return builder.bitcast(
        builder.or_(builder.and_(bits, _constant(bits, -TAG_LIMIT)), positions), args[0].type
    )


@_compiled(tag_of, lambda value: types.int64, types.float64)
def _tag_of(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.and_(builder.bitcast(args[0], ir.IntType(64)), ir.IntType(64)(TAG_LIMIT - 1))


@_compiled(prefetch, lambda array, index: types.none, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    read_into_every_cache = map(cgutils.int32_t, (0, 3, 1))
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
        [address, *read_into_every_cache],
    )
    return context.get_dummy_value()


def aligned_empty(size: int) -> np.ndarray:
    """A float64 vector that starts on a cache line, so that no load straddles two."""
    room = np.empty(size + 7)
    skip = -room.ctypes.data % 64 // 8
    return room[skip : skip + size]
