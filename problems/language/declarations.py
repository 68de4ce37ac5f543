"""The names that a model declares. Each is computed when it is first needed, so their order is free."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from copt.problems.errors import InputError, suggestion
from copt.problems.language import parameters
from copt.problems.language.arithmetic import compacted
from copt.problems.language.document import QUOTES, Text, check_keys, error_at, is_blank, is_list, line_of
from copt.problems.language.expressions import Interpreter
from copt.problems.language.keyed import Domain
from copt.problems.language.loops import OUTSIDE, expand
from copt.problems.language.sets import Groups, IndexSet
from copt.problems.language.syntax import KEYWORDS, TOO_DEEP, Fault, Node, parse_expression
from copt.problems.language.tabular import Sheet
from copt.problems.language.values import Constant, Value, for_each, unknowns
from copt.problems.terms import Terms

_HEAD = re.compile(r"\s*([^\[\]\s]+)\s*\[([^\[\]]*)\]\s*")
_RANGE_LIKE = re.compile(r"\w+\s*\.\.\s*\w.*")


class Declaration(NamedTuple):
    key: Any  # as typed, with its line
    spec: Any


def split_head(key: Any) -> tuple[str, list[str] | None]:
    """The name and the indices of `drag[k]`, or a plain name and None."""
    head = _HEAD.fullmatch(str(key)) if "[" in str(key) else None
    return (head[1], [index.strip() for index in head[2].split(",")]) if head else (str(key), None)


class Declarations:
    def __init__(self, folder: Path) -> None:
        self.kinds: dict[str, str] = {}
        self.declared: dict[str, Declaration] = {}
        self.overrides: dict[str, list[Declaration]] = {}  # from --set, by name
        self.scalar_columns: dict[str, int] = {}
        self.interpreter = Interpreter(self)
        self.labels = self.interpreter.labels
        self.files: list[Path] = []
        self.messages: list[str] = []
        self._folder = folder
        self._values: dict[str, Value | IndexSet] = {}
        self._pending: list[str] = []
        self._is_searching = False
        self._sheets: dict[Path, Sheet] = {}

    def declare(self, kind: str, key: Any, spec: Any) -> None:
        name, indices = split_head(key)
        if indices is not None and kind != "definition":
            raise error_at(key, f"declare {name} without indices, and give its sets as `over:`")
        if not name.isidentifier() or name in KEYWORDS:
            advice = "it is a word of the language" if name in KEYWORDS else "use letters, digits and _"
            raise error_at(key, f"{name!r} cannot be the name of a {kind}: {advice}")
        if name in self.kinds:
            raise error_at(key, f"{name} is already a {self.kinds[name]}; give the {kind} another name")
        self.kinds[name], self.declared[name] = kind, Declaration(key, spec)

    def override(self, key: str, value: Any) -> None:
        name = split_head(key)[0]
        if self.kinds.get(name) not in ("set", "parameter"):
            known = [*self.names_of("parameter"), *self.names_of("set")]
            advice = suggestion(name, known) or f"; it has {', '.join(known[:20]) or 'none'}"
            raise InputError(f"cannot set {name!r}, which is no parameter or set of this problem{advice}")
        if self.kinds[name] == "set" and key != name:
            raise InputError(f"cannot set {key}: a set is replaced as a whole")
        self.overrides.setdefault(name, []).append(Declaration(key, value))

    def names_of(self, kind: str) -> list[str]:
        return [name for name, its_kind in self.kinds.items() if its_kind == kind]

    def provide(self, name: str, value: Value) -> None:
        self._values[name] = value

    def lookup(self, name: str) -> Value | IndexSet:
        if name in self._values:
            return self._values[name]
        if name in self.scalar_columns:
            return self._values.setdefault(name, unknowns(np.array([self.scalar_columns[name]])))
        kind, (key, spec) = self.kinds[name], self.declared[name]
        if kind == "variable":
            raise Fault(f"{name} is a variable, but this must be constant; use `define:` or a constraint")
        if name in self._pending:
            circle = " -> ".join([*self._pending[self._pending.index(name) :], name])
            raise Fault(
                f"{name} depends on itself ({circle}); for a recurrence use variables and constraints"
            )
        self._pending.append(name)
        try:
            with self.reading(key, f"{kind} {name}"):
                if kind == "set":
                    self._values[name] = self._set(
                        name, self.overrides.get(name, [self.declared[name]])[-1].spec
                    )
                elif kind == "parameter":
                    self._values[name] = parameters.parameter(self, name)
                else:
                    self._values[name] = self._definition(key, spec)
        finally:
            self._pending.pop()
        return self._values[name]

    def finish(self) -> Terms:
        """The nonlinear terms. All values are let go, as they take more memory than the model."""
        self._values.clear()
        self._sheets.clear()
        return self.interpreter.recorder.take_terms()

    def known_sets(self) -> list[IndexSet]:
        """The sets that do not wait for what is being computed."""
        if not self._is_searching:  # a set at fault asks again, for a suggestion
            self._is_searching = True
            for name in self.names_of("set"):
                with suppress(InputError):
                    self.lookup(name)
            self._is_searching = False
        return [
            found for name in self.names_of("set") if isinstance(found := self._values.get(name), IndexSet)
        ]

    def is_label(self, text: str) -> bool:
        return text in self.labels.in_data or (bool(self.known_sets()) and text in self.labels.in_data)

    @contextmanager
    def reading(self, text: Any, owner: str) -> Iterator[None]:
        """Gives an error its place: the line of `text`, its owner, and the part and the member at fault."""
        try:
            yield
        except RecursionError:
            raise error_at(text, f"in {owner}: {TOO_DEEP}") from None
        except Fault as fault:
            place, line = f"in {owner}", line_of(text)
            if fault.node is not None and (part := str(text)[fault.node.start : fault.node.end]):
                place += f", at `{' '.join((part if len(part) <= 60 else part[:57] + '...').split())}`"
                offset = fault.node.end - 1 if fault.node.kind == "fault" else fault.node.start
                line = text.line_at(offset) if isinstance(text, Text) else None
            place += f" with {fault.bindings}" if fault.bindings else ""
            raise _Placed(f"{place}: {fault.cause}", line=line) from None
        except InputError as error:
            if isinstance(error, _Placed) or error.file or error.line:
                raise
            raise _Placed(f"in {owner}: {error.cause}", line=line_of(text)) from None

    def parse(self, text: Any) -> Node:
        if not isinstance(text, str) and not np.isscalar(text):
            raise Fault(f"an expression is needed here; {QUOTES}")
        return parse_expression(str(text))

    def path(self, name: Any) -> Path:
        if is_blank(name) or not isinstance(name, str | os.PathLike) or "\0" in str(name):
            raise error_at(name, "`file` must be the name of a file")
        path = self._folder / name
        if not os.path.exists(path):
            path = self._folder / str(name).replace("\\", "/")
        if not os.path.exists(path) or os.path.isdir(path):
            others = (
                os.listdir(path.parent)
                if os.access(path.parent, os.R_OK) and os.path.isdir(path.parent)
                else []
            )
            advice = suggestion(path.name, others) or "; paths are relative to the problem file"
            raise error_at(name, f"there is no file {str(path)!r}{advice}")
        if not os.path.isfile(path):
            raise error_at(name, f"{str(path)!r} is not an ordinary file")
        known = next((known for known in self.files if os.path.samefile(known, path)), None)
        self.files += [] if known else [path]
        return known or path

    def sheet(self, path: Path) -> Sheet:
        if path not in self._sheets:
            self._sheets[path] = Sheet(path, self.labels, self.messages)
        return self._sheets[path]

    def domain(self, over: Any, owner: str) -> Domain:
        """The axes that `over:` gives."""
        sets = []
        for text in over if is_list(over) else [over]:
            with self.reading(text, f"`over` of {owner}"):
                sets.append(self.interpreter.index_set(self.parse(text)))
        return Domain.over(sets)

    def _set(self, name: str, spec: Any) -> IndexSet:
        if isinstance(spec, Mapping):
            check_keys(spec, ("file", "column", "columns"), f"set {name}")
            columns = spec.get("column", spec.get("columns"))
            if "file" not in spec or len(spec) != 2 or columns == []:
                raise Fault("a set from a table is {file: F, column: C}, or {file: F, columns: [A, B]}")
            result = self.sheet(self.path(spec["file"])).index_set(name, columns)
        elif is_list(spec) or isinstance(spec, np.ndarray):
            result = self._listed_set(name, spec)
        else:
            with self.reading(spec, f"set {name}"):
                node = self.parse(spec)
                if node.kind == "number":
                    raise Fault(f"a set is a list or a range; write 1..{spec} or [{spec}]")
                result = self.interpreter.index_set(node)
            if result.is_declared:  # another name for the same set
                return result
        result.name, result.is_declared = name, True
        return result

    def _listed_set(self, name: str, members: Any) -> IndexSet:
        Domain((None,), (len(members),)).checked()
        rows = [member if is_list(member) or np.ndim(member) else [member] for member in members]
        for member, row in zip(members, rows, strict=True):
            if len(row) != len(rows[0]) or not len(row):
                raise error_at(
                    member, f"the members of {name} must be all labels, or all lists of one length"
                )
            for label in row:
                _check_label(name, label)
        columns = [self.labels.codes(column) for column in zip(*rows, strict=True)]
        if columns and (repeat := Groups(columns).repeat()):
            member = self.labels.joined(columns, repeat[0])
            raise error_at(members[repeat[0]], f"{member!r} is repeated in the set {name}; remove one")
        return IndexSet(name, columns or [np.zeros(0, np.int64)])

    def _definition(self, key: Any, spec: Any) -> Value:
        name, indices = split_head(key)
        with self.reading(spec, f"definition {name}"):
            if is_list(spec) and indices is None:
                return parameters.constant(self, spec, None, f"definition {name}")
            node = self.parse(spec)
            if indices is not None and node.kind != "family":
                raise Fault(f"the indices of {key} need a loop, as in `... for {indices[0]} in I`")
            return compacted(self.tabulated(node, indices, f"the members of {name}"))

    def tabulated(self, node: Node, order: list[str] | None, set_name: str) -> Value:
        """The value of an expression. Trailing loops become axes, in the `order` of their names."""
        if node.kind != "family":
            return self.interpreter.value(node, OUTSIDE)
        loop = expand(self.interpreter, node, OUTSIDE)
        order, count = order or loop.names, loop.members.count
        if sorted(order) != sorted(loop.names):
            raise Fault(f"the indices must be the names of the loops, each once: {', '.join(loop.names)}")
        value = (
            for_each(self.interpreter.value(node.children[0], loop.members), count)
            if count
            else Constant(np.zeros(0))
        )
        clauses = sorted(loop.clauses, key=lambda clause: order.index(clause[0][0]))
        sets = [domain for _, domain in clauses if domain is not None]
        keys = loop.members.columns(order)
        is_product = len(sets) == len(node.children) - 1 and order == [
            name for names, _ in clauses for name in names
        ]
        domain = Domain.over(sets if is_product else [IndexSet(set_name, keys)])
        source = domain.sources(domain.positions(keys))
        inner = np.arange(int(np.prod(value.shape[1:])))
        entries = (source[:, None] * len(inner) + inner).reshape(1, *domain.shape, *value.shape[1:])
        return value.take(entries, domain.axes + value.axes)


class _Placed(InputError):
    """An error that already says where it is."""


def _check_label(name: str, label: Any) -> None:
    if is_list(label) or isinstance(label, Mapping) or label is None or not str(label).strip():
        raise error_at(label, f"a member of {name} is not a label; quote one that holds ': ' or brackets")
    if isinstance(label, str) and ".." in label and _RANGE_LIKE.fullmatch(label):
        raise error_at(label, f"a range cannot stand in a list; write `{name}: {label}` without brackets")
