"""Dual coordinate descent for a linear kernel (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

The dual is that of smo.py. Keeping w = sum(b_i x_i) makes a step cost the nonzeros of one row. The equality
sum(b) = 0 is in an augmented Lagrangian, whose multiplier is the bias.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import loop, vector_inner, vector_loop
from copt.kernels.simd import prefetch

# The columns of a table of variables. Each variable has a row of eight, which is one cache line.
BETA, TARGET, LOWER, UPPER, DIAGONAL, FIRST, END, PREVIOUS = range(8)
_AHEAD = 8  # rows between asking for memory and needing it


class Sweep(NamedTuple):
    """What a sweep found."""

    active: int  # variables not set aside
    top: float  # the largest wish of any to rise
    bottom: float  # and, negated, to fall
    total: float  # sum(b)
    gain: float  # in the dual objective


@vector_inner
def _dot(matrix: Csr, first: int, end: int, normal: np.ndarray) -> float:
    total = 0.0
    if end - first == matrix.columns:
        for column in range(matrix.columns):
            total += matrix.data[first + column] * normal[column]
        return total
    other = 0.0
    for entry in range(first, end - 1, 2):
        total += matrix.data[entry] * normal[matrix.indices[entry]]
        other += matrix.data[entry + 1] * normal[matrix.indices[entry + 1]]
    if (end - first) & 1:
        total += matrix.data[end - 1] * normal[matrix.indices[end - 1]]
    return total + other


@vector_inner
def _add(matrix: Csr, first: int, end: int, weight: float, normal: np.ndarray) -> None:
    if end - first == matrix.columns:
        for column in range(matrix.columns):
            normal[column] += weight * matrix.data[first + column]
    else:
        for entry in range(first, end):
            normal[matrix.indices[entry]] += weight * matrix.data[entry]


@vector_loop
def project_rows(matrix: Csr, rows: np.ndarray, normal: np.ndarray, out: np.ndarray) -> None:
    """out = matrix[rows] @ normal"""
    for i in range(len(rows)):
        out[i] = _dot(matrix, matrix.indptr[rows[i]], matrix.indptr[rows[i] + 1], normal)


@vector_loop
def add_rows(matrix: Csr, rows: np.ndarray, weights: np.ndarray, normal: np.ndarray) -> None:
    """normal += weights @ matrix[rows]"""
    for i in range(len(rows)):
        _add(matrix, matrix.indptr[rows[i]], matrix.indptr[rows[i] + 1], weights[i], normal)


@loop
def tabulate(
    matrix: Csr, rows: np.ndarray, beta: np.ndarray, target: np.ndarray, lower: np.ndarray, upper: np.ndarray,
    diagonal: np.ndarray, table: np.ndarray,
) -> None:  # fmt: skip
    for i in range(len(rows)):
        at, row = 8 * i, rows[i]
        table[at + BETA], table[at + TARGET], table[at + DIAGONAL] = beta[i], target[i], diagonal[row]
        table[at + LOWER], table[at + UPPER], table[at + PREVIOUS] = lower[i], upper[i], beta[i]
        table[at + FIRST], table[at + END] = matrix.indptr[row], matrix.indptr[row + 1]


@loop
def shuffle(order: np.ndarray, seed: int) -> None:
    state = (seed * 7919 + 1) & 0x7FFFFFFF
    for i in range(1, len(order)):
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        j = state * (i + 1) >> 31
        order[i], order[j] = order[j], order[i]


@loop
def sweep(
    matrix: Csr, table: np.ndarray, order: np.ndarray, normal: np.ndarray, epsilon: float, bias: float,
    penalty: float, last: Sweep,
) -> Sweep:  # fmt: skip
    """One step on each of the first `last.active` variables of `order`. `table` is flat.

    A variable held at a bound harder than any wished to move in the last sweep is dropped from `order`.
    """
    kept, top, bottom, total, gain = 0, 0.0, 0.0, last.total, 0.0
    for visit in range(last.active):
        prefetch(table, 8 * order[min(visit + 2 * _AHEAD, last.active - 1)])
        ahead = 8 * order[min(visit + _AHEAD, last.active - 1)]
        first, end = int(table[ahead + FIRST]), int(table[ahead + END])
        for entry in range(first, min(end + 7, first + 64), 8):
            prefetch(matrix.data, entry)
        if end - first < matrix.columns:
            prefetch(matrix.indices, first)
            prefetch(matrix.indices, end)

        at = 8 * order[visit]
        beta, first, end = table[at + BETA], int(table[at + FIRST]), int(table[at + END])
        residual = table[at + TARGET] - _dot(matrix, first, end, normal) - bias - penalty * total
        up = (
            (residual - epsilon if beta >= 0 else residual + epsilon) if beta < table[at + UPPER] else -np.inf
        )
        down = (
            (residual + epsilon if beta <= 0 else residual - epsilon) if beta > table[at + LOWER] else np.inf
        )
        if up < last.bottom and down > last.top and beta == table[at + PREVIOUS]:
            continue
        order[kept] = order[visit]
        kept += 1
        if up > 0 or down < 0:
            top, bottom = max(top, up), min(bottom, down)
            reach = 1 / (table[at + DIAGONAL] + penalty)
            aim = beta + residual * reach
            moved = max(aim - epsilon * reach, 0.0) + min(aim + epsilon * reach, 0.0)
            moved = min(max(moved, table[at + LOWER]), table[at + UPPER])
            _add(matrix, first, end, moved - beta, normal)
            total += moved - beta
            gain += (moved - beta) * (residual - (moved - beta) / (2 * reach)) - epsilon * (
                abs(moved) - abs(beta)
            )
            table[at + BETA] = moved
    return Sweep(kept, top, bottom, total, gain)


@vector_loop
def extrapolate(
    matrix: Csr, table: np.ndarray, order: np.ndarray, normal: np.ndarray, previous: np.ndarray, momentum: float,
    epsilon: float, bias: float, penalty: float, total: float,
) -> tuple[float, float]:  # fmt: skip
    """Carries on by `momentum` times the move since the last call, as far as the bounds allow. `previous` is
    the normal at that call. Returns the new sum(b), and the gain in the dual objective."""
    gain, shift = 0.0, 0.0
    for j in range(len(normal)):
        now = normal[j]
        normal[j] = now + momentum * (now - previous[j])
        previous[j] = now
    for i in order:
        at, beta = 8 * i, table[8 * i + BETA]
        aim = beta + momentum * (beta - table[at + PREVIOUS])
        table[at + PREVIOUS] = beta
        if aim != beta:
            moved = 0.0 if aim * beta <= 0 else min(max(aim, table[at + LOWER]), table[at + UPPER])
            if moved != aim:
                _add(matrix, int(table[at + FIRST]), int(table[at + END]), moved - aim, normal)
            table[at + BETA] = moved
            shift += moved - beta
            gain += (moved - beta) * table[at + TARGET] - epsilon * (abs(moved) - abs(beta))
    for j in range(len(normal)):
        gain -= (normal[j] - previous[j]) * (normal[j] + previous[j]) / 2
    return total + shift, gain - shift * (bias + penalty * (total + shift / 2))
