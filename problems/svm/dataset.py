"""Rows to learn from, before any encoding, and what is remembered about their columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from copt.problems.errors import InputError, suggestion
from copt.problems.files import FilePath
from copt.problems.numerals import parse_number

Matrix = Any  # a float64 array, or a SciPy csr_array with sorted indices and no repeats
Role = Literal["number", "category", "dropped", "target", "weights"]

MOST_CODES = 20  # whole numbers with up to so many values are taken as classes
MOST_CLASSES = 1000


class Column(NamedTuple):
    name: str
    role: Role
    note: str = ""


class Schema(NamedTuple):
    """How to find the same features in other data."""

    source: Literal["table", "matrix", "libsvm"]
    width: int  # of the numbers
    columns: tuple[Column, ...] = ()  # of a table, in its order
    named: bool = False  # whether the table had a header
    first_index: int = 0  # what the first of a matrix's columns is called

    def names(self, role: Role) -> list[str]:
        return [column.name for column in self.columns if column.role == role]


class Coded(NamedTuple):
    """A column as its different values, and each row's position among them."""

    levels: Any
    codes: np.ndarray


class Features(NamedTuple):
    numbers: Matrix  # a table's missing cells are NaN
    categories: tuple[Coded, ...] = ()  # a missing cell has the level ""

    def take(self, rows: np.ndarray | slice) -> "Features":
        return Features(
            self.numbers[rows], tuple(Coded(levels, codes[rows]) for levels, codes in self.categories)
        )


@dataclass(frozen=True)
class Dataset:
    features: Features
    schema: Schema
    task: str  # classify, regress or outliers
    target: np.ndarray  # positions in `classes`, or values; zeros if there is no target
    classes: np.ndarray  # sorted; empty unless classifying
    weights: np.ndarray  # positive
    rows: np.ndarray  # the number of each row in the user's data
    given_rows: int  # with those left out
    path: FilePath | None = None
    messages: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, some: np.ndarray) -> "Dataset":
        """Some of the rows, with only the classes that they have."""
        target, classes = self.target[some], self.classes
        if len(classes):
            present = np.bincount(target, minlength=len(classes)) > 0
            target, classes = (np.cumsum(present) - 1)[target], classes[present]
        features, weights, rows = self.features.take(some), self.weights[some], self.rows[some]
        return replace(self, features=features, target=target, classes=classes, weights=weights, rows=rows)

    def with_class_weights(self, class_weight: str | Mapping[Any, float] | None) -> "Dataset":
        if class_weight is None:
            return self
        if isinstance(class_weight, str):
            totals = np.bincount(self.target, self.weights)
            factors = totals.mean() / totals
        else:
            factors = np.ones(len(self.classes))
            for label, factor in class_weight.items():
                factors[self._class_named(label)] = factor
        weighted = replace(self, weights=self.weights * factors[self.target])
        return weighted if factors.all() else weighted.take(np.flatnonzero(weighted.weights))

    def _class_named(self, label: Any) -> int:
        known = self.classes.tolist()
        for spelling in (label, str(label), parse_number(str(label))):
            if spelling in known:
                return known.index(spelling)
        advice = (
            suggestion(str(label), map(str, known)) or f"; the classes are {', '.join(map(str, known[:12]))}"
        )
        raise InputError(f"class_weight names {label!r}, which is not a class{advice}", self.path)


def task_of(values: np.ndarray) -> str:
    """What a numeric target calls for: two values or a few whole-number codes are classes."""
    if len(np.unique(values[:200])) > MOST_CODES:
        return "regress"
    different = np.unique(values)
    few = len(different) <= min(MOST_CODES, max(len(values) / 3, min(5, len(values) - 1)))
    return "classify" if len(different) <= 2 or (few and (different % 1 == 0).all()) else "regress"


def from_arrays(
    features: Features, schema: Schema, target: np.ndarray | None, weights: np.ndarray | None, task: str | None,
    path: FilePath | None = None,
) -> Dataset:  # fmt: skip
    """The dataset of checked arrays. A row of weight zero is absent."""
    given_rows = features.numbers.shape[0]
    rows = np.arange(given_rows)
    if weights is None:
        weights = np.ones(len(rows))
    elif not weights.all():
        rows = np.flatnonzero(weights)
        features, weights, target = (
            features.take(rows),
            weights[rows],
            None if target is None else target[rows],
        )
        if not len(rows):
            raise InputError("every weight is zero, so there are no rows to learn from", path)
    classes = np.zeros(0)
    if target is None:
        return Dataset(
            features, schema, "outliers", np.zeros(len(rows)), classes, weights, rows, given_rows, path
        )
    is_text = target.dtype.kind not in "biuf"
    task = task or ("classify" if is_text else task_of(target.astype(float, copy=False)))
    if task == "classify":
        classes = np.unique(target[:: len(target) // 1000 + 1])  # a sample usually has them all
        codes = np.searchsorted(classes[:-1], target)
        classes, target = (
            (classes, codes) if (classes[codes] == target).all() else np.unique(target, return_inverse=True)
        )
    elif is_text:
        raise InputError(f"regression needs a target of numbers, but it holds {str(target[0])!r}", path)
    else:
        target = target.astype(float)
    return Dataset(features, schema, task, target, classes, weights, rows, given_rows, path)


def require_classes(data: Dataset) -> None:
    """Refuses a target that cannot be classified."""
    count, name = len(data.classes), "".join(f" {name!r}" for name in data.schema.names("target"))
    if count < 2:
        only = data.classes.tolist()[0] if count else None
        cause = f"the target{name} has only one class ({only!r}), and classification needs two or more"
        raise InputError(f"{cause}; choose another target, or the task 'outliers'", data.path)
    if count > MOST_CLASSES or (count > MOST_CODES and count > 0.6 * len(data)):
        cause = (
            f"the target{name} has {count:,} different values in {len(data):,} rows, too many to be classes"
        )
        raise InputError(f"{cause}; choose another target, or the task 'regress'", data.path)
