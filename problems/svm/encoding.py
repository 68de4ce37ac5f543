"""From features to points: missing cells filled, numbers standardized, and a 0/1 column for each category."""

from typing import NamedTuple

import numpy as np

from copt.problems.svm.dataset import Coded, Dataset, Features, Matrix, Schema
from copt.problems.svm.roles import spelling_key

_DENSE_LEVELS = 200  # with more levels than this in all, the points are sparse
# A sparse feature is scaled as if at least this share of the rows had it. Its true variance would make a
# word that occurs once outweigh all others, which costs a Gaussian kernel much of its accuracy on text.
_RARE = 0.1


class Encoder(NamedTuple):
    """A point is (numbers[kept] - centre) / scale, and then the indicators of each category's levels."""

    kept: np.ndarray
    fill: np.ndarray  # what a missing number becomes
    centre: np.ndarray
    scale: np.ndarray
    levels: tuple[tuple[str, ...], ...] = ()

    @property
    def width(self) -> int:
        return len(self.kept) + sum(map(len, self.levels))

    def names(self, schema: Schema) -> list[str]:
        numbers = schema.names("number")
        names = [numbers[j] if numbers else str(j + schema.first_index) for j in self.kept.tolist()]
        for name, levels in zip(schema.names("category"), self.levels, strict=True):
            names += [f"{name}={level or '(missing)'}" for level in levels]
        return names

    def encode(self, features: Features, may_miss: bool) -> Matrix:
        numbers = features.numbers
        if not isinstance(numbers, np.ndarray):
            numbers = _sparse_columns(numbers, self.kept)
            if not self.centre.any():
                if (self.scale != 1).any():
                    numbers = type(numbers)(
                        (numbers.data / self.scale[numbers.indices], numbers.indices, numbers.indptr),
                        numbers.shape,
                    )
                return numbers
            numbers = numbers.toarray()
        elif len(self.kept) < numbers.shape[1]:
            numbers = numbers.take(self.kept, axis=1)
        if may_miss:
            numbers = np.where(np.isnan(numbers), self.fill, numbers)
        if self.centre.any() or (self.scale != 1).any():
            numbers = numbers - self.centre
            numbers /= self.scale
        return self._with_indicators(numbers, features.categories) if self.levels else numbers

    def positions(self, categories: tuple[Coded, ...]) -> list[np.ndarray]:
        """For each category, each row's position among the levels; -1 for a value that training never saw."""
        positions = []
        for known, (levels, codes) in zip(self.levels, categories, strict=True):
            position = {spelling_key(level): at for at, level in enumerate(known)}
            positions.append(np.array([position.get(spelling_key(level), -1) for level in levels])[codes])
        return positions

    def _with_indicators(self, numbers: np.ndarray, categories: tuple[Coded, ...]) -> Matrix:
        positions = np.column_stack(self.positions(categories))
        firsts = np.cumsum([0, *map(len, self.levels)])
        rows, columns = np.nonzero(positions >= 0)[0], (positions + firsts[:-1])[positions >= 0]
        if firsts[-1] <= _DENSE_LEVELS:
            points = np.zeros((len(numbers), self.width))
            points[:, : len(self.kept)], points[rows, columns + len(self.kept)] = numbers, 1.0
            return points
        from scipy import sparse

        indicators = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(numbers), firsts[-1]))
        return sparse.hstack([sparse.csr_array(numbers), indicators], format="csr")


def _sparse_columns(matrix: Matrix, kept: np.ndarray) -> Matrix:
    """matrix[:, kept], without a vector as long as the matrix is wide."""
    if len(kept) == matrix.shape[1]:
        return matrix
    if matrix.shape[1] <= 4 * matrix.nnz:
        return matrix[:, kept]
    columns = np.searchsorted(kept, matrix.indices)
    found = np.append(kept, -1)[columns] == matrix.indices
    indptr = np.append(0, np.cumsum(found))[matrix.indptr]
    return type(matrix)((matrix.data[found], columns[found], indptr), shape=(matrix.shape[0], len(kept)))


def unchanged(kept: np.ndarray) -> Encoder:
    """The encoder that only picks columns."""
    return Encoder(kept, np.zeros(len(kept)), np.zeros(len(kept)), np.ones(len(kept)))


def fit_encoder(data: Dataset, scale: bool, needs_spread: bool) -> tuple[Encoder, float]:
    """The encoder of these rows, and (encoded features x variance), whose reciprocal is the default gamma."""
    numbers, is_table = data.features.numbers, data.schema.source == "table"
    is_dense, shares = isinstance(numbers, np.ndarray), data.weights / data.weights.sum()
    kept = (
        np.arange(numbers.shape[1])
        if is_dense or numbers.shape[1] <= numbers.nnz
        else np.unique(numbers.indices)
    )
    if not (scale or needs_spread or is_table):
        return unchanged(kept.astype(np.int64)), np.nan
    if is_dense:
        mean, variance, least_variance = *_dense_moments(numbers, shares), np.zeros(len(kept))
    else:
        mean, variance, filled = _sparse_moments(_sparse_columns(numbers, kept), shares)
        least_variance = np.where(
            filled < 0.5, _RARE * (variance + mean**2) / np.maximum(filled, 1e-300), 0.0
        )
    levels = []
    level_shares: list[np.ndarray] = [np.zeros(0)]
    for known, codes in data.features.categories:
        share = np.bincount(codes, shares, len(known))
        present = sorted(np.flatnonzero(share).tolist(), key=known.__getitem__)
        levels.append(tuple(known[at] for at in present))
        level_shares.append(share[present])
    ones = np.concatenate(level_shares)
    if not scale:
        means = np.concatenate([mean, ones])
        width = numbers.shape[1] + len(ones)
        overall = means.sum() / width
        between = ((means - overall) ** 2).sum() + (width - len(means)) * overall**2
        spread = variance.sum() + ones @ (1 - ones) + between
        return unchanged(kept.astype(np.int64))._replace(fill=mean, levels=tuple(levels)), float(spread)
    varies = variance > (1e-14 * mean) ** 2
    deviation = np.sqrt(np.where(varies, np.maximum(variance, least_variance), 1.0))
    varies[:1] |= not varies.any()  # a point needs a coordinate
    centre = mean if is_dense else np.zeros(len(mean))
    encoder = Encoder(
        kept[varies].astype(np.int64), mean[varies], centre[varies], deviation[varies], tuple(levels)
    )
    return encoder, float((variance / deviation**2)[varies].sum() + ones @ (1 - ones))


def _dense_moments(numbers: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of each column's known cells, and its variance once the others hold that mean."""
    origin = np.nan_to_num(numbers[0])
    deviations = numbers - origin  # exact zeros in a constant column
    mean = shares @ deviations
    if np.isnan(mean).any():
        missing = np.isnan(deviations)
        deviations[missing] = 0.0
        mean = shares @ deviations / np.maximum(shares @ ~missing, 1e-300)
        deviations += missing * mean
    deviations -= mean
    return origin + mean, shares @ np.square(deviations, out=deviations)


def _sparse_moments(numbers: Matrix, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weighted mean and variance of each column, and the share of the rows that it fills."""
    columns, width = numbers.indices, numbers.shape[1]
    entry_shares = np.repeat(shares, np.diff(numbers.indptr))
    mean = np.bincount(columns, entry_shares * numbers.data, width)
    filled = np.where(
        np.bincount(columns, minlength=width) < len(shares), np.bincount(columns, entry_shares, width), 1
    )
    squares = np.bincount(columns, entry_shares * (numbers.data - mean[columns]) ** 2, width)
    return mean, squares + (1 - filled) * mean**2, filled
