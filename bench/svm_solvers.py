"""copt and its peers, each set up as well as an ordinary user would."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench.svm_problems import Task
from bench.worker import SelfTimed, Solver, best_time

Run = Callable[[], Any]
GRID_PRICES = [0.1, 1.0, 10.0, 100.0, 1000.0]
GRID_FACTORS = [1 / 16, 1 / 4, 1.0, 4.0, 16.0]  # times 1 / features, on standardized features


def _warm_copt() -> None:
    from copt import svm

    svm.warmup()


def copt(prepare: Callable[[Task], Run], name: str = "copt") -> Solver:
    return Solver(name, prepare, warmup=_warm_copt)


def _fit_and_predict(fit: Run, X_test: Any, describe: Callable[[Any], dict[str, Any]]) -> Run:
    predictions: list[SelfTimed] = []

    def run() -> SelfTimed:
        model, seconds = best_time(fit, 1)
        if not predictions:
            predictions.append(best_time(partial(model.predict, X_test), 3))
        predicted, predicting = predictions[0]
        return SelfTimed({"predicted": predicted, "predicting": predicting, **describe(model)}, seconds)

    return run


def train_copt(task: Task, **options: Any) -> Run:
    from copt import svm

    def describe(model: Any) -> dict[str, Any]:
        return {"status": model.status, "support": model.support, "coefficients": model.machine.coefficients}

    kind = "regress" if task.regresses else "classify"
    fit = partial(svm.train, task.X, task.y, task=kind, scale=False, **task.options, **options)
    return _fit_and_predict(fit, task.X_test, describe)


def _train_peer(package: str, dtype: type, densify: bool, task: Task) -> Run:
    from importlib import import_module

    warnings.simplefilter("ignore")
    machines = import_module(f"{package}.svm")
    machine = (machines.SVR if task.regresses else machines.SVC)(cache_size=2000, **task.options)
    X, X_test = (part.astype(dtype) for part in (task.X, task.X_test))
    if densify:
        if isinstance(X, np.ndarray) or X.shape[1] > 1000:
            return lambda: None
        X, X_test = X.toarray(), X_test.toarray()
    return _fit_and_predict(partial(machine.fit, X, task.y), X_test, lambda _: {})


KERNEL_SOLVERS = [
    copt(train_copt),
    Solver("scikit-learn", partial(_train_peer, "sklearn", np.float64, False), "sklearn"),
    *(
        Solver("Intel", partial(_train_peer, "sklearnex", dtype, densify), "sklearnex")
        for dtype, densify in [(np.float32, False), (np.float64, False), (np.float32, True)]
    ),
]


def linear_objective(task: Task, weights: np.ndarray, bias: float) -> float:
    """LIBLINEAR's, in which the bias is penalized."""
    slack = np.maximum(0, 1 - (2 * task.y - 1) * (task.X @ weights + bias))
    return float((weights @ weights + bias**2) / 2 + slack.sum())


def linear_copt(task: Task, formulation: str = "mangasarian") -> Run:
    from copt import svm

    def run() -> tuple[np.ndarray, float]:
        model = svm.train(task.X, task.y, kernel="linear", scale=False, formulation=formulation)
        return model.weights, model.bias

    return run


def linear_peer(task: Task) -> Run:
    """LIBLINEAR at the loosest tolerance that reaches the goal. Only that run is charged."""
    from sklearn.svm import LinearSVC

    tolerances = [1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5]

    def run() -> SelfTimed:
        while True:
            began = time.perf_counter()
            peer = LinearSVC(loss="hinge", tol=tolerances[0], max_iter=10**7, random_state=0).fit(
                task.X, task.y
            )
            answer, seconds = (peer.coef_[0], peer.intercept_[0]), time.perf_counter() - began
            if len(tolerances) == 1 or linear_objective(task, *answer) <= task.reference:
                return SelfTimed(answer, seconds)
            tolerances.pop(0)

    return run


def _grid(task: Task) -> dict[str, list[float]]:
    return {"C": GRID_PRICES, "gamma": [factor / task.X.shape[1] for factor in GRID_FACTORS]}


def tune_copt(task: Task) -> Run:
    from copt import svm

    return lambda: svm.tune(task.X, task.y, task="classify", scale=False, cv=5, **_grid(task)).cv_score


def tune_peer(task: Task) -> Run:
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.svm import SVC

    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    GridSearchCV(SVC(), {"C": [1, 2]}, cv=2, n_jobs=2).fit(
        np.eye(8), np.arange(8) % 2
    )  # starts its processes
    return lambda: (
        GridSearchCV(SVC(cache_size=2000), _grid(task), cv=folds, n_jobs=2).fit(task.X, task.y).best_score_
    )
