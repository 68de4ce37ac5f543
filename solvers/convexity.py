"""Whether a problem is convex: exactly for quadratics, by composition rules for other expressions."""

import numpy as np

from copt.kernels import csr
from copt.kernels.convex import structure
from copt.kernels.csr import Csr
from copt.kernels.tape import curvature
from copt.kernels.tape.curvature import AFFINE, CONCAVE, CONVEX, FEW
from copt.problems import triplets
from copt.problems.errors import InputError
from copt.problems.model import Nonlinear, Problem
from copt.problems.terms import Terms, expand, is_quadratic
from copt.problems.triplets import Rows, entries_of
from copt.solvers import kkt


def is_convex(problem: Problem) -> bool:
    """Whether the problem is proven convex, so that a local optimum is a global one."""
    return _unproven_row(problem) is None


def why_not_convex(problem: Problem) -> str | None:
    """The first function that keeps the problem from being proven convex, in a phrase; or None."""
    row = _unproven_row(problem)
    if row is None:
        return None
    needed = _needed(problem)[row]
    owner = "the objective" if row == problem.m else f"constraint {problem.constraint_names[row]}"
    if needed == AFFINE:
        kind = "an equality" if problem.lower[row] == problem.upper[row] else "limited on both sides"
        return f"{owner} is nonlinear and {kind}"
    shape = "convex" if needed == CONVEX else "concave"
    if terms := problem.nonlinear:
        own = terms.outputs.indices[terms.outputs.indptr[row] : terms.outputs.indptr[row + 1]]
        if not is_quadratic(problem.n, _recorded(terms))[own].all():
            return f"{owner} is not known to be {shape}"
    return f"{owner} is quadratic and not {shape}"


def _needed(problem: Problem) -> np.ndarray:
    """The curvature that each constraint, and last the objective, must have."""
    needed = np.empty(problem.m + 1, np.int64)
    needed[:-1] = CONVEX * (problem.upper < np.inf) + CONCAVE * (problem.lower > -np.inf)
    needed[-1] = CONCAVE if problem.maximize else CONVEX
    return needed


def _unproven_row(problem: Problem) -> int | None:
    terms = problem.nonlinear
    if terms is None:
        P = problem.P._replace(data=-problem.P.data) if problem.maximize else problem.P
        return None if _is_semidefinite(P) else problem.m
    needed, unset = _needed(problem), np.empty(len(terms.operation))
    bounds = np.concatenate([problem.lb, unset]), np.concatenate([problem.ub, unset])
    work = np.empty(FEW, np.int64), np.empty((FEW, FEW))
    facts, verdict = curvature.Facts(*bounds, np.full(len(bounds[0]), AFFINE), *work), np.empty_like(needed)
    row = curvature.judge_rows(
        terms.operation, terms.arguments, terms.offset, terms.outputs, needed, facts, verdict
    )
    if row >= 0:
        return row
    rows = np.flatnonzero(verdict == curvature.QUADRATIC)
    if not len(rows) or _are_semidefinite(problem.n, terms, rows, needed):
        return None
    while len(rows) > 1:
        first, second = np.array_split(rows, 2)
        rows = second if _are_semidefinite(problem.n, terms, first, needed) else first
    return int(rows[0])


def _recorded(terms: Nonlinear) -> Terms:
    return Terms(
        terms.operation, np.zeros(len(terms.operation), np.int64), entries_of(terms.arguments), terms.offset
    )


def _are_semidefinite(n: int, terms: Nonlinear, rows: np.ndarray, needed: np.ndarray) -> bool:
    """Tests the quadratic parts of some rows at once, by giving each its own copy of its variables."""
    recorded = _recorded(terms)
    uses = Rows(entries_of(terms.outputs), len(needed)).take(rows)
    owner, term, weight = uses.select(is_quadratic(n, recorded)[uses.column])
    arguments = Rows(recorded.arguments, len(terms.offset)).take(np.add.outer(2 * term, [0, 1]).ravel())
    copies, column = np.unique(owner[arguments.row >> 1] * n + arguments.column, return_inverse=True)
    own = Terms(
        terms.operation[term],
        recorded.depth[term],
        arguments._replace(column=column),
        np.zeros(2 * len(term)),
    )
    try:
        return _is_semidefinite(
            expand(len(copies), own, np.where(needed[rows[owner]] == CONVEX, weight, -weight))[0]
        )
    except InputError:  # too large to form or to factorize, and so not proven
        return False


def _is_semidefinite(P: Csr) -> bool:
    row = csr.row_of_entries(P)
    diagonal = triplets.add_up(row[row == P.indices], P.data[row == P.indices], P.columns)
    if (row == P.indices).all() or (diagonal[row] <= 0).any():
        return bool((diagonal[row] > 0).all())
    kept = P.indices <= row
    indptr = np.searchsorted(row[kept], np.arange(P.columns + 1)).astype(csr.Index)
    system = kkt.analyse(Csr(indptr, P.indices[kept], P.data[kept], P.columns), P.columns)
    return kkt.run_with_team(system, lambda: structure.is_convex(system))
