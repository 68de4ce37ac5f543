"""Building models: from a description and its data to the matrices that a solver takes."""

import csv
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import copt
from bench.harness import Record, Settings, Table, by_problem, race, summary
from bench.worker import Solver


class Model(NamedTuple):
    source: Any  # a problem file, or a mapping
    peer: Callable[[], Any]  # builds the same model
    variables: int
    constraints: int
    weight: float  # the sum of the constraints' coefficients, without their signs


class Built(NamedTuple):
    variables: int
    constraints: int
    weight: float | None = None


def _write(path: Path, header: str, rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([header.split(), *rows])


def _read(path: Path, keys: int) -> list[dict[Any, float]]:
    """Each column of values, by key."""
    import pandas

    table = pandas.read_csv(path, index_col=list(range(keys)))
    index = table.index.tolist()
    return [dict(zip(index, table[column].tolist(), strict=True)) for column in table]


_TRANSPORT = """
sets:
  Plant: {file: plants.csv, column: plant}
  Town: {file: towns.csv, column: town}
parameters:
  supply: {over: Plant, file: plants.csv, column: supply}
  demand: {over: Town, file: towns.csv, column: demand}
  cost: {over: [Plant, Town], file: routes.csv, column: cost}
variables:
  ship: {over: [Plant, Town], lower: 0}
minimize: sum(cost[p, t] * ship[p, t] for p in Plant for t in Town)
subject_to:
  make: sum(ship[p, t] for t in Town) <= supply[p] for p in Plant
  meet: sum(ship[p, t] for p in Plant) >= demand[t] for t in Town
"""


def _transport(folder: Path, size: int) -> Model:
    costs = np.random.default_rng(0).uniform(1, 9, (size, size)).round(3).tolist()
    _write(folder / "plants.csv", "plant supply", ((f"p{k}", 20 + k % 9) for k in range(size)))
    _write(folder / "towns.csv", "town demand", ((f"t{k}", 10 + k % 7) for k in range(size)))
    routes = ((f"p{p}", f"t{t}", costs[p][t]) for p in range(size) for t in range(size))
    _write(folder / "routes.csv", "plant town cost", routes)
    (folder / "model.yaml").write_text(_TRANSPORT)
    return Model(folder / "model.yaml", partial(_pyomo_transport, folder), size**2, 2 * size, 2 * size**2)


def _pyomo_transport(folder: Path) -> Any:
    import pyomo.environ as pyo

    (supply,), (demand,) = _read(folder / "plants.csv", 1), _read(folder / "towns.csv", 1)
    (cost,), m = _read(folder / "routes.csv", 2), pyo.ConcreteModel()
    m.ship = pyo.Var(list(supply), list(demand), within=pyo.NonNegativeReals)
    m.cost = pyo.Objective(expr=sum(cost[route] * m.ship[route] for route in cost))
    m.make = pyo.Constraint(list(supply), rule=lambda m, p: sum(m.ship[p, t] for t in demand) <= supply[p])
    m.meet = pyo.Constraint(list(demand), rule=lambda m, t: sum(m.ship[p, t] for p in supply) >= demand[t])
    return m


_NETWORK = """
sets:
  Node: {file: nodes.csv, column: node}
  Arc: {file: arcs.csv, columns: [from, to]}
parameters:
  supply: {over: Node, file: nodes.csv, column: supply}
  cost: {over: Arc, file: arcs.csv, column: cost}
  capacity: {over: Arc, file: arcs.csv, column: capacity}
variables:
  flow: {over: Arc, lower: 0, upper: capacity}
minimize: sum(cost[i, j] * flow[i, j] for (i, j) in Arc)
subject_to:
  balance: >
    sum(flow[i, j] for (i, j) in Arc if i == n) - sum(flow[i, j] for (i, j) in Arc if j == n) == supply[n]
    for n in Node
"""


def _network(folder: Path, nodes: int) -> Model:
    arcs = [(k, (k + step) % nodes) for k in range(nodes) for step in (1, 7, 190, 4321)]
    _write(folder / "nodes.csv", "node supply", ((f"n{k}", (-1) ** k) for k in range(nodes)))
    _write(
        folder / "arcs.csv",
        "from to cost capacity",
        ((f"n{i}", f"n{j}", 1 + i % 13, 5 + j % 3) for i, j in arcs),
    )
    (folder / "model.yaml").write_text(_NETWORK)
    return Model(folder / "model.yaml", partial(_pyomo_network, folder), len(arcs), nodes, 2 * len(arcs))


def _pyomo_network(folder: Path) -> Any:
    import pyomo.environ as pyo

    (supply,), (cost, capacity) = _read(folder / "nodes.csv", 1), _read(folder / "arcs.csv", 2)
    leaving, entering = ({node: list[Any]() for node in supply} for _ in range(2))
    for arc in cost:
        leaving[arc[0]].append(arc)
        entering[arc[1]].append(arc)
    m = pyo.ConcreteModel()
    m.flow = pyo.Var(list(cost), bounds=lambda _, i, j: (0, capacity[i, j]))
    m.cost = pyo.Objective(expr=sum(cost[arc] * m.flow[arc] for arc in cost))
    m.balance = pyo.Constraint(
        list(supply),
        rule=lambda m, n: (
            sum(m.flow[a] for a in leaving[n]) - sum(m.flow[a] for a in entering[n]) == supply[n]
        ),
    )
    return m


_PLANNING = """
sets: {P: 1..size, T: 1..size}
variables:
  make: {over: [P, T], lower: 0}
  stock: {over: [P, T], lower: 0}
minimize: sum((1 + p % 5) * make[p, t] + 0.1 * stock[p, t] for p in P for t in T)
subject_to:
  balance: (stock[p, t-1] if t > 1 else 0) + make[p, t] - stock[p, t] == (p + t) % 9 for p in P for t in T
  capacity: sum(make[p, t] for p in P) <= 6 * size for t in T
"""


def _planning(folder: Path, size: int) -> Model:
    (folder / "model.yaml").write_text(f"parameters: {{size: {size}}}{_PLANNING}")
    return Model(
        folder / "model.yaml", partial(_pyomo_planning, size), 2 * size**2, size**2 + size, 4 * size**2 - size
    )


def _pyomo_planning(size: int) -> Any:
    import pyomo.environ as pyo

    m, P, T = pyo.ConcreteModel(), range(1, size + 1), range(1, size + 1)
    m.make, m.stock = pyo.Var(P, T, within=pyo.NonNegativeReals), pyo.Var(P, T, within=pyo.NonNegativeReals)
    m.cost = pyo.Objective(expr=sum((1 + p % 5) * m.make[p, t] + 0.1 * m.stock[p, t] for p in P for t in T))
    m.balance = pyo.Constraint(
        P,
        T,
        rule=lambda m, p, t: (
            (m.stock[p, t - 1] if t > 1 else 0) + m.make[p, t] - m.stock[p, t] == (p + t) % 9
        ),
    )
    m.capacity = pyo.Constraint(T, rule=lambda m, t: sum(m.make[p, t] for p in P) <= 6 * size)
    return m


def _linear_program(rows: int, columns: int, density: float) -> Model:
    from scipy.sparse import random_array

    rng = np.random.default_rng(0)
    A = (
        rng.random((rows, columns))
        if density == 1
        else random_array((rows, columns), density=density, rng=rng).tocsr()
    )
    data = {"A": A, "b": rng.random(rows), "c": rng.random(columns)}
    source = {"parameters": data, "variables": {"x": {"size": columns, "lower": 0}}, "maximize": "c @ x"}
    return Model(
        {**source, "subject_to": ["A @ x <= b"]}, partial(_cvxpy_linear, **data), columns, rows, A.sum()
    )


def _cvxpy_linear(A: Any, b: np.ndarray, c: np.ndarray) -> Any:
    import cvxpy

    x = cvxpy.Variable(len(c), nonneg=True)
    return cvxpy.Problem(cvxpy.Maximize(c @ x), [A @ x <= b])


def _least_squares(rows: int, columns: int) -> Model:
    rng = np.random.default_rng(0)
    data = {"A": rng.normal(size=(rows, columns)), "b": rng.normal(size=rows)}
    source = {
        "parameters": data,
        "variables": {"x": {"size": columns, "lower": 0}},
        "minimize": "sum_squares(A @ x - b)",
    }
    return Model(
        {**source, "subject_to": ["sum(x) == 1"]}, partial(_cvxpy_least_squares, **data), columns, 1, columns
    )


def _cvxpy_least_squares(A: np.ndarray, b: np.ndarray) -> Any:
    import cvxpy

    x = cvxpy.Variable(A.shape[1], nonneg=True)
    return cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(A @ x - b)), [cvxpy.sum(x) == 1])


def _portfolio(assets: int) -> Model:
    rng = np.random.default_rng(0)
    data = {"S": np.cov(rng.normal(size=(assets, 2 * assets))), "mean": rng.random(assets)}
    source = {
        "parameters": data,
        "variables": {"x": {"size": assets, "lower": 0}},
        "minimize": "x @ S @ x - mean @ x",
    }
    return Model(
        {**source, "subject_to": ["sum(x) == 1"]}, partial(_cvxpy_portfolio, **data), assets, 1, assets
    )


def _cvxpy_portfolio(S: np.ndarray, mean: np.ndarray) -> Any:
    import cvxpy

    x = cvxpy.Variable(len(mean), nonneg=True)
    return cvxpy.Problem(
        cvxpy.Minimize(cvxpy.quad_form(x, S, assume_PSD=True) - mean @ x), [cvxpy.sum(x) == 1]
    )


def _assignment(size: int) -> Model:
    C = np.random.default_rng(0).random((size, size))
    source = {
        "parameters": {"C": C},
        "variables": {"X": {"size": [size, size], "lower": 0}},
        "minimize": "sum(C * X)",
    }
    rows = ["sum(X, axis=0) == 1", "sum(X, axis=1) == 1"]
    return Model(
        {**source, "subject_to": rows}, partial(_cvxpy_assignment, C), size**2, 2 * size, 2 * size**2
    )


def _cvxpy_assignment(C: np.ndarray) -> Any:
    import cvxpy

    X = cvxpy.Variable(C.shape, nonneg=True)
    rows = [cvxpy.sum(X, axis=0) == 1, cvxpy.sum(X, axis=1) == 1]
    return cvxpy.Problem(cvxpy.Minimize(cvxpy.sum(cvxpy.multiply(C, X))), rows)


def _with_copt(model: Model) -> Built:
    problem = copt.load(model.source)
    return Built(problem.n, problem.m, np.abs(problem.A.data).sum())


def _with_pyomo(model: Model) -> Built:
    from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler

    A = LinearStandardFormCompiler().write(model.peer(), mixed_form=True).A
    return Built(*A.shape[::-1], np.abs(A.data).sum())


def _with_pyomo_objects(model: Model) -> Built:
    built = model.peer()
    return Built(built.nvariables(), built.nconstraints())


def _with_cvxpy(model: Model) -> Built:
    problem = model.peer()
    problem.get_problem_data("CLARABEL")
    return Built(sum(x.size for x in problem.variables()), sum(row.size for row in problem.constraints))


def _import(*modules: str) -> None:
    for module in modules:
        __import__(module)


def _solver(name: str, build: Callable[[Model], Built], *modules: str) -> Solver:
    return Solver(name, partial(partial, build), modules[0].split(".")[0], partial(_import, *modules))


_COPT = _solver("copt", _with_copt, "copt.problems.language.problem_file", "copt.problems.bulk")


def _check(model: Model, built: Built) -> Record:
    same = built[:2] == model[2:4] and (built.weight is None or np.isclose(built.weight, model.weight))
    return {"verdict": "solved" if same else "false claim"}


def indexed(settings: Settings) -> Iterator[Table]:
    """Indexed models of 160,000 variables, with their tables, beside Pyomo."""
    solvers = [
        _COPT,
        _solver("Pyomo", _with_pyomo, "pyomo.environ", "pandas", "scipy.sparse"),
        _solver("Pyomo, no matrices", _with_pyomo_objects, "pyomo.environ", "pandas"),
    ]
    models = [
        ("transport", _transport, 400, 1265),
        ("network", _network, 40_000, 400_000),
        ("planning", _planning, 283, 895),
    ]
    with tempfile.TemporaryDirectory() as folder:
        small = [(name, partial(make, Path(folder), size)) for name, make, size, _ in models]
        records = race(small, solvers, _check, settings)
        large = [(f"{name} x 10", partial(make, Path(folder), size)) for name, make, _, size in models]
        growth = race(large, [_COPT], _check, settings)
    yield summary("Indexed models", records)
    yield Table("Indexed models, seconds", by_problem(records + growth), growth)


def matrix(settings: Settings) -> Iterator[Table]:
    """Models in matrix form, from arrays in memory, beside CVXPY."""
    models = {
        "LP 20 x 40": partial(_linear_program, 20, 40, 1),
        "LP 1000 x 2000": partial(_linear_program, 1000, 2000, 1),
        "sparse LP 100k x 200k": partial(_linear_program, 100_000, 200_000, 5e-5),
        "least squares 4000 x 500": partial(_least_squares, 4000, 500),
        "least squares 500 x 4000": partial(_least_squares, 500, 4000),
        "portfolio 100": partial(_portfolio, 100),
        "portfolio 1500": partial(_portfolio, 1500),
        "assignment 400": partial(_assignment, 400),
    }
    records = race(models.items(), [_COPT, _solver("CVXPY", _with_cvxpy, "cvxpy")], _check, settings)
    yield summary("Matrix models", records)
    yield Table("Matrix models, seconds", by_problem(records))


SUITES = {"models-indexed": indexed, "models-matrix": matrix}
