"""Sparse refactorization beside QDLDL, on the KKT matrices of linear and quadratic programs."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.sparse as sparse

from bench.convex_problems import generated, public
from bench.convex_solvers import Instance, load_kernels
from bench.harness import Settings, Table, Verdict, race, summary
from bench.worker import Solver
from copt.kernels.csr import Csr, to_scipy

Run = Callable[[], "Solves"]


class Solves:
    """A factor. Only when it is sent to be checked, after the timing, does it solve for a vector of ones."""

    def __init__(self, solve: Callable[[], np.ndarray]) -> None:
        self._solve = solve

    def __reduce__(self) -> tuple[Callable[..., np.ndarray], tuple[np.ndarray]]:
        return np.array, (self._solve(),)


def kkt_matrix(make: Callable[[], Instance]) -> sparse.csr_array:
    """[P + I, A'; A, -I]."""
    p = make().problem
    A, P = to_scipy(p.A), to_scipy(p.P) + sparse.eye_array(p.n)
    return sparse.block_array([[P, A.T], [A, -sparse.eye_array(p.m)]], format="csr")


def run_copt(K: sparse.csr_array, threads: int) -> Run:
    from copt.kernels.linalg import system
    from copt.solvers import kkt

    size, lower = K.shape[0], sparse.tril(K, format="csr")
    pattern = lower.indptr.astype(np.int32), lower.indices.astype(np.int32)
    equations = kkt.analyse(Csr(*pattern, lower.data, size), int((K.diagonal() > 0).sum()))

    def solve() -> np.ndarray:
        x = np.empty(size)
        system.solve(equations, np.ones(size), x, (1.0, 1.0), 0)
        return x

    refactor, answer = partial(system.factorize, equations, False), Solves(solve)
    return lambda: kkt.run_with_team(equations, refactor, threads) or answer


def run_qdldl(K: sparse.csr_array) -> Run:
    import qdldl

    upper = sparse.csc_matrix(sparse.triu(K))
    solver = qdldl.Solver(upper, upper=True)
    answer = Solves(lambda: solver.solve(np.ones(K.shape[0])))
    return lambda: solver.update(upper, upper=True) or answer


def check(K: sparse.csr_array, x: np.ndarray) -> Verdict:
    """A normwise backward error of 1e-9."""
    return (
        "solved" if abs(K @ x - 1).max() <= 1e-9 * (1 + abs(K).sum(axis=1).max() * abs(x).max()) else "failed"
    )


def factorization(settings: Settings) -> Iterator[Table]:
    """Refactoring KKT matrices, each in the solver's own ordering."""
    solvers = [
        Solver("copt", partial(run_copt, threads=settings.threads), warmup=load_kernels),
        Solver("QDLDL", run_qdldl, "qdldl"),
    ]
    records = []
    for name in ("qp", "lp-large"):
        programs = public(settings.data / name) if settings.data else generated(name)
        own = race(
            ((f"{name}/{n}", partial(kkt_matrix, make)) for n, make in programs), solvers, check, settings
        )
        yield summary(f"Refactorization: {name}", own, shift=0.0)
        records += own
    yield summary("Refactorization: both sets", records, shift=0.0)


SUITES = {"factorization": factorization}
