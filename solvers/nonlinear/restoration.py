"""The restoration of feasibility: the inner minimizer on the squared violations alone."""

from math import sqrt

import numpy as np

from copt.kernels.nonlinear import barrier, minimizer, newton, penalties
from copt.kernels.nonlinear import state as s
from copt.solvers.nonlinear.run import End, Run

FIRST_MU = 1e-3  # times the largest violation
LAST_MU = 1e-12


def restore(run: Run, target: float) -> End:
    """Lowers the sum of the scaled violations to `target`, by short moves from the current point.

    It has "converged" if it gets there, and is "infeasible" if it comes to rest above it.
    """
    items, scalars, n = run.items, run.scalars, run.program.n
    newton.reset(run.state, len(run.system.swaps) > 0)
    scalars[s.KIND], scalars[s.TARGET], scalars[s.CEILING] = penalties.QUADRATIC, target, np.inf
    scalars[s.WEIGHT] = 0.0
    items[s.TRIAL], items[s.MULTIPLIER], items[s.CENTRE] = items[s.POINT], 0.0, 0.0
    share, event = FIRST_MU, s.MINIMIZED
    while event in (s.MINIMIZED, s.NO_STEP, s.DIVERGING) and share >= LAST_MU:
        violations = run.violations()
        if violations.sum() <= target:
            event = s.ON_TARGET
            break
        # The multipliers rho (s - c) are then at most one, and the other terms are in proportion.
        size = violations.max()
        scalars[s.RHO], scalars[s.ENOUGH], scalars[s.STAGE] = 1 / size, share, s.COLD
        scalars[s.MU] = (
            share * size * min(1.0, (violations @ violations) / size**2 * 10 / (run.state.bounds + 1))
        )
        scalars[s.PROXIMITY] = share * min(sqrt(size), size * 1e3)
        items[s.CENTRE, :n] = items[s.POINT, :n]
        if share == FIRST_MU:
            barrier.settle(run.state, run.state.bounds, 1.0)
        event = run.advance(minimizer.iterate)
        share *= 0.1
    scalars[s.WEIGHT] = 1.0
    return "converged" if event == s.ON_TARGET else "undefined" if event == s.UNDEFINED else "infeasible"
