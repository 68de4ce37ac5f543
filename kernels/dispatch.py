"""Calls a kernel without Numba's dispatch, which takes some 10 microseconds to type a large tuple."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def directly(kernel: Callable[..., T]) -> Callable[..., T]:
    """The compiled code of a kernel, once it has any. It trusts its arguments to be of the types that it was
    compiled for, so give it only numbers, and tuples of arrays that we have made ourselves."""
    overloads: Any = getattr(kernel, "overloads", ())
    # Not `overloads.values()`: an OrderedDict hashes its keys as it goes, which is slower than the dispatch.
    return next(iter(dict.values(overloads))).entry_point if len(overloads) == 1 else kernel
