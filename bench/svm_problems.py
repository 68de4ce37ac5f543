"""The data of the SVM suites, and the check of an answer."""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Task(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    options: dict[str, Any]  # C, gamma and, for regression, epsilon
    reference: float | None = None  # scikit-learn's test score

    @property
    def regresses(self) -> bool:
        return "epsilon" in self.options

    def score(self, predicted: np.ndarray) -> float:
        if self.regresses:
            return float(1 - np.mean((predicted - self.y_test) ** 2) / self.y_test.var())
        return float(np.mean(predicted == self.y_test))


def split(X: Any, y: np.ndarray, options: dict[str, Any], reference: float | None = None) -> Task:
    """Every fifth row is for testing."""
    seen = np.arange(len(y)) % 5 != 4
    return Task(X[seen], y[seen], X[~seen], y[~seen], options, reference)


def _public(folder: Path, row: dict[str, str]) -> Task:
    from sklearn.datasets import load_svmlight_file

    path = folder / row["file"]
    if ".libsvm" in path.name:
        X, y = load_svmlight_file(str(path))
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    else:
        X = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(int(row["features"])))
        y = np.loadtxt(path, str, delimiter=",", skiprows=1, usecols=-1)
    y = y.astype(float) if row["task"] == "regression" else np.unique(y, return_inverse=True)[1]
    options = {name: float(row[name]) for name in ("C", "gamma", "epsilon") if row[name] != "-"}
    return split(X, y, options, float(row["score"]))


def public_tasks(data: Path) -> Iterator[tuple[str, Callable[[], Task]]]:
    with open(data / "svm" / "reference.tsv") as stream:
        for row in list(csv.DictReader(stream, delimiter="\t")):
            yield row["file"].partition(".")[0], partial(_public, data / "svm", row)


def mixture(rows: int, features: int, classes: int, noise: float) -> Task:
    """Each class is four Gaussian clouds."""
    random = np.random.default_rng(0)
    cloud = random.integers(4 * classes, size=rows)
    X = random.normal(size=(4 * classes, features))[cloud] + noise * random.normal(size=(rows, features))
    return split(X, cloud % classes, {"C": 1.0, "gamma": 1 / (features * X.var())})


def waves(rows: int) -> Task:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 6))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * random.normal(size=rows)
    return split(X, y, {"C": 4.0, "gamma": 0.15, "epsilon": 0.15})


def halfspace(rows: int, features: int = 20) -> Task:
    """Labels from a plane, with about a tenth of them wrong."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features)) / features**0.5
    y = X @ random.normal(size=features) + 0.2 + 0.3 * random.normal(size=rows) > 0
    return split(X, y.astype(int), {"C": 1.0})


GENERATED: list[tuple[str, Callable[[], Task]]] = [
    ("mixture-12k", partial(mixture, 15_000, 10, 2, 0.9)),
    ("ten-classes", partial(mixture, 10_000, 16, 10, 1.0)),
    ("wide-256", partial(mixture, 6_000, 256, 2, 5.0)),
    ("waves-8k", partial(waves, 10_000)),
]


def violation(task: Task, support: np.ndarray, coefficients: np.ndarray) -> float:
    """LIBSVM's stopping measure over all rows and pairs of classes, with scikit-learn's float64 kernel."""
    from sklearn.metrics.pairwise import rbf_kernel

    X, y, C, epsilon = task.X, task.y, task.options["C"], task.options.get("epsilon", 0.0)
    dense = np.zeros((len(y), coefficients.shape[1]))
    dense[support] = coefficients

    def measure(rows: np.ndarray, beta: np.ndarray, target: np.ndarray, lower: Any, upper: Any) -> float:
        if abs(beta.sum()) > 1e-8 * C * len(rows) or (beta < lower).any() or (beta > upper).any():
            return np.inf
        centres, parts = X[rows[beta != 0]], np.array_split(rows, len(rows) // 500 + 1)
        sums = [rbf_kernel(X[part], centres, task.options["gamma"]) @ beta[beta != 0] for part in parts]
        residual = target - np.concatenate(sums)
        up, down = (
            residual - np.where(beta >= 0, epsilon, -epsilon),
            residual + np.where(beta <= 0, epsilon, -epsilon),
        )
        return float(up[beta < upper].max() - down[beta > lower].min())

    if task.regresses:
        return measure(np.arange(len(y)), dense[:, 0], y, -C, C)
    if not isinstance(X, np.ndarray) and X.shape[1] <= 1000:
        X = X.toarray()
    worst = 0.0
    for a, b in combinations(range(coefficients.shape[1] + 1), 2):
        rows = np.flatnonzero((y == a) | (y == b))
        later = y[rows] == b
        beta = dense[rows, np.where(later, a, b - 1)]
        worst = max(worst, measure(rows, beta, 2.0 * later - 1, C * later - C, C * later))
    return worst
