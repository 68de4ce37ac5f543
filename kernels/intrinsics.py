"""Machine operations that Numba lacks. Each is a Python function with a compiled twin."""

import ctypes
import os
import time
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

_yield = ctypes.CDLL("kernel32").SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield
binding.add_symbol("copt_yield", ctypes.cast(_yield, ctypes.c_void_p).value)


def larger(a: float, b: float) -> float:
    """max(a, b) for numbers that are not NaN. A running maximum taken with it vectorizes."""
    return max(a, b)


def atomic_load(array: np.ndarray, index: int) -> int:
    """array[index] of an int64 array, and with it all that the storing thread wrote before."""
    return int(array[index])


def atomic_store(array: np.ndarray, index: int, value: int) -> None:
    array[index] = value


def atomic_replace(array: np.ndarray, index: int, expected: int, value: int) -> bool:
    """Stores `value` if array[index] is `expected`, and says whether it did. Uncompiled, use one thread."""
    if array[index] != expected:
        return False
    array[index] = value
    return True


def yield_core() -> None:
    """Lets another thread run."""
    time.sleep(0)


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


@intrinsic
def _larger(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        maxnum = cgutils.get_or_insert_function(builder.module, kind, "llvm.maxnum.f64")
        return builder.call(maxnum, args, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), generate


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(
            _element(context, builder, signature, args), "acquire", 8, typ=ir.IntType(64)
        )

    return types.int64(array, types.int64), generate


@intrinsic
def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store_atomic(args[2], _element(context, builder, signature, args), "release", 8)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64), generate


@intrinsic
def _replace(_: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(_element(context, builder, signature, args), args[2], args[3], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(array, types.int64, types.int64, types.int64), generate


_sched_yield = types.ExternalFunction("copt_yield", types.int32())

overload(larger, strict=False)(lambda a, b: lambda a, b: _larger(a, b))
overload(atomic_load, strict=False)(lambda *_: lambda array, index: _load(array, index))
overload(atomic_store, strict=False)(lambda *_: lambda array, index, value: _store(array, index, value))
overload(atomic_replace, strict=False)(
    lambda *_: lambda array, index, old, new: _replace(array, index, old, new)
)
overload(yield_core)(lambda: lambda: _sched_yield())
