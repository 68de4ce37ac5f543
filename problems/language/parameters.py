"""Parameters, and the constants that bounds and starts are: numbers, expressions, lists, mappings and files."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from copt.problems.errors import InputError
from copt.problems.language.arrays import from_array, is_array_file, read_array
from copt.problems.language.document import QUOTES, check_keys, error_at, is_blank, is_list, number_in
from copt.problems.language.expressions import CONSTANTS
from copt.problems.language.keyed import Domain
from copt.problems.language.loops import OUTSIDE, Loop, expand
from copt.problems.language.sets import Groups
from copt.problems.language.syntax import Fault, Node
from copt.problems.language.values import (
    MAX_AXES,
    Constant,
    Sparse,
    as_constant,
    broadcast,
    common_shape,
    describe,
    for_each,
    merge,
    numbers,
    positions,
)
from copt.problems.triplets import require_room

if TYPE_CHECKING:
    from copt.problems.language.declarations import Declarations

KEYS = ("over", "values", "file", "column", "key", "default")


def parameter(scope: "Declarations", name: str) -> Constant:
    """A parameter, with what --set says of it."""
    spec, owner, domain = scope.declared[name].spec, f"parameter {name}", None
    if isinstance(spec, Mapping):
        _check_spec(spec, owner)
        domain = scope.domain(spec["over"], owner) if "over" in spec else None
    overrides = scope.overrides.get(name, [])
    whole = [given for key, given in overrides if key == name]
    if whole:
        with scope.reading(None, f"the value set for {name}"):
            value = constant(scope, whole[-1], domain, f"the value set for {name}")
    elif isinstance(spec, Mapping):
        value = _from_spec(scope, name, spec, domain, owner)
    else:
        value = constant(scope, spec, None, owner)
    for key, given in overrides:
        if key != name:
            with scope.reading(None, f"the value set for {key}"):
                value = _with_member(scope, value, key, given)
    return value


def constant(
    scope: "Declarations",
    spec: Any,
    domain: Domain | None,
    owner: str,
    default: Constant | None = None,
    absent: Constant | None = None,
) -> Constant:
    """The value of `spec`, over `domain` if that is given.

    `default` fills in missing members; `absent` fills in a null in a list, and what the `if` of a loop leaves out.
    """
    with scope.reading(spec, owner):
        if is_blank(spec):
            raise Fault("a value is needed")
        if isinstance(spec, Mapping):
            if "file" in spec or "values" in spec:
                _check_spec(spec, owner)
                own = scope.domain(spec["over"], owner) if "over" in spec else domain
                value = _from_spec(scope, owner, spec, own, owner)
            elif domain is None or not domain.axes:
                raise Fault("values by label need `over:`, to name their sets")
            else:
                return _from_mapping(scope, spec, domain, owner, default)
        elif is_list(spec) or (isinstance(spec, np.ndarray) and spec.dtype.kind in "UO"):
            value = _from_list(scope, spec.tolist() if isinstance(spec, np.ndarray) else spec, owner, absent)
        elif isinstance(spec, np.ndarray) or hasattr(spec, "tocsr"):
            value = from_array(spec)
        elif number_in(spec) is not None or _is_label(scope, spec):
            value = _from_cells(scope, [spec], owner)
        else:
            node = scope.parse(spec)
            if node.kind == "family" and domain is not None:
                is_filtered = any(clause.kind == "if" for clause in node.children)
                return _from_loop(scope, node, domain, default or (absent if is_filtered else None))
            value = as_constant(scope.tabulated(node, None, f"the members of {owner}"), "its value")
            if (
                node.kind in ("sum", "product") and not node.names() and not value.axes
            ):  # perhaps the label 9-17
                value.spelling = lambda: Constant(scope.labels.codes([spec]))
        return value if domain is None else _fitted(value, domain)


def _is_label(scope: "Declarations", spec: Any) -> bool:
    """Whether a text is a member of a set, as in `depot: north`, and not an expression in declared names."""
    if not isinstance(spec, str) or len(spec) > 200:
        return False
    try:
        node = scope.parse(spec)
    except Fault:
        return scope.is_label(spec)
    undeclared = node.names() - scope.kinds.keys() - (set() if node.kind == "name" else CONSTANTS.keys())
    return bool(undeclared) and scope.is_label(spec)


def _check_spec(spec: Mapping[Any, Any], owner: str) -> None:
    if spec and not any(key in KEYS for key in spec):
        raise error_at(spec, f"in {owner}: write values by label as {{over: SET, values: {{...}}}}")
    check_keys(spec, KEYS, owner)
    if "file" in spec and "values" in spec:
        raise error_at(spec, f"in {owner}: give `values` or a `file`, not both")
    for key in ("column", "key"):
        if key in spec and "file" not in spec:
            raise error_at(spec, f"in {owner}: `{key}` needs a `file`")


def _from_spec(
    scope: "Declarations", name: str, spec: Mapping[str, Any], domain: Domain | None, owner: str
) -> Constant:
    default = _from_cells(scope, [spec["default"]], f"the default of {owner}") if "default" in spec else None
    if "file" not in spec:
        if "values" not in spec and default is None:
            raise Fault("give `values`, or a `file`")
        return constant(scope, spec.get("values", spec.get("default")), domain, owner, default)
    path = scope.path(spec["file"])
    is_keyed = domain is not None and bool(domain.axes) and (None not in domain.axes or "key" in spec)
    if "key" in spec and not is_keyed:
        raise Fault("`key` needs `over:`, to name the sets that the keys belong to")
    if is_array_file(path) and ("column" in spec or "key" in spec):
        raise Fault(f"{path.name} holds one array, and has no columns to name")
    if domain and is_keyed and spec.keys() <= {"over", "file"} and not is_array_file(path):
        is_keyed = scope.sheet(path).has_labels(domain)
    if is_array_file(path) or not (is_keyed or "column" in spec):
        value = read_array(path)
    else:
        keyed = domain if domain and is_keyed else Domain()
        value = scope.sheet(path).parameter(name, spec, keyed, default)
    return value if domain is None else _fitted(value, domain)


def _fitted(value: Constant, domain: Domain) -> Constant:
    """The value, broadcast over the domain."""
    template = Constant(np.broadcast_to(0.0, (1, *domain.shape)), domain.axes)
    sizes = list(zip(value.shape[:0:-1], domain.shape[::-1], strict=False))
    stretches = 1 if value.axes[1:] else None  # a vector of one is more likely cut short than meant for all
    if len(value.axes) > len(domain.axes) or any(size not in (stretches, wanted) for size, wanted in sizes):
        raise Fault(f"{describe(template)} is needed, but this is {describe(value)}")
    shape, axes = common_shape([template, value])
    if isinstance(value, Sparse) and value.shape == shape:
        return Sparse(value.matrix, axes)
    return _carrying_spelling(value, lambda array: broadcast(array, shape, axes))


def _carrying_spelling(value: Constant, change: Any) -> Constant:
    result: Constant = change(value)
    if spelling := value.spelling:
        result.spelling = cache(lambda: change(spelling()))
    return result


def _from_cells(scope: "Declarations", cells: list[Any], owner: str) -> Constant:
    """A value for each cell, along the leading axis: numbers if all are constant expressions, else labels."""
    for cell in cells:
        if is_blank(cell) or is_list(cell) or isinstance(cell, Mapping):
            raise error_at(cell, f"in {owner}: a number or a label is needed here; {QUOTES}")
        if str(cell).lower() in ("nan", ".nan"):
            raise error_at(cell, f"in {owner}: a number is needed, not NaN")

    def as_labels() -> Constant:
        return Constant(scope.labels.codes(cells))

    try:
        value = Constant(np.array([_number(scope, cell, owner) for cell in cells], float))
        value.spelling = cache(as_labels)
    except InputError as complaint:
        value = as_labels()
        value.complaint = complaint
    return value


def _number(scope: "Declarations", cell: Any, owner: str) -> float:
    number = number_in(cell)
    if number is not None and cell != "000":  # which is what [1,000] leaves
        return number
    with scope.reading(cell, owner):
        node = scope.parse(cell)
        if node.kind == "name" and cell not in scope.kinds and scope.is_label(cell):
            raise Fault(f"{cell!r} is a label, not a number")
        value = as_constant(scope.interpreter.value(node, OUTSIDE), "an entry")
        if value.axes or value.has_text:
            raise Fault("an entry must be one number")
        return float(value.data[0])


def _from_list(scope: "Declarations", items: Any, owner: str, absent: Constant | None) -> Constant:
    shape, cells = [1], [items]
    while cells and (is_list(cells[0]) or isinstance(cells[0], np.ndarray)):
        for row in cells:
            if not (is_list(row) or isinstance(row, np.ndarray)) or len(row) != len(cells[0]):
                raise error_at(row, f"in {owner}: this row is not a list of {len(cells[0])}, as the first is")
        if len(shape) > MAX_AXES:
            raise Fault(f"an array can have at most {MAX_AXES} axes")
        require_room(len(cells) * len(cells[0]), "entries")
        shape.append(len(cells[0]))
        cells = [cell for row in cells for cell in row]
    axes = (None,) * (len(shape) - 1)
    if absent is not None and any(blank := [is_blank(cell) for cell in cells]):
        given = _from_cells(scope, [0 if is_blank(cell) else cell for cell in cells], owner)
        return Constant(np.where(blank, absent.data, numbers(given)).reshape(shape), axes)
    return _carrying_spelling(_from_cells(scope, cells, owner), lambda array: array.reshape(shape, axes))


def _keyed_cells(
    mapping: Mapping[Any, Any], needed: int, path: tuple[Any, ...], owner: str
) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each value of a nested mapping, with its labels. A key may give several, as `[a, b]` or `a,b`."""
    for key, value in mapping.items():
        if isinstance(key, str) and "," in key and needed - len(path) > 1:
            key = tuple(part.strip("()[] ") for part in key.split(","))
        labels = (*path, *(key if isinstance(key, tuple) else [key]))
        if is_blank(value):
            advice = "write numbers with a decimal point, and a key of several labels as [a, b]"
            raise error_at(value, f"in {owner}: {key!r} has no value; {advice}")
        if len(labels) < needed and isinstance(value, Mapping):
            yield from _keyed_cells(value, needed, labels, owner)
        elif len(labels) > needed:
            raise error_at(value, f"in {owner}: {key!r} gives {len(labels)} labels where {needed} are needed")
        else:
            yield labels, value


def _from_mapping(
    scope: "Declarations", mapping: Mapping[Any, Any], domain: Domain, owner: str, default: Constant | None
) -> Constant:
    needed, rows, cells = sum(domain.arities), [], []
    last = domain.axes[-1]
    for labels, value in _keyed_cells(mapping, needed, (), owner):
        if len(labels) == needed:
            rows.append(labels)
            cells.append(value)
        elif (
            len(labels) == needed - 1
            and domain.arities[-1] == 1
            and is_list(value)
            and len(value) == domain.shape[-1]
        ):
            across = range(len(value)) if last is None else map(scope.labels.text, last.columns[0].tolist())
            rows += [(*labels, label) for label in across]
            cells += value
        else:
            raise error_at(
                value, f"in {owner}: each value needs {needed} labels, as in {{a: {{b: 1}}}} or {{[a, b]: 1}}"
            )
    keys = [scope.labels.codes(row[place] for row in rows) for place in range(needed)]
    if repeat := Groups(keys).repeat():
        raise error_at(
            cells[repeat[0]], f"in {owner}: {scope.labels.joined(keys, repeat[0])!r} is given twice"
        )
    try:
        flat = domain.require_positions(keys, scope.labels)
    except Fault as fault:
        raise error_at(cells[fault.member or 0], f"in {owner}: {fault.cause}") from None
    return _placed(scope, _from_cells(scope, cells, owner), flat, domain, default)


def _from_loop(scope: "Declarations", node: Node, domain: Domain, default: Constant | None) -> Constant:
    """`expression for i in I` over a domain. The loops give its first axes, and the expression the rest."""
    loop = expand(scope.interpreter, node, OUTSIDE)
    if not loop.members.count:
        return _placed(scope, Constant(np.zeros(0)), loop.parent, domain, default)
    keys = loop.members.columns(_in_order_of_axes(loop, domain))
    taken = np.cumsum([0, *domain.arities]).tolist()
    if len(keys) not in taken:
        raise Fault(f"the loops give {len(keys)} labels, but a member has {taken[-1]}")
    count = taken.index(len(keys))
    outer, inner = (
        Domain(domain.axes[:count], domain.shape[:count]),
        Domain(domain.axes[count:], domain.shape[count:]),
    )
    value = as_constant(scope.interpreter.value(node.children[0], loop.members), "its value")
    _fitted(value.take(positions((1, *value.shape[1:])), value.axes), inner)
    value = broadcast(for_each(value, loop.members.count), (loop.members.count, *inner.shape), inner.axes)
    flat = outer.require_positions(keys, scope.labels)[:, None] * inner.size + np.arange(inner.size)
    return _placed(scope, value.reshape((-1,), ()), flat.ravel(), domain, default)


def _in_order_of_axes(loop: Loop, domain: Domain) -> list[str]:
    """The names of the loops. One that runs over the set of an axis belongs to that axis, wherever it stands."""
    clauses = list(loop.clauses)
    own = {}
    for place, axis in enumerate(domain.axes[: len(clauses)]):
        if found := [clause for clause in clauses if clause[1] is axis and axis is not None]:
            own[place] = found[0]
            clauses.remove(found[0])
    ordered = [own[place] if place in own else clauses.pop(0) for place in range(len(loop.clauses))]
    return [name for names, _ in ordered for name in names]


def _placed(
    scope: "Declarations", values: Constant, flat: np.ndarray, domain: Domain, default: Constant | None
) -> Constant:
    """The array that has each of `values` at its flat position, and the default elsewhere."""
    missing = np.flatnonzero(domain.sources(flat) < 0)
    if len(missing) and default is None:
        raise Fault(
            f"there is no value for {domain.member(missing[0], scope.labels)!r}; add one, or give a `default:`"
        )
    parts = [(flat, values)] + ([(missing, default)] if default and len(missing) else [])
    return _merged(parts, (1, *domain.shape), domain)


def _merged(parts: list[tuple[np.ndarray, Constant]], shape: tuple[int, ...], domain: Domain) -> Constant:
    def join(as_labels: bool) -> Constant:
        pieces = [(flat, value.as_labels() if as_labels else value) for flat, value in parts if len(flat)]
        whole = as_constant(merge(pieces, domain.size), "") if pieces else Constant(np.zeros(0))
        return whole.reshape(shape, domain.axes)

    result = join(any(value.has_text for _, value in parts))
    result.spelling = cache(lambda: join(True))
    return result


def _with_member(scope: "Declarations", value: Constant, key: str, given: Any) -> Constant:
    """The parameter, with the one member that `key` names (`price[rice]`) replaced."""
    domain = Domain(value.axes, value.shape[1:])
    member = key[key.index("[") + 1 : key.rindex("]")]
    labels = member.split(",") if sum(domain.arities) > 1 else [member]
    if len(labels) != sum(domain.arities):
        raise Fault(f"this is {describe(value)}")
    flat = domain.require_positions(
        [scope.labels.codes([label.strip("'\" ")]) for label in labels], scope.labels
    )
    others = np.delete(np.arange(domain.size), flat)
    kept = _carrying_spelling(value, lambda array: array.take(others, ()))
    return _merged(
        [(others, kept), (flat, _from_cells(scope, [given], f"the value set for {key}"))], value.shape, domain
    )
