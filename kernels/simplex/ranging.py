"""How far a cost or a limit can move while the basis stays optimal."""

import numpy as np

from copt.kernels.jit import loop
from copt.kernels.simplex.factor import WORK, Factor
from copt.kernels.simplex.pivoting import DONE, PAUSED
from copt.kernels.simplex.tableau import Tableau, dual_ratio_test, find_column, find_row, primal_ratio_test

_LEAST_ENTRY = 1e-11
_ROOM = 1e-7  # a shorter step counts as none


@loop
def find_reach(
    t: Tableau,
    f: Factor,
    queue: np.ndarray,
    cursor: np.ndarray,
    reach: np.ndarray,
    varies: np.ndarray,
    pause: int,
) -> int:
    """How far down (reach[k, 0]) and up (reach[k, 1]) the cost of basic variable queue[k] can go, or the
    value of a nonbasic one.

    A basic variable on a bound may take a reduced cost. Where there is room for that, the multipliers are not
    unique, and `varies` marks those that would move.
    """
    while cursor[0] < len(queue):
        if f.counts[WORK] >= pause:
            return PAUSED
        k, j = cursor[0], queue[cursor[0]]
        cursor[0] += 1
        line = find_row(t, f, j) if f.slot[j] >= 0 else find_column(t, f, j)
        for side in range(2):
            if f.slot[j] < 0:
                reach[k, side] = primal_ratio_test(t, line, 2.0 * side - 1, np.inf, _LEAST_ENTRY)[1]
                continue
            reach[k, side] = step = dual_ratio_test(t, line, 2.0 * side - 1, np.inf, _LEAST_ENTRY)[1]
            if step > _ROOM and t.primal.value[j] == (t.upper[j] if side else t.lower[j]):
                varies[j] = True
                for e in range(len(line.entry)):
                    varies[line.variable[e]] |= abs(line.entry[e]) > _ROOM
    return DONE
