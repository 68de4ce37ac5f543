"""The suites of nonlinear programs."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import copt
from bench.harness import Record, Settings, Table, by_problem, race, solved_by, summary
from bench.nonlinear_solvers import Instance, check, ipopt, ours, read
from copt.problems.formats.nl_writer import write_nl

DIFFERENT = 1e-4  # local optima differ if their objectives do by this share of one plus Ipopt's
OTHER_METHODS = ("interior-point", "augmented-lagrangian", "barrier", "penalty", "exact-penalty")


def _rosenbrock(n: int) -> dict[str, Any]:
    return {
        "variables": {"x": {"size": n, "start": -1.2, "upper": 0.9}},
        "minimize": f"sum(100 * (x[2 * i + 1] - x[2 * i]^2)^2 + (1 - x[2 * i])^2 for i in 0..{n // 2 - 1})",
    }


def _chain(n: int) -> dict[str, Any]:
    """Links of equal length hang between two hooks."""
    return {
        "variables": {
            "x": {"over": "K", "start": f"k / {n} for k in K"},
            "y": {"over": "K", "start": f"-sin(pi * k / {n}) / 2 for k in K"},
        },
        "sets": {"K": f"0..{n}"},
        "minimize": f"sum(y) / {n}",
        "subject_to": {
            "link": f"{n}^2 * ((x[k] - x[k - 1])^2 + (y[k] - y[k - 1])^2) == 2.25 for k in 1..{n}",
            "hook_x": f"x[k] == k / {n} for k in K if k == 0 or k == {n}",
            "hook_y": f"y[k] == 0 for k in K if k == 0 or k == {n}",
        },
    }


def _written(model: dict[str, Any]) -> Instance:
    problem, stream = copt.load(model), io.BytesIO()
    write_nl(problem, stream)
    return Instance(problem, stream.getvalue())


def _problems(name: str, settings: Settings) -> Iterator[tuple[str, Callable[[], Instance]]]:
    if settings.data:
        for path in sorted((settings.data / name).glob("*.nl.gz")):
            yield path.name.partition(".")[0], partial(read, path)
        return
    for n in {"nlp-hs": (4, 10), "nlp-cute": (30, 200), "nlp-large": (2000,)}[name]:
        for model in (_rosenbrock, _chain):
            yield f"{model.__name__[1:]}-{n}", partial(_written, model(n))


def _optima(title: str, records: list[Record]) -> Table:
    own, peer = solved_by(records, "copt"), solved_by(records, "Ipopt")
    gains = {
        name: (peer[name]["objective"] - own[name]["objective"]) / (1 + abs(peer[name]["objective"]))
        for name in own
        if name in peer
    }
    better, worse = ([name for name, gain in gains.items() if sign * gain > DIFFERENT] for sign in (1, -1))
    row = {"The same": len(gains) - len(better) - len(worse), "Better": len(better), "Worse": len(worse)}
    return Table(f"{title}: copt's local optima beside Ipopt's", [row | {"The worse": ", ".join(worse)}])


def _against_ipopt(name: str, settings: Settings) -> Iterator[Table]:
    # On small problems Ipopt is much the faster on one thread.
    peers = [
        ipopt(settings.limit, threads) for threads in {1, settings.threads if name == "nlp-large" else 1}
    ]
    records = race(_problems(name, settings), [ours(settings), *peers], check, settings)
    title = name if settings.data else f"{name} (generated)"
    yield summary(title, records)
    yield _optima(title, records)
    if name == "nlp-large":
        yield Table(f"{title}: seconds", by_problem(records))


def nlp_hs(settings: Settings) -> Iterator[Table]:
    """The small nonlinear programs of Hock and Schittkowski."""
    return _against_ipopt("nlp-hs", settings)


def nlp_cute(settings: Settings) -> Iterator[Table]:
    """The CUTE collection, but for its slow problems."""
    return _against_ipopt("nlp-cute", settings)


def nlp_large(settings: Settings) -> Iterator[Table]:
    """Nonlinear programs of 1,000 variables and more."""
    return _against_ipopt("nlp-large", settings)


def nlp_methods(settings: Settings) -> Iterator[Table]:
    """Each method alone, on the problems of Hock and Schittkowski."""
    solvers = [ours(settings), *(ours(settings, method) for method in OTHER_METHODS)]
    yield summary("nlp-hs by method", race(_problems("nlp-hs", settings), solvers, check, settings))


SUITES = {"nlp-hs": nlp_hs, "nlp-cute": nlp_cute, "nlp-large": nlp_large, "nlp-methods": nlp_methods}
