"""Watches the iterates: keeps the best, and notices convergence, lost accuracy and standstill."""

import numpy as np

from copt.kernels.convex.state import (
    BEST,
    CAREFUL,
    DUAL_NORM,
    GAP,
    LATEST,
    LEAST_ERROR,
    MADE,
    MARKS,
    MISMATCH,
    OBJECTIVE,
    OBJECTIVE_SIZE,
    POINT,
    PRIMAL_NORM,
    PRIMAL_STEP,
    PROGRESS_AT,
    PULL,
    STEP_LENGTH,
    SUSPECTED,
    TIGHTENING,
    TRACE,
    X_SIZE,
    X_TOTAL,
    Y_SIZE,
    Y_TOTAL,
    State,
)
from copt.kernels.jit import inner
from copt.kernels.scalars import as_int

RUNNING, CONVERGED, SUSPICIOUS, STALLED = range(4)
PATIENCE = 40  # iterations without progress before a run has stalled
BLOW_UP = 1e9  # growth of x or y that suggests that there is no optimum


@inner
def _harmless(record: np.ndarray, tol: float) -> tuple[float, float]:
    """A dual and a primal residual that do no harm yet: small in themselves, and in what they add to the gap."""
    gap = max(record[GAP], tol * record[OBJECTIVE_SIZE])
    level = 1e-2 * max(tol, 1e-3 * min(gap / record[OBJECTIVE_SIZE], 1.0))
    dual = min(level, 0.03 * gap / (record[X_TOTAL] * record[Y_SIZE]))
    primal = min(level, 0.03 * gap / (record[Y_TOTAL] * record[X_SIZE]))
    return max(dual, 1e-15) * record[Y_SIZE], max(primal, 1e-15) * record[X_SIZE]


@inner
def solve_goals(record: np.ndarray, tol: float) -> tuple[float, float]:
    """The errors that a Newton step may leave in the dual and in the primal residual."""
    dual, primal = _harmless(record, tol)
    return max(0.03 * record[DUAL_NORM], dual), max(0.03 * record[PRIMAL_NORM], primal)


@inner
def _save(state: State, slot: int) -> None:
    for i in range(state.items.shape[1]):
        state.saved[slot, 0, i], state.saved[slot, 1, i] = state.items[POINT, i], state.items[PULL, i]


@inner
def assess(state: State, k: int, tol: float) -> int:
    """Accepts iterate k, unless its numbers have overflowed, and says how the run stands."""
    scalars, first, now, before = (
        state.scalars,
        state.history[0],
        state.history[k],
        state.history[max(k - 1, 0)],
    )
    if not abs(now[OBJECTIVE]) + now[GAP] < 1e200:
        return STALLED
    scalars[MADE] = k + 1
    primal, dual = now[PRIMAL_NORM] / now[X_SIZE], now[DUAL_NORM] / now[Y_SIZE]
    gap = now[GAP] / now[OBJECTIVE_SIZE]
    error = max(primal, dual, gap)
    if len(state.saved) > TRACE:
        _save(state, TRACE + k)
    if error < scalars[LEAST_ERROR]:
        scalars[LEAST_ERROR] = error
        _save(state, as_int(BEST))

    # A step of length a should take the share a off each residual.
    harmless = _harmless(now, tol * scalars[TIGHTENING])
    expected_dual = (1 - 0.5 * now[STEP_LENGTH]) * before[DUAL_NORM] + now[MISMATCH]
    expected_primal = (1 - 0.5 * now[PRIMAL_STEP]) * before[PRIMAL_NORM]
    if k and (
        now[DUAL_NORM] > max(harmless[0], expected_dual)
        or now[PRIMAL_NORM] > max(harmless[1], expected_primal)
    ):
        scalars[CAREFUL] = 1

    for mark, (size, relative) in enumerate(
        ((now[PRIMAL_NORM], primal), (now[DUAL_NORM], dual), (now[GAP], gap))
    ):
        if k == 0 or (size < 0.8 * scalars[MARKS + mark] and relative > 1e-14):
            scalars[MARKS + mark], scalars[PROGRESS_AT] = size, k
    idle = k - scalars[PROGRESS_AT]
    if idle > (PATIENCE if scalars[TIGHTENING] == 1 else 6):
        return STALLED
    if error <= tol:
        _save(state, as_int(LATEST))
        scalars[TIGHTENING] = max(0.1 * scalars[TIGHTENING], 1e-6)
        return CONVERGED
    if now[X_SIZE] > BLOW_UP * first[X_SIZE] or now[Y_SIZE] > BLOW_UP * first[Y_SIZE]:
        scalars[SUSPECTED] += 1
        return SUSPICIOUS if scalars[SUSPECTED] == 1 else RUNNING
    return RUNNING
