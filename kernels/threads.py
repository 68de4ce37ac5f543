"""Threads for kernels. Kernels release the GIL, so a plain pool runs them side by side."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
MAX_THREADS = 256


def available_threads() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="copt")


def run_parallel(task: Callable[[int], T], threads: int) -> list[T]:
    """`task(0)`, ..., `task(threads - 1)` at once, the first on the calling thread."""
    others = [_pool(os.getpid()).submit(task, thread) for thread in range(1, threads)]
    try:
        first = task(0)
    finally:
        wait(others)
    return [first, *(other.result() for other in others)]


@cache
def _blas_libraries() -> Any:
    import scipy.linalg.cython_blas  # noqa: F401  (threadpoolctl finds only the libraries already loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_limit_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def blas_threads(threads: int) -> Iterator[None]:
    """Limits the threads of BLAS. The limit is process-wide, so the last user to leave restores it."""
    with _limit_lock:
        _limits.append(_blas_libraries().limit(limits=threads))
    try:
        yield
    finally:
        with _limit_lock:
            _limits.pop().restore_original_limits()
