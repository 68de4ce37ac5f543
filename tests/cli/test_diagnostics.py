"""`copt compare`, `copt check`, and the flags of `copt solve` for nonlinear problems."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import copt
from copt.cli.main import main


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, cases):
    monkeypatch.chdir(tmp_path)
    for name in ("symmetric_start", "infeasible_disc", "norm_at_origin"):
        shutil.copy(cases / f"nlp_{name}.yaml", f"{name.split('_')[0]}.yaml")


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def checked(point):
    Path("point.json").write_text(json.dumps(point))
    assert run("check", "symmetric.yaml", "--point", "point.json").exit_code == 0
    return json.loads(run("check", "symmetric.yaml", "--point", "point.json", "--json").stdout)["point"]


def test_compare_runs_all_six_on_the_closest_point():
    run("example", "closest-point")
    results = json.loads(run("compare", "closest-point.yaml", "--json").stdout)["results"]
    assert len({result["method"] for result in results}) == 6
    for result in results:
        assert result["status"] == "optimal"
        assert result["multipliers"] == pytest.approx(results[0]["multipliers"], abs=1e-6)


def test_compare_says_what_it_leaves_out():
    table = run("compare", "norm.yaml")
    assert table.exit_code == 0
    assert [line.split()[1:3] for line in table.stdout.splitlines()[4:9]] == [["optimal", "42.25"]] * 5
    assert "reach is an inequality" in table.stdout
    assert run("compare", "infeasible.yaml").exit_code == 3


def test_check_gives_class_convexity_and_scaling(cases):
    facts = copt.check(cases / "lp_tiny_coefficient.yaml")
    assert (facts["class"], facts["convexity"]) == ("linear", "convex")
    assert facts["scaling"]["jacobian"]["smallest_at"] == "bytes in spend"
    assert copt.check({"variables": {"x": {}, "y": {}}, "minimize": "x * y"})["convexity"] == "not convex"
    assert (
        "Convexity: not known, as the objective is not known to be concave"
        in run("check", "symmetric.yaml").stdout
    )
    assert "has no finite derivative at east = 0, north = 0" in run("check", "norm.yaml").stderr


def test_check_tells_a_saddle_from_an_optimum():
    saddle = checked({"a": 1.5, "b": 1.5})
    assert (saddle["first_order"], saddle["second_order"]) == (True, "inconclusive")
    assert saddle["multipliers"]["pool"] == pytest.approx(4.48168907)
    assert saddle["better_direction"]["a"] == pytest.approx(-saddle["better_direction"]["b"])
    best = checked({"a": 3, "b": 0})
    assert (best["first_order"], best["second_order"], best["better_direction"]) == (True, "sufficient", None)
    assert not checked({"a": 2, "b": 1})["first_order"]
    assert checked({"a": 5, "b": -1.5})["violations"] == [
        {"name": "b", "kind": "bound", "by": 1.5},
        {"name": "pool", "kind": "constraint", "by": 0.5},
    ]


def test_a_saved_result_is_a_point_and_a_start():
    assert "Second order: sufficient" in run("solve", "symmetric.yaml", "-o", "result.json").stdout
    saved = json.loads(Path("result.json").read_text())
    assert not checked(saved)["multipliers_estimated"]
    again = json.loads(run("solve", "symmetric.yaml", "--start", "result.json", "--json").stdout)
    assert again["variables"] == pytest.approx(saved["variables"])
    assert again["iterations"] < saved["iterations"] / 2
    assert run("solve", "symmetric.yaml", "--start", "missing.json").exit_code == 2
    assert run("solve", "norm.yaml", "--method", "newton").exit_code == 2


def test_a_first_solve_runs_uncompiled():
    command = [sys.executable, "-m", "copt.cli", "solve", "symmetric.yaml", "--json"]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True
    )
    assert json.loads(done.stdout)["objective"] == pytest.approx(21.0855369232)
    assert "Warning" not in done.stderr
