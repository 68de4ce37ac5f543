"""Repeated rows, which are common in tables of categories. One variable with their summed box does for all."""

from typing import NamedTuple

import numpy as np

from copt.solvers.svm.dual import Dual, Solution
from copt.solvers.svm.gram import CompiledGram, Gram, LinearGram

_LEAST_ROWS = 3000
_LEAST_SHARE = 0.03  # of the rows, that must be repeats


class Copies(NamedTuple):
    merged: Dual
    order: np.ndarray  # the variables, with copies side by side
    firsts: np.ndarray  # where each group starts in that order
    group: np.ndarray  # of each variable in that order

    def spread(self, solution: Solution, dual: Dual, price: float) -> Solution:
        """The solution of `dual` at this price. Copies are filled to their limit one after another."""
        room = np.maximum(dual.upper, -dual.lower)[self.order]
        before = np.cumsum(room) - room
        before -= before[self.firsts][self.group]
        whole, limit = (
            solution.beta[self.group],
            np.maximum(self.merged.upper, -self.merged.lower)[self.group],
        )
        left, room = np.abs(whole) - price * before, price * room
        is_full = (np.abs(whole) >= price * limit) | (left > room * (1 - 1e-10))
        beta, position = np.empty(len(whole)), np.empty(len(whole), np.intp)
        beta[self.order] = np.sign(whole) * np.where(is_full, room, left * (left > 1e-10 * np.abs(whole)))
        position[self.order] = self.group
        return solution._replace(
            beta=beta, residual=None if solution.residual is None else solution.residual[position]
        )


def copies_in(gram: Gram, dual: Dual) -> Copies | None:
    """The merged problem, if there are enough repeats to repay it."""
    if len(dual.rows) < _LEAST_ROWS or not isinstance(gram, CompiledGram) or isinstance(gram, LinearGram):
        return None
    keys = gram.fingerprints[dual.rows] ^ dual.target.view(np.uint64)
    rising = np.sort(keys)
    is_first = np.append(True, rising[1:] != rising[:-1])
    if is_first.mean() > 1 - _LEAST_SHARE:
        return None
    order, firsts = np.argsort(keys, kind="stable"), np.flatnonzero(is_first)
    place = np.argsort(order[firsts])  # the merged rows keep their order, which is that of memory
    lower, upper = (np.add.reduceat(bound[order], firsts) for bound in (dual.lower, dual.upper))
    merged = dual.subset(order[firsts][place])._replace(lower=lower[place], upper=upper[place])
    return Copies(merged, order, firsts[place], np.argsort(place)[np.cumsum(is_first) - 1])
