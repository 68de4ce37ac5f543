"""The tape of a problem, from which its derivatives come."""

import numpy as np

from copt.kernels import csr
from copt.kernels.csr import Csr, Index
from copt.kernels.tape import operations as op
from copt.kernels.tape.evaluate import Tape
from copt.kernels.tape.patterns import TooDense, analyse
from copt.problems.errors import InputError
from copt.problems.model import Nonlinear, Problem
from copt.problems.triplets import MAX_ENTRIES


def tape_of(problem: Problem) -> Tape:
    terms = problem.nonlinear or _quadratic_terms(problem.P, problem.m)
    linear = problem.A, problem.q, problem.constant
    try:
        return analyse(terms.operation, terms.arguments, terms.offset, *linear, terms.outputs, MAX_ENTRIES)
    except TooDense:
        cause = f"the derivatives have more than {MAX_ENTRIES:,} nonzeros"
        advice = "give each long sum inside a function a variable of its own, tied to it by a constraint"
        raise InputError(f"{cause}; {advice}", next(iter(problem.sources), None)) from None


def jacobian_pattern(tape: Tape) -> Csr:
    start = tape.gradient_start[2 * len(tape.operation) : -1]
    first, end = start[0], start[-1]
    return Csr(start - first, tape.gradient_column[first:end], np.zeros(end - first), len(tape.row))


def _quadratic_terms(P: Csr, m: int) -> Nonlinear:
    """x'Px/2 as the sum of x_i times (P_ii x_i / 2 + the sum of P_ij x_j over j < i)."""
    row = csr.row_of_entries(P)
    kept = P.indices <= row
    row, column = row[kept], P.indices[kept]
    value = P.data[kept] * np.where(row == column, 0.5, 1.0)
    first = np.flatnonzero(np.diff(row, prepend=-1))
    count = len(first)
    start = np.append(np.add.outer(first + np.arange(count), [0, 1]), len(row) + count).astype(Index)
    arguments = Csr(
        start, np.insert(column, first, row[first]), np.insert(value, first, 1.0), P.columns + count
    )
    outputs = Csr(np.zeros(m + 2, Index), np.arange(count, dtype=Index), np.ones(count), count)
    outputs.indptr[-1] = count
    return Nonlinear(np.full(count, op.MULTIPLY, np.uint8), arguments, np.zeros(2 * count), outputs)
