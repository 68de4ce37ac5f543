"""Calls a kernel without Numba's dispatch, which takes some 10 microseconds to type a large tuple."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_entries: dict[Any, Callable[..., Any]] = {}


def directly(kernel: Callable[..., T]) -> Callable[..., T]:
    """The compiled code of a kernel, once it has any. It trusts its arguments to be of the types that it was
    compiled for, so give it only numbers, and tuples of arrays that we have made ourselves."""
    entry = _entries.get(kernel)
    if entry is None and len(overloads := getattr(kernel, "overloads", {})) == 1:
        entry = _entries[kernel] = next(iter(overloads.values())).entry_point
    return entry or kernel
