"""The final check turns down what is not true."""

import numpy as np
import pytest

from copt.problems.arrays import problem_from_arrays
from copt.solvers import judge
from copt.solvers.convex.method import as_minimization


def program(P, q, A, lower, upper, lb=None, ub=None):
    return as_minimization(problem_from_arrays(P, q, A, lower, upper, lb, ub))


def verdict(problem, x, y, z, **certificate):
    point = judge.measure(problem, *(np.array(vector, float) for vector in (x, y, z)))
    vectors = {name: np.array(vector, float) for name, vector in certificate.items()}
    return judge.verdict(problem, judge.Proposal(point, **vectors), 1e-8)


@pytest.mark.parametrize(
    ("x", "y", "z", "expected"),
    [
        ([1, 0], [1], [0, 1], "optimal"),
        ([1 - 1e-6, 0], [1], [0, 1], "stalled"),  # violates the row
        ([1 + 1e-6, 0], [1], [0, 1], "stalled"),  # a multiplier on a slack row
        ([1, 0], [1], [0, 1 + 1e-6], "stalled"),  # not stationary
        ([0, 1], [2], [-1, 0], "stalled"),  # stationary, but by a multiplier of the wrong sign
        ([np.nan, 0], [1], [0, 1], "stalled"),
        ([1, 0], [np.nan], [0, 1], "stalled"),
    ],
)
def test_optimal_needs_every_condition(x, y, z, expected):
    assert verdict(program(None, [1, 2], [[1, 1]], 1, None, lb=0), x, y, z) == expected


def test_a_tiny_cost_over_a_huge_range_counts():
    problem = program(None, [-1e-10], None, None, None, 0, 1e12)
    assert verdict(problem, [5e11], [], [0]) == "stalled"
    assert verdict(problem, [1e12], [], [-1e-10]) == "optimal"


@pytest.mark.parametrize(
    ("slope", "upper", "expected"), [(1, 0, "infeasible"), (1, 1, "stalled"), (1 - 1e-8, 0, "stalled")]
)
def test_a_farkas_certificate_must_cancel_and_contradict(slope, upper, expected):
    problem = program(None, [0, 0], [[1, 1], [1, slope]], [1, None], [None, upper])
    assert verdict(problem, [0, 0], [0, 0], [0, 0], farkas=[1, -1]) == expected


@pytest.mark.parametrize(
    ("curvature", "ub", "x", "expected"),
    [
        (0, None, [0, 0], "unbounded"),
        (1e-12, None, [0, 0], "stalled"),
        (0, 1e30, [0, 0], "stalled"),
        (0, None, [1, 0], "stalled"),
    ],
)
def test_a_ray_must_be_flat_free_and_from_a_feasible_point(curvature, ub, x, expected):
    problem = program(np.diag([curvature, 0]), [-1, 0], [[1, -1]], 0, 0, ub=ub)
    assert verdict(problem, x, [0], [0, 0], ray=[1, 1]) == expected
