"""What the suites share: settings, tables, and a race of solvers over problems."""

import math
import os
import platform
import re
import statistics
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from tabulate import tabulate

from bench.worker import Solver, Worker
from copt.kernels.threads import available_threads

Verdict = Literal["solved", "failed", "false claim"]
Record = dict[str, Any]  # problem, solver, verdict, seconds, megabytes, process_megabytes, and any notes

_PACKAGES = (
    "copt-solver numba numpy scipy highspy piqp clarabel qdldl scikit-learn scikit-learn-intelex cvxpy pyomo"
)


@dataclass(frozen=True)
class Settings:
    data: Path | None = None  # the folder of the public sets; None: generate problems
    problems: str = ""
    solvers: str = ""
    limit: float = 60.0
    repeats: int = 5
    cpu_time: bool = False

    @property
    def threads(self) -> int:
        return 1 if self.cpu_time else available_threads()

    def wants_problem(self, name: str) -> bool:
        return re.search(self.problems, name, re.IGNORECASE) is not None

    def wants_solver(self, name: str) -> bool:
        return re.search(self.solvers, name, re.IGNORECASE) is not None


@dataclass
class Table:
    title: str
    rows: list[dict[str, Any]]  # the keys are the headers
    records: list[Record] = field(default_factory=list)  # every measurement

    def markdown(self, details: bool = False) -> str:
        tables = [self.rows, by_problem(self.records)] if details and self.records else [self.rows]
        texts = (tabulate(rows, "keys", "github", floatfmt=".3g", missingval="-") for rows in tables)
        return "\n\n".join([f"### {self.title}", *texts])


def machine() -> dict[str, Any]:
    """The hardware, and the versions of what is installed."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    installed = {
        package.name.lower().replace("_", "-"): package.version for package in metadata.distributions()
    }
    return {
        "processor": model[1] if model else platform.processor(),
        "cores": available_threads(),
        "memory": f"{os.sysconf('SC_PAGE_SIZE') * os.sysconf('SC_PHYS_PAGES') / 2**30:.0f} GB",
        "system": platform.system(),
        "python": platform.python_version(),
        **{name: installed[name] for name in _PACKAGES.split() if name in installed},
    }


def race(
    problems: Iterable[tuple[str, Callable[[], Any]]],
    solvers: Sequence[Solver],
    check: Callable[[Any, Any], Verdict | Record],
    settings: Settings,
) -> list[Record]:
    """Runs each solver on each problem, which is given as a name and a function that makes its data.

    `check(data, answer)` gives a verdict, or a dict of the verdict and notes. Solvers of one name are set-ups
    of one peer, and the best on each problem counts.
    """
    records = []
    with ExitStack() as stack:
        workers = [
            stack.enter_context(closing(Worker(solver, settings.limit, settings.repeats, settings.cpu_time)))
            for solver in solvers
            if settings.wants_solver(solver.name) and solver.is_installed()
        ]
        for name, make in problems:
            if not settings.wants_problem(name):
                continue
            data, best = make(), {}
            for worker in workers:
                solver = worker.solver
                earlier = best.get(solver.name)
                if earlier and earlier.get("seconds", math.inf) > solver.only_below:
                    continue
                answer, record = worker.measure(data)
                if "verdict" not in record:
                    verdict = check(data, answer)
                    record |= verdict if isinstance(verdict, dict) else {"verdict": verdict}
                record = {"problem": name, "solver": solver.name, **record}
                best[solver.name] = min(earlier or record, record, key=_rank)
            print(name, *(f"{who}: {_outcome(best[who])}" for who in best), sep="  ", file=sys.stderr)
            records += best.values()
    return records


def _rank(record: Record) -> tuple[bool, float]:
    return record["verdict"] != "solved", record.get("seconds", math.inf)


def _outcome(record: Record) -> str:
    return f"{record['seconds']:.3g}" if record["verdict"] == "solved" else record["verdict"]


def solved_by(records: list[Record], solver: str) -> dict[str, Record]:
    return {r["problem"]: r for r in records if r["solver"] == solver and r["verdict"] == "solved"}


def summary(title: str, records: list[Record], shift: float = 1e-3, ours: str = "copt") -> Table:
    """A row for each solver. Its ratio is the geometric mean, over the problems that it and copt both solve,
    of (its time + shift) / (copt's time + shift)."""
    rows, own = [], solved_by(records, ours)
    for solver in dict.fromkeys(record["solver"] for record in records):
        verdicts = Counter(record["verdict"] for record in records if record["solver"] == solver)
        ratios = {
            name: (record["seconds"] + shift) / (own[name]["seconds"] + shift)
            for name, record in solved_by(records, solver).items()
            if name in own and solver != ours
        }
        worst = min(ratios, key=ratios.__getitem__, default=None)
        rows.append(
            {
                "Solver": solver,
                "Solved": f"{verdicts['solved']} of {verdicts.total()}",
                "False claims": verdicts["false claim"],
                f"Time / {ours}'s": statistics.geometric_mean(ratios.values()) if ratios else None,
                f"Worst for {ours}": worst and f"{worst} ({ratios[worst]:.2f})",
            }
        )
    return Table(title, rows, records)


def by_problem(records: list[Record], quantity: str = "seconds") -> list[Record]:
    """A row for each problem and a column for each solver, of `quantity` or why there is none."""
    rows: dict[str, Record] = {}
    for record in records:
        row = rows.setdefault(record["problem"], {"Problem": record["problem"]})
        solved = record["verdict"] == "solved"
        row[record["solver"]] = f"{record.get(quantity, math.nan):.3g}" if solved else record["verdict"]
    return list(rows.values())
