"""One contract for every kind of factor: multiplying undoes solving, and the inertia is the matrix's."""

import numpy as np
import pytest
import scipy.sparse as sparse

from copt import InputError
from copt.kernels import csr
from copt.kernels.linalg import ordering, system, tree
from copt.solvers import kkt
from copt.solvers.dissection import nested_dissection


def lower_of(matrix):
    entries = sparse.tril(matrix).tocoo()
    return csr.from_triplets(entries.row, entries.col, entries.data, matrix.shape)


def quasi_definite(A, random, coupling=0.0):
    m, n = A.shape
    root = sparse.random_array((n, n), density=coupling, rng=random)
    P = root @ root.T + sparse.diags_array(random.uniform(0.5, 2, n))
    return sparse.block_array([[P, A.T], [A, -sparse.diags_array(random.uniform(0.5, 2, m))]], format="csr")


def grid(side):
    path = sparse.diags_array([-1.0, 2.5, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sparse.csr_array(sparse.kronsum(path, path))


def random_rows(m, n, density, random):
    return sparse.random_array((m, n), density=density, rng=random, format="csr")


def with_dense_block(random):
    return sparse.block_diag([random_rows(40, 150, 0.95, random), random_rows(200, 300, 0.01, random)])


SHAPES = {
    "tiny": lambda random: quasi_definite(random_rows(3, 5, 0.5, random), random),
    "diagonal": lambda random: quasi_definite(sparse.csr_array((20, 40)), random),
    "thin": lambda random: quasi_definite(random_rows(150, 200, 0.008, random), random),
    "panels": lambda random: quasi_definite(random_rows(150, 250, 0.03, random), random, 0.005),
    "grid": lambda random: quasi_definite(grid(14), random),
    "sibling leaves": lambda random: quasi_definite(with_dense_block(random), random),
    "dense": lambda random: quasi_definite(random_rows(45, 70, 0.9, random), random, 0.5),
    "wide enough for BLAS": lambda random: quasi_definite(random_rows(900, 1200, 0.006, random), random),
}


def solved(K, primal, leading=(), threads=1, pivoting=False):
    equations = kkt.analyse(lower_of(K), primal, leading, pivoting=pivoting)
    kkt.run_with_team(equations, lambda: system.factorize(equations, False), threads)
    rhs, x = np.sin(np.arange(K.shape[0]) + 1.0), np.empty(K.shape[0])
    system.solve(equations, rhs, x, (1.0, 1.0), 0)
    return equations, x, abs(K @ x - rhs).max()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_multiplying_undoes_solving(shape, seed):
    K = SHAPES[shape](np.random.default_rng(seed))
    primal = int((K.diagonal() > 0).sum())
    rows = np.arange(K.shape[0]) >= primal
    for leading in ([], [rows]):
        equations, x, residual = solved(K, primal, leading)
        assert residual < 1e-9
        assert system.inertia(equations) == (primal, K.shape[0] - primal, 0)
        product = np.empty(len(x))
        system.multiply(equations.lower, equations.diagonal, x, product)
        assert product == pytest.approx(K @ x, abs=1e-10)


def test_threads_do_not_change_a_bit_of_the_solution():
    K = SHAPES["wide enough for BLAS"](np.random.default_rng(0))
    equations, alone, _ = solved(K, 1200)
    assert equations.factor.schedule.flops > 2 * kkt.TEAM_FLOPS
    for _ in range(3):
        assert np.array_equal(solved(K, 1200, threads=2)[1], alone)


@pytest.mark.parametrize("seed", range(5))
def test_pivoting_gives_the_inertia_of_an_indefinite_matrix(seed):
    matrix = np.random.default_rng(seed).normal(size=(25, 25))
    matrix += matrix.T
    np.fill_diagonal(matrix, 0)
    equations, _, residual = solved(sparse.csr_array(matrix), 25, pivoting=True)
    positive = int((np.linalg.eigvalsh(matrix) > 0).sum())
    assert residual < 1e-10
    assert system.inertia(equations) == (positive, 25 - positive, 0)


def test_refinement_takes_the_shift_back_out():
    K = SHAPES["panels"](np.random.default_rng(0))
    equations = kkt.analyse(lower_of(K), 250)
    equations.shift[:] = 1e-4 * np.sign(K.diagonal())
    system.factorize(equations, True)
    rhs, rough, fine = np.ones(400), np.empty(400), np.empty(400)
    system.solve(equations, rhs, rough, (1.0, 1.0), 0)
    errors = system.solve(equations, rhs, fine, (1e-12, 1e-12), 6)
    assert abs(K @ rough - rhs).max() > 1e-6
    assert max(errors) == pytest.approx(abs(K @ fine - rhs).max(), abs=1e-13)
    assert max(errors) < 1e-12


@pytest.mark.parametrize("seed", range(10))
def test_the_tree_counts_the_entries_of_a_dense_cholesky_factor(seed):
    random = np.random.default_rng(seed)
    edges = random_rows(80, 80, random.uniform(0.005, 0.06), random)
    K = edges + edges.T + 100 * sparse.eye_array(80)
    graph = ordering.adjacency(lower_of(K))
    result = tree.elimination_tree(graph, ordering.minimum_degree(graph, np.zeros(80, bool)))
    assert sorted(result.order) == list(range(80))
    factor = np.linalg.cholesky(K.toarray()[np.ix_(result.order, result.order)])
    assert result.counts.tolist() == (np.count_nonzero(factor, axis=0) - 1).tolist()


def test_orderings_reduce_the_fill_of_a_grid_and_leave_none_in_a_tree():
    graph, nobody = ordering.adjacency(lower_of(grid(40))), np.zeros(1600, bool)
    banded = tree.elimination_tree(graph, np.arange(1600, dtype=np.int32)).entries
    for order in (ordering.minimum_degree, nested_dissection):
        assert tree.elimination_tree(graph, order(graph, nobody)).entries < 0.45 * banded
    children = np.arange(1, 500)
    branches = ordering.adjacency(csr.from_triplets(children, (children - 1) // 3, np.ones(499), (500, 500)))
    assert tree.elimination_tree(branches, ordering.minimum_degree(branches, nobody[:500])).entries == 499


def test_the_same_pattern_is_analysed_once(monkeypatch):
    K = SHAPES["panels"](np.random.default_rng(0))
    solved(K, 250)
    monkeypatch.delattr(kkt, "minimum_degree")
    assert solved(3 * K, 250)[2] < 1e-9
    kkt.forget_analyses()
    with pytest.raises(NameError):
        solved(K, 250)


def test_a_factor_that_cannot_fit_is_refused(monkeypatch):
    kkt.forget_analyses()
    monkeypatch.setattr(kkt, "MAX_FACTOR_ENTRIES", 1000)
    with pytest.raises(InputError, match="too large"):
        solved(grid(30), 900)
