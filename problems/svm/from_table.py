"""From a table to a dataset, and from another table to the same features."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from copt.problems import numerals
from copt.problems.errors import InputError
from copt.problems.svm import roles
from copt.problems.svm.dataset import (
    MOST_CLASSES,
    Coded,
    Column,
    Dataset,
    Features,
    Role,
    Schema,
    from_arrays,
    task_of,
)  # fmt: skip
from copt.problems.tables import Table

ColumnName = str | int


class Choices(NamedTuple):
    """What the user says about the columns. Each is a name, or a position from 0."""

    target: ColumnName | None = None
    weights: ColumnName | None = None
    drop: Sequence[ColumnName] = ()
    categorical: Sequence[ColumnName] = ()
    header: bool | None = None


def position_of(table: Table, column: ColumnName) -> int:
    if isinstance(column, str) and (
        table.search(column) is not None or not re.fullmatch(r"-?\d{1,9}", column)
    ):
        return table.find(column)
    if not -table.width <= int(column) < table.width:
        cause = f"there is no column {column}: the table has {table.width}, counted from 0"
        raise InputError(cause, table.path, table.header_line)
    return int(column) % table.width


def _assign(table: Table, choices: Choices, needs_target: bool) -> dict[int, Role]:
    """The roles that the user gave, and the target's."""
    given: dict[int, Role] = {}
    named: list[tuple[Role, Sequence[ColumnName | None]]] = [
        ("target", [choices.target]), ("weights", [choices.weights]),
        ("dropped", choices.drop), ("category", choices.categorical),
    ]  # fmt: skip
    for role, columns in named:
        for column in (position_of(table, column) for column in columns if column is not None):
            earlier = given.setdefault(column, role)
            if earlier != role and (earlier, role) != ("target", "category"):
                raise InputError(
                    f"column {table.name(column)!r} cannot be both {earlier} and {role}", table.path
                )
    if needs_target and choices.target is None:
        left = [column for column in range(table.width) if given.get(column, "category") == "category"]
        if not left:
            raise InputError("no column is left to be the target", table.path, table.header_line)
        given[left[-1]] = "target"
    return given


def dataset_of(
    table: Table, choices: Choices, task: str | None, as_is: bool = False, target: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Dataset:  # fmt: skip
    """With `as_is`, every feature is a number and none is dropped. The arrays stand in for columns."""
    given = _assign(table, choices, needs_target=task != "outliers" and target is None)
    column_of = {role: column for column, role in given.items()}
    messages, absent = [], np.zeros(len(table), bool)
    if "weights" in column_of:
        weights = table.numbers(column_of["weights"])
        if weights.min() < 0:
            raise table.error(
                "a weight must not be negative", int(np.argmax(weights < 0)), column_of["weights"]
            )
    if weights is not None:
        absent = weights == 0
    if "target" in column_of and task != "outliers":
        is_category = column_of["target"] in {position_of(table, column) for column in choices.categorical}
        target, unlabelled, rarer = read_target(
            table, column_of["target"], "classify" if is_category else task
        )
        task = task or ("classify" if is_category else None)
        if unlabelled.all():
            raise table.error("every target is missing; choose another target", 0, column_of["target"])
        if unlabelled.any():
            line = table.lines[np.argmax(unlabelled)]
            messages.append(
                f"{unlabelled.sum():,} rows have no target and were left out, the first on line {line}."
            )
        messages += [f"The label {label!r} was taken as another spelling of a class." for label in rarer[:5]]
        absent |= unlabelled
    weights = np.where(absent, 0.0, 1.0 if weights is None else weights)
    features, columns = _features(table, given, as_is, ~absent if absent.any() else slice(None))
    schema = Schema("table", features.numbers.shape[1], columns, table.header is not None)
    data = from_arrays(features, schema, target, weights, task, table.path)
    if data.task == "classify":
        data = _in_numeric_order(data)
    return replace(data, messages=messages)


def read_target(table: Table, column: int, task: str | None) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The labels or values, which rows have none, and the rarer spellings of labels."""
    if task == "regress":
        values = table.numbers(column, missing=np.nan)
        return values, np.isnan(values), []
    try:
        numbers = roles.numbers_or_none(table, column, "; correct it, or give the task 'classify'")
    except InputError:
        if task != "classify" and len(table.distinct(column)[0]) > 2:
            raise
        numbers = None
    if numbers is None or np.isnan(numbers).all() or _has_symbols(table, column, numbers):
        (levels, codes), rarer = roles.categories(table, column)
        if len(levels) > MOST_CLASSES + 1:
            cause = f"{len(levels):,} different values are too many to be classes; choose another target"
            raise table.error(cause, 0, column)
        labels = np.array(levels)
        return labels[codes], (labels == "")[codes], rarer
    missing = np.isnan(numbers)
    if (task or task_of(numbers[~missing])) == "classify":
        cells, codes = table.distinct(column)
        if any(re.match(r"0\d", cell) for cell in cells) or np.abs(numbers[~missing]).max() > 2**53:
            return np.array(cells)[codes], missing, []  # codes such as 007 are text
        if all(re.fullmatch(r"[-+−]?\d+", cell) or numerals.is_missing(cell) for cell in cells):
            return np.where(missing, 0, numbers).astype(np.int64), missing, []
    return numbers, missing, []


def _has_symbols(table: Table, column: int, numbers: np.ndarray) -> bool:
    """Whether the cells that are not numbers are the other class, as in a column of 1 and `-`."""
    missing = np.isnan(numbers)
    return bool(
        missing.any()
        and np.ptp(numbers[~missing]) == 0
        and "" not in roles.categories(table, column)[0].levels
    )


def _in_numeric_order(data: Dataset) -> Dataset:
    """Codes kept as text, such as 007, are still sorted as numbers."""
    if data.classes.dtype.kind != "U" or not all(label.isdecimal() for label in data.classes.tolist()):
        return data
    order = np.argsort([float(label) for label in data.classes], kind="stable")
    return replace(data, classes=data.classes[order], target=np.argsort(order)[data.target])


def _features(
    table: Table, given: dict[int, Role], as_is: bool, present: np.ndarray | slice
) -> tuple[Features, tuple[Column, ...]]:
    """Each column's role is judged on the rows that are `present`."""
    numbers, categories, columns = [], [], []
    several = sum(given.get(column, "category") == "category" for column in range(table.width)) > 1
    for column in range(table.width):
        asked, name = given.get(column), table.name(column)
        if asked is not None and asked != "category":
            columns.append(Column(name, asked, "as asked" if asked == "dropped" else ""))
            continue
        header = table.header[column] if table.header else None
        if header:
            table.search(header)  # refuses a name that two columns have
        values = table.numbers(column) if as_is else None
        if values is None and asked is None:
            values = roles.numbers_or_none(table, column, "; correct it, or give the column as categorical")
        if values is None:
            coded, rarer = roles.categories(table, column)
            role, note = _judge_categories(
                Coded(coded.levels, coded.codes[present]), rarer, asked is not None
            )
            categories += [coded] * (role == "category")
        else:
            role, note = ("number", "") if as_is else _judge_numbers(values[present])
            if several and not as_is and roles.is_identifier(values[present], header, column == 0):
                role, note = "dropped", "an identifier"
            numbers += [values] * (role == "number")
        columns.append(Column(name, role, note))
    if not numbers and not categories:
        reasons = ", ".join(
            f"{column.name!r} is {column.note or 'the ' + column.role}" for column in columns[:8]
        )
        raise InputError(f"no column is left to learn from: {reasons}", table.path, int(table.lines[0]))
    return Features(_side_by_side(numbers, len(table)), tuple(categories)), tuple(columns)


def _side_by_side(columns: list[np.ndarray], rows: int) -> np.ndarray:
    matrix = np.empty((rows, len(columns)))
    step = max(2**17 // (len(columns) + 1), 1024)  # rows that are turned within the cache
    for start in range(0, rows if columns else 0, step):
        matrix[start : start + step] = np.array([column[start : start + step] for column in columns]).T
    return matrix


def _judge_numbers(values: np.ndarray) -> tuple[Role, str]:
    missing = np.count_nonzero(np.isnan(values))
    if missing == len(values):
        return "dropped", "empty"
    if np.fmin.reduce(values) == np.fmax.reduce(values) and len(values) > 1:
        return "dropped", "constant"
    return "number", f"{missing:,} missing, filled with the mean" if missing else ""


def _judge_categories(coded: Coded, rarer: list[str], as_asked: bool) -> tuple[Role, str]:
    counts = np.bincount(coded.codes, minlength=len(coded.levels))
    if np.count_nonzero(counts) == 1:
        return "dropped", "constant"
    missing = counts[coded.levels.index("")] if "" in coded.levels else 0
    different = np.count_nonzero(counts) - (missing > 0)
    if not as_asked and roles.is_free_text(counts[[level != "" for level in coded.levels]]):
        return "dropped", f"free text or an identifier ({different:,} different values)"
    notes = [f"{different:,} values"]
    notes += [f"{missing:,} missing, a category of their own"] * bool(missing)
    notes += [f"{label!r} taken as another spelling" for label in rarer[:3]]
    return "category", "; ".join(notes)


def is_header(schema: Schema, levels: Sequence[Sequence[str]], table: Table) -> bool:
    """Whether the header of `table` really is one: it is if it names the features, or does not fit them."""
    first = table.header or []
    if schema.named:
        names = [name for role in ("number", "category", "target") for name in schema.names(role)]
        found = [name for name in names if table.search(name) is not None]
        if len(found) == len(names) or not all(map(numerals.is_number, found)):
            return True
    try:
        positions = _by_position(table, schema)
    except InputError:  # which reading the features will report
        return not any(map(numerals.is_number, first))
    if positions["number"]:
        cells = [first[column] for column in positions["number"]]
        fits = any(map(numerals.is_number, cells)) or all(map(numerals.is_missing, cells))
        counts_columns = len(cells) > 4 and first[: len(cells)] == [
            str(column) for column in range(len(cells))
        ]
        return not fits or counts_columns
    return not any(
        first[column] in known for column, known in zip(positions["category"], levels, strict=True)
    )


def _by_position(table: Table, schema: Schema) -> dict[Role, list[int]]:
    """Without names, the columns are those of the training data, perhaps less what is not a feature."""
    roles_: list[Role] = [column.role for column in schema.columns]
    if schema.source != "table":
        roles_ = ["number"] * min(schema.width, table.width + 1)
        roles_.append("target")
    for left_out in ([], ["target"], ["target", "weights"], ["target", "weights", "dropped"]):
        layout = [role for role in roles_ if role not in left_out]
        if len(layout) == table.width:
            wanted: list[Role] = ["number", "category", "target"]
            return {role: [at for at, found in enumerate(layout) if found == role] for role in wanted}
    needed = sum(column.role != "target" for column in schema.columns) or schema.width
    cause = f"the table has {table.width} columns, but the model needs {needed}, or one more with the target"
    raise InputError(cause, table.path, int(table.lines[0]) if table.path else None)


def features_of(table: Table, schema: Schema) -> tuple[Features, int | None]:
    """The features that `schema` describes, and the column of the target if the table has it."""
    if schema.named and table.header:
        numbers, categories = (
            [_named(table, name) for name in schema.names(role)] for role in ("number", "category")
        )
        targets = [table.search(name) for name in schema.names("target")]
    else:
        positions = _by_position(table, schema)
        numbers, categories, targets = positions["number"], positions["category"], [*positions["target"]]
    missing = np.nan if schema.source == "table" else None
    matrix = _side_by_side([table.numbers(column, missing=missing) for column in numbers], len(table))
    coded = tuple(roles.categories(table, column)[0] for column in categories)
    return Features(matrix, coded), targets[0] if targets else None


def _named(table: Table, name: str) -> int:
    """A column without a name was called by its position."""
    if (
        table.search(name) is None
        and name.isdecimal()
        and int(name) < table.width
        and table.name(int(name)) == name
    ):
        return int(name)
    return table.find(name)
