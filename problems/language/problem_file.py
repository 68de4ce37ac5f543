"""Reads a problem file, or a mapping of the same form, into the model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from copt.problems import triplets
from copt.problems.errors import InputError, suggestion
from copt.problems.files import FilePath, read_text
from copt.problems.language import parameters
from copt.problems.language.arithmetic import add, negate, scale
from copt.problems.language.constraints import read_constraints
from copt.problems.language.declarations import Declarations
from copt.problems.language.document import (
    check_keys,
    error_at,
    flag_in,
    is_blank,
    is_list,
    line_of,
    number_in,
    parse_document,
)
from copt.problems.language.keyed import Domain
from copt.problems.language.loops import OUTSIDE
from copt.problems.language.syntax import Fault
from copt.problems.language.values import Affine, Value, as_affine, describe, numbers, scalar
from copt.problems.language.variables import read_variables
from copt.problems.model import Problem
from copt.problems.terms import assemble

_DECLARING = {"sets": "set", "parameters": "parameter", "variables": "variable", "define": "definition"}
_SECTIONS = ("name", "description", *_DECLARING, "minimize", "maximize", "weights", "subject_to", "options")
_SYNONYMS = {"constraints": "subject_to", "s.t.": "subject_to", "st": "subject_to", "objective": "minimize"}


def read_problem_file(path: FilePath, overrides: Mapping[str, Any]) -> Problem:
    document = parse_document(read_text(path))
    if document is None:
        raise InputError("the file is empty; a problem needs at least `variables:`", line=1)
    return read_problem(document, overrides, Path(path).parent)


def read_problem(document: Any, overrides: Mapping[str, Any], folder: Path) -> Problem:
    """`overrides` replace parameters and sets. Paths are relative to `folder`."""
    scope = _declared(document, folder)
    for key, value in overrides.items():
        scope.override(key, _as_set(key, value))
    with np.errstate(all="ignore"):
        for name in scope.names_of("parameter") + scope.names_of("set"):
            scope.lookup(name)
        variables = read_variables(scope)
        for name in scope.names_of("definition"):
            scope.lookup(name)
        objective, maximize = _objective(scope, document)
        constraints = read_constraints(scope, document.get("subject_to"))

        n, m = len(variables.names), len(constraints.names)
        if not n:
            raise error_at(document["variables"], "there are no variables: their sets are empty")
        constraints.entries.append(objective.entries._replace(row=objective.entries.row + m))
        constant, terms = objective.offset.item(), scope.finish()
        del objective
        functions = assemble(n, m, triplets.drained(constraints.entries), constant, terms)
    options = _section(document, "options")
    return Problem(
        **functions._asdict(),
        lower=constraints.lower,
        upper=constraints.upper,
        lb=variables.lower,
        ub=variables.upper,
        start=None if np.isnan(variables.start).all() else variables.start,
        variable_names=variables.names,
        constraint_names=constraints.names,
        maximize=maximize,
        name="" if is_blank(document.get("name")) else str(document["name"]),
        options=dict(_option(key, value, folder) for key, value in options.items()),
        option_lines={_option(key, value, folder)[0]: line_of(key) for key, value in options.items()},
        messages=scope.messages + _stray_labels(scope),
        sources=scope.files,
    )


def _declared(document: Any, folder: Path) -> Declarations:
    if not isinstance(document, Mapping):
        raise error_at(
            document, "a problem is a mapping with keys such as `variables:`, `minimize:` and `subject_to:`"
        )
    for key in document:
        if key in _SYNONYMS:
            raise error_at(key, f"unknown key {key!r} in the problem; did you mean {_SYNONYMS[key]!r}?")
    check_keys(document, _SECTIONS, "the problem")
    if not _section(document, "variables"):
        raise error_at(document.get("variables", document), "the problem has no `variables:`")
    scope = Declarations(folder)
    for section, kind in _DECLARING.items():
        for key, spec in _section(document, section).items():
            scope.declare(kind, key, spec)
    return scope


def _section(document: Mapping[str, Any], key: str) -> Mapping[Any, Any]:
    section: Any = document.get(key)
    if is_blank(section):
        return {}
    if key == "variables" and is_list(section) and all(isinstance(name, str) for name in section):
        if len(set(section)) < len(section):
            raise error_at(section, "a variable is repeated; give each its own name")
        return dict.fromkeys(section)
    if not isinstance(section, Mapping):
        raise error_at(section, f"`{key}` must be a mapping, with a line `name: ...` for each entry")
    return section


def _as_set(key: str, value: Any) -> Any:
    """The value of --set. A list or a mapping is read as YAML, and keeps no line of its own."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {plain(label): plain(item) for label, item in value.items()}
        return tuple(map(plain, value)) if is_list(value) else None if is_blank(value) else str(value)

    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value.strip() if isinstance(value, str) else value
    try:
        return plain(parse_document(value))
    except InputError as error:
        raise InputError(f"in the value set for {key}: {error.cause}") from None


def _objective(scope: Declarations, document: Mapping[str, Any]) -> tuple[Affine, bool]:
    """The objective, and whether it is maximized. Several are added up, in the sense of the first."""
    senses = [key for key in document if key in ("minimize", "maximize")]
    weights = document.get("weights")
    if not all(isinstance(document[sense], Mapping) for sense in senses):
        if senses[1:]:
            raise error_at(
                senses[1], "give `minimize` or `maximize`; for both, name each objective and give `weights:`"
            )
        if not is_blank(weights):
            raise error_at(
                weights, f"`weights` needs named objectives, as in `{senses[0]}: {{cost: ..., risk: ...}}`"
            )
        return as_affine(_scalar(scope, document[senses[0]], "the objective")), senses == ["maximize"]
    objectives: dict[str, Value] = {}
    for sense in senses:
        for name, text in document[sense].items():
            if name in objectives:
                raise error_at(name, f"two objectives are named {name}; give each its own name")
            value = _scalar(scope, text, f"objective {name}")
            objectives[name] = value if sense == senses[0] else negate(value)
    if is_blank(weights) and len(objectives) > 1:
        example = ", ".join(f"{name}: 1" for name in objectives)
        raise error_at(senses[0], f"several objectives need weights; add `weights: {{{example}}}`")
    if not is_blank(weights):
        objectives = _weighted(scope, objectives, weights)
    return as_affine(add([scalar(0), *objectives.values()])), senses[:1] == ["maximize"]


def _weighted(scope: Declarations, objectives: dict[str, Value], weights: Any) -> dict[str, Value]:
    if is_list(weights) and len(weights) == len(objectives):
        weights = dict(zip(objectives, weights, strict=True))
    if not isinstance(weights, Mapping) or not objectives:
        raise error_at(
            weights, "`weights` must give a number for each named objective, as in {cost: 1, risk: 5}"
        )
    check_keys(weights, objectives, "`weights`")
    weighted = {}
    for name, value in objectives.items():
        if name not in weights:
            raise error_at(weights, f"objective {name} has no weight; give it one, or 0 to leave it out")
        weight = parameters.constant(scope, weights[name], Domain(), f"the weight of {name}")
        with scope.reading(weights[name], f"the weight of {name}"):
            numbers(weight)
            weighted[name] = scale(value, weight)
    return weighted


def _scalar(scope: Declarations, text: Any, owner: str) -> Value:
    with scope.reading(text, owner):
        if is_blank(text):
            raise Fault("an expression is needed; to find any feasible point, leave the key out")
        node = scope.parse(text)
        if node.kind in ("family", "compare"):
            raise Fault(
                "an objective is one number; put a loop inside sum(...), and constraints under `subject_to:`"
            )
        value = scope.interpreter.value(node, OUTSIDE)
        if set(value.shape) != {1}:
            raise Fault(f"an objective must be a scalar, but this is {describe(value)}; use sum(...) or @")
        if np.isinf(as_affine(value).offset).any():
            raise Fault("the objective is infinite")
        return value.reshape((1,), ())


def _option(key: Any, value: Any, folder: Path) -> tuple[str, Any]:
    """A flag of the command line, as a keyword argument."""
    name = str(key).lstrip("-").replace("-", "_")
    if isinstance(value, str):
        number, flag = number_in(value), flag_in(value)
        if number is not None:
            value = int(number) if number.is_integer() else number
        elif flag is not None or is_blank(value):
            value = flag
        else:
            value = str(folder / value if name == "start" else value)
    return (name[3:], not value) if name.startswith("no_") and isinstance(value, bool) else (name, value)


def _stray_labels(scope: Declarations) -> list[str]:
    """A misspelt label in a condition is never equal to anything, and would pass unnoticed."""
    known = scope.labels.in_data
    strays = [label for label in scope.interpreter.quoted if label not in known]
    return [
        f"no set or parameter holds the label {label!r}{suggestion(label, known)}" for label in strays[:5]
    ]
