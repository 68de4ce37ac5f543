"""Blocks of a Gram matrix, in float64.

The points are scaled so that every kernel is a function of u = x.z + offset(x) + offset(z): the Gaussian
kernel is 2^u, and the others are u^degree. A block is some rows against some centres. Features that many
points have are multiplied against dense panels of centres; the rare ones go through an inverted index.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop, vector_loop
from copt.kernels.simd import exp2, load, splat, store, total

PANEL = 32  # centres in a panel: eight accumulators of four lanes keep two multiply-add units busy
_HALF = PANEL // 2
WIDE = 48  # features, from which rows without zeros are multiplied four at a time
STRIP = 16  # rows that share a panel while it is in the first cache
_ODD = np.uint64(0x9E3779B97F4A7C15)
GAUSSIAN = 0  # as a degree


class Points(NamedTuple):
    common: Csr
    rare: Csr
    offsets: np.ndarray
    degree: int


class Centres(NamedTuple):
    """Some of the points, laid out as the columns of a block. Their number is padded to whole panels."""

    panels: np.ndarray  # flat [panel, common feature, lane]
    offsets: np.ndarray
    starts: np.ndarray  # for each rare feature, where its entries start below
    positions: np.ndarray
    values: np.ndarray


@loop
def compress(dense: np.ndarray, shift: np.ndarray, scale: float, matrix: Csr, norms: np.ndarray) -> None:
    """Fills `matrix`, which has room for one more than the nonzeros, with (dense - shift) * scale."""
    entry = 0
    for row in range(dense.shape[0]):
        norm = 0.0
        for column in range(dense.shape[1]):
            value = (dense[row, column] - shift[column]) * scale
            matrix.indices[entry] = column
            matrix.data[entry] = value
            entry += value != 0
            norm += value * value
        matrix.indptr[row + 1] = entry
        norms[row] = norm


@vector_loop
def squared_norms(matrix: Csr, norms: np.ndarray) -> None:
    for row in range(len(norms)):
        norm = 0.0
        for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
            norm += matrix.data[entry] ** 2
        norms[row] = norm


@loop
def fingerprints(matrix: Csr, bits: np.ndarray, out: np.ndarray) -> None:
    """A 64-bit hash of each row. `bits` is the matrix's data, viewed as uint64 like `out`."""
    for row in range(len(out)):
        out[row] = 0
        for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
            mixed = (bits[entry] ^ bits[entry] >> np.uint64(31)) * _ODD + np.uint64(matrix.indices[entry])
            mixed = (mixed ^ mixed >> np.uint64(29)) * _ODD
            mixed = (mixed ^ mixed >> np.uint64(32)) * _ODD
            out[row] += mixed ^ mixed >> np.uint64(29)


@loop
def partition(matrix: Csr, place: np.ndarray, common: Csr, rare: Csr) -> None:
    """Splits the columns: column j becomes place[j] of `common`, or -1 - place[j] of `rare`."""
    common_entry = rare_entry = 0
    for row in range(len(matrix.indptr) - 1):
        for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
            column = place[matrix.indices[entry]]
            if column >= 0:
                common.indices[common_entry] = column
                common.data[common_entry] = matrix.data[entry]
                common_entry += 1
            else:
                rare.indices[rare_entry] = -1 - column
                rare.data[rare_entry] = matrix.data[entry]
                rare_entry += 1
        common.indptr[row + 1] = common_entry
        rare.indptr[row + 1] = rare_entry


@loop
def pack(points: Points, rows: np.ndarray, centres: Centres) -> None:
    """Fills `centres` with these rows. Its `starts` are zero, and two more than the rare features."""
    common, rare, starts = points.common, points.rare, centres.starts
    for entry in range(len(centres.panels)):
        centres.panels[entry] = 0.0
    for position in range(len(rows), len(centres.offsets)):
        centres.offsets[position] = 0.0
    for position in range(len(rows)):
        row = rows[position]
        centres.offsets[position] = points.offsets[row]
        lane = position // PANEL * PANEL * common.columns + position % PANEL
        for entry in range(common.indptr[row], common.indptr[row + 1]):
            centres.panels[lane + common.indices[entry] * PANEL] = common.data[entry]
        for entry in range(rare.indptr[row], rare.indptr[row + 1]):
            starts[rare.indices[entry] + 2] += 1
    for feature in range(rare.columns):
        starts[feature + 2] += starts[feature + 1]
    for position in range(len(rows)):
        for entry in range(rare.indptr[rows[position]], rare.indptr[rows[position] + 1]):
            at = starts[rare.indices[entry] + 1]
            centres.positions[at] = position
            centres.values[at] = rare.data[entry]
            starts[rare.indices[entry] + 1] = at + 1


@inner
def _is_full(points: Points) -> bool:
    return points.common.columns >= WIDE and len(points.common.data) == points.common.columns * len(
        points.offsets
    )


@inner
def _four_full_rows(common: Csr, rows: np.ndarray, centres: Centres, first: int, out: np.ndarray) -> None:
    """Rows without zeros share each load of a panel, which then need not fit in the first cache."""
    width, features, data = len(centres.offsets), common.columns, common.data
    a, b, c, d = rows[0] * features, rows[1] * features, rows[2] * features, rows[3] * features
    for lane in range(0, PANEL, 8):
        dot_a = dot_b = dot_c = dot_d = load(centres.offsets, first + lane, 8)
        for feature in range(features):
            column = load(centres.panels, first * features + feature * PANEL + lane, 8)
            dot_a = dot_a + column * data[a + feature]
            dot_b = dot_b + column * data[b + feature]
            dot_c = dot_c + column * data[c + feature]
            dot_d = dot_d + column * data[d + feature]
        store(out, first + lane, dot_a)
        store(out, width + first + lane, dot_b)
        store(out, 2 * width + first + lane, dot_c)
        store(out, 3 * width + first + lane, dot_d)


@loop
def gram_rows(points: Points, rows: np.ndarray, centres: Centres, out: np.ndarray) -> None:
    """out[i * width + j] = k(rows[i], centre j), where width is the padded number of centres."""
    common, rare, width = points.common, points.rare, len(centres.offsets)
    for strip in range(0, len(rows), STRIP):
        end = min(strip + STRIP, len(rows))
        singles = end - (end - strip) % 4 if _is_full(points) else strip
        for first in range(0, width, PANEL):
            for i in range(strip, singles, 4):
                _four_full_rows(common, rows[i:], centres, first, out[i * width :])
            panel = first * common.columns
            for i in range(singles, end):
                dot = load(centres.offsets, first, PANEL)
                for entry in range(common.indptr[rows[i]], common.indptr[rows[i] + 1]):
                    dot = (
                        dot
                        + load(centres.panels, panel + common.indices[entry] * PANEL, PANEL)
                        * common.data[entry]
                    )
                store(out, i * width + first, dot)
        for i in range(strip, end):
            row, start = rows[i], i * width
            for entry in range(rare.indptr[row], rare.indptr[row + 1]):
                feature, value = rare.indices[entry], rare.data[entry]
                for at in range(centres.starts[feature], centres.starts[feature + 1]):
                    out[start + centres.positions[at]] += value * centres.values[at]
            offset = points.offsets[row]
            if points.degree == GAUSSIAN:
                for at in range(start, start + width, PANEL):
                    store(out, at, exp2(load(out, at, PANEL) + offset))
            else:
                for at in range(start, start + width, 16):
                    base = power = load(out, at, 16) + offset
                    for _ in range(points.degree - 1):
                        power = power * base
                    store(out, at, power)


@inner
def _sum_gaussians(
    points: Points, rows: np.ndarray, centres: Centres, weights: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """The commonest case of `expand`, in which a kernel value never leaves the registers."""
    common = points.common
    for i in range(len(rows)):
        store(work, i * _HALF, splat(0.0, _HALF))
    for first in range(0, len(centres.offsets), PANEL):
        panel = first * common.columns
        for i in range(len(rows)):
            left = load(centres.offsets, first, _HALF) + points.offsets[rows[i]]
            right = load(centres.offsets, first + _HALF, _HALF) + points.offsets[rows[i]]
            for entry in range(common.indptr[rows[i]], common.indptr[rows[i] + 1]):
                at, value = panel + common.indices[entry] * PANEL, common.data[entry]
                left = left + load(centres.panels, at, _HALF) * value
                right = right + load(centres.panels, at + _HALF, _HALF) * value
            terms = load(work, i * _HALF, _HALF) + exp2(left) * load(weights, first, _HALF)
            store(work, i * _HALF, terms + exp2(right) * load(weights, first + _HALF, _HALF))
    for i in range(len(rows)):
        out[i, 0] += total(load(work, i * _HALF, _HALF))


@loop
def expand(
    points: Points, rows: np.ndarray, centres: Centres, weights: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """out[i, r] += sum_j k(rows[i], centre j) weights[r * width + j]. `work` holds STRIP * width numbers."""
    width = len(centres.offsets)
    fused = (
        points.degree == GAUSSIAN and out.shape[1] == 1 and points.rare.columns == 0 and not _is_full(points)
    )
    for strip in range(0, len(rows), STRIP):
        some = rows[strip : strip + STRIP]
        if fused:
            _sum_gaussians(points, some, centres, weights, work, out[strip:])
            continue
        gram_rows(points, some, centres, work)
        for r in range(out.shape[1]):
            for i in range(0, len(some), 2):  # two rows share each load of the weights
                other = min(i + 1, len(some) - 1)
                terms = others = splat(0.0, _HALF)
                for j in range(0, width, _HALF):
                    factors = load(weights, r * width + j, _HALF)
                    terms = terms + load(work, i * width + j, _HALF) * factors
                    others = others + load(work, other * width + j, _HALF) * factors
                out[strip + i, r] += total(terms)
                out[strip + other, r] += total(others) * (other - i)
