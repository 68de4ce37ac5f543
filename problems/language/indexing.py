"""Indices and slices. On an axis over a set an index is a label, and elsewhere a position from 0."""

from typing import TYPE_CHECKING, NamedTuple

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

_ONE_VECTOR = "only one index can be a vector, and no part of a tuple; use a loop"


class _Pick(NamedTuple):
    """What is picked from one axis."""

    axis: IndexSet | None
    size: int
    place: np.ndarray  # positions, or -1 for what is not there
    axes: Axes  # of `place`
    indices: list[Constant]  # none for a slice


def locate(
    interpreter: "Interpreter", array: Value, node: Node, members: "Members"
) -> tuple[np.ndarray, Axes]:
    """The flat positions in `array` that the indices of `node` pick, in the shape of the result, and its axes."""
    name = node.children[0].value if node.children[0].kind == "name" else "this"
    items = [part for child in node.children[1:] for part in parts_of(child, members)]
    count, picks = len(items), []
    for axis, size in dimensions(array):
        if not items or items[0].kind == "slice":
            place, is_whole = _slice(interpreter, items.pop(0) if items else None, size, members)
            picks.append(_Pick(axis, size, place, (axis if is_whole else None,), []))
        else:
            picks.append(_pick(interpreter, name, axis, size, items, members))
    if items:
        raise Fault(
            f"{name} is {describe(array)}, and cannot take {count} {'indices' if count > 1 else 'index'}"
        )
    if sum(bool(pick.indices and pick.axes) for pick in picks) > 1:
        raise Fault(_ONE_VECTOR)
    flat = np.arange(array.shape[0])
    for pick in picks:
        if (pick.place < 0).any():
            raise _not_there(interpreter.labels, name, picks, pick)
        require_room(max(len(flat), len(pick.place)) * flat[0].size * pick.place[0].size, "entries")
        flat = flat.reshape(flat.shape + (1,) * len(pick.axes))
        flat = flat * pick.size + aligned(pick.place, flat.ndim)
    return flat, tuple(axis for pick in picks for axis in pick.axes)


def _pick(
    interpreter: "Interpreter",
    name: str,
    axis: IndexSet | None,
    size: int,
    items: list[Node],
    members: "Members",
) -> _Pick:
    """Takes as many of `items` as the axis needs."""
    if axis is None:
        indices = [as_constant(interpreter.value(items.pop(0), members), "an index")]
    elif sum(item.kind != "slice" for item in items[: axis.arity]) < axis.arity:
        raise Fault(f"{name} is over a set of tuples, and needs each part of one, as in {name}[i, j]")
    else:
        indices = [interpreter.labels_in(axis, place, items.pop(0), members) for place in range(axis.arity)]
    if indices[1:] and any(index.axes for index in indices):
        raise Fault(_ONE_VECTOR)
    return _Pick(axis, size, find(axis, size, [codes(index) for index in indices]), indices[0].axes, indices)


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


def _not_there(labels: Labels, name: str, picks: list[_Pick], failed: _Pick) -> Fault:
    """Names the first member that a pick does not find, with the indices on the other axes."""
    entry = np.unravel_index(np.argmax(failed.place < 0), failed.place.shape)
    member = int(entry[0])

    def at_fault(pick: _Pick, index: Constant) -> Constant:
        row = index.data[min(member, len(index.data) - 1)]
        return Constant(np.ravel(row[entry[1:]] if pick is failed and index.axes else row)[:1])

    def shown(index: Constant) -> str:
        return (
            labels.text(int(index.data[0])) if index.has_text else "".join(f"{at:.15g}" for at in index.data)
        )

    cause = why_missing(
        labels, failed.axis, failed.size, [int(codes(at_fault(failed, i))[0]) for i in failed.indices]
    )
    if len(failed.place) > 1 and not cause.endswith("?"):
        cause += "; guard the loop with an `if`, as in `if t > 1`"
    parts = [",".join(shown(at_fault(pick, index)) for index in pick.indices) or ":" for pick in picks]
    return Fault(f"there is no {name}[{','.join(parts)}]: {cause}", member)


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
