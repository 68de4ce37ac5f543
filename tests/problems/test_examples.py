"""Each bundled problem, against the same problem written out for another solver or in closed form."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

import copt
import copt.problems.examples

EXAMPLES = Path(copt.problems.examples.__file__).parent
NEEDS = np.array([2200, 110, 18, 1200])


def solved(name, **values):
    result = copt.solve(copt.load(EXAMPLES / name / f"{name}.yaml", set=values))
    assert result.status == "optimal"
    return result


def numbers(file):
    return np.genfromtxt(EXAMPLES / file, delimiter=",")[1:, 1:].T


def slsqp(function, n, bounds, *constraints):
    constraints = [{"type": kind, "fun": fun} for kind, fun in constraints]
    return minimize(
        function, np.ones(n), bounds=[bounds] * n, constraints=constraints, method="SLSQP", tol=1e-13
    )


def test_diet():
    price, kg, *content = numbers("diet/foods.csv")
    peer, result = linprog(price, np.vstack([-np.array(content), kg]), [*-NEEDS, 1.1]), solved("diet")
    np.testing.assert_allclose(result.x, peer.x, atol=1e-7)
    np.testing.assert_allclose(result.y, peer.ineqlin.marginals * [-1, -1, -1, -1, 1], atol=1e-7)
    assert result.multipliers["carry"] < 0


def test_diet_bulk():
    price, surcharge, *content = numbers("diet-bulk/wholesale.csv")
    peer = slsqp(
        lambda x: (price + 60 * surcharge * x) @ x, 7, (0, None), ("ineq", lambda x: content @ x / NEEDS - 1)
    )
    assert solved("diet-bulk").objective == pytest.approx(60 * peer.fun)


def test_portfolio():
    mean, *S = numbers("portfolio/assets.csv")
    peer = slsqp(
        lambda x: x @ S @ x, 5, (0, 0.4), ("eq", lambda x: x.sum() - 1), ("ineq", lambda x: mean @ x - 0.07)
    )
    np.testing.assert_allclose(solved("portfolio").x, peer.x, atol=1e-5)


def test_factory():
    price, storage, *hours = numbers("factory/products.csv")
    demand, months, zero = numbers("factory/orders.csv")[1], np.eye(4), np.zeros
    cost = np.r_[zero(12), -price.repeat(4), storage.repeat(4)]
    balance = np.hstack([np.eye(12), -np.eye(12), np.kron(np.eye(3), np.eye(4, k=-1) - months)])
    limits = np.block([[np.kron(hours, months), zero((12, 24))], [zero((4, 24)), np.tile(months, 3)]])
    bounds = [(0, most) for most in [*[None] * 12, *demand, *[None] * 12]]
    peer = linprog(cost, limits, np.repeat([190, 180, 215, 90], 4), balance, zero(12), bounds)
    assert solved("factory").objective == pytest.approx(-peer.fun)


@pytest.mark.parametrize("a", [2, -0.5])
def test_closest_point(a):
    x = (4 + a * (2 - 1)) / (1 + a * a)
    np.testing.assert_allclose(solved("closest-point", a=a).x, [x, a * x + 1])


def test_no_two_examples_have_a_file_of_the_same_name():
    names = [file.name for file in EXAMPLES.glob("[!_]*/*") if file.name != "about.txt"]
    assert len(names) == len(set(names)) > 5


def test_the_files_in_the_manual_load(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "problem-file.md").read_text("utf-8")
    shutil.copy(EXAMPLES / "diet" / "foods.csv", tmp_path)
    sizes = []
    for text in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL):
        (tmp_path / "a.yaml").write_text(text)
        problem = copt.load(tmp_path / "a.yaml")
        sizes.append((problem.n, problem.m))
    assert sizes == [(2, 3), (7, 4), (10, 10), (2, 0)]
