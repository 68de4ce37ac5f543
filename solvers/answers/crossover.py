"""From an interior solution of a linear program to an optimal vertex."""

import numpy as np

from copt.kernels import csr
from copt.kernels.convex.program import Program
from copt.kernels.simplex import pivoting, tableau
from copt.kernels.simplex.tableau import FALL, RISE, Tableau
from copt.solvers import judge
from copt.solvers.answers.basis import Basis, GaveUp
from copt.solvers.judge import Point
from copt.solvers.monitor import Monitor

EFFORT = 3e8, 2e4  # units of work: at least, and for each coefficient, variable and row
_CRASH_PIVOT = 1e-4  # the first basis takes only columns that are clearly independent
_ROUNDS = 12
_PERTURBATION = 10  # tolerances


def basis_near(
    program: Program, point: Point, tol: float, monitor: Monitor, effort: tuple[float, float]
) -> Basis:
    """A basis whose multipliers are a vertex of the optimal ones. The values are made complementary to them."""
    values, prices = np.concatenate([point.x, point.activity]), np.concatenate([point.z, point.y])
    work = effort[0] + effort[1] * (len(program.A.data) + len(values))
    basis = Basis(program, values, prices, tol / 10, work, monitor)
    inside = np.empty(len(values), bool)
    tableau.make_complementary(basis.tableau, inside)
    basis.choose(inside, _CRASH_PIVOT)
    basis.run_over(pivoting.push_duals, np.flatnonzero(basis.is_basic & (basis.tableau.dual.value != 0)))
    return basis


def optimal_vertex(program: Program, point: Point, tol: float, monitor: Monitor) -> tuple[Point, Basis]:
    """A vertex that passes the final check, and its basis. Raises `GaveUp` if none is found."""
    basis = basis_near(program, point, tol, monitor, EFFORT)
    t, n = basis.tableau, basis.n
    for _ in range(_ROUNDS):
        basis.run_over(pivoting.push_primals, np.flatnonzero(t.freedom == RISE + FALL))
        basis.recompute()
        out_of_bounds, wrong_signs = tableau.count_faults(t)
        basic = basis.is_basic
        if out_of_bounds:
            _perturb_costs(t)
        if out_of_bounds or wrong_signs:
            ended = basis.dual_simplex() if out_of_bounds else basis.primal_simplex(basis.cost)
            if ended or (basic != basis.is_basic).any():
                continue
            basis.recompute()  # no pivot can mend the fault, which may yet be small enough to pass
        tableau.remove_noise(t)
        values, prices = t.primal.value * basis.unit, t.dual.value * basis.price_unit
        vertex = judge.measure(program, values[:n], prices[n:], prices[:n])
        if vertex.error <= tol:
            return vertex, basis
        t.primal.tolerance[:] /= 4
        t.dual.tolerance[:] /= 4
        basis.choose(basis.is_basic)
    raise GaveUp("no basis was accurate enough")


def warmup() -> None:
    """Compiles the two simplex methods, which a good interior point seldom needs."""
    A = csr.from_triplets(np.zeros(2), np.arange(2), np.ones(2), (1, 2))
    program = Program(csr.empty(2, 2), np.ones(2), 0.0, A, np.ones(1), np.ones(1), np.zeros(2), np.ones(2))
    point = judge.measure(program, np.array([1.0, 0.0]), np.ones(1), np.zeros(2))
    basis = optimal_vertex(program, point, 1e-8, Monitor())[1]
    basis.dual_simplex()
    basis.primal_simplex(basis.cost)


def _perturb_costs(t: Tableau) -> None:
    """Gives each reduced cost its right sign, with small differences between them to break ties."""
    d, tolerance = t.dual
    margin = _PERTURBATION * tolerance * np.random.default_rng(0).uniform(1, 2, len(d))
    np.copyto(d, np.maximum(d, margin), where=t.freedom == RISE)
    np.copyto(d, np.minimum(d, -margin), where=t.freedom == FALL)
    d[t.freedom == RISE + FALL] = 0.0
