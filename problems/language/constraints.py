"""The `subject_to:` of a problem file, as rows between limits."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from copt.problems.language.arithmetic import add, negate
from copt.problems.language.declarations import Declarations, split_head
from copt.problems.language.document import QUOTES, error_at, is_blank, is_list
from copt.problems.language.expressions import Interpreter
from copt.problems.language.keyed import Domain
from copt.problems.language.loops import OUTSIDE, Members, expand
from copt.problems.language.names import Block, MemberNames
from copt.problems.language.syntax import Fault, Node, parse_constraint
from copt.problems.language.values import (
    Affine,
    as_affine,
    as_constant,
    broadcast,
    common_shape,
    first_member,
    numbers,
)
from copt.problems.triplets import Triplets


class Constraints(NamedTuple):
    names: MemberNames
    entries: list[Triplets]
    lower: np.ndarray
    upper: np.ndarray


class _Rows(NamedTuple):
    body: Affine  # its offset is already in the limits
    lower: np.ndarray
    upper: np.ndarray

    def block(self, name: str) -> Block:
        return Domain(self.body.axes, self.body.shape[1:]).block(name)


def read_constraints(scope: Declarations, section: Any) -> Constraints:
    names, texts, nodes = [], [], []
    for key, text in _named(section).items():
        with scope.reading(text, f"constraint {key}"):
            nodes.append(_parsed(key, text))
        names.append(split_head(key)[0] if nodes[-1].kind == "family" else str(key))
        texts.append(text)

    # Each piece is the rows of one constraint, or of several alike.
    pieces: list[tuple[list[int], _Rows]] = []
    blocks = [Block(name, [[np.zeros(0, np.int64)]]) for name in names]
    single = [place for place, node in enumerate(nodes) if node.kind != "family"]
    one_by_one = [place for place, node in enumerate(nodes) if node.kind == "family"]
    interpreter = scope.interpreter
    for group, rows in interpreter.alike(
        [nodes[place] for place in single],
        OUTSIDE,
        lambda node, members: _relation(interpreter, node, members),
    ):
        places = [single[place] for place in group]
        if rows is None:
            one_by_one += places
            continue
        pieces.append((places, rows))
        factors = rows.block("").factors
        for place in places:
            blocks[place] = Block(names[place], factors)
    for place in sorted(one_by_one):
        with scope.reading(texts[place], f"constraint {names[place]}"):
            node, members, keys = nodes[place], OUTSIDE, []
            if node.kind == "family":
                loop = expand(interpreter, node, OUTSIDE)
                node, members, keys = node.children[0], loop.members, [loop.members.columns(loop.names)]
            if members.count:
                pieces.append(([place], rows := _relation(interpreter, node, members)))
                blocks[place] = Block(names[place], [*keys, *rows.block("").factors])
    _require_distinct(names, texts)
    return _in_file_order(pieces, blocks, MemberNames(blocks, scope.labels))


def _named(section: Any) -> Mapping[Any, Any]:
    if is_blank(section):
        return {}
    if isinstance(section, Mapping):
        return section
    named: dict[Any, Any] = {}
    for number, item in enumerate(section if is_list(section) else [section], 1):
        for key, text in item.items() if isinstance(item, Mapping) else [(f"c{number}", item)]:
            if key in named:
                raise error_at(text, f"two constraints are named {key}; give each its own name")
            if isinstance(item, Mapping) and str(key).count("[") != str(key).count("]"):
                raise error_at(key, f"this is not a constraint's name; {QUOTES}")
            named[key] = text
    return named


def _parsed(key: Any, text: Any) -> Node:
    if not isinstance(text, str) or is_blank(text):
        raise Fault(f"a constraint such as `x + y <= 1` is needed, one for each name; {QUOTES}")
    node, indices = parse_constraint(text), split_head(key)[1]
    loops = [name for clause in node.children[1:] if clause.kind == "for" for name in clause.value]
    if loops and indices not in (None, loops):
        raise Fault(f"the name of a family needs no indices; they are those of its loops: {', '.join(loops)}")
    return node


def _require_distinct(names: list[str], texts: list[Any]) -> None:
    first: dict[str, int] = {}
    for place, name in enumerate(names):
        if first.setdefault(name, place) != place:
            raise error_at(texts[place], f"two constraints are named {name}; give each its own name")


def _relation(interpreter: Interpreter, node: Node, members: Members) -> _Rows:
    with interpreter.blaming(node, members):
        sides = [interpreter.value(side, members) for side in node.children]
        shape, axes = common_shape(sides)
        shape = (members.count, *shape[1:])
        if len(sides) == 3:
            body = broadcast(as_affine(sides[1]), shape, axes)
            ends = sides[::2] if node.value[0] == "<=" else sides[::-2]
            role = "each limit of a two-sided constraint"
            lower, upper = (
                numbers(broadcast(as_constant(end, role), shape, axes)) - body.offset for end in ends
            )
        else:
            body = broadcast(as_affine(add([sides[0], negate(sides[1])])), shape, axes)
            lower = np.full(shape, -np.inf) if node.value == ("<=",) else 0.0 - body.offset
            upper = np.full(shape, np.inf) if node.value == (">=",) else 0.0 - body.offset
        if (wrong := ~((lower < np.inf) & (upper > -np.inf))).any():
            raise Fault("no number can meet this infinite limit", first_member(wrong))
        return _Rows(body, lower, upper)


def _in_file_order(
    pieces: list[tuple[list[int], _Rows]], blocks: list[Block], names: MemberNames
) -> Constraints:
    sizes = np.array([block.size for block in blocks], np.int64)
    first = np.cumsum(sizes) - sizes
    lower, upper, parts = np.empty(len(names)), np.empty(len(names)), []
    for places, rows in pieces:
        row = (first[places][:, None] + np.arange(sizes[places[0]])).ravel()
        lower[row], upper[row] = rows.lower.ravel(), rows.upper.ravel()
        parts.append(rows.body.entries._replace(row=row[rows.body.entries.row]))
    return Constraints(names, parts, lower, upper)
