import numpy as np
import pytest

from bench.svm_problems import mixture, violation, waves
from bench.svm_solvers import train_copt


@pytest.mark.parametrize("task", [mixture(300, 3, 3, 1.0), waves(300)])
def test_the_check_tells_an_optimum_from_a_point_near_it(task):
    answer = train_copt(task)().answer
    assert violation(task, answer["support"], answer["coefficients"]) <= 1e-3
    assert violation(task, answer["support"], 0.99 * answer["coefficients"]) > 1e-3
    assert violation(task, answer["support"], np.abs(answer["coefficients"])) == np.inf
