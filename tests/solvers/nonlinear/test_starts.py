import json

import numpy as np
import pytest

import copt
from copt.solvers.options import METHODS

WELLS = {"variables": {"x": {"lower": -3, "upper": 3, "start": 2}}, "minimize": "(x^2 - 1)^2 + x / 2"}
MARKET = {
    "parameters": {"budget": 10, "value": [1, 2, 3, 4, 5, 6]},
    "variables": {"x": {"size": 6, "lower": 0, "upper": 4}},
    "maximize": "value @ log(1 + x)",
    "subject_to": {"spend": "sum(x + x^2 / 4) <= budget"},
}


def test_multistart_finds_the_deeper_well_and_is_seeded():
    assert copt.solve(WELLS).x[0] > 0
    first, again = (copt.solve(WELLS, multistart=8, seed=3) for _ in range(2))
    assert first.x[0] == pytest.approx(np.roots([4, 0, -4, 0.5]).real.min())
    assert (first.scope, first.starts, len(first.local_optima)) == ("local", 8, 2)
    assert first.iterates == again.iterates != copt.solve(WELLS, multistart=8, seed=4).iterates


def test_one_start_settles_a_convex_problem():
    assert copt.solve(MARKET, multistart=50).starts == 1


@pytest.mark.parametrize("method", [method for method in METHODS if method != "newton"])
def test_a_warm_start_saves_iterations(method):
    cold, warm = (
        copt.solve(MARKET, set={"budget": 10.2}, method=method, start=start)
        for start in (None, copt.solve(MARKET))
    )
    assert warm.status == "optimal"
    assert warm.objective == pytest.approx(cold.objective)
    assert warm.iterations < 0.75 * cold.iterations


def test_every_form_of_a_start(tmp_path):
    (tmp_path / "point.json").write_text('{"x": -2}', encoding="utf-8-sig")
    (tmp_path / "wells.json").write_text(json.dumps(WELLS | {"options": {"start": "point.json"}}))
    for start in ([-2], {"x": -2}, {"variables": {"x": -2, "gone": 1}}, tmp_path / "point.json"):
        assert copt.solve(WELLS, start=start).x[0] < 0
    assert copt.solve(tmp_path / "wells.json").x[0] < 0
    assert "no value for x[1], x[2], x[3] and 2 more" in copt.solve(MARKET, start={"x[0]": 1}).messages[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind,name", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[1]", "no point"),
        ("{}", "no variable a value"),
        ('{"xx": 1}', "no variable 'xx'"),
        ('{"x": "one"}', "x must be a finite number"),
        ('{"x": NaN}', "x must be a finite number"),
        ('{"x": 1' + "0" * 400 + "}", "x must be a finite number"),
        ('{"variables": {"x": 1}, "multipliers": [1]}', "must be a mapping"),
    ],
    ids=range(9),
)
def test_a_bad_start_is_refused(tmp_path, text, cause):
    (tmp_path / "start.json").write_text(text)
    with pytest.raises(copt.InputError, match=f"start.json.*{cause}"):
        copt.solve(WELLS, start=tmp_path / "start.json")
