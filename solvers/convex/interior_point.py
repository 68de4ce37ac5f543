"""One run of the interior point method: presolve, scale, analyse, and iterate in slices of time."""

from collections.abc import Iterator
from math import log2

from copt.kernels.convex import interior, progress, state
from copt.kernels.convex.presolve import presolve
from copt.kernels.convex.program import Program
from copt.kernels.convex.recovery import recover
from copt.kernels.convex.scaling import equilibrate
from copt.kernels.convex.structure import is_convex, leading_items
from copt.kernels.dispatch import directly
from copt.solvers import judge, kkt
from copt.solvers.judge import Point
from copt.solvers.monitor import Monitor
from copt.solvers.result import Status

SLICE = 0.05  # seconds in compiled code, between looks at the clock and at Ctrl-C
TINY = 24  # up to this many items, LAPACK factors as fast, and needs no layout
MAX_CORRECTORS = 5
MOST_ITERATIONS = 2000  # room is made for each; no run that is making progress needs so many


class NotConvex(Exception):
    """The objective curves downward in some direction."""


class InteriorPoint:
    """A run that can be paused. With `sense`, +1 or -1, it reports its iterates in the user's sense."""

    def __init__(
        self,
        program: Program,
        monitor: Monitor,
        *,
        max_iter: int,
        threads: int | None = None,
        thorough: bool = True,
        sense: float | None = None,
        trace: bool = False,
    ) -> None:
        self.program, self.monitor, self.threads = program, monitor, threads
        self.max_iter, self.sense, self.trace = min(max_iter, MOST_ITERATIONS), sense, trace
        stacked, self.log, self.in_doubt = presolve(program, thorough)
        scale = equilibrate(stacked, thorough)
        tiny = len(scale) <= TINY
        leading = [] if tiny else list(leading_items(stacked))
        self.system = kkt.analyse(stacked.matrix, len(stacked.q), leading, pivoting=tiny)
        if len(program.P.data) and not kkt.run_with_team(
            self.system, lambda: directly(is_convex)(self.system), threads
        ):
            raise NotConvex

        # A corrector costs a solve, so the dearer a factorization is beside that, the more of them pay.
        flops = self.system.factor.schedule.flops
        solve_cost = len(self.system.factor.values) + 10 * len(scale) + 1000
        correctors = min(MAX_CORRECTORS, int(1 + log2(1 + flops / (25 * solve_cost))))
        self.state = state.new_state(stacked, scale, self.max_iter, correctors, trace)
        self.slice = max(1, int(SLICE / (1e-10 * flops + 2e-8 * solve_cost)))
        if (sense and monitor.callback) or monitor.stop_reason():
            self.slice = 1
        self.made = 0  # iterates, the starting point included
        self.stop: Status = "stalled"

    def candidates(self, tol: float) -> Iterator[Point | None]:
        """Iterates, and pauses with each point that may be optimal, or with None if it suspects there is none.

        It ends when it stalls or meets a limit, and `stop` then says which.
        """
        while True:
            event = self._iterate(min(self.slice, self.max_iter + 1 - self.made), tol)
            if event == progress.CONVERGED:
                yield self.point(state.LATEST)
            if reason := self.monitor.stop_reason() or (self.made > self.max_iter and "limit"):
                self.stop = reason
                return
            if event == progress.STALLED:
                return
            if event == progress.SUSPICIOUS:
                yield None

    def point(self, which: int = state.BEST) -> Point:
        """A saved iterate, as a checked point of the original program."""
        (x,), (y,), (z,) = recover(self.program, self.log, self.state, which, which + 1)
        return judge.measure(self.program, x, y, z)

    def _iterate(self, count: int, tol: float) -> int:
        event, made = kkt.run_with_team(
            self.system,
            lambda: directly(interior.iterate)(self.state, self.system, count, float(tol)),
            self.threads,
            self.monitor.stop_reason,
        )
        if self.sense:
            self._report(self.sense, self.made, made)
        self.made = made
        return event

    def _report(self, sense: float, first: int, end: int) -> None:
        monitor = self.monitor
        if self.trace:
            x, y, z = recover(self.program, self.log, self.state, state.TRACE + first, state.TRACE + end)
            points = zip(x.tolist(), (sense * y).tolist(), (sense * z).tolist(), strict=True)
        records = self.state.history[first:end, : state.STEP_LENGTH + 1].tolist()
        for objective, primal, dual, mu, step in records:
            iterate = {
                "iteration": len(monitor.iterates),
                "objective": sense * objective,
                "primal": primal,
                "dual": dual,
                "mu": mu,
                "step": step,
            }
            if self.trace:
                iterate["x"], iterate["y"], iterate["z"] = next(points)
            monitor.record(iterate)
