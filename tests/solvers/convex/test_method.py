"""The interior point method alone, with no polishing to cover for it."""

import csv

import highspy
import numpy as np
import pytest
import scipy.sparse as sparse

import copt
from copt.kernels.csr import to_scipy
from copt.problems.arrays import problem_from_arrays
from copt.solvers import judge
from copt.solvers.convex.interior_point import NotConvex
from copt.solvers.convex.method import as_minimization, solve_convex
from copt.solvers.monitor import Monitor
from copt.solvers.options import Options

INF = np.inf


def run(P, q, A=None, lower=None, upper=None, lb=None, ub=None):
    program = as_minimization(problem_from_arrays(P, q, A, lower, upper, lb, ub))
    proposal = solve_convex(program, Options(), Monitor())
    return judge.verdict(program, proposal, 1e-8), proposal.point


def assert_optimal(P, q, A, lower, upper, lb, ub, point):
    """The KKT conditions, in NumPy."""
    x, y, z = point[:3]
    gradient = q if P is None else P @ x + q
    assert abs(gradient - A.T @ y - z).max() < 1e-6 * (1 + abs(gradient).max() + abs(y).max(initial=0))
    for value, low, high, multiplier in [(A @ x, lower, upper, y), (x, lb, ub, z)]:
        assert (value >= low - 1e-6).all() and (value <= high + 1e-6).all()
        used = multiplier != 0
        products = multiplier[used] * (value - np.where(multiplier > 0, low, high))[used]
        assert abs(products).max(initial=0) < 1e-6 * (1 + abs(point.objective))


def awkward_program(random):
    """Small whole numbers and short rows, so that every kind of presolve reduction and of tie turns up."""
    m, n = random.integers(1, 10), random.integers(1, 12)
    A = random.integers(-3, 4, (m, n)) * (random.random((m, n)) < random.uniform(0.15, 0.6))
    x = random.integers(-2, 3, n)

    def limits(value, chances):
        return (value + side * random.choice([0, 1, 3, INF], len(value), p=chances) for side in (-1, 1))

    lower, upper = limits(A @ x + (random.random(m) < 0.04), [0.6, 0.1, 0.05, 0.25])
    lb, ub = limits(x, [0.25, 0.2, 0.25, 0.3])
    return random.integers(-2, 3, n).astype(float), A.astype(float), lower, upper, lb, ub


def highs(q, A, lower, upper, lb, ub):
    solver, A = highspy.Highs(), sparse.csr_array(A)
    solver.silent()
    solver.setOptionValue("presolve", "off")
    solver.addVars(len(q), lb, ub)
    solver.addRows(len(lower), lower, upper, A.nnz, A.indptr[:-1], A.indices, A.data)
    solver.run()
    if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return "infeasible", None
    solver.changeColsCost(len(q), np.arange(len(q)), q)
    solver.run()
    optimal = solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return "optimal" if optimal else "unbounded", solver.getObjectiveValue()


@pytest.mark.parametrize("seed", range(4))
def test_awkward_linear_programs_agree_with_highs(seed):
    random, seen = np.random.default_rng(seed), set()
    for _ in range(100):
        data = awkward_program(random)
        (status, point), (expected, objective) = run(None, *data), highs(*data)
        seen.add(status)
        assert status == expected
        if status == "optimal":
            assert point.objective == pytest.approx(objective, abs=1e-6)
            assert_optimal(None, *data, point)
    assert seen == {"optimal", "infeasible", "unbounded"}


@pytest.mark.parametrize("seed", range(4))
def test_awkward_quadratic_programs_meet_the_conditions(seed):
    random = np.random.default_rng(seed)
    for _ in range(100):
        q, A, lower, upper, lb, ub = data = awkward_program(random)
        root = random.integers(-2, 3, (2, len(q))) * (random.random(len(q)) < 0.5)
        P = (root.T @ root).astype(float)
        status, point = run(P, *data)
        if status == "optimal":
            assert_optimal(P, *data, point)
        elif status == "unbounded":  # then so is the LP that holds Px fixed
            fixed = root @ point.x
            rows = np.vstack([A, root]), np.append(lower - 1e-6, fixed), np.append(upper + 1e-6, fixed)
            assert highs(q, *rows, lb, ub)[0] == "unbounded"
        else:
            assert status == highs(*data)[0] == "infeasible"


@pytest.mark.parametrize("idle", [1e6, 1e12, 1e19, 1e30])
def test_a_huge_bound_that_never_binds_does_no_harm(idle):
    A = [[1, 2, 1], [3, 1, 1], [1, 1, 5]]
    status, point = run(None, [-1, -1, -0.1], A, -idle, [4, 6, idle], [-idle, -idle, 0], idle)
    assert status == "optimal"
    assert point.x == pytest.approx([1.6, 1.2, 0], abs=1e-6)


@pytest.mark.parametrize("cost", [1e-10, 1, 1e10])
@pytest.mark.parametrize("size", [1e-8, 1, 1e8])
def test_units_do_not_decide_the_answer(cost, size):
    A, upper = [[1, 2, 1], [3, 1, 1]], size * np.array([4, 6])
    status, point = run(None, cost * np.array([-1, -1, -0.1]), A, None, upper, 0)
    assert status == "optimal"
    assert point.x / size == pytest.approx([1.6, 1.2, 0], abs=1e-5)


def test_negligible_coefficients_do_not_mislead_the_scaling():
    """A polynomial above a curve: its coefficients t^j run down to 1e-57."""
    t, weights = np.linspace(0, 1, 1001), 1 / np.arange(1, 21)
    data = np.diag(weights), weights, t[:, None] ** np.arange(20), np.sin(t), np.full(1001, INF)
    free = np.full(20, -INF), np.full(20, INF)
    status, point = run(*data, *free)
    assert status == "optimal"
    assert_optimal(*data, *free, point)


@pytest.mark.parametrize("P", [[[1, 2], [2, 1]], [[0, 1], [1, 5]], [[1, 0], [0, -1e-12]]])
def test_downward_curvature_is_noticed(P):
    with pytest.raises(NotConvex):
        run(P, [1, 1], lb=-1, ub=1)


@pytest.mark.parametrize("folder", ["lp", "qp", "lp-infeasible"])
def test_public_sets(public_data, folder):
    with open(public_data / folder / "reference.tsv") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if int(row["nonzeros"]) < 35_000]
    for row in rows:
        problem = copt.load(public_data / folder / row["file"])
        result = copt.solve(problem, polish=False)
        if row["status"] == "infeasible" and result.status == "optimal":  # only if it is all but feasible
            activity = to_scipy(problem.A) @ result.x
            assert np.maximum(problem.lower - activity, activity - problem.upper).max() < 1e-8, row["file"]
            continue
        assert result.status == row["status"], row["file"]
        if row["objective"]:
            reference = float(row["objective"])
            tolerance = 1e-6 * max(1 + abs(problem.constant), abs(reference))
            assert result.objective == pytest.approx(reference, abs=tolerance), row["file"]
