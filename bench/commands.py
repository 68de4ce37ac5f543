"""Whole commands, and the reading of MPS files."""

import gzip
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.convex_problems import staircase
from bench.harness import Settings, Table, race, summary
from bench.worker import Solver, best_time
from copt.problems.formats.mps import read_mps
from copt.problems.formats.mps_writer import write_mps


def commands(settings: Settings) -> Iterator[Table]:
    """Whole commands on the diet example, beside the import of Numba and SciPy."""
    with TemporaryDirectory() as folder:

        def seconds(*arguments: str, **environment: str) -> float:
            command, variables = [sys.executable, *arguments], os.environ | environment
            run = partial(subprocess.run, command, cwd=folder, env=variables, capture_output=True, check=True)
            return min(best_time(run, 1).seconds for _ in range(settings.repeats))

        copt = partial(seconds, "-m", "copt.cli")
        copt("example", "diet")
        subprocess.run(
            [sys.executable, "-c", "import copt.programs as p; p.warmup()"], cwd=folder, check=True
        )
        baseline = seconds("-c", "import numba, scipy.linalg")
        times = {
            "import numba, scipy.linalg": baseline,
            "copt --help": copt("--help"),
            "copt solve diet.yaml": copt("solve", "diet.yaml"),
            "the same, nothing compiled": copt("solve", "diet.yaml", NUMBA_CACHE_DIR=f"{folder}/cache"),
        }
    rows = [
        {"Command": name, "Seconds": time, "Time / import": time / baseline} for name, time in times.items()
    ]
    yield Table("Whole commands", rows)


def _read_ours(path: Path) -> Callable[[], Any]:
    return lambda: read_mps(path, relax=True).n


def _read_highs(path: Path) -> Callable[[], Any]:
    import highspy

    def run() -> int:
        highs = highspy.Highs()
        highs.silent()
        highs.readModel(str(path))
        return highs.getNumCol()

    return run


def reading(settings: Settings) -> Iterator[Table]:
    """Reading large MPS files, beside HiGHS."""
    with TemporaryDirectory() as folder:
        plain = Path(folder, "problem.mps")

        def unpack(source: Path | None) -> Path:
            if source:
                plain.write_bytes(gzip.decompress(source.read_bytes()))
            else:
                write_mps(staircase(100_000, 100).problem, plain)
            return plain

        sources = sorted((settings.data / "lp-large").glob("*.mps.gz")) if settings.data else []
        files = {source.name.partition(".")[0]: source for source in sources} or {"generated": None}
        records = race(
            ((name, partial(unpack, source)) for name, source in files.items()),
            [Solver("copt", _read_ours), Solver("HiGHS", _read_highs, "highspy")],
            lambda _, columns: "solved" if columns else "failed",
            settings,
        )
    yield summary("Reading MPS", records)


SUITES = {"commands": commands, "read-mps": reading}
