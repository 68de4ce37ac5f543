"""What an expression evaluates to: an array of constants, or of affine functions of variables and terms.

An expression inside a loop is evaluated once, for all members. So every value has a leading axis, which runs
over the members, or has length 1 if the value is the same for all. The user's own axes follow it.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from copt.problems import triplets
from copt.problems.errors import InputError
from copt.problems.language.sets import NO_LABEL, TEXT, IndexSet
from copt.problems.language.syntax import Fault
from copt.problems.triplets import Rows, Triplets, add_up, require_room

Axes = tuple[IndexSet | None, ...]  # None for an axis of positions
Shape = tuple[int, ...]
MAX_AXES = 16


class Constant:
    """Numbers (float64), labels (int64 codes) or truth values."""

    # For a parameter that could be numbers or labels (007): its labels, made when they are asked for.
    spelling: "Callable[[], Constant] | None" = None
    # For a parameter of labels: what to say if it is used as numbers.
    complaint: InputError | None = None

    def __init__(self, data: np.ndarray, axes: Axes = ()) -> None:
        self.data = data
        self.shape: Shape = data.shape
        self.axes = axes

    @property
    def has_text(self) -> bool:
        return self.data.dtype == np.int64 and bool((self.data >= TEXT).any())

    def as_labels(self) -> "Constant":
        return self.spelling() if self.spelling else self.like(codes(self), self.axes)

    def like(self, data: np.ndarray, axes: Axes) -> "Constant":
        result = Constant(data, axes)
        result.complaint = self.complaint
        return result

    def take(self, entries: np.ndarray, axes: Axes) -> "Constant":
        """The entries at these flat positions, in their shape."""
        return self.like(self.data.reshape(-1)[entries], axes)

    def reshape(self, shape: Shape, axes: Axes) -> "Constant":
        return self.like(self.data.reshape(shape), axes)


class Sparse(Constant):
    """A SciPy matrix of numbers. An operation that has no sparse form makes it dense."""

    has_text = False

    def __init__(self, matrix: Any, axes: Axes = (None, None)) -> None:
        self.matrix = matrix.tocsr()
        self.shape = (1, *matrix.shape)
        self.axes = axes

    @cached_property
    def data(self) -> np.ndarray:  # type: ignore[override]
        require_room(math.prod(self.shape), "entries", "; this use of a sparse matrix makes it dense")
        return self.matrix.toarray()[None]

    def take(self, entries: np.ndarray, axes: Axes) -> Constant:
        if not entries.size:
            return Constant(np.zeros(entries.shape), axes)
        return Constant(self.matrix[np.divmod(entries.ravel(), self.shape[2])].reshape(entries.shape), axes)


class Affine:
    """`offset` plus a sparse matrix, with a row for each entry, times the variables and the nonlinear terms."""

    def __init__(self, entries: Triplets, offset: np.ndarray, axes: Axes = (), depth: int = 0) -> None:
        self.entries = entries
        self.offset = offset
        self.shape: Shape = offset.shape
        self.axes = axes
        self.depth = depth  # no term in it is nested deeper

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.entries, self.offset.size)

    def take(self, entries: np.ndarray, axes: Axes) -> "Affine":
        return Affine(self.rows.take(entries.ravel()), self.offset.reshape(-1)[entries], axes, self.depth)

    def reshape(self, shape: Shape, axes: Axes) -> "Affine":
        return Affine(self.entries, self.offset.reshape(shape), axes, self.depth)


Value = Constant | Affine


def scalar(number: float) -> Constant:
    return Constant(np.array([number], float))


def unknowns(columns: np.ndarray, axes: Axes = (), depth: int = 0) -> Affine:
    """The variables or terms with these numbers."""
    entries = Triplets(np.arange(columns.size), columns.ravel(), np.ones(columns.size))
    return Affine(entries, np.zeros(columns.shape), axes, depth)


def as_affine(value: Value) -> Affine:
    return value if isinstance(value, Affine) else Affine(triplets.NO_ENTRIES, numbers(value), value.axes)


def as_constant(value: Value, role: str) -> Constant:
    if isinstance(value, Affine):
        raise Fault(f"{role} must be constant, but this depends on variables")
    return value


def first_member(wrong: np.ndarray) -> int:
    """The first member for which some entry is `wrong`."""
    return int(np.argmax(wrong.reshape(len(wrong), -1).any(axis=1)))


def numbers(value: Constant) -> np.ndarray:
    if value.has_text:
        cause = "this is a label, not a number; only labels that are plain integers allow arithmetic"
        raise value.complaint or Fault(cause, first_member(value.data >= TEXT))
    return value.data.astype(float, copy=False)


def codes(value: Constant) -> np.ndarray:
    """The value as labels."""
    if value.data.dtype == np.int64:
        return value.data
    data = numbers(value)
    return np.where((data == np.rint(data)) & (np.abs(data) < TEXT), data, NO_LABEL).astype(np.int64)


def whole_numbers(value: Value, role: str) -> np.ndarray:
    """One integer for each member, or one for all."""
    data = numbers(as_constant(value, role))
    if value.axes:
        raise Fault(f"{role} must be one number, not {describe(value)}")
    if (wrong := (data != np.rint(data)) | (np.abs(data) >= TEXT)).any():
        member = first_member(wrong)
        fault = "is too large" if abs(data[member]) >= TEXT else "must be a whole number"
        raise Fault(f"{role} {fault}: {data[member]:.15g}", member)
    return data.astype(np.int64)


class Uneven(Fault):
    """Members whose values differ in shape. Those with equal `key` can be evaluated together."""

    def __init__(self, key: np.ndarray) -> None:
        super().__init__("the size of this differs from member to member; reduce it with sum, or use a loop")
        self.key = key


def uniform(values: np.ndarray) -> int:
    """The one integer that all members have."""
    if (values != values[0]).any():
        raise Uneven(values)
    return int(values[0])


def describe(value: Value) -> str:
    sizes = [f"{size} ({axis.name})" if axis else f"{size}" for axis, size in dimensions(value)]
    if len(sizes) <= 1:
        return f"a vector of {sizes[0]}" if sizes else "a scalar"
    return f"{'a matrix' if len(sizes) == 2 else 'an array'} of {' x '.join(sizes)}"


def dimensions(value: Value) -> list[tuple[IndexSet | None, int]]:
    return list(zip(value.axes, value.shape[1:], strict=True))


def paired(first: IndexSet | None, second: IndexSet | None) -> IndexSet | None:
    """The axis that results from matching two axes entry by entry."""
    if first is not None and second is not None and not first.is_same(second):
        cause = f"an axis over {first.name} is paired with one over {second.name}"
        raise Fault(f"{cause}; transpose with .T, or name the members in a loop")
    return second if first is None else first


def common_shape(values: Sequence[Value]) -> tuple[Shape, Axes]:
    """NumPy's broadcasting, with the sets of the axes checked."""
    widest = max(values, key=lambda value: len(value.shape))
    shape, axes = list(widest.shape), list(widest.axes)
    for value in values:
        shape[0] = max(shape[0], value.shape[0])
        for place in range(-len(value.axes), 0):
            axis, size = value.axes[place], value.shape[place]
            axes[place] = paired(axes[place], axis)
            shape[place] = size if shape[place] == 1 else shape[place]
            if size not in (1, shape[place]) or len(axes[place] or range(shape[place])) != shape[place]:
                raise Fault(f"the shapes do not match: {describe(widest)} and {describe(value)}")
    require_room(math.prod(shape), "entries")
    return tuple(shape), tuple(axes)


def aligned(array: np.ndarray, dimensions: int) -> np.ndarray:
    """The array with axes of length 1 put in after the leading one, so that NumPy can broadcast it."""
    return array.reshape(array.shape[:1] + (1,) * (dimensions - array.ndim) + array.shape[1:])


def positions(shape: Shape) -> np.ndarray:
    """The flat position of each entry of an array."""
    require_room(math.prod(shape), "entries")
    if len(shape) > MAX_AXES + 1:
        raise Fault(f"an array can have at most {MAX_AXES} axes")
    return np.arange(math.prod(shape)).reshape(shape)


def broadcast(value: Any, shape: Shape, axes: Axes) -> Any:
    if math.prod(value.shape) == math.prod(shape) > 0:
        return value.reshape(shape, axes)
    require_room(math.prod(shape), "entries")
    return value.take(np.broadcast_to(aligned(positions(value.shape), len(shape)), shape), axes)


def for_each(value: Any, count: int) -> Any:
    """The value with its leading axis written out for `count` members."""
    return value if value.shape[0] == count else broadcast(value, (count, *value.shape[1:]), value.axes)


def of_members(value: Any, members: np.ndarray) -> Any:
    """The value for some of the members."""
    if not value.axes:
        return value.take(members, ())
    require_room(len(members) * math.prod(value.shape[1:]), "entries")
    return value.take(positions(value.shape)[members], value.axes)


def scatter(value: Value, target: np.ndarray, shape: Shape, axes: Axes) -> Value:
    """A new array, to which each entry of `value` is added at the flat position that `target` gives it."""
    target, affine = target.ravel(), as_affine(value)
    require_room(math.prod(shape), "entries")
    offset = defined(add_up(target, affine.offset.ravel(), math.prod(shape)).reshape(shape))
    if isinstance(value, Constant):
        return Constant(offset, axes)
    return Affine(affine.entries._replace(row=target[affine.entries.row]), offset, axes, value.depth)


def defined(result: np.ndarray) -> np.ndarray:
    if (wrong := np.isnan(result)).any():
        raise Fault("this is not a number (as in inf - inf or 0 * inf)", first_member(wrong))
    return result


def merge(parts: Sequence[tuple[np.ndarray, Value]], count: int) -> Value:
    """One value for `count` members, from the values of groups that hold each member once."""
    shape, axes = common_shape([value for _, value in parts])
    values = [broadcast(value, (len(members), *shape[1:]), axes) for members, value in parts]
    target = positions((count, *shape[1:]))
    if all(isinstance(value, Constant) for value in values):
        as_labels = any(value.has_text for value in values)
        data = np.empty(target.shape, np.int64 if as_labels else float)
        for (members, _), value in zip(parts, values, strict=True):
            data[members] = codes(value) if as_labels else value.data
        return next((value for value in values if value.complaint), values[0]).like(data, axes)
    offset, entries = np.empty(target.shape), []
    for (members, _), value in zip(parts, map(as_affine, values), strict=True):
        offset[members] = value.offset
        entries.append(value.entries._replace(row=target[members].ravel()[value.entries.row]))
    depth = max(value.depth for value in values if isinstance(value, Affine))
    return Affine(triplets.concatenate(entries), offset, axes, depth)


def split(key: np.ndarray) -> list[np.ndarray]:
    """The members, in groups of equal `key`."""
    order = np.argsort(key, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(key[order])) + 1)
