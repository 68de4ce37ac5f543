"""The final check of a nonlinear program, on its own functions, unscaled."""

import numpy as np

from copt.kernels import check as linear
from copt.kernels.csr import Csr
from copt.kernels.dispatch import directly
from copt.kernels.nonlinear import check
from copt.kernels.nonlinear.progress import BOTTOMLESS, RUNAWAY
from copt.kernels.nonlinear.scaling import BEYOND
from copt.kernels.tape import evaluate
from copt.solvers.derivatives import TapeEvaluator
from copt.solvers.judge import Point
from copt.solvers.nonlinear.program import Program

STATIONARY = 1e-4  # the share of a least violation that the linearized rows may still promise to remove


def with_room(pattern: Csr) -> Csr:
    return Csr(pattern.indptr, pattern.indices, np.empty(len(pattern.indices)), pattern.columns)


def measure(program: Program, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Point:
    """The residuals of a point of the minimization. The z of fixed variables are filled in."""
    evaluator, sense = program.evaluator, program.sense
    c, gradient = np.empty(program.m), np.empty(program.n)
    jacobian, hessian = with_room(evaluator.jacobian_pattern), with_room(evaluator.hessian_pattern)
    if type(evaluator) is TapeEvaluator:  # the same three calls, without the cost of dispatch
        x, y = np.ascontiguousarray(x, float), np.ascontiguousarray(y, float)
        f = sense * directly(evaluate.values)(evaluator.tape, x, c)
        directly(evaluate.derivatives)(evaluator.tape, x, gradient, jacobian.data)
        directly(evaluate.hessian)(evaluator.tape, x, -sense, y, hessian.data)
    else:
        f = sense * evaluator.values(x, c)
        evaluator.derivatives(x, gradient, jacobian.data)
        evaluator.hessian(x, -sense, y, hessian.data)
    if sense < 0:
        gradient = -gradient
    work = np.zeros((4, max(program.n, program.m)))
    residuals = check.residuals(f, c, gradient, jacobian, hessian, program.low, program.high, x, y, z, work)
    return Point(x, y, z, c, f, *residuals)


def without_multipliers(program: Program, x: np.ndarray) -> Point:
    return measure(program, x, np.zeros(program.m), np.zeros(program.n))


def least_violation(
    program: Program, point: Point, weights: np.ndarray, units: np.ndarray, tol: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """If the point is infeasible, and stationary for the sum of its squared violations times `weights`, the
    multipliers y and z that show it. Each variable may move by its own size or its unit, within its bounds."""
    if not 10 * tol < point.primal < np.inf:
        return None
    p, x = program.problem, point.x
    shortfall = np.clip(point.activity, p.lower, p.upper) - point.activity
    y, z, size = weights * shortfall, np.zeros(program.n), np.zeros(program.n)
    jacobian = with_room(program.evaluator.jacobian_pattern)
    program.evaluator.derivatives(x, np.empty(program.n), jacobian.data)
    linear.subtract_transposed(jacobian, y, z, size)
    # Rounding in the rows leaves this much of z in any case.
    product, row_size, noise = np.empty(program.m), np.empty(program.m), np.zeros(program.n)
    linear.products(jacobian, x, product, row_size)
    rounding = linear.ROUNDING * (y != 0) * weights * (row_size + abs(point.activity))
    linear.subtract_transposed(jacobian, rounding, size, noise)
    z[abs(z) <= noise] = 0.0
    reach, room = np.maximum(abs(x), units), np.where(z > 0, x - p.lb, p.ub - x)
    if not np.where(room > 0, abs(z), 0.0) @ np.minimum(reach, room) <= STATIONARY * (y @ shortfall):
        return None
    least = STATIONARY * (y * shortfall).max()
    return np.where(y * shortfall > STATIONARY * least, y, 0.0), np.where(
        (room < reach) & (abs(z) * reach > least), z, 0.0
    )


def is_bottomless(program: Program, point: Point, start: Point, units: np.ndarray, tol: float) -> bool:
    """Whether the point is feasible, and it or its objective has left every limit far behind on the way down."""
    limits = abs(np.concatenate((program.low, program.high)))
    far = (
        abs(point.x) > np.maximum(RUNAWAY * units, BEYOND * limits[limits < np.inf].max(initial=0.0))
    ).any()
    fell = point.objective < start.objective - 1e-3 * (1 + abs(start.objective))
    return bool(point.primal <= tol and fell and (far or point.objective < BOTTOMLESS))


def poles_at_bounds(program: Program, point: Point, units: np.ndarray, tol: float) -> np.ndarray:
    """The variables that all but touch a bound, if on those bounds the objective is minus infinity."""
    p, c = program.problem, np.empty(program.m)
    nearer = np.where(point.x - p.lb < p.ub - point.x, p.lb, p.ub)
    touching = (abs(point.x - nearer) <= tol * np.maximum(abs(point.x), units)) & (point.x != nearer)
    f = program.sense * program.evaluator.values(np.where(touching, nearer, point.x), c)
    feasible = (np.maximum(p.lower - c, c - p.upper) <= tol * (1 + abs(c))).all()
    return np.flatnonzero(touching & (f == -np.inf and feasible))
