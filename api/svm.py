"""Support vector machines: `train`, `tune`, `cluster` and `load`."""

import time
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from copt.problems.errors import InputError
from copt.problems.files import FilePath
from copt.problems.svm.dataset import Dataset, require_classes
from copt.problems.svm.from_table import Choices
from copt.problems.svm.precomputed import require_kernel_matrix
from copt.problems.svm.sources import load_dataset
from copt.solvers.result import Callback
from copt.solvers.svm.options import Options, options_from

if TYPE_CHECKING:
    from copt.solvers.svm.model import Model

__all__ = ["cluster", "load", "train", "tune", "warmup"]


def train(
    X: Any, y: Any = None, *, weights: Any = None, callback: Callback | None = None, **options: Any
) -> "Model":
    """Trains a machine on an array, a sparse matrix, a data frame, or the path of a table or a LIBSVM file.

    The options are the flags of `copt svm train`. Without `y`, the target is a column of X. `weights` has a
    number for each row, or names a column. `callback` gets each iterate, and stops the run by returning true.
    """
    return job("train", X, y, weights, callback, **options)()


def tune(
    X: Any, y: Any = None, *, weights: Any = None, callback: Callback | None = None, **options: Any
) -> "Model":
    """Searches lists of C and of gamma (or sigma) by cross-validation, and trains the best on all rows.

    The model's `search` holds the score of each setting. The other arguments are those of `train`.
    """
    return job("tune", X, y, weights, callback, **options)()


def cluster(
    X: Any, y: Any = None, *, weights: Any = None, callback: Callback | None = None, **options: Any
) -> "Model":
    """Support vector clustering. The model's `labels` number the clusters from the largest, and its `predict`
    labels new points. Without `sigma` or `gamma`, the width is chosen from the data.

    Known groups, as `y` or a `target` column, serve only for the `score`: the adjusted Rand index.
    """
    return job("cluster", X, y, weights, callback, **options)()


def load(path: FilePath) -> "Model":
    """Reads a model that `Model.save` or `copt svm train -o` wrote."""
    from copt.solvers.svm import storage

    return storage.load(path)


def warmup() -> None:
    """Compiles every kernel that the machines use."""
    from copt.solvers.svm.run import load_kernels

    for linear, joint in ((False, False), (True, False), (False, True)):
        load_kernels(linear, joint)


def job(
    verb: str, X: Any, y: Any = None, weights: Any = None, callback: Callback | None = None, **given: Any
) -> Callable[[], "Model"]:
    """Reads and checks the input of `train`, `tune` or `cluster`, and returns the rest of the work. Only that
    imports Numba, so bad input never waits for it."""
    began = time.perf_counter()
    choices = _choices(given)
    grid = _grid(given) if verb == "tune" else ([], [])
    options = options_from(given)
    if y is not None and choices.target is not None:
        raise InputError("give y or name a target column, not both")
    if verb == "cluster":
        data, options = _read_for_clustering(X, y, weights, choices, options, "C" in given)
    else:
        data = _read(X, y, weights, choices, options)
    seconds = time.perf_counter() - began

    def finish() -> "Model":
        from copt.solvers.svm import training
        from copt.solvers.svm.run import running

        with running(options, callback, seconds) as run:
            if verb == "cluster":
                from copt.solvers.svm import clusters

                return clusters.cluster(data, options, run)
            return (
                training.tune(data, options, *grid, run)
                if verb == "tune"
                else training.train(data, options, run)
            )

    return finish


def _choices(given: dict[str, Any]) -> Choices:
    """Takes what concerns the columns out of `given`."""
    columns = {name: given.pop(name) for name in Choices._fields if name in given}
    for name in ("drop", "categorical"):
        names = columns.get(name)
        columns[name] = () if names is None else [names] if isinstance(names, str | Integral) else list(names)
    return Choices(**columns)


def _grid(given: dict[str, Any]) -> tuple[list[float], list[float]]:
    """Takes the values of C and of gamma to try out of `given`."""
    settings = {}
    for name in ("C", "gamma", "sigma"):
        values = given.pop(name, None)
        settings[name] = [
            Options(**{name: value}) for value in ([] if values is None else np.ravel(values).tolist())
        ]
    widths = [setting.given_gamma for setting in settings["gamma"] + settings["sigma"]]
    return [setting.C for setting in settings["C"]], [gamma for gamma in widths if gamma is not None]


def _read(X: Any, y: Any, weights: Any, choices: Choices, options: Options) -> Dataset:
    is_precomputed = options.kernel == "precomputed"
    data = load_dataset(X, y, weights, choices, options.implied_task, as_is=is_precomputed)
    options.check_for(data.task)
    if data.task == "classify":
        data = data.with_class_weights(options.class_weight)
        require_classes(data)
    if is_precomputed:
        require_kernel_matrix(data)
    return data


def _read_for_clustering(
    X: Any, y: Any, weights: Any, choices: Choices, options: Options, has_price: bool
) -> tuple[Dataset, Options]:
    if options.kernel != "rbf":
        raise InputError("clustering needs the Gaussian kernel, rbf")
    if has_price and options.nu is not None:
        raise InputError("give C or nu, not both: C is 1 / (nu x rows)")
    options.check_for("outliers")
    has_groups = y is not None or choices.target is not None
    data = load_dataset(X, y, weights, choices, "classify" if has_groups else "outliers", as_is=False)
    if has_price and options.C < 1:
        options = replace(options, nu=min(1.0, 1 / (options.C * len(data))))
    return replace(data, task="outliers"), options
