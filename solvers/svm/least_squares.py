"""The least squares machine of Suykens: (K + diag(1 / C_i)) b + bias = t, with sum(b) = 0.

A small system is factored. A large one is solved by conjugate gradients within sum(b) = 0, preconditioned by
Nystrom's approximation of K, so that K itself is never stored.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import linalg

from copt.kernels.threads import blas_threads
from copt.solvers.result import Status
from copt.solvers.svm.crew import Crew, Stopped
from copt.solvers.svm.dual import Dual, Progress, Solution
from copt.solvers.svm.gram import Gram, LinearGram

Inverse = Callable[[np.ndarray], np.ndarray]

_FACTOR_BELOW = 2000  # rows
_MOST_RANK = 1000
_MOST_STEPS = 2000


def solve_least_squares(
    gram: Gram, dual: Dual, tol: float, crew: Crew, progress: Progress | None
) -> Solution:
    """The width of the dual's box is each row's C; the box itself does not apply."""
    rows, target, ridge = dual.rows, dual.target, 1 / np.maximum(dual.upper, -dual.lower)
    beta, error, steps = (
        np.zeros(len(rows)),
        target.copy(),
        0,
    )  # error = t - (K + ridge) b, the bias at the end
    status: Status = "stalled"

    def times(vector: np.ndarray) -> np.ndarray:
        return gram.expand(rows, rows, vector, crew) + ridge * vector

    try:
        with blas_threads(crew.threads if len(rows) > 1000 else 1):
            precondition = _within_equality(_inverse(gram, rows, ridge, crew), len(rows))
        direction, last = np.zeros(len(rows)), math.inf
        while np.ptp(error) > (0.9 * tol if steps else 0.0) and steps < _MOST_STEPS:
            crew.check()
            centred = error - error.mean()
            slope = precondition(centred)
            size = float(slope @ centred)
            direction, last = slope + size / last * direction, size
            image = times(direction)
            if not (size > 0 and direction @ image > 0):
                break
            step = size / (direction @ image)
            beta += step * direction
            error -= step * image
            steps += 1
            if progress:
                progress(steps, float(beta @ (target + error) / 2), float(np.ptp(error)))
        if 1e-13 * np.abs(beta).sum() * gram.diagonal.max() > 0.1 * tol:  # rounding may have built up
            error = target - times(beta)
        status = "optimal" if np.ptp(error) <= tol else "stalled"
    except Stopped:
        status = "limit"
    bias, residual = float(error.mean()), error + ridge * beta
    primal = float(dual.squared_norm(beta, residual) + (residual - bias) ** 2 @ (1 / ridge)) / 2
    return Solution(
        status, beta, residual, bias, float(np.ptp(error)), steps, float(beta @ (target + error) / 2), primal
    )


def _within_equality(inverse: Inverse, size: int) -> Inverse:
    """The inverse on the vectors that sum to zero."""
    ones = inverse(np.ones(size))

    def projected(vector: np.ndarray) -> np.ndarray:
        image = inverse(vector)
        return image - ones * (image.sum() / ones.sum())

    return projected


def _inverse(gram: Gram, rows: np.ndarray, ridge: np.ndarray, crew: Crew) -> Inverse:
    """The inverse of K + diag(ridge), or of an approximation to it."""
    room = crew.megabytes * 2**20 / 8
    if len(rows) <= _FACTOR_BELOW and 2 * len(rows) ** 2 <= room:
        matrix = np.array(gram.block(rows, rows))
        matrix[np.diag_indices(len(rows))] += ridge
        with suppress(linalg.LinAlgError):
            exact = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
            return lambda vector: linalg.cho_solve(exact, vector, check_finite=False)
    rank = int(min(_MOST_RANK, len(rows) / 8 + 32, room / len(rows), len(rows)))
    if isinstance(gram, LinearGram):  # products are so cheap that only a small approximation pays
        rank = min(rank, 2 * gram.matrix.columns, 64)
    if not rank:
        return lambda vector: vector / ridge
    landmarks = np.random.default_rng(0).choice(rows, rank, replace=False)
    values, vectors = np.linalg.eigh(gram.block(landmarks, landmarks))
    kept = values > 1e-11 * max(values[-1], 0.0)
    whiten, root = vectors[:, kept] / np.sqrt(values[kept]), np.sqrt(ridge)
    # K is about F F'. With G = F / root, Woodbury's identity inverts I + G G' through I + G'G.
    G, core = np.empty((len(rows), kept.sum())), np.eye(kept.sum())
    for start in range(0, len(rows), 2048):
        crew.check()
        some = slice(start, start + 2048)
        G[some] = gram.block(rows[some], landmarks) @ whiten / root[some, None]
        core += G[some].T @ G[some]
    values, vectors = np.linalg.eigh(core)
    inverse_core = vectors / np.maximum(values, 1.0) @ vectors.T
    return lambda vector: (vector / root - G @ (inverse_core @ ((vector / root) @ G))) / root
