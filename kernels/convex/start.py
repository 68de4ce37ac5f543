"""The starting point of Mehrotra (1992): least-squares estimates, moved well inside their limits.

The constants were chosen on the Netlib and Maros-Meszaros sets, where iteration counts vary little with them.
"""

import numpy as np

from copt.kernels.convex.state import (
    LIMIT,
    MOVABLE,
    POINT,
    RHS,
    SIGN,
    SPARE,
    STEP,
    X_UNIT,
    Y_UNIT,
    State,
)
from copt.kernels.jit import inner
from copt.kernels.linalg import system as kkt
from copt.kernels.scalars import as_bool, as_int

FREE_WEIGHT = 1e-2  # a free variable moves this much more readily than a bounded one
FAR = 1e8  # a limit this many times farther than the point is large has no say in where the others start
FLOOR = 0.15
OUTLIER = 30.0  # no product s z starts above this many times the typical one


@inner
def _estimate(state: State, system: kkt.System, side_count: np.ndarray, pull: np.ndarray) -> float:
    """Sets the point to the least move that satisfies Ax = w, and y to what leaves the least `pull`.

    Returns the size of the objective's gradient there.
    """
    items, n, weight, unrefined = state.items, len(state.q), system.diagonal, as_int(0)
    u, v, solution = items[POINT], items[POINT + 1], items[STEP]
    for i in range(len(u)):
        weight[i] = (1.0 if side_count[i] else FREE_WEIGHT) if i < n else -items[MOVABLE, i]
        system.shift[i] = 1e-8 if i < n else -1e-8
        pull[i] = weight[i] * v[i] if i < n else v[i]
    kkt.factorize(system, as_bool(True))
    kkt.solve(system, pull, u, (1.0, 1.0), unrefined)
    for i in range(len(u)):
        v[i] = u[i] if i < n else v[i] - weight[i] * u[i]
        pull[i] = -state.q[i] if i < n else 0.0
    kkt.solve(system, pull, solution, (1.0, 1.0), unrefined)
    for i in range(len(u)):
        u[i], pull[i] = u[i] if i < n else solution[i], -pull[i]
    kkt.add_product(system.lower, as_int(0), n, u, pull)
    gradient_size = kkt.largest(pull)
    kkt.add_product(system.lower, n, len(u), u, pull)
    for i in range(n, len(u)):
        pull[i] = -u[i]
    return gradient_size


@inner
def start(state: State, system: kkt.System) -> None:
    items, sides, item = state.items, state.sides, state.item
    v, side_count, pull = items[POINT + 1], items[SPARE], items[RHS]
    s, z, sign, limit = sides[POINT], sides[POINT + 1], sides[SIGN], sides[LIMIT]
    state.scalars[X_UNIT] = state.scalars[Y_UNIT] = 1.0
    if len(s) == 0:  # one Newton step solves the program from anywhere
        return
    for k in range(len(s)):
        side_count[item[k]] += 1.0
    gradient_size = _estimate(state, system, side_count, pull)

    unbalanced = 0.0  # the pull on free variables, which the sides must take up in the end
    for j in range(len(state.q)):
        unbalanced += 0.0 if side_count[j] else abs(pull[j]) / len(s)

    x_size = kkt.largest(v)
    far, least_s, least_z = FAR * (1 + x_size), 0.0, 0.0
    for k in range(len(s)):
        s[k], z[k] = sign[k] * (v[item[k]] - limit[k]), sign[k] * pull[item[k]]
        if side_count[item[k]] == 2:  # the other side takes a pull of the other sign
            z[k] = max(z[k], 0.0)
        if s[k] < far:
            least_s, least_z = min(least_s, s[k]), min(least_z, z[k])

    # Mehrotra shifts s and z until they are positive, and lifts them by what evens out their products.
    shift_s, shift_z = -1.2 * least_s, -1.2 * least_z
    sum_s = sum_z = product = near = 0.0
    for k in range(len(s)):
        if s[k] < far:
            sum_s, sum_z, near = sum_s + s[k] + shift_s, sum_z + z[k] + shift_z, near + 1
            product += (s[k] + shift_s) * (z[k] + shift_z)
    mean_s, mean_z = sum_s / max(near, 1.0), sum_z / max(near, 1.0)
    lift_s = max(0.25 * product / sum_z if sum_z else 0.0, 2 * mean_s, 1e-4 * x_size)
    lift_z = max(0.25 * product / sum_s if sum_s else 0.0, 2 * mean_z, 0.02 * gradient_size, 100 * unbalanced)
    lift_s, lift_z = lift_s if lift_s else 1.0, lift_z if lift_z else 1.0
    mean_s, mean_z = mean_s + lift_s, mean_z + lift_z

    # Used as floors and not as shifts, they leave large estimates alone, which takes fewer iterations.
    floor_s, floor_z = FLOOR * (shift_s + lift_s), FLOOR * (shift_z + lift_z)
    for k in range(len(s)):
        if s[k] < far:
            s[k] = max(abs(s[k]), floor_s)
            z[k] = min(max(abs(z[k]), floor_z), OUTLIER * mean_s * mean_z / s[k])
        else:
            z[k] = floor_s * floor_z / s[k]
    state.scalars[X_UNIT], state.scalars[Y_UNIT] = mean_s, mean_z
