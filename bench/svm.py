"""The suites of the support vector machines."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import svm_problems as problems
from bench import svm_solvers as solvers
from bench.harness import Record, Settings, Table, race, summary
from bench.svm_problems import Task
from bench.worker import Solver, best_time

_STATED_WIDTHS = {
    "spiral": 1.55,
    "chainlink": 0.2,
    "atom": 12.0,
    "lsun": 0.38,
    "target": 0.4,
    "cluto-t7-10k": 6.0,
}
_SAME_OBJECTIVE = 1e-6  # relative


def _public(settings: Settings, *names: str) -> list[Any]:
    tasks = problems.public_tasks(settings.data) if settings.data else []
    return [(name, make) for name, make in tasks if not names or name in names]


def kernel_machines(settings: Settings) -> Iterator[Table]:
    """Training and prediction with the Gaussian kernel, beside scikit-learn and Intel's extension."""
    scores: dict[int, float] = {}  # copt's, where there is no reference

    def check(task: Task, answer: dict[str, Any] | None) -> Any:
        if answer is None:
            return "failed"
        score = task.score(answer["predicted"])
        reference = task.reference or scores.setdefault(hash(task.y.tobytes()), score)
        verdict = "solved" if abs(score - reference) <= 0.002 else "failed"
        if answer.get("status", "optimal") != "optimal":
            verdict = "failed"
        elif (
            "status" in answer and problems.violation(task, answer["support"], answer["coefficients"]) > 1e-3
        ):
            verdict = "false claim"
        return {"verdict": verdict, "score": score, "predicting": answer["predicting"]}

    records = race(_public(settings) or problems.GENERATED, solvers.KERNEL_SOLVERS, check, settings)
    yield summary("SVM training", records)
    yield summary("SVM prediction", [record | {"seconds": record.get("predicting")} for record in records])


def linear(settings: Settings) -> Iterator[Table]:
    """The linear kernel beside LIBLINEAR, which must reach the same objective value."""

    def with_goal(make: Any) -> Task:
        task = make()
        reached = solvers.linear_objective(task, *solvers.linear_copt(task)())
        return task._replace(reference=reached * (1 + _SAME_OBJECTIVE))

    def check(task: Task, answer: Any) -> Record:
        objective = solvers.linear_objective(task, *answer)
        return {"verdict": "solved" if objective <= task.reference else "failed", "objective": objective}

    tasks = [
        *_public(settings, "a9a", "w8a", "reuters-earn"),
        ("halfspace-1m", partial(problems.halfspace, 1_250_000)),
    ]
    field = [solvers.copt(solvers.linear_copt), Solver("LIBLINEAR", solvers.linear_peer, "sklearn")]
    yield summary(
        "Linear SVM", race([(name, partial(with_goal, make)) for name, make in tasks], field, check, settings)
    )


def search(settings: Settings) -> Iterator[Table]:
    """A 5 x 5 search with 5 folds, beside GridSearchCV(SVC(), n_jobs=2)."""
    best: dict[int, float] = {}

    def check(task: Task, score: float) -> Record:  # the folds differ, so the scores agree only so far
        agrees = abs(score - best.setdefault(hash(task.y.tobytes()), score)) <= 0.01
        return {"verdict": "solved" if agrees else "failed", "score": score}

    def first_rows(make: Any) -> Task:
        task = make()
        return task._replace(X=task.X[:4000].toarray(), y=task.y[:4000])

    tasks = [
        *_public(settings, "svmguide1"),
        *((f"{name}-4k", partial(first_rows, make)) for name, make in _public(settings, "a9a")),
        ("mixture-4k", partial(problems.mixture, 5000, 10, 2, 0.9)),
    ]
    field = [solvers.copt(solvers.tune_copt), Solver("GridSearchCV", solvers.tune_peer, "sklearn")]
    yield summary("SVM search", race(tasks, field, check, settings))


def large(settings: Settings) -> Iterator[Table]:
    """Time and memory on 500,000 rows, and for least squares on 50,000."""

    def check(task: Task, answer: dict[str, Any]) -> Record:
        verdict = "solved" if answer["status"] == "optimal" else "failed"
        return {
            "verdict": verdict,
            "score": task.score(answer["predicted"]),
            "vectors": len(answer["support"]),
        }

    rows = []
    for name, size, formulation in [
        ("soft-500k", 625_000, "soft"),
        ("least-squares-50k", 62_500, "least-squares"),
    ]:
        solver = solvers.copt(partial(solvers.train_copt, formulation=formulation))
        for record in race([(name, partial(problems.mixture, size, 10, 2, 0.7))], [solver], check, settings):
            shown = {
                "verdict": "Verdict",
                "seconds": "Seconds",
                "process_megabytes": "Peak MB",
                "vectors": "Support vectors",
                "score": "Test score",
            }
            rows.append({"Problem": name, **{header: record.get(key) for key, header in shown.items()}})
    yield Table("Large SVMs", rows)


def clusters(settings: Settings) -> Iterator[Table]:
    """The adjusted Rand index of clustering, with the default width and with a stated one."""
    from sklearn.metrics import adjusted_rand_score

    from copt import svm
    from copt.problems import examples

    paths = sorted(settings.data.glob("svm-clusters/*.csv")) if settings.data else []
    rows = []
    for path in paths or [Path(examples.__file__).parent / "rings" / "rings.csv"]:
        if not settings.wants_problem(path.stem):
            continue
        cells = np.loadtxt(path, str, delimiter=",", skiprows=1)
        X, groups = cells[:, :-1].astype(float), cells[:, -1]
        model, seconds = best_time(partial(svm.cluster, X), 2)
        row = {
            "Set": path.stem,
            "Default: index": adjusted_rand_score(groups, model.labels),
            "Clusters": model.clusters,
            "Seconds": seconds,
        }
        if sigma := _STATED_WIDTHS.get(path.stem):
            model = svm.cluster(X, sigma=sigma, scale=False, nu=0.3 if "noise" in groups else None)
            row |= {"Sigma": sigma, "Stated: index": adjusted_rand_score(groups, model.labels)}
            row |= {"Sphere, s": model.timings["solve"], "Labels, s": model.timings["label"]}
        rows.append(row)
    yield Table("Support vector clustering", rows)


def _read_copt(path: Path) -> Any:
    from copt.problems.svm.from_table import Choices
    from copt.problems.svm.sources import load_dataset

    return lambda: len(load_dataset(path, None, None, Choices(), None, as_is=False))


def _read_peer(path: Path) -> Any:
    import pandas
    from sklearn.datasets import load_svmlight_file

    return lambda: len(pandas.read_csv(path) if path.suffix == ".csv" else load_svmlight_file(str(path))[1])


def reading(settings: Settings) -> Iterator[Table]:
    """Reading CSV and LIBSVM files, beside pandas and scikit-learn."""
    import pandas
    from sklearn.datasets import dump_svmlight_file

    def write(path: Path, rows: int, features: int) -> Path:
        X, y = problems.mixture(rows * 5 // 4, features, 3, 1.0)[:2]
        table = pandas.DataFrame(X.round(6)).add_prefix("x").assign(kind=np.array(["ash", "elm", "oak"])[y])
        if path.stem == "mixed":
            table.insert(0, "town", [f"town {number % 97}" for number in range(rows)])
            table.loc[::50, "x1"] = np.nan
        if path.suffix == ".csv":
            table.to_csv(path, index=False)
        else:
            dump_svmlight_file((X * (X > 1)).round(6), y, str(path))
        return path

    shapes = {
        "tall.csv": (200_000, 20),
        "wide.csv": (5000, 800),
        "mixed.csv": (200_000, 8),
        "sparse.libsvm": (50_000, 100),
    }
    field = [Solver("copt", _read_copt), Solver("pandas or scikit-learn", _read_peer, "pandas")]
    with tempfile.TemporaryDirectory() as folder:
        files = [(name, partial(write, Path(folder, name), *shape)) for name, shape in shapes.items()]
        records = race(
            files, field, lambda path, rows: "solved" if rows == shapes[path.name][0] else "failed", settings
        )
    yield summary("Reading SVM data", records)


SUITES = {
    "svm": kernel_machines,
    "svm-linear": linear,
    "svm-search": search,
    "svm-large": large,
    "svm-clusters": clusters,
    "svm-reading": reading,
}
