"""Every method, against closed forms and against the convex method."""

import numpy as np
import pytest

import copt
from bench import nonlinear_solvers as bench
from copt.solvers.derivatives import TapeEvaluator
from copt.solvers.monitor import Monitor
from copt.solvers.nonlinear import judge
from copt.solvers.nonlinear.program import Program
from copt.solvers.nonlinear.solve import solve_nonlinear
from copt.solvers.options import METHODS, Options

GENERAL = [method for method in METHODS if method not in ("auto", "newton")]

HS71 = {
    "variables": {"x": {"size": 4, "lower": 1, "upper": 5, "start": [1, 5, 5, 1]}},
    "parameters": {"radius": 40, "volume": 25},
    "minimize": "x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2]",
    "subject_to": {"product": "prod(x) >= volume", "sphere": "sum_squares(x) == radius"},
}


@pytest.mark.parametrize("polish", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_the_closest_point_on_a_circle(method, polish):
    model = {
        "variables": {"x": {"start": 1}, "y": {"start": 1, "lower": 0}},
        "minimize": "(x - 3)^2 + (y - 4)^2",
        "subject_to": {"circle": "x^2 + y^2 == 4"},
    }
    result = copt.solve(model, method=method, polish=polish)
    assert (result.status, result.scope, result.second_order) == ("optimal", "local", "sufficient")
    assert result.method == ("interior-point" if method == "auto" else method)
    assert result.x == pytest.approx([1.2, 1.6], abs=1e-6)
    assert result.y == pytest.approx([-1.5], abs=1e-6)  # the derivative of (5 - sqrt(b))^2 at b = 4
    assert result.iterates[-1]["y"] == pytest.approx([-1.5], abs=1e-5)
    assert [iterate["iteration"] for iterate in result.iterates] == list(range(result.iterations + 1))


@pytest.mark.parametrize("sense", ["minimize", "maximize"])
@pytest.mark.parametrize("method", GENERAL)
def test_multipliers_are_shadow_prices(method, sense):
    model = {key: value for key, value in HS71.items() if key != "minimize"}
    model[sense] = HS71["minimize"] if sense == "minimize" else f"-({HS71['minimize']})"
    result = copt.solve(model, method=method)
    assert abs(result.objective) == pytest.approx(17.0140173, abs=1e-6)
    for name, parameter, value in [("product", "volume", 25), ("sphere", "radius", 40)]:
        up, down = (copt.solve(model, set={parameter: value + h}).objective for h in (1e-3, -1e-3))
        assert result.multipliers[name] == pytest.approx((up - down) / 2e-3, abs=1e-5)
    assert result.x[0] == 1
    assert result.z[0] == pytest.approx(1.08787 if sense == "minimize" else -1.08787, abs=1e-4)


def test_the_penalty_comes_from_outside_and_the_barrier_from_inside():
    model = {"variables": {"x": {}}, "maximize": "x", "subject_to": {"cap": "x^2 <= 1"}}
    outside, inside = (
        np.array([iterate["x"][0] for iterate in copt.solve(model, method=method).iterates[-6:]])
        for method in ("penalty", "barrier")
    )
    assert (outside > 1).all()
    assert (inside < 1).all()


@pytest.mark.parametrize("method", GENERAL[1:])
def test_a_penalty_too_small_to_hold_the_objective_is_raised(method):
    model = {
        "variables": {"x": {"start": 0.5}, "y": {}},
        "minimize": "y^2 - 50 * x^2",
        "subject_to": ["x == 1"],
    }
    result = copt.solve(model, method=method)
    assert (result.status, result.y[0]) == ("optimal", pytest.approx(-100, rel=1e-6))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("method", GENERAL[1:])
def test_named_methods_agree_with_the_convex_method(method, seed):
    random = np.random.default_rng(seed)
    n, m = (8, 5) if seed < 4 else (60, 30)
    root = random.normal(size=(n, n)) * (random.random((n, n)) < 3 / n)
    A, x = random.normal(size=(m, n)) * (random.random((m, n)) < 5 / n), random.random(n)
    room = random.choice([0, 0.5, np.inf], (2, m))
    arrays = (
        root @ root.T if seed % 2 else None,
        random.normal(size=n),
        A,
        A @ x - room[0],
        A @ x + room[1],
        0,
        2,
    )
    result = copt.solve_qp(*arrays, method=method)
    assert (result.status, result.scope, result.method) == ("optimal", "global", method)
    assert result.objective == pytest.approx(copt.solve_qp(*arrays).objective, abs=1e-6)


@pytest.mark.parametrize("method", GENERAL[1:])
def test_named_methods_on_the_awkward_linear_programs(method, cases):
    signs = copt.solve(cases / "lp_multiplier_signs.yaml", method=method)
    assert signs.multipliers == pytest.approx(
        {"kiln": 2.5, "contract": -2, "batch": 1.5, "shed": 0}, abs=1e-6
    )
    for name, status, objective in [
        ("lp_balanced_transport", "optimal", 5137000),
        ("lp_tiny_coefficient", "optimal", 250000),
        ("lp_zero_row", "infeasible", np.nan),
        ("qp_flat_direction", "optimal", -6),
        ("qp_weakly_active", "optimal", 0),
        ("qp_unbounded_flat", "unbounded", None),
    ]:
        result = copt.solve(cases / f"{name}.yaml", method=method)
        assert result.status == status, name
        assert objective is None or result.objective == pytest.approx(
            objective, rel=1e-6, abs=1e-6, nan_ok=True
        )


def test_newton_refuses_inequalities_by_name():
    with pytest.raises(copt.InputError, match="product is an inequality"):
        copt.solve(HS71, method="newton")


def test_a_sparse_problem_meets_its_closed_form():
    n = 300
    model = {
        "variables": {"p": {"size": n, "lower": 0}},
        "parameters": {"gain": np.linspace(0, 2, n).tolist()},
        "maximize": "gain @ p - sum(p * log(p))",
        "subject_to": {"total": "sum(p) == 1"},
    }
    weights = np.exp(np.linspace(0, 2, n))
    for method in METHODS:
        result = copt.solve(model, method=method)
        assert result.status == "optimal", method
        assert result.x == pytest.approx(weights / weights.sum(), rel=1e-5)


def test_auto_hands_over_and_says_so(monkeypatch):
    from copt.solvers.nonlinear.search import METHODS as drivers

    monkeypatch.setitem(drivers, "interior-point", lambda run: "stalled")
    result = copt.solve(HS71)
    assert (result.status, result.method) == ("optimal", "augmented-lagrangian")
    assert "interior-point method stalled, and handed over to augmented-lagrangian" in result.messages[-1]


@pytest.mark.parametrize("method", GENERAL)
def test_limits_give_the_best_point_and_its_true_residuals(method):
    result = copt.solve(HS71, method=method, max_iter=2)
    assert (result.status, result.iterations, result.second_order) == ("limit", 2, "unchecked")
    x = result.x
    assert result.activity == pytest.approx([x.prod(), x @ x])
    assert max(result.residuals.values()) > 1e-8
    assert copt.solve(HS71, method=method, time_limit=0).status == "limit"
    stopped = copt.solve(HS71, method=method, callback=lambda iterate: iterate["iteration"] == 3)
    assert (stopped.status, stopped.iterations) == ("interrupted", 3)


class Watched(TapeEvaluator):
    """An evaluator in Python, which notes where it is asked."""

    def __init__(self, problem, fail_at=None):
        super().__init__(problem)
        self.points, self.fail_at = [], fail_at

    def values(self, x, c):
        self.points.append(x.copy())
        if len(self.points) == self.fail_at:
            raise ZeroDivisionError("the user's own")
        return super().values(x, c)


@pytest.mark.parametrize("method", GENERAL)
def test_any_evaluator_serves_and_is_asked_only_within_the_bounds(method):
    problem = copt.load(
        HS71 | {"variables": {"x": {"size": 4, "lower": 1, "upper": 5, "start": [-3, 9, 5, 1]}}}
    )
    evaluator = Watched(problem)
    result = solve_nonlinear(problem, Options(method, multistart=3), Monitor(), False, evaluator)
    assert result.x.tolist() == copt.solve(problem, method=method, multistart=3).x.tolist()
    assert np.min(evaluator.points) >= 1
    assert np.max(evaluator.points) <= 5
    with pytest.raises(ZeroDivisionError, match="the user's own"):
        solve_nonlinear(problem, Options(method), Monitor(), False, Watched(problem, fail_at=8))


@pytest.mark.parametrize(
    ("method", "share"),
    [
        ("auto", 0.97),
        ("augmented-lagrangian", 0.95),
        ("barrier", 0.85),
        ("penalty", 0.85),
        ("exact-penalty", 0.85),
    ],
)
def test_hock_and_schittkowski(public_data, method, share):
    instances = [bench.read(path) for path in sorted((public_data / "nlp-hs").glob("*.nl.gz"))]
    verdicts = [bench.check(one, bench.run_copt(one, method=method)())["verdict"] for one in instances]
    assert "false claim" not in verdicts
    assert verdicts.count("solved") >= share * len(verdicts)


def test_the_benchmark_catches_a_false_claim():
    instance = bench.Instance(copt.load(HS71), b"")
    answer = bench.run_copt(instance)()
    assert bench.check(instance, answer)["verdict"] == "solved"
    for wrong in (answer._replace(x=answer.x + 1e-3), answer._replace(y=-answer.y)):
        assert bench.check(instance, wrong)["verdict"] == "false claim"


def test_small_residuals_that_add_up_are_not_optimal():
    n = 2000
    steps = {
        "start": "x[0] == 0",
        "step": f"x[i + 1] == x[i] + exp(x[i] - x[i + 1]) / {n} for i in 0..{n - 1}",
    }
    problem = copt.load({"variables": {"x": {"size": n + 1}}, "minimize": f"x[{n}]", "subject_to": steps})
    result = copt.solve(problem)
    assert result.status == "optimal"
    drifted = judge.measure(Program(problem), result.x - 5e-9 * np.arange(n + 1), result.y, result.z)
    assert drifted.primal < 1e-8 < drifted.complementarity


def test_a_convex_run_that_gives_up_is_handed_over(monkeypatch, cases):
    monkeypatch.setattr("copt.solvers.convex.method.MAX_ITER", 1)
    result = copt.solve(cases / "lp_multiplier_signs.yaml")
    assert (result.status, result.objective) == ("optimal", pytest.approx(223))
    assert "handed over" in result.messages[-1]
