"""Cross-validation. The encoding and the scaling are fitted inside each fold."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from copt.problems.errors import InputError
from copt.problems.svm.dataset import Dataset
from copt.solvers.result import Status
from copt.solvers.svm.crew import Crew, Stopped
from copt.solvers.svm.fitting import fit_path
from copt.solvers.svm.gram import gram_of, stacked
from copt.solvers.svm.machine import class_scores, decisions
from copt.solvers.svm.options import Options
from copt.solvers.svm.preparation import prepare


class HeldOut(NamedTuple):
    """What the machine of one fold, C and gamma says about the rows that it did not see."""

    rows: np.ndarray
    predicted: np.ndarray  # positions in the whole data's classes, or values
    decided: np.ndarray | None  # kept for calibration, if the fold has every class
    status: Status


def folds_of(data: Dataset, count: int, seed: int) -> np.ndarray:
    """The fold of each row: at random, with each class spread evenly."""
    if count > len(data):
        raise InputError(f"{count} folds need as many rows, but there are {len(data)}", data.path)
    order = np.random.default_rng(seed).permutation(len(data))
    if data.task == "classify":
        order = order[np.argsort(data.target[order], kind="stable")]
    folds = np.empty(len(data), int)
    folds[order] = np.arange(len(data)) % count
    return folds


def cross_validate(
    data: Dataset, options: Options, folds: np.ndarray, gammas: Sequence[float | None], prices: Sequence[float],
    crew: Crew, on_done: Callable[[int, list[list[HeldOut]]], None] | None = None,
) -> list[list[list[HeldOut]] | None]:  # fmt: skip
    """[gamma][C][fold], with None for a gamma that was not finished. `on_done` hears of each that is.

    Each job is one gamma in one fold. It walks up the values of C with warm starts and the same Gram rows,
    and then predicts for all of them in one pass.
    """
    count = int(folds.max()) + 1
    done: list[dict[int, list[HeldOut]]] = [{} for _ in gammas]
    results: list[list[list[HeldOut]] | None] = [None] * len(gammas)

    def run(job: tuple[int, int], share: Crew) -> None:
        which, fold = job
        try:
            share.check()
            done[which][fold] = _one_fold(data, options, folds == fold, gammas[which], prices, share)
        except Stopped:
            return
        if len(done[which]) == count:
            results[which] = by_price = [
                [done[which][k][at] for k in range(count)] for at in range(len(prices))
            ]
            if on_done:
                on_done(which, by_price)

    crew.map(run, [(which, fold) for which in range(len(gammas)) for fold in range(count)])
    return results


def _one_fold(
    data: Dataset,
    options: Options,
    held: np.ndarray,
    gamma: float | None,
    prices: Sequence[float],
    crew: Crew,
) -> list[HeldOut]:
    rows, seen = np.flatnonzero(held), np.flatnonzero(~held)
    classes = np.unique(data.target[seen]) if data.task == "classify" else np.zeros(0, int)
    if len(classes) == 1:
        return [HeldOut(rows, np.full(len(rows), classes[0]), None, "optimal")] * len(prices)
    prepared = prepare(data.take(seen), options)
    kernel = prepared.kernel if gamma is None else prepared.kernel._replace(gamma=gamma)
    gram = gram_of(kernel, stacked(prepared.points, prepared.encode(data.features.take(rows))))
    fits = fit_path(prepared.lesson(gram), options, prices, crew)
    crew.check()
    outcomes = []
    sums = gram.sums_at(np.arange(len(seen), len(data)), crew)
    for fit, decided in zip(fits, decisions([fit.machine for fit in fits], sums), strict=True):
        if data.task == "classify":
            predicted = classes[class_scores(fit.machine.scheme, decided).argmax(axis=1)]
        else:
            predicted = prepared.units.shift + prepared.units.scale * decided[:, 0]
        calibrates = options.probability and len(classes) == len(data.classes)
        outcomes.append(HeldOut(rows, predicted, decided if calibrates else None, fit.status))
    return outcomes


def pooled(folds: Sequence[HeldOut]) -> np.ndarray:
    """The held-out prediction of every row, in order."""
    return np.concatenate([fold.predicted for fold in folds])[
        np.argsort(np.concatenate([fold.rows for fold in folds]))
    ]
