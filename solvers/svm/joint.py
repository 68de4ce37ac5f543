"""The joint machine for many classes (Vapnik; Weston and Watkins):

    minimize sum(W_m.W_m) / 2 + sum(C_i s_im),  f_y(x_i) - f_m(x_i) >= 1 - s_im  for each class m but row i's y.

Its dual has an equality for each class, so pairs of variables cannot move alone as they do in SMO. Rounds of
coordinate descent on a chunk of rows take their place; kernels/svm/joint.py has the variables.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.svm.joint import sweep_joint
from copt.solvers.result import Status
from copt.solvers.svm.crew import Crew, Stopped
from copt.solvers.svm.dual import Progress
from copt.solvers.svm.gram import Gram

_EXTRA = 512  # rows in a chunk besides the free ones
_PENALTY = 0.1  # on the sums of coefficients, relative to the mean k(x, x)
_MOST_VISITS = 2e8


class JointSolution(NamedTuple):
    status: Status
    beta: np.ndarray  # [row, class]
    scores: np.ndarray  # K beta
    bias: np.ndarray
    violation: float
    steps: int
    dual_objective: float
    primal_objective: float


def solve_joint(
    gram: Gram, labels: np.ndarray, prices: np.ndarray, penalized_bias: bool, tol: float, crew: Crew,
    progress: Progress | None,
) -> JointSolution:  # fmt: skip
    rows, classes = np.arange(len(labels)), int(labels.max()) + 1
    beta, scores, bias = np.zeros((len(rows), classes)), np.zeros((len(rows), classes)), np.zeros(classes)
    penalty = 1.0 if penalized_bias else _PENALTY * float(gram.diagonal[rows].mean()) or 1.0
    capacity = int(min(4096, (crew.megabytes * 2**20 / 16) ** 0.5))
    random, steps = np.random.default_rng(0), 0
    status: Status = "stalled"
    while True:
        totals = beta.sum(axis=0)
        biases = bias + penalty * totals
        shortfall = _shortfall(scores + biases, labels)
        wish = np.where(shortfall > 0, shortfall * (beta > -prices[:, None]), -shortfall * (beta < 0)).max(
            axis=1
        )
        imbalance = 0.0 if penalized_bias else 10 * penalty * float(np.abs(totals).max())
        violation = max(2 * float(wish.max()), imbalance)
        norm = float((beta * scores).sum() + (totals @ totals if penalized_bias else 0.0))
        objective = float(beta[rows, labels].sum() - norm / 2 - (0.0 if penalized_bias else biases @ totals))
        if progress:
            progress(steps, objective, violation)
        if violation <= tol or steps > _MOST_VISITS + 200 * len(rows) or crew.must_stop():
            status = "optimal" if violation <= tol else "limit" if crew.must_stop() else "stalled"
            break
        free = ((beta < 0) & (beta > -prices[:, None])).any(axis=1)
        size = min(len(rows), capacity, int(free.sum()) + _EXTRA)
        priority = wish + free * violation * random.random(len(rows)) + 1e-9 * random.random(len(rows))
        priority += free * violation * (size < capacity)
        members = np.sort(np.argpartition(-priority, size - 1)[:size])
        block = np.ascontiguousarray(gram.block(members, members))
        after, local, new_bias = beta[members].T.copy(), scores[members].T.copy(), bias.copy()
        aim, pull = (
            max(0.25 * tol, 0.1 * violation),
            0.0 if penalized_bias else min(1 / size, 0.25),
        )
        chunk = block, labels[members], prices[members], after, local, new_bias, totals, penalty, pull
        for _ in range(200):
            worst = sweep_joint(*chunk, random.permutation(size), aim, np.empty(classes))
            steps += size + 100
            if (
                worst <= aim and (penalized_bias or 10 * penalty * np.abs(totals).max() <= 2 * aim)
            ) or crew.must_stop():
                break
        change = after.T - beta[members]
        moved = change.any(axis=1)
        try:
            scores += gram.expand(rows, members[moved], change[moved], crew)
        except Stopped:
            continue
        beta[members], bias = after.T, new_bias
    primal = norm / 2 + float(prices @ np.maximum(shortfall, 0.0).sum(axis=1))
    return JointSolution(status, beta, scores, biases - biases.mean(), violation, steps, objective, primal)


def _shortfall(decisions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """1 - (f_y - f_m) for each row and class m, with 0 for the row's own class."""
    rows = np.arange(len(labels))
    shortfall = 1 - decisions[rows, labels][:, None] + decisions
    shortfall[rows, labels] = 0.0
    return shortfall
