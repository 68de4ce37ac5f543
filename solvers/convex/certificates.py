"""Proofs that a program has no optimum.

A proximal method's iterates prove nothing, so each certificate is the solution of a linear program that always
has one: the elastic program for infeasibility, and the program of directions for unboundedness.
"""

from collections.abc import Callable, Iterator

import numpy as np

from copt.kernels import csr
from copt.kernels.convex.program import Program
from copt.kernels.csr import Csr
from copt.solvers import judge
from copt.solvers.convex.interior_point import InteriorPoint
from copt.solvers.judge import Point, Proposal
from copt.solvers.monitor import Monitor

MAX_ITER = 200
CLEANING = (0.0, 1e-13, 1e-11, 1e-9, 1e-7, 1e-5)  # entries below these shares of the largest may be noise


def row_sizes(A: Csr) -> np.ndarray:
    """The largest coefficient of each row; one for an empty row."""
    sizes = np.zeros(A.rows)
    np.maximum.at(sizes, csr.row_of_entries(A), abs(A.data))
    return np.where(sizes > 0, sizes, 1.0)


def elastic_program(program: Program, weights: np.ndarray) -> Program:
    """Minimize the weighted violation of the rows, within the bounds. Its first variables are the program's."""
    A, n = program.A, len(program.q)
    raised, lowered = np.flatnonzero(program.lower > -np.inf), np.flatnonzero(program.upper < np.inf)
    rows = np.concatenate([raised, lowered])
    size = n + len(rows)
    matrix = csr.from_triplets(
        np.concatenate([csr.row_of_entries(A), rows]),
        np.concatenate([A.indices, np.arange(n, size)]),
        np.concatenate([A.data, 1 / weights[raised], -1 / weights[lowered]]),
        (A.rows, size),
    )
    cost = np.concatenate([np.zeros(n), np.ones(len(rows))])
    lb = np.concatenate([program.lb, np.zeros(len(rows))])
    ub = np.concatenate([program.ub, np.full(len(rows), np.inf)])
    return Program(csr.empty(size, size), cost, 0.0, matrix, program.lower, program.upper, lb, ub)


def direction_program(program: Program) -> Program:
    """Minimize q'd over the directions in the unit box that have Pd = 0 and meet no limit."""
    P, A, n = program.P, program.A, len(program.q)
    matrix = Csr(
        np.concatenate([A.indptr, A.indptr[-1] + P.indptr[1:]]),
        np.concatenate([A.indices, P.indices]),
        np.concatenate([A.data, P.data]),
        n,
    )
    lower, upper = (
        np.concatenate([np.where(np.isfinite(limits), 0.0, limits), np.zeros(n)])
        for limits in (program.lower, program.upper)
    )
    lb, ub = np.where(np.isfinite(program.lb), 0.0, -1.0), np.where(np.isfinite(program.ub), 0.0, 1.0)
    cost = np.where(lb < ub, program.q, 0.0)
    return Program(csr.empty(n, n), cost / (abs(cost).max() or 1.0), 0.0, matrix, lower, upper, lb, ub)


def _cleaned(vector: np.ndarray, size: np.ndarray, proves: Callable[[np.ndarray], bool]) -> np.ndarray | None:
    """The sparsest form of `vector` that `proves`. An interior point leaves noise where zeros belong."""
    for share in reversed(CLEANING):
        candidate = np.where(size > share * size.max(initial=0.0), vector, 0.0)
        if proves(candidate):
            return candidate
    return None


def _solutions(program: Program, monitor: Monitor, threads: int | None) -> Iterator[Point]:
    """Ever more accurate solutions of a program that has one."""
    for thorough in (True, False):
        run = InteriorPoint(program, monitor, max_iter=MAX_ITER, threads=threads, thorough=thorough)
        yield from filter(None, run.candidates(1e-7))
        yield run.point()
        if monitor.stop_reason():
            return


def least_violation(program: Program, tol: float, monitor: Monitor, threads: int | None) -> Proposal:
    """A point of least violation; and a Farkas certificate, if that violation is not zero."""
    n, m, sizes = len(program.q), len(program.lower), row_sizes(program.A)
    for solution in _solutions(elastic_program(program, 1 / sizes), monitor, threads):
        point = judge.measure(program, solution.x[:n].copy(), np.zeros(m), np.zeros(n))
        farkas = _cleaned(solution.y, abs(solution.y) * sizes, lambda y: judge.proves_infeasible(program, y))
        if farkas is not None or point.primal <= 1e-3 * tol:
            break
    return Proposal(point, farkas=farkas)


def find_ray(program: Program, monitor: Monitor, threads: int | None) -> np.ndarray | None:
    directions = direction_program(program)
    for solution in _solutions(directions, monitor, threads):
        ray = _cleaned(solution.x, abs(solution.x), lambda d: judge.proves_unbounded(program, d))
        if ray is not None or (solution.error < 1e-11 and solution.objective > -1e-11):
            break
    return ray


def diagnose(program: Program, tol: float, monitor: Monitor, threads: int | None) -> Proposal | None:
    """A checked certificate that the program is infeasible or unbounded, if one is found."""
    proposal = least_violation(program, tol, monitor, threads)
    if proposal.farkas is None and proposal.point.primal <= tol and not monitor.stop_reason():
        proposal.ray = find_ray(program, monitor, threads)
    return None if proposal.farkas is None and proposal.ray is None else proposal
