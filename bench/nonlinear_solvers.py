"""copt and Ipopt on a nonlinear program, and the benchmark's own check of their answers."""

import gzip
import re
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sparse

import copt
from bench.harness import Record, Settings
from bench.worker import SelfTimed, Solver
from copt.problems.model import Problem

FEASIBLE, STATIONARY = 1e-6, 1e-4


class Instance(NamedTuple):
    problem: Problem
    nl: bytes  # the same problem as an .nl file


class Answer(NamedTuple):
    claims_optimum: bool
    x: np.ndarray
    y: np.ndarray  # shadow prices, as AMPL's are too
    notes: dict[str, Any]


def read(path: Path) -> Instance:
    return Instance(copt.load(path, relax=True), gzip.decompress(path.read_bytes()))


def check(instance: Instance, answer: Answer) -> Record:
    """The KKT conditions at x and y, with whatever multipliers of the bounds suit them best."""
    from copt.solvers.derivatives import TapeEvaluator

    p, x = instance.problem, answer.x
    holds, objective = False, np.nan
    if len(x) == p.n and len(answer.y) == p.m:
        evaluator, c, gradient = TapeEvaluator(p), np.empty(p.m), np.empty(p.n)
        indptr, indices, entries, _ = evaluator.jacobian_pattern
        sense = -1.0 if p.maximize else 1.0
        objective = sense * evaluator.values(x, c)
        evaluator.derivatives(x, gradient, entries)
        J = sparse.csr_array((entries, indices, indptr), (p.m, p.n))
        with np.errstate(all="ignore"):
            holds = np.isfinite(objective) and _meets_conditions(
                p, x, sense * answer.y, c, sense * gradient, J
            )
    verdict = (
        "solved" if holds and answer.notes["ended"] else "false claim" if answer.claims_optimum else "failed"
    )
    return {"verdict": verdict, "objective": float(objective), **answer.notes}


def _meets_conditions(
    p: Problem, x: np.ndarray, y: np.ndarray, c: np.ndarray, gradient: np.ndarray, J: Any
) -> bool:
    rows = np.maximum(p.lower - c, c - p.upper) <= FEASIBLE * (1 + abs(J) @ abs(x))
    bounds = np.maximum(p.lb - x, x - p.ub) <= FEASIBLE * (1 + abs(x))
    terms = abs(J.data * np.repeat(y, np.diff(J.indptr)))
    allowed = STATIONARY * max(1.0, abs(gradient).max(initial=0.0), terms.max(initial=0.0))

    def complementary(multiplier: np.ndarray, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
        """Each multiplier is negligible, or its product with the distance from the limit that it names is."""
        distance = np.where(multiplier > 0, value - low, high - value)
        return bool(((abs(multiplier) * np.minimum(distance, 1.0) <= allowed) | (low == high)).all())

    stationary = complementary(gradient - J.T @ y, x, p.lb, p.ub) and complementary(y, c, p.lower, p.upper)
    return bool(rows.all() and bounds.all() and stationary)


def run_copt(instance: Instance, **options: Any) -> Callable[[], Answer]:
    from copt.solvers.kkt import forget_analyses

    def run() -> Answer:
        forget_analyses()
        result = copt.solve(instance.problem, **options)
        optimal = result.status == "optimal"
        notes = {
            "ended": optimal,
            "claim": result.status,
            "iterations": result.iterations,
            "method": result.method,
        }
        return Answer(optimal, result.x, result.y, notes)

    return run


def run_ipopt(instance: Instance, limit: float) -> Callable[[], SelfTimed]:
    """Its time is the one that it prints, to the millisecond, which leaves out its start and the reading."""
    n, m = instance.problem.n, instance.problem.m

    def run() -> SelfTimed:
        with tempfile.TemporaryDirectory() as folder:
            stub = Path(folder, "problem.nl")
            stub.write_bytes(instance.nl)
            command = ["ipopt", str(stub), "-AMPL", "print_level=3", f"max_wall_time={0.95 * limit}"]
            try:
                printed = subprocess.run(command, capture_output=True, text=True, timeout=0.98 * limit).stdout
            except subprocess.TimeoutExpired:
                printed = ""
            ending = re.search(r"Total seconds in IPOPT\s*= ([\d.]+)\s*EXIT: (.*)", printed)
            if not ending:
                return SelfTimed(Answer(False, np.empty(0), np.empty(0), {"ended": False}), limit)
            solution = stub.with_suffix(".sol").read_text().partition("\nobjno")[0].split()
        numbers, claim = np.array(solution[-(n + m) :], float), ending[2]
        optimal = claim.startswith("Optimal")
        iterations = re.findall(r"Number of Iterations\.*: (\d+)", printed)
        # An answer to its looser tolerance counts if it passes the check, and is no false claim if it does not.
        notes = {
            "ended": optimal or claim.startswith(("Solved", "Feasible")),
            "claim": claim,
            "iterations": int(iterations[0]),
        }
        return SelfTimed(Answer(optimal, numbers[m:], numbers[:m], notes), float(ending[1]))

    return run


def load_kernels() -> None:
    from copt.programs import warmup
    from copt.solvers.nonlinear.warmup import warmup as warmup_nonlinear

    warmup()
    warmup_nonlinear()


def ours(settings: Settings, method: str = "auto") -> Solver:
    options = {"method": method, "threads": settings.threads}
    return Solver(
        "copt" if method == "auto" else f"copt {method}", partial(run_copt, **options), warmup=load_kernels
    )


def ipopt(limit: float, threads: int) -> Solver:
    environment = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    return Solver("Ipopt", partial(run_ipopt, limit=limit), "ipopt", environment=environment)
