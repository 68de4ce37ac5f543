"""What a model promises: weights, probabilities, units, files, stopping and tuning."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from copt import InputError, svm
from copt.problems.svm.from_table import Choices
from copt.problems.svm.sources import load_dataset
from copt.solvers.svm.validation import folds_of
from tests.solvers.svm.test_optima import blobs

STORED = Path(__file__).parent / "stored"


def test_one_class_small_nu(cases):
    path, options = cases / "svm_one_class_small_nu.csv", {"gamma": 0.5, "scale": False}
    model = svm.train(path, task="outliers", nu=1e-5, drop="site", **options)
    assert (model.outliers, model.support_vectors) == (0, 9)
    assert (model.predict(path) == 1).all()
    assert 1 - model.dual_objective == pytest.approx(0.26424934, abs=1e-8)
    clustered = svm.cluster(path, target="site", C=1, **options)
    assert (clustered.sizes, clustered.score) == ([30, 30], 1.0)


def test_probability_tiny(cases):
    path = cases / "svm_probability_tiny.csv"
    model = svm.train(path, kernel="linear", scale=False, probability=True)
    assert model.primal_objective == pytest.approx(2.90775)
    np.testing.assert_allclose(model.weights, [-1.03, -1.06])
    assert model.classes[model.predict_proba(path).argmax(axis=1)].tolist() == [
        "finch",
        "finch",
        "crow",
        "crow",
    ]


def test_regression_inside_tube(cases, tmp_path):
    path = cases / "svm_regression_inside_tube.csv"
    model = svm.train(path, epsilon=0.1, scale=False)
    model.save(tmp_path / "m.npz")
    assert (model.support_vectors, model.dual_objective) == (0, 0)
    np.testing.assert_allclose(svm.load(tmp_path / "m.npz").predict(path), 0.053)
    assert "constant" in model.messages[0]
    line = svm.train(path, kernel="linear", epsilon=0.001, scale=False)
    assert (line.weights[0], line.bias) == pytest.approx((0.00765217, 0.031), abs=1e-8)


@pytest.mark.parametrize("names", ["abc", "bca", "cab", "cba"])
def test_three_way_tie(cases, names):
    table = pd.read_csv(cases / "svm_three_way_tie.csv").sample(frac=1, random_state=ord(names[0]))
    renamed = dict(zip(["apple", "lime", "plum"], names, strict=True))
    model = svm.train(
        table[["sweet", "sour"]].to_numpy(), table.fruit.map(renamed), kernel="linear", scale=False
    )
    assert model.score == 1
    assert sorted(abs(model.decisions([[1.7, 0.2]])[0])) == pytest.approx(
        [0.297297, 0.302703, 0.307692], abs=1e-5
    )
    assert model.predict([[1.7, 0.2]]).tolist() == [renamed["lime"]]


@pytest.mark.parametrize("task", ["classify", "regress", "outliers"])
def test_a_weight_is_a_number_of_copies(task):
    X, y = blobs(80, classes=3)
    weights = np.arange(80) % 4 * (y != 1)
    weighted = svm.train(X, y, task=task, weights=weights, tol=1e-7)
    repeated = svm.train(X.repeat(weights, axis=0), y.repeat(weights), task=task, tol=1e-7)
    np.testing.assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-5)
    assert weighted.classes.tolist() == repeated.classes.tolist()
    assert weights[weighted.support].all()


@pytest.mark.parametrize("class_weight", ["balanced", {1: 4.0}])
def test_class_weights(class_weight):
    X, y = blobs(150, classes=3, spread=2)
    options = {"gamma": 0.4, "tol": 1e-6, "class_weight": class_weight}
    expected = SVC(**options).fit(X, y == 1).decision_function(X)
    np.testing.assert_allclose(
        svm.train(X, y == 1, scale=False, **options).decision_function(X), expected, atol=1e-4
    )


@pytest.mark.parametrize(("classes", "multiclass"), [(2, "ovo"), (5, "ovo"), (5, "ovr"), (5, "joint")])
def test_probabilities_are_calibrated_and_agree_with_predictions(classes, multiclass):
    X, y = blobs(3000, classes, spread=1.8)
    model = svm.train(X[:600], y[:600], probability=True, multiclass=multiclass)
    shares, predicted = model.predict_proba(X[600:]), model.predict(X[600:])
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (shares.argmax(axis=1) == predicted).all()
    assert shares.max(axis=1).mean() == pytest.approx(np.mean(predicted == y[600:]), abs=0.06)


def test_units_do_not_matter():
    X, _ = blobs(120)
    y, units = np.sin(X[:, 0]) + X[:, 1], np.array([1e-7, 1, 1e8])
    rescaled = svm.train(X * units + 5 * units, 1e6 * y - 3e8, tol=1e-7).predict(X * units + 5 * units)
    np.testing.assert_allclose((rescaled + 3e8) / 1e6, svm.train(X, y, tol=1e-7).predict(X), atol=1e-5)


def test_linear_weights_are_in_original_units():
    X, _ = blobs(120)
    X = np.column_stack([X * [100, 1, 0.01] + 7, np.ones(120)])
    model = svm.train(X, X @ [1, 50, 9000, 0] + 4, kernel="linear")
    np.testing.assert_allclose(X @ model.weights + model.bias, model.predict(X))


def test_sparse_scaling_matches_dense():
    X, y = blobs(100)
    X[X < 0] = 0
    given = sparse.csr_array(X)
    decided = svm.train(given, y, tol=1e-7).decision_function(given)
    np.testing.assert_allclose(decided, svm.train(X, y, tol=1e-7).decision_function(given), atol=1e-5)
    assert (given.toarray() == X).all()


def test_a_rare_sparse_feature_is_not_blown_up():
    X, y = blobs(600)
    model = svm.train(sparse.csr_array(np.column_stack([X, 7 * np.eye(600, 1)])), y)
    np.testing.assert_allclose(model.encoder.scale, [*X.std(axis=0), 7 * 0.1**0.5])


def test_threads_do_not_change_the_answer():
    X, y = blobs(5000, classes=3)
    one, two = (svm.train(X, y, threads=threads).machine for threads in (1, 2))
    assert (one.coefficients == two.coefficients).all() and (one.bias == two.bias).all()


@pytest.mark.parametrize(
    "options",
    [{}, {"kernel": "linear"}, {"formulation": "least-squares"}, {"multiclass": "joint"}, {"task": "outliers"},
     {"task": "regress"}, {"cv": 3, "probability": True}, {"formulation": "hard", "kernel": "linear"}],
)  # fmt: skip
def test_a_stopped_run_gives_a_usable_model(options, tmp_path):
    X, y = blobs(9000, spread=2)
    for status, stop in [("limit", {"time_limit": 0}), ("interrupted", {"callback": lambda iterate: True})]:
        model = svm.train(X, y, **options, **stop)
        assert model.status == status
        model.save(tmp_path / "m.npz")
        assert np.isfinite(svm.load(tmp_path / "m.npz").decision_function(X[:9])).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_tuning_scores_equal_those_of_separate_pipelines(classes):
    X, y = blobs(240, classes, spread=2)
    X *= [1, 30, 0.1]
    model = svm.tune(X, y, C=[0.3, 3, 30], gamma=[0.05, 1], cv=4, tol=1e-6)
    folds = PredefinedSplit(folds_of(load_dataset(X, y, None, Choices(), None, False), 4, 0))
    for cell in model.search:
        peer = make_pipeline(
            StandardScaler(), SVC(C=cell["C"], gamma=cell["gamma"], tol=1e-6, break_ties=True)
        )
        assert cell["cv_score"] == pytest.approx(np.mean(cross_val_predict(peer, X, y, cv=folds) == y))
    assert model.cv_score == max(cell["cv_score"] for cell in model.search)
    assert model.dual_objective == svm.train(X, y, C=model.C, gamma=model.gamma, tol=1e-6).dual_objective


def test_a_search_that_is_cut_short_keeps_its_best():
    model = svm.tune(*blobs(200), callback=lambda iterate: True, threads=1)
    assert (model.status, len(model.search), model.cv_score > 0.6) == ("interrupted", 5, True)


def test_clusters_and_new_points():
    random = np.random.default_rng(0)
    ring, angle = np.arange(900) % 3 > 0, random.uniform(0, 7, 900)
    X = np.column_stack([np.cos(angle), np.sin(angle)]) * (0.5 + 3 * ring[:, None]) + random.normal(
        0, 0.1, (900, 2)
    )
    model = svm.cluster(X[:600])
    assert (model.labels == ~ring[:600]).all() and (model.predict(X) == ~ring).all()


@pytest.mark.parametrize(
    ("name", "sigma"), [("spiral", 1.55), ("chainlink", 0.2), ("atom", 12), ("lsun", 0.38), ("target", 0.4)]
)
def test_public_shapes(public_data, name, sigma):
    path = public_data / "svm-clusters" / f"{name}.csv"
    model = svm.cluster(path, target="label", sigma=sigma, scale=False)
    assert model.score == pytest.approx(adjusted_rand_score(pd.read_csv(path).label, model.labels))
    assert model.score >= 0.95


@pytest.mark.parametrize("name", ["pairs", "sparse", "regression", "clusters"])
def test_stored_models_of_format_1_still_predict(name, tmp_path):
    model, rows = (
        svm.load(STORED / f"{name}.npz"),
        STORED / ("rows.libsvm" if name == "sparse" else "rows.csv"),
    )
    expected = pd.read_csv(STORED / "predictions.csv")[name].tolist()
    model.save(tmp_path / "again.npz")
    for copy in (model, svm.load(tmp_path / "again.npz"), pickle.loads(pickle.dumps(model))):
        assert copy.predict(rows).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["pairs", "sparse"])
def test_damaged_models_are_refused(name, tmp_path):
    path, whole = tmp_path / "m.npz", dict(np.load(STORED / f"{name}.npz"))
    damages = [{key: array[:-1]} for key, array in whole.items() if len(array)]
    damages += [
        {key: whole[key] + 10**6}
        for key in ("kept", "labels", "vector_columns", "vector_starts")
        if key in whole
    ]
    for damage in [*damages, {"classes": np.array([print], object)}, {"bias": whole["bias"] * np.nan}]:
        np.savez(path, **whole | damage)
        with pytest.raises(InputError, match="damaged"):
            svm.load(path)
    for size in (0, 10, 1000):
        path.write_bytes((STORED / f"{name}.npz").read_bytes()[:size])
        with pytest.raises(InputError, match="not a copt model"):
            svm.load(path)


@pytest.mark.parametrize(
    ("X", "y", "options", "cause"),
    [
        ([[0, 1], [np.nan, 2]], [0, 1], {}, r"X\[1, 0\] is nan"),
        (sparse.csr_array([[0, 1], [np.inf, 2]]), [0, 1], {}, r"X\[1, 0\] is inf"),
        ([[0, 1], [2]], [0, 1], {}, "matrix of numbers"),
        ([0, 1], [0, 1], {}, "shape"),
        ([[0], [1]], [0, 1, 1], {}, "each of the 2 rows"),
        ([[0], [1]], [0, np.nan], {}, r"y\[1\]"),
        ([[0], [1]], ["a", None], {}, "none missing"),
        ([[0], [1]], None, {}, "no labels"),
        ([[0], [1]], [1, 1], {}, "only one class"),
        ([[0], [1]], [0, 1], {"weights": [1, 0]}, "only one class"),
        ([[0], [1]], [0, 1], {"weights": [1, -1]}, "negative"),
        ([[0], [1]], [0, 1], {"C": 0}, "C must be above 0"),
        ([[0], [1]], [0, 1], {"gama": 1}, "did you mean 'gamma'"),
        ([[0], [1]], [0, 1], {"cv": 3}, "3 folds"),
        ([[0], [1]], ["a", "b"], {"class_weight": {"c": 2}}, "not a class"),
        ([[0], [1]], ["a", "b"], {"task": "regress"}, "numbers"),
        ([[0], [1]], [0, 1], {"task": "regress", "probability": True}, "task classify"),
        ([[1, 0, 0], [0, 1, 0]], [0, 1], {"kernel": "precomputed"}, "a column for each"),
        ([[1, 0], [0.5, 1]], [0, 1], {"kernel": "precomputed"}, "symmetric"),
        ([[1, 2], [2, 1]], [0, 1], {"kernel": "precomputed"}, "semidefinite"),
    ],
)
def test_bad_input(X, y, options, cause):
    with pytest.raises(InputError, match=cause):
        svm.train(X, y, **options)
