"""Indices and slices. On an axis over a set an index is a label, and elsewhere a position from 0."""

from typing import TYPE_CHECKING

import numpy as np

from copt.problems.errors import suggestion
from copt.problems.language.conditions import parts_of
from copt.problems.language.sets import NO_LABEL, TEXT, IndexSet, Labels
from copt.problems.language.syntax import Fault, Node
from copt.problems.language.values import (
    Axes,
    Constant,
    Value,
    aligned,
    as_constant,
    codes,
    describe,
    dimensions,
    uniform,
    whole_numbers,
)
from copt.problems.triplets import require_room

if TYPE_CHECKING:
    from copt.problems.language.expressions import Interpreter
    from copt.problems.language.loops import Members


def locate(
    interpreter: "Interpreter", array: Value, node: Node, members: "Members"
) -> tuple[np.ndarray, Axes]:
    """The flat positions in `array` that the indices of `node` pick, in the shape of the result, and its axes."""
    name = node.children[0].value if node.children[0].kind == "name" else "this"
    items = [part for child in node.children[1:] for part in parts_of(child, members)]
    flat, used = np.arange(array.shape[0]), 0
    axes: Axes = ()
    given: list[Constant] = []
    missing = None
    for axis, size in dimensions(array):
        if used >= len(items) or items[used].kind == "slice":
            place, kept = _slice(interpreter, items[used] if used < len(items) else None, size, members)
            new_axes: Axes = (axis if kept else None,)
            used += 1
        else:
            parts = items[used : (used := used + (1 if axis is None else axis.arity))]
            if used > len(items) or any(part.kind == "slice" for part in parts):
                raise Fault(f"{name} is over a set of tuples, and needs each part of one, as in {name}[i, j]")
            indices = [
                as_constant(interpreter.value(part, members), "an index")
                if axis is None
                else interpreter.labels_in(axis, at, part, members)
                for at, part in enumerate(parts)
            ]
            given += indices
            if sum(bool(index.axes) for index in given) > 1 or (
                len(parts) > 1 and any(index.axes for index in indices)
            ):
                raise Fault("only one index can be a vector; use a loop")
            place, new_axes = find(axis, size, [codes(index) for index in indices]), indices[0].axes
            if missing is None and (place < 0).any():
                missing = place, indices, axis, size
        require_room(max(len(flat), len(place)) * flat[0].size * place[0].size, "entries")
        flat = flat.reshape(flat.shape + (1,) * len(new_axes))
        flat, axes = flat * size + aligned(place, flat.ndim), axes + new_axes
    if used < len(items):
        raise Fault(
            f"{name} is {describe(array)}, and cannot take {len(items)} {'indices' if items[1:] else 'index'}"
        )
    if missing:
        raise _not_there(interpreter.labels, name, given, *missing)
    return flat, axes


def find(axis: IndexSet | None, size: int, columns: list[np.ndarray]) -> np.ndarray:
    """The positions on an axis that these codes stand for, or -1."""
    if axis is None:
        return np.where((columns[0] >= 0) & (columns[0] < size), columns[0], -1)
    return axis.positions(np.broadcast_arrays(*columns) if columns[1:] else columns)


def why_missing(labels: Labels, axis: IndexSet | None, size: int, member: list[int]) -> str:
    """Why a label or a position is not on an axis."""
    if NO_LABEL in member:
        return "an index must be a whole number or a label"
    text = ",".join(map(labels.text, member))
    if axis is None:
        return f"positions run from 0 to {size - 1}" + (
            "; this axis has no labels" if member[0] >= TEXT else ""
        )
    if max(member) < TEXT:
        return f"{text} is not in {axis.name}"
    known = [labels.joined(axis.columns, row) for row in range(min(len(axis), 10_000))]
    return f"{text!r} is not in {axis.name}{suggestion(text, known)}"


def _not_there(
    labels: Labels,
    name: str,
    given: list[Constant],
    place: np.ndarray,
    indices: list[Constant],
    axis: IndexSet | None,
    size: int,
) -> Fault:
    entry = np.unravel_index(np.argmax(place < 0), place.shape)

    def at_fault(index: Constant) -> Constant:
        data = (
            np.broadcast_to(index.data, place.shape)[entry]
            if index in indices
            else index.data[min(int(entry[0]), len(index.data) - 1)]
        )
        return Constant(np.ravel(data)[:1])

    def shown(index: Constant) -> str:
        return labels.text(int(index.data[0])) if index.has_text else f"{index.data[0]:.15g}"

    member = [int(codes(at_fault(index))[0]) for index in indices]
    cause = why_missing(labels, axis, size, member)
    if len(place) > 1 and "?" not in cause:
        cause += "; guard the loop with an `if`, as in `if t > 1`"
    spelt = ",".join(shown(at_fault(index)) for index in given if index.data.size)
    return Fault(f"there is no {name}[{spelt}]: {cause}", int(entry[0]))


def _slice(
    interpreter: "Interpreter", node: Node | None, size: int, members: "Members"
) -> tuple[np.ndarray, bool]:
    """The positions of a slice, by NumPy's rules, and whether they are the whole axis as it stands."""
    ends = [
        None if part.kind == "absent" else whole_numbers(interpreter.value(part, members), "a slice")
        for part in (node.children if node else ())
    ]
    if all(end is None for end in ends):
        return np.arange(size)[None], True
    step = 1 if ends[2] is None else uniform(ends[2])
    if step == 0:
        raise Fault("the step of a slice cannot be 0")
    least, most = (0, size) if step > 0 else (-1, size - 1)
    first, last = (
        np.array([default]) if end is None else np.clip(np.where(end < 0, end + size, end), least, most)
        for end, default in zip(ends[:2], (least, most) if step > 0 else (most, least), strict=True)
    )
    length = uniform(np.maximum(-((first - last) // step), 0))
    require_room(len(first) * length, "entries")
    return first[:, None] + step * np.arange(length), False
