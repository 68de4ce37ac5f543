"""Mehrotra's predictor-corrector method, with Gondzio's centrality correctors."""

import numpy as np

from copt.kernels.convex import newton, orthant, progress
from copt.kernels.convex.start import start
from copt.kernels.convex.state import (
    CHANGE,
    CORRECTORS,
    DELTA,
    DUAL_NORM,
    GAP,
    MADE,
    MISMATCH,
    MU,
    OBJECTIVE_SIZE,
    POINT,
    PRIMAL_STEP,
    RHO,
    SPARE,
    STEP,
    STEP_LENGTH,
    TIGHTENING,
    TRIAL,
    X_UNIT,
    Y_SIZE,
    Y_UNIT,
    State,
    measure,
)
from copt.kernels.intrinsics import atomic_load
from copt.kernels.jit import inner, loop, vector_inner
from copt.kernels.linalg import system as kkt
from copt.kernels.linalg.schedule import ABANDONED
from copt.kernels.scalars import as_int

LONG_ENOUGH = 0.9  # steps this long need no corrector
WORTHWHILE = 1.1  # another corrector is tried only if the last lengthened the two steps by this product


@vector_inner
def _move(point: np.ndarray, step: np.ndarray, length: float) -> None:
    for i in range(len(point)):
        point[i] += length * step[i]


@inner
def _reconcile(
    state: State, system: kkt.System, record: np.ndarray, step: int, primal: float, dual: float
) -> tuple[float, float, float]:
    """Unequal steps add (primal - dual) P dx to the dual residual. Shortens the longer until that is small."""
    bend = state.items[SPARE, : len(state.q)]
    for j in range(len(bend)):
        bend[j] = 0.0
    kkt.add_product(system.lower, as_int(0), len(bend), state.items[step], bend)
    mismatch = abs(primal - dual) * kkt.largest(bend)
    allowed = max(record[DUAL_NORM], 0.01 * record[Y_SIZE] * min(1.0, record[GAP] / record[OBJECTIVE_SIZE]))
    if mismatch <= allowed:
        return primal, dual, mismatch
    shorter, share = min(primal, dual), allowed / mismatch
    return shorter + share * (primal - shorter), shorter + share * (dual - shorter), allowed


@inner
def _iteration(
    state: State, system: kkt.System, record: np.ndarray, tol: float
) -> tuple[float, float, float]:
    """Takes one step from the iterate of `record`, and returns its two lengths and their mismatch."""
    items, sides, scalars, n, mu = state.items, state.sides, state.scalars, len(state.q), record[MU]
    s, z, change = sides[POINT], sides[POINT + 1], sides[CHANGE]
    step, trial = as_int(STEP), as_int(TRIAL)
    goals = progress.solve_goals(record, tol)

    # The predictor aims straight at s z = 0.
    orthant.aim(s, z, s, z, np.float64(0), np.float64(0), change)
    primal, dual, mismatch = 1.0, 1.0, 0.0
    for _ in range(3):
        newton.refactor(state, system, mu)
        primal, dual, errors = newton.direction(state, system, step, goals)
        if not newton.steer_regularization(scalars, items[step, :n], items[step, n:], errors, goals):
            break
    primal, dual = min(primal, 1.0), min(dual, 1.0)

    if len(s):
        # The corrector aims at the central path: lower the farther the predictor got, but not needlessly low.
        sigma = (orthant.mean_product(s, z, sides[step], sides[step + 1], primal, dual) / mu) ** 3
        enough = 1e-3 * tol * record[OBJECTIVE_SIZE] / len(s)
        target = max(mu * min(sigma, 0.9), min(mu, enough))
        trust = min(1.0, 50 * min(primal, dual))  # in the second-order term of a very short predictor
        orthant.aim(s, z, sides[step], sides[step + 1], trust, target, change)
        primal, dual, _ = newton.direction(state, system, step, goals)

        for _ in range(int(scalars[CORRECTORS])):
            a, b = min(primal, 1.0), min(dual, 1.0)
            if min(a, b) > LONG_ENOUGH:
                break
            further_a, further_b = min(1.5 * a + 0.15, 1.0), min(1.5 * b + 0.15, 1.0)
            orthant.recentre(s, z, sides[step], sides[step + 1], further_a, further_b, target, change)
            new_primal, new_dual, _ = newton.direction(state, system, trial, goals)
            gain = min(new_primal, 1.0) * min(new_dual, 1.0) / (a * b)
            if gain > 1:
                step, trial, primal, dual = trial, step, new_primal, new_dual
            if gain < WORTHWHILE:
                break

        primal, dual = orthant.step_lengths(s, z, sides[step], sides[step + 1], primal, dual)
        if system.lower.indptr[n] > 0 and primal != dual:
            primal, dual, mismatch = _reconcile(state, system, record, step, primal, dual)

    _move(items[POINT, :n], items[step, :n], primal)
    _move(items[POINT, n:], items[step, n:], dual)
    _move(items[POINT + 1], items[step + 1], primal)
    _move(s, sides[step], primal)
    _move(z, sides[step + 1], dual)
    return primal, dual, mismatch


@loop
def iterate(state: State, system: kkt.System, count: int, tol: float) -> tuple[int, int]:
    """Makes up to `count` more iterates, the first ever being the starting point.

    Returns what stopped it (a code of `progress`), and how many iterates there now are.
    """
    scalars, history = state.scalars, state.history
    event = progress.RUNNING
    for k in range(int(scalars[MADE]), int(scalars[MADE]) + count):
        if k == 0:
            start(state, system)
            balance = scalars[Y_UNIT] / scalars[X_UNIT]
            scalars[RHO], scalars[DELTA] = newton.FIRST_RHO * balance, newton.FIRST_DELTA / balance
            primal = dual = mismatch = 0.0
        else:
            primal, dual, mismatch = _iteration(state, system, history[k - 1], tol * scalars[TIGHTENING])
        if atomic_load(system.factor.schedule.control, ABANDONED):
            break
        history[k, PRIMAL_STEP], history[k, STEP_LENGTH], history[k, MISMATCH] = (
            primal,
            min(primal, dual),
            mismatch,
        )
        measure(state, system.lower, history[k])
        event = progress.assess(state, k, tol)
        if event != progress.RUNNING:
            break
    return event, int(scalars[MADE])
