"""Conflicts, repairs and rays, checked with SciPy's HiGHS."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import copt
from bench.convex_problems import around_an_optimum
from copt.kernels.csr import to_scipy


def highs(cost, A, lower, upper, lb, ub):
    return milp(cost, constraints=LinearConstraint(A, lower, upper), bounds=Bounds(lb, ub))


def is_feasible(p, members):
    """Whether the members can hold together. Each is a constraint's name, or a bound as in `conflict_bounds`."""
    kept = np.array([name in members for name in p.constraint_names])
    bounds = {"lower": np.full(p.n, -np.inf), "upper": np.full(p.n, np.inf)}
    for bound in (member for member in members if isinstance(member, dict)):
        for side in bounds.keys() & bound.keys():
            bounds[side][list(p.variable_names).index(bound["variable"])] = bound[side]
    return highs(np.zeros(p.n), to_scipy(p.A)[kept], p.lower[kept], p.upper[kept], *bounds.values()).success


def infeasible(seed):
    """Rows are moved at random until nothing meets them."""
    random = np.random.default_rng(seed)
    A = random.integers(-3, 4, (18, 12)) * (random.random((18, 12)) < 0.3)
    p = around_an_optimum(np.eye(12) * (seed % 2), A.astype(float), random).problem
    while highs(np.zeros(p.n), A, p.lower, p.upper, p.lb, p.ub).success:
        move = 5 * random.normal(size=p.m) * (random.random(p.m) < 0.3)
        p = replace(p, lower=p.lower + move, upper=p.upper + move)
    return p


def assert_irreducible(result):
    members = result.conflict + result.conflict_bounds
    assert (result.status, result.conflict_irreducible) == ("infeasible", True)
    assert not is_feasible(result.problem, members)
    for member in members:
        assert is_feasible(result.problem, [other for other in members if other != member])


@pytest.mark.parametrize("seed", range(20))
def test_the_conflict_is_irreducible_and_the_repair_is_least(seed):
    p = infeasible(seed)
    result = copt.solve(p)
    assert_irreducible(result)

    limits = {"lower": p.lower.copy(), "upper": p.upper.copy()}
    for change in result.repair:
        for side in limits if change["limit"] == "both" else [change["limit"]]:
            limits[side][list(p.constraint_names).index(change["name"])] = change["to"]
    A, eye, zeros = to_scipy(p.A).toarray(), np.eye(p.m), np.zeros(2 * p.m)
    assert highs(np.zeros(p.n), A, *limits.values(), p.lb, p.ub).success
    cost, bounds = (
        np.append(np.zeros(p.n), zeros + 1),
        (np.append(p.lb, zeros), np.append(p.ub, zeros + np.inf)),
    )
    least = highs(cost, np.hstack([A, eye, -eye]), p.lower, p.upper, *bounds).fun
    assert sum(abs(change["to"] - change["from"]) for change in result.repair) == pytest.approx(least)


def test_without_polishing_the_conflict_is_the_whole_certificate():
    result = copt.solve(infeasible(0), polish=False)
    assert not is_feasible(result.problem, result.conflict + result.conflict_bounds)
    assert (result.conflict_irreducible, "repair" in result.details) == (False, False)


def test_crossed_bounds_are_the_conflict_and_the_repair_mends_the_rest_too():
    result = copt.solve({"variables": {"x": {"lower": 3, "upper": 1}}, "subject_to": {"low": "x <= 2"}})
    assert (result.conflict, result.conflict_bounds) == ([], [{"variable": "x", "lower": 3, "upper": 1}])
    assert [list(change.values()) for change in result.repair] == [
        ["x", "bound", "upper", 1, 3],
        ["low", "constraint", "upper", 2, 3],
    ]


@pytest.mark.parametrize("name", ["galenet", "woodinfe", "bgprtr", "box1", "itest2", "reactor"])
def test_public_conflicts_are_irreducible(public_data, name):
    assert_irreducible(copt.solve(public_data / "lp-infeasible" / f"{name}.mps.gz"))


def test_only_the_variables_that_must_move_run_away():
    result = copt.solve(
        {
            "variables": {name: {"lower": 0} for name in ("sold", "made", "idle", "waste")},
            "maximize": "3 * sold - made",
            "subject_to": ["2 * sold + waste <= made", "idle >= waste"],
        }
    )
    assert (result.status, result.runaway) == ("unbounded", ["made", "sold"])
    assert result.ray == pytest.approx({"made": 1, "sold": 0.5})
