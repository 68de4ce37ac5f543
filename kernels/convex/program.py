"""A convex quadratic program as kernels see it."""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import Csr


class Program(NamedTuple):
    """Minimize x'Px/2 + q'x + constant, with lower <= Ax <= upper and lb <= x <= ub."""

    P: Csr
    q: np.ndarray
    constant: float
    A: Csr
    lower: np.ndarray
    upper: np.ndarray
    lb: np.ndarray
    ub: np.ndarray


class Stacked(NamedTuple):
    """The same, over *items*: the n variables x and then the rows w = Ax, with low <= (x, w) <= high.

    No variable is fixed and no row is free.
    """

    matrix: Csr  # the lower triangle of [P, A'; A, 0]
    q: np.ndarray
    constant: float
    low: np.ndarray
    high: np.ndarray
