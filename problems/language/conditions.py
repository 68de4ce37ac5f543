"""Conditions: comparisons of constants and labels, `in`, `and`, `or` and `not`."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from copt.problems.language.sets import TEXT, IndexSet
from copt.problems.language.syntax import Fault, Node
from copt.problems.language.values import Constant, Value, as_constant, codes, describe, numbers

if TYPE_CHECKING:
    from copt.problems.language.expressions import Interpreter
    from copt.problems.language.loops import Members

_ORDERS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def truth(interpreter: "Interpreter", node: Node, members: "Members") -> np.ndarray:
    """Whether the condition holds, for each member. A number counts as true unless it is 0."""
    with interpreter.blaming(node, members):
        value = _single(interpreter.value(node, members))
        return np.broadcast_to(value.data if value.data.dtype == bool else numbers(value) != 0, members.count)


def connect(interpreter: "Interpreter", node: Node, members: "Members") -> Constant:
    """`and`, `or` and `not`. An operand is evaluated only for the members that are still undecided."""
    holds = truth(interpreter, node.children[0], members).copy()
    for operand in node.children[1:]:
        undecided = np.flatnonzero(holds == (node.kind == "and"))
        if len(undecided):
            holds[undecided] = truth(interpreter, operand, members.select(undecided))
    return Constant(~holds if node.kind == "not" else holds)


def compare(interpreter: "Interpreter", node: Node, members: "Members") -> Constant:
    holds = np.ones(1, bool)
    for operator, (left, right) in zip(node.value, pairwise(node.children), strict=True):
        if operator in _ORDERS:
            holds = holds & _ORDERS[operator](*_ordered(interpreter, left, right, members))
        else:
            test = _equal if operator in ("==", "!=") else _is_in
            holds = holds & (test(interpreter, left, right, members) == (operator in ("==", "in")))
    return Constant(holds)


def parts_of(node: Node, members: "Members") -> list[Node]:
    """The single labels that a tuple stands for, whether it is written out or named by a loop."""
    if node.kind == "tuple":
        return [part for child in node.children for part in parts_of(child, members)]
    if node.kind == "name" and len(bound := members.bindings.get(node.value, ())) > 1:
        return [Node("part", (node.value, place), (), node.start, node.end) for place in range(len(bound))]
    return [node]


def comparable(
    interpreter: "Interpreter", left: Node, ours: "Members", right: Node, theirs: "Members"
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The two sides, part by part: as codes if either holds text, else as numbers."""
    lefts, rights = parts_of(left, ours), parts_of(right, theirs)
    if len(lefts) != len(rights):
        raise Fault(f"{len(lefts)} labels are compared with {len(rights)}")
    pairs = []
    for first, second in zip(lefts, rights, strict=True):
        a, b = _single(interpreter.value(first, ours)), _single(interpreter.value(second, theirs))
        if a.has_text or b.has_text:
            for node, other in ((first, b), (second, a)):
                if node.kind == "number" and (other.data >= TEXT).all():  # 1 is not the label 01
                    interpreter.quoted[node.value] = None
                elif node.kind in ("sum", "product") and not node.names():
                    raise Fault("a number is compared with labels; for a label such as '9-17' use quotes")
            pairs.append(
                (codes(interpreter.labels_of(first, ours)), codes(interpreter.labels_of(second, theirs)))
            )
        else:
            pairs.append((a.data, b.data) if a.data.dtype == b.data.dtype else (numbers(a), numbers(b)))
    return pairs


def constant_set(interpreter: "Interpreter", node: Node, members: "Members") -> IndexSet:
    if node.names() & members.bindings.keys():
        raise Fault(
            "a set cannot depend on a loop; filter one with `if`, as in `for (k, j) in E if k == i`",
            node=node,
        )
    return interpreter.index_set(node)


def _single(value: Value) -> Constant:
    if value.axes and isinstance(value, Constant):
        raise Fault(f"a condition takes single values, not {describe(value)}; index it")
    return as_constant(value, "a condition")


def _equal(interpreter: "Interpreter", left: Node, right: Node, members: "Members") -> np.ndarray:
    equal = np.ones(1, bool)
    for a, b in comparable(interpreter, left, members, right, members):
        equal = equal & (a == b)
    return equal


def _is_in(interpreter: "Interpreter", item: Node, source: Node, members: "Members") -> np.ndarray:
    if source.kind in ("list", "tuple", "label") and all(child.kind != "family" for child in source.children):
        found = np.zeros(1, bool)
        for option in [source] if source.kind == "label" else source.children:
            found = found | _equal(interpreter, item, option, members)
        return found
    if source.kind == "range":
        first, last, value = (_single(interpreter.value(part, members)) for part in (*source.children, item))
        return (numbers(first) <= codes(value)) & (codes(value) <= numbers(last))
    domain, parts = constant_set(interpreter, source, members), parts_of(item, members)
    if not len(domain):
        return np.zeros(1, bool)
    if len(parts) != domain.arity:
        raise Fault(f"each member of {domain.name} has {domain.arity} parts, but this has {len(parts)}")
    labels = [
        _single(interpreter.labels_in(domain, place, part, members)) for place, part in enumerate(parts)
    ]
    return domain.positions(np.broadcast_arrays(*map(codes, labels))) >= 0


def _ordered(interpreter: "Interpreter", left: Node, right: Node, members: "Members") -> list[np.ndarray]:
    """Numbers that compare as the two sides do. Text is ordered as in the first set that holds all of it."""
    sides = [_single(interpreter.value(side, members)) for side in (left, right)]
    if not any(side.has_text for side in sides):
        return [numbers(side) for side in sides]
    for domain in interpreter.scope.known_sets():
        if domain.arity == 1 and all(side.data.dtype == np.int64 for side in sides):
            places = [domain.positions([side.data]) for side in sides]
            if all((place >= 0).all() for place in places):
                return places
    if all((codes(side) >= TEXT).all() for side in sides):
        rank = np.argsort(np.argsort(np.array(interpreter.labels.texts, object)))
        return [rank[side.data - TEXT] for side in sides]
    return [numbers(side) for side in sides]
