"""Runs a tape: values, exact sparse gradients, and the Hessian of the Lagrangian.

A tape is a list of forms, each an affine function u of w = (x, v). Term k is v_k = phi(u_2k, u_2k+1); the m
constraints and then the objective are the last forms. Terms of one operation that do not need each other make a
batch, so an operation is dispatched once for all members of a family, and for all like scalar expressions.

The gradient of each form is a sparse row of G. By the chain rule, a form with coefficient c on term k gains
c (phi_a G_2k + phi_b G_2k+1). With adjoint_k the derivative of the Lagrangian in v_k, its Hessian is

    sum over k of adjoint_k (phi_aa G_2k'G_2k + phi_bb G_2k+1'G_2k+1 + phi_ab (G_2k'G_2k+1 + G_2k+1'G_2k)),

a sparse product that is formed row by row. Memory is linear in the nonzeros of G and of the Hessian.

Most rows have two or three entries, so their loops are written in place: a call would cost more than they do.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.tape import operations as op
from copt.kernels.tape.rules import binary_partials, unary_partials, value_of

_NOTHING, _VALUES, _GRADIENTS = range(3)  # what is known at the point in w


class Tape(NamedTuple):
    operation: np.ndarray  # of each term
    batch_start: np.ndarray
    # The forms, by rows. Form f has variables from form_start[f], and terms from term_start[f].
    form_start: np.ndarray
    term_start: np.ndarray
    form_column: np.ndarray
    coefficient: np.ndarray
    offset: np.ndarray
    nested: np.ndarray  # the forms that have terms; the gradients of the others are constant
    # G, by rows.
    gradient_start: np.ndarray
    gradient_column: np.ndarray
    gradient: np.ndarray
    # The Hessian's row i adds up the products from product_start[i]. A product (c, p, first, end) stands for
    # curvature[c] gradient[p] gradient[first:end].
    product_start: np.ndarray
    products: np.ndarray
    hessian_start: np.ndarray
    hessian_column: np.ndarray
    # Work space.
    known: np.ndarray  # one int64
    w: np.ndarray
    u: np.ndarray
    slope: np.ndarray  # phi_a and phi_b of each term
    bend: np.ndarray  # phi_aa, phi_bb and phi_ab of each term
    curvature: np.ndarray  # the same, times the adjoint
    adjoint: np.ndarray
    row: np.ndarray  # n zeros, in which a sparse row is added up


@loop
def values(tape: Tape, x: np.ndarray, c: np.ndarray) -> float:
    """Fills the constraint functions c and returns the objective."""
    _reach(tape, x, False)
    outputs = tape.u[2 * len(tape.operation) :]
    for i in range(len(c)):
        c[i] = outputs[i]
    return outputs[len(outputs) - 1]


@loop
def derivatives(tape: Tape, x: np.ndarray, gradient: np.ndarray, jacobian: np.ndarray) -> None:
    """Fills the objective's gradient and the Jacobian's entries."""
    _reach(tape, x, True)
    start, objective = tape.gradient_start, len(tape.u) - 1
    first = start[2 * len(tape.operation)]
    for p in range(len(jacobian)):
        jacobian[p] = tape.gradient[first + p]
    for j in range(len(gradient)):
        gradient[j] = 0.0
    for p in range(start[objective], start[objective + 1]):
        gradient[tape.gradient_column[p]] = tape.gradient[p]


@loop
def hessian(tape: Tape, x: np.ndarray, weight: float, y: np.ndarray, entries: np.ndarray) -> None:
    """Fills the lower triangle of the Hessian of weight f + y'c."""
    _reach(tape, x, True)
    _adjoints(tape, weight, y)
    column, gradient, row, products = tape.gradient_column, tape.gradient, tape.row, tape.products
    for i in range(len(row)):
        for k in range(tape.product_start[i], tape.product_start[i + 1]):
            curvature = tape.curvature[products[k, 0]]
            if curvature == 0.0:
                continue
            factor, first, end = curvature * gradient[products[k, 1]], products[k, 2], products[k, 3]
            if end - first >= 8 and column[end - 1] - column[first] == end - first - 1:
                shift = column[first] - first
                for p in range(first, end):  # without a gather, this vectorizes
                    row[p + shift] += factor * gradient[p]
            else:
                for p in range(first, end):
                    row[column[p]] += factor * gradient[p]
        for p in range(tape.hessian_start[i], tape.hessian_start[i + 1]):
            entries[p], row[tape.hessian_column[p]] = row[tape.hessian_column[p]], 0.0


@inner
def _reach(tape: Tape, x: np.ndarray, with_gradients: bool) -> None:
    """Brings the tape to the point x, unless it is there."""
    w, moved = tape.w, tape.known[0] == _NOTHING
    for j in range(len(x)):
        moved |= w[j] != x[j]
        w[j] = x[j]
    if moved:
        _forward(tape)
        tape.known[0] = _VALUES
    if with_gradients and tape.known[0] != _GRADIENTS:
        _partials(tape)
        _gradients(tape)
        tape.known[0] = _GRADIENTS


@inner
def _forward(tape: Tape) -> None:
    u, v = tape.u, tape.w[len(tape.row) :]
    for batch in range(len(tape.batch_start) - 1):
        first, end = tape.batch_start[batch], tape.batch_start[batch + 1]
        operation = tape.operation[first]
        takes_two = (op.DERIVATIVES[operation] & op.D_B) != 0 or operation == op.GATE
        _forms(tape, 2 * first, 2 * end, 1 if takes_two else 2)
        if operation == op.MULTIPLY:
            for k in range(first, end):
                v[k] = u[2 * k] * u[2 * k + 1]
        elif operation == op.SQUARE:
            for k in range(first, end):
                v[k] = u[2 * k] * u[2 * k]
        else:
            for k in range(first, end):
                v[k] = value_of(operation, u[2 * k], u[2 * k + 1])
    _forms(tape, 2 * len(v), len(u), 1)


@inner
def _forms(tape: Tape, first: int, end: int, step: int) -> None:
    start, column, coefficient, w = tape.form_start, tape.form_column, tape.coefficient, tape.w
    f = first
    while f < end:
        total, p, stop = tape.offset[f], start[f], start[f + 1]
        while p < stop:
            total += coefficient[p] * w[column[p]]
            p += 1
        tape.u[f] = total
        f += step


@inner
def _partials(tape: Tape) -> None:
    u, v, slope, bend = tape.u, tape.w[len(tape.row) :], tape.slope, tape.bend
    for batch in range(len(tape.batch_start) - 1):
        first, end = tape.batch_start[batch], tape.batch_start[batch + 1]
        operation = tape.operation[first]
        if operation == op.MULTIPLY:
            for k in range(first, end):
                slope[2 * k], slope[2 * k + 1], bend[3 * k + 2] = u[2 * k + 1], u[2 * k], 1.0
        elif operation == op.SQUARE:
            for k in range(first, end):
                slope[2 * k], bend[3 * k] = 2.0 * u[2 * k], 2.0
        elif op.DERIVATIVES[operation] & op.D_B:
            for k in range(first, end):
                partials = binary_partials(operation, u[2 * k], u[2 * k + 1], v[k])
                slope[2 * k], slope[2 * k + 1], bend[3 * k], bend[3 * k + 1], bend[3 * k + 2] = partials
        else:
            for k in range(first, end):
                slope[2 * k], bend[3 * k] = unary_partials(operation, u[2 * k], u[2 * k + 1], v[k])


@inner
def _gradients(tape: Tape) -> None:
    start, column, gradient, row = tape.gradient_start, tape.gradient_column, tape.gradient, tape.row
    n = len(row)
    for f in tape.nested:
        for p in range(tape.form_start[f], tape.term_start[f]):
            row[tape.form_column[p]] = tape.coefficient[p]
        for p in range(tape.term_start[f], tape.form_start[f + 1]):
            k = tape.form_column[p] - n
            for argument in range(2 * k, 2 * k + 2):
                slope = tape.slope[argument]
                # A branch that is not taken may have no derivative. Elsewhere 0 times infinity must stay NaN.
                if slope != 0.0 or tape.operation[k] < op.ABS:
                    factor = tape.coefficient[p] * slope
                    for r in range(start[argument], start[argument + 1]):
                        row[column[r]] += factor * gradient[r]
        for p in range(start[f], start[f + 1]):
            gradient[p], row[column[p]] = row[column[p]], 0.0


@inner
def _adjoints(tape: Tape, weight: float, y: np.ndarray) -> None:
    adjoint, n = tape.adjoint, len(tape.row)
    for k in range(len(adjoint)):
        adjoint[k] = 0.0
    for place in range(len(tape.nested) - 1, -1, -1):
        f = tape.nested[place]
        i = f - 2 * len(adjoint)
        if i >= 0:
            seed = y[i] if i < len(y) else weight
        else:
            seed = adjoint[f >> 1] * tape.slope[f] if adjoint[f >> 1] != 0.0 else 0.0
        p, end = tape.term_start[f], tape.form_start[f + 1]
        while p < end:
            adjoint[tape.form_column[p] - n] += seed * tape.coefficient[p]
            p += 1
    for k in range(len(adjoint)):
        for c in range(3 * k, 3 * k + 3):
            tape.curvature[c] = adjoint[k] * tape.bend[c] if adjoint[k] != 0.0 else 0.0
