"""What can be said of any problem without solving it, and of a given point."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sparse

from copt.kernels import csr
from copt.kernels.check import any_crossed
from copt.kernels.nonlinear import active
from copt.problems.arrays import problem_from_arrays
from copt.problems.model import Problem
from copt.solvers.convexity import why_not_convex
from copt.solvers.judge import Point
from copt.solvers.monitor import Monitor
from copt.solvers.nonlinear import curvature, judge, starts
from copt.solvers.nonlinear.program import Program
from copt.solvers.nonlinear.run import Run, Start
from copt.solvers.options import Options
from copt.solvers.solve import solve

WIDE = 1e9  # a ratio of sizes that is worth a remark


def inspect(problem: Problem, given: Any, options: Options) -> dict[str, Any]:
    program, reason = Program(problem), why_not_convex(problem)
    start, messages = starts.given_start(program, given)
    if given is None:
        start = Start(program.within_bounds(start.x))
    with np.errstate(all="ignore"):
        scaling, cause = _scaling(program, start.x), program.evaluator.explain(start.x)
        point = {} if given is None else {"point": _conditions(program, start, options, messages)}
    if cause:
        messages.append(f"At the {'start' if given is None else 'point'}, {cause}.")
    if any_crossed(program.low, program.high):
        messages.append("A lower limit lies above its upper limit, so no point is feasible.")
    for part, sizes in scaling.items():
        if sizes["largest"] > WIDE * sizes["smallest"]:
            span = np.log10(sizes["largest"]) - np.log10(sizes["smallest"])
            messages.append(
                f"The sizes in the {part} span {span:.0f} powers of ten. Other units may suit better."
            )
    equalities = int((problem.lower == problem.upper).sum())
    return {
        "format": 1,
        "name": problem.name,
        "sense": "maximize" if problem.maximize else "minimize",
        "class": problem.kind,
        "size": {
            "variables": problem.n,
            "bounded": int((np.isfinite(problem.lb) | np.isfinite(problem.ub)).sum()),
            "fixed": int((problem.lb == problem.ub).sum()),
            "constraints": problem.m,
            "equalities": equalities,
            "inequalities": problem.m - equalities,
            "jacobian_nonzeros": len(program.evaluator.jacobian_pattern.indices),
            "hessian_nonzeros": len(program.evaluator.hessian_pattern.indices),
        },
        "convexity": "convex" if reason is None else "not known" if "not known" in reason else "not convex",
        "convexity_reason": reason,
        "scaling": scaling,
        **point,
        "messages": [*problem.messages, *messages],
    }


def _derivatives(program: Program, x: np.ndarray) -> tuple[np.ndarray, csr.Csr]:
    gradient, jacobian = np.empty(program.n), judge.with_room(program.evaluator.jacobian_pattern)
    program.evaluator.derivatives(x, gradient, jacobian.data)
    return gradient, jacobian


def _scaling(program: Program, x: np.ndarray) -> dict[str, dict[str, Any]]:
    """The smallest and the largest nonzero number of each part of the problem, and where they are."""
    p, (gradient, jacobian) = program.problem, _derivatives(program, x)
    hessian = judge.with_room(program.evaluator.hessian_pattern)
    program.evaluator.hessian(x, 1.0, np.zeros(p.m), hessian.data)
    variables, constraints = p.variable_names, p.constraint_names

    def row(matrix: csr.Csr, k: int) -> int:
        return int(np.searchsorted(matrix.indptr, k, "right")) - 1

    parts: dict[str, tuple[np.ndarray, Callable[[int], str]]] = {
        "gradient": (gradient, lambda k: variables[k]),
        "hessian": (
            hessian.data,
            lambda k: f"{variables[row(hessian, k)]} with {variables[hessian.indices[k]]}",
        ),
        "jacobian": (
            jacobian.data,
            lambda k: f"{variables[jacobian.indices[k]]} in {constraints[row(jacobian, k)]}",
        ),
        "limits": (np.append(p.lower, p.upper), lambda k: constraints[k % p.m]),
        "bounds": (np.append(p.lb, p.ub), lambda k: variables[k % p.n]),
    }
    found = {}
    for part, (values, place) in parts.items():
        if len(entries := np.flatnonzero(np.isfinite(values) & (values != 0))):
            sizes = abs(values[entries])
            found[part] = {
                "smallest": float(sizes.min()),
                "smallest_at": place(int(entries[sizes.argmin()])),
                "largest": float(sizes.max()),
                "largest_at": place(int(entries[sizes.argmax()])),
            }
    return found


def _conditions(program: Program, start: Start, options: Options, messages: list[str]) -> dict[str, Any]:
    p, n, tol = program.problem, program.n, options.tol
    multipliers = np.zeros(n + p.m) if start.multipliers is None else start.multipliers
    point, estimated = judge.measure(program, start.x, multipliers[n:], multipliers[:n]), False
    if point.error > tol and point.primal < np.inf:
        fitted = _with_fitted_multipliers(program, point, options)
        if start.multipliers is None or fitted.error <= tol:
            point, estimated = fitted, True
    second_order, better = "unchecked", None
    if point.error <= tol:
        run = Run(program, options, Monitor())
        if run.stand_at(point):
            strict = run.call(active.is_strict_minimum, run.state, run.system)
            second_order = "sufficient" if strict else "inconclusive"
            better = None if strict or program.is_convex else curvature.lower_point(run, point)

    values, names = np.append(point.x, point.activity), [*p.variable_names, *p.constraint_names]
    excess = np.maximum(program.low - values, values - program.high)
    sizes = np.append(abs(point.x), abs(csr.to_scipy(_derivatives(program, point.x)[1])) @ abs(point.x))
    violated = sorted(np.flatnonzero(excess > tol * (1 + sizes)).tolist(), key=lambda i: -excess[i])
    if better is not None:
        messages.append(
            "The point is stationary, but better ones lie along a direction that the constraints allow."
        )
    return {
        "objective": program.sense * point.objective + 0.0,
        "feasible": bool(point.primal <= tol),
        "first_order": bool(point.error <= tol),
        "second_order": second_order,
        "better_direction": None
        if better is None
        else dict(zip(p.variable_names, (better - point.x).tolist(), strict=True)),
        "residuals": {"primal": point.primal, "dual": point.dual, "complementarity": point.complementarity},
        "violations": [
            {"name": names[i], "kind": "bound" if i < n else "constraint", "by": float(excess[i])}
            for i in violated
        ],
        "multipliers_estimated": estimated,
        "multipliers": dict(zip(p.constraint_names, (program.sense * point.y + 0.0).tolist(), strict=True)),
        "bound_multipliers": dict(
            zip(p.variable_names, (program.sense * point.z + 0.0).tolist(), strict=True)
        ),
    }


def _with_fitted_multipliers(program: Program, point: Point, options: Options) -> Point:
    """The multipliers, of the right signs, that leave the least gradient and complementarity: a linear program."""
    n, (gradient, jacobian) = program.n, _derivatives(program, point.x)
    values, multipliers = np.append(point.x, point.activity), np.zeros(len(program.low))
    distances = np.append(values - program.low, program.high - values).clip(0)
    sides = np.flatnonzero(distances <= 1e-3 * (1 + abs(np.tile(values, 2))))
    if len(sides) and np.isfinite(gradient).all() and np.isfinite(jacobian.data).all():
        items, signs = sides % len(values), np.where(sides < len(values), 1.0, -1.0)
        identity = sparse.eye_array(n)
        normals = sparse.vstack([identity, csr.to_scipy(jacobian)], format="csr")[
            items
        ].T @ sparse.diags_array(signs)
        target, cost = program.sense * gradient, np.append(distances[sides] + 1e-12, np.ones(2 * n))
        fit = problem_from_arrays(
            None, cost, sparse.hstack([normals, identity, -identity]), target, target, 0, None
        )
        np.add.at(multipliers, items, signs * solve(fit, Options(threads=options.threads)).x[: len(sides)])
    return judge.measure(program, point.x, multipliers[n:], multipliers[:n])
