"""From the interior point method's saved iterates to points of the original program."""

import numpy as np

from copt.kernels.convex.postsolve import Log, postsolve
from copt.kernels.convex.program import Program
from copt.kernels.convex.state import MOVABLE, UNSCALE, State
from copt.kernels.jit import kernel


@kernel
def recover(
    program: Program, log: Log, state: State, first: int, end: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x, y and z, with a row for each of the slots first:end."""
    n, kept, unscale = len(program.q), log.kept, state.items[UNSCALE]
    x, y, z = (
        np.empty((end - first, n)),
        np.zeros((end - first, len(program.lower))),
        np.zeros((end - first, n)),
    )
    for k in range(end - first):
        u, pull = state.saved[first + k, 0], state.saved[first + k, 1]
        for j in range(n):
            x[k, j] = log.value[j]
        for j in range(len(state.q)):
            x[k, kept[j]], z[k, kept[j]] = u[j] / unscale[j], pull[j] * unscale[j]
        for i in range(
            len(state.q), len(kept)
        ):  # an inequality's pull always has a sign that its limits allow
            y[k, kept[i] - n] = (pull[i] if state.items[MOVABLE, i] else -u[i]) / unscale[i]
        postsolve(program, log, x[k], y[k], z[k])
    return x, y, z
