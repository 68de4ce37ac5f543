"""The interior point method, and what it does when the line search finds no step."""

from copt.kernels.nonlinear import interior
from copt.kernels.nonlinear import state as s
from copt.solvers.nonlinear.restoration import restore
from copt.solvers.nonlinear.run import End, Run

ENDS: dict[int, End] = {
    s.CONVERGED: "converged",
    s.STALLED: "stalled",
    s.DIVERGING: "diverging",
    s.UNDEFINED: "undefined",
}
RESTORED_SHARE = 0.1  # of the violation, that a restoration may leave
FRESH_STARTS = 30


def interior_point(run: Run) -> End:
    scalars, fruitless = run.scalars, 0
    for _ in range(FRESH_STARTS):
        before = len(run.monitor.iterates)
        event = run.advance(interior.iterate)
        if event != s.NO_STEP:
            return ENDS[event]
        mu, theta = scalars[s.MU], scalars[s.THETA]
        if scalars[s.PRIMAL] > run.tol:
            theta = run.violations().sum()
            if (end := restore(run, RESTORED_SHARE * theta)) != "converged":
                return end
        else:  # feasible already, so only the slacks and the multipliers can be at fault
            fruitless += len(run.monitor.iterates) < before + 5
            if fruitless > 1:
                break
        run.items[s.TRIAL] = run.items[s.POINT]
        scalars[s.MU], scalars[s.STAGE], scalars[s.TARGET] = mu, s.RESTORED, RESTORED_SHARE * max(theta, mu)
    return "stalled"
