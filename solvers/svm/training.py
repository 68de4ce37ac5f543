"""Training and tuning, from a dataset to a model with its report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from copt.problems.svm.dataset import Dataset
from copt.solvers.svm import scores
from copt.solvers.svm.crew import Stopped
from copt.solvers.svm.fitting import Fit, fit_path, training_predictions
from copt.solvers.svm.gram import Gram, gram_of
from copt.solvers.svm.machine import decisions
from copt.solvers.svm.model import Model
from copt.solvers.svm.options import NU, Options
from copt.solvers.svm.preparation import Prepared, prepare
from copt.solvers.svm.probability import fit_sharpness
from copt.solvers.svm.run import Run
from copt.solvers.svm.validation import HeldOut, cross_validate, folds_of, pooled

PRICES = (0.1, 1.0, 10.0, 100.0, 1000.0)  # the values of C that tuning tries
GAMMA_FACTORS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)  # times the default gamma
FOLDS = 5

_ADVICE = {
    "infeasible": "No hard margin separates the classes with this kernel; use the formulation soft.",
    "stalled": "The solver stopped short of the tolerance. Scaled features or a smaller C usually help.",
    "limit": "Time ran out; this is the best model so far.",
    "interrupted": "Interrupted; this is the best model so far.",
}


def train(data: Dataset, options: Options, run: Run, held_out: list[HeldOut] | None = None) -> Model:
    """`held_out` is a cross-validation with these options, if one has been done already."""
    wants_folds = held_out is None and (options.cv or options.probability)
    folds = folds_of(data, options.cv or min(FOLDS, len(data)), options.seed) if wants_folds else None
    prepared = prepare(data, options)
    lesson = prepared.lesson(gram_of(prepared.kernel, prepared.points))
    run.monitor.end_phase("setup")
    (fit,) = fit_path(lesson, options, [float(options.C)], run.crew, None if held_out else run.progress)
    model = model_of(prepared, fit, options)
    fitted = training_predictions(lesson, fit, run.crew)
    if fitted is not None and data.task == "regress":
        fitted = prepared.units.shift + prepared.units.scale * fitted
    run.monitor.end_phase("solve")
    if folds is not None and fit.status != "infeasible":
        (by_price,) = cross_validate(data, options, folds, [None], [float(options.C)], run.crew)
        held_out = by_price[0] if by_price else None
        run.monitor.end_phase("validate")
        if held_out is None:
            model.report["status"] = "limit"
    _report_quality(model, data, fitted, held_out if options.cv else None)
    if options.probability and fit.status != "infeasible":
        model.sharpness = _sharpness(model, data, held_out or [], lesson.gram, run)
    return finished(model, run)


def tune(
    data: Dataset, options: Options, prices: Sequence[float], gammas: Sequence[float], run: Run
) -> Model:
    """The best model of a grid, by cross-validation. Among equals, the least C and then the least gamma wins."""
    options = replace(options, cv=options.cv or min(FOLDS, len(data)), sigma=None)
    options.check_for(data.task)
    prices = [1.0] if options.formulation == "hard" else sorted(set(map(float, prices or PRICES)))
    if options.kernel not in ("rbf", "poly"):
        widths: list[float | None] = [None]
    else:
        default = 1.0 if gammas else prepare(data, options).kernel.gamma
        widths = [*sorted({default * float(factor) for factor in gammas or GAMMA_FACTORS})]
    grid: dict[tuple[int, int], dict[str, Any]] = {}

    def note(which: int, by_price: list[list[HeldOut]]) -> None:
        for at, folds in enumerate(by_price):
            score = scores.score(data.task, data.target, pooled(folds), data.weights)
            status = next((fold.status for fold in folds if fold.status != "optimal"), "optimal")
            grid[at, which] = {"C": prices[at], "gamma": widths[which], "cv_score": score, "status": status}
            run.record(iteration=len(grid), **grid[at, which])

    folds = folds_of(data, options.cv or FOLDS, options.seed)
    results = cross_validate(data, options, folds, widths, prices, run.crew, note)
    run.monitor.end_phase("search")
    at, which = max(
        sorted(grid), key=lambda cell: grid[cell]["cv_score"], default=(len(prices) // 2, len(widths) // 2)
    )
    by_price, stopped = results[which], run.stop_reason()
    if stopped:
        run.extend()
    best = replace(options, C=prices[at], gamma=widths[which])
    model = train(data, best if by_price else replace(best, cv=None), run, by_price[at] if by_price else None)
    model.report["search"] = [grid[cell] for cell in sorted(grid)]
    if stopped:
        model.report["status"] = stopped
        model.messages.append(
            f"The search was cut short after {len(grid)} of {len(prices) * len(widths)} settings."
        )
    for name, place, values in (("C", at, prices), ("gamma", which, widths)):
        if not stopped and len(values) > 2 and place in (0, len(values) - 1) and model.cv_score < 1:
            side = "smallest" if place == 0 else "largest"
            model.messages.append(
                f"The best {name} is the {side} that was tried; one beyond it may be better."
            )
    return model


def model_of(prepared: Prepared, fit: Fit, options: Options) -> Model:
    data, machine, kernel = prepared.data, fit.machine, prepared.kernel
    vectors = (
        np.zeros((len(machine.support), 0))
        if kernel.name == "precomputed"
        else prepared.points[machine.support]
    )
    bounded = int(np.count_nonzero(machine.bounded))
    is_table, has_price = (
        data.schema.source == "table",
        data.task != "outliers" and options.formulation != "hard",
    )
    report = {
        "status": fit.status,
        "task": data.task,
        "rows": len(data),
        "features": prepared.encoder.width if is_table else data.schema.width,
        "classes": data.classes.tolist() if data.task == "classify" else None,
        "columns": [column._asdict() for column in data.schema.columns],
        "kernel": kernel.name,
        "formulation": options.formulation,
        "multiclass": machine.scheme if len(machine.bias) > 1 else None,
        "scaled": bool(options.scale) and kernel.name != "precomputed",
        "C": float(options.C) if has_price else None,
        "gamma": kernel.gamma if kernel.name in ("rbf", "poly") else None,
        "epsilon": prepared.epsilon
        if data.task == "regress" and options.formulation != "least-squares"
        else None,
        "nu": float(options.nu or NU) if data.task == "outliers" else None,
        "support_vectors": len(machine.support),
        "kinds": {
            "clear": len(data) - len(machine.support),
            "free": len(machine.support) - bounded,
            "bounded": bounded,
        },
        "dual_objective": fit.dual_objective,
        "primal_objective": fit.primal_objective,
        "duality_gap": fit.primal_objective - fit.dual_objective,
        "violation": fit.violation,
        "iterations": fit.steps,
        "score": None,
        "messages": list(data.messages),
    }
    if options.formulation == "hard" and len(machine.bias) == 1 and fit.primal_objective > 0:
        report["margin"] = (2 * fit.primal_objective) ** -0.5
    rows, threads = data.rows[machine.support], options.threads
    return Model(
        data.task, data.schema, prepared.encoder, kernel, machine, vectors, rows, data.classes, prepared.units,
        report=report, threads=threads,
    )  # fmt: skip


def finished(model: Model, run: Run) -> Model:
    if model.status == "limit":
        model.report["status"] = run.stop_reason() or "limit"
    if model.status in _ADVICE:
        model.messages.append(_ADVICE[model.status])
    model.report |= run.closing_report()
    return model


def _report_quality(
    model: Model, data: Dataset, fitted: np.ndarray | None, held_out: list[HeldOut] | None
) -> None:
    if fitted is None:
        return
    if data.task == "outliers":
        model.report["outliers"] = int(np.count_nonzero(fitted < 0))
        return
    model.report |= scores.assess(data.task, data.target, fitted, len(data.classes))
    predicted, where = fitted, "on its own training rows"
    if held_out:
        predicted, where = pooled(held_out), "in cross-validation"
        found = scores.assess(data.task, data.target, predicted, len(data.classes))
        model.report |= {f"cv_{name}": value for name, value in found.items()}
        model.report["cv_scores"] = [
            scores.score(data.task, data.target[fold.rows], fold.predicted) for fold in held_out
        ]
        if unsolved := sum(fold.status != "optimal" for fold in held_out):
            model.messages.append(f"In {unsolved} of the folds the machine was stalled or infeasible.")
    if not scores.beats_a_constant(data.task, data.target, predicted, data.weights):
        knobs = "a smaller epsilon" if data.task == "regress" else "balanced class weights"
        model.messages.append(
            f"The model is no better than a constant {where}; try tuning C and gamma, or {knobs}."
        )


def _sharpness(model: Model, data: Dataset, held_out: list[HeldOut], gram: Gram, run: Run) -> float:
    """Calibrates on held-out rows or, where too few folds had every class, on the training rows."""
    usable = [(fold.rows, fold.decided) for fold in held_out if fold.decided is not None]
    if not usable:
        rows = np.arange(len(data))[:: len(data) // 2000 + 1]
        try:
            usable = [(rows, decisions([model.machine], gram.sums_at(rows, run.crew))[0])]
        except Stopped:
            model.messages.append("The probabilities are not calibrated.")
            return 1.0
    rows, decided = (np.concatenate(parts) for parts in zip(*usable, strict=True))
    return fit_sharpness(
        model.machine.scheme, decided, data.target[rows], data.weights[rows], len(data.classes)
    )
