"""What the `copt svm` commands print for people."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import TYPE_CHECKING, Any

from copt.cli.terminal import TABLE_ROWS, count, say, say_table, say_timings, say_verdict

if TYPE_CHECKING:
    from copt.solvers.svm.model import Model

_TASKS = {
    "classify": "classification",
    "regress": "regression",
    "outliers": "outliers",
    "cluster": "clustering",
}
_SCHEMES = {"ovo": "by pairs", "ovr": "each against the rest", "joint": "jointly"}
_WIDEST_CONFUSION = 12  # classes; beyond that, the commonest mistakes are listed


def say_training(model: "Model", data: str, saved: str | None, quiet: bool, show_all: bool) -> None:
    report = model.report
    if not quiet:
        say(f"{data}: {count(model.rows, 'row')}, {count(model.features, 'feature')}")
        say_table(
            ["Column", "Used as", "Note"], model.schema.columns, show_all or len(model.schema.columns) <= 40
        )
        say()
        _say_setting(model)
        if "search" in report:
            _say_search(model.search)
        say()
    if model.status == "infeasible":
        say_verdict(model.status, ": the classes cannot be separated")
        return
    say_verdict(model.status, f": {count(model.support_vectors, 'support vector')}{_outcome(model)}")
    if not quiet:
        _say_optimum(model)
        prefix = "cv_" if "cv_score" in report else ""
        _say_quality(
            model, report, prefix, "in cross-validation" if prefix else "on the training rows", show_all
        )
        if model.task == "cluster":
            say_table(["Cluster", "Rows"], enumerate(model.sizes), show_all)
        say()
        say_timings(model.timings)
        say(f"Saved to {saved}" if saved else "Not saved; -o FILE saves it")


def _outcome(model: "Model") -> str:
    if model.task == "cluster":
        known = "" if model.score is None else f", adjusted Rand index {model.score:.4f}"
        return f", {count(model.clusters, 'cluster')}{known}"
    if "outliers" in model.report:
        return f", {count(model.outliers, 'outlier')}"
    scores = [(model.score, "on the training rows"), (model.report.get("cv_score"), "in cross-validation")]
    return "".join(f", {_score(model, score)} {where}" for score, where in scores if score is not None)


def _score(model: "Model", score: float) -> str:
    return f"{'accuracy' if model.task == 'classify' else 'R²'} {score:.4f}"


def _say_setting(model: "Model") -> None:
    report, task = model.report, _TASKS[model.task]
    if model.task in ("classify", "regress"):
        task += "".join(f" of {name!r}" for name in model.schema.names("target"))
    if model.task == "classify":
        labels = ", ".join(map(str, model.classes[:8].tolist())) + ", ..." * (len(model.classes) > 8)
        task += f" into {len(model.classes)} classes ({labels})"
        task += f", {_SCHEMES[model.machine.scheme]}" if model.machine.scheme in _SCHEMES else ""
    say(f"Task: {task}")
    parts = [f"{model.kernel.name} kernel"]
    parts += [str(report.get("formulation"))] if report.get("formulation") != "soft" else []
    parts += [f"degree {model.kernel.degree}, coef0 {model.kernel.coef0:g}"] * (model.kernel.name == "poly")
    parts += [
        f"{name} {report[name]:.6g}"
        for name in ("C", "gamma", "sigma", "epsilon", "nu")
        if report.get(name) is not None
    ]
    say(f"Machine: {', '.join(parts)}, {'scaled' if report.get('scaled') else 'not scaled'}")


def _say_search(search: Sequence[Mapping[str, Any]]) -> None:
    gammas = list(dict.fromkeys(cell["gamma"] for cell in search))
    rows: dict[float, list[str]] = {}
    for cell in search:
        rows.setdefault(cell["C"], []).append(f"{cell['cv_score']:.4f}")
    headers = ["Score" if gamma is None else f"gamma {gamma:.3g}" for gamma in gammas]
    say_table(["C", *headers], [[price, *scores] for price, scores in rows.items()], show_all=True)


def _say_optimum(model: "Model") -> None:
    kinds, edge = model.kinds, {"classify": "margin", "regress": "tube's edge"}.get(model.task, "sphere")
    if model.formulation != "least-squares":
        clear, free, bounded = (f"{kinds[kind]:,}" for kind in ("clear", "free", "bounded"))
        say(f"Rows: {clear} clear of the {edge}, {free} on it, {bounded} with a multiplier at its limit")
    biases = [model.bias] if isinstance(model.bias, float) else model.bias.tolist()
    say(f"Bias: {', '.join(f'{bias:.6g}' for bias in biases[:6])}{', ...' * (len(biases) > 6)}")
    if "margin" in model.report:
        say(f"Margin: {model.margin:.8g}")
    figures = {"Dual objective": f"{model.dual_objective:.8g}"}
    if math.isfinite(model.primal_objective):
        figures |= {
            "primal": f"{model.primal_objective:.8g}",
            "duality gap": f"{model.duality_gap:.2g}",
            "violation": f"{model.violation:.2g}",
        }
    say(
        f"{', '.join(' '.join(figure) for figure in figures.items())}, after {count(model.iterations, 'step')}"
    )


def _say_quality(model: "Model", found: Mapping[str, Any], prefix: str, where: str, show_all: bool) -> None:
    if errors := found.get(f"{prefix}errors"):
        say(
            f"Errors {where}: "
            + ", ".join(f"{name.replace('_', ' ')} {size:.6g}" for name, size in errors.items())
        )
    if confusion := found.get(f"{prefix}confusion"):
        labels = [str(label) for label in model.classes.tolist()]
        say()
        if len(labels) <= _WIDEST_CONFUSION or show_all:
            say(f"Confusion matrix {where}:")
            say_table(
                ["True \\ predicted", *labels],
                [[label, *row] for label, row in zip(labels, confusion, strict=True)],
                True,
            )
            return
        mistakes = [
            (labels[a], labels[b], n)
            for a, row in enumerate(confusion)
            for b, n in enumerate(row)
            if n and a != b
        ]
        say(f"Commonest mistakes {where}:" if mistakes else f"No mistakes {where}")
        say_table(["True", "Predicted", "Rows"], sorted(mistakes, key=lambda mistake: -mistake[2]))


def prediction_table(model: "Model", found: Mapping[str, Any]) -> tuple[list[str], Iterator[Sequence[Any]]]:
    headers, columns = ["prediction"], [found["predictions"].tolist()]
    if "probabilities" in found:
        headers += [f"p({label})" for label in model.classes.tolist()]
        columns += found["probabilities"].T.tolist()
    return headers, zip(*columns, strict=True)


def say_predictions(
    model: "Model", found: Mapping[str, Any], saved: str | None, quiet: bool, show_all: bool
) -> None:
    total = len(found["predictions"])
    outcome = "" if found["score"] is None else f", {_score(model, found['score'])}"
    if model.task == "outliers":
        outcome = f", {count(int((found['predictions'] < 0).sum()), 'outlier')} (-1)"
    say(f"{count(total, 'prediction')}{outcome}")
    if quiet:
        return
    _say_quality(model, found, "", "on these rows", show_all)
    if saved:
        say(f"Saved to {saved}")
    else:
        headers, rows = prediction_table(model, found)
        shown = ([number, *row] for number, row in enumerate(islice(rows, None if show_all else TABLE_ROWS)))
        say_table(["Row", *headers], shown, show_all, total)


def _machine_names(model: "Model") -> list[str]:
    labels = [str(label) for label in model.classes.tolist()]
    if model.machine.scheme == "ovo":
        return [f"{later} vs {earlier}" for earlier, later in combinations(labels, 2)]
    return labels if len(model.machine.bias) > 1 else ["Weight"]


def inspection(model: "Model") -> dict[str, Any]:
    """With several machines, a support vector's multiplier is the largest that it has in any."""
    machine = model.machine
    labels = (
        model.classes[machine.labels].tolist() if model.task == "classify" else [None] * len(model.support)
    )
    columns = {
        "row": model.support.tolist(),
        "label": labels,
        "multiplier": abs(machine.coefficients).max(axis=1).tolist(),
        "kind": ["bounded" if bounded else "free" for bounded in machine.bounded.tolist()],
        "coefficients": machine.coefficients.tolist(),
    }
    vectors = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    record = {"format": 1, **model.report, "bias": model.bias, "vectors": vectors}
    if model.is_linear:
        weights = model.feature_weights()
        record["weights"] = dict(
            zip(model.feature_names, weights[:, 0] if weights.shape[1] == 1 else weights, strict=True)
        )
    return record


def say_inspection(model: "Model", show_all: bool) -> None:
    _say_setting(model)
    say_verdict(
        model.status, f": {count(len(model.support), 'support vector')} of {count(model.rows, 'row')}"
    )
    _say_optimum(model)
    if model.is_linear:
        weights = [
            [name, *row]
            for name, row in zip(model.feature_names, model.feature_weights().tolist(), strict=True)
        ]
        say_table(["Feature", *_machine_names(model)], weights, show_all)
    keys = ["row", *["label"] * (model.task == "classify"), "multiplier", "kind"]
    rows = [[vector[key] for key in keys] for vector in inspection(model)["vectors"]]
    say_table([key.title() for key in keys], rows, show_all)
