"""The methods that minimize a sequence of functions of x alone. kernels/nonlinear/penalties.py defines them.

In all of them a logarithmic barrier, whose weight mu falls along the way, keeps x inside its bounds.
"""

import numpy as np

from copt.kernels.nonlinear import barrier as bounds
from copt.kernels.nonlinear import minimizer, newton, penalties
from copt.kernels.nonlinear import state as s
from copt.solvers.nonlinear.interior_point import ENDS
from copt.solvers.nonlinear.run import End, Run

SUBPROBLEMS = 60
FIRST_RHO, MOST_RHO = 10.0, 1e24
GROWTH = 10.0
LARGEST_MULTIPLIER = 1e20


class _Subproblems:
    """Solves one subproblem after another, each from the last one's answer."""

    def __init__(self, run: Run, kind: int) -> None:
        self.run, scalars = run, run.scalars
        self.end: End = "stalled"
        self.mu, self.rho, self.violation = scalars[s.MU], FIRST_RHO, run.violations().sum()
        self._count, self._settled = 0, 0
        newton.reset(run.state, len(run.system.swaps) > 0)
        scalars[s.KIND], scalars[s.TARGET], scalars[s.PROXIMITY] = kind, -1.0, 0.0
        run.items[s.CENTRE] = 0.0
        run.state.sides[s.Z, : run.state.bounds] = 1.0
        if scalars[s.STAGE] == s.WARM:
            bounds.centre(run.state, 0, run.state.bounds)
            self.rho *= max(1.0, abs(run.items[s.MULTIPLIER, run.program.n :]).max(initial=0.0))

    def minimize(self) -> bool:
        """Says whether to go on. Where rho is too small to hold the function up, it is raised until it does."""
        run, scalars, items = self.run, self.run.scalars, self.run.items
        point, multipliers, z = items[s.TRIAL].copy(), items[s.MULTIPLIER].copy(), run.state.sides[s.Z].copy()
        while self.rho < MOST_RHO and self._count < SUBPROBLEMS:
            self._count += 1
            scalars[s.RHO], scalars[s.MU], scalars[s.ENOUGH] = self.rho, self.mu, max(self.mu, 0.1 * run.tol)
            scalars[s.STAGE], scalars[s.CEILING] = s.COLD, 1e3 * max(1.0, self.violation)
            event = run.advance(minimizer.iterate)
            if event == s.DIVERGING and scalars[s.PRIMAL] > run.tol:
                items[s.TRIAL], items[s.MULTIPLIER], run.state.sides[s.Z] = point, multipliers, z
                newton.reset(run.state, len(run.system.swaps) > 0)
                self.rho *= GROWTH
            elif event in ENDS:
                self.end = ENDS[event]
                return False
            else:
                before, self.violation = self.violation, run.violations().sum()
                stuck = self.rho > 1e6 and scalars[s.PRIMAL] > 100 * run.tol and self.violation > 0.9 * before
                self._settled = self._settled + 1 if stuck else 0
                return self._settled < 4
        return False

    def lower_mu(self) -> None:
        """But no further than the gap needs."""
        if self.mu > self.run.tol or self.run.scalars[s.COMPLEMENTARITY] > 0.1 * self.run.tol:
            self.mu /= GROWTH


def augmented_lagrangian(run: Run) -> End:
    subproblems = _Subproblems(run, penalties.QUADRATIC)
    penalties.update_multipliers(run.state, LARGEST_MULTIPLIER)
    estimates, last = run.items[s.CENTRE, run.program.n :], np.inf
    while subproblems.minimize():
        before = estimates.copy()
        penalties.update_multipliers(run.state, LARGEST_MULTIPLIER)
        # The change of the multipliers over rho measures both feasibility and complementarity.
        lag = abs(estimates - before).max(initial=0.0) / subproblems.rho
        if lag > 0.25 * last and max(run.scalars[s.PRIMAL], run.scalars[s.COMPLEMENTARITY]) > run.tol:
            subproblems.rho *= GROWTH
        last = lag
        subproblems.lower_mu()
    return subproblems.end


def penalty(run: Run) -> End:
    subproblems = _Subproblems(run, penalties.QUADRATIC)
    while subproblems.minimize():
        if run.scalars[s.PRIMAL] > run.tol:
            subproblems.rho *= GROWTH
        subproblems.lower_mu()
    return subproblems.end


def exact_penalty(run: Run) -> End:
    subproblems = _Subproblems(run, penalties.EXACT)
    run.scalars[s.SHARPNESS] = 0.1 / subproblems.mu
    while subproblems.minimize():
        if abs(run.items[s.PULL, run.program.n :]).max(initial=0.0) > 0.9 * subproblems.rho:
            subproblems.rho *= GROWTH  # it is exact only above the largest multiplier
            continue
        if max(run.scalars[s.PRIMAL], run.scalars[s.COMPLEMENTARITY]) > run.tol:
            run.scalars[s.SHARPNESS] *= GROWTH
        subproblems.lower_mu()
    return subproblems.end


def barrier(run: Run) -> End:
    subproblems = _Subproblems(run, penalties.BARRIER)
    subproblems.rho = max(subproblems.rho, 10 / subproblems.mu)
    while subproblems.minimize():
        subproblems.lower_mu()
        subproblems.rho = max(
            subproblems.rho * (GROWTH if run.scalars[s.PRIMAL] > run.tol else 1), 100 / subproblems.mu
        )
    return subproblems.end
