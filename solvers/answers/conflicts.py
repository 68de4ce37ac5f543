"""Why a program has no optimum: the constraints that conflict and how to mend them, or the variables that run away.

The certificates of one sign pattern form a polyhedron, whose vertices are those of minimal support (Gleeson and
Ryan, 1990). So crossover turns a certificate into an irreducible one.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from copt.kernels import csr
from copt.kernels.convex.program import Program
from copt.problems.model import Problem
from copt.solvers import judge
from copt.solvers.answers.basis import GaveUp
from copt.solvers.answers.crossover import optimal_vertex
from copt.solvers.convex.certificates import MAX_ITER, elastic_program
from copt.solvers.convex.interior_point import InteriorPoint
from copt.solvers.judge import Point
from copt.solvers.monitor import Monitor
from copt.solvers.options import Options

_TOL = 1e-9


def describe_infeasible(
    problem: Problem, program: Program, farkas: np.ndarray, options: Options, monitor: Monitor
) -> dict[str, Any]:
    """`conflict` and its kin, from a checked certificate. Polishing makes it irreducible, and adds `repair`."""
    repair, irreducible = None, False
    if options.polish:
        with suppress(GaveUp):
            repair, prices = _least_change(problem, program, options, monitor)
            farkas = prices if judge.proves_infeasible(program, prices) else farkas
    if judge.has_crossed_limits(program):
        details = crossed_limits(problem)
    else:
        if options.polish:
            with suppress(GaveUp):
                farkas, irreducible = _irreducible(program, farkas, monitor), True
        details = _members(problem, farkas, judge.bound_multipliers(program, farkas), irreducible)
    return details if repair is None else {**details, "repair": repair}


def _members(problem: Problem, y: np.ndarray, z: np.ndarray, irreducible: bool) -> dict[str, Any]:
    rows = np.flatnonzero(y)
    names = [problem.constraint_names[i] for i in rows.tolist()]
    bounds = [
        {"variable": problem.variable_names[j]}
        | ({"lower": float(problem.lb[j])} if z[j] > 0 else {"upper": float(problem.ub[j])})
        for j in np.flatnonzero(z).tolist()
    ]
    return {
        "conflict": names,
        "conflict_bounds": bounds,
        "conflict_irreducible": irreducible,
        "certificate": dict(zip(names, (y[rows] / abs(y).max()).tolist(), strict=True)),
    }


def crossed_limits(problem: Problem) -> dict[str, Any]:
    rows, bounds = np.flatnonzero(problem.lower > problem.upper)[:1].tolist(), []
    for j in [] if rows else np.flatnonzero(problem.lb > problem.ub)[:1].tolist():
        bounds.append(
            {
                "variable": problem.variable_names[j],
                "lower": float(problem.lb[j]),
                "upper": float(problem.ub[j]),
            }
        )
    names = [problem.constraint_names[i] for i in rows]
    return {"conflict": names, "conflict_bounds": bounds, "conflict_irreducible": True}


def elastic_vertex(program: Program, options: Options, monitor: Monitor) -> tuple[Program, Point]:
    """The program that minimizes the total violation, and its optimal vertex. If that violation is not zero, the
    multipliers are a certificate, with exact zeros where an interior point leaves noise."""
    elastic = elastic_program(program, np.ones(len(program.lower)))
    run = InteriorPoint(elastic, monitor, max_iter=MAX_ITER, threads=options.threads)
    interior = next(filter(None, run.candidates(_TOL)), None) or run.point()
    return elastic, optimal_vertex(elastic, interior, _TOL, monitor)[0]


def _least_change(
    problem: Problem, program: Program, options: Options, monitor: Monitor
) -> tuple[list[dict[str, Any]], np.ndarray]:
    """The changes to the constraints' limits, least in sum, that make the program feasible; and their prices.

    Bounds stay as they are, but that an upper one below its lower is raised to meet it.
    """
    (n, m), lower = (problem.n, problem.m), program.lower
    uncrossed = program._replace(
        upper=np.maximum(lower, program.upper), ub=np.maximum(program.lb, program.ub)
    )
    elastic, vertex = elastic_vertex(uncrossed, options, monitor)
    # A row's elastic variables say whether it gives way; its value without them says how far.
    activity = judge.measure(program, vertex.x[:n], np.zeros(m), np.zeros(n)).activity
    gives = (
        np.bincount(csr.row_of_entries(elastic.A), (elastic.A.indices >= n) * vertex.x[elastic.A.indices], m)
        > 0
    )
    new_lower = np.where(gives, np.minimum(activity, lower), lower)
    new_upper = np.where(gives, np.maximum(activity, uncrossed.upper), uncrossed.upper)
    equal = lower == program.upper
    changes = []
    for kind, names, limit, old, new in (
        ("bound", problem.variable_names, "upper", program.ub, uncrossed.ub),
        ("constraint", problem.constraint_names, "both", lower, np.where(gives & equal, activity, lower)),
        ("constraint", problem.constraint_names, "lower", lower, np.where(equal, lower, new_lower)),
        ("constraint", problem.constraint_names, "upper", program.upper, np.where(equal, lower, new_upper)),
    ):
        for k in np.flatnonzero(old != new).tolist():
            changes.append(
                {"name": names[k], "kind": kind, "limit": limit, "from": float(old[k]), "to": float(new[k])}
            )
    return changes, vertex.y


def _irreducible(program: Program, y: np.ndarray, monitor: Monitor) -> np.ndarray:
    """A certificate that uses a minimal subset of the limits that `y` uses."""
    A, (m, n) = program.A, (len(y), len(program.q))
    weights = np.concatenate([y, judge.bound_multipliers(program, y)])
    used = np.flatnonzero(weights)
    low, high = np.concatenate([program.lower, program.lb]), np.concatenate([program.upper, program.ub])
    # The terms of A'y + z, which cancel, and in row n those of the contradiction, whose sum is kept.
    row = np.concatenate([A.indices, np.arange(n), np.full(len(used), n)])
    column = np.concatenate([csr.row_of_entries(A), m + np.arange(n), used])
    gains = np.where(weights > 0, low, high)[used]
    target = np.append(np.zeros(n), gains @ weights[used])
    sparse = _sparsest(
        weights, row, column, np.concatenate([A.data, np.ones(n), gains]), target, target, monitor
    )
    y = sparse[:m]
    if not judge.proves_infeasible(program, y) or judge.bound_multipliers(program, y)[sparse[m:] == 0].any():
        raise GaveUp("the smaller certificate failed the check")
    return y


def describe_unbounded(
    problem: Problem, program: Program, ray: np.ndarray, options: Options, monitor: Monitor
) -> dict[str, Any]:
    """`ray` and `runaway`, from a checked ray. Polishing leaves out the variables that need not move."""
    if options.polish:
        with suppress(GaveUp):
            ray = _extreme_ray(program, ray, monitor)
    moving = np.flatnonzero(ray)
    moving = moving[np.argsort(-abs(ray[moving]), kind="stable")]
    names = [problem.variable_names[j] for j in moving.tolist()]
    return {"runaway": names, "ray": dict(zip(names, (ray[moving] / abs(ray).max()).tolist(), strict=True))}


def _extreme_ray(program: Program, ray: np.ndarray, monitor: Monitor) -> np.ndarray:
    P, A, n, m = program.P, program.A, len(ray), len(program.lower)
    row = np.concatenate([csr.row_of_entries(A), m + csr.row_of_entries(P), np.full(n, m + n)])
    column, value = (
        np.concatenate([A.indices, P.indices, np.arange(n)]),
        np.concatenate([A.data, P.data, program.q]),
    )
    lower, upper = (
        np.concatenate([np.where(np.isfinite(limits), 0.0, limits), np.zeros(n), [program.q @ ray]])
        for limits in (program.lower, program.upper)
    )
    ray = _sparsest(ray, row, column, value, lower, upper, monitor)
    if not judge.proves_unbounded(program, ray):
        raise GaveUp("the sparser ray failed the check")
    return ray


def _sparsest(
    u: np.ndarray,
    row: np.ndarray,
    column: np.ndarray,
    value: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    monitor: Monitor,
) -> np.ndarray:
    """A vertex of the vectors with the signs and zeros of `u` that, like it, have lower <= M u <= upper.

    The unknowns are shares of the entries of u, and M is given as triplets.
    """
    used, kept = np.flatnonzero(u), u[column] != 0
    rows, row = np.unique(np.append(row[kept], len(lower) - 1), return_inverse=True)
    k, terms = len(used), value[kept] * u[column[kept]]
    M = csr.from_triplets(row[:-1], np.searchsorted(used, column[kept]), terms, (len(rows), k))
    ones, zeros = np.ones(k), np.zeros(k)
    shares = Program(csr.empty(k, k), ones, 0.0, M, lower[rows], upper[rows], zeros, np.full(k, np.inf))
    start = judge.measure(shares, ones, np.zeros(len(rows)), zeros)
    sparse = np.zeros(len(u))
    sparse[used] = u[used] * optimal_vertex(shares, start, _TOL, monitor)[0].x
    return sparse
