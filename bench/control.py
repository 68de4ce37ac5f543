"""An optimal control problem from its description to its answer: the Van der Pol oscillator, by trapezoids."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import copt
from bench.harness import Record, Settings, Table, race, summary
from bench.worker import Solver

MODEL = """
sets:
  T: 0..N
parameters:
  N: 100
  h: 10 / N
variables:
  p: {over: T, lower: -0.25}
  v: {over: T}
  u: {over: T, lower: -1, upper: 1}
define:
  dp[t]: (1 - v[t]^2) * p[t] - v[t] + u[t] for t in T
  cost[t]: p[t]^2 + v[t]^2 + u[t]^2 for t in T
minimize: h/2 * sum(cost[t] + cost[t+1] for t in 0..N-1)
subject_to:
  move: p[t+1] == p[t] + h/2 * (dp[t] + dp[t+1]) for t in 0..N-1
  turn: v[t+1] == v[t] + h/2 * (p[t] + p[t+1]) for t in 0..N-1
  first_p: p[0] == 0
  first_v: v[0] == 1
"""
OPTIMUM = 3.615182  # of the continuous problem, as both solvers find it on fine grids


class Answer(NamedTuple):
    is_claimed: bool
    x: np.ndarray
    iterations: int


def _functions(p: Any, v: Any, u: Any, steps: int) -> tuple[Any, list[Any]]:
    """The cost of each step and the equations, in NumPy's arrays or CasADi's."""
    dp, cost, half = (1 - v**2) * p - v + u, p**2 + v**2 + u**2, 5 / steps
    move, turn = p[1:] - p[:-1] - half * (dp[1:] + dp[:-1]), v[1:] - v[:-1] - half * (p[1:] + p[:-1])
    return half * (cost[1:] + cost[:-1]), [move, turn, p[:1], v[:1] - 1]


def _with_copt(steps: int) -> Answer:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "control.yaml")).write_text(MODEL)
        result = copt.solve(copt.load(path, set={"N": steps}))
    return Answer(result.status == "optimal", result.x, result.iterations)


def _with_casadi(symbols: str, steps: int) -> Answer:
    import casadi

    p, v, u = (getattr(casadi, symbols).sym(name, steps + 1) for name in "pvu")
    costs, equations = _functions(p, v, u, steps)
    problem = {"x": casadi.vertcat(p, v, u), "f": casadi.sum1(costs), "g": casadi.vertcat(*equations)}
    solver = casadi.nlpsol(
        "control", "ipopt", problem, {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes"}}
    )
    lower, upper = np.repeat([[-0.25, -np.inf, -1], [np.inf, np.inf, 1]], steps + 1, axis=1)
    x = solver(lbx=lower, ubx=upper, lbg=0, ubg=0)["x"].full().ravel()
    return Answer(solver.stats()["success"], x, solver.stats()["iter_count"])


def _check(steps: int, answer: Answer) -> Record:
    p, v, u = answer.x.reshape(3, -1)
    costs, equations = _functions(p, v, u, steps)
    violation = max(np.abs(np.concatenate(equations)).max(), -0.25 - p.min(), np.abs(u).max() - 1)
    is_right = violation <= 1e-6 and abs(costs.sum() / OPTIMUM - 1) <= 1e-5
    verdict = "failed" if not answer.is_claimed else "solved" if is_right else "false claim"
    return {"verdict": verdict, "iterations": answer.iterations, "objective": costs.sum()}


def control(settings: Settings) -> Iterator[Table]:
    """Optimal control with 100,000 variables, end to end beside CasADi with Ipopt; and with 1,000,000."""
    ours = Solver("copt", partial(partial, _with_copt), warmup=partial(_with_copt, 1000))
    peers = [
        Solver(
            "CasADi with Ipopt",
            partial(partial, _with_casadi, symbols),
            "casadi",
            partial(_with_casadi, symbols, 10),
            {"OMP_NUM_THREADS": "1"},
        )
        for symbols in ("MX", "SX")
    ]
    records = race([("100,000 variables", lambda: 33_333)], [ours, *peers], _check, settings)
    yield summary("Optimal control", records)
    records = records + race([("1,000,000 variables", lambda: 333_333)], [ours], _check, settings)
    rows = [
        {
            "Problem": record["problem"],
            "Solver": record["solver"],
            "Seconds": record["seconds"],
            "Iterations": record["iterations"],
            "Seconds an iteration": record["seconds"] / record["iterations"],
            "Peak MB": round(record["megabytes"]),
            "Objective": f"{record['objective']:.7g} ({record['verdict']})",
        }
        for record in records
        if "iterations" in record
    ]
    yield Table("Optimal control, growth", rows, records)


SUITES = {"control": control}
