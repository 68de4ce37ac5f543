"""Each machine's optimum against its primal problem, given to another solver."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR

from copt import svm

KERNELS = {"rbf": {"gamma": 0.4}, "linear": {}, "poly": {"gamma": 0.3, "degree": 2, "coef0": 1.0}}


def blobs(rows=60, classes=2, spread=1.0, seed=0, features=3):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return 1.5 * random.normal(size=(classes, features))[y] + spread * random.normal(size=(rows, features)), y


def feature_map(X, kernel):
    values, vectors = np.linalg.eigh(pairwise_kernels(X, metric=kernel, **KERNELS[kernel]))
    return (vectors * np.sqrt(np.abs(values)))[:, values > 1e-11]


def train(X, y, kernel, **options):
    model = svm.train(X, y, kernel=kernel, scale=False, tol=1e-6, **KERNELS[kernel], **options)
    assert model.status == "optimal"
    return model


def minimum(objective, constraints=()):
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve(cp.CLARABEL)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("formulation", ["soft", "mangasarian", "least-squares"])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_weighted_machines(task, formulation, kernel):
    X, y = blobs(spread=1.5)
    weights, phi = np.linspace(0.5, 2, len(y)), feature_map(X, kernel)
    w, b = cp.Variable(phi.shape[1]), cp.Variable()
    f, options = phi @ w + b, {}
    if task == "classify":
        error, loss = f - (2 * y - 1), cp.pos(1 - cp.multiply(2 * y - 1, f))
    else:
        y, options = np.sin(X[:, 0]) + X[:, 1] + 3, {"epsilon": 0.2}
        error, loss = f - y, cp.pos(cp.abs(f - y) - 0.2)
    loss = cp.square(error) / 2 if formulation == "least-squares" else loss
    best = minimum((cp.sum_squares(w) + (formulation == "mangasarian") * b**2) / 2 + 2.0 * weights @ loss)
    model = train(X, y, kernel, C=2.0, task=task, formulation=formulation, weights=weights, **options)
    assert model.dual_objective == pytest.approx(best, rel=1e-6)
    assert model.primal_objective == pytest.approx(best, rel=1e-4)
    np.testing.assert_allclose(model.decision_function(X), f.value, atol=2e-3)


@pytest.mark.parametrize(("kernel", "features"), [("rbf", 3), ("poly", 3), ("linear", 3), ("linear", 80)])
def test_hard_margin(kernel, features):
    X, y = blobs(spread=0.3, seed=1, features=features)
    phi = feature_map(X, kernel)
    w, b = cp.Variable(phi.shape[1]), cp.Variable()
    best = minimum(cp.sum_squares(w) / 2, [cp.multiply(2 * y - 1, phi @ w + b) >= 1])
    model = train(X, y, kernel, formulation="hard")
    assert model.dual_objective == pytest.approx(best, rel=1e-5)
    assert model.margin == pytest.approx(1 / np.linalg.norm(w.value), rel=1e-4)


@pytest.mark.parametrize("kernel", KERNELS)
def test_inseparable_classes_are_infeasible(kernel):
    X, y = blobs(200, spread=3)
    if kernel == "rbf":  # only a repeated point defeats the Gaussian kernel
        X, y = np.vstack([X[:20], X[0]]), np.append(y[:20], 1 - y[0])
    assert svm.train(X, y, kernel=kernel, formulation="hard", **KERNELS[kernel]).status == "infeasible"


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("formulation", ["soft", "mangasarian"])
def test_joint_machine(kernel, formulation):
    X, y = blobs(classes=4)
    phi, own = feature_map(X, kernel), np.eye(4)[y]
    W, b = cp.Variable((phi.shape[1], 4)), cp.Variable((1, 4))
    f = phi @ W + np.ones((len(y), 1)) @ b
    slack = cp.pos(1 - own - cp.sum(cp.multiply(own, f), axis=1, keepdims=True) @ np.ones((1, 4)) + f)
    best = minimum(
        (cp.sum_squares(W) + (formulation == "mangasarian") * cp.sum_squares(b)) / 2 + 2 * cp.sum(slack)
    )
    model = train(X, y, kernel, C=2.0, multiclass="joint", formulation=formulation)
    assert model.dual_objective == pytest.approx(best, rel=1e-6)
    np.testing.assert_allclose(model.decision_function(X), f.value - b.value.mean(), atol=5e-3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("nu", [1e-4, 0.1, 0.33, 1.0])
def test_smallest_sphere(kernel, nu):
    X, _ = blobs()
    phi = feature_map(X, kernel)
    centre, shifted = cp.Variable(phi.shape[1]), cp.Variable()  # shifted = R^2 - |centre|^2
    outside = (phi**2).sum(axis=1) - 2 * phi @ centre - shifted
    best = minimum(shifted + cp.sum_squares(centre) + cp.sum(cp.pos(outside)) * min(2, 1 / (nu * len(X))))
    model = train(X, None, kernel, task="outliers", nu=nu)
    assert model.dual_objective == pytest.approx(best, rel=1e-6)
    assert model.outliers == np.count_nonzero(model.predict(X) == -1) <= nu * len(X)
    if nu in (1e-4, 0.33):
        np.testing.assert_allclose(model.decision_function(X), -outside.value, atol=1e-3)


def test_pairs_agree_with_libsvm():
    X, y = blobs(300, classes=4, spread=1.5)
    peer = SVC(gamma=0.4, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    model = train(X, y, "rbf")
    np.testing.assert_allclose(model.decisions(X), -peer.decision_function(X), atol=1e-4)
    assert model.support.tolist() == sorted(peer.support_)
    assert model.score == np.mean(model.predict(X) == y)


def test_each_against_the_rest():
    X, y = blobs(200, classes=3)
    expected = [SVC(gamma=0.4, tol=1e-6).fit(X, y == label).decision_function(X) for label in range(3)]
    np.testing.assert_allclose(
        train(X, y, "rbf", multiclass="ovr").decision_function(X).T, expected, atol=1e-4
    )


def violation(model, X, y, C, epsilon=0.0):
    """LIBSVM's stopping measure, from the model's multipliers and another library's kernel."""
    beta = np.zeros(len(y))
    beta[model.support] = model.machine.coefficients[:, 0]
    name = model.kernel.name
    residual = y - pairwise_kernels(X, X[model.support], metric=name, **KERNELS[name]) @ beta[model.support]
    lower, upper = (-C, C) if epsilon else (np.minimum(C * y, 0), np.maximum(C * y, 0))
    assert abs(beta.sum()) < 1e-9 and (beta >= lower).all() and (beta <= upper).all()
    up, down = (
        residual - np.where(beta >= 0, epsilon, -epsilon),
        residual + np.where(beta <= 0, epsilon, -epsilon),
    )
    return up[beta < upper].max() - down[beta > lower].min()


@pytest.mark.parametrize(("kernel", "memory"), [("rbf", 1024), ("rbf", 1), ("linear", 1024), ("poly", 1024)])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_large_problems_meet_the_stopping_rule_on_every_row(task, kernel, memory):
    X, y = blobs(9000, spread=0.7)
    y, epsilon = (2.0 * y - 1, 0.0) if task == "classify" else (np.sin(X[:, 0]) + 0.2 * y, 0.7)
    options = {"epsilon": epsilon} if epsilon else {}
    model = svm.train(X, y, kernel=kernel, scale=False, memory=memory, **KERNELS[kernel], **options)
    assert model.status == "optimal"
    assert violation(model, X, y, 1.0, epsilon) <= 1e-3


@pytest.mark.parametrize("kernel", KERNELS)
def test_sparse_points_give_the_dense_machine(kernel):
    X = sparse.random_array((700, 150), density=0.02, rng=0, format="lil")
    X[:, :3], y = blobs(700)
    model = train(X.tocsr(), y, kernel)
    assert sparse.issparse(model.vectors)
    assert violation(model, X.toarray(), 2.0 * y - 1, 1.0) <= 1e-6
    np.testing.assert_allclose(
        model.decision_function(X), train(X.toarray(), y, kernel).decision_function(X), atol=1e-4
    )


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_repeated_rows_share_their_multiplier(task):
    X, y = blobs(4000, spread=1.5)
    X, y, options = X.round(), 2.0 * y - 1, {"epsilon": 0.1} if task == "regress" else {}
    assert violation(train(X, y, "rbf", C=0.3, task=task, **options), X, y, 0.3, *options.values()) <= 1e-6


def test_a_start_from_a_sample(monkeypatch):
    monkeypatch.setattr("copt.solvers.svm.decomposition._SAMPLE_ABOVE", 2000)
    X, y = blobs(12_000, spread=0.6)
    assert violation(train(X, y, "rbf"), X, 2.0 * y - 1, 1.0) <= 1e-6


def test_wide_dense_points():
    X, y = blobs(203, features=70, spread=4)
    assert violation(train(X / 10, y, "rbf"), X / 10, 2.0 * y - 1, 1.0) <= 1e-6


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_large_least_squares_solves_its_system(kernel):
    X, y = blobs(2500)
    model = train(X, y, kernel, formulation="least-squares", C=10.0)
    beta = model.machine.coefficients[:, 0]
    assert abs(beta.sum()) < 1e-7
    np.testing.assert_allclose(model.decision_function(X) + beta / 10, 2 * y - 1, atol=1e-6)


def test_precomputed_kernel():
    X, y = blobs(1700, classes=2)
    K, weights = pairwise_kernels(X, metric="rbf", gamma=0.4), np.arange(len(y)) % 17 > 0
    model = svm.train(K, y, kernel="precomputed", tol=1e-6, weights=weights, cv=3)
    direct = train(X, y, "rbf", weights=weights, cv=3)
    np.testing.assert_allclose(model.decision_function(K[:50]), direct.decision_function(X[:50]), atol=1e-4)
    assert model.cv_score == direct.cv_score


def test_regression_agrees_with_libsvm():
    X, _ = blobs(500)
    y = np.sin(X[:, 0]) * X[:, 1]
    peer = SVR(gamma=0.4, C=5, epsilon=0.05, tol=1e-6).fit(X, y)
    np.testing.assert_allclose(train(X, y, "rbf", C=5, epsilon=0.05).predict(X), peer.predict(X), atol=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("size", [1e-8, 1e3, 1e9])
def test_unscaled_data_converges_or_says_so(kernel, size):
    X, y = blobs(100, spread=2)
    model = svm.train(X * [size, 1, 1], y, kernel=kernel, scale=False, **KERNELS[kernel])
    assert model.status == "optimal" or (model.status == "stalled" and kernel != "rbf" and size > 1)
    assert np.isfinite(model.decision_function(X)).all()
    if model.status == "optimal":
        assert 0 <= model.duality_gap + 1e-6 <= 0.1


def test_identical_points():
    model = svm.train(np.ones((10, 2)), np.arange(10) < 7)
    assert model.status == "optimal" and model.predict([[1, 1]]).tolist() == [True]
    assert "no better than a constant" in model.messages[0]
