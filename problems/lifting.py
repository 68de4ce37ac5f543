"""The sparse form of a quadratic program that squares long sums: each such sum becomes a helper variable."""

from dataclasses import replace

import numpy as np

from copt.problems import triplets
from copt.problems.model import Problem
from copt.problems.terms import expand
from copt.problems.triplets import Triplets


def lifted(problem: Problem) -> Problem:
    """The same program with a matrix P. Any helpers, and the rows that define them, follow the user's own."""
    if problem.written is None or problem.nonlinear is None:
        return problem
    (terms, weight, q, constant), n, m = problem.written, problem.n, problem.m
    sums = 2 * problem.written.long_squares()
    count, helper = len(sums), np.full(len(terms.offset), -1)
    helper[sums] = numbers = np.arange(count)

    # With r = Fx + g, the rows are Fx - r = -g, and the terms are the squares of r.
    is_lifted = helper[terms.arguments.row] >= 0
    F = terms.arguments.select(is_lifted)
    ties = [F._replace(row=m + helper[F.row]), Triplets(m + numbers, n + numbers, -np.ones(count))]
    A = triplets.compress(
        triplets.concatenate([triplets.entries_of(problem.A), *ties]), (m + count, n + count)
    )
    arguments = [terms.arguments.select(~is_lifted), Triplets(sums, n + numbers, np.ones(count))]
    short = terms._replace(
        arguments=triplets.concatenate(arguments), offset=np.where(helper >= 0, 0, terms.offset)
    )
    P, gradient, shift = expand(n + count, short, weight)
    gradient[:n] += q
    return replace(
        problem,
        P=P,
        q=gradient,
        constant=constant + shift,
        A=A,
        lower=np.append(problem.lower, -terms.offset[sums]),
        upper=np.append(problem.upper, -terms.offset[sums]),
        lb=np.append(problem.lb, np.full(count, -np.inf)),
        ub=np.append(problem.ub, np.full(count, np.inf)),
        variable_names=[*problem.variable_names, *(f"squared_sum[{k}]" for k in range(count))],
        constraint_names=[*problem.constraint_names, *(f"squared_sum[{k}]" for k in range(count))],
        start=None,
        nonlinear=None,
        written=None,
    )
