"""From an interior solution of a quadratic program to an exact one.

The limits that seem to bind are made equations and the others dropped, which leaves one linear system:

    [P  A'] [ x]   [-q]
    [A  0 ] [-y] = [ b]      over the free variables and the binding rows.

If its solution breaks a limit, or a multiplier has the wrong sign, the guess is corrected and it is solved again.
The system may be singular, so it is factored with a shift and refined from the interior point.
"""

from functools import partial

import numpy as np

from copt.kernels import csr
from copt.kernels.convex.program import Program, Stacked
from copt.kernels.convex.scaling import equilibrate
from copt.kernels.convex.structure import leading_items
from copt.kernels.linalg import system as linear
from copt.solvers import judge, kkt
from copt.solvers.answers.basis import GaveUp, typical_size
from copt.solvers.judge import Point
from copt.solvers.monitor import Monitor

_ROUNDS = 10  # factorizations, at most
_SMALL_FLOPS, _SMALL_ROUNDS = 1e6, 40  # where they are cheap, further rounds correct one item at a time
_TOGETHER = 100  # items that cross within this factor of the first change sides with it
_REFINEMENTS = 12
_SHIFT, _LEAST_SHIFT = 1e-6, 1e-12
_EXACT = 1e-3  # of the tolerance
_HELD = 1e40  # a diagonal entry that takes its unknown out of the system
_NOISE = 1e-12  # beside typical values and multipliers of 1


def _stacked(program: Program) -> Stacked:
    P, A, n = program.P, program.A, len(program.q)
    below = P.indices <= csr.row_of_entries(P)
    starts = np.concatenate([np.zeros(1, csr.Index), np.cumsum(below, dtype=csr.Index)])[P.indptr]
    matrix = csr.Csr(
        np.concatenate([starts, starts[-1] + A.indptr[1:]]),
        np.concatenate([P.indices[below], A.indices]),
        np.concatenate([P.data[below], A.data]),
        n + A.rows,
    )
    low, high = np.concatenate([program.lb, program.lower]), np.concatenate([program.ub, program.upper])
    return Stacked(matrix, program.q.copy(), 0.0, low, high)


class _Equations:
    """The program in units that bring its coefficients, values (x, Ax) and prices (z, y) near 1."""

    def __init__(self, program: Program, point: Point) -> None:
        self.n = n = len(program.q)
        stacked = _stacked(program)
        unit = equilibrate(stacked, True)
        unit[n:] = 1 / unit[n:]
        values, prices = (
            np.concatenate([point.x, point.activity]) / unit,
            np.concatenate([point.z, point.y]) * unit,
        )
        curvature = stacked.matrix.data[: stacked.matrix.indptr[n]]
        size = max(typical_size(values), 2.0**-10)
        price = typical_size(np.concatenate([stacked.q, prices, [size * typical_size(curvature)]]))
        curvature *= size / price
        self.unit, self.price_unit = unit * size, price / unit
        self.noise, self.price_noise = (
            _NOISE / np.maximum(self.unit, 1),
            _NOISE / np.maximum(self.price_unit, 1),
        )
        self.values, self.prices = values / size, prices / price
        self.q, self.low, self.high = stacked.q / price, stacked.low / size, stacked.high / size
        self.system = kkt.analyse(stacked.matrix, n, list(leading_items(stacked)))
        self.system.shift[:n], self.system.shift[n:] = _SHIFT, -_SHIFT

    def solve(self, binds: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values and prices when each item that `binds` is at its entry of `limits`."""
        n, system = self.n, self.system
        held = np.concatenate([binds[:n], ~binds[n:]])
        u = np.concatenate([np.where(binds, limits, self.values)[:n], -(self.prices * binds)[n:]])
        rhs = np.concatenate([-self.q, limits[n:]])
        product, step, zero = np.zeros((3, len(u)))
        np.multiply(held, np.copysign(_HELD, system.shift), out=system.diagonal)
        linear.factorize(system, True)
        linear.multiply(system.lower, zero, u, product)
        linear.solve(system, np.where(held, 0.0, rhs - product), step, (1e-15, 1e-15), _REFINEMENTS)
        u += np.where(held, 0.0, step)
        linear.multiply(system.lower, zero, u, product)
        return np.concatenate([u[:n], product[n:]]), binds * np.concatenate([product[:n] + self.q, -u[n:]])

    def advance(
        self, values: np.ndarray, prices: np.ndarray, binds: np.ndarray, wrong_sign: np.ndarray, spread: float
    ) -> np.ndarray:
        """Moves toward a solution until a value meets a limit or a price changes sign.

        Returns the items that do so within `spread` times that step: those were guessed wrong.
        """
        excess = np.where(binds, wrong_sign * abs(prices), np.maximum(self.low - values, values - self.high))
        wrong = np.flatnonzero(excess > np.where(binds, self.price_noise, self.noise))
        if not len(wrong):
            return wrong
        room = np.where(values < self.low, self.values - self.low, self.high - self.values)
        margin = np.maximum(np.where(binds, abs(self.prices), room)[wrong], _NOISE)
        crossing = margin / (margin + excess[wrong])
        self.values += crossing.min() * (values - self.values)
        self.prices += crossing.min() * (prices - self.prices)
        return wrong[crossing <= spread * crossing.min()]

    def rounded(self, program: Program, values: np.ndarray, prices: np.ndarray) -> Point:
        """The point in the user's units, with what is all but zero or on a bound put there."""
        n = self.n
        x, low, high, noise = values[:n], self.low[:n], self.high[:n], self.noise[:n]
        x = np.where(x - low <= noise, low, np.where(high - x <= noise, high, x * (abs(x) > noise)))
        prices = prices * (abs(prices) > self.price_noise) * self.price_unit
        return judge.measure(program, x * self.unit[:n], prices[n:], prices[:n])


def exact_solution(
    program: Program, point: Point, tol: float, monitor: Monitor, threads: int | None
) -> Point:
    """A solution that is exactly complementary and passes the final check. Raises `GaveUp` if none is found."""
    equations = _Equations(program, point)
    low, high, system = equations.low, equations.high, equations.system
    # Of a distance from a limit and its multiplier, the smaller is on its way to zero.
    at_low = (low == high) | (equations.values - low <= np.maximum(equations.prices, 0))
    at_high = ~at_low & (high - equations.values <= np.maximum(-equations.prices, 0))
    best = None
    for attempt in range(_SMALL_ROUNDS if system.factor.schedule.flops < _SMALL_FLOPS else _ROUNDS):
        binds = at_low | at_high
        solve = partial(equations.solve, binds, np.where(at_low, low, high))
        values, prices = kkt.run_with_team(system, solve, threads, monitor.stop_reason)
        if monitor.stop_reason():
            raise GaveUp("the run was stopped")
        wrong_sign = (low < high) & ((at_low & (prices < 0)) | (at_high & (prices > 0)))
        exact = equations.rounded(program, values, prices * ~wrong_sign)
        if exact.error <= (best.error if best else tol):
            best = exact
        if exact.error <= _EXACT * tol:
            break
        wrong = equations.advance(values, prices, binds, wrong_sign, _TOGETHER if attempt < _ROUNDS else 1)
        if len(wrong):
            at_low[wrong], at_high[wrong] = (
                (~binds & (values < low))[wrong],
                (~binds & (values > high))[wrong],
            )
        elif system.shift[0] > 10 * _LEAST_SHIFT:
            system.shift[:] /= 100  # it kept refinement from converging, or hides a small contradiction
        else:
            break
    if best is None:
        raise GaveUp("the binding constraints could not be told from the others")
    return best
