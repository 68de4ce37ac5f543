"""Linear and quadratic programs with known answers: the public sets, and generated ones."""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sparse

from bench.convex_solvers import Instance
from copt.kernels import csr
from copt.problems.formats.mps import read_mps
from copt.problems.model import Numbered, Problem

Named = Iterator[tuple[str, Callable[[], Instance]]]


def public(folder: Path) -> Named:
    def load(row: dict[str, str]) -> Instance:
        return Instance(
            read_mps(folder / row["file"], relax=True), row["status"], float(row["objective"] or "nan")
        )

    with open(folder / "reference.tsv", encoding="utf-8") as table:
        for row in list(csv.DictReader(table, delimiter="\t")):
            yield row["file"].partition(".")[0], partial(load, row)


def as_csr(matrix: Any) -> csr.Csr:
    entries = sparse.coo_array(matrix)
    return csr.from_triplets(entries.row, entries.col, entries.data, entries.shape)


def around_an_optimum(P: Any, A: Any, random: np.random.Generator) -> Instance:
    """Draws a point and its multipliers, then the limits and costs that make them meet the KKT conditions."""

    def limits(value: np.ndarray, shares: list[float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        kind = random.choice(["equal", "lower", "upper", "slack"], len(value), p=shares)
        room, price = random.uniform(0.5, 2, (2, len(value)))
        lower = np.select([kind == "upper", kind == "slack"], [-np.inf, value - room], value)
        upper = np.select([kind == "lower", kind == "slack"], [np.inf, value + 5 * room], value)
        return lower, upper, np.select([kind == "upper", kind == "slack"], [-price, 0.0], price)

    (m, n), x = A.shape, random.uniform(0, 2, A.shape[1])
    lower, upper, y = limits(A @ x, [0.3, 0.2, 0.2, 0.3])
    lb, ub, z = limits(x, [0, 0.5, 0.1, 0.4])
    q = A.T @ y + z - P @ x
    problem = Problem(as_csr(P), q, as_csr(A), lower, upper, lb, ub, Numbered("x", n), Numbered("c", m))
    return Instance(problem, "optimal", float(x @ (P @ x) / 2 + q @ x))


def _banded(m: int, n: int, width: int, random: np.random.Generator) -> Any:
    """Three entries a column, within `width` rows of the diagonal, as in a model with many periods."""
    column = np.repeat(np.arange(n), 3)
    row = (column * m // n + random.integers(width, size=3 * n)) % m
    return sparse.csr_array((random.normal(size=3 * n), (row, column)), shape=(m, n))


def staircase(n: int, width: int, quadratic: bool = False, seed: int = 0) -> Instance:
    random = np.random.default_rng([n, width, seed])
    root = _banded(n, n, 4, random) if quadratic else sparse.csr_array((n, n))
    return around_an_optimum(root.T @ root, _banded(n // 2, n, width, random), random)


def contradictory(n: int, width: int, seed: int = 0) -> Instance:
    """An LP with one more row, which asks for less than its optimum."""
    p, _, optimum = staircase(n, width, seed=seed)
    p.A = as_csr(sparse.vstack([csr.to_scipy(p.A), sparse.csr_array(p.q[None])]))
    p.lower, p.upper = np.append(p.lower, -np.inf), np.append(p.upper, optimum - 0.01 * n)
    p.constraint_names = Numbered("c", p.m)
    return Instance(p, "infeasible", np.nan)


def dense_qp(n: int, seed: int = 0) -> Instance:
    random = np.random.default_rng([n, seed])
    root = random.normal(size=(n, n))
    P = root.T @ root / n + 0.01 * np.eye(n)
    return around_an_optimum((P + P.T) / 2, random.normal(size=(n // 2, n)), random)


def generated(suite: str) -> Named:
    """What stands in for a public set."""
    sizes = (20_000, 50_000) if suite == "lp-large" else (200, 1000, 5000)
    make = contradictory if suite == "lp-infeasible" else partial(staircase, quadratic=suite == "qp")
    for n in sizes:
        for width in (10, 100):
            yield f"staircase-{n}-{width}", partial(make, n, width)
