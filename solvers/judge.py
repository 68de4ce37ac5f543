"""The final check. A method proposes a point or a certificate, and only this module sets a status.

Everything is recomputed from the problem as the user gave it, unscaled and not presolved.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from copt.kernels import check
from copt.kernels.convex.program import Program
from copt.solvers.result import Status

# A certificate must be exact for a problem whose coefficients differ from the user's by at most this share.
CERTIFICATE_TOL = 1e-10


class Point(NamedTuple):
    """A point of a minimization, its multipliers, and how well they meet the KKT conditions."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    activity: np.ndarray
    objective: float
    primal: float
    dual: float
    complementarity: float

    @property
    def error(self) -> float:
        return max(self.primal, self.dual, self.complementarity)


@dataclass
class Proposal:
    """What a method ends with."""

    point: Point
    stop: Status = "stalled"  # why it ended, should nothing below pass the check
    farkas: np.ndarray | None = None  # multipliers of the rows that add up to a contradiction
    ray: np.ndarray | None = None  # a direction from `point` in which the objective falls without end
    messages: list[str] = field(default_factory=list)


def measure(program: Program, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Point:
    """The residuals, each relative to one plus the size of the terms that it is a sum of."""
    activity, work = np.empty(len(y)), np.empty((3, max(len(x), len(y))))
    return Point(x, y, z, activity, *check.quadratic_residuals(*program, x, y, z, activity, work))


def verdict(program: Program, proposal: Proposal, tol: float) -> Status:
    if proposal.farkas is not None and proves_infeasible(program, proposal.farkas):
        return "infeasible"
    if proposal.ray is not None and proposal.point.primal <= tol and proves_unbounded(program, proposal.ray):
        return "unbounded"
    return "optimal" if proposal.point.error <= tol else proposal.stop


def bound_multipliers(program: Program, farkas: np.ndarray) -> np.ndarray:
    """The z with A'y + z = 0 for the certificate y; zero where the terms of A'y cancel."""
    z, size = np.zeros((2, len(program.q)))
    check.subtract_transposed(program.A, farkas, z, size)
    return np.where(abs(z) > CERTIFICATE_TOL * size, z, 0.0)


def has_crossed_limits(program: Program) -> bool:
    return check.any_crossed(program.lb, program.ub) or check.any_crossed(program.lower, program.upper)


def proves_infeasible(program: Program, y: np.ndarray) -> bool:
    """Farkas's lemma: y'Ax + z'x is zero for every x, yet the limits would make it positive."""
    if has_crossed_limits(program):
        return True
    multipliers = np.concatenate([y, bound_multipliers(program, y)])
    low, high = np.concatenate([program.lower, program.lb]), np.concatenate([program.upper, program.ub])
    used = multipliers != 0
    terms = multipliers[used] * np.where(multipliers > 0, low, high)[used]
    return bool(terms.sum() > CERTIFICATE_TOL * abs(terms).sum())


def proves_unbounded(program: Program, ray: np.ndarray) -> bool:
    """Whether the objective falls along `ray`, with no curvature and no limit in the way."""
    bend, bend_size = np.empty((2, len(ray)))
    change, size = np.empty((2, len(program.lower)))
    check.products(program.P, ray, bend, bend_size)
    check.products(program.A, ray, change, size)
    change[abs(change) <= CERTIFICATE_TOL * size] = 0.0
    blocked = any(
        np.isfinite(limits[moving]).any()
        for limits, moving in [
            (program.lower, change < 0),
            (program.upper, change > 0),
            (program.lb, ray < 0),
            (program.ub, ray > 0),
        ]
    )
    falls = program.q @ ray < -CERTIFICATE_TOL * (abs(program.q) @ abs(ray))
    return bool(falls and not blocked and (abs(bend) <= CERTIFICATE_TOL * bend_size).all())
