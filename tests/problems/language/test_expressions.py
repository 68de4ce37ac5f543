"""Expressions against the same formulas in NumPy."""

import numpy as np
import pytest
import scipy.sparse

import copt
from copt.kernels.csr import to_scipy
from tests.functions import functions_at

rng = np.random.default_rng(1)
A, Q, b, c = rng.normal(size=(3, 4)), rng.normal(size=(4, 4)), rng.normal(size=3), rng.normal(size=4)
POINT = rng.uniform(0.2, 0.9, 4 + 12 + 1)
x, X, t = POINT[:4], POINT[4:16].reshape(3, 4), POINT[16]


def model(expression, sparse=False, key="subject_to"):
    matrix = scipy.sparse.csr_array if sparse else np.array
    return copt.load(
        {
            "parameters": {"A": matrix(A), "Q": matrix(Q), "b": b, "c": c, "n": 4, "p": [0, 1, 2, 3]},
            "variables": {"x": {"size": "n"}, "X": {"size": [3, "n"]}, "t": {}},
            key: [f"({expression}) == 0"] if key == "subject_to" else expression,
        }
    )


CASES = {
    "-t^2": -(t**2),
    "-t**2 * 3": -3 * t**2,
    "2^3^2 * t": 512 * t,
    "2^-1 * t": t / 2,
    "1/2*t - 3 - 4 - -t": 1.5 * t - 7,
    "12 / 2 / 3 * t + 7 % 4 + 7 // 2": 2 * t + 6,
    "1e-3*t + .5 + 2. + 1E+2": 1e-3 * t + 102.5,
    "−2 × t² + 3·t": -2 * t * t + 3 * t,
    "pi * t": np.pi * t,
    "A @ x - b": A @ x - b,
    "b @ A @ x": b @ A @ x,
    "x @ A.T": x @ A.T,
    "x.T @ Q @ x": x @ Q @ x,
    "A.T @ X @ Q": A.T @ X @ Q,
    "X @ X.T": X @ X.T,
    "X @ x": X @ x,
    "(2*Q - Q.T/4) @ x": (2 * Q - Q.T / 4) @ x,
    "(A @ Q) @ (x + 1)": A @ Q @ (x + 1),
    "A * X": A * X,
    "X * c + x": X * c + x,
    "(X.T * b).T / t": X * b[:, None] / t,
    "x[1:] - x[:-1]": np.diff(x),
    "x[::-1] + x[0]": x[::-1] + x[0],
    "x[3:0:-2]": x[3:0:-2],
    "X[1]": X[1],
    "X[:, n-1]": X[:, 3],
    "X[1:, ::2]": X[1:, ::2],
    "X[2][1] * A[1, 2]": X[2, 1] * A[1, 2],
    "x[[3, 0]]": x[[3, 0]],
    "(A @ x)[1]": (A @ x)[1],
    "sum(X)": X.sum(),
    "sum(X, axis=0)": X.sum(0),
    "max(X, axis=1)": X.max(1),
    "sum(b[i] * X[i, :] for i in 0..2)": b @ X,
    "sum(A[i, :] @ x * i for i in 0..2)": np.arange(3) @ A @ x,
    "sum(X[i, :] @ Q[:, j] * b[i] for i in 0..2 for j in 0..3)": b @ (X @ Q).sum(1),
    "sum(x[i] * x[j] for i in 0..3 for j in i+1..3)": np.triu(np.outer(x, x), 1).sum(),
    "[sum(x[:k]) for k in 0..4]": np.append(0, np.cumsum(x)),
    "[c[k:k+2] @ x[k:k+2] for k in 0..3]": [c[k : k + 2] @ x[k : k + 2] for k in range(4)],
    "sum([x[i] for i in 0..3 if i % 2 == 1])": x[1] + x[3],
    "sum(x[i] for i in 1..0) + t": t,
    "sum(1 for i in 0..3 for j in 0..3 if i != j) * t": 12 * t,
    "sum(x[i-1] if i > 0 else 7 for i in 0..3)": 7 + x[:3].sum(),
    "sum((x[i] if i > 1 else 2) * t for i in 0..3)": (4 + x[2:].sum()) * t,
    "sum(x[i] for i in 0..3 if i > 0 and c[i-1] < 9 and not i in [2])": x[1] + x[3],
    "sum(x[i] for i in 0..3 if 0 < i <= 2 or i == 0)": x[:3].sum(),
    "prod(x)": x.prod(),
    "prod(X[i, j] for i in 0..2 for j in 0..i)": np.prod(X[np.tril_indices(3)]),
    "prod(x[i] for i in 1..0) * t": t,
    "x^p": x ** np.arange(4),
    "x^t + 2^x": x**t + 2**x,
    "max(x, 0.5)": np.maximum(x, 0.5),
    "min(x, t, c)": np.minimum(np.minimum(x, t), c),
    "max(x) - min(X)": x.max() - X.min(),
    "min(c[i] * x[i] for i in 0..3)": (c * x).min(),
    "max(c) * t": c.max() * t,
    "norm1(x - 0.5) + norm2(A @ x)": np.abs(x - 0.5).sum() + np.linalg.norm(A @ x),
    "norm2(x[i] for i in 0..1)": np.hypot(*x[:2]),
    "sum_squares(X - A)": ((X - A) ** 2).sum(),
    "trace(X @ A.T)": np.trace(X @ A.T),
    "diag(x) + t * eye(n)": np.diag(x) + t * np.eye(4),
    "diag(X[:, :3])": np.diag(X),
    "block([[X, b], [x, t]])": np.block([[X, b[:, None]], [x, t]]),
    "block([x, t, 1])": np.r_[x, t, 1],
    "[[t, 1], [2, x[0]]]": np.array([[t, 1], [2, x[0]]]),
    "len(x) * t + floor(2.5) + ceil(2.5)": 4 * t + 5,
    "atan2(x, t)": np.arctan2(x, t),
    "acosh(x + 1)": np.arccosh(x + 1),
    **{
        f"{name}(x) + {name}(0.3)": getattr(np, name)(x) + getattr(np, name)(0.3)
        for name in [
            "exp",
            "log",
            "log10",
            "log2",
            "sqrt",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
            "abs",
            "asin",
            "acos",
            "atan",
            "asinh",
            "atanh",
            "arcsin",
        ]
    },
}


@pytest.mark.parametrize("expression", CASES)
def test_an_expression_has_the_value_that_numpy_gives(expression):
    for sparse in {False, "A" in expression or "Q" in expression}:
        problem = model(expression, sparse)
        value = functions_at(problem, POINT).c - problem.lower
        np.testing.assert_allclose(value, np.ravel(CASES[expression]), atol=1e-12)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("x @ Q @ x + c @ x + 3", x @ Q @ x + c @ x + 3),
        ("sum_squares(A @ x - b)", np.sum((A @ x - b) ** 2)),
        ("norm2(x - c)^2", np.sum((x - c) ** 2)),
        ("(t - 1) * (x[0] + 2) / 4", (t - 1) * (x[0] + 2) / 4),
        ("sum(x[i]^p[i] for i in 0..2) + 0 * exp(t)", 1 + x[1] + x[2] ** 2),
    ],
)
def test_a_quadratic_objective_becomes_a_symmetric_matrix(expression, value):
    problem = model(expression, key="minimize")
    P = to_scipy(problem.P).toarray()
    assert problem.nonlinear is None
    assert (P == P.T).all()
    assert POINT @ P @ POINT / 2 + problem.q @ POINT + problem.constant == pytest.approx(value)


@pytest.mark.parametrize("density", [1.0, 0.05])
def test_large_products_add_up(density):
    B = scipy.sparse.random_array((900, 600), density=density, rng=np.random.default_rng(0)).tocsr()
    spec = {"parameters": {"B": B}, "variables": {"x": {"size": 600}}, "minimize": "sum_squares(B @ x)"}
    problem = copt.load({**spec, "subject_to": ["B.T @ (B @ x) <= 1"]})
    gram = (B.T @ B).toarray()
    np.testing.assert_allclose(to_scipy(problem.P).toarray(), 2 * gram)
    np.testing.assert_allclose(to_scipy(problem.A).toarray(), gram)


def test_a_large_identity_stays_sparse():
    problem = copt.load({"variables": {"x": {"size": 50_000}}, "minimize": "x @ (3 * eye(50000)) @ x"})
    assert (problem.P.data == 6).all() and len(problem.P.data) == 50_000


def test_unused_definitions_leave_a_linear_program():
    problem = copt.load({"variables": {"x": {}}, "define": {"d": "exp(sin(x))"}, "minimize": "x"})
    assert problem.nonlinear is None


def test_like_terms_are_grouped_without_changing_them():
    weights = rng.integers(1, 9, 60)
    forms = ["{w}*v{k}", "(v{k} - {w})^2", "exp(y[{k}]/{w})", "v{k}*v0", "y[{k}]^{w}"]
    text = " ".join(f"{'+-'[k % 2]} " + forms[k % 5].format(k=k, w=w) for k, w in enumerate(weights))
    variables = {f"v{k}": {} for k in range(60)} | {"y": {"size": 60}}
    rows = {f"r{k}": f"{w}*v{k} - y[{k}] {['<=', '>='][k % 2]} {k}" for k, w in enumerate(weights)}
    problem = copt.load({"variables": variables, "minimize": text, "subject_to": rows})
    v, y = rng.uniform(0.5, 1, (2, 60))
    terms = [
        [w * v[k], (v[k] - w) ** 2, np.exp(y[k] / w), v[k] * v[0], y[k] ** w][k % 5]
        for k, w in enumerate(weights)
    ]
    found = functions_at(problem, np.r_[v, y])
    assert found.f == pytest.approx(np.resize([1, -1], 60) @ terms)
    np.testing.assert_allclose(found.c, weights * v - y)
    assert list(problem.constraint_names) == list(rows)
    assert problem.upper[::2].tolist() == list(range(0, 60, 2))
    assert problem.lower[1::2].tolist() == list(range(1, 60, 2))


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("x[4]", "there is no x[4]: positions run from 0 to 3"),
        ("x[-1]", "there is no x[-1]"),
        ("X[:, [1, 7]]", "there is no X[:,7]"),
        ("X[[0, 1], [1, 2]]", "only one index can be a vector"),
        ("x[0.5]", "whole number"),
        ("x['a']", "has no labels"),
        ("x[t]", "must be constant"),
        ("x[0, 0]", "cannot take 2 indices"),
        ("sum(x[i+1] for i in 0..3)", "with i = 3: there is no x[4]"),
        (" + ".join(f"x[{k % 4 + (k == 23)}]" for k in range(40)), "at `x[4]`"),
        ("x + b", "a vector of 4 and a vector of 3"),
        ("A @ b", "a matrix of 3 x 4 and a vector of 3"),
        ("t @ x", "@ takes vectors and matrices"),
        ("2t", "as in 2*x"),
        ("t +", "expected a value"),
        ("1,5 * t", "decimal point"),
        ("t / (n - 4)", "division by zero"),
        ("sum(t / (i - 2) for i in 0..3)", "with i = 2: division by zero"),
        ("t * log(-1)", "log(-1) is not a finite number"),
        ("t + exp(1000)", "exp(1000) is not a finite number"),
        ("inf * t", "multiplied by infinity"),
        ("t + inf - inf", "not a number"),
        ("(-2)^t", "positive base"),
        ("sqr(t)", "did you mean 'sqrt'"),
        ("ln(t)", "write log"),
        ("x(1)", "not a function"),
        ("tt", "did you mean 't'"),
        ("sum(xx[i] for i in 1..0)", "unknown name 'xx'"),
        ("t if n > 0 else tt", "unknown name 'tt'"),
        ("t if t > 0 else 0", "a condition must be constant"),
        ("t if c > 0 else 0", "single values"),
        ("sum(t for i in n)", "write 1..n"),
        ("sum(t for n in 0..3)", "n is already a parameter"),
        ("max(x[i] for i in 1..0)", "no largest or smallest of nothing"),
        ("sum(x, t)", "one array or one loop"),
        ("norm2(X)", "sqrt(sum_squares(X))"),
        ("trace(X)", "square matrix"),
        ("block([[X, x]])", "differ in height"),
        ("__import__('os').system('true')", "only .T"),
    ],
)
def test_a_faulty_expression_is_explained(expression, words):
    with pytest.raises(copt.InputError) as caught:
        model(expression)
    assert words in str(caught.value)
