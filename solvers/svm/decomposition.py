"""The solver of the box-constrained dual: block SMO with shrinking.

Each round optimizes a chunk (the free variables and the worst violators), and then updates the residuals of
the other active rows in one parallel pass. Rows far from the margin are shelved, and catch up at the end. A
large problem starts from a rough solution on a sample, which tells at once what can be shelved.
"""

import math
from typing import NamedTuple

import numpy as np

from copt.kernels.svm import smo
from copt.kernels.svm.smo import BETA, DIAGONAL, LOWER, RESIDUAL, UPPER, Survey
from copt.solvers.result import Status
from copt.solvers.svm.chunks import Chunks, capacity
from copt.solvers.svm.crew import Crew, Stopped
from copt.solvers.svm.dual import Dual, Progress, Solution
from copt.solvers.svm.gram import Gram

# These were tuned on the sets of the benchmark, by the kernel values computed and by time.
_WHOLE_BELOW = 1500  # active variables that make one chunk
_DEAR = 8  # operations for a kernel value, from which keeping whole Gram rows beats computing them again
_SHELVE_ABOVE = 3000  # active variables
_SAMPLE_ABOVE = 60_000  # variables
_POLISH_BELOW = 256  # rows, up to which three more digits cost next to nothing
_SLICE_WORK = 2e8  # operations between two looks at the clock
_ROUNDING = 1e-13  # of a residual, relative to the sum of its terms


class _Shelf(NamedTuple):
    positions: np.ndarray  # of the variables set aside
    beta: np.ndarray  # of all variables, at that time


class Decomposition:
    """Holds a feasible point of a dual and improves it. Use it in a `with` statement."""

    def __init__(
        self, gram: Gram, dual: Dual, crew: Crew, progress: Progress | None = None, reused: bool = False
    ) -> None:
        """A solver that is `reused` for other values of C keeps all Gram rows, if they fit."""
        self.gram, self.dual, self.crew, self.progress = gram, dual, crew, progress
        self.all = np.zeros((5, len(dual.rows)))
        self.all[RESIDUAL], self.all[DIAGONAL] = dual.target, gram.diagonal[dual.rows]
        self.all[LOWER], self.all[UPPER] = dual.lower, dual.upper
        self.active, self.positions = self.all, np.arange(len(dual.rows))
        self.shelves: list[_Shelf] = []
        self.steps, self.objective = 0, 0.0
        keeps_all = (reused or gram.cost >= _DEAR) and len(dual.rows) <= capacity(crew)
        self.whole_below = capacity(crew) if keeps_all else _WHOLE_BELOW
        self._chunks: Chunks | None = None
        self._caught_up = False

    def __enter__(self) -> "Decomposition":
        return self

    def __exit__(self, *_: object) -> None:
        if self._chunks:
            self._chunks.close()
        self._chunks = None

    @property
    def beta(self) -> np.ndarray:
        return self.all[BETA].copy()

    def start_from(self, beta: np.ndarray, residual: np.ndarray | None = None) -> None:
        """Moves to a feasible point. Without its residual, `solve` computes that."""
        self.all[BETA] = beta
        self.all[RESIDUAL] = self.dual.target if residual is None else residual
        self.objective = self.dual.objective(beta, self.all[RESIDUAL]) if residual is not None else math.nan
        self.active, self.positions, self.shelves = self.all, np.arange(len(beta)), []
        if residual is None:
            self.shelves = [_Shelf(self.positions, np.zeros(len(beta)))]
            self.active, self.positions = np.zeros((5, 0)), self.positions[:0]
        self._caught_up = True

    def raise_price(self, dearer: Dual, factor: float) -> None:
        """Moves on to the dual whose C is `factor` times as high, keeping a warm start and the Gram rows."""
        dual, (beta, residual) = self.dual, self.all[:2]
        self.dual = dearer
        bounded = ((beta == dual.lower) | (beta == dual.upper)) & (beta != 0)
        self.all[LOWER], self.all[UPPER] = self.dual.lower, self.dual.upper
        self.steps = 0
        if np.count_nonzero(bounded) > 0.3 * np.count_nonzero(beta):
            scaled = np.where(bounded, np.where(beta > 0, dearer.upper, dearer.lower), beta * factor)
            residual = None if self.shelves else dual.target + (residual - dual.target) * factor
            self.start_from(np.clip(scaled, dearer.lower, dearer.upper), residual)

    def solve(self, tol: float, step_limit: float | None = None) -> Solution:
        """Iterates until no row violates the optimality conditions by more than `tol`."""
        limit = max(2e7, 500.0 * len(self.dual.rows)) if step_limit is None else step_limit
        status: Status = "limit"
        try:
            if len(self.positions) > _SAMPLE_ABOVE and limit > 0 and not self.all[BETA].any():
                self._start_from_sample(tol, limit)
            self._iterate(tol, limit)
            if len(self.positions) <= _POLISH_BELOW and self._violation() <= tol:
                self._polish(tol)
            status = self._judge(tol, limit)
        except Stopped:
            pass
        state, beta = self._survey(), self.beta
        violation = max(state.top - state.bottom, 0.0)
        if self.shelves:
            bias = state.bias if len(self.positions) else 0.0
            return Solution(status, beta, None, bias, math.nan, self.steps, self.objective, math.nan)
        residual = self.all[RESIDUAL].copy()
        objectives = (
            self.dual.objective(beta, residual),
            self.dual.primal_objective(beta, residual, state.bias),
        )
        return Solution(status, beta, residual, state.bias, violation, self.steps, *objectives)

    def _iterate(self, tol: float, limit: float) -> None:
        stuck = False
        while True:
            state = self._survey()
            violation = state.top - state.bottom
            if self.progress and violation > 0:
                self.progress(self.steps, self.objective, violation)
            if violation <= tol or stuck or self.steps > limit:
                if not self.shelves:
                    return
                self._unshelve()
                stuck = False
            elif not self._shelve(state):
                self.crew.check()
                members = self._select(state)
                aim = 0.999 * tol if len(members) == len(self.positions) else max(0.7 * tol, 0.1 * violation)
                stuck = not self._optimize(members, aim, limit)

    def _polish(self, tol: float) -> None:
        before = self.all[:2].copy()
        self._optimize(self.positions, 1e-3 * tol, 0.0, budget=1e6)
        if self._violation() > tol:
            self.start_from(*before)

    def _judge(self, tol: float, limit: float) -> Status:
        """Where rounding may have built up in the residuals, they are computed afresh before the verdict."""
        rounding = _ROUNDING * np.abs(self.all[BETA]).sum() * self.all[DIAGONAL].max()
        if self._violation() + rounding <= tol:
            return "optimal"
        self._iterate(0.5 * tol, limit)
        self.start_from(self.beta)
        self._unshelve()
        return "optimal" if self._violation() + 1e-3 * rounding <= tol else "stalled"

    def _start_from_sample(self, tol: float, limit: float) -> None:
        fourth = np.arange(len(self.positions) // 4)
        some = 4 * fourth + (fourth * 40503 >> 5) % 4
        rough = max(tol, 0.1 * min(self._violation(), 2 * self.dual.target.std()))
        with Decomposition(self.gram, self.dual.subset(some), self.crew) as sample:
            solution = sample.solve(rough, limit / 8)
        self.shelves = [_Shelf(np.delete(self.positions, some), self.beta)]
        self.all[BETA, some] = solution.beta
        self.active, self.positions = sample.active, some[sample.positions]
        self.steps, self.objective = solution.steps, solution.dual_objective
        self.crew.check()
        self._unshelve()

    def _penalized_bias(self) -> float:
        return float(self.all[BETA].sum()) if self.dual.penalized_bias else math.nan

    def _survey(self) -> Survey:
        return smo.survey(self.active, len(self.positions), self.dual.epsilon, self._penalized_bias())

    def _violation(self) -> float:
        state = self._survey()
        return state.top - state.bottom

    @property
    def chunks(self) -> Chunks:
        if self._chunks is None:
            self._chunks = Chunks(self.gram, self.crew)
        return self._chunks

    def _select(self, state: Survey) -> np.ndarray:
        """The positions, among the active variables, of the next chunk."""
        size, free, capacity = len(self.positions), state.free, self.chunks.capacity
        keep_free = 4 * free <= 3 * capacity
        extra = min(256 + size // 16 + 3 * free // 4, (capacity - free) // 2) if keep_free else capacity // 2
        if size <= min(capacity, max(self.whole_below, 1.3 * (free + 2 * extra))):
            return np.arange(size)
        members, keys, chosen = (
            np.empty(capacity, np.int64),
            np.empty(2 * extra),
            np.empty(2 * extra, np.int64),
        )
        count = smo.select(
            self.active, size, self.dual.epsilon, state, keep_free, extra, keys, chosen, members
        )
        return np.sort(members[:count])

    def _optimize(self, members: np.ndarray, aim: float, limit: float, budget: float = _SLICE_WORK) -> bool:
        """Solves a chunk, and says whether anything moved."""
        size, epsilon = len(members), self.dual.epsilon
        positions = self.positions[members]
        rows, before = self.dual.rows[positions], self.active.take(members, axis=1)
        beta = before[BETA]
        free = np.flatnonzero((beta != 0) & (beta > before[LOWER]) & (beta < before[UPPER]))
        chunk = self.chunks.make(rows, before, free)
        after, outside_sum = chunk.variables[:2, :size], self._penalized_bias() - beta.sum()
        while True:
            bias = float(outside_sum + after[BETA].sum())
            steps, unfinished = self.chunks.improve(epsilon, bias, aim, budget)
            self.steps += steps
            if not unfinished or self.steps > limit or self.crew.must_stop():
                break
        change = after[BETA] - beta
        moved = np.flatnonzero(change)
        if size < len(self.positions):
            outside = np.ones(len(self.positions), bool)
            outside[members] = False
            others = self.dual.rows[self.positions[outside]]
            self.active[RESIDUAL][outside] -= self.gram.expand(others, rows[moved], change[moved], self.crew)
        self.objective += float(change @ (before[RESIDUAL] + after[RESIDUAL])) / 2
        if epsilon:
            self.objective -= epsilon * float(np.abs(after[BETA]).sum() - np.abs(beta).sum())
        if self.dual.penalized_bias:
            self.objective -= float(change.sum() * (outside_sum + beta.sum() + change.sum() / 2))
        self.active[:2, members] = after
        self.all[BETA, positions] = after[BETA]
        return len(moved) > 0

    def _shelve(self, state: Survey) -> bool:
        """Sets aside the variables least likely to move, if they are many."""
        size, trusted = len(self.positions), self._caught_up
        self._caught_up = False
        if size <= max(_SHELVE_ABOVE, self.whole_below):
            return False
        slack = np.empty(size)
        smo.slacks(self.active, self.dual.epsilon, state.bias, slack)
        least = int(1.5 * np.count_nonzero(slack <= 0) + 1000)
        if not trusted:
            least = max(least, int(np.count_nonzero(slack <= (state.top - state.bottom) / 2)))
        enough = 0.75 * size
        if least >= enough:
            return False
        keep = slack <= np.partition(slack, least)[least]
        if trusted and state.top - state.bottom > 1:
            keep[::8] = True  # without some far rows, the machine may drift where they are
        kept = np.flatnonzero(keep)
        if len(kept) >= enough:
            return False
        self.all[RESIDUAL][self.positions] = self.active[RESIDUAL]
        self.shelves.append(_Shelf(self.positions[~keep], self.beta))
        self.active, self.positions = self.active.take(kept, axis=1), self.positions[kept]
        return True

    def _unshelve(self) -> None:
        """Brings back the last shelf, with one pass over what has changed since."""
        rows, residual, (positions, beta) = self.dual.rows, self.all[RESIDUAL], self.shelves[-1]
        change = self.all[BETA] - beta
        moved = np.flatnonzero(change)
        residual[positions] -= self.gram.expand(rows[positions], rows[moved], change[moved], self.crew)
        residual[self.positions] = self.active[RESIDUAL]
        self.shelves.pop()
        if self.shelves:
            self.positions = np.sort(np.concatenate([self.positions, positions]), kind="stable")
            self.active = self.all.take(self.positions, axis=1)
        else:
            self.active, self.positions = self.all, np.arange(len(rows))
            self.objective = self.dual.objective(self.all[BETA], residual)
        self._caught_up = True
