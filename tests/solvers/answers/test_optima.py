"""Polishing, multipliers and ranges, on problems whose answers are known by construction or by another route."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sparse

import copt
from bench.convex_problems import around_an_optimum, as_csr
from copt.kernels.csr import to_scipy
from copt.problems.model import Numbered
from copt.solvers import judge
from copt.solvers.answers import crossover
from copt.solvers.convex.method import as_minimization
from copt.solvers.monitor import Monitor


def known(seed, quadratic=False):
    """A small problem and its optimum. Most are degenerate, in their values or their multipliers."""
    random = np.random.default_rng(seed)
    m, n = random.integers(1, 25), random.integers(2, 30)
    A = random.integers(-3, 4, (m, n)) * (random.random((m, n)) < 0.3)
    root = random.normal(size=(n // 2, n)) * quadratic
    problem, _, optimum = around_an_optimum(root.T @ root, A.astype(float), random)
    return problem, optimum


def disguised(p, seed):
    """The same problem rescaled, permuted, with redundant rows and idle huge bounds, and maximized."""
    random = np.random.default_rng(seed)
    rows, columns = (
        random.permutation(np.append(np.arange(p.m), random.integers(p.m, size=4))),
        random.permutation(p.n),
    )
    r, c = 10.0 ** random.uniform(-3, 3, len(rows)), 10.0 ** random.uniform(-3, 3, p.n)
    A, P = to_scipy(p.A).toarray()[rows][:, columns], to_scipy(p.P).toarray()[columns][:, columns]
    return replace(
        p,
        P=as_csr(-P * np.outer(c, c)),
        q=-p.q[columns] * c,
        A=as_csr(A * np.outer(r, c)),
        lower=p.lower[rows] * r,
        upper=np.minimum(p.upper[rows] * r, 1e15),
        lb=p.lb[columns] / c,
        ub=p.ub[columns] / c,
        constraint_names=Numbered("c", len(rows)),
        maximize=True,
    )


def assert_exactly_complementary(result):
    p, sense = result.problem, -1 if result.problem.maximize else 1
    assert ((p.lb <= result.x) & (result.x <= p.ub)).all()
    assert (result.x == p.lb)[sense * result.z > 0].all()
    assert (result.x == p.ub)[sense * result.z < 0].all()
    size = 1 + abs(to_scipy(p.A)) @ abs(result.x)
    assert (abs(result.slack) <= 1e-9 * size)[result.y != 0].all()


def assert_vertex(result):
    p, A = result.problem, to_scipy(result.problem.A).toarray()
    inside = (p.lb < result.x) & (result.x < p.ub)
    active = A[abs(result.slack) <= 1e-9 * (1 + abs(A) @ abs(result.x))][:, inside]
    for axis in (0, 1, 0):
        active = active / np.maximum(abs(active).max(axis, keepdims=True, initial=0), 1e-300)
    assert not inside.any() or np.linalg.matrix_rank(active) == inside.sum()


@pytest.mark.parametrize("quadratic", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_a_known_optimum_survives_disguise_and_is_polished(seed, quadratic):
    problem, optimum = known(seed, quadratic)
    for form, expected in ((problem, optimum), (disguised(problem, seed), -optimum)):
        result = copt.solve(form)
        assert (result.status, result.polished) == ("optimal", True)
        assert result.objective == pytest.approx(expected, rel=1e-8, abs=1e-8)
        assert_exactly_complementary(result)
        if not quadratic:
            assert_vertex(result)


def shifted(p, i, change):
    move = change * (np.arange(p.m) == i)
    return replace(p, lower=p.lower + move, upper=p.upper + move)


@pytest.mark.parametrize("quadratic", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_multipliers_lie_between_the_one_sided_derivatives(seed, quadratic):
    problem, optimum = known(seed, quadratic)
    result, h, kinks = copt.solve(problem), 1e-6, set()
    for i, name in enumerate(problem.constraint_names):
        moved = [copt.solve(shifted(problem, i, change)) for change in (-h, h)]
        below, above = (
            np.inf if run.status == "infeasible" else (run.objective - optimum) / h for run in moved
        )
        assert -below - 1e-2 <= result.y[i] <= above + 1e-2
        if above + below > 1e-2:
            kinks.add(name)
    assert result.unique_multipliers in (not kinks, None)


def near_ends(low, high, value):
    """Points just inside both ends of an interval, or 100 away from `value`."""
    low, high = max(low, value - 100), min(high, value + 100)
    return low + 1e-3 * (high - low), high - 1e-3 * (high - low)


def with_ties(p):
    return replace(p, q=np.round(p.q / 8), lb=p.lb.clip(min=-9), ub=p.ub.clip(max=9))


def with_limit(result, i, limit):
    """The problem with the nearer limit of row i moved, and by how much."""
    p = result.problem
    nearer = min(p.lower[i], p.upper[i], key=lambda old: abs(old - result.activity[i]))
    lower, upper = (
        np.where((np.arange(p.m) == i) & (old == nearer), limit, old) for old in (p.lower, p.upper)
    )
    return replace(p, lower=lower, upper=upper), limit - nearer


@pytest.mark.parametrize("seed", range(16))
def test_within_its_range_a_cost_keeps_the_solution_and_a_limit_its_price(seed):
    p = known(seed)[0]
    p = with_ties(p) if seed % 3 else p
    p = replace(p, q=-p.q, maximize=True) if seed % 2 else p
    result = copt.solve(p, ranges=True)
    for j, (low, high) in enumerate(result.ranges["cost"].values()):
        assert low - 1e-9 <= p.q[j] <= high + 1e-9
        for cost in near_ends(low, high, p.q[j]):
            q = np.where(np.arange(p.n) == j, cost, p.q)
            assert copt.solve(replace(p, q=q)).objective == pytest.approx(q @ result.x, abs=1e-7)
    for i, (low, high) in enumerate(result.ranges["rhs"].values()):
        for limit in near_ends(low, high, result.activity[i]):
            moved, change = with_limit(result, i, limit)
            assert copt.solve(moved).objective == pytest.approx(
                result.objective + result.y[i] * change, abs=1e-7
            )


@pytest.mark.parametrize("seed", range(16))
def test_just_beyond_its_range_a_cost_or_a_limit_changes_the_answer(seed):
    p = known(seed)[0]
    p = with_ties(p) if seed % 2 else p
    result = copt.solve(p, ranges=True)
    for j, (low, high) in enumerate(result.ranges["cost"].values()):
        for cost in filter(np.isfinite, (low - 0.1, high + 0.1)):
            q = np.where(np.arange(p.n) == j, cost, p.q)
            assert copt.solve(replace(p, q=q)).objective < q @ result.x - 1e-9
    for i, (low, high) in enumerate(result.ranges["rhs"].values()):
        for limit in filter(np.isfinite, (low - 0.1, high + 0.1)):
            moved, change = with_limit(result, i, limit)
            assert not copt.solve(moved).objective <= result.objective + result.y[i] * change + 1e-9


def test_ranges_of_a_textbook_problem():
    result = copt.solve_qp(None, [-3, -5], [[1, 0], [0, 2], [3, 2]], upper=[4, 12, 18], lb=0, ranges=True)
    assert list(result.ranges["cost"].values()) == [pytest.approx([-7.5, 0]), pytest.approx([-np.inf, -2])]
    assert np.allclose(list(result.ranges["rhs"].values()), [[2, np.inf], [6, 18], [12, 24]])
    assert (result.unique_multipliers, result.messages, len(result.binding)) == (True, [], 2)


def assignment(n):
    ones, eye = np.ones((1, n)), sparse.eye_array(n)
    return sparse.vstack([sparse.kron(eye, ones), sparse.kron(ones, eye)]), 1, 1, 0


def test_an_assignment_with_ties_is_a_permutation():
    cost = np.outer(np.arange(12), np.arange(12) // 4).ravel()
    result = copt.solve_qp(None, cost, *assignment(12))
    assert sorted(result.x) == [0] * 132 + [1] * 12
    assert (result.vertex, result.unique_multipliers) == (True, False)
    assert 0.1 < copt.solve_qp(None, cost, *assignment(12), polish=False).x.max() < 0.9


def test_if_polishing_fails_the_interior_answer_stands(monkeypatch):
    monkeypatch.setattr(crossover, "EFFORT", (0, 0))
    result = copt.solve_qp(None, np.zeros(16), *assignment(4))
    assert (result.status, result.polished) == ("optimal", False)
    assert result.x == pytest.approx(0.25)
    assert "interior point stands" in result.messages[0]


def test_a_line_of_optima_has_no_vertex():
    result = copt.solve_qp(None, [1, 1], [[1, 1]], lower=3)
    assert (result.polished, result.vertex, sorted(result.x)) == (True, False, [0, 3])


@pytest.mark.parametrize("seed", range(15))
def test_the_simplex_method_finishes_from_a_poor_point(seed):
    problem, optimum = known(seed)
    program, random = as_minimization(problem), np.random.default_rng(seed)
    start = judge.measure(program, *(random.normal(size=size) for size in (problem.n, problem.m, problem.n)))
    assert crossover.optimal_vertex(program, start, 1e-8, Monitor())[0].objective == pytest.approx(optimum)


def rows_of(table):
    with open(table, encoding="utf-8") as text:
        return list(csv.DictReader(text, delimiter="\t"))


def assert_reference(result, row):
    assert result.status == row["status"], row["file"]
    if row["objective"]:
        assert result.objective == pytest.approx(float(row["objective"]), rel=1e-9, abs=1e-9), row["file"]


def test_the_cases(cases):
    results = {}
    for row in rows_of(cases / "expected.tsv"):
        if row["file"].startswith(("lp_", "qp_")):
            results[row["file"][3:-5]] = result = copt.solve(cases / row["file"])
            assert_reference(result, row)

    transport = results["balanced_transport"]
    assert transport.x.tolist() == [217000, 0, 246000, 0, 0, 309000, 108000, 164000]
    y = transport.multipliers
    assert (y["south"] - y["north"], y["north"] + y["town1"]) == pytest.approx((1, 4))
    assert "not unique" in transport.messages[0]
    assert results["tiny_coefficient"].variables == {"bytes": pytest.approx(2.5e11, rel=1e-14), "hours": 0}
    assert results["tiny_coefficient"].y == pytest.approx([2500])
    assert results["multiplier_signs"].y == pytest.approx([2.5, -2, 1.5, 0], abs=1e-13)
    assert results["zero_row"].conflict_irreducible
    assert results["flat_direction"].variables["u"] == pytest.approx(-2, abs=1e-13)
    assert results["flat_direction"].multipliers == {"idle": 0}
    assert results["unbounded_flat"].ray == {"gain": 1}
    assert results["weakly_active"].variables == {"m": pytest.approx(4, abs=1e-13), "k": 0}
    assert results["weakly_active"].multipliers == {"share": 0}


def test_every_public_format_file_gives_its_reference(public_data):
    for row in rows_of(public_data / "formats/reference.tsv"):
        assert_reference(copt.solve(public_data / "formats" / row["file"], relax=True), row)


def test_the_smaller_netlib_problems_end_at_a_vertex(public_data):
    for row in rows_of(public_data / "lp/reference.tsv"):
        if int(row["rows"]) < 420:
            result = copt.solve(public_data / "lp" / row["file"])
            assert_reference(result, row)
            assert_exactly_complementary(result)
            assert_vertex(result)


@pytest.mark.parametrize("P", [None, np.diag([2.0, 0.0])])
def test_a_problem_with_no_constraints_is_polished(P):
    result = copt.solve_qp(P, [1, -1], lb=0, ub=2, ranges=True)
    assert (result.x.tolist(), result.z.tolist(), result.unique_multipliers) == ([0, 2], [1, -1], True)
