"""`copt svm`: train, tune, cluster, predict and inspect."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import click

from copt.cli import svm_report, terminal
from copt.cli.output import check_output, print_json, write_csv
from copt.problems.errors import InputError

Decorator = Callable[[Any], Any]


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _number(flag: str, text: str, name: str | None = None, kind: type = float) -> Decorator:
    return click.option(
        flag, *([name] if name else []), type=kind, metavar="N" if kind is int else "X", help=text
    )


def _choice(flag: str, choices: str, text: str) -> Decorator:
    return click.option(flag, type=click.Choice(choices.split()), help=text)


_header = click.option(
    "--header/--no-header", default=None, help="Whether the first row names the columns.  [default: detected]"
)
_columns = _together(
    click.option("--drop", multiple=True, metavar="COL", help="Leave a column out. May be repeated."),
    click.option(
        "--categorical", multiple=True, metavar="COL", help="Take a column as categories. May be repeated."
    ),
    click.option("--weights", metavar="COL", help="The column of row weights. A row of weight 0 is absent."),
    _header,
    click.option("--no-scale", is_flag=True, help="Leave the features and the target as they are."),
)
_width = _together(
    _number("--gamma", "Of the rbf and poly kernels.  [default: 1 / (features x variance)]"),
    _number("--sigma", "The Gaussian's width, instead of gamma = 1 / (2 sigma^2)."),
)
_machine = _together(
    click.option(
        "--target",
        metavar="COL",
        help="The column to predict: a name, or a position from 0.  [default: the last]",
    ),
    _choice("--task", "classify regress outliers", "[default: as the target suggests]"),
    _choice("--kernel", "rbf linear poly precomputed", "[default: rbf]"),
    _number("--degree", "Of the poly kernel.  [default: 3]", kind=int),
    _number("--coef0", "The constant of the poly kernel.  [default: 1]"),
    _number(
        "--epsilon",
        "The error that regression ignores, in the target's units.  [default: a tenth of its deviation]",
    ),
    _choice("--formulation", "soft hard mangasarian least-squares", "[default: soft]"),
    _choice("--multiclass", "ovo ovr joint", "By pairs, one against the rest, or jointly.  [default: ovo]"),
    click.option("--probability", is_flag=True, help="Calibrate probabilities by cross-validation."),
    click.option(
        "--class-weight",
        multiple=True,
        metavar="balanced|LABEL=X",
        help="Multiplies C for a class. May be repeated.",
    ),
)
_running = _together(
    _number("--tol", "Of the optimality conditions.  [default: 0.001]"),
    _number("--time-limit", "Seconds, after which the best model so far is kept."),
    _number("--memory", "Megabytes for kernel values.  [default: 1024]"),
    _number("--seed", "Of the folds and samples.  [default: 0]", kind=int),
    terminal.threads_option,
)
_reporting = _together(terminal.json_option, terminal.quiet_option, terminal.all_option)
_model_output = click.option("-o", "--output", metavar="MODEL.npz", help="Save the model.")


@click.group()
def svm() -> None:
    """Train and use support vector machines."""


@svm.command()
@click.argument("data")
@_machine
@_number("-C", "The price of slack.  [default: 1]", "C")
@_width
@_number("--nu", "The most outliers, as a share of the rows.  [default: 0.05]")
@_number("--cv", "Also score by cross-validation, with so many folds.", kind=int)
@_columns
@_running
@_model_output
@_reporting
def train(**given: Any) -> None:
    """Train a machine on a table or a LIBSVM file."""
    _learn("train", **given)


@svm.command()
@click.argument("data")
@_machine
@click.option("-C", "C", multiple=True, metavar="X,...", help="Values to try.  [default: 0.1,1,10,100,1000]")
@click.option(
    "--gamma", multiple=True, metavar="X,...", help="Values to try.  [default: 1/16 to 16 times train's]"
)
@click.option("--sigma", multiple=True, metavar="X,...", help="Widths to try, instead of gamma.")
@_number("--cv", "The number of folds.  [default: 5]", kind=int)
@_columns
@_running
@_model_output
@_reporting
def tune(**given: Any) -> None:
    """Search C and gamma by cross-validation, and train the best."""
    for name in ("C", "gamma", "sigma"):
        given[name] = [_parsed(name, value) for values in given[name] for value in values.split(",")] or None
    _learn("tune", **given)


@svm.command()
@click.argument("data")
@click.option("--target", metavar="COL", help="A column of known groups, only to score the clusters against.")
@_number(
    "--sigma", "The kernel's width; a narrower one gives more clusters.  [default: chosen from the data]"
)
@_number("--gamma", "Instead of sigma, as 1 / (2 sigma^2).")
@_number("--nu", "The share of the rows that may lie outside the sphere, as noise.  [default: none]")
@_number("-C", "Instead of nu, as 1 / (nu x rows).", "C")
@_columns
@_running
@click.option("-o", "--output", metavar="FILE", help="Save the model (.npz) or each row's cluster (.csv).")
@_reporting
def cluster(**given: Any) -> None:
    """Find clusters of any shape, by the smallest sphere."""
    _learn("cluster", **given)


@svm.command()
@click.argument("model")
@click.argument("data")
@_header
@terminal.threads_option
@click.option("-o", "--output", metavar="FILE.csv", help="Save a prediction for each row, in order.")
@_reporting
def predict(
    model: str, data: str, header: bool | None, threads: int | None, output: str | None, as_json: bool,
    quiet: bool, show_all: bool,
) -> None:  # fmt: skip
    """Predict for new rows, and score them if they have the target."""
    check_output(output, [model, data])
    from copt.solvers.svm.options import Options
    from copt.svm import load

    trained = load(model)
    trained.threads = Options(threads=threads).threads
    terminal.announce_compiling()
    found = trained.evaluate(data, header)
    if output:
        write_csv(output, *svm_report.prediction_table(trained, found))
    for message in found["messages"]:
        terminal.note(message)
    if as_json:
        classes = {"classes": trained.classes} if trained.task == "classify" else {}
        print_json({"format": 1, "task": trained.task, "rows": len(found["predictions"]), **classes, **found})
    else:
        svm_report.say_predictions(trained, found, output, quiet, show_all)


@svm.command()
@click.argument("model")
@terminal.json_option
@terminal.all_option
def inspect(model: str, as_json: bool, show_all: bool) -> None:
    """List a model's support vectors with their multipliers and kinds."""
    from copt.svm import load

    trained = load(model)
    if as_json:
        print_json(svm_report.inspection(trained))
    else:
        svm_report.say_inspection(trained, show_all)


def _parsed(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name} must be a number, not {text!r}") from None


def _class_weight(values: tuple[str, ...]) -> str | dict[str, float] | None:
    if values in ((), ("balanced",)):
        return values[0] if values else None
    weights = {}
    for value in values:
        for part in value.split(",") if value.count("=") > 1 and "," in value else [value]:
            label, equals, weight = part.rpartition("=")
            if not equals:
                raise InputError(f"--class-weight takes 'balanced' or LABEL=WEIGHT, not {part!r}")
            weights[label.strip()] = _parsed(f"the weight of class {label!r}", weight)
    return weights


class _Progress:
    """Prints the iterates, at most five a second."""

    def __init__(self) -> None:
        formats = {
            "iteration": "9d",
            "objective": "14.8g",
            "violation": "9.2e",
            "C": "9.4g",
            "gamma": "9.4g",
            "cv_score": ".4f",
        }
        self._print, self._due = terminal.Progress(formats), 0.0

    def __call__(self, iterate: Mapping[str, Any]) -> None:
        if time.perf_counter() >= self._due or "cv_score" in iterate:
            self._print(iterate)
            self._due = time.perf_counter() + 0.2


def _learn(
    verb: str,
    data: str,
    output: str | None,
    as_json: bool,
    quiet: bool,
    show_all: bool,
    no_scale: bool,
    **given: Any,
) -> None:
    check_output(output, [data], (".npz", ".csv") if verb == "cluster" else ())
    given["class_weight"] = _class_weight(given.get("class_weight", ()))
    options = {name: value for name, value in given.items() if value is not None}
    import copt.svm

    work = copt.svm.job(verb, data, scale=not no_scale, callback=None if quiet else _Progress(), **options)
    terminal.announce_compiling()
    model = work()
    saved = output if model.status != "infeasible" else None
    if saved and verb == "cluster" and saved.lower().endswith(".csv"):
        write_csv(saved, ["cluster"], ([label] for label in model.labels.tolist()))
    elif saved:
        model.save(saved)
    if as_json:
        print_json({"format": 1, **model.report, "bias": model.bias})
    else:
        svm_report.say_training(model, data, saved, quiet, show_all)
    for message in model.messages:
        terminal.note(message)
    terminal.finish(model.status)
