"""Compiles the kernels of the nonlinear methods, by solving problems that between them need all."""

from copt.problems.load import load
from copt.solvers.options import Options
from copt.solvers.solve import solve


def warmup() -> None:
    saddle = {
        "variables": {"x": {"size": 40, "lower": 0, "start": 0.5}},
        "maximize": "sum(exp(x))",
        "subject_to": {
            "pool": "x[2 * i] + x[2 * i + 1] <= 3 for i in 0..19",
            "ball": "sum_squares(x) <= 500",
        },
    }
    apart = {"variables": {"x": {"lower": 2}, "y": {}}, "subject_to": {"disc": "x^2 + x * y + y^2 <= 1"}}
    for method in ("interior-point", "augmented-lagrangian"):
        solve(load(saddle), Options(method))
    solve(load(apart), Options())
    for model in (saddle, apart):
        problem = load(model)
        solve(problem, Options("barrier", start=solve(problem, Options())))
