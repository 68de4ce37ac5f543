"""A linear program at a basis: the scaled tableau, its factors, and a bound on the effort spent on them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from copt.kernels.convex.program import Program
from copt.kernels.csr import Csr, Index
from copt.kernels.simplex import markowitz, pivoting, tableau
from copt.kernels.simplex.factor import WORK, Factor, Vector
from copt.kernels.simplex.scaling import scale_matrix
from copt.kernels.simplex.tableau import Line, Side, Tableau
from copt.solvers.monitor import Monitor

_SLICE = 30_000_000  # the work between looks at the clock: some hundredths of a second
_SINGULAR = 1e-10  # a basic column with no larger pivot is replaced by a slack
_LARGEST_POOL = 1 << 27  # entries


class GaveUp(Exception):
    """The step cannot be finished. The argument says why, as the end of a sentence."""


def _lists(lines: int, entries: int, columns: int) -> Csr:
    return Csr(np.zeros(lines + 1, Index), np.empty(entries, Index), np.empty(entries), columns)


def typical_size(values: np.ndarray) -> float:
    """A power of 2 near the geometric mean of the sizes that are not negligible."""
    sizes = np.abs(values)
    sizes = sizes[sizes > 1e-7 * sizes.max(initial=0)]
    return 2.0 ** round(np.log2(sizes).sum() / len(sizes)) if len(sizes) else 1.0


class Basis:
    """Starts from a point of a linear program: `values` are (x, Ax), and `prices` are (z, y).

    Inside, variable j is in units of `unit[j]`, and its price in units of `price_unit[j]`. They bring the
    entries of the matrix, and typical values and costs, near 1. `effort` is in the work units of the kernels.
    """

    def __init__(
        self,
        program: Program,
        values: np.ndarray,
        prices: np.ndarray,
        tolerance: float,
        effort: float,
        monitor: Monitor,
    ) -> None:
        self.n, self.m, self.effort, self.monitor = len(program.q), len(program.lower), effort, monitor
        m, N = self.m, self.n + self.m
        entries = len(program.A.data) + m
        rows, columns, unit = _lists(m, entries, N), _lists(N, entries, m), np.empty(N)
        scale_matrix(program.A, rows, columns, unit)
        self.cost = np.concatenate([program.q, np.zeros(m)])
        self.price_unit = typical_size(self.cost * unit) / unit
        self.unit = unit * max(typical_size(values / unit), 2.0**-20)
        self.cost /= self.price_unit
        v = values / self.unit
        self.tableau = Tableau(
            columns,
            rows,
            np.concatenate([program.lb, program.lower]) / self.unit,
            np.concatenate([program.ub, program.upper]) / self.unit,
            Side(v, _allowance(tolerance / self.unit, v)),
            Side(prices / self.price_unit, _allowance(tolerance / self.price_unit, self.cost)),
            np.zeros(N, np.uint8),
            Line(np.empty(m, Index), np.empty(m)),
            Line(np.empty(N + 1, Index), np.empty(N + 1)),
            np.zeros(N),
        )
        self._allocate(3 * entries + 6 * N + 20_000, np.full(N, -1, Index), np.zeros(6, np.int64))

    def _allocate(self, pool: int, slot: np.ndarray, counts: np.ndarray) -> None:
        m, N = self.m, self.n + self.m
        slots = (m + min(m, 100 + 5 * math.isqrt(m))) // 64 * 64 + 64
        marks = np.zeros(slots // 8, np.uint8)
        self.factor = Factor(
            _lists(m, pool // 2, m),
            _lists(m, pool // 2, m),
            _lists(slots, pool + 4 * slots, slots),
            _lists(m, pool // 2, m),
            _lists(slots - m, pool // 2 + 4 * slots, slots),
            np.empty(slots),
            np.empty(m, Index),
            np.empty(m, Index),
            np.empty(slots, Index),
            slot,
            Vector(np.zeros(slots), marks, marks.view(np.int64), np.empty(slots, Index)),
            counts,
        )
        lines = np.empty((N + 3 * m + 2, 8), Index)
        self._active = markowitz.Active(lines, np.empty(pool, Index), np.empty(pool), np.empty(m))

    @property
    def is_basic(self) -> np.ndarray:
        return self.factor.slot >= 0

    def _next_pause(self) -> int:
        work = int(self.factor.counts[WORK])
        if work > self.effort:
            raise GaveUp("it reached its bound on effort")
        if self.monitor.stop_reason():
            raise GaveUp("the run was stopped")
        return int(min(work + _SLICE, self.effort + 1))

    def choose(self, candidates: np.ndarray, smallest: float = _SINGULAR) -> None:
        """Factors a basis of as many `candidates` as have pivots of size `smallest`, and of slacks."""
        while True:
            np.subtract(candidates, 1, out=self.factor.slot, dtype=Index)
            markowitz.load(self.tableau.columns, self.factor, self._active)
            outcome = markowitz.PAUSED
            while outcome == markowitz.PAUSED:
                outcome = markowitz.eliminate(self.factor, self._active, smallest, self._next_pause())
            if outcome == markowitz.FINISHED:
                tableau.set_freedom(self.tableau, self.factor.slot)
                return
            if 4 * len(self._active.indices) > _LARGEST_POOL:
                raise GaveUp("the factors of a basis would take too much memory")
            self._allocate(4 * len(self._active.indices), self.factor.slot, self.factor.counts)

    def _run(
        self, kernel: Callable[..., int], *arguments: Any, refresh: Callable[[], None] | None = None
    ) -> int:
        """Runs a kernel that pivots until it ends. `refresh` is called whenever the factors are renewed."""
        while True:
            outcome = kernel(self.tableau, self.factor, *arguments, self._next_pause())
            if outcome == pivoting.STALE:
                self.choose(self.is_basic)
                if refresh:
                    refresh()
            elif outcome != pivoting.PAUSED:
                return outcome

    def run_over(self, kernel: Callable[..., int], queue: np.ndarray, *arguments: Any) -> None:
        """Runs a kernel over a queue of variables."""
        if len(queue):
            self._run(kernel, queue, np.zeros(1, np.int64), *arguments)

    def recompute(self) -> None:
        """Solves for the basic values and the prices from zero, so that whole numbers stay whole, and refines."""
        self.tableau.primal.value[self.is_basic] = self.tableau.dual.value[:] = 0.0
        for _ in range(2):
            self.correct_values()
            self.correct_prices(self.cost)

    def correct_values(self) -> None:
        tableau.correct_values(self.tableau, self.factor)

    def correct_prices(self, cost: np.ndarray) -> None:
        tableau.correct_prices(self.tableau, self.factor, cost)

    def dual_simplex(self) -> bool:
        """From prices of the right signs to an optimum. False if the program is infeasible."""
        weights = np.ones(len(self.cost))
        return self._run(pivoting.dual_simplex, weights, refresh=self.correct_values) == pivoting.DONE

    def primal_simplex(self, cost: np.ndarray) -> bool:
        """From feasible values, and the prices of `cost`, to an optimum. False if the program is unbounded."""
        weights, refresh = np.ones(len(cost)), partial(self.correct_prices, cost)
        return self._run(pivoting.primal_simplex, weights, refresh=refresh) == pivoting.DONE


def _allowance(wanted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A tolerance in the user's units, kept between what rounding allows and what scaled units need."""
    return np.minimum(np.maximum(wanted, 1e-12), 1e-9) * (1 + np.abs(sizes))
