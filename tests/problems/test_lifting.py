import numpy as np
import pytest

import copt


def test_a_factor_model_is_solved_without_its_dense_matrix():
    rng = np.random.default_rng(0)
    n = 20_000  # its P would pass the limit on entries
    F, g, mean = rng.normal(size=(3, n)), rng.normal(size=3), rng.normal(size=n)
    spec = {"parameters": {"F": F, "g": g, "mean": mean}, "variables": {"x": {"size": n}}}
    problem = copt.load(
        {**spec, "maximize": "mean @ x - sum_squares(F @ x - g) - x @ x", "subject_to": ["sum(x) == 1"]}
    )
    result = copt.solve(problem)
    x, residual = result.x, F @ result.x - g
    assert (problem.kind, result.status, result.scope) == ("quadratic", "optimal", "global")
    assert (len(result.variables), list(result.multipliers), x.sum()) == (n, ["c1"], pytest.approx(1))
    np.testing.assert_allclose(mean - 2 * F.T @ residual - 2 * x, result.y[0], atol=1e-7)
    assert result.objective == pytest.approx(mean @ x - residual @ residual - x @ x)


def test_a_ray_names_no_helper():
    result = copt.solve({"variables": {"x": {"size": 600}}, "minimize": "sum(x)^2 + x[0]"})
    assert result.status == "unbounded" and "squared" not in f"{result.details} {result.messages}"


def test_the_objective_keeps_the_digits_that_cancel_in_the_expanded_form():
    result = copt.solve({"variables": {"x": {"upper": 123456789.25}}, "minimize": "(x - 123456789.75)^2"})
    assert result.objective == pytest.approx((result.x[0] - 123456789.75) ** 2, rel=1e-12)
    assert result.objective == pytest.approx(0.25, abs=1e-6)
