"""Compiles the kernels of the nonlinear methods, by solving problems that between them need all."""

from copt.problems.load import load
from copt.solvers.nonlinear.inspection import inspect
from copt.solvers.options import Options
from copt.solvers.solve import solve

_SADDLE = {
    "variables": {"x": {"size": 44, "lower": 0, "start": 0.5}},
    "maximize": "sum(exp(x))",
    "subject_to": {"pool": "x[2 * i] + x[2 * i + 1] <= 3 for i in 0..21"},
}
_INFEASIBLE = {"variables": {"x": {"lower": 2}, "y": {}}, "subject_to": {"disc": "x^2 + x * y + y^2 <= 1"}}


def warmup() -> None:
    saddle = load(_SADDLE)
    result = solve(saddle, Options())
    solve(saddle, Options("augmented-lagrangian", start=result))
    inspect(saddle, result, Options())
    solve(load(_INFEASIBLE), Options())
