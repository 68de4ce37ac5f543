"""Sets and parameters from tables. Rows and wide headers are matched by label, never by order."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from copt.problems.errors import InputError, suggestion
from copt.problems.language.document import error_at, is_list
from copt.problems.language.keyed import Domain
from copt.problems.language.sets import Groups, IndexSet, Labels
from copt.problems.language.values import Constant
from copt.problems.tables import Table

_DEFAULT = "or give a `default:`"


def columns_named(table: Table, names: Any) -> list[int]:
    return [table.find(str(name)) for name in (names if is_list(names) else [names])]


def read_set(name: str, table: Table, columns: list[int], labels: Labels) -> IndexSet:
    """The distinct values of some columns, in the order first seen."""
    keys = _keys(table, columns, labels)
    first = np.sort(Groups(keys).first[:-1])
    result = IndexSet(name, [key[first] for key in keys])
    result.origin = Path(table.path), columns
    return result


def read_parameter(
    name: str,
    spec: Mapping[str, Any],
    table: Table,
    domain: Domain,
    default: Constant | None,
    labels: Labels,
    note: Callable[[str], None],
) -> Constant:
    """A column in row order, a column keyed by the sets of `domain`, or a wide table."""
    column = table.find(str(spec["column"])) if "column" in spec else None
    if not domain.axes:
        assert column is not None
        return _cells(table, [column], np.arange(len(table)), Domain((None,), (len(table),)), default, labels)
    last = domain.axes[-1]
    is_wide = column is None and len(domain.axes) > 1 and last is not None and last.arity == 1
    rows = Domain(domain.axes[:-1], domain.shape[:-1]) if is_wide else domain
    key_columns = _key_columns(spec, table, rows, column)
    if is_wide:
        assert last is not None
        columns = _wide_columns(table, last, key_columns, default is not None, labels, note)
    else:
        columns = [column if column is not None else _only_column(name, spec, table, key_columns)]
    source = _matched_rows(table, key_columns, rows, default is not None, labels, note)
    return _cells(table, columns, source, domain, default, labels)


def _keys(table: Table, columns: Sequence[int], labels: Labels) -> list[np.ndarray]:
    keys = []
    for column in columns:
        texts, codes = table.distinct(column)
        if "" in texts:
            raise table.error(
                "a label is needed, but the cell is empty", int(np.argmax(codes == texts.index(""))), column
            )
        keys.append(labels.codes(texts)[codes])
    return keys


def _key_columns(spec: Mapping[str, Any], table: Table, rows: Domain, value_column: int | None) -> list[int]:
    """Those that `key:` names; else each set's own columns, if it comes from this table; else the first."""
    needed = sum(rows.arities)
    if "key" in spec:
        columns = columns_named(table, spec["key"])
        if len(columns) != needed:
            raise error_at(spec["key"], f"`key` names {len(columns)} columns, but the sets need {needed}")
        return columns
    chosen: list[int | None] = []
    for axis, arity in zip(rows.axes, rows.arities, strict=True):
        origin = axis.origin if axis is not None else None
        is_own = origin and origin[0] == table.path and rows.axes.count(axis) == 1
        chosen += origin[1] if origin and is_own else [None] * arity
    free = [column for column in range(table.width) if column not in chosen and column != value_column]
    if len(free) < chosen.count(None):
        cause = f"{needed} columns of labels are needed beside the values; add them, or drop `over`"
        raise InputError(cause, table.path, table.header_line)
    return [free.pop(0) if column is None else column for column in chosen]


def _only_column(name: str, spec: Mapping[str, Any], table: Table, keys: list[int]) -> int:
    others = [column for column in range(table.width) if column not in keys]
    column = others[0] if len(others) == 1 else table.search(name)
    if column is None:
        choices = ", ".join(table.name(other) for other in others[:12]) or "none"
        raise error_at(spec["file"], f"name the `column:` that holds {name}; the table has {choices}")
    return column


def _wide_columns(
    table: Table,
    across: IndexSet,
    keys: list[int],
    may_lack: bool,
    labels: Labels,
    note: Callable[[str], None],
) -> list[int]:
    """The column of each member, or -1."""
    names = [labels.text(code) for code in across.columns[0].tolist()]
    exact, columns = set(names), []
    for name in names:
        column = table.search(name)
        is_anothers = column is not None and table.name(column) != name and table.name(column) in exact
        columns.append(-1 if column is None or column in keys or is_anothers else column)
    if -1 in columns:
        lacking, used = names[columns.index(-1)], {*columns, *keys}
        spare = [table.name(column) for column in range(table.width) if column not in used]
        cause = f"there is no column for {lacking!r} of {across.name}"
        if max(columns) < 0:
            cause += ", nor for any other member; for a table with a row for each value, name its `column:`"
        elif may_lack:
            if close := suggestion(lacking, spare):
                note(f"{Path(table.path).name}: {cause}, so it has the default{close}")
            return columns
        else:
            cause += suggestion(lacking, spare) or f"; add one, {_DEFAULT}"
        raise InputError(cause, table.path, table.header_line)
    return columns


def _matched_rows(
    table: Table,
    columns: list[int],
    rows: Domain,
    may_lack: bool,
    labels: Labels,
    note: Callable[[str], None],
) -> np.ndarray:
    """The table's row for each member, or -1."""
    keys = _keys(table, columns, labels)
    if repeat := Groups(keys).repeat():
        row, first = repeat
        cause = f"the key {labels.joined(keys, row)!r} is repeated from line {table.lines[first]}"
        raise InputError(
            f"{cause}; remove one row, or name more `key:` columns", table.path, int(table.lines[row])
        )
    positions = rows.positions(keys)
    source = rows.sources(positions)
    if (source >= 0).all():
        return source
    spare = {labels.joined(keys, row): row for row in np.flatnonzero(positions < 0)[:1000].tolist()}
    if may_lack:
        _check_spare_rows(table, spare, rows, source, labels, note)
        if (positions >= 0).any():
            return source
    lacking = rows.member(int(np.argmax(source < 0)), labels)
    where = f"column{'s' * (len(columns) > 1)} {', '.join(repr(table.name(column)) for column in columns)}"
    advice = suggestion(lacking, spare) or f"; add it, name the `key:` columns, {_DEFAULT}"
    raise InputError(f"there is no row for {lacking!r} in {where}{advice}", table.path, table.header_line)


def _check_spare_rows(
    table: Table,
    spare: dict[str, int],
    rows: Domain,
    source: np.ndarray,
    labels: Labels,
    note: Callable[[str], None],
) -> None:
    """A misspelt key must not pass as a member that is left to the default."""
    if not spare:
        return
    lacking = [rows.member(member, labels) for member in np.flatnonzero(source < 0)[:10_000].tolist()]
    spellings = {_simplified(member): member for member in lacking}
    for key, row in spare.items():
        if member := spellings.get(_simplified(key)):
            cause = f"the key {key!r} is spelt {member!r} in its set; use one spelling"
            raise InputError(cause, table.path, int(table.lines[row]))
    key, row = next(iter(spare.items()))
    place = f"{Path(table.path).name}, line {table.lines[row]}"
    note(
        f"{place}: the row for {key!r} matches no member and is unused, while {lacking[0]!r} has the default"
    )


def _simplified(key: str) -> str:
    return ",".join("".join(part.casefold().split()).removesuffix(".0") for part in key.split(","))


def _cells(
    table: Table,
    columns: list[int],
    source: np.ndarray,
    domain: Domain,
    default: Constant | None,
    labels: Labels,
) -> Constant:
    """The cells of these rows and columns (-1 for none): numbers if all are numbers, and else labels."""
    shape = (1, *domain.shape)

    def gather(read: Callable[[int], np.ndarray], empty: Any) -> np.ndarray:
        data = np.full((len(source), len(columns)), empty)
        for place, column in enumerate(columns):
            if column >= 0:
                data[:, place] = np.append(read(column), empty)[source]
        return data

    def filled(data: np.ndarray, gaps: np.ndarray, fill: Callable[[Constant], Any]) -> Constant:
        if gaps.any():
            if default is None:
                row, place = np.argwhere(gaps)[0]
                cell = table.cells(columns[place])[source[row]]
                cause = f"a value is needed, but the cell {f'holds {cell!r}' if cell else 'is empty'}"
                raise table.error(f"{cause}; fill it in, {_DEFAULT}", source[row], columns[place])
            data[gaps] = fill(default)
        return Constant(data.reshape(shape), domain.axes)

    def label_codes(column: int) -> np.ndarray:
        texts, codes = table.distinct(column)
        return labels.codes(texts)[codes]

    def as_labels() -> Constant:
        data = gather(label_codes, labels.code(""))
        return filled(data, data == labels.code(""), lambda value: value.as_labels().data)

    try:
        data = gather(lambda column: table.numbers(column, missing=np.nan, infinite=True), np.nan)
    except InputError as complaint:
        value = as_labels()
        value.complaint = complaint
        return value
    if default is not None and default.has_text:
        return as_labels()
    value = filled(data, np.isnan(data), lambda value: value.data)
    value.spelling = cache(as_labels)
    return value
