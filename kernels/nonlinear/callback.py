"""Lets a kernel call a Python function, which it knows by a handle."""

import ctypes
from collections.abc import Callable
from weakref import WeakValueDictionary

from llvmlite import binding
from numba import types
from numba.extending import overload

Handler = Callable[[int, float], float]  # must not raise

_handlers: WeakValueDictionary[int, Handler] = WeakValueDictionary()


def register(handler: Handler) -> int:
    """A nonzero handle, good for as long as the caller keeps `handler`."""
    _handlers[id(handler)] = handler
    return id(handler)


def call_python(handle: int, request: int, number: float) -> float:
    return _handlers[handle](request, number)


# Linked by name, since a kernel that holds an address cannot be cached. ctypes takes the GIL.
_entry = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64, ctypes.c_double)(call_python)
binding.add_symbol("copt_call_python", ctypes.cast(_entry, ctypes.c_void_p).value)
_external = types.ExternalFunction("copt_call_python", types.float64(types.int64, types.int64, types.float64))
overload(call_python, strict=False)(
    lambda *_: lambda handle, request, number: _external(handle, request, number)
)
