"""One call of the library: its clock, its cores, and how it is stopped."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from copt.kernels import csr
from copt.kernels.svm import gram as gram_kernels
from copt.kernels.svm import smo
from copt.kernels.threads import MAX_THREADS, available_threads, blas_threads
from copt.solvers.monitor import Monitor
from copt.solvers.result import Callback, Status
from copt.solvers.svm.crew import Crew
from copt.solvers.svm.fitting import Lesson, fit_path
from copt.solvers.svm.gram import Kernel, gram_of
from copt.solvers.svm.options import Options


class Run:
    def __init__(self, options: Options, callback: Callback | None, read_seconds: float) -> None:
        self.monitor, self._read_seconds = Monitor(None, callback), read_seconds
        load_kernels(options.kernel == "linear", options.multiclass == "joint")
        limit = np.inf if options.time_limit is None else options.time_limit
        self._deadline = time.perf_counter() + limit - self.monitor.elapsed()
        self._lock = threading.Lock()
        threads = min(options.threads or available_threads(), MAX_THREADS)
        self.crew = Crew(threads, float(options.memory), self.stop_reason)

    def stop_reason(self) -> Status | None:
        """May be asked from any thread, unlike the monitor's clock."""
        return self.monitor.stop_reason() or ("limit" if time.perf_counter() >= self._deadline else None)

    def extend(self) -> None:
        """Gives a search that must stop half a second more, in which to train the best setting so far."""
        until = time.perf_counter() + 0.5
        self.crew = self.crew._replace(must_stop=lambda: time.perf_counter() >= until)

    def record(self, **iterate: Any) -> None:
        with self._lock:
            self.monitor.record(iterate)

    def progress(self, steps: int, objective: float, violation: float) -> None:
        self.record(iteration=steps, objective=objective, violation=violation)

    def closing_report(self) -> dict[str, Any]:
        return {"iterates": self.monitor.iterates, "timings": self.monitor.timings(self._read_seconds)}


@contextmanager
def running(options: Options, callback: Callback | None, read_seconds: float) -> Iterator[Run]:
    run = Run(options, callback, read_seconds)
    # Idle BLAS threads spin after each call, on the cores that the kernels need.
    with run.monitor.catching_interrupts(), blas_threads(1):
        yield run


@cache
def load_kernels(linear: bool, joint: bool) -> None:
    """Loads or compiles kernels by using them, on the calling thread, where that is announced and timed."""
    size = 600 if linear else 160
    points = np.eye(size, 150) + np.arange(size)[:, None] % 2 * np.eye(1, 150)
    gram = gram_of(Kernel("linear" if linear else "rbf"), points)
    lesson = Lesson(gram, "classify", np.arange(size) % 2, np.ones(size))
    fit_path(lesson, Options(multiclass="joint" if joint else "ovo"), [1.0], Crew(megabytes=0.25))
    gram_kernels.squared_norms(csr.empty(1, 1), np.empty(1))
    gram_kernels.fingerprints(csr.empty(1, 1), np.zeros(0, np.uint64), np.empty(1, np.uint64))
    smo.slacks(np.zeros((5, 1)), 0.0, 0.0, np.empty(1))
