"""The meaning of expressions: each is evaluated once, with arrays, for all the members of its loops."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeVar

import numpy as np

from copt.kernels.tape import operations as op
from copt.problems.errors import suggestion
from copt.problems.language import alike, conditions, functions, loops, matrices
from copt.problems.language.arithmetic import Recorder, add, compute, negate, scale
from copt.problems.language.indexing import locate
from copt.problems.language.loops import Members
from copt.problems.language.sets import TEXT, IndexSet, Labels
from copt.problems.language.syntax import Fault, Node
from copt.problems.language.values import (
    Constant,
    Uneven,
    Value,
    as_constant,
    for_each,
    merge,
    positions,
    scalar,
    scatter,
    split,
    uniform,
)

T = TypeVar("T")
CONSTANTS = {"pi": math.pi, "inf": math.inf, "true": 1.0, "false": 0.0, "True": 1.0, "False": 0.0}


class Scope(Protocol):
    """The names that a model declares."""

    kinds: dict[str, str]  # by name: "set", "parameter", "variable" or "definition"
    scalar_columns: dict[str, int]  # the number of each scalar variable

    def lookup(self, name: str) -> Value | IndexSet: ...

    def known_sets(self) -> list[IndexSet]: ...

    def is_label(self, text: str) -> bool: ...


class Interpreter:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.labels = Labels()
        self.recorder = Recorder()
        self.quoted: dict[str, None] = {}  # the labels that expressions spell out
        self._rules: Mapping[str, Callable[[Node, Members], Value]] = {
            "number": lambda node, _: scalar(float(node.value)),
            "label": lambda node, _: Constant(np.array([self._label_code(node.value)])),
            "name": self._name,
            "part": lambda node, members: members.bindings[node.value[0]][node.value[1]],
            "index": self._index,
            "negate": lambda node, members: negate(self.value(node.children[0], members)),
            "transpose": lambda node, members: matrices.transpose(self.value(node.children[0], members)),
            "sum": self._sum,
            "product": self._product,
            "power": self._power,
            "call": self._call,
            "list": self._list,
            "choice": self._choice,
            "compare": lambda node, members: conditions.compare(self, node, members),
            **dict.fromkeys(
                ["and", "or", "not"], lambda node, members: conditions.connect(self, node, members)
            ),
        }

    def value(self, node: Node, members: Members) -> Value:
        try:
            if node.kind not in self._rules:
                raise Fault(_MISPLACED[node.kind])
            return self._rules[node.kind](node, members)
        except Fault as fault:
            self._blame(fault, node, members)
            if not (
                isinstance(fault, Uneven) and fault.among is members and node.kind in ("call", "product")
            ):
                raise
            parts = [(group, self.value(node, members.select(group))) for group in split(fault.key)]
            if len({value.shape[1:] for _, value in parts}) > 1:
                raise
            return merge(parts, members.count)

    @contextmanager
    def blaming(self, node: Node, members: Members) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self._blame(fault, node, members)
            raise

    def _blame(self, fault: Fault, node: Node, members: Members) -> None:
        if fault.node is None:
            fault.node, fault.among = node, members
            if fault.member is not None and fault.member < members.count:
                fault.bindings = members.describe(fault.member, self.labels)

    def labels_of(self, node: Node, members: Members) -> Constant:
        """The value where a label is wanted. There 007 and 1.10 stand as typed, also from a parameter."""
        if node.kind == "number":
            return Constant(np.array([self.labels.code(node.value)]))
        if node.kind == "index":
            with self.blaming(node, members):
                array = self.labels_of(node.children[0], members)
                return array.take(*locate(self, array, node, members))
        value = as_constant(self.value(node, members), "an index or a label")
        return value.spelling() if value.spelling else value

    def labels_in(self, domain: IndexSet, place: int, node: Node, members: Members) -> Constant:
        """The value as a part of a member of `domain`."""
        if domain.has_text[place]:
            return self.labels_of(node, members)
        return as_constant(self.value(node, members), "an index")

    def is_set(self, node: Node) -> bool:
        return node.kind == "range" or (node.kind == "name" and self.scope.kinds.get(node.value) == "set")

    def index_set(self, node: Node) -> IndexSet:
        if node.kind == "list" and len(node.children) == 1 and node.children[0].kind in ("family", "range"):
            node = node.children[0]
        if node.kind in ("range", "list", "tuple", "family"):
            return loops.set_of(self, node)
        if node.kind != "name":
            raise Fault("a set is needed here: its name, a list, or a range such as 1..n", node=node)
        found = self.scope.lookup(node.value) if node.value in self.scope.kinds else None
        if isinstance(found, IndexSet):
            return found
        if found is None:
            sets = [name for name, kind in self.scope.kinds.items() if kind == "set"]
            raise Fault(f"unknown set {node.value!r}{suggestion(node.value, sets)}", node=node)
        cause = f"{node.value} is a {self.scope.kinds[node.value]}, not a set"
        raise Fault(cause + ("" if found.axes else f"; for a range write 1..{node.value}"), node=node)

    def check_names(self, node: Node, bound: Collection[str]) -> None:
        """Finds unknown and reused names, also in the parts that no member will reach."""
        if node.kind == "family":
            bound = set(bound)
            for clause in node.children[1:]:
                source = clause.children[0]
                if clause.kind == "for" and source.kind == "name" and source.value not in bound:
                    self.index_set(source)
                self.check_names(source, bound)
                for name in clause.value or ():
                    self._require_free(name, bound, clause)
                    bound.add(name)
            self.check_names(node.children[0], bound)
            return
        if node.kind == "name" and node.value not in bound:
            self._require_known(node, bound)
        elif node.kind == "call":
            self._require_function(node)
        for child in node.children:
            self.check_names(child, bound)

    def _require_free(self, name: str, bound: Collection[str], clause: Node) -> None:
        if name in bound:
            advice = f"to match it, write as in `for (k, j) in E if k == {name}`, and else use another name"
            raise Fault(f"{name} is already bound by a loop; {advice}", node=clause)
        if name in self.scope.kinds:
            raise Fault(
                f"{name} is already a {self.scope.kinds[name]}; give the loop another name", node=clause
            )

    def _require_known(self, node: Node, bound: Collection[str]) -> None:
        name = node.value
        if name in self.scope.kinds or name in CONSTANTS:
            return
        if self.scope.is_label(name):
            advice = f"; for the label write '{name}' in quotes"
        elif self.scope.kinds.get(name.upper()) == "set":
            advice = f"; bind it with `for {name} in {name.upper()}`"
        elif name in functions.NAMES:
            advice = f"; call the function with brackets, as in {name}(x)"
        else:
            advice = (
                "; write exp(x) for e^x"
                if name == "e"
                else suggestion(name, [*self.scope.kinds, *bound, "pi", "inf"])
            )
        raise Fault(f"unknown name {name!r}{advice or '; declare it, or bind it with `for`'}", node=node)

    def _require_function(self, node: Node) -> None:
        name = node.value
        if name in functions.NAMES:
            return
        if name in self.scope.kinds:
            raise Fault(
                f"{name} is not a function; index it as {name}[i], or multiply as {name}*(...)", node=node
            )
        advice = (
            f"; {functions.ADVICE[name]}" if name in functions.ADVICE else suggestion(name, functions.NAMES)
        )
        raise Fault(f"unknown function {name!r}{advice}", node=node)

    def alike(
        self, nodes: Sequence[Node], members: Members, evaluate: Callable[[Node, Members], T]
    ) -> Iterator[tuple[list[int], T | None]]:
        """See `evaluate_alike`."""
        if len(nodes) < alike.MANY or members.count > 1:
            return iter([(list(range(len(nodes))), None)])
        return alike.evaluate_alike(nodes, members, self.scope.scalar_columns, self._label_code, evaluate)

    def _label_code(self, text: str) -> int:
        code = self.labels.code(text)
        if code >= TEXT:
            self.quoted[text] = None
        return code

    def _name(self, node: Node, members: Members) -> Value:
        name = node.value
        if name in members.bindings:
            if len(members.bindings[name]) > 1:
                raise Fault(f"{name} is a tuple, not a number; name its parts, as in `for (i, j) in E`")
            return members.bindings[name][0]
        if name not in self.scope.kinds:
            self._require_known(node, members.bindings)
            return scalar(CONSTANTS[name])
        found = self.scope.lookup(name)
        if not isinstance(found, IndexSet):
            return found
        if found.arity > 1:
            raise Fault(f"{name} is a set of tuples; loop over it, as in `for (i, j) in {name}`")
        return Constant(found.columns[0][None], (found,))

    def _index(self, node: Node, members: Members) -> Value:
        if self.is_set(node.children[0]):
            raise Fault("a set cannot be indexed; loop over it, or give the label itself")
        array = self.value(node.children[0], members)
        return array.take(*locate(self, array, node, members))

    def _sum(self, node: Node, members: Members) -> Value:
        signs, terms = [1.0, *(1.0 if sign == "+" else -1.0 for sign in node.value)], []
        for places, together in self.alike(node.children, members, self.value):
            if together is None:
                for place in places:
                    term = self.value(node.children[place], members)
                    terms.append(term if signs[place] > 0 else negate(term))
            else:
                signed = scale(together, Constant(np.array([signs[place] for place in places])))
                shape = (1, *signed.shape[1:])
                terms.append(
                    scatter(signed, np.broadcast_to(positions(shape), signed.shape), shape, signed.axes)
                )
        return add(terms)

    def _product(self, node: Node, members: Members) -> Value:
        result = self.value(node.children[0], members)
        for operator, child in zip(node.value, node.children[1:], strict=True):
            factor = self.value(child, members)
            if operator == "@":
                result = matrices.matmul(self.recorder, result, factor)
            elif operator in ("*", "/"):
                result = self.recorder.apply(op.MULTIPLY if operator == "*" else op.DIVIDE, result, factor)
            else:
                operands = (as_constant(operand, f"each side of {operator}") for operand in (result, factor))
                result = compute(np.remainder if operator == "%" else np.floor_divide, *operands)
        return result

    def _power(self, node: Node, members: Members) -> Value:
        base, exponent = node.children[0], self.value(node.children[1], members)
        is_square = isinstance(exponent, Constant) and not exponent.axes and (exponent.data == 2).all()
        if is_square and base.kind == "call" and base.value == "norm2":  # smooth at 0, and perhaps quadratic
            return functions.reduce(self, "squared_norm2", base.children, members)
        return self.recorder.apply(op.POWER, self.value(base, members), exponent)

    def _call(self, node: Node, members: Members) -> Value:
        self._require_function(node)
        return functions.call(self, node, members)

    def _list(self, node: Node, members: Members) -> Value:
        if not node.children or node.children[0].kind != "family":
            return matrices.stack([self.value(item, members) for item in node.children])
        family = node.children[0]
        loop = loops.expand(self, family, members)
        length = uniform(np.bincount(loop.parent, minlength=members.count))
        if not length:
            return matrices.stack([])
        value = for_each(self.value(family.children[0], loop.members), loop.members.count)
        axis = loop.clauses[0][1] if len(family.children) == 2 else None
        return value.reshape((members.count, length, *value.shape[1:]), (axis, *value.axes))

    def _choice(self, node: Node, members: Members) -> Value:
        self.check_names(node, members.bindings)
        then, condition, otherwise = node.children
        holds = conditions.truth(self, condition, members)
        if holds.all() or not holds.any():
            return self.value(then if holds[0] else otherwise, members)
        groups = zip((np.flatnonzero(holds), np.flatnonzero(~holds)), (then, otherwise), strict=True)
        return merge(
            [(group, self.value(branch, members.select(group))) for group, branch in groups], members.count
        )


_MISPLACED = {
    "family": "a loop cannot stand here; put it inside sum(...), or at the end of a constraint",
    "tuple": "a tuple is not a number; write numbers with a decimal point, and vectors as [a, b]",
    "range": "a range is a set, not a number; a slice is written x[a:b]",
    "axis": "only a reduction such as sum takes an axis",
}
