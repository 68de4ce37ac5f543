"""Loops, as tables with a row for each member. Filters that match labels run as joins."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from copt.problems.errors import InputError
from copt.problems.language.conditions import comparable, constant_set, parts_of, truth
from copt.problems.language.sets import NO_LABEL, Groups, IndexSet, Labels, distinct_set, range_set
from copt.problems.language.syntax import Fault, Node
from copt.problems.language.values import Constant, Value, codes, of_members, whole_numbers
from copt.problems.triplets import require_room, runs

if TYPE_CHECKING:
    from copt.problems.language.expressions import Interpreter

MAX_TESTED = 1_000_000_000  # combinations on which a filter that is no join may be tried
_BATCH = 1_000_000
Pairs = tuple[np.ndarray, np.ndarray]  # members of the loops so far, and rows of the next loop's set


class Members:
    """The members of the enclosing loops. A name stands for one value, or for several if it is a tuple."""

    def __init__(self, count: int, bindings: dict[str, list[Value]]) -> None:
        self.count = count
        self.bindings = bindings

    def select(self, rows: np.ndarray) -> "Members":
        bound = self.bindings.items()
        return Members(len(rows), {name: [of_members(part, rows) for part in parts] for name, parts in bound})

    def beside(self, other: "Members") -> "Members":
        return Members(self.count, self.bindings | other.bindings)

    def columns(self, names: Sequence[str]) -> list[np.ndarray]:
        return [part.data for name in names for part in self.bindings[name] if isinstance(part, Constant)]

    def describe(self, member: int, labels: Labels) -> str:
        names = filter(str.isidentifier, self.bindings)
        return ", ".join(f"{name} = {labels.joined(self.columns([name]), member)}" for name in names)


OUTSIDE = Members(1, {})  # outside every loop


class Loop(NamedTuple):
    members: Members
    parent: np.ndarray  # the enclosing member that each belongs to
    # The names of each `for`, and its set if that is the same for all enclosing members.
    clauses: list[tuple[tuple[str, ...], IndexSet | None]]

    @property
    def names(self) -> list[str]:
        return [name for names, _ in self.clauses for name in names]


def expand(interpreter: "Interpreter", family: Node, outer: Members) -> Loop:
    """The members of a family, in the order of its loops."""
    interpreter.check_names(family, set(outer.bindings))
    clauses = family.children[1:]
    try:
        return _expand(interpreter, clauses, outer, planned=True)
    except Fault as fault:
        # The plan tests conditions early, and so perhaps on members that another condition guards them from.
        try:
            return _expand(interpreter, clauses, outer, planned=False)
        except InputError as error:
            raise error if isinstance(error, Fault) else fault from None


def _expand(interpreter: "Interpreter", clauses: Sequence[Node], outer: Members, planned: bool) -> Loop:
    loop = Loop(outer, np.arange(outer.count), [])
    fors = [clause for clause in clauses if clause.kind == "for"]
    tests = [test for clause in clauses if clause.kind == "if" for test in _conjuncts(clause.children[0])]
    for place, clause in enumerate(fors):
        later = fors[place + 1 :]
        unbound = {name for other in later for name in other.value}
        end = later[0].start if later else np.inf
        ready = [test for test in tests if test.start < end or (planned and not test.names() & unbound)]
        tests = [test for test in tests if test not in ready]
        members, parent, domain = _extend(interpreter, clause, ready, loop.members, planned)
        loop = Loop(members, loop.parent[parent], [*loop.clauses, (clause.value, domain)])
    return loop


def _conjuncts(test: Node) -> list[Node]:
    return [part for child in test.children for part in _conjuncts(child)] if test.kind == "and" else [test]


def _extend(
    interpreter: "Interpreter", clause: Node, tests: list[Node], outer: Members, planned: bool
) -> tuple[Members, np.ndarray, IndexSet | None]:
    """One more `for` and its conditions: the members, their parents, and the set."""
    source, domain = clause.children[0], None
    if not outer.count:
        nothing = np.zeros(0, np.int64)
        return outer.beside(Members(0, {name: [Constant(nothing)] for name in clause.value})), nothing, None
    if source.kind == "range" and source.names() & outer.bindings.keys():
        first, last = (np.broadcast_to(end, outer.count) for end in range_ends(interpreter, source, outer))
        parent, numbers = runs(first, np.maximum(last - first + 1, 0), "loop members")
        table, rows = _table(clause, IndexSet("this range", [numbers])), np.arange(len(parent))
    else:
        domain = constant_set(interpreter, source, outer)
        table = _table(clause, domain)
        if planned:
            own = [test for test in tests if not test.names() & outer.bindings.keys()]
            tests = [test for test in tests if test not in own]
            table = _filtered(interpreter, own, table)[0]
        pairs = _join(interpreter, tests, outer, table) if planned and table.count else None
        parent, rows = pairs or _product(interpreter, tests, outer, table)
        tests = tests if pairs else []
    members, kept = _filtered(interpreter, tests, outer.select(parent).beside(table.select(rows)))
    return members, parent[kept] if tests else parent, domain


def range_ends(interpreter: "Interpreter", node: Node, members: Members) -> list[np.ndarray]:
    with interpreter.blaming(node, members):
        return [whole_numbers(interpreter.value(end, members), "the end of a range") for end in node.children]


def set_of(interpreter: "Interpreter", node: Node) -> IndexSet:
    """The set that a range, a list or a family gives."""
    if node.kind == "range":
        return range_set(*(int(end[0]) for end in range_ends(interpreter, node, OUTSIDE)))
    if node.kind == "family":
        items, members = node.children[:1], expand(interpreter, node, OUTSIDE).members
    else:
        items, members = node.children, OUTSIDE

    def column(part: Node) -> np.ndarray:
        if not members.count:
            return np.zeros(0, np.int64)
        value = interpreter.labels_of(part, members)
        if value.axes or (codes(value) == NO_LABEL).any():
            raise Fault("a member of a set must be one label or whole number", node=part)
        return np.broadcast_to(codes(value), members.count)

    rows = [[column(part) for part in parts_of(item, members)] for item in items]
    if len(set(map(len, rows))) > 1:
        raise Fault("the members of a set must be all labels, or all tuples of one length", node=node)
    columns = [np.concatenate(parts) for parts in zip(*rows, strict=True)] or [np.zeros(0, np.int64)]
    return distinct_set("this list", columns)


def _table(clause: Node, domain: IndexSet) -> Members:
    names = clause.value
    parts: list[Value] = [Constant(column) for column in domain.columns]
    if len(names) == 1:
        return Members(len(domain), {names[0]: parts})
    if len(names) != domain.arity and len(domain):
        kind = f"tuples of {domain.arity}" if domain.arity > 1 else "single labels"
        raise Fault(f"{len(names)} names are given, but the members of {domain.name} are {kind}", node=clause)
    return Members(len(domain), {name: [parts[place % len(parts)]] for place, name in enumerate(names)})


def _filtered(interpreter: "Interpreter", tests: list[Node], members: Members) -> tuple[Members, np.ndarray]:
    kept = np.arange(members.count)
    for test in tests:
        if members.count:
            passed = np.flatnonzero(truth(interpreter, test, members))
            members, kept = members.select(passed), kept[passed]
    return members, kept


def _product(interpreter: "Interpreter", tests: list[Node], outer: Members, table: Members) -> Pairs:
    """Every combination that passes the tests. They are tried in batches, to bound the memory."""
    total = outer.count * table.count
    if not (tests and total):
        require_room(total, "loop members")
        return np.repeat(np.arange(outer.count), table.count), np.tile(np.arange(table.count), outer.count)
    if total > MAX_TESTED:
        cause = f"this condition would be tried on {total:.3g} combinations, and the limit is {MAX_TESTED:,}"
        raise InputError(f"{cause}; match the members with ==, or loop over a set of tuples")
    found = []
    for start in range(0, total, _BATCH):
        parent, rows = np.divmod(np.arange(start, min(start + _BATCH, total)), table.count)
        found.append(
            start + _filtered(interpreter, tests, outer.select(parent).beside(table.select(rows)))[1]
        )
        require_room(sum(map(len, found)), "loop members")
    return np.divmod(np.concatenate(found), table.count)


def _join(interpreter: "Interpreter", tests: list[Node], outer: Members, table: Members) -> Pairs | None:
    """Some combinations, in order, among which are all that pass the tests; None if no test narrows them."""
    keys = [key for test in tests for key in _keys(interpreter, test, outer, table)]
    if keys:
        return Groups([theirs for _, theirs in keys]).join([ours for ours, _ in keys])
    for test in tests:
        if test.kind == "or":
            options = [_join(interpreter, _conjuncts(option), outer, table) for option in test.children]
        elif test.kind == "compare" and test.value == ("in",) and test.children[1].kind == "name":
            options = [_join_through(interpreter, test, outer, table)]
        else:
            continue
        if all(options):
            union = np.sort(np.concatenate([pairs[0] * table.count + pairs[1] for pairs in options if pairs]))
            return np.divmod(union[np.diff(union, prepend=-1) > 0], table.count)
    return None


def _keys(interpreter: "Interpreter", test: Node, outer: Members, table: Members) -> list[Pairs]:
    """For a test `outer expression == table expression`, the codes on each side."""
    if test.kind != "compare" or test.value != ("==",):
        return []
    for ours, theirs in (test.children, test.children[::-1]):
        if not ours.names() & table.bindings.keys() and not theirs.names() & outer.bindings.keys():
            return [
                (
                    np.broadcast_to(a, outer.count).astype(np.int64),
                    np.broadcast_to(b, table.count).astype(np.int64),
                )
                for a, b in comparable(interpreter, ours, outer, theirs, table)
                if a.dtype == np.int64 or max(np.abs(a).max(), np.abs(b).max()) < 2**53
            ]
    return []


def _join_through(interpreter: "Interpreter", test: Node, outer: Members, table: Members) -> Pairs | None:
    """For a test `(i, j) in E`: joins the outer members to E, and E to the table."""
    parts = test.children[0].children if test.children[0].kind == "tuple" else ()
    link = constant_set(interpreter, test.children[1], outer)
    ours = [place for place, part in enumerate(parts) if not part.names() & table.bindings.keys()]
    theirs = [place for place in range(len(parts)) if place not in ours]
    mixed = any(parts[place].names() & outer.bindings.keys() for place in theirs)
    if len(parts) != link.arity or not ours or not theirs or mixed:
        return None

    def keys(places: list[int], members: Members) -> list[np.ndarray]:
        labels = (interpreter.labels_in(link, place, parts[place], members) for place in places)
        return [np.broadcast_to(codes(value), members.count) for value in labels]

    parent, links = Groups([link.columns[place] for place in ours]).join(keys(ours, outer))
    matched, rows = Groups(keys(theirs, table)).join([link.columns[place][links] for place in theirs])
    return parent[matched], rows
