"""Generated models write out thousands of like terms. Those of one shape are evaluated as one family."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from copt.problems.language.loops import Members
from copt.problems.language.sets import PLAIN_INTEGER
from copt.problems.language.syntax import Fault, Node
from copt.problems.language.values import Constant, Value, unknowns

T = TypeVar("T")
MANY = 16  # fewer expressions than this are not worth grouping
_SMALLEST_GROUP = 3


def evaluate_alike(
    nodes: Sequence[Node],
    members: Members,
    columns: Mapping[str, int],
    label_code: Callable[[str], int],
    evaluate: Callable[[Node, Members], T],
) -> Iterator[tuple[list[int], T | None]]:
    """Groups of nodes, each with its value, which has a member for each node.

    Nodes are alike if they differ only in numbers, labels and the scalar variables in `columns`. Those that are
    left over come with None, and so does a group at fault, so that the caller finds the one to blame.
    """
    groups: dict[Hashable, tuple[list[int], list[Node]]] = {}
    for place, node in enumerate(nodes):
        leaves: list[Node] = []
        places, all_leaves = groups.setdefault(_shape(node, columns, leaves, False), ([], []))
        places.append(place)
        all_leaves += leaves
    left_over = []
    for places, leaves in groups.values():
        if len(places) >= _SMALLEST_GROUP:
            width = len(leaves) // len(places)
            slots = {leaf: f"#{len(members.bindings) + slot}" for slot, leaf in enumerate(leaves[:width])}
            bound = {
                name: [_gathered(leaves[slot::width], columns, label_code)]
                for slot, name in enumerate(slots.values())
            }
            family = members.select(np.zeros(len(places), np.int64)).beside(Members(len(places), bound))
            try:
                yield places, evaluate(_template(nodes[places[0]], slots), family)
                continue
            except Fault:
                pass
        left_over += places
    yield sorted(left_over), None


def _shape(node: Node, columns: Mapping[str, int], leaves: list[Node], as_typed: bool) -> Any:
    """What like nodes have in common. Where a number may be a label (007), only a plain one may differ."""
    kind = node.kind
    if node.children:
        as_typed = as_typed or kind in ("index", "compare", "for")
        return kind, node.value, *[_shape(child, columns, leaves, as_typed) for child in node.children]
    is_plain_number = kind == "number" and (not as_typed or PLAIN_INTEGER.fullmatch(node.value))
    if is_plain_number or kind == "label" or (kind == "name" and node.value in columns):
        leaves.append(node)
        return kind
    return kind, node.value


def _gathered(leaves: list[Node], columns: Mapping[str, int], label_code: Callable[[str], int]) -> Value:
    if leaves[0].kind == "name":
        return unknowns(np.array([columns[leaf.value] for leaf in leaves]))
    if leaves[0].kind == "label":
        return Constant(np.array([label_code(leaf.value) for leaf in leaves], np.int64))
    return Constant(np.array([float(leaf.value) for leaf in leaves]))


def _template(node: Node, slots: Mapping[Node, str]) -> Node:
    if node in slots:
        return Node("name", slots[node], (), node.start, node.end)
    children = tuple([_template(child, slots) for child in node.children])
    return Node(node.kind, node.value, children, node.start, node.end)
