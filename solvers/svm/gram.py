"""The kernel engine: blocks of the Gram matrix of a set of points, and sums over them."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from copt.kernels import csr
from copt.kernels.csr import Csr, Index
from copt.kernels.simd import aligned_empty
from copt.kernels.svm import gram as compiled
from copt.kernels.svm import linear
from copt.kernels.svm.gram import GAUSSIAN, PANEL, STRIP, WIDE, Centres, Points
from copt.kernels.threads import run_parallel
from copt.problems.errors import InputError
from copt.problems.svm.dataset import Matrix
from copt.solvers.svm.crew import Crew

BATCH = 512  # centres at a time: their panels and a strip of the block stay in the second cache
_COMMON_SHARE = 1 / 8  # a feature that more of the points have is quicker in the panels than in the index
_FEW_FEATURES = 128  # whose panel fits the first cache, however sparse
_THREAD_WORK = 3e5  # operations that repay waking a thread
_SLICE_WORK = 1e9  # operations between two looks at the clock


class Kernel(NamedTuple):
    name: str  # rbf, poly, linear or precomputed
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0


def padded(count: int) -> int:
    return -(-count // PANEL) * PANEL


class Gram:
    """The Gram matrix of some points. Rows and columns are given as int64 arrays of their numbers."""

    diagonal: np.ndarray
    cost = 1.0  # operations for one entry

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def expand(self, rows: np.ndarray, centres: np.ndarray, weights: np.ndarray, crew: Crew) -> np.ndarray:
        """K[rows, centres] @ weights, for a vector or a matrix of weights."""
        out = np.zeros((len(rows), *weights.shape[1:]))
        step = max(1, 2**21 // max(len(centres), 1))
        for start in range(0, len(rows), step):
            crew.check()
            out[start : start + step] = self.block(rows[start : start + step], centres) @ weights
        return out

    def sums_at(self, rows: np.ndarray, crew: Crew) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """`expand`, as a function of the centres and their weights."""
        return lambda centres, weights: self.expand(rows, centres, weights, crew)


class StoredGram(Gram):
    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        self.diagonal = matrix.diagonal()

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.matrix[np.ix_(rows, columns)]


class DistanceGram(Gram):
    """A Gaussian kernel so narrow that |x|^2 + |z|^2 - 2 x.z would lose its digits: takes x - z instead."""

    def __init__(self, points: Matrix, gamma: float) -> None:
        self.points, self.gamma = points, gamma
        self.diagonal = np.ones(points.shape[0])

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        left, right = self.points[rows], self.points[columns]
        if not isinstance(left, np.ndarray):
            used = np.union1d(left.indices, right.indices)
            left, right = left[:, used].toarray(), right[:, used].toarray()
        return np.exp(-self.gamma * cdist(left, right, "sqeuclidean"))


class CompiledGram(Gram):
    def __init__(self, matrix: Csr, offsets: np.ndarray, degree: int, diagonal: np.ndarray) -> None:
        self.matrix, self.offsets, self.degree, self.diagonal = matrix, offsets, degree, diagonal
        self.cost = 2 + len(matrix.data) / (6 * len(diagonal))

    @cached_property
    def points(self) -> Points:
        return Points(*_by_frequency(self.matrix), self.offsets, self.degree)

    @cached_property
    def fingerprints(self) -> np.ndarray:
        """A 64-bit hash of each point."""
        out = np.empty(len(self.diagonal), np.uint64)
        with np.errstate(over="ignore"):
            compiled.fingerprints(self.matrix, self.matrix.data.view(np.uint64), out)
        return out

    def fill(self, rows: np.ndarray, centres: Centres, out: np.ndarray, crew: Crew) -> None:
        """Writes the Gram rows of `rows`, one after another, into the flat array `out`."""
        points, width = self.points, len(centres.offsets)

        def fill_share(share: slice) -> None:
            compiled.gram_rows(points, rows[share], centres, out[share.start * width :])

        _split(fill_share, len(rows), self.cost * width, crew)

    def pack(self, rows: np.ndarray) -> Centres:
        rare, width = self.points.rare, padded(len(rows))
        entries = int((rare.indptr[rows + 1] - rare.indptr[rows]).sum()) if rare.columns else 0
        room = aligned_empty(width * (self.points.common.columns + 1))
        starts = np.zeros(rare.columns + 2, Index)
        centres = Centres(room[width:], room[:width], starts, np.empty(entries, Index), np.empty(entries))
        compiled.pack(self.points, rows, centres)
        return centres

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out = aligned_empty(len(rows) * padded(len(columns)))
        compiled.gram_rows(self.points, rows, self.pack(columns), out)
        return out.reshape(len(rows), padded(len(columns)))[:, : len(columns)]

    def expand(self, rows: np.ndarray, centres: np.ndarray, weights: np.ndarray, crew: Crew) -> np.ndarray:
        columns = weights if weights.ndim == 2 else weights[:, None]
        out = np.zeros((len(rows), columns.shape[1]))
        cost = self.cost + columns.shape[1] / 6
        span = BATCH * max(1, min(16, int(_SLICE_WORK / (cost * BATCH * len(rows) + 1))))
        for first in range(0, len(centres), span):
            batches = [
                self._batch(centres[start : start + BATCH], columns[start : start + BATCH])
                for start in range(first, min(first + span, len(centres)), BATCH)
            ]
            row_cost = cost * sum(len(packed.offsets) for packed, _ in batches)
            _split(partial(self._add_batches, self.points, rows, batches, out), len(rows), row_cost, crew)
        return out if weights.ndim == 2 else out[:, 0]

    def _batch(self, centres: np.ndarray, weights: np.ndarray) -> tuple[Centres, np.ndarray]:
        flat = aligned_empty(weights.shape[1] * padded(len(centres)))
        table = flat.reshape(weights.shape[1], -1)
        table[:, : len(centres)], table[:, len(centres) :] = weights.T, 0.0
        return self.pack(centres), flat

    @staticmethod
    def _add_batches(
        points: Points,
        rows: np.ndarray,
        batches: list[tuple[Centres, np.ndarray]],
        out: np.ndarray,
        share: slice,
    ) -> None:
        work = aligned_empty(STRIP * BATCH)
        for centres, weights in batches:
            compiled.expand(points, rows[share], centres, weights, work, out[share])


class LinearGram(CompiledGram):
    """Sums over a linear kernel go through the weight vector, in time linear in the nonzeros."""

    def normal(self, centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of these points."""
        normal = np.zeros(self.matrix.columns)
        linear.add_rows(self.matrix, centres, np.array(weights), normal)
        return normal

    def project(self, rows: np.ndarray, normal: np.ndarray, crew: Crew) -> np.ndarray:
        out = np.empty(len(rows))

        def project_share(share: slice) -> None:
            linear.project_rows(self.matrix, rows[share], normal, out[share])

        _split(project_share, len(rows), 6 * self.cost, crew)
        return out

    def expand(self, rows: np.ndarray, centres: np.ndarray, weights: np.ndarray, crew: Crew) -> np.ndarray:
        if weights.ndim == 2:
            return np.column_stack([self.expand(rows, centres, column, crew) for column in weights.T])
        return self.project(rows, self.normal(centres, weights), crew)


def _split(work: Callable[[slice], None], rows: int, row_cost: float, crew: Crew) -> None:
    """Has `work` done on every row, by as many threads as repay waking, and in slices of time."""
    step = max(STRIP, int(_SLICE_WORK / (row_cost + 1))) * crew.threads
    for start in range(0, rows, step):
        crew.check()
        count = min(step, rows - start)
        threads = min(crew.threads, 1 + int(row_cost * count / _THREAD_WORK))
        shares = [
            slice(start + count * k // threads, start + count * (k + 1) // threads) for k in range(threads)
        ]
        run_parallel(lambda thread, shares=shares: work(shares[thread]), threads)  # type: ignore[misc]


def gram_of(kernel: Kernel, matrix: Matrix) -> Gram:
    """The Gram matrix of the rows of `matrix`."""
    if kernel.name == "precomputed":
        return StoredGram(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
    gaussian = kernel.name == "rbf"
    gamma, degree, coef0 = kernel[1:] if kernel.name != "linear" else (1.0, 1, 0.0)
    scaled, norms = compressed(matrix, math.sqrt(2 * gamma / math.log(2) if gaussian else gamma), gaussian)
    if gaussian:
        if not norms.max(initial=0.0) < 1e7:
            return DistanceGram(matrix, gamma)
        return CompiledGram(scaled, norms / -2, GAUSSIAN, np.ones(len(norms)))
    with np.errstate(over="ignore"):
        if not (norms.max(initial=0.0) + abs(coef0)) ** np.float64(degree) < 1e100:
            raise InputError("the kernel's values are too large to compute with; scale the features")
    kind = LinearGram if kernel.name == "linear" else CompiledGram
    return kind(scaled, np.full(len(norms), coef0 / 2), int(degree), (norms + coef0) ** degree)


def stacked(top: Matrix, bottom: Matrix) -> Matrix:
    if isinstance(top, np.ndarray) and isinstance(bottom, np.ndarray):
        return np.concatenate([top, bottom])
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(top), sparse.csr_array(bottom)], format="csr")


def compressed(matrix: Matrix, scale: float, may_shift: bool) -> tuple[Csr, np.ndarray]:
    """The scaled points and their squared norms. A shift by the median centres a dense column, and makes
    zeros of a value that most of its rows have."""
    rows, columns = matrix.shape
    norms = np.empty(rows)
    if not isinstance(matrix, np.ndarray):
        indptr, indices = (np.require(part, Index, ("C", "W")) for part in (matrix.indptr, matrix.indices))
        scaled = Csr(
            indptr,
            indices,
            np.require(matrix.data if scale == 1 else matrix.data * scale, float, ("C", "W")),
            columns,
        )
        compiled.squared_norms(scaled, norms)
        return scaled, norms
    shift = np.zeros(columns)
    if may_shift and rows:
        sample = np.sort(matrix[:: rows // 64 + 1], axis=0)
        shift = sample[len(sample) // 2]
    out = Csr(np.zeros(rows + 1, Index), np.empty(matrix.size + 1, Index), np.empty(matrix.size + 1), columns)
    compiled.compress(np.require(matrix, np.float64, ("C", "W")), shift, scale, out, norms)
    entries = out.indptr[-1]
    if columns >= WIDE and entries > 0.6 * matrix.size:  # wide rows are quicker whole, zeros and all
        indptr, indices = np.arange(rows + 1, dtype=Index) * columns, out.indices[:-1].reshape(rows, columns)
        indices[:] = np.arange(columns)
        data = np.subtract(matrix, shift, out=out.data[:-1].reshape(rows, columns))
        data *= scale
        return Csr(indptr, indices.ravel(), data.ravel(), columns), norms
    return Csr(out.indptr, out.indices[:entries], out.data[:entries], columns), norms


def _by_frequency(matrix: Csr) -> tuple[Csr, Csr]:
    """The columns that many rows have, and the other ones that any row has."""
    if matrix.columns <= _FEW_FEATURES or len(matrix.data) == matrix.rows * matrix.columns:
        return matrix, csr.empty(matrix.rows, 0)
    counts = np.bincount(matrix.indices, minlength=matrix.columns)
    is_common = counts > _COMMON_SHARE * matrix.rows
    is_rare = ~is_common & (counts > 0)
    place = np.where(is_common, np.cumsum(is_common) - 1, -np.cumsum(is_rare, dtype=np.int64))

    def room(kept: np.ndarray) -> Csr:
        entries = counts[kept].sum()
        return Csr(
            np.zeros(matrix.rows + 1, Index), np.empty(entries, Index), np.empty(entries), int(kept.sum())
        )

    common, rare = room(is_common), room(is_rare)
    compiled.partition(matrix, place, common, rare)
    return common, rare
