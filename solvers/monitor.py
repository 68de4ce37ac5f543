"""What every driver shares while it runs: the clock, the record of iterates, and the reasons to stop."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds 20 us of enum look-ups to a solve
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from copt.solvers.compilation import is_compiling, seconds_compiling
from copt.solvers.result import Callback, Iterate, Status


class Monitor:
    """Times the phases of a run, passes iterates to the callback, and says when to stop."""

    def __init__(self, time_limit: float | None = None, callback: Callback | None = None) -> None:
        self.callback = callback
        self.iterates: list[Iterate] = []
        self._time_limit = float("inf") if time_limit is None else time_limit
        self._interrupted = False
        self._phases: dict[str, float] = {}
        self._compiled_before = seconds_compiling()
        self._began = time.perf_counter()
        self._phase_began = 0.0

    def elapsed(self) -> float:
        """Seconds since the run began, not counting compilation."""
        return time.perf_counter() - self._began - (seconds_compiling() - self._compiled_before)

    def end_phase(self, name: str) -> None:
        """Charges the time since the last phase ended to `name`."""
        now = self.elapsed()
        self._phases[name] = self._phases.get(name, 0.0) + now - self._phase_began
        self._phase_began = now

    def timings(self, read: float = 0.0) -> dict[str, float]:
        compiling = seconds_compiling() - self._compiled_before
        total = read + compiling + self.elapsed()
        return {
            "read": read,
            "compile": compiling,
            "setup": 0.0,
            "solve": 0.0,
            **self._phases,
            "total": total,
        }

    def record(self, iterate: Iterate) -> None:
        """Keeps an iterate. A callback that returns true interrupts the run."""
        self.iterates.append(iterate)
        if self.callback is not None and self.callback(iterate):
            self._interrupted = True

    def stop_reason(self) -> Status | None:
        if self._interrupted:
            return "interrupted"
        return "limit" if self.elapsed() >= self._time_limit else None

    @contextmanager
    def catching_interrupts(self) -> Iterator[None]:
        """Turns a first Ctrl-C into a request to stop, so that the driver can return its best point."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return

        def interrupt(*_: Any) -> None:
            if self._interrupted or is_compiling():
                raise KeyboardInterrupt
            self._interrupted = True

        signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
