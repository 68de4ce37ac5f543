"""Units for the variables, the rows and the objective, chosen at the starting point."""

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop
from copt.kernels.nonlinear import barrier
from copt.kernels.nonlinear.functions import Functions, arrive
from copt.kernels.nonlinear.state import (
    ANSWER,
    BOUND,
    DAMPING,
    FACTOR,
    HIGH,
    HORIZON,
    LOW,
    MULTIPLIER,
    OBJECTIVE_GRADIENT,
    POINT,
    RHS,
    SCALE,
    SIGN,
    SPARE,
    TRIAL,
    UNIT,
    VALUE,
    WEIGHT,
    F,
    State,
)
from copt.kernels.scalars import as_bool, as_int

EXTREME = 1e6  # a variable keeps the user's unit unless all that is known puts its size this far from one
STEEPEST = 100.0  # a function with a larger derivative is scaled down to this
FAINTEST = 1e-4  # and one that is smaller than this in every respect is scaled up to one
MOST_SCALING = 1e12
BEYOND = 1e5  # the horizon is this many times the farthest limit
FAR = 1e15  # a bound beyond this hardly is one
DAMPING_SHARE = 1e-5  # a slope, times mu, that keeps the barrier from pushing an item off to infinity


@inner
def _set_unit(items: np.ndarray, i: int, size: float) -> None:
    """Changes item i's unit to a power of two near `size`, so that scaling rounds nothing."""
    unit = 1.0 if size == 1.0 else 2.0 ** np.rint(np.log2(size))
    for row in (LOW, HIGH, TRIAL):
        items[row, i] *= items[UNIT, i] / unit
    items[UNIT, i] = unit


@inner
def _refresh(state: State) -> None:
    """Brings the factors and the sides into line with the units."""
    items, sides = state.items, state.sides
    for i in range(items.shape[1]):
        unit = items[UNIT, i]
        items[FACTOR, i] = 1 / unit if i >= state.n else unit if items[LOW, i] < items[HIGH, i] else 0.0
    for k in range(len(state.item)):
        i, sign = state.item[k], sides[SIGN, k]
        sides[BOUND, k] = items[LOW, i] if sign > 0 else items[HIGH, i]
        alone = abs(sides[BOUND, k]) < FAR < items[HIGH, i] - items[LOW, i]
        sides[DAMPING, k] = sign * DAMPING_SHARE if alone else 0.0
    state.scalars[HORIZON] = 0.0
    for i in range(items.shape[1]):
        for limit in (items[LOW, i], items[HIGH, i]):
            if abs(limit) < np.inf:
                state.scalars[HORIZON] = max(state.scalars[HORIZON], BEYOND * abs(limit) * items[UNIT, i])


@inner
def _row_size(items: np.ndarray, i: int) -> float:
    nearer = min(abs(items[LOW, i]), abs(items[HIGH, i]))
    return max(abs(items[VALUE, i]), nearer if nearer < np.inf else 0.0)


@inner
def _note_length(shortest: np.ndarray, longest: np.ndarray, j: int, length: float) -> None:
    if 0 < length < 10 * MOST_SCALING:  # a longer one comes of a derivative that is zero but for rounding
        shortest[j], longest[j] = min(shortest[j], length), max(longest[j], length)


@inner
def _scale_variables(state: State, lower: Csr, defined: bool) -> None:
    """A variable's size shows in its bounds, and in how far it must move to change a function by its own size."""
    items, n, f = state.items, state.n, abs(state.scalars[F])
    indptr, indices, data, size = lower
    shortest, longest = items[SPARE], items[RHS]
    for j in range(n):
        shortest[j], longest[j] = np.inf, 0.0
    for i in range(size if defined else 0):
        if i >= n:
            own = _row_size(items, i)
            for p in range(indptr[i], indptr[i + 1]):
                _note_length(shortest, longest, as_int(indices[p]), own / abs(data[p]))
            continue
        last = indptr[i + 1] - 1
        curvature = abs(data[last]) if last >= indptr[i] and indices[last] == i else 0.0
        _note_length(
            shortest,
            longest,
            i,
            min(f / abs(items[OBJECTIVE_GRADIENT, i]), np.sqrt(max(f, 1.0)) / np.sqrt(curvature)),
        )
    for j in range(n):
        reach = max(abs(items[LOW, j]), abs(items[HIGH, j]))
        small = min(max(longest[j], abs(items[POINT, j])) if longest[j] else np.inf, reach)
        large = min(shortest[j] if longest[j] else 0.0, reach)
        if 0 < small < 1 / EXTREME:
            _set_unit(items, j, max(small, 1e-30))
        elif large > EXTREME:
            _set_unit(items, j, min(large, MOST_SCALING))


@inner
def _function_unit(slope: float, size: float) -> float:
    if slope > STEEPEST:
        return min(slope / STEEPEST, MOST_SCALING)
    return max(slope, size, 1e-30) if 0 < max(slope, size) < FAINTEST else 1.0


@inner
def _scale_functions(state: State, lower: Csr) -> None:
    items, n = state.items, state.n
    indptr, _, data, size = lower
    for i in range(n, size):
        slope = 0.0
        for p in range(indptr[i], indptr[i + 1]):
            slope = max(slope, abs(data[p]))
        _set_unit(items, i, _function_unit(slope, _row_size(items, i)))
    slope = total = 0.0  # a sum of many faint terms, such as an integral, is not faint
    for j in range(n):
        slope, total = (
            max(slope, abs(items[OBJECTIVE_GRADIENT, j])),
            total + abs(items[OBJECTIVE_GRADIENT, j]),
        )
    for p in range(indptr[n]):
        total += abs(data[p])
    state.scalars[SCALE] /= _function_unit(slope, total)


@loop
def prepare(state: State, functions: Functions, lower: Csr, sense: float, push: float) -> bool:
    """Takes the user's point from ANSWER as the trial point, `push` inside its bounds, and scales the problem
    there. Says whether the functions and their derivatives exist at that point."""
    items, n = state.items, state.n
    for i in range(items.shape[1]):
        _set_unit(items, i, 1.0)
        items[MULTIPLIER, i] = 0.0
        items[TRIAL, i] = min(max(items[ANSWER, i] if i < n else 0.0, items[LOW, i]), items[HIGH, i])

    state.scalars[SCALE], state.scalars[WEIGHT] = sense, 1.0
    for stage in range(2):
        _refresh(state)
        for i in range(n, items.shape[1]):
            items[MULTIPLIER, i] = stage - 1  # at first the Hessian is of all functions together
        barrier.push_inside(state, as_int(0), stage * state.bounds, push)
        defined = arrive(state, functions, lower, as_bool(False))
        if stage == 0:
            _scale_variables(state, lower, defined)
    if defined:
        _scale_functions(state, lower)
        _refresh(state)
    return defined
