"""Maps a point and its multipliers from the presolved program back to the original.

Presolve logs each reduction that needs undoing. They are undone last first, and each keeps Px + q = A'y + z
and the signs of the multipliers true of the program as it then stood.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.convex.program import Program
from copt.kernels.jit import inner, loop
from copt.kernels.linalg.products import row_times

# The kinds of reduction; beside each, its numbers and the entries that it saves.
FIXED_COLUMN = 0  # cost; the column
SINGLETON_ROW = 1  # coefficient, whether it gave the lower bound, whether it gave the upper
FORCING_ROW = 2  # +1 if the row is held at its lower limit, -1 at its upper; the row
SLACK_COLUMN = 3  # coefficient, cost, the row's two limits; the rest of the row
DOUBLETON_ROW = 4  # as SINGLETON_ROW for the kept column, then the other's coefficient and cost, and the
# row's value; the other column


class Log(NamedTuple):
    steps: np.ndarray  # a row for each reduction: kind, row, column, other column, end of its saved entries
    numbers: np.ndarray
    saved_index: np.ndarray
    saved_value: np.ndarray
    value: np.ndarray  # of each fixed column
    kept: np.ndarray  # for each item of the presolved program, its item in the original


@inner
def _saved_times(index: np.ndarray, value: np.ndarray, v: np.ndarray) -> float:
    total = 0.0
    for p in range(len(index)):
        total += value[p] * v[index[p]]
    return total


@loop
def postsolve(program: Program, log: Log, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> None:
    """Completes x, y and z, which hold the kept items, the values of fixed columns, and otherwise zero."""
    for r in range(len(log.steps) - 1, 0, -1):
        step, numbers = log.steps[r], log.numbers[r]
        kind, i, j, k = step[0], step[1], step[2], step[3]
        index = log.saved_index[log.steps[r - 1, 4] : step[4]]
        value = log.saved_value[log.steps[r - 1, 4] : step[4]]
        if kind == FIXED_COLUMN:
            z[j] = numbers[0] + row_times(program.P, j, x) - _saved_times(index, value, y)
        elif kind == FORCING_ROW:  # the least multiplier that gives every column's the right sign
            size = 0.0
            for p in range(len(index)):
                size = max(size, numbers[0] * z[index[p]] / value[p])
            y[i] = numbers[0] * size
            for p in range(len(index)):
                z[index[p]] -= value[p] * y[i]
        elif kind == SLACK_COLUMN:  # the column takes up the slack, staying as near zero as it may
            a, rest = numbers[0], _saved_times(index, value, x)
            nearest = min(max(0.0, numbers[4]), numbers[5])
            x[j] = min(max(a * nearest, numbers[2] - rest), numbers[3] - rest) / a
            x[j] = min(max(x[j], numbers[4]), numbers[5])
            z[j] = -a * y[i]
            y[i] += numbers[1] / a
        else:  # the multiplier of a bound that the row gave moves to the row
            moved = z[j] / numbers[0] if numbers[1 if z[j] > 0 else 2] else 0.0
            if moved:
                z[j] = 0.0
            if kind == SINGLETON_ROW:
                y[i] = moved
            else:
                x[k] = (numbers[5] - numbers[0] * x[j]) / numbers[3]
                z[k] = -numbers[3] * moved
                y[i] = (numbers[4] - _saved_times(index, value, y)) / numbers[3] + moved
    for j in range(len(x)):
        x[j] = min(max(x[j], program.lb[j]), program.ub[j])
