"""The logarithmic barrier on the first `count` sides, and their multipliers."""

import numpy as np

from copt.kernels.jit import inner, loop
from copt.kernels.nonlinear.state import (
    BOUND,
    DAMPING,
    DISTANCE,
    EPSILON,
    EXCESS,
    EXTRA_PULL,
    HIGH,
    LOW,
    MU,
    MULTIPLIER,
    POINT,
    PULL,
    SIGMA,
    SIGN,
    TRIAL,
    State,
    Z,
)

SPREAD = 1e10  # z stays within this factor of mu / d
PUSH = 1e-2  # a cold start lies this far inside, as a share of a bound's size and of the room between two


@inner
def _least_distance(bound: float) -> float:
    return EPSILON * abs(bound) + 1e-150


@loop
def push_inside(state: State, first: int, end: int, push: float) -> None:
    """Moves the trial point away from the sides first:end."""
    items, sides = state.items, state.sides
    for k in range(first, end):
        i, sign, bound = state.item[k], sides[SIGN, k], sides[BOUND, k]
        margin = push * min(max(1.0, abs(bound)), items[HIGH, i] - items[LOW, i])
        margin = max(margin, min(_least_distance(bound), 0.5 * (items[HIGH, i] - items[LOW, i])))
        if sign * (items[TRIAL, i] - bound) < margin:
            items[TRIAL, i] = bound + sign * margin


@loop
def centre(state: State, first: int, end: int) -> None:
    """Puts the trial point's sides first:end near the central path, given the multipliers of their items."""
    items, sides, mu = state.items, state.sides, state.scalars[MU]
    for k in range(first, end):
        i, sign, bound = state.item[k], sides[SIGN, k], sides[BOUND, k]
        z = max(sign * items[MULTIPLIER, i], 0.0)
        margin = max(mu / max(z, np.sqrt(mu)), _least_distance(bound))
        margin = min(margin, 0.1 * (items[HIGH, i] - items[LOW, i]))
        if sign * (items[TRIAL, i] - bound) < margin:
            items[TRIAL, i] = bound + sign * margin
        sides[Z, k] = max(z, mu / max(sign * (items[TRIAL, i] - bound), margin))


@loop
def value(state: State, count: int) -> float:
    """The barrier at the trial point, which is first moved off any side that rounding has put it on."""
    trial, sides = state.items[TRIAL], state.sides
    total, product = 0.0, 1.0
    for k in range(count):
        i, sign, bound = state.item[k], sides[SIGN, k], sides[BOUND, k]
        distance = sign * (trial[i] - bound)
        if distance < _least_distance(bound):
            distance = min(_least_distance(bound), 0.5 * (state.items[HIGH, i] - state.items[LOW, i]))
            trial[i] = bound + sign * distance
        total += sides[DAMPING, k] * trial[i]
        product *= distance
        if not 1e-100 < product < 1e100:  # one logarithm serves many sides
            total, product = total - np.log(product), 1.0
    return state.scalars[MU] * (total - np.log(product))


@loop
def settle(state: State, count: int, spread: float) -> None:
    """Notes the trial point's distances, keeps z within `spread` of mu / d, and sums each item's multiplier."""
    items, sides, mu = state.items, state.sides, state.scalars[MU]
    for k in range(count):
        i, sign, bound = state.item[k], sides[SIGN, k], sides[BOUND, k]
        sides[DISTANCE, k] = distance = max(sign * (items[TRIAL, i] - bound), _least_distance(bound))
        central = mu / distance
        sides[Z, k] = z = min(max(sides[Z, k], central / spread), central * spread)
        items[MULTIPLIER, i] = sign * z + (items[MULTIPLIER, i] if k and state.item[k - 1] == i else 0.0)


@loop
def linearize(state: State, count: int) -> None:
    """Fills PULL and SIGMA, for a step that aims at d z = mu."""
    items, sides, mu = state.items, state.sides, state.scalars[MU]
    for i in range(items.shape[1]):
        items[PULL, i] = items[EXTRA_PULL, i] = 0.0
        items[SIGMA, i] = 0.0 if items[LOW, i] < items[HIGH, i] else np.inf
    for k in range(count):
        i, inverse = state.item[k], 1 / sides[DISTANCE, k]
        items[PULL, i] += mu * (sides[DAMPING, k] - sides[SIGN, k] * inverse)
        items[SIGMA, i] += sides[Z, k] * inverse
        sides[EXCESS, k] = 0.0


@loop
def centrality(state: State, count: int) -> float:
    """The largest |d z - mu| that rounding does not explain."""
    sides, mu, worst = state.sides, state.scalars[MU], 0.0
    for k in range(count):
        z = sides[Z, k]
        worst = max(worst, abs(sides[DISTANCE, k] * z - mu) - 4 * z * _least_distance(sides[BOUND, k]))
    return worst


@inner
def _fraction(mu: float) -> float:
    return min(max(0.99, 1 - mu), 1 - 1e-8)


@loop
def longest_step(state: State, count: int, step: np.ndarray) -> float:
    """The fraction-to-the-boundary rule."""
    sides, fraction, length = state.sides, _fraction(state.scalars[MU]), 1.0
    for k in range(count):
        approach = -sides[SIGN, k] * step[state.item[k]]
        room = max(fraction * sides[DISTANCE, k], 2 * _least_distance(sides[BOUND, k]))
        if length * approach > room:
            length = room / approach
    return length


@loop
def move(state: State, step: np.ndarray, length: float) -> None:
    """Sets the trial point."""
    for i in range(len(step)):
        state.items[TRIAL, i] = state.items[POINT, i] + length * step[i]


@inner
def _dual_step(sides: np.ndarray, k: int, step: float, mu: float) -> float:
    return (mu + sides[EXCESS, k] - sides[Z, k] * sides[SIGN, k] * step) / sides[DISTANCE, k] - sides[Z, k]


@loop
def longest_dual_step(state: State, count: int, step: np.ndarray) -> float:
    sides, mu = state.sides, state.scalars[MU]
    fraction, length = _fraction(mu), 1.0
    for k in range(count):
        fall = -_dual_step(sides, k, step[state.item[k]], mu)
        if length * fall > fraction * sides[Z, k]:
            length = fraction * sides[Z, k] / fall
    return length


@loop
def move_multipliers(state: State, count: int, step: np.ndarray) -> float:
    """Takes Newton's step on d z = mu, as far as keeps z positive, and returns its length."""
    length = longest_dual_step(state, count, step)
    for k in range(count):
        state.sides[Z, k] += length * _dual_step(state.sides, k, step[state.item[k]], state.scalars[MU])
    return length


@loop
def anticipate(state: State, count: int, step: np.ndarray, share: float) -> None:
    """Aims the next solve so as to cancel this `share` of the products dd dz that `step` would leave."""
    items, sides = state.items, state.sides
    for k in range(count):
        items[EXTRA_PULL, state.item[k]] = sides[EXCESS, k] = 0.0
    for k in range(count if share else 0):
        i, sign = state.item[k], sides[SIGN, k]
        sides[EXCESS, k] = -share * sign * step[i] * _dual_step(sides, k, step[i], state.scalars[MU])
        items[EXTRA_PULL, i] -= sign * sides[EXCESS, k] / sides[DISTANCE, k]
