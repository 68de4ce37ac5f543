"""The way down from a stationary point that is no minimum."""

import numpy as np

from copt.kernels import check
from copt.kernels.csr import Csr
from copt.kernels.linalg import system as kkt
from copt.kernels.nonlinear import active
from copt.kernels.nonlinear import state as s
from copt.solvers.judge import Point
from copt.solvers.nonlinear.run import Run

ROUNDS = 6  # of holding the weakly active limits that a direction would cross
INVERSE_ITERATIONS = 8
TOUCHING = 1e-3  # a limit this near counts as active, even without a multiplier
LENGTHS = (1.0, 0.1, 0.01)
WORTHWHILE = 1e-7  # a smaller fall, beside the objective, is within the tolerance of the point


def lower_point(run: Run, point: Point) -> np.ndarray | None:
    """A point nearby where the Lagrangian is lower, along a feasible direction of negative or no curvature.

    The run stands at `point`, and `active.is_strict_minimum` has just refused it.
    """
    items, random = run.items, np.random.default_rng(0)
    to_low, to_high = items[s.VALUE] - items[s.LOW], items[s.HIGH] - items[s.VALUE]
    for _ in range(ROUNDS):
        change = _least_curved(run, random)
        if change is None:
            return None
        change[abs(change) < 1e-7] = 0.0
        free, crossings = items[s.SIGMA] < np.inf, []
        for direction in (change, -change):
            room = np.where(direction < 0, to_low, to_high)
            moving = free & (direction != 0)
            crossed = moving & (room < TOUCHING * abs(direction))
            if crossed.any():
                crossings.append(crossed)
                continue
            longest = (room[moving] / abs(direction[moving])).min(initial=np.inf)
            if (x := _probe(run, point, direction, longest)) is not None:
                return x
        if not crossings or run.monitor.stop_reason():
            return None
        items[s.SIGMA, min(crossings, key=lambda crossed: abs(change[crossed]).sum())] = np.inf
    return None


def _least_curved(run: Run, random: np.random.Generator) -> np.ndarray | None:
    """By inverse iteration, a tangent direction of about the least curvature, as the change of every item."""
    system, n = run.system, run.program.n

    def is_definite(power: float) -> bool:
        return run.call(active.curves_upward, run.state, system, -(10.0**power))

    # The shift is the tolerance times a power of ten. The nearer it is to the least that suffices, the more the
    # most negative curvature stands out.
    if not is_definite(0):
        low, high = 0.0, 24.0
        while high - low > 0.2 and not run.monitor.stop_reason():
            middle = (low + high) / 2
            low, high = (low, middle) if is_definite(middle) else (middle, high)
        if not is_definite(high):
            return None
    rhs, change = np.zeros((2, len(system.diagonal)))
    free = run.items[s.SIGMA, :n] < np.inf
    # Where many directions are alike the guess survives, so it points away from the nearer bound, if one is near.
    to_low, to_high = (
        run.items[s.VALUE, :n] - run.items[s.LOW, :n],
        run.items[s.HIGH, :n] - run.items[s.VALUE, :n],
    )
    signs = np.where(to_low < TOUCHING, 1, np.where(to_high < TOUCHING, -1, random.choice((-1, 1), n)))
    change[:n] = signs * random.uniform(0.5, 1.5, n)
    for _ in range(INVERSE_ITERATIONS):
        rhs[:n] = change[:n] * free
        kkt.solve(system, rhs, change, (1e-9, 1e-9), 2)
        size = abs(change[:n] * free).max(initial=0.0)
        if not 1e-20 < size < np.inf:
            return None
        change /= size
    change[:n] *= free
    lower = system.lower
    check.products(Csr(lower.indptr[n:], lower.indices, lower.data, n), change[:n], change[n:], rhs[n:])
    held = run.items[s.SIGMA, n:] == np.inf
    return change if (abs(change[n:][held]) <= 1e-4 * (1 + rhs[n:][held])).all() else None


def _probe(run: Run, point: Point, direction: np.ndarray, room: float) -> np.ndarray | None:
    program, c = run.program, np.empty(run.program.m)
    step = direction[: program.n] * run.units
    reach = min(0.9 * room, max(1.0, abs(run.items[s.VALUE, : program.n] * direction[: program.n]).max()))
    floor = min(1.0, 1 / abs(run.scalars[s.SCALE]))
    for length in LENGTHS:
        x = program.within_bounds(point.x + length * reach * step)
        f = program.sense * program.evaluator.values(x, c)
        fall = point.objective - f + point.y @ (c - point.activity)
        if np.isfinite(c).all() and fall > WORTHWHILE * (floor + abs(point.objective)):
            return x
    return None
