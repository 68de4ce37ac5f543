"""Awkward but ordinary problems, on defaults; and the verdicts other than an optimum."""

import math

import numpy as np
import pytest

import copt
from copt.solvers.options import METHODS

GENERAL = [method for method in METHODS if method != "newton"]


def model(objective, *constraints, **variables):
    sense = "maximize" if objective.startswith("max ") else "minimize"
    return {"variables": variables, sense: objective.removeprefix("max "), "subject_to": list(constraints)}


@pytest.mark.parametrize("method", GENERAL)
def test_the_cases(cases, method):
    def solved(name):
        return copt.solve(cases / f"nlp_{name}.yaml", method=method)

    result = solved("symmetric_start")
    assert (result.status, result.second_order) == ("optimal", "sufficient")
    assert sorted(result.x) == pytest.approx([0, 3], abs=1e-7)
    assert (result.objective, result.y[0]) == pytest.approx((21.0855369232, 20.0855369))

    result = solved("redundant_equalities")
    assert (result.status, result.objective) == ("optimal", pytest.approx(13))
    assert result.x == pytest.approx([7, 4])
    assert any("may not be unique" in message for message in result.messages)

    result = solved("norm_at_origin")
    assert (result.status, result.scope) == ("optimal", "global")
    assert [*result.x, result.objective, result.y[0]] == pytest.approx([2.5, 6, 42.25, -13])

    result = solved("infeasible_disc")
    assert (result.status, result.scope, result.conflict) == ("infeasible", "global", ["disc"])
    assert result.conflict_bounds == [{"variable": "x", "lower": 2}, {"variable": "y", "lower": 2}]
    assert result.x == pytest.approx([2, 2])

    result = solved("tiny_bound")
    assert (result.status, result.objective) == ("optimal", pytest.approx(1.704163134))
    assert (result.x[0], result.x[1], result.y[0]) == (2e-9, pytest.approx(1.0986123), 0)


OPTIMA = {
    "more equalities than variables": (
        model("x + y", "x^2 + y^2 == 25", "x * y == 12", "x - y == 1", "x^3 == 64", x={}, y={}),
        7,
    ),
    "a repeated equality": (
        model("x + y", "x^2 + y^2 == 2", "2 * x^2 + 2 * y^2 == 4", x={"start": 1}, y={}),
        -2,
    ),
    "no gradient of a constraint": (model("x^2 + 2 * y^2", "x^2 + y^2 == 1", x={}, y={}), 1),
    "nor a second derivative": (model("x^2 + y^2", "x^4 + y^4 >= 1", x={}, y={}), 1),
    "a product at zero": (model("max x * y * z", "x^2 + y^2 + z^2 <= 3", x={}, y={}, z={}), 1),
    "a maximum at the start": (model("cos(x) + cos(y)", x={}, y={}), -2),
    "a saddle": (model("x^2 - y^2 + y^4", x={}, y={}), -0.25),
    "an inflection": (model("x^3 + x^4", x={}), -27 / 256),
    "a saddle in a corner": (model("-x * y", "x + y <= 2", x={"lower": 0}, y={"lower": 0}), -1),
    "no saddle, thanks to the bounds": (model("x * y + x^4 + y^4", x={"lower": 0}, y={"lower": 0}), 0),
    "outside the bounds": (model("x - log(x)", x={"lower": 0, "upper": 9, "start": -5}), 1),
    "outside the domain": (model("x - log(x - 1000)", x={}), 1001),
    "outside a nested domain": (model("x / e - log(log(x))".replace("e", "exp(1)"), x={"start": -4}), 1),
    "outside many domains": (
        model("sum(x^2) / 2 - sum(log(x[2 * i]) + log(-x[2 * i + 1]) for i in 0..14)", x={"size": 30}),
        15,
    ),
    "outside a curved domain": (
        model("x - sqrt(1 - x^2 - y^2)", x={"start": 7}, y={"start": 3}),
        -math.sqrt(2),
    ),
    "on a pole": (model("1 / x^2 + x^2", x={}), 2),
    "an overflow": (model("exp(x) - x", x={"start": 1000}), 1),
    "a steep start": (model("exp(x) - x + (y - 1)^4 + y^2 - 2 * y", x={"start": 100}, y={}), 0),
    "a root at its bound": (model("sqrt(x) + (y - 1)^2", x={"lower": 0, "start": 1}, y={}), 0),
    "a root of a fixed zero": (model("sqrt(x) + exp(y) - y", x={"lower": 0, "upper": 0}, y={"start": 1}), 1),
    "all fixed": (model("exp(x)", "x^2 <= 1", x={"lower": 0, "upper": 0}), 1),
    "no interior": (model("exp(z) - z - x", "x + y == 0", x={"lower": 0}, y={"lower": 0}, z={"start": 2}), 1),
    "an equality as two inequalities": (
        model("x + y", "x^2 + y^2 <= 2", "x^2 + y^2 >= 2", x={}, y={"start": 1}),
        -2,
    ),
    "a faint objective": (model("1e-12 * (cosh(x - 3) - 1)", x={}), 0),
    "a loud objective": (model("1e12 * cosh(x - 3)", x={}), 1e12),
    "a deep floor": (model("-exp(x)", x={"upper": 60}), -math.exp(60)),
    "a far limit": (model("-x - exp(-y^2)", "x + y^2 <= 1e22", x={}, y={}), -1e22),
}


@pytest.mark.parametrize("name", OPTIMA)
def test_optima(name):
    problem, objective = OPTIMA[name]
    result = copt.solve(problem)
    assert (result.status, result.objective) == ("optimal", pytest.approx(objective, rel=1e-7, abs=1e-7))
    assert ((result.problem.lb <= result.x) & (result.x <= result.problem.ub)).all()


@pytest.mark.parametrize("start", [None, 1.0])
@pytest.mark.parametrize("lower", [None, 0])
@pytest.mark.parametrize(("a", "b"), [(1e-9, 1e-9), (1e9, 1e9), (1e-9, 1e9), (1, 1e9), (1e-9, 1)])
def test_units_do_not_matter(a, b, lower, start):
    def variable(unit):
        return ({} if lower is None else {"lower": 0}) | ({} if start is None else {"start": start * unit})

    u, v = f"(x / {a})", f"(y / {b})"
    result = copt.solve(
        model(f"cosh({u} - 3) + cosh({v} - 3)", f"{u}^2 + {v}^2 <= 2", x=variable(a), y=variable(b))
    )
    assert result.status == "optimal"
    assert result.x / [a, b] == pytest.approx([1, 1], rel=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_constraint_in_extreme_units(unit):
    problem = model(
        f"max log(1 + x / {unit}) + 2 * log(1 + y / {unit})",
        f"x + y <= 4 * {unit}",
        x={"lower": 0},
        y={"lower": 0},
    )
    result = copt.solve(problem)
    assert result.status == "optimal"
    assert [*result.x / unit, result.y[0] * unit] == pytest.approx([1, 3, 0.5], rel=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_a_nonconvex_quadratic_ends_at_a_local_minimum(seed):
    random = np.random.default_rng(seed)
    n = 5 if seed < 15 else 70
    P = random.normal(size=(n, n)) * (random.random((n, n)) < 4 / n)
    P = P + P.T - np.diag(np.arange(n) == 0) * 9
    result = copt.solve_qp(P, np.zeros(n), lb=-1, ub=1)  # the start, zero, is stationary
    assert (result.status, result.scope) == ("optimal", "local")
    free = abs(result.x) < 1 - 1e-6
    assert np.linalg.eigvalsh(P[free][:, free]).min(initial=0) > -1e-7
    assert abs(np.clip(result.x - P @ result.x, -1, 1) - result.x).max() < 1e-4


def test_a_flat_optimum_is_inconclusive():
    result = copt.solve(model("(x^2 + y^2 - 1)^2", x={"start": 2}, y={"start": 1}))
    assert (result.status, result.second_order) == ("optimal", "inconclusive")


@pytest.mark.parametrize(
    ("problem", "scope", "conflict"),
    [
        (model("x", "x^2 + 1 == 0", "y^2 <= 4", x={}, y={}), "local", ["c1"]),
        (model("x", "y <= 9", "x^2 + y^2 <= 1", "x + y >= 3", x={}, y={}), "global", ["c2", "c3"]),
        (model("-x * y", "x + y == 1", "x + y == 2", x={}, y={}), "global", ["c1", "c2"]),
        (model("exp(-x) - x", "x - y >= 1", "x - y <= 0", x={}, y={}), "global", ["c1", "c2"]),
        (model("exp(x)", "2 <= x^2 <= 1", x={}), "global", ["c1"]),
        (model("x", "x^3 == 8", "x^2 == 4.00001", x={"start": 1}), "local", ["c1", "c2"]),
    ],
)
def test_infeasible(problem, scope, conflict):
    result = copt.solve(problem)
    assert (result.status, result.scope, result.conflict) == ("infeasible", scope, conflict)
    assert math.isnan(result.objective)


@pytest.mark.parametrize(
    ("problem", "runaway"),
    [
        (model("cosh(y) - x", x={}, y={"start": 1}), ["x"]),
        (model("max log(x)", x={"lower": 1}), ["x"]),
        (model("-exp(x) + y^2", x={}, y={}), ["x"]),
        (model("x^3", x={}), ["x"]),
        (model("-x^2 + y^2", "y == 1", x={}, y={}), ["x"]),
        (model("log(x)", x={"lower": 0, "upper": 1}), ["x"]),
    ],
)
def test_unbounded(problem, runaway):
    result = copt.solve(problem)
    assert (result.status, result.runaway) == ("unbounded", runaway)
    assert result.objective == (math.inf if "maximize" in problem else -math.inf)


def test_a_runaway_that_rounding_stops_is_named():
    result = copt.solve(model("max x", "y >= x^2", x={}, y={}), method="interior-point")
    assert result.status == "unbounded" or "may be unbounded: x, y" in result.messages[0]


def test_a_nan_that_cannot_be_avoided_is_named():
    result = copt.solve(model("x^2", "log(x - 5) >= 0", x={"upper": 2, "start": 1}))
    assert result.status == "stalled"
    assert "constraint c1, log(-4) is not a finite number at x = 1" in result.messages[0]
