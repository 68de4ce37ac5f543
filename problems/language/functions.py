"""The functions that an expression can call."""

import math
from typing import TYPE_CHECKING

import numpy as np

from copt.kernels.tape import operations as op
from copt.problems.language import matrices
from copt.problems.language.arithmetic import compute, negate, scale
from copt.problems.language.loops import OUTSIDE, Members, expand
from copt.problems.language.syntax import Fault, Node
from copt.problems.language.values import (
    Axes,
    Constant,
    Shape,
    Value,
    as_constant,
    describe,
    for_each,
    positions,
    scalar,
    scatter,
    uniform,
    whole_numbers,
)
from copt.problems.triplets import require_room

if TYPE_CHECKING:
    from copt.problems.language.expressions import Interpreter

_SMOOTH = {op.NAMES[code]: code for code in range(op.SQRT, op.ABS + 1)}
_SMOOTH |= {f"arc{name[1:]}": code for name, code in _SMOOTH.items() if name[:4] in ("asin", "acos", "atan")}
_LOGARITHMS = {"log10": np.log10, "log2": np.log2}
_ROUNDINGS = {"floor": np.floor, "ceil": np.ceil}
_ENTRYWISE = ("sum", "prod", "max", "min")  # of a family of arrays, these give an array
_REDUCTIONS = (*_ENTRYWISE, "norm1", "norm2", "sum_squares")
NAMES = (*_SMOOTH, *_LOGARITHMS, *_ROUNDINGS, *_REDUCTIONS, "atan2", "trace", "diag", "eye", "block", "len")
# Names that other languages use.
ADVICE = {
    "ln": "write log",
    "range": "write a range as 0..n-1, with both ends included",
    "norm": "write norm1 or norm2",
    "dot": "write a @ b",
    "pow": "write a^b",
    "square": "write a^2",
    "quad_form": "write x @ Q @ x",
    "maximum": "write max(a, b)",
    "minimum": "write min(a, b)",
}


def call(interpreter: "Interpreter", node: Node, members: Members) -> Value:
    name, arguments, apply = node.value, node.children, interpreter.recorder.apply
    if name in ("max", "min") and len(arguments) > 1 and arguments[1].kind != "axis":
        sign = negate if name == "min" else lambda value: value
        result, *others = (sign(interpreter.value(argument, members)) for argument in arguments)
        for other in others:
            result = apply(op.MAX, result, other)
        return sign(result)
    if name in _REDUCTIONS:
        return reduce(interpreter, name, arguments, members)
    if len(arguments) != (2 if name == "atan2" else 1):
        raise Fault(
            f"{name} takes {'two arguments' if name == 'atan2' else 'one argument'}, not {len(arguments)}"
        )
    if name == "atan2":
        return apply(op.ATAN2, *(interpreter.value(argument, members) for argument in arguments))
    if name == "block":
        return _block(interpreter, arguments[0], members)
    if name == "len" and interpreter.is_set(arguments[0]):
        return scalar(len(interpreter.index_set(arguments[0])))
    value = interpreter.value(arguments[0], members)
    if name in _SMOOTH:
        return apply(_SMOOTH[name], value)
    if name in _LOGARITHMS and not isinstance(value, Constant):
        return scale(apply(op.LOG, value), scalar(_LOGARITHMS[name](np.e)))
    if name in _LOGARITHMS or name in _ROUNDINGS:
        return compute((_LOGARITHMS | _ROUNDINGS)[name], as_constant(value, f"the argument of {name}"))
    if name == "eye":
        size = uniform(whole_numbers(value, "the size of eye"))
        require_room(size, "entries")
        return matrices.diag(Constant(np.ones((1, max(size, 0))), (None,)))
    if name == "diag":
        return matrices.diag(value)
    if name == "trace":
        return scatter(*_meeting(matrices.diagonal(value), None))
    if not value.axes:
        raise Fault("len takes a set or an array, not a scalar")
    return scalar(value.shape[1])


def reduce(interpreter: "Interpreter", name: str, arguments: tuple[Node, ...], members: Members) -> Value:
    """A reduction of an array, of an array along an axis, or of a family."""
    if not arguments or len(arguments) > 2 or (arguments[1:] and arguments[1].kind != "axis"):
        raise Fault(f"{name} takes one array or one loop, as in {name}(x[i] for i in I)")
    source = arguments[0]
    if source.kind == "list" and not arguments[1:] and [item.kind for item in source.children] == ["family"]:
        source = source.children[0]
    if source.kind == "family":
        if members.count > 1 and not source.names() & members.bindings.keys():
            interpreter.check_names(source, members.bindings)
            members = OUTSIDE
        value, target, shape, axes = _family(interpreter, source, members, whole=name not in _ENTRYWISE)
    else:
        value, axis = interpreter.value(source, members), None
        if arguments[1:]:
            axis = uniform(whole_numbers(interpreter.value(arguments[1].children[0], members), "an axis"))
        elif "norm" in name and sum(size > 1 for size in value.shape[1:]) > 1:
            entrywise = "sum(abs(X))" if name == "norm1" else "sqrt(sum_squares(X))"
            raise Fault(f"a norm takes a vector, not {describe(value)}; for all entries write {entrywise}")
        value, target, shape, axes = _meeting(value, axis)
    recorder = interpreter.recorder
    if name == "min":
        return negate(recorder.fold(op.MAX, negate(value), target, shape, axes))
    if name in ("max", "prod"):
        return recorder.fold(op.MAX if name == "max" else op.MULTIPLY, value, target, shape, axes)
    if name != "sum":
        value = (
            recorder.apply(op.ABS, value) if name == "norm1" else recorder.apply(op.POWER, value, scalar(2))
        )
    total = scatter(value, target, shape, axes)
    return recorder.apply(op.SQRT, total) if name == "norm2" else total


def _meeting(value: Value, axis: int | None) -> tuple[Value, np.ndarray, Shape, Axes]:
    """The arguments of `scatter` that make the entries meet along one axis, or along all."""
    count = len(value.axes)
    if axis is not None and not -count <= axis < count:
        raise Fault(f"{describe(value)} has no axis {axis}")
    kept = [place for place in range(count) if axis is not None and place != axis % count]
    lengths = [size if place in kept else 1 for place, size in enumerate(value.shape[1:])]
    require_room(math.prod(value.shape), "entries")
    target = np.broadcast_to(positions((value.shape[0], *lengths)), value.shape)
    return (
        value,
        target,
        (value.shape[0], *(lengths[at] for at in kept)),
        tuple(value.axes[at] for at in kept),
    )


def _family(
    interpreter: "Interpreter", node: Node, members: Members, whole: bool
) -> tuple[Value, np.ndarray, Shape, Axes]:
    """The arguments of `scatter` that make a family's members meet: entry by entry, or else `whole`."""
    loop = expand(interpreter, node, members)
    if not loop.members.count:
        return Constant(np.zeros(0)), loop.parent, (members.count,), ()
    value = for_each(interpreter.value(node.children[0], loop.members), loop.members.count)
    shape, axes = ((members.count,), ()) if whole else ((members.count, *value.shape[1:]), value.axes)
    target = positions((members.count, *(1 if whole else size for size in value.shape[1:])))[loop.parent]
    return value, np.broadcast_to(target, value.shape), shape, axes


def _block(interpreter: "Interpreter", node: Node, members: Members) -> Value:
    if node.kind != "list" or not node.children:
        raise Fault("block takes a list of rows, as in block([[A, B], [C, D]])")
    if all(row.kind == "list" for row in node.children):
        return matrices.block(
            [[interpreter.value(item, members) for item in row.children] for row in node.children]
        )
    return matrices.join([interpreter.value(item, members) for item in node.children])
