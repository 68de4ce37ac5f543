"""The `variables:` of a problem file: their columns, names, bounds and starts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from copt.problems.language import parameters
from copt.problems.language.declarations import Declarations
from copt.problems.language.document import check_keys, error_at, flag_in, is_blank, is_list, number_in
from copt.problems.language.keyed import Domain
from copt.problems.language.loops import OUTSIDE
from copt.problems.language.names import Block, MemberNames
from copt.problems.language.syntax import Fault
from copt.problems.language.values import numbers, paired, positions, scalar, unknowns, whole_numbers
from copt.problems.triplets import require_room

_KEYS = ("over", "size", "lower", "upper", "start", "symmetric", "psd", "values")
_DEFAULTS = {"lower": -np.inf, "upper": np.inf, "start": np.nan}
_SYNONYMS = {"lb": "lower", "min": "lower", "ub": "upper", "max": "upper", "shape": "size", "init": "start"}
_SCALAR = Domain()


class Variables(NamedTuple):
    names: MemberNames
    lower: np.ndarray
    upper: np.ndarray
    start: np.ndarray


class _Variable(NamedTuple):
    name: str
    spec: Mapping[str, Any]
    domain: Domain
    first: int
    columns: np.ndarray | None  # the column of each entry, if it is an array


def read_variables(scope: Declarations) -> Variables:
    """Numbers the variables, and makes them known to expressions."""
    variables, blocks, n = [], [], 0
    for name in scope.names_of("variable"):
        key, spec = scope.declared[name]
        spec = _checked(name, key, spec)
        domain, block, columns = _SCALAR, Block(name), None
        if not spec.keys() <= _DEFAULTS.keys():
            with scope.reading(key, f"variable {name}"):
                domain = _domain(scope, name, spec)
                require_room(n + domain.size, "variables")
                block, columns = _layout(name, domain, _is_set(spec, "symmetric"))
        variables.append(_Variable(name, spec, domain, n, None if columns is None else n + columns))
        blocks.append(block)
        n += block.size

    limits = {key: np.full(n, default) for key, default in _DEFAULTS.items()}
    names = MemberNames(blocks, scope.labels)
    for variable in variables:
        for key in limits:
            if not is_blank(variable.spec.get(key)):
                _fill(scope, variable, key, limits[key])
    for key, wrong in (("lower", np.isposinf), ("upper", np.isneginf), ("start", np.isinf)):
        for column in np.flatnonzero(wrong(limits[key]))[:1].tolist():
            owner = next(variable for variable in reversed(variables) if variable.first <= column)
            raise error_at(owner.spec[key], f"`{key}` of {names[column]} cannot be {limits[key][column]}")

    scope.interpreter.recorder.variables = n
    for variable in variables:
        if variable.columns is None:
            scope.scalar_columns[variable.name] = variable.first
        else:
            scope.provide(variable.name, unknowns(variable.columns[None], variable.domain.axes))
    return Variables(names, **limits)


def _checked(name: str, key: Any, spec: Any) -> Mapping[str, Any]:
    if is_blank(spec):
        return {}
    if not isinstance(spec, Mapping):
        raise error_at(key, f"describe {name} by a mapping, such as {{lower: 0}}, or {{}} if it is free")
    if spec.keys() <= _DEFAULTS.keys():
        return spec
    for word in spec:
        if word in ("integer", "binary", "boolean", "type"):
            raise error_at(word, f"variable {name} has `{word}`, but copt takes continuous variables only")
        if word in _SYNONYMS:
            raise error_at(
                word, f"unknown key {word!r} in variable {name}; did you mean {_SYNONYMS[word]!r}?"
            )
    check_keys(spec, _KEYS, f"variable {name}")
    if _is_set(spec, "psd"):
        raise error_at(
            spec["psd"], f"variable {name} has `psd`, but semidefinite variables are not supported"
        )
    if "values" in spec:
        advice = "give `lower` and `upper` for the continuous relaxation"
        raise error_at(
            spec["values"],
            f"variable {name} has `values`, but discrete variables are not supported; {advice}",
        )
    return spec


def _is_set(spec: Mapping[str, Any], key: str) -> bool:
    flag = flag_in(spec.get(key, False))
    if flag is None:
        raise error_at(spec[key], f"`{key}` must be true or false, not {spec[key]!r}")
    return flag


def _domain(scope: Declarations, name: str, spec: Mapping[str, Any]) -> Domain:
    if "over" in spec and "size" in spec:
        raise Fault("give `over` or `size`, not both; `over` takes ranges such as 0..n-1 too")
    if "over" in spec:
        return scope.domain(spec["over"], f"variable {name}")
    sizes, shape = spec.get("size", []), []
    for size in sizes if is_list(sizes) else [sizes]:
        with scope.reading(size, f"`size` of {name}"):
            node = scope.parse(size)
            if scope.interpreter.is_set(node):
                raise Fault(f"a size is a number; for a set write `over: {size}`")
            shape.append(int(whole_numbers(scope.interpreter.value(node, OUTSIDE), "a size")[0]))
            if shape[-1] < 0:
                raise Fault(f"a size cannot be negative: {shape[-1]}")
    return Domain((None,) * len(shape), tuple(shape)).checked()


def _layout(name: str, domain: Domain, is_symmetric: bool) -> tuple[Block, np.ndarray]:
    """The names of an array's variables, and which of them each entry is."""
    block = domain.block(name)
    if not is_symmetric:
        return block, positions(domain.shape)
    if len(domain.shape) != 2 or domain.shape[0] != domain.shape[1]:
        raise Fault("a symmetric variable must be a square matrix")
    paired(*domain.axes)
    row, column = np.triu_indices(domain.shape[0])
    columns = np.empty(domain.shape, np.int64)
    columns[row, column] = columns[column, row] = np.arange(len(row))
    triangle = [part[row] for part in block.factors[0]] + [part[column] for part in block.factors[1]]
    return Block(name, [triangle]), columns


def _fill(scope: Declarations, variable: _Variable, key: str, limits: np.ndarray) -> None:
    spec, owner = variable.spec[key], f"`{key}` of {variable.name}"
    number = number_in(spec)
    if number is not None and number == number:
        limits[variable.first if variable.columns is None else variable.columns] = number
        return
    value = parameters.constant(scope, spec, variable.domain, owner, absent=scalar(_DEFAULTS[key]))
    with scope.reading(spec, owner):
        data = numbers(value)[0]
    if _is_set(variable.spec, "symmetric"):  # an entry and its mirror image are one variable
        data = {"lower": np.maximum, "upper": np.minimum, "start": np.fmax}[key](data, data.T)
    limits[variable.first if variable.columns is None else variable.columns] = data
