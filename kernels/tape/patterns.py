"""The analysis of a tape: its batches, and the patterns of the gradients and of the Hessian."""

from collections.abc import Callable

import numpy as np

from copt.kernels.csr import Csr, Index
from copt.kernels.jit import loop
from copt.kernels.tape import operations as op
from copt.kernels.tape.evaluate import Tape


class TooDense(Exception):
    """The derivatives have more nonzeros than the limit."""


def analyse(
    operation: np.ndarray,
    arguments: Csr,
    offset: np.ndarray,
    A: Csr,
    q: np.ndarray,
    constant: float,
    outputs: Csr,
    limit: int,
) -> Tape:
    """The tape of the functions (Ax, q'x + constant) + outputs v, for the terms v of `problems.model.Nonlinear`."""
    n, terms, forms = len(q), len(operation), len(offset) + outputs.rows
    size = len(arguments.data) + len(A.data) + int(np.count_nonzero(q)) + len(outputs.data)
    start, term_start = np.empty(forms + 1, Index), np.empty(forms, Index)
    column, coefficient = np.empty(size, Index), np.empty(size)
    _list_forms(*arguments[:3], *A[:3], q, *outputs[:3], start, term_start, column, coefficient)
    batch_start = np.empty(terms + 1, Index)
    batches = _find_batches(operation, start, column, n, batch_start)

    gradient_start = np.empty(forms + 1, Index)
    found = _with_room(
        _gradient_pattern, (operation, start, term_start, column), gradient_start, n, 4 * size, limit
    )
    gradient_column, gradient = np.empty(len(found), Index), np.zeros(len(found))
    product_start, products = np.empty(n + 1, Index), np.empty((2 * gradient_start[2 * terms], 4), Index)
    _list_products(
        operation,
        *_transposed(gradient_start, found, n),
        gradient_start.copy(),
        gradient_start,
        gradient_column,
        product_start,
        products,
    )
    _constant_gradients(start, term_start, coefficient, gradient_start, gradient)

    hessian_start = np.empty(n + 1, Index)
    found = _with_room(
        _hessian_pattern, (product_start, products, gradient_column), hessian_start, n, 4 * len(found), limit
    )
    hessian_column = _transposed(*_transposed(hessian_start, found, n), n)[1]

    offsets = np.zeros(forms)
    offsets[: 2 * terms], offsets[-1] = offset, constant
    return Tape(
        operation,
        batch_start[: batches + 1].copy(),
        start,
        term_start,
        column,
        coefficient,
        offsets,
        np.flatnonzero(term_start < start[1:]).astype(Index),
        gradient_start,
        gradient_column,
        gradient,
        product_start,
        products[: product_start[n]],
        hessian_start,
        hessian_column,
        known=np.zeros(1, np.int64),
        w=np.zeros(n + terms),
        u=offsets.copy(),
        slope=np.zeros(2 * terms),
        bend=np.zeros(3 * terms),
        curvature=np.empty(3 * terms),
        adjoint=np.empty(terms),
        row=np.zeros(n),
    )


def _with_room(
    find: Callable[..., bool], given: tuple[np.ndarray, ...], start: np.ndarray, n: int, room: int, limit: int
) -> np.ndarray:
    """The columns of a pattern whose size is not known beforehand. `find` also fills `start`."""
    while True:
        column = np.empty(min(room + 1000, limit), Index)
        if find(*given, np.full(n, -1, Index), start, column):
            return column[: start[-1]]
        if len(column) == limit:
            raise TooDense
        room = 8 * len(column)


def _transposed(start: np.ndarray, column: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The transposed pattern, whose rows are sorted."""
    result = np.zeros(columns + 2, Index), np.empty(len(column), Index)
    _transpose(start, column, *result)
    return result[0][:-1], result[1]


@loop
def _transpose(start: np.ndarray, column: np.ndarray, new_start: np.ndarray, row: np.ndarray) -> None:
    for j in column:
        new_start[j + 2] += 1
    for j in range(2, len(new_start)):
        new_start[j] += new_start[j - 1]
    for i in range(len(start) - 1):
        for p in range(start[i], start[i + 1]):
            row[new_start[column[p] + 1]] = i
            new_start[column[p] + 1] += 1


@loop
def _list_forms(
    argument_start: np.ndarray,
    argument_column: np.ndarray,
    argument_value: np.ndarray,
    linear_start: np.ndarray,
    linear_column: np.ndarray,
    linear_value: np.ndarray,
    q: np.ndarray,
    output_start: np.ndarray,
    output_term: np.ndarray,
    output_value: np.ndarray,
    start: np.ndarray,
    term_start: np.ndarray,
    column: np.ndarray,
    coefficient: np.ndarray,
) -> None:
    """Puts the arguments, the constraints and the objective into one matrix."""
    n, first, m = len(q), len(argument_start) - 1, len(linear_start) - 1
    for f in range(first):
        start[f] = term_start[f] = argument_start[f]
        for p in range(argument_start[f], argument_start[f + 1]):
            column[p], coefficient[p] = argument_column[p], argument_value[p]
            term_start[f] += argument_column[p] < n
    size = len(argument_column)
    for i in range(m + 1):
        start[first + i] = size
        if i < m:
            for p in range(linear_start[i], linear_start[i + 1]):
                column[size], coefficient[size] = linear_column[p], linear_value[p]
                size += 1
        else:
            for j in range(n):
                if q[j] != 0.0:
                    column[size], coefficient[size] = j, q[j]
                    size += 1
        term_start[first + i] = size
        for p in range(output_start[i], output_start[i + 1]):
            column[size], coefficient[size] = n + output_term[p], output_value[p]
            size += 1
    start[first + m + 1] = size


@loop
def _find_batches(
    operation: np.ndarray, start: np.ndarray, column: np.ndarray, n: int, batch_start: np.ndarray
) -> int:
    """A batch ends where the operation changes, or where a term needs one of the batch."""
    batches = first = 0
    for k in range(len(operation)):
        joins = k > 0 and operation[k] == operation[first]
        for f in range(2 * k, 2 * k + 2):
            if start[f + 1] > start[f] and column[start[f + 1] - 1] >= n + first:
                joins = False
        if not joins:
            batch_start[batches] = first = k
            batches += 1
    batch_start[batches] = len(operation)
    return batches


@loop
def _gradient_pattern(
    operation: np.ndarray,
    start: np.ndarray,
    term_start: np.ndarray,
    column: np.ndarray,
    seen: np.ndarray,
    found_start: np.ndarray,
    found: np.ndarray,
) -> bool:
    """The variables on which each form depends, unsorted. False if they do not fit into `found`."""
    size = found_start[0] = 0
    for f in range(len(term_start)):
        if size + term_start[f] - start[f] > len(found):
            return False
        for p in range(start[f], term_start[f]):
            found[size], seen[column[p]] = column[p], f
            size += 1
        for p in range(term_start[f], start[f + 1]):
            k = column[p] - len(seen)
            has = op.DERIVATIVES[operation[k]]
            for r in range(
                found_start[2 * k], found_start[2 * k + (has & op.D_A != 0) + (has & op.D_B != 0)]
            ):
                if seen[found[r]] != f:
                    if size == len(found):
                        return False
                    found[size], seen[found[r]] = found[r], f
                    size += 1
        found_start[f + 1] = size
    return True


@loop
def _list_products(
    operation: np.ndarray,
    user_start: np.ndarray,
    user: np.ndarray,
    filled: np.ndarray,
    start: np.ndarray,
    column: np.ndarray,
    product_start: np.ndarray,
    products: np.ndarray,
) -> None:
    """Writes the sorted pattern of G, given the forms that use each variable, and the Hessian's products.

    When variable i has been entered, row f of G up to filled[f] is the part that meets the lower triangle.
    """
    count = product_start[0] = 0
    for i in range(len(user_start) - 1):
        for f in user[user_start[i] : user_start[i + 1]]:
            column[filled[f]] = i
            filled[f] += 1
        for f in user[user_start[i] : user_start[i + 1]]:
            k, side = f >> 1, f & 1
            if k >= len(operation):
                break
            for crossed in range(2):
                other = f ^ crossed
                needed = op.D_AB if crossed else op.D_AA << side
                if op.DERIVATIVES[operation[k]] & needed and filled[other] > start[other]:
                    products[count, 0], products[count, 1] = 3 * k + (2 if crossed else side), filled[f] - 1
                    products[count, 2], products[count, 3] = start[other], filled[other]
                    count += 1
        product_start[i + 1] = count


@loop
def _constant_gradients(
    start: np.ndarray,
    term_start: np.ndarray,
    coefficient: np.ndarray,
    gradient_start: np.ndarray,
    gradient: np.ndarray,
) -> None:
    for f in range(len(term_start)):
        if term_start[f] == start[f + 1]:
            for p in range(start[f], start[f + 1]):
                gradient[gradient_start[f] + p - start[f]] = coefficient[p]


@loop
def _hessian_pattern(
    product_start: np.ndarray,
    products: np.ndarray,
    column: np.ndarray,
    seen: np.ndarray,
    found_start: np.ndarray,
    found: np.ndarray,
) -> bool:
    """The lower triangle's pattern, unsorted. False if it does not fit into `found`."""
    size = found_start[0] = 0
    for i in range(len(seen)):
        for k in range(product_start[i], product_start[i + 1]):
            if size - found_start[i] > i:  # the row is full
                break
            for j in column[products[k, 2] : products[k, 3]]:
                if seen[j] != i:
                    if size == len(found):
                        return False
                    found[size], seen[j] = j, i
                    size += 1
        found_start[i + 1] = size
    return True
