"""Gives the kernels a program's functions: its tape, or calls back to an evaluator in Python."""

from functools import cache
from math import nan

import numpy as np

from copt.kernels import csr
from copt.kernels.csr import Csr
from copt.kernels.nonlinear import callback
from copt.kernels.nonlinear.functions import VALUES, Functions
from copt.kernels.nonlinear.state import RAW, RAW_GRADIENT, State
from copt.kernels.tape.evaluate import Tape
from copt.problems.model import Problem
from copt.solvers.derivatives import TapeEvaluator
from copt.solvers.evaluator import Evaluator


@cache
def _no_tape() -> Tape:
    nothing, none = csr.empty(0, 0), np.zeros(0)
    return TapeEvaluator(Problem(nothing, none, nothing, none, none, none, none, [], [])).tape


class Calls:
    """Answers a kernel's requests. An exception cannot pass through the kernel, so it is kept in `error`, and
    from then on every value is NaN."""

    def __init__(self, evaluator: Evaluator, state: State, lower: Csr) -> None:
        self.evaluator, self.error = evaluator, None
        self.x, self.rows = np.split(state.items[RAW], [state.n])
        self.gradient = state.items[RAW_GRADIENT, : state.n]
        self.hessian, self.jacobian = np.split(lower.data, [lower.indptr[state.n]])

    error: BaseException | None

    def __call__(self, request: int, weight: float) -> float:
        if self.error is None:
            try:
                if request == VALUES:
                    return float(self.evaluator.values(self.x, self.rows))
                self.evaluator.derivatives(self.x, self.gradient, self.jacobian)
                self.evaluator.hessian(self.x, weight, self.rows, self.hessian)
                return 0.0
            except BaseException as error:
                self.error = error
        self.gradient.fill(nan)
        return nan


def bind(evaluator: Evaluator, state: State, lower: Csr) -> tuple[Functions, Calls | None]:
    """The functions, and the calls that must be kept for as long as they are used."""
    if type(evaluator) is TapeEvaluator:
        return Functions(evaluator.tape, 0), None
    calls = Calls(evaluator, state, lower)
    return Functions(_no_tape(), callback.register(calls)), calls
