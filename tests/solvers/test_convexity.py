import random

import numpy as np
import pytest

import copt
from copt.solvers.convexity import is_convex, why_not_convex
from tests.functions import functions_at

BOUNDS = {"x": {}, "y": {}, "p": {"lower": 0}, "q": {"lower": 1, "upper": 3}, "n": {"upper": 0}}


def model(**parts):
    return copt.load({"variables": BOUNDS, **parts})


@pytest.mark.parametrize(
    "expression",
    [
        "x^2 - 2*x*y + y^2",
        "x^2 - x*y + y^2 + exp(x)",
        "exp(x^2 + y) - log(p + 1) - sqrt(q)",
        "max(x^4, abs(y), 1)^3",
        "norm2([x, y - 1, 2])",
        "log(exp(x) + 2*exp(y) + 1)",
        "p * log(p / 2) + 3 * log(q) * q",
        "1/p + p^-2 + p^1.5 - p^0.3 - 1/n + n^-2",
        "p^3 - n^3 - sin(q) - tanh(p)",
        "(x^2 + y^2) / q",
        "2^x + cosh(x - y)",
        "-log(1 - x*x)",
    ],
)
def test_convex_functions_are_proven(expression):
    assert is_convex(model(minimize=expression))
    assert is_convex(
        model(maximize=f"-({expression})", subject_to=[f"{expression} <= 9", f"9 >= {expression}"])
    )
    assert not is_convex(model(maximize=expression))
    assert not is_convex(model(subject_to=[f"{expression} >= 9"]))


@pytest.mark.parametrize(
    "expression",
    [
        "x*y",
        "x^2 + y^2 - 2.001*x*y + exp(p)",
        "x^3",
        "1/x",
        "x^-2",
        "(x^2 - 1)^2",
        "(x^2 - 1)^1.5",
        "sin(p)",
        "sqrt(x^2 - 1)",
        "log(1 + x^2)",
        "x^2 / y",
        "p * log(q)",
        "abs(log(p))",
    ],
)
def test_other_functions_are_not(expression):
    assert not is_convex(model(minimize=expression))


def test_the_reason_names_the_function():
    rows = {
        "ball": "x^2 + x*y + y^2 <= 1",
        "thin": "x^2 + y^2 - 2.0001*x*y <= 1",
        "last": "x^2 + x*p + p^2 <= 1",
    }
    assert why_not_convex(model(subject_to=rows)) == "constraint thin is quadratic and not convex"
    assert why_not_convex(model(subject_to=["exp(x) == y"])) == "constraint c1 is nonlinear and an equality"
    assert why_not_convex(model(maximize="sin(x)")) == "the objective is not known to be concave"
    assert why_not_convex(model(minimize="x", subject_to=[rows["ball"]])) is None


@pytest.mark.parametrize("n", [3, 24, 25, 70])
@pytest.mark.parametrize("least", [0.01, 0, -1e-6])
def test_a_quadratic_is_judged_by_its_least_eigenvalue(n, least):
    V = np.linalg.qr(np.random.default_rng(n).normal(size=(n, n)))[0]
    spec = {"parameters": {"Q": V * np.linspace(least, 1, n) @ V.T}, "variables": {"x": {"size": n}}}
    rows = {
        "first": "x @ Q @ x + x @ x <= 1",
        "second": "-x @ Q @ x >= -1",
        "third": "x @ Q @ x + x @ x <= 2",
    }
    reason = "constraint second is quadratic and not concave" if least < 0 else None
    assert why_not_convex(copt.load({**spec, "subject_to": rows})) == reason
    assert is_convex(copt.load({**spec, "minimize": "x @ Q @ x"})) == (least >= 0)


def test_what_is_proven_convex_lies_below_its_chords():
    chance, rng, proven = random.Random(0), np.random.default_rng(0), 0
    functions = [
        "exp",
        "log",
        "sqrt",
        "abs",
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "tanh",
        "asinh",
        "acosh",
        "atanh",
    ]
    forms = [
        *(f"{name}({{}})" for name in functions),
        *(f"({{}})^{power}" for power in (2, 3, 4, -1, -2, 0.5, 1.5, -0.5)),
    ]
    forms += [
        "-({})",
        "({}) - 1",
        "({})/3",
        "-2/({})",
        "({}) + ({})",
        "({}) - ({})",
        "({})*({})",
        "({})/({})",
        "max({}, {})",
    ] * 2

    def expression(depth):
        return (
            chance.choice(forms).format(expression(depth - 1), expression(depth - 1))
            if depth
            else chance.choice([*BOUNDS])
        )

    for _ in range(900):
        text = expression(chance.randint(1, 3))
        try:
            problem = model(minimize=text)
        except copt.InputError:
            continue
        if is_convex(problem):
            proven += 1
            for _ in range(6):
                a, b = rng.uniform([-3, -3, 0, 1, -3], [3, 3, 3, 3, 0], (2, 5))
                left, middle, right = (functions_at(problem, x).f for x in (a, (a + b) / 2, b))
                assert not np.isfinite(left + right) or middle <= (left + right) / 2 + 1e-9 * (
                    1 + abs(middle)
                ), text
    assert proven > 100
