"""A trained machine, as coefficients on training rows, and how it decides."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

Scheme = Literal["single", "sphere", "ovo", "ovr", "joint"]
Sums = Callable[
    [np.ndarray, np.ndarray], np.ndarray
]  # (training rows j, weights) -> sum of weights_j k(x_j, .)


class Machine(NamedTuple):
    """Decision r is sum_j coefficients[j, r] k(x_j, x) + bias[r], except by pairs (`ovo`).

    Pairs of classes a < b come in lexical order, and are positive for b. As in LIBSVM, a row of class a keeps
    its coefficient for the pair in column b - 1, and a row of class b in column a.
    """

    scheme: Scheme
    support: np.ndarray  # rising training rows
    coefficients: np.ndarray  # [support vector, column]
    bias: np.ndarray
    labels: np.ndarray  # the class of each support vector; zeros without classes
    bounded: np.ndarray  # whether any of its multipliers is at the limit C


def decisions(machines: Sequence[Machine], sums: Sums) -> list[np.ndarray]:
    """The decisions [row, r] of machines on the same training rows, from one pass over the kernel."""
    first, width = machines[0], machines[0].coefficients.shape[1]
    support, weights, labels = first.support, first.coefficients, first.labels
    if len(machines) > 1:
        support = np.unique(np.concatenate([machine.support for machine in machines]))
        weights, labels = np.zeros((len(support), len(machines) * width)), np.zeros(len(support), int)
        for number, machine in enumerate(machines):
            at = np.searchsorted(support, machine.support)
            weights[at, number * width : (number + 1) * width], labels[at] = (
                machine.coefficients,
                machine.labels,
            )
    if first.scheme != "ovo":
        totals = np.split(sums(support, weights), len(machines), axis=1)
    else:
        by_class = np.concatenate(
            [sums(support[labels == a], weights[labels == a]).T for a in range(width + 1)]
        )
        a, b = np.triu_indices(width + 1, 1)
        of_a, of_b = a * weights.shape[1] + b - 1, b * weights.shape[1] + a
        totals = [
            (by_class[of_a + start] + by_class[of_b + start]).T for start in range(0, weights.shape[1], width)
        ]
    return [total + machine.bias for total, machine in zip(totals, machines, strict=True)]


def class_scores(scheme: Scheme, decided: np.ndarray) -> np.ndarray:
    """[row, class], largest for the predicted class. By pairs, a score is the votes and a fraction that rises
    with the summed margins, so that a tie goes by margin and never by the order of the labels."""
    if scheme == "single":
        return np.column_stack([-decided[:, 0], decided[:, 0]])
    if scheme != "ovo":
        return decided
    classes = round((1 + (1 + 8 * decided.shape[1]) ** 0.5) / 2)
    votes, margins, pairs = np.zeros((classes, len(decided))), np.zeros((classes, len(decided))), decided.T
    for a in range(classes - 1):
        later, pairs = pairs[: classes - 1 - a], pairs[classes - 1 - a :]
        for total, values in ((votes, np.sign(later)), (margins, later)):
            total[a] -= values.sum(axis=0)
            total[a + 1 :] += values
    return ((votes + classes - 1) / 2 + margins / (5 * (np.abs(margins) + 1))).T
