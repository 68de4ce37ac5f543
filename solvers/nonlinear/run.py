"""The workspace of the nonlinear methods: it runs their kernels in slices of time, and reports the iterates."""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from copt.kernels.csr import Csr, Index
from copt.kernels.dispatch import directly
from copt.kernels.nonlinear import active, barrier, scaling
from copt.kernels.nonlinear import state as s
from copt.kernels.threads import blas_threads
from copt.solvers import kkt
from copt.solvers.judge import Point
from copt.solvers.monitor import Monitor
from copt.solvers.nonlinear import judge
from copt.solvers.nonlinear.functions import bind
from copt.solvers.nonlinear.program import Program
from copt.solvers.options import Options
from copt.solvers.result import Status

T = TypeVar("T")
# What a method makes of its run.
End = Literal["converged", "stalled", "infeasible", "diverging", "undefined"]

SLICE = 0.05  # seconds in compiled code, between looks at the clock and at Ctrl-C
THREADED_SIZE = 100  # of a dense matrix, that LAPACK may use threads on
MAX_ITER = 3000  # of one method from one start
MARGIN = 0.9  # of the tolerance, so that rounding does not fail the final check


class Start(NamedTuple):
    x: np.ndarray
    multipliers: np.ndarray | None = None  # z and then y, of the minimization
    mu: float = 1e-4  # where a start with multipliers joins the central path


class Stopped(Exception):
    """A limit of the user's was met, or the run was interrupted."""

    def __init__(self, status: Status) -> None:
        self.status = status


def _stacked(hessian: Csr, jacobian: Csr) -> Csr:
    """The pattern of the lower triangle of [H, J'; J, 0]."""
    indptr = np.concatenate((hessian.indptr[:-1], jacobian.indptr + len(hessian.indices)), dtype=Index)
    indices = np.concatenate((hessian.indices, jacobian.indices), dtype=Index)
    return Csr(indptr, indices, np.zeros(len(indices)), len(indptr) - 1)


class Run:
    def __init__(self, program: Program, options: Options, monitor: Monitor, trace: bool = False) -> None:
        self.program, self.options, self.monitor, self.trace = program, options, monitor, trace
        evaluator, n = program.evaluator, program.n
        self.state = s.new_state(n, program.low, program.high, trace)
        lower = _stacked(evaluator.hessian_pattern, evaluator.jacobian_pattern)
        self.items, self.scalars = self.state.items, self.state.scalars

        pivoting = lower.columns <= kkt.PIVOTED_SIZE or bool((program.low[n:] == program.high[n:]).any())
        self.system = kkt.analyse(lower, n, pivoting=pivoting)
        self.functions, self._calls = bind(evaluator, self.state, lower)
        self.tol = self.scalars[s.TOL] = MARGIN * options.tol
        is_tiny = len(lower.data) + lower.columns < 300 and self.functions.tape.u.size < 10_000
        self._slice = 32 if is_tiny and not self._calls and not monitor.stop_reason() else 1
        self._deadline = MAX_ITER  # the count of iterates at which the present method has had its chance

    def call(self, kernel: Callable[..., T], *arguments: Any) -> T:
        """Runs a kernel, with threads for its factorizations. It may raise what an evaluator did."""
        work, threads = partial(directly(kernel), *arguments), self.options.threads
        if not len(self.system.swaps):
            result = kkt.run_with_team(self.system, work, threads, self.monitor.stop_reason)
        elif threads and len(self.system.swaps) > THREADED_SIZE:
            with blas_threads(threads):
                result = work()
        else:
            result = work()
        if self._calls and self._calls.error:
            raise self._calls.error
        return result

    def place(self, start: Start) -> bool:
        """Scales the problem for a method to begin at `start`. False if the functions are not defined there."""
        items, warm = self.items, start.multipliers is not None
        items[s.ANSWER, : self.program.n] = start.x
        push = 1e-9 if warm else barrier.PUSH
        defined = self.call(
            scaling.prepare, self.state, self.functions, self.system.lower, self.program.sense, push
        )
        self.scalars[s.MILESTONE] = np.inf
        self.scalars[s.STAGE], self.scalars[s.MU] = (s.WARM, start.mu) if warm else (s.COLD, 0.1)
        if start.multipliers is not None:
            items[s.MULTIPLIER] = start.multipliers * items[s.UNIT] * abs(self.scalars[s.SCALE])
        self._deadline = len(self.monitor.iterates) + max(MAX_ITER, self.options.max_iter or 0)
        return defined

    def stand_at(self, point: Point) -> bool:
        """Makes a checked point the current one. False if the functions are not defined beside it."""
        if not self.place(Start(point.x, np.zeros(len(self.program.low)))):
            return False
        self.items[s.BEST_POINT, : self.program.n] = self.program.within_bounds(point.x)
        self.items[s.BEST_MULTIPLIER] = np.append(point.z, point.y)
        self.call(active.return_to_best, self.state, self.functions, self.system, self.tol)
        return True

    def advance(self, iterate: Callable[..., int]) -> int:
        """Iterates until an event. Raises `Stopped` at the user's limits, and stalls at the method's own."""
        monitor = self.monitor
        allowed = np.inf if self.options.max_iter is None else self.options.max_iter + 1
        while True:
            made = len(monitor.iterates)
            if made and (reason := monitor.stop_reason() or (made >= allowed and "limit")):
                raise Stopped(reason)
            if self.is_spent():
                return s.STALLED
            count, began = int(min(1 if monitor.callback else self._slice, allowed - made)), perf_counter()
            event = self.call(iterate, self.state, self.functions, self.system, count, self.tol)
            self._report()
            if event != s.RUNNING:
                return event
            fitting = int(count * SLICE / (perf_counter() - began))
            self._slice = max(1, min(fitting, 4 * count, s.HISTORY_SIZE))

    def is_spent(self) -> bool:
        return len(self.monitor.iterates) > self._deadline

    def _report(self) -> None:
        monitor, n = self.monitor, self.program.n
        history = self.state.history[: int(self.scalars[s.RECORDED])]
        self.scalars[s.RECORDED] = 0
        z = s.STEP_LENGTH + 1 + n
        if self.trace and self.program.sense < 0:
            history[:, z:] *= -1
        for row in history.tolist():
            iterate = {
                "iteration": len(monitor.iterates),
                "objective": row[s.OBJECTIVE],
                "primal": row[s.PRIMAL],
                "dual": row[s.DUAL],
                "mu": row[s.MU],
                "step": row[s.STEP_LENGTH],
            }
            if self.trace:
                iterate["x"], iterate["y"], iterate["z"] = row[z - n : z], row[z + n :], row[z : z + n]
            monitor.record(iterate)

    def answer(self, row: int = s.ANSWER) -> Point:
        """The checked point that a method ended with; or, from the row BEST_POINT, the best that any has seen."""
        n = self.program.n
        x, multipliers = self.items[row : row + 2].copy()
        return judge.measure(self.program, x[:n], multipliers[n:], multipliers[:n])

    @property
    def x(self) -> np.ndarray:
        """The current point, in the user's units."""
        return self.items[s.POINT, : self.program.n] * self.units

    @property
    def units(self) -> np.ndarray:
        return self.items[s.UNIT, : self.program.n]

    def violations(self) -> np.ndarray:
        """Of the scaled rows, at the current point."""
        low, high, value = self.items[[s.LOW, s.HIGH, s.VALUE], self.program.n :]
        return np.maximum(np.maximum(low - value, value - high), 0.0)
