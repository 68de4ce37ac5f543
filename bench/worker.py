"""Each solver runs in a process of its own, so that a time limit stops it and its memory is its own."""

import ctypes
import gc
import math
import multiprocessing
import os
import re
import shutil
import signal
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

ENOUGH_SECONDS = 0.5  # runs are not repeated once they have taken this long in all
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Solver:
    """`prepare(data)` is not timed, and returns the function that is. Both it and `warmup` must pickle."""

    name: str
    prepare: Callable[[Any], Callable[[], Any]]
    requires: str = ""  # a module or a program; without it the solver is skipped
    warmup: Callable[[], Any] | None = None  # run once, untimed, to load kernels
    environment: Mapping[str, str] = field(default_factory=dict)
    only_below: float = math.inf  # a further set-up is tried where those before took fewer seconds than this

    def is_installed(self) -> bool:
        return not self.requires or bool(shutil.which(self.requires) or find_spec(self.requires))


class SelfTimed(NamedTuple):
    """What a run returns to give its own time: that of a program, say, less the start of its process."""

    answer: Any
    seconds: float


def best_time(
    run: Callable[[], Any], repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> SelfTimed:
    """The last answer and the least time of several runs, or of one if it is slow."""
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < ENOUGH_SECONDS):
        answer = None  # frees the last one
        began = clock()
        answer = run()
        answer, seconds = answer if isinstance(answer, SelfTimed) else (answer, clock() - began)
        times.append(seconds)
    return SelfTimed(answer, min(times))


class Worker:
    def __init__(self, solver: Solver, limit: float, repeats: int, cpu_time: bool) -> None:
        self.solver = solver
        self._arguments = solver, limit, repeats, cpu_time
        self._environment = {**solver.environment, **(_ONE_THREAD if cpu_time else {})}
        self._process: Any = None

    def measure(self, data: Any) -> tuple[Any, dict[str, Any]]:
        """The answer and the measurements. These hold a verdict if there is no answer."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(far_end, *self._arguments))
            with patch.dict(os.environ, self._environment):
                self._process.start()
            far_end.close()
        try:
            self._pipe.send(data)
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            timed_out = -self._process.exitcode in (signal.SIGALRM, signal.SIGPROF)
            self._process = None
            return None, {"verdict": "time limit" if timed_out else "crashed"}

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()


def _serve(pipe: Connection, solver: Solver, limit: float, repeats: int, cpu_time: bool) -> None:
    os.dup2(2, 1)  # a peer's chatter stays out of the report
    timer, clock = (
        (signal.ITIMER_PROF, time.thread_time) if cpu_time else (signal.ITIMER_REAL, time.perf_counter)
    )
    if solver.warmup:
        solver.warmup()
    gc.freeze()
    while True:
        run = solver.prepare(pipe.recv())
        before = _reset_peak_memory()
        signal.setitimer(timer, limit)  # its signal ends the process, even inside compiled code
        answer, seconds = best_time(run, repeats, clock)
        signal.setitimer(timer, 0)
        peak = _megabytes("VmHWM")
        pipe.send((answer, {"seconds": seconds, "megabytes": peak - before, "process_megabytes": peak}))
        del run, answer


def _megabytes(quantity: str) -> float:
    if sys.platform != "linux":
        return math.nan
    return int(re.findall(rf"{quantity}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _reset_peak_memory() -> float:
    """Gives free memory back, makes the present size the peak, and returns it."""
    gc.collect()
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
        Path("/proc/self/clear_refs").write_text("5")
    return _megabytes("VmRSS")
