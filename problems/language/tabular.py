"""Sets and parameters from tables. Rows and wide headers are matched by label, never by order."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from copt.problems.errors import InputError, suggestion
from copt.problems.language.document import error_at, is_list
from copt.problems.language.keyed import Domain
from copt.problems.language.sets import IndexSet, Labels, distinct_set
from copt.problems.language.values import Constant
from copt.problems.numerals import is_number
from copt.problems.tables import read_table

_DEFAULT = "or give a `default:`"


class Sheet:
    """A table of one model. What the user should know, but is no error, is added to `messages`."""

    def __init__(self, path: Path, labels: Labels, messages: list[str]) -> None:
        self._path = path
        self._table = read_table(path)
        self._labels = labels
        self._messages = messages
        self._known_codes: dict[int, np.ndarray] = {}

    def index_set(self, name: str, names: Any) -> IndexSet:
        """The distinct values of some columns, in the order first seen."""
        columns = self._columns(names)
        result = distinct_set(name, self._keys(columns))
        result.origin = self._path, columns
        return result

    def has_labels(self, domain: Domain) -> bool:
        """False for one column, and for bare numbers in the shape of `domain`."""
        table = self._table
        is_bare = domain.shape == (len(table) + 1, table.width) and all(map(is_number, table.header or []))
        return table.width > 1 and not is_bare

    def parameter(
        self, name: str, spec: Mapping[str, Any], domain: Domain, default: Constant | None
    ) -> Constant:
        """A column in row order, a column keyed by the sets of `domain`, or a wide table."""
        columns, count = self._columns([spec["column"]] if "column" in spec else []), len(self._table)
        if not domain.axes:
            return self._cells(columns, np.arange(count), Domain((None,), (count,)), default)
        across = domain.axes[-1] if not columns and domain.axes[1:] and domain.arities[-1] == 1 else None
        rows = domain if across is None else Domain(domain.axes[:-1], domain.shape[:-1])
        keys = self._key_columns(spec, rows, columns)
        if across is not None:
            columns = self._wide_columns(across, keys, default is not None)
        columns = columns or [self._only_column(name, spec, keys)]
        return self._cells(columns, self._matched_rows(keys, rows, default is not None), domain, default)

    def _columns(self, names: Any) -> list[int]:
        return [self._table.find(str(name)) for name in (names if is_list(names) else [names])]

    def _error(self, cause: str, row: int | None = None) -> InputError:
        return InputError(
            cause, self._path, self._table.header_line if row is None else int(self._table.lines[row])
        )

    def _codes(self, column: int) -> np.ndarray:
        if column not in self._known_codes:
            texts, places = self._table.distinct(column)
            self._known_codes[column] = self._labels.codes_of_texts(texts)[places]
        return self._known_codes[column]

    def _keys(self, columns: Sequence[int]) -> list[np.ndarray]:
        for column in columns:
            if (empty := self._codes(column) == self._labels.code("")).any():
                raise self._table.error(
                    "a label is needed, but the cell is empty", int(np.argmax(empty)), column
                )
        return [self._codes(column) for column in columns]

    def _key_columns(self, spec: Mapping[str, Any], rows: Domain, values: list[int]) -> list[int]:
        """Those that `key:` names; else each set's own columns, if it comes from this table; else the first."""
        needed = sum(rows.arities)
        if "key" in spec:
            columns = self._columns(spec["key"])
            if len(columns) != needed:
                raise error_at(spec["key"], f"`key` names {len(columns)} columns, but the sets need {needed}")
            return columns
        chosen: list[int | None] = []
        for axis, arity in zip(rows.axes, rows.arities, strict=True):
            origin = axis.origin if axis is not None and rows.axes.count(axis) == 1 else None
            chosen += origin[1] if origin and origin[0] == self._path else [None] * arity
        free = [column for column in range(self._table.width) if column not in chosen + values]
        if len(free) < chosen.count(None):
            raise self._error(
                f"{needed} columns of labels are needed beside the values; add them, or drop `over`"
            )
        free = free[: chosen.count(None)]
        owners = [axis for axis, arity in zip(rows.axes, rows.arities, strict=True) for _ in range(arity)]
        for place, axis in enumerate(
            owners
        ):  # among the first columns, one that has a set's name is that set's
            if chosen[place] is None and axis is not None and owners.count(axis) == 1:
                named = (
                    column for column in free if self._table.name(column).casefold() == axis.name.casefold()
                )
                chosen[place] = next(named, None)
        free = [column for column in free if column not in chosen]
        return [free.pop(0) if column is None else column for column in chosen]

    def _only_column(self, name: str, spec: Mapping[str, Any], keys: list[int]) -> int:
        others = [column for column in range(self._table.width) if column not in keys]
        column = others[0] if len(others) == 1 else self._table.search(name)
        if column is None:
            choices = ", ".join(map(self._table.name, others[:12])) or "none"
            raise error_at(spec["file"], f"name the `column:` that holds {name}; the table has {choices}")
        return column

    def _wide_columns(self, across: IndexSet, keys: list[int], has_default: bool) -> list[int]:
        """The column of each member, or -1."""
        table, names = self._table, [self._labels.text(code) for code in across.columns[0].tolist()]
        exact, columns = set(names), []
        for name in names:
            column = table.search(name)
            is_anothers = column is not None and table.name(column) != name and table.name(column) in exact
            columns.append(-1 if column is None or column in keys or is_anothers else column)
        if -1 not in columns:
            return columns
        lacking, used = names[columns.index(-1)], {*columns, *keys}
        close = suggestion(
            lacking, [table.name(column) for column in range(table.width) if column not in used]
        )
        cause = f"there is no column for {lacking!r} of {across.name}"
        if max(columns) < 0:
            raise self._error(f"{cause} or any other; if each row holds one value, name its `column:`")
        if not has_default:
            raise self._error(cause + (close or f"; add one, {_DEFAULT}"))
        if close:
            self._messages.append(f"{self._path.name}: {cause}, so it has the default{close}")
        return columns

    def _matched_rows(self, columns: list[int], rows: Domain, has_default: bool) -> np.ndarray:
        """The table's row for each member, or -1."""
        keys, labels, only = self._keys(columns), self._labels, rows.axes[0]
        if rows.size == len(self._table) and only is not None and only.origin == (self._path, columns):
            return np.arange(rows.size)
        if repeat := IndexSet("", keys).groups.repeat():
            cause = f"the key {labels.joined(keys, repeat[0])!r} is repeated from line {self._table.lines[repeat[1]]}"
            raise self._error(f"{cause}; remove one row, or name more `key:` columns", repeat[0])
        positions = rows.positions(keys)
        source = rows.sources(positions)
        lacking = [rows.member(member, labels) for member in np.flatnonzero(source < 0)[:10_000].tolist()]
        if not lacking:
            return source
        spare = {labels.joined(keys, row): row for row in np.flatnonzero(positions < 0)[:1000].tolist()}
        if has_default and spare:
            self._check_spare_rows(spare, lacking)
        if has_default and (positions >= 0).any():
            return source
        where = f"column{'s' * (len(columns) > 1)} {', '.join(repr(self._table.name(column)) for column in columns)}"
        cause = f"there is no row for {lacking[0]!r} in {where}"
        if not spare:
            raise self._error(f"{cause}; add it, name the `key:` columns, {_DEFAULT}")
        close = suggestion(lacking[0], spare)
        key = next((key for key in spare if close.endswith(f" {key!r}?")), next(iter(spare)))
        cause += f", while this row's {key!r} matches no member"
        raise self._error(f"{cause}; spell the labels alike, name the `key:` columns, {_DEFAULT}", spare[key])

    def _check_spare_rows(self, spare: dict[str, int], lacking: list[str]) -> None:
        """A misspelt key must not pass as a member that is left to the default."""
        spellings = {_simplified(member): member for member in lacking}
        for key, row in spare.items():
            if member := spellings.get(_simplified(key)):
                raise self._error(f"the key {key!r} is spelt {member!r} in its set; use one spelling", row)
        key, row = next(iter(spare.items()))
        unused = f"{self._path.name}, line {self._table.lines[row]}: {key!r} matches no member and is unused"
        self._messages.append(f"{unused}, while {lacking[0]!r} has the default")

    def _cells(
        self, columns: list[int], source: np.ndarray, domain: Domain, default: Constant | None
    ) -> Constant:
        """The cells of these rows and columns (-1 for none): numbers if all are numbers, and else labels."""
        table, no_label = self._table, self._labels.code("")

        def gather(read: Callable[[int], np.ndarray], empty: Any) -> np.ndarray:
            data = np.full((len(source), len(columns)), empty)
            for place, column in enumerate(columns):
                if column >= 0:
                    data[:, place] = np.append(read(column), empty)[source]
            return data

        def filled(data: np.ndarray, gaps: np.ndarray, fill: Constant | None) -> Constant:
            if fill is not None:
                data[gaps] = fill.data
            elif gaps.any():
                row, place = np.argwhere(gaps)[0]
                cell = table.cells(columns[place])[source[row]]
                cause = f"a value is needed, but the cell {f'holds {cell!r}' if cell else 'is empty'}"
                raise table.error(f"{cause}; fill it in, {_DEFAULT}", source[row], columns[place])
            return Constant(data.reshape(1, *domain.shape), domain.axes)

        def as_labels() -> Constant:
            data = gather(self._codes, no_label)
            return filled(data, data == no_label, default and default.as_labels())

        try:
            data = gather(lambda column: table.numbers(column, missing=np.nan, infinite=True), np.nan)
        except InputError as complaint:
            value = as_labels()
            value.complaint = complaint
            return value
        if default is not None and default.has_text:
            return as_labels()
        value = filled(data, np.isnan(data), default)
        value.spelling = cache(as_labels)
        return value


def _simplified(key: str) -> str:
    return ",".join("".join(part.casefold().split()).removesuffix(".0") for part in key.split(","))
