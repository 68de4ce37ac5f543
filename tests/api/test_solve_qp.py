import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sparse

import copt

P, Q, A = np.array([[2.0, 0.5], [0.5, 1.0]]), np.array([1.0, -1.0]), np.array([[1.0, 1.0]])


def long_run():
    random = np.random.default_rng(0)
    rows = sparse.random_array((150, 300), density=0.05, rng=random)
    return None, random.normal(size=300), rows, None, 1.0, -1.0, 1.0


@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, np.asfortranarray, sparse.csc_matrix, sparse.coo_array]
)
def test_any_form_of_matrix_gives_the_closed_form(form):
    result = copt.solve_qp(form(P), Q, form(A), 3, 3)
    x0, x1, y = np.linalg.solve(np.block([[P, -A.T], [A, np.zeros((1, 1))]]), [*-Q, 3])
    assert result.status == "optimal"
    assert [*result.x, *result.y] == pytest.approx([x0, x1, y], abs=1e-9)
    assert result.variables == {"x[0]": result.x[0], "x[1]": result.x[1]}


def test_a_missing_limit_is_none_or_an_infinity():
    for lb in ([None, 2], [-np.inf, 2]):
        assert copt.solve_qp(P, Q, lb=lb).x == pytest.approx([-1, 2])


def test_the_callers_arrays_are_left_alone(capsys):
    unsorted = sparse.csr_array(([1.0, 0.0, 0.5, 0.5], [1, 0, 0, 0], [0, 4]), shape=(1, 2))
    given = [P.copy(), Q.copy(), np.array([3.0]), unsorted.data, unsorted.indices]
    before = [array.copy() for array in given]
    for array in given:
        array.flags.writeable = False
    result = copt.solve_qp(given[0], given[1], unsorted, given[2], given[2])
    assert result.x.sum() == pytest.approx(3)
    assert all(map(np.array_equal, given, before))
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.triu(P), Q), "not symmetric"),
        ((sparse.triu(P), Q), "not symmetric"),
        ((P, [1, 2, 3]), "shape"),
        ((P, [1, np.nan]), "NaN"),
        ((P, [1, 1j]), "real numbers"),
        ((None, []), "an entry for each variable"),
        ((P, Q, [[1, np.inf]], 0, 1), "finite"),
        ((P, Q, [[1, 2], [3]], 0, 1), "real numbers"),
        ((P, Q, A, [0, 0]), "1 rows in A"),
        ((P, Q, A, [np.nan]), "NaN"),
        ((P, Q, sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 2)), 0, 1), "valid sparse"),
    ],
)
def test_bad_arrays_are_refused(arguments, cause):
    with pytest.raises(copt.InputError, match=cause):
        copt.solve_qp(*arguments)


def test_a_callback_sees_each_iterate_and_can_stop_the_run():
    seen = []
    result = copt.solve_qp(*long_run(), callback=lambda iterate: seen.append(iterate) or len(seen) == 3)
    assert result.status == "interrupted"
    assert seen == result.iterates
    assert [iterate["iteration"] for iterate in seen] == [0, 1, 2]


def test_ctrl_c_returns_the_best_point():
    result = copt.solve_qp(*long_run(), callback=lambda _: os.kill(os.getpid(), signal.SIGINT))
    assert result.status == "interrupted"
    assert np.isfinite(result.x).all()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(
    ("limit", "iterations"), [({"max_iter": 2}, 2), ({"max_iter": 0}, 0), ({"time_limit": 0}, 0)]
)
def test_a_limit_ends_the_run_with_true_residuals(limit, iterations):
    result = copt.solve_qp(*long_run(), **limit)
    assert (result.status, result.iterations) == ("limit", iterations)
    assert max(result.residuals.values()) > 1e-8


def test_solves_on_several_threads_give_the_same_answer():
    with ThreadPoolExecutor(4) as pool:
        points = list(pool.map(lambda _: copt.solve_qp(*long_run()).x, range(8)))
    assert all(np.array_equal(point, points[0]) for point in points)


def test_a_loaded_problem_is_solved_again_with_new_numbers(cases):
    problem = copt.load(cases / "lp_multiplier_signs.yaml")
    assert copt.solve(problem).objective == pytest.approx(223)
    problem.upper[0] += 2  # the kiln, whose multiplier is 2.5
    assert copt.solve(problem).objective == pytest.approx(228)
    problem.q = [18, 8, 4]
    assert copt.solve(problem).objective == pytest.approx(456)
    problem.lb = np.zeros(2)
    with pytest.raises(copt.InputError, match="needs 3 entries"):
        copt.solve(problem)
