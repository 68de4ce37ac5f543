import random

import numpy as np
import pytest

import copt
from copt.solvers.derivatives import TapeEvaluator
from tests.functions import functions_at

N = 5
# Each keeps its argument inside its domain.
UNARY = [
    *(f"{name}({{}})" for name in ["sin", "cos", "atan", "tanh", "asinh", "abs"]),
    *(f"{name}(sin({{}}))" for name in ["exp", "tan", "sinh", "cosh"]),
    *(f"{name}(0.9*cos({{}}))" for name in ["asin", "acos", "atanh"]),
    *(f"{name}(1.5 + ({{}})**2)" for name in ["sqrt", "log", "log10", "acosh"]),
    *(f"({{}})**{power}" for power in (2, 3, 4)),
    *(f"(2 + sin({{}}))**{power}" for power in (-1, -2.5, 0.3, 7)),
    "1.7**cos({})",
    "-0.6*({}) + 0.3",
]
BINARY = [
    *["({}) + ({})", "({}) - 2*({})", "({})*({})"] * 3,
    *["({})/(2 + cos({}))", "(2 + sin({}))**cos({})", "atan2({}, 2 + sin({}))"],
    *["max({}, 0.1 + ({}))", "min({}, 0.1 + ({}))"],
]


def random_expression(chance, depth, leaves):
    if not depth:
        return chance.choice(leaves)
    form = chance.choice(BINARY if chance.random() < 0.6 else UNARY)
    return form.format(*(random_expression(chance, chance.randrange(depth), leaves) for _ in range(2)))


def random_problem(seed):
    """Scalar rows, a family and an objective that share a definition; and the text of each row."""
    chance, leaves = random.Random(seed), [f"x[{j}]" for j in range(N)]
    shared = random_expression(chance, 3, leaves)
    objective, *rows = (random_expression(chance, 6, [*leaves, "d", "d"]) for _ in range(4))
    family = random_expression(chance, 5, ["x[i]", "x[i+1]", "x[0]", "d"])
    spec = {"variables": {"x": {"size": N}}, "define": {"d": shared}, "minimize": objective}
    problem = copt.load(
        {**spec, "subject_to": [*(f"{row} <= 0" for row in rows), f"{family} <= 0 for i in 0..{N - 2}"]}
    )
    return problem, shared, objective, rows + [family.replace("[i", f"[{i}") for i in range(N - 1)]


@pytest.mark.parametrize("seed", range(80))
def test_random_expressions_against_casadi(seed):
    casadi = pytest.importorskip("casadi")
    problem, shared, objective, rows = random_problem(seed)
    rng, x = np.random.default_rng(seed), casadi.SX.sym("x", N)
    names = vars(casadi) | {"x": x, "abs": casadi.fabs, "max": casadi.fmax, "min": casadi.fmin}
    names["d"] = eval(shared, names)
    f, c = eval(objective, names), casadi.vertcat(*(eval(row, names) for row in rows))
    point, y = rng.normal(size=N), rng.normal(size=len(rows))
    outputs = [
        f,
        c + problem.upper,
        casadi.gradient(f, x),
        casadi.jacobian(c, x),
        casadi.hessian(0.7 * f + c.T @ y, x)[0],
    ]
    for ours, theirs in zip(
        functions_at(problem, point, 0.7, y), casadi.Function("all", [x], outputs)(point), strict=True
    ):
        np.testing.assert_allclose(np.ravel(ours), theirs.full().ravel(), rtol=1e-9, atol=1e-10)


def test_a_dense_hessian_has_its_closed_form():
    rng = np.random.default_rng(0)
    A, w = rng.normal(size=(50, 40)), rng.normal(size=40)
    problem = copt.load(
        {"parameters": {"A": A}, "variables": {"w": {"size": 40}}, "minimize": "sum(log(1 + exp(A @ w)))"}
    )
    p, found = 1 / (1 + np.exp(-A @ w)), functions_at(problem, w)
    np.testing.assert_allclose(found.gradient, A.T @ p)
    np.testing.assert_allclose(found.hessian, A.T * (p * (1 - p)) @ A, atol=1e-12)


def test_a_quadratic_program_has_an_evaluator_too():
    problem = copt.load(
        {"variables": ["x", "y", "z"], "maximize": "x*z - 3*z^2 + y + 4", "subject_to": ["x + 2*y <= 1"]}
    )
    found = functions_at(problem, [1, 2, 3])
    assert (found.f, found.c.tolist(), found.gradient.tolist()) == (-18, [5], [3, 1, -17])
    assert found.hessian.tolist() == [[0, 0, 1], [0, 0, 0], [1, 0, -6]]


def test_the_tape_of_a_family_is_linear_in_its_members():
    def sizes(n):
        spec = {"variables": {"x": {"size": n}}, "minimize": "sum(exp(x))"}
        evaluator = TapeEvaluator(copt.load({**spec, "subject_to": ["x[1:] * sin(x[:-1]) == 1"]}))
        assert len(evaluator.hessian_pattern.data) == 2 * n - 1
        return len(evaluator.tape.batch_start) - 1, sum(array.nbytes for array in evaluator.tape)

    (batches, small), (same, large) = sizes(1000), sizes(10_000)
    assert batches == same == 3 and large < 10.1 * small


def test_a_point_that_changes_in_place_is_evaluated_again():
    evaluator = TapeEvaluator(copt.load({"variables": ["x"], "minimize": "log(x)"}))
    x, gradient, nothing = np.array([-1.0]), np.empty(1), np.empty(0)
    for x[0] in (-1, 0, 2):
        evaluator.derivatives(x, gradient, nothing)
    assert (gradient[0], evaluator.values(x, nothing)) == (0.5, np.log(2))
    with pytest.raises(ValueError, match="size"):
        evaluator.values(np.zeros(2), nothing)


def test_a_hessian_too_dense_to_hold_is_refused(monkeypatch):
    monkeypatch.setattr("copt.problems.tape.MAX_ENTRIES", 10_000)
    with pytest.raises(copt.InputError, match="a variable of its own"):
        TapeEvaluator(copt.load({"variables": {"x": {"size": 200}}, "minimize": "exp(sum(x))"}))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("exp(log(x - y))", "log(-1) is not a finite number at x = 1, y = 2"),
        ("sin(y) + y / z", "2/0 is not a finite number at y = 2, z = 0"),
        ("(x - y)^1.5", "(-1)^1.5 is not a finite number at x = 1, y = 2"),
        ("sqrt(z^2) + x*y", "sqrt(0) has no finite derivative at z = 0"),
        ("sqrt(z) * sqrt(z)", "sqrt(0) has no finite derivative at z = 0"),
        ("z^1.5", "0^1.5 has no finite second derivative at z = 0"),
        ("max(sqrt(z), x) + z^3", None),
    ],
)
def test_a_nan_is_traced_to_its_constraint_and_its_values(expression, message):
    problem = copt.load(
        {
            "variables": ["x", "y", "z"],
            "subject_to": {"fine": "x*y <= 1", "tank": f"{expression} <= k for k in 7..8"},
        }
    )
    assert TapeEvaluator(problem).explain(np.array([1.0, 2, 0])) == (
        message and f"in constraint tank[7], {message}"
    )
