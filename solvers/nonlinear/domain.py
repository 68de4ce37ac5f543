"""Other points to start from, where the functions or their derivatives do not exist at the user's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from copt.kernels import csr
from copt.kernels.tape import operations as op
from copt.problems.model import Numbered, Problem
from copt.problems.triplets import Rows, entries_of
from copt.solvers.derivatives import TapeEvaluator
from copt.solvers.monitor import Monitor
from copt.solvers.nonlinear.interior_point import interior_point
from copt.solvers.nonlinear.program import Program
from copt.solvers.nonlinear.run import Run, Start, Stopped
from copt.solvers.nonlinear.starts import nudged
from copt.solvers.options import Options

_POSITIVE, _UNIT = (0.0, np.inf), (-1.0, 1.0)
_DOMAINS = {
    **dict.fromkeys((op.SQRT, op.LOG, op.POWER, op.GENERAL_POWER), _POSITIVE),
    **dict.fromkeys((op.ASIN, op.ACOS, op.ATANH), _UNIT),
    op.ACOSH: (1.0, np.inf),
}
LAYERS = 5  # of functions inside functions, as in log(log(x))
SHARES = (1e-2, 1e-2, 0.1, 1.0, 1.0, 10.0, 100.0, 1e4)


def into_domain(run: Run, x: np.ndarray) -> Iterator[np.ndarray]:
    """Candidates, the nearest first: a nudge off a kink or a pole, a point that puts the arguments of roots and
    logarithms in their domains, points nearer zero against overflow, and random ones ever farther away."""
    program, units = run.program, run.units.copy()
    near = nudged(program, x, units, SHARES[0], seed=0)
    yield near
    for _ in range(LAYERS):
        if (arguments := _domain_problem(program, near)) is None:
            break
        inner = Run(
            Program(arguments),
            Options(tol=1e-4, max_iter=200, threads=run.options.threads),
            Monitor(callback=lambda _: bool(run.monitor.stop_reason())),
        )
        try:
            if not inner.place(Start(near)) or interior_point(inner) != "converged":
                break
        except Stopped:
            break
        yield (near := inner.x)
    for share in (0.1, 1e-3, 1e-6):
        yield share * x
    for seed, share in enumerate(SHARES):
        yield x + share * units
        yield nudged(program, x, units, share, seed + 1)


def _domain_problem(program: Program, x: np.ndarray) -> Problem | None:
    """To bring inside its domain each argument that has a value at x. None if they all are."""
    problem, n, terms = program.problem, program.n, program.problem.nonlinear
    if terms is None or not isinstance(program.evaluator, TapeEvaluator):
        return None
    program.evaluator.values(x, np.empty(program.m))
    argument, exponent = program.evaluator.tape.u[: len(terms.offset)].reshape(-1, 2).T
    whole_power = (terms.operation == op.POWER) & (exponent == np.rint(exponent))
    limited = np.flatnonzero(np.isin(terms.operation, list(_DOMAINS)) & ~whole_power & np.isfinite(argument))
    low, high = np.array([_DOMAINS[code] for code in terms.operation[limited].tolist()]).reshape(-1, 2).T
    if ((low < argument[limited]) & (argument[limited] < high)).all():
        return None
    m, offset = len(limited), terms.offset[2 * limited]
    rows = Rows(entries_of(terms.arguments), len(terms.offset)).take(2 * limited)
    linear, nested = rows.select(rows.column < n), rows.select(rows.column >= n)
    outputs = csr.from_triplets(nested.row, nested.column - n, nested.value, (m + 1, len(terms.operation)))
    return replace(
        problem,
        q=np.zeros(n),
        A=csr.from_triplets(*linear, (m, n)),
        lower=low - offset,
        upper=high - offset,
        constraint_names=Numbered("argument", m),
        nonlinear=replace(terms, outputs=outputs),
    )
