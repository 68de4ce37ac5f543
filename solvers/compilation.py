"""Notices when Numba compiles, so that a run can say so and keep that time apart."""

import threading
import time
from collections.abc import Callable
from typing import Any

from numba.core import event


class _Clock(threading.local):
    depth = 0
    since = 0.0
    seconds = 0.0


_clock = _Clock()
listeners: list[Callable[[], None]] = []  # each is called whenever one of our kernels starts to compile


class _Listener(event.Listener):
    def on_start(self, happening: Any) -> None:
        if _clock.depth:
            _clock.depth += 1
        elif happening.data["dispatcher"].py_func.__module__.startswith("copt."):
            _clock.depth, _clock.since = 1, time.perf_counter()
            for listener in listeners:
                listener()

    def on_end(self, happening: Any) -> None:
        if _clock.depth == 1:
            _clock.seconds += time.perf_counter() - _clock.since
        _clock.depth = max(_clock.depth - 1, 0)


event.register("numba:compile", _Listener())


def seconds_compiling() -> float:
    """The time that this thread has spent compiling kernels so far."""
    return _clock.seconds


def is_compiling() -> bool:
    return _clock.depth > 0
