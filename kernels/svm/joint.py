"""Coordinate descent on a chunk of the joint machine of Weston and Watkins.

Row i has a multiplier a_im in [0, C_i] for each class m but its own, y. Class m's coefficient is -a_im, and
that of y is their sum. Each class's coefficients sum to zero, which an augmented Lagrangian enforces.
"""

import numpy as np

from copt.kernels.jit import vector_loop


@vector_loop
def sweep_joint(
    gram: np.ndarray, labels: np.ndarray, prices: np.ndarray, beta: np.ndarray, scores: np.ndarray,
    bias: np.ndarray, totals: np.ndarray, penalty: float, pull: float, order: np.ndarray, tol: float,
    change: np.ndarray,
) -> float:  # fmt: skip
    """Visits each row in `order` once, and returns the largest violation met.

    `beta` and `scores` (K beta) are [class, row]. `totals` sums each class's coefficients over all rows,
    those outside the chunk too. After each visit the biases move by `pull` times the penalty's slope.
    """
    classes, worst = len(bias), 0.0
    for i in order:
        own, curvature = labels[i], gram[i, i] + penalty
        for m in range(classes):
            change[m] = 0.0
            bias[m] += pull * penalty * totals[m]
        for attempt in range(2 * classes):  # greedy steps within the row, before the others hear of them
            score = scores[own, i] + bias[own] + penalty * totals[own] + curvature * change[own]
            rival, steepest = own, 0.0
            for m in range(classes):
                slope = 1 - score + scores[m, i] + bias[m] + penalty * totals[m] + curvature * change[m]
                can_move = beta[m, i] > -prices[i] if slope > 0 else beta[m, i] < 0
                if m != own and can_move and abs(slope) > abs(steepest):
                    rival, steepest = m, slope
            if attempt == 0:
                worst = max(worst, abs(steepest))
            if abs(steepest) <= 0.3 * tol:
                break
            moved = min(max(beta[rival, i] - steepest / (2 * curvature), -prices[i]), 0.0)
            change[rival] += moved - beta[rival, i]
            change[own] -= moved - beta[rival, i]
            beta[rival, i] = moved
        beta[own, i] = 0.0
        for m in range(classes):
            beta[own, i] -= beta[m, i] if m != own else 0.0
            step = change[m]
            if step != 0:
                totals[m] += step
                for j in range(len(labels)):
                    scores[m, j] += step * gram[i, j]
    return worst
