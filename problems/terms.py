"""From the terms that a reader has recorded to the model: a linear or quadratic program where that is exact."""

from typing import NamedTuple

import numpy as np

from copt.kernels import csr
from copt.kernels.csr import Csr
from copt.kernels.tape import operations as op
from copt.problems import triplets
from copt.problems.errors import InputError
from copt.problems.model import Nonlinear
from copt.problems.triplets import Rows, Triplets, add_up, compress, entries_of

_LONG_SUM = 40
_DENSE_ENTRIES = 250_000  # a P that is no larger costs little, whatever its form
_DENSE_SQUARE = "; give each long sum that is squared a variable of its own, tied to it by a constraint"


class Terms(NamedTuple):
    """As `Nonlinear`, but in the order recorded and perhaps unused. A term is deeper than those it uses."""

    operation: np.ndarray
    depth: np.ndarray
    arguments: Triplets
    offset: np.ndarray


class Written(NamedTuple):
    """A quadratic objective as the user wrote it: q'x + constant + the sum of weight[k] times term k."""

    terms: Terms
    weight: np.ndarray
    q: np.ndarray
    constant: float

    def value(self, x: np.ndarray) -> float:
        """It keeps the digits that cancel once (x - 1e9)^2 is multiplied out."""
        row, column, coefficient = self.terms.arguments.select(self.terms.arguments.column < len(x))
        a, b = (
            (add_up(row, coefficient * x[column], len(self.terms.offset)) + self.terms.offset)
            .reshape(-1, 2)
            .T
        )
        products = (a * np.where(self.terms.operation == op.SQUARE, a, b))[self.weight != 0]
        return float(self.weight[self.weight != 0] @ products + self.q @ x + self.constant)

    def long_squares(self) -> np.ndarray:
        """The squares of long sums, if multiplying them out would make P far larger than they are; else none."""
        if len(self.terms.arguments.row) ** 2 <= _DENSE_ENTRIES:
            return np.zeros(0, np.int64)
        length = np.bincount(self.terms.arguments.row, minlength=len(self.terms.offset))[::2].astype(float)
        long = np.flatnonzero((self.terms.operation == op.SQUARE) & (self.weight != 0) & (length > _LONG_SUM))
        filled = min(length[long] @ length[long], len(self.q) ** 2)
        return long if filled > max(_DENSE_ENTRIES, 3 * length[long].sum()) else long[:0]


class Functions(NamedTuple):
    """The fields of `Problem` that hold the objective and the constraint functions."""

    P: Csr
    q: np.ndarray
    constant: float
    A: Csr
    nonlinear: Nonlinear | None
    written: Written | None


def assemble(n: int, m: int, rows: Triplets, constant: float, terms: Terms) -> Functions:
    """The model of m constraints and, in row m, an objective. Column n + k of `rows` stands for term k."""
    linear, outputs = _split(compress(rows, (m + 1, n + len(terms.operation))), n)
    end = linear.indptr[m]
    A = Csr(linear.indptr[:-1], linear.indices[:end], linear.data[:end], n)
    P, q, nonlinear, written = csr.empty(n, n), add_up(linear.indices[end:], linear.data[end:], n), None, None
    if len(outputs.data):
        used = _used(n, terms, outputs.indices)
        if outputs.indptr[m] == 0 and not used[~is_quadratic(n, terms)].any():
            written = Written(terms, add_up(outputs.indices, outputs.data, len(used)), q, constant)
        if written is None or len(written.long_squares()):
            nonlinear = _ordered(n, terms, used, outputs)
        else:
            P, gradient, shift = expand(n, terms, written.weight)
            q, constant, written = q + gradient, constant + shift, written if shift else None
    numbers = [P.data, q, A.data, np.array(constant), outputs.data, terms.arguments.value]
    if not all(np.isfinite(part).all() for part in numbers):
        raise InputError("a coefficient is infinite, or too large to store; rescale the model")
    return Functions(P, q, float(constant), A, nonlinear, written)


def _split(matrix: Csr, n: int) -> tuple[Csr, Csr]:
    """The first n columns, and the rest."""
    if matrix.columns == n:
        return matrix, csr.empty(matrix.rows, 0)
    right = matrix.indices >= n
    indptr = np.zeros(len(right) + 1, csr.Index)
    np.cumsum(right, out=indptr[1:])
    indptr, left = indptr[matrix.indptr], ~right
    first = Csr(matrix.indptr - indptr, matrix.indices[left], matrix.data[left], n)
    return first, Csr(indptr, matrix.indices[right] - csr.Index(n), matrix.data[right], matrix.columns - n)


def is_quadratic(n: int, terms: Terms) -> np.ndarray:
    """Which terms are products or squares of affine functions of x."""
    quadratic = terms.operation <= op.SQUARE
    quadratic[terms.arguments.row[terms.arguments.column >= n] >> 1] = False
    return quadratic


def expand(n: int, terms: Terms, weight: np.ndarray) -> tuple[Csr, np.ndarray, float]:
    """P, q and r with x'Px/2 + q'x + r = sum of weight[k] (U_k x + a_k)(V_k x + b_k), over quadratic terms."""
    is_square = terms.operation == op.SQUARE
    a, b = terms.offset[::2], np.where(is_square, terms.offset[::2], terms.offset[1::2])
    used = np.flatnonzero(weight)
    U, V = _factors(terms, 2 * used), _factors(terms, 2 * used + ~is_square[used])
    if len(V.row) > len(U.row):
        U, V, a, b = V, U, b, a
    V = V._replace(value=V.value * weight[V.row])
    q = np.zeros(n)
    for factor, other in ((U, weight * b), (V, a)):
        if other.any():
            q += add_up(factor.column, factor.value * other[factor.row], n)
    half = triplets.product(U.transposed(), Rows(V, len(weight)), _DENSE_SQUARE)
    if n * n <= 4 * len(half.row):
        dense = triplets.to_dense(half, (n, n))
        P = triplets.from_dense(dense + dense.T)
    else:
        half = entries_of(compress(half, (n, n)))  # with two summands an entry, P is symmetric to the bit
        P = compress(triplets.concatenate([half, half.transposed()]), (n, n))
    return P, q, float((weight * a * b)[used].sum())


def _factors(terms: Terms, arguments: np.ndarray) -> Triplets:
    """Some arguments, each in the row of its term."""
    wanted = np.zeros(len(terms.offset), bool)
    wanted[arguments] = True
    row, column, value = terms.arguments.select(wanted[terms.arguments.row])
    return Triplets(row >> 1, column, value)


def _used(n: int, terms: Terms, wanted: np.ndarray) -> np.ndarray:
    """Which terms the `wanted` ones need."""
    nested = terms.arguments.column >= n
    user, part = terms.arguments.row[nested] >> 1, terms.arguments.column[nested] - n
    used = np.zeros(len(terms.operation), bool)
    used[wanted] = used[part] = True
    if not used.all():
        used[part], used[wanted] = False, True
        order = np.argsort(-terms.depth[user], kind="stable")
        for level in np.split(order, np.flatnonzero(np.diff(terms.depth[user[order]])) + 1):
            used[part[level[used[user[level]]]]] = True
    return used


def _ordered(n: int, terms: Terms, used: np.ndarray, outputs: Csr) -> Nonlinear:
    kept = np.flatnonzero(used)
    kept = kept[np.argsort((terms.depth * len(op.NAMES) + terms.operation)[kept], kind="stable")]
    count, (row, column, value), offset = len(kept), terms.arguments, terms.offset
    if count < len(used) or (kept[1:] < kept[:-1]).any():
        renumbered = np.arange(-n, len(used))
        renumbered[n + kept] = np.arange(count)
        row, column, value = terms.arguments.select(used[row >> 1])
        row, column = 2 * renumbered[n + (row >> 1)] + (row & 1), n + renumbered[column]
        offset, entries = offset.reshape(-1, 2)[kept].ravel(), entries_of(outputs)
        outputs = compress(entries._replace(column=renumbered[n + entries.column]), (outputs.rows, count))
    arguments = compress(Triplets(row, column, value), (2 * count, n + count))
    return Nonlinear(terms.operation[kept], arguments, offset, outputs)
