"""Matrix products, transposes and the functions that build matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from copt.kernels.tape import operations as op
from copt.problems import triplets
from copt.problems.language.arithmetic import Recorder, add
from copt.problems.language.syntax import Fault
from copt.problems.language.values import (
    Affine,
    Axes,
    Constant,
    Shape,
    Sparse,
    Value,
    common_shape,
    defined,
    describe,
    for_each,
    merge,
    numbers,
    paired,
    positions,
    scatter,
)
from copt.problems.triplets import Triplets, require_room

_DENSE_DIAGONAL = 1000  # a larger diagonal matrix repays importing SciPy


def transpose(value: Value) -> Value:
    if isinstance(value, Sparse):
        return Sparse(value.matrix.T, value.axes[::-1])
    order = (0, *range(len(value.axes), 0, -1))
    if isinstance(value, Constant):
        return value.like(value.data.transpose(order), value.axes[::-1])
    return value.take(positions(value.shape).transpose(order), value.axes[::-1])


def matmul(recorder: Recorder, a: Value, b: Value) -> Value:
    if not (1 <= len(a.axes) <= 2 and 1 <= len(b.axes) <= 2):
        raise Fault(f"@ takes vectors and matrices, not {describe(a)} and {describe(b)}; * scales")
    paired(a.axes[-1], b.axes[0])
    if a.shape[-1] != b.shape[1]:
        raise Fault(f"the shapes do not match for @: {describe(a)} and {describe(b)}")
    axes = a.axes[:-1] + b.axes[1:]
    count = max(a.shape[0], b.shape[0])
    shape = (count, *a.shape[1:-1], *b.shape[2:])
    if isinstance(a, Sparse) and isinstance(b, Sparse):
        require_room(np.diff(b.matrix.indptr)[a.matrix.indices].sum(dtype=float), "coefficients")
        return Sparse(a.matrix @ b.matrix, axes)
    if len(a.axes) == 1:
        a = a.reshape((a.shape[0], 1, a.shape[1]), (None, None))
    if len(b.axes) == 1:
        b = b.reshape((*b.shape, 1), (None, None))
    (_, rows, inner), columns = a.shape, b.shape[2]
    require_room(count * rows * columns, "entries")
    if isinstance(a, Affine) and isinstance(b, Affine):
        left, right = (
            a.reshape((*a.shape, 1), (None,) * 3),
            b.reshape((b.shape[0], 1, inner, columns), (None,) * 3),
        )
        products = recorder.apply(op.MULTIPLY, left, right)
        return scatter(
            products, np.broadcast_to(positions((count, rows, 1, columns)), products.shape), shape, axes
        )
    offset = defined(_constant_product(a, b)).reshape(shape)
    # Entry (member, i, j) of the product is a weighted sum of entries of the affine side.
    if isinstance(a, Constant) and isinstance(b, Affine):
        source, (member, i, k, weight) = b, _nonzeros(a, count, columns)
        target = _flat((count, rows, columns), (member, i, np.arange(columns)))
        entry = _flat(b.shape, (member, k, np.arange(columns)))
    elif isinstance(a, Affine) and isinstance(b, Constant):
        source, (member, j, k, weight) = a, _nonzeros(transpose(b), count, rows)
        target = _flat((count, rows, columns), (member, np.arange(rows), j))
        entry = _flat(a.shape, (member, np.arange(rows), k))
    else:
        return Constant(offset, axes)
    operator = np.broadcast_arrays(target, entry, weight)
    entries = triplets.product(Triplets(*(part.ravel() for part in operator)), source.rows)
    return Affine(entries, offset, axes, source.depth)


def _flat(shape: Shape, index: Sequence[np.ndarray]) -> Any:
    """The flat positions of an index. An axis of length 1 is broadcast."""
    flat = None
    for size, part in zip(shape, index, strict=True):
        if size != 1:
            flat = part if flat is None else flat * size + part
    return np.zeros(1, np.int64) if flat is None else flat


def _constant_product(a: Value, b: Value) -> np.ndarray:
    def dense(value: Value) -> np.ndarray:
        return value.offset if isinstance(value, Affine) else numbers(value)

    if isinstance(a, Sparse):
        return np.stack([a.matrix @ matrix for matrix in dense(b)])
    if isinstance(b, Sparse):
        return np.stack([matrix @ b.matrix for matrix in dense(a)])
    return dense(a) @ dense(b)


def _nonzeros(matrix: Any, count: int, uses: int) -> list[np.ndarray]:
    """The member, row, column and value of each nonzero, shaped to broadcast against the `uses` of each."""
    if isinstance(matrix, Sparse):
        stored = matrix.matrix.tocoo()
        found = [np.zeros(1, np.int64), stored.row.astype(np.int64), stored.col.astype(np.int64), stored.data]
    else:
        data = numbers(matrix)
        stored = triplets.entries_of(
            triplets.from_dense(data.reshape(len(data) * data.shape[1], data.shape[2]))
        )
        found = (
            [*np.divmod(stored.row, data.shape[1])] if len(data) > 1 else [np.zeros(1, np.int64), stored.row]
        )
        found += stored[1:]
    require_room(len(found[3]) * uses * count / matrix.shape[0], "coefficients")
    found = [part[:, None] for part in found]
    return [np.arange(count)[:, None, None], *found[1:]] if matrix.shape[0] == 1 else found


def diag(value: Value) -> Value:
    """The diagonal matrix of a vector, or the diagonal of a matrix."""
    if len(value.axes) == 2:
        return diagonal(value)
    if len(value.axes) != 1:
        raise Fault(f"diag takes a vector or a square matrix, not {describe(value)}")
    count, n = value.shape
    if isinstance(value, Constant) and count == 1 and n > _DENSE_DIAGONAL:
        from scipy.sparse import diags_array

        return Sparse(diags_array(numbers(value)[0]), value.axes * 2)
    return scatter(value, _diagonal_positions(count, n), (count, n, n), value.axes * 2)


def diagonal(value: Value) -> Value:
    if len(value.axes) != 2 or value.shape[1] != value.shape[2]:
        raise Fault(f"a square matrix is needed, not {describe(value)}")
    return value.take(_diagonal_positions(*value.shape[:2]), (paired(*value.axes),))


def _diagonal_positions(count: int, n: int) -> np.ndarray:
    return np.arange(count)[:, None] * n * n + np.arange(n) * (n + 1)


def stack(items: Sequence[Value]) -> Value:
    """The array `[a, b, ...]`."""
    if not items:
        return Constant(np.zeros((1, 0)), (None,))
    if len({item.shape[1:] for item in items}) > 1:
        raise Fault("the items of a list must have one shape; block([...]) joins others")
    shape, axes = common_shape(items)
    places = positions((shape[0], len(items)))
    parts = [(places[:, place], item) for place, item in enumerate(items)]
    return merge(parts, places.size).reshape((*places.shape, *shape[1:]), (None, *axes))


def join(items: Sequence[Value]) -> Value:
    """`block([a, b, ...])`: scalars and vectors end to end, or matrices side by side."""
    if any(len(item.axes) > 1 for item in items):
        return block([items])
    row = block([[item.reshape((item.shape[0], 1, -1), (None, None)) for item in items]])
    return row.reshape((row.shape[0], row.shape[2]), (None,))


def block(rows: Sequence[Sequence[Value]]) -> Value:
    """A matrix of blocks. A vector stands upright where its neighbours are that tall, and lies flat elsewhere."""
    if not all(rows) or any(len(item.axes) > 2 for row in rows for item in row):
        raise Fault("block takes rows of scalars, vectors and matrices")
    count = max(item.shape[0] for row in rows for item in row)
    placed, top, widths = [], 0, set()
    for row in rows:
        heights = {item.shape[1] for item in row if len(item.axes) == 2}
        height, left = heights.pop() if heights else 1, 0
        for item in row:
            if (
                heights
                or (not item.axes and height > 1)
                or (len(item.axes) == 1 and height not in (1, item.shape[1]))
            ):
                raise Fault(f"the blocks of a row differ in height: {', '.join(map(describe, row))}")
            width = item.shape[-1] if len(item.axes) == 2 or (item.axes and height == 1) else 1
            placed.append((for_each(item, count), slice(top, top + height), slice(left, left + width)))
            left += width
        widths.add(left)
        top += height
    if len(widths) > 1:
        raise Fault(f"the rows of blocks differ in width: {', '.join(map(str, sorted(widths)))}")
    target = positions((count, top, widths.pop()))
    axes: Axes = (None, None)
    return add([scatter(item, target[:, down, across], target.shape, axes) for item, down, across in placed])
