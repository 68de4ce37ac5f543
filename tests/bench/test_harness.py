import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from bench.convex import check
from bench.convex_problems import contradictory, staircase
from bench.convex_solvers import Answer, run_highs
from bench.harness import Settings, race, summary
from bench.worker import Solver


def record(problem, solver, seconds, verdict="solved"):
    return {"problem": problem, "solver": solver, "seconds": seconds, "verdict": verdict}


def test_the_ratio_is_a_shifted_geometric_mean_over_what_both_solve():
    records = [record("a", "copt", 0.001), record("b", "copt", 0.003), record("c", "copt", 1)]
    records += [record("a", "peer", 0.015), record("b", "peer", 0.001), record("c", "peer", 9, "false claim")]
    assert list(summary("t", records).rows[1].values()) == ["peer", "2 of 3", 1, pytest.approx(2), "b (0.50)"]


def test_a_solver_that_overruns_is_stopped_and_a_missing_one_skipped():
    solvers = [Solver("sleeper", partial(partial, time.sleep)), Solver("absent", print, "no_such_module")]
    problems = [("long", lambda: 600), ("short", lambda: 0)]
    records = race(problems, solvers, lambda data, answer: "solved", Settings(limit=1, repeats=1))
    assert [(r["solver"], r["verdict"]) for r in records] == [
        ("sleeper", "time limit"),
        ("sleeper", "solved"),
    ]


def test_the_check_tells_true_claims_from_false():
    instance, infeasible = staircase(30, 5), contradictory(30, 5)
    x = np.array(run_highs(instance)().x)
    for case, claim, point, verdict in [
        (instance, "optimal", x, "solved"),
        (instance, "optimal", x + 1e-3, "false claim"),
        (instance, "optimal", x * np.nan, "false claim"),
        (instance, "nearly optimal", x + 1e-3, "failed"),
        (instance, "stalled", x, "failed"),
        (instance, "infeasible", x, "false claim"),
        (infeasible, run_highs(infeasible)().claim, x, "solved"),
        (infeasible, "optimal", x, "false claim"),
    ]:
        assert check(case, Answer(claim, point))["verdict"] == verdict


def test_the_command_runs_a_generated_suite(tmp_path):
    command = [
        sys.executable,
        "-m",
        "bench",
        "qp",
        "-p",
        "-200-10$",
        "-s",
        "piqp",
        "-o",
        tmp_path / "out.json",
    ]
    environment = {**os.environ, "COPT_DATA": ""}
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment, text=True)
    assert "1 of 1" in printed
    assert (
        json.loads((tmp_path / "out.json").read_text())["suites"]["qp"][0]["records"][0]["solver"] == "PIQP"
    )
