"""The LU factors, through the solves that the simplex method makes with them."""

import numpy as np
import pytest
import scipy.sparse as sparse

from bench.convex_problems import around_an_optimum
from copt.kernels.csr import to_scipy
from copt.kernels.simplex import pivoting
from copt.kernels.simplex.factor import UPDATES
from copt.solvers.answers.basis import Basis, GaveUp
from copt.solvers.convex.method import as_minimization
from copt.solvers.monitor import Monitor


def basis_of(A, seed=0, effort=1e9):
    random = np.random.default_rng(seed)
    (m, n), problem = A.shape, around_an_optimum(sparse.csr_array((A.shape[1],) * 2), A, random).problem
    return Basis(
        as_minimization(problem), random.normal(size=n + m), np.zeros(n + m), 1e-9, effort, Monitor()
    )


def assert_solves_match_numpy(basis):
    t, basic = basis.tableau, basis.is_basic
    W, v = to_scipy(t.rows).toarray(), t.primal.value
    v += basic * np.linspace(1, 2, len(v))
    t.dual.value[:] = 0
    basis.correct_values()
    basis.correct_prices(basis.cost)
    np.testing.assert_allclose(v[basic], np.linalg.solve(W[:, basic], -W[:, ~basic] @ v[~basic]), atol=1e-6)
    y = np.linalg.solve(W[:, basic].T, basis.cost[basic])
    np.testing.assert_allclose(t.dual.value, basis.cost - W.T @ y, atol=1e-6)


@pytest.mark.parametrize(("m", "n", "density"), [(1, 1, 1), (7, 20, 0.4), (70, 64, 0.05), (130, 140, 0.5)])
@pytest.mark.parametrize("signs_only", [False, True])
def test_a_basis_holds_as_many_candidates_as_their_rank(m, n, density, signs_only):
    random = np.random.default_rng(m)
    A = random.normal(size=(m, n)) * (random.random((m, n)) < density)
    A = np.sign(A) if signs_only else A  # whose eliminations cancel exactly
    A[-1] = A[0] + A[m // 2]
    basis = basis_of(A)
    candidates = np.append(random.random(n) < 0.8, random.random(m) < 0.1)
    basis.choose(candidates)
    assert basis.is_basic.sum() == m
    assert (basis.is_basic & candidates).sum() == np.linalg.matrix_rank(
        np.hstack([A, np.eye(m)])[:, candidates]
    )
    assert_solves_match_numpy(basis)


def test_updated_factors_solve_like_fresh_ones():
    random = np.random.default_rng(1)
    basis = basis_of(random.normal(size=(60, 90)) * (random.random((60, 90)) < 0.1))
    basis.choose(np.arange(150) >= 90)
    most_updates = 0
    for j in range(90):
        t = basis.tableau
        t.primal.value[:] = random.normal(size=150)
        t.lower[:], t.upper[:] = t.primal.value - 1, t.primal.value + 1
        t.lower[j], t.upper[j], t.freedom[j] = -np.inf, np.inf, 3
        basis.run_over(pivoting.push_primals, np.array([j]))
        most_updates = max(most_updates, basis.factor.counts[UPDATES])
        assert_solves_match_numpy(basis)
    assert most_updates >= 10


def test_effort_is_bounded():
    basis = basis_of(np.random.default_rng(2).normal(size=(20, 20)), effort=100)
    with pytest.raises(GaveUp, match="effort"):
        basis.choose(np.arange(40) < 20)
