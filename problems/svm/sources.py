"""Data from wherever the user has it: a file, a data frame, an array or a sparse matrix."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from copt.problems.errors import InputError
from copt.problems.files import FilePath, format_suffix, read_text
from copt.problems.svm import from_table, libsvm
from copt.problems.svm.dataset import Dataset, Features, Matrix, Schema, from_arrays
from copt.problems.svm.frames import FrameTable
from copt.problems.svm.from_table import Choices
from copt.problems.tables import Header, Table, parse_table, read_table

LARGEST = 1e150  # its square still fits a float


class Rows(NamedTuple):
    """Rows to predict, with their targets where the data has them."""

    features: Features
    target: np.ndarray | None = None
    unlabelled: np.ndarray | None = None
    messages: Sequence[str] = ()


def load_dataset(
    source: Any, y: Any, weights: Any, choices: Choices, task: str | None, as_is: bool
) -> Dataset:
    """`weights` is an array, or names a column. With `as_is`, a table's features are taken as a matrix."""
    if isinstance(weights, str | int):
        choices, weights = choices._replace(weights=weights), None
    opened = _open(source, choices.header)
    count = (
        len(opened)
        if isinstance(opened, Table)
        else len(opened.indptr) - 1
        if isinstance(opened, libsvm.Records)
        else opened.shape[0]
    )
    target = None if y is None or task == "outliers" else _labels(y, count)
    weights = None if weights is None else _weights(weights, count)
    if isinstance(opened, Table):
        data = from_table.dataset_of(opened, choices, task, as_is, target, weights)
        _require_moderate(data.features.numbers, data.path)
        return data
    path = source if isinstance(opened, libsvm.Records) else None
    if choices[:2] != (None, None) or len(choices.drop) or len(choices.categorical):
        raise InputError("only a table has columns to name as target, weights, dropped or categorical", path)
    if isinstance(opened, libsvm.Records):
        if not len(opened.indices):
            raise InputError("no line has a feature", path, 1)
        first = min(int(opened.indices.min()), 1)
        matrix = opened.matrix(first, int(opened.indices.max()) + 1 - first)
        _require_moderate(matrix, path)
        schema = Schema("libsvm", matrix.shape[1], first_index=first)
        if target is None and task != "outliers":
            target = _plain_labels(opened.labels)
    else:
        matrix, schema = opened, Schema("matrix", opened.shape[1])
    if target is None and task != "outliers":
        raise InputError("there are no labels to learn from; give them, or the task 'outliers'", path)
    return from_arrays(Features(matrix), schema, target, weights, task, path)


def load_rows(
    source: Any, schema: Schema, task: str, levels: Sequence[Sequence[str]], header: bool | None
) -> Rows:
    """The features that a model of this `schema` needs. `levels` are those of its categories."""
    opened = _open(source, partial(from_table.is_header, schema, levels) if header is None else header)
    if isinstance(opened, Table):
        features, column = from_table.features_of(opened, schema)
        _require_moderate(features.numbers, opened.path)
        if column is None or task == "outliers":
            return Rows(features)
        return Rows(features, *from_table.read_target(opened, column, task)[:2])
    path = source if isinstance(opened, libsvm.Records) else None
    if schema.names("category"):
        raise InputError("the model has columns of categories, so it needs a table or a data frame", path)
    if isinstance(opened, libsvm.Records):
        if schema.source == "table":
            raise InputError("the model was trained on a table, so it cannot read a LIBSVM file", path)
        first = (
            schema.first_index if schema.source == "libsvm" else min(int(opened.indices.min(initial=1)), 1)
        )
        matrix = opened.matrix(first, schema.width)
        _require_moderate(matrix, path)
        beyond = np.count_nonzero(opened.values) - matrix.nnz
        messages = [f"{beyond:,} values belong to features that training never saw, and were ignored."]
        return Rows(
            Features(matrix),
            None if task == "outliers" else _plain_labels(opened.labels),
            None,
            messages * bool(beyond),
        )
    given = [column.role for column in schema.columns if column.role in ("number", "dropped")]
    if opened.shape[1] == len(given) != schema.width:
        opened = opened[:, np.flatnonzero(np.array(given) == "number")]
    if opened.shape[1] != schema.width:
        raise InputError(f"X has {opened.shape[1]} features, but the model was trained on {schema.width}")
    return Rows(Features(opened))


def _open(source: Any, header: Header) -> Table | libsvm.Records | Matrix:
    if isinstance(source, str | os.PathLike):
        if format_suffix(source) in (".csv", ".tsv"):
            return read_table(source, header)
        text = read_text(source)
        return (
            libsvm.parse_libsvm(text, source)
            if libsvm.is_libsvm(text, source)
            else parse_table(text, source, header)
        )
    return FrameTable(source) if hasattr(source, "columns") else _matrix(source)


def _matrix(source: Any) -> Matrix:
    try:
        if np.iscomplexobj(source):
            raise ValueError("it is complex")
        if hasattr(source, "tocsr"):
            from scipy.sparse import csr_array

            matrix = csr_array(source, dtype=float)
            matrix.check_format()
            if not matrix.has_canonical_format:
                matrix = matrix.copy()
                matrix.sum_duplicates()
        else:
            matrix = np.asarray(source, float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a matrix of numbers, a data frame or a path: {error}") from None
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(
            f"X must have a row for each point and a column for each feature, not the shape {matrix.shape}"
        )
    if max(matrix.size, matrix.shape[1]) > libsvm.MOST_FEATURES:
        raise InputError(f"X has more than {libsvm.MOST_FEATURES:,} entries or columns, which is the limit")
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if not -LARGEST < values.min(initial=0.0) <= values.max(initial=0.0) < LARGEST:
        at = int(np.argmin(np.abs(values) < LARGEST))
        row, column = (
            divmod(at, matrix.shape[1]) if values is matrix else (matrix.tocoo().row[at], matrix.indices[at])
        )
        cause = f"X[{row}, {column}] is {values.flat[at]}, but must be a finite number below {LARGEST:g}"
        raise InputError(f"{cause}; only files and data frames may have missing cells")
    return matrix


def _require_moderate(matrix: Matrix, path: FilePath | None) -> None:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if (
        np.fmax.reduce(values, None, initial=0) >= LARGEST
        or np.fmin.reduce(values, None, initial=0) <= -LARGEST
    ):
        raise InputError(f"a feature is {LARGEST:g} or more in size, too large to compute with", path)


def _vector(values: Any, name: str, count: int) -> np.ndarray:
    try:
        vector = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be a vector") from None
    if vector.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{name} must have one entry for each of the {count} rows, not the shape {vector.shape}"
        )
    return vector.ravel()


def _labels(y: Any, count: int) -> np.ndarray:
    labels = _vector(y, "y", count)
    if labels.dtype.kind in "OTS":
        items = labels.tolist()
        kinds = {isinstance(item, str | bytes) for item in items}
        labels = np.array(items)
        if len(kinds) > 1 or labels.dtype.kind not in "biufUS" or labels.ndim > 1:
            raise InputError("y must hold only numbers or only text, with none missing")
        labels = np.char.decode(labels, "utf-8", "replace") if labels.dtype.kind == "S" else labels
    if labels.dtype.kind not in "biufU":
        raise InputError(f"y must hold numbers or text, not {labels.dtype}")
    if labels.dtype.kind == "f" and not (moderate := np.abs(labels.astype(float)) < LARGEST).all():
        raise InputError(
            f"y[{np.argmin(moderate)}] is {labels[np.argmin(moderate)]}, but must be a finite number"
        )
    return labels


def _plain_labels(labels: np.ndarray | None) -> np.ndarray | None:
    whole = labels is not None and (labels % 1 == 0).all() and np.abs(labels).max() < 2**53
    return labels.astype(np.int64) if labels is not None and whole else labels


def _weights(weights: Any, count: int) -> np.ndarray:
    vector = _vector(weights, "weights", count)
    if vector.dtype.kind not in "biuf" or not ((vector >= 0) & np.isfinite(vector)).all():
        raise InputError("weights must be finite numbers, none of them negative")
    return vector.astype(float)
