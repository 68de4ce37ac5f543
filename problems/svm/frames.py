"""A data frame, read as a table."""

from typing import Any

import numpy as np

from copt.problems.errors import InputError
from copt.problems.layout import Record
from copt.problems.tables import Table


class FrameTable(Table):
    """Its numeric columns stay arrays. The others become text, with "" where a value is missing."""

    def __init__(self, frame: Any) -> None:
        names = [str(name) for name in frame.columns]
        if len(set(names)) < len(names):
            raise InputError("two columns of the data frame have the same name")
        if not len(frame) or not names:
            raise InputError("the data frame is empty")
        columns = [_column(np.asarray(frame[name])) for name in frame.columns]
        super().__init__(None, Record(0, names), np.zeros(len(frame), int), columns)

    def cells(self, column: int, rows: slice = slice(None)) -> list[str]:
        cells = self._columns[column][rows]
        return (
            [repr(number).removesuffix(".0") for number in cells.tolist()]
            if isinstance(cells, np.ndarray)
            else cells
        )

    def distinct(self, column: int) -> tuple[list[str], np.ndarray]:
        if not isinstance(self._columns[column], np.ndarray):
            return super().distinct(column)
        return Table(None, None, self.lines, [self.cells(column)]).distinct(0)

    def error(self, cause: str, row: int, column: int) -> InputError:
        return InputError(f"in row {row} (from 0) of column {self.name(column)!r}, {cause}")

    def _plain_numbers(self, column: int) -> np.ndarray | None:
        cells = self._columns[column]
        return cells if isinstance(cells, np.ndarray) else None


def _column(values: np.ndarray) -> Any:
    if values.dtype.kind in "iuf":
        return values.astype(float)
    return ["" if value is None else str(value).strip() for value in values.tolist()]
