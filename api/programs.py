"""`copt.solve` and `copt.solve_qp`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from copt.problems.arrays import problem_from_arrays, revalidate
from copt.problems.errors import InputError
from copt.problems.files import FilePath
from copt.problems.load import load
from copt.problems.model import Problem
from copt.solvers.options import Options, options_from
from copt.solvers.result import Callback, Result


def solve(
    problem: Problem | FilePath | Mapping[str, Any],
    *,
    callback: Callback | None = None,
    set: Mapping[str, Any] | None = None,
    relax: bool = False,
    **options: Any,
) -> Result:
    """Solves a problem given as a path, as a dict in the form of a problem file, or by `copt.load`.

    The options are the flags of `copt solve`, and win over the file's own. `callback` gets each iterate, and
    stops the run by returning true.
    """
    problem = as_problem(problem, set, relax)
    chosen = options_for(problem, options)
    from copt.solvers.solve import solve  # only now, so that bad input never waits for Numba

    return solve(problem, chosen, callback)


def solve_qp(
    P: Any,
    q: Any,
    A: Any = None,
    lower: Any = None,
    upper: Any = None,
    lb: Any = None,
    ub: Any = None,
    **options: Any,
) -> Result:
    """Minimizes x'Px/2 + q'x subject to lower <= Ax <= upper and lb <= x <= ub.

    P is the whole symmetric matrix, or None for an LP. Matrices may be dense or sparse, and a missing limit is
    None or an infinity. The options are those of `solve`.
    """
    return solve(problem_from_arrays(P, q, A, lower, upper, lb, ub), **options)


def as_problem(
    problem: Problem | FilePath | Mapping[str, Any], set: Mapping[str, Any] | None, relax: bool
) -> Problem:
    if not isinstance(problem, Problem):
        return load(problem, set=set, relax=relax)
    if set:
        raise InputError("`set` changes a problem as it is read, so give it to copt.load")
    revalidate(problem)
    return problem


def options_for(problem: Problem, given: Mapping[str, Any]) -> Options:
    """The options given, and for the rest the problem file's own."""
    for name, value in problem.options.items():
        try:
            options_from({name: value})
        except InputError as error:
            source = problem.sources[0] if problem.sources else None
            raise InputError(error.cause, source, problem.option_lines.get(name)) from None
    return options_from({**problem.options, **given})


def warmup() -> None:
    """Compiles every kernel that `solve` uses, by solving problems that between them need all."""
    from copt.solvers.answers import crossover

    crossover.warmup()
    random = np.random.default_rng(0)
    root = random.normal(size=(500, 500))
    solve_qp(root @ root.T, root[0], lb=-1, ub=1)  # large enough for a team of threads
    chain = np.eye(29, 30) + 2 * np.eye(29, 30, 1) + np.eye(29, 30, 2)
    solve_qp(None, np.ones(30), chain, lower=1, lb=0, ranges=True)
    solve_qp(None, np.ones(30), chain, lower=5, lb=0, ub=1)  # infeasible
    solve_qp(None, -np.ones(30), chain, lower=1, lb=0)  # unbounded
