"""The scaled functions and their derivatives, from a tape or from any evaluator in Python."""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop
from copt.kernels.nonlinear.callback import call_python
from copt.kernels.nonlinear.state import (
    EVALUATIONS,
    FACTOR,
    MULTIPLIER,
    OBJECTIVE_GRADIENT,
    POINT,
    RAW,
    RAW_GRADIENT,
    SCALE,
    TRIAL,
    TRIAL_F,
    TRIAL_VALUE,
    UNIT,
    VALUE,
    WEIGHT,
    F,
    State,
)
from copt.kernels.tape import evaluate as taped

VALUES, DERIVATIVES = 0, 1  # requests
RETREATS = 8


class Functions(NamedTuple):
    tape: taped.Tape
    handle: int  # zero for the tape; else of a Python function that does the same to the same arrays


@loop
def evaluate(state: State, functions: Functions) -> bool:
    """Fills TRIAL_VALUE and TRIAL_F at the trial point, and says whether they are finite."""
    items, n = state.items, state.n
    raw, value = items[RAW], items[TRIAL_VALUE]
    for j in range(n):
        value[j] = items[TRIAL, j]
        raw[j] = value[j] * items[UNIT, j]
    if functions.handle:
        f = call_python(functions.handle, VALUES, 0.0)
    else:
        f = taped.values(functions.tape, raw[:n], raw[n:])
    state.scalars[EVALUATIONS] += 1
    state.scalars[TRIAL_F] = f * state.scalars[SCALE]
    finite = abs(f) < np.inf
    for i in range(n, len(raw)):
        value[i] = raw[i] * items[FACTOR, i]
        finite &= abs(value[i]) < np.inf
    return finite


@inner
def _differentiate(state: State, functions: Functions, lower: Csr) -> bool:
    """Fills the objective's gradient and the matrix at the point last evaluated; says whether they are finite."""
    items, n, scale = state.items, state.n, state.scalars[SCALE]
    indptr, indices, data, size = lower
    raw, factor, gradient = items[RAW], items[FACTOR], items[OBJECTIVE_GRADIENT]
    for i in range(n, size):
        raw[i] = -items[MULTIPLIER, i] * factor[i]
    weight = scale * state.scalars[WEIGHT]
    if functions.handle:
        call_python(functions.handle, DERIVATIVES, weight)
    else:
        taped.derivatives(functions.tape, raw[:n], items[RAW_GRADIENT, :n], data[indptr[n] :])
        taped.hessian(functions.tape, raw[:n], weight, raw[n:], data[: indptr[n]])
    finite = True
    for j in range(n):
        gradient[j] = scale * factor[j] * items[RAW_GRADIENT, j] if factor[j] else 0.0
        finite &= abs(gradient[j]) < np.inf
    for i in range(size):
        for p in range(indptr[i], indptr[i + 1]):
            product = factor[i] * factor[indices[p]]
            data[p] = data[p] * product if product else 0.0
            finite &= abs(data[p]) < np.inf
    return finite


@loop
def arrive(state: State, functions: Functions, lower: Csr, stepped: bool) -> bool:
    """Makes the trial point the current one, with its derivatives, and says whether they exist.

    A point that was `stepped` to has been evaluated, and gives way to one short of it if it has no derivatives.
    """
    items, defined = state.items, stepped
    for attempt in range(RETREATS if stepped else 1):
        if attempt:
            for i in range(items.shape[1]):
                items[TRIAL, i] += 0.3 * (items[POINT, i] - items[TRIAL, i])
        if attempt or not stepped:
            defined = evaluate(state, functions)
        defined = defined and _differentiate(state, functions, lower)
        if defined:
            break
    for i in range(items.shape[1]):
        items[POINT, i], items[VALUE, i] = items[TRIAL, i], items[TRIAL_VALUE, i]
    state.scalars[F] = state.scalars[TRIAL_F]
    return defined
