"""copt and its peers on a linear or quadratic program. Each is timed from data in its own form."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sparse

import copt
from bench.worker import Solver
from copt.kernels.csr import to_scipy
from copt.problems.model import Problem


class Instance(NamedTuple):
    problem: Problem  # to be minimized
    status: str
    objective: float


class Answer(NamedTuple):
    claim: str  # optimal, infeasible, unbounded; "nearly" before one of them; or anything else for no claim
    x: Any
    notes: dict[str, Any] | None = None


Run = Callable[[], Answer]


def load_kernels() -> None:
    from copt.programs import warmup

    warmup()


def _afresh(solve: Callable[[], Any]) -> Answer:
    """Solves without the analysis that copt keeps from the run before."""
    from copt.solvers.kkt import forget_analyses

    forget_analyses()
    result = solve()
    notes = {"iterations": result.iterations, "timings": result.timings}
    return Answer(result.status, result.x, notes | {"polished": result.details.get("polished")})


def run_copt(instance: Instance, **options: Any) -> Run:
    return partial(_afresh, partial(copt.solve, instance.problem, **options))


def run_copt_dense(instance: Instance, **options: Any) -> Run:
    p = instance.problem
    arrays = to_scipy(p.P).toarray(), p.q, to_scipy(p.A).toarray(), p.lower, p.upper, p.lb, p.ub
    return partial(_afresh, partial(copt.solve_qp, *arrays, **options))


def run_highs(instance: Instance, **options: Any) -> Run:
    import highspy

    p, A = instance.problem, to_scipy(instance.problem.A).tocsc()
    sizes = p.n, p.m, A.nnz, int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize), p.constant
    arrays = p.q, p.lb, p.ub, p.lower, p.upper, A.indptr, A.indices, A.data, np.zeros(p.n, np.int32)
    claims = {"kOptimal": "optimal", "kInfeasible": "infeasible", "kUnbounded": "unbounded"}

    def run() -> Answer:
        highs = highspy.Highs()
        highs.silent()
        for name, value in options.items():
            if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
                raise ValueError(f"this HiGHS does not take {name}={value}")
        highs.passModel(*sizes, *arrays)
        highs.run()
        return Answer(claims.get(highs.getModelStatus().name, ""), highs.getSolution().col_value)

    return run


def run_piqp(instance: Instance, dense: bool = False) -> Run:
    import piqp

    p, A = instance.problem, to_scipy(instance.problem.A)
    form = (lambda matrix: matrix.toarray(order="F")) if dense else sparse.csc_matrix
    equal = p.lower == p.upper
    arrays = form(to_scipy(p.P)), p.q, form(A[equal]), p.lower[equal], form(A[~equal])
    limits = p.lower[~equal], p.upper[~equal], p.lb, p.ub
    claims = {
        "PIQP_SOLVED": "optimal",
        "PIQP_PRIMAL_INFEASIBLE": "infeasible",
        "PIQP_DUAL_INFEASIBLE": "unbounded",
    }

    def run() -> Answer:
        solver = piqp.DenseSolver() if dense else piqp.SparseSolver()
        solver.setup(*arrays, *limits)
        return Answer(claims.get(solver.solve().name, ""), solver.result.x.copy())

    return run


def run_clarabel(instance: Instance, threads: int) -> Run:
    import clarabel

    p = instance.problem
    rows = sparse.vstack([to_scipy(p.A), sparse.eye_array(p.n)], format="csr")
    lower, upper = np.append(p.lower, p.lb), np.append(p.upper, p.ub)
    equal = lower == upper
    below, above = ~equal & np.isfinite(upper), ~equal & np.isfinite(lower)
    A = sparse.csc_matrix(sparse.vstack([rows[equal], rows[below], -rows[above]]))
    b = np.concatenate([upper[equal], upper[below], -lower[above]])
    P = sparse.csc_matrix(sparse.triu(to_scipy(p.P)))
    cones = [clarabel.ZeroConeT(int(equal.sum())), clarabel.NonnegativeConeT(int(below.sum() + above.sum()))]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, threads
    claims = {"Solved": "optimal", "PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}
    claims |= {f"Almost{status}": f"nearly {claim}" for status, claim in claims.items()}

    def run() -> Answer:
        solution = clarabel.DefaultSolver(P, p.q, A, b, cones, settings).solve()
        return Answer(claims.get(str(solution.status), ""), solution.x)

    return run


def ours(
    threads: int, name: str = "copt", polish: bool = False, run: Callable[..., Run] = run_copt
) -> Solver:
    return Solver(name, partial(run, polish=polish, threads=threads), warmup=load_kernels)


def _threaded(name: str, prepare: Callable[..., Run], requires: str, threads: int) -> list[Solver]:
    """A peer on every core, and on short runs, where threads can cost more than they save, also on one."""
    counts = {threads: np.inf, 1: 0.5}
    return [Solver(name, partial(prepare, threads=n), requires, only_below=t) for n, t in counts.items()]


def qp_peers(threads: int) -> list[Solver]:
    return [Solver("PIQP", run_piqp, "piqp"), *_threaded("Clarabel", run_clarabel, "clarabel", threads)]


def lp_peers(threads: int) -> list[Solver]:
    # "choose" crosses over only where the interior answer is imprecise.
    interior = partial(run_highs, run_crossover="choose")
    return [
        Solver("HiGHS simplex", partial(run_highs, solver="simplex", threads=1), "highspy"),
        Solver("HiGHS ipx", partial(interior, solver="ipx", threads=1), "highspy"),
        *_threaded("HiGHS hipo", partial(interior, solver="hipo"), "highspy_extras", threads),
        *qp_peers(threads),
    ]
