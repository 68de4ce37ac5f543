"""The suites of linear and quadratic programs."""

import statistics
from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.convex_problems import Named, dense_qp, generated, public
from bench.convex_solvers import Answer, Instance, lp_peers, ours, qp_peers, run_copt_dense, run_piqp
from bench.harness import Record, Settings, Table, by_problem, race, solved_by, summary
from bench.worker import Solver
from copt.kernels.csr import to_scipy
from copt.problems.model import Problem

TOLERANCE = 1e-6
LARGE_MEGABYTES = 20  # memory is compared on the problems where some solver needs this much


def is_feasible(p: Problem, x: np.ndarray) -> bool:
    A = to_scipy(p.A)
    rows = np.maximum(p.lower - A @ x, A @ x - p.upper) <= TOLERANCE * (1 + abs(A) @ abs(x))
    return bool(rows.all() and (np.maximum(p.lb - x, x - p.ub) <= TOLERANCE * (1 + abs(x))).all())


def check(instance: Instance, answer: Answer) -> Record:
    """The same test of every solver's answer. A claim with reservations may count, but is never false."""
    p, claim, x = instance.problem, answer.claim.removeprefix("nearly "), np.asarray(answer.x, float)
    right = true = claim == instance.status
    if claim == "optimal":
        true = len(x) == p.n and bool(np.isfinite(x).all()) and is_feasible(p, x)
        if right and true:
            error = abs(x @ (to_scipy(p.P) @ x) / 2 + p.q @ x + p.constant - instance.objective)
            true = error <= TOLERANCE * max(1 + abs(p.constant), abs(instance.objective))
        # A point within the tolerance of an infeasible problem's limits is no false claim.
        right, true = right and true, true and instance.status != "unbounded"
    false = not true and answer.claim in ("optimal", "infeasible", "unbounded")
    verdict = "solved" if right else "false claim" if false else "failed"
    return {"verdict": verdict, "claim": answer.claim, **(answer.notes or {})}


def _problems(name: str, settings: Settings) -> Named:
    return public(settings.data / name) if settings.data else generated(name)


def _memory(title: str, records: list[Record]) -> Iterator[Table]:
    large = {record["problem"] for record in records if record.get("megabytes", 0) >= LARGE_MEGABYTES}
    rows = by_problem([record for record in records if record["problem"] in large], "megabytes")
    for row in rows:
        solved = (r for r in records if r["problem"] == row["Problem"] and r["verdict"] == "solved")
        used = {record["solver"]: max(record["megabytes"], 1) for record in solved}
        own = used.pop("copt", None)
        row["copt / leanest"] = own / min(used.values()) if own and used else None
    if rows:
        yield Table(f"{title}: peak megabytes that a solve adds to its process", rows)


def _against_peers(name: str, settings: Settings) -> Iterator[Table]:
    peers = (qp_peers if name == "qp" else lp_peers)(settings.threads)
    records = race(_problems(name, settings), [ours(settings.threads), *peers], check, settings)
    title = name if settings.data else f"{name} (generated)"
    yield summary(title, records)
    yield from _memory(title, records)


def lp(settings: Settings) -> Iterator[Table]:
    """Netlib's linear programs."""
    return _against_peers("lp", settings)


def lp_large(settings: Settings) -> Iterator[Table]:
    """Larger linear programs."""
    return _against_peers("lp-large", settings)


def lp_infeasible(settings: Settings) -> Iterator[Table]:
    """Netlib's infeasible linear programs."""
    return _against_peers("lp-infeasible", settings)


def qp(settings: Settings) -> Iterator[Table]:
    """The convex quadratic programs of Maros and Mészáros."""
    return _against_peers("qp", settings)


def qp_dense(settings: Settings) -> Iterator[Table]:
    """Dense quadratic programs of 10 to 2,000 variables, with half as many rows."""
    problems = ((f"dense-{n}", partial(dense_qp, n)) for n in (10, 20, 50, 100, 200, 500, 1000, 2000))
    solvers = [
        ours(settings.threads, run=run_copt_dense),
        Solver("PIQP", partial(run_piqp, dense=True), "piqp"),
    ]
    records = race(problems, solvers, check, settings)
    rows, own, peer = by_problem(records), solved_by(records, "copt"), solved_by(records, "PIQP")
    for row in rows:
        if (name := row["Problem"]) in own and name in peer:
            row["PIQP / copt"] = peer[name]["seconds"] / own[name]["seconds"]
    yield Table("Dense QPs: seconds", rows, records)


def polish(settings: Settings) -> Iterator[Table]:
    """What polishing costs, and how often it succeeds."""
    solvers = [ours(settings.threads), ours(settings.threads, "copt polished", polish=True)]
    for name in ("lp", "qp"):
        records = race(_problems(name, settings), solvers, check, settings)
        plain, polished = solved_by(records, "copt"), solved_by(records, "copt polished")
        ratios = {
            p: (polished[p]["seconds"] + 1e-3) / (plain[p]["seconds"] + 1e-3) for p in plain.keys() & polished
        }
        if ratios:
            worst = max(ratios, key=ratios.__getitem__)
            row = {
                "Solved": f"{len(polished)} of {len(records) // 2}",
                "At a vertex" if name == "lp" else "Polished": sum(
                    bool(r["polished"]) for r in polished.values()
                ),
                "Time / unpolished": statistics.geometric_mean(ratios.values()),
                "Worst": f"{worst} ({ratios[worst]:.2f})",
            }
            yield Table(f"Polishing on {name}", [row], records)


SUITES = {
    "lp": lp,
    "lp-large": lp_large,
    "lp-infeasible": lp_infeasible,
    "qp": qp,
    "qp-dense": qp_dense,
    "polish": polish,
}
