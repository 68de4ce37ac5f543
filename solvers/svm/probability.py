"""Probabilities from decisions, by one sharpness fitted to held-out rows.

Platt's sigmoid also has an intercept, which lets the likeliest class differ from the predicted one. This has
none. Pairs are coupled by the rule of Price, Knerr, Personnaz and Dreyfus (1995).
"""

import numpy as np

from copt.solvers.svm.machine import Scheme, class_scores

_LEAST, _MOST = 1e-2, 1e3  # sharpness; above zero, so that the predicted class stays the likeliest


def probabilities(scheme: Scheme, decided: np.ndarray, sharpness: float) -> np.ndarray:
    """[row, class]"""
    scores = class_scores(scheme, decided)
    shares = _coupled(scheme, decided, scores.shape[1], sharpness)
    # Where the pairs contradict each other, the predicted class pools its share with those that have more.
    rows, predicted = np.arange(len(shares)), scores.argmax(axis=1)
    rivals = shares >= shares[rows, predicted][:, None]
    count = rivals.sum(axis=1)
    pooled = (shares * rivals).sum(axis=1) / count
    shares = np.where(rivals, pooled[:, None] * (1 - 1e-9), shares)
    shares[rows, predicted] += 1e-9 * pooled * count
    return shares


def _coupled(scheme: Scheme, decided: np.ndarray, classes: int, sharpness: float) -> np.ndarray:
    if scheme in ("ovr", "joint"):
        odds = np.exp(sharpness * (decided - decided.max(axis=1, keepdims=True)))
    else:
        against, for_later = (
            np.ones((classes, len(decided))),
            np.exp(np.clip(sharpness * decided.T, -300, 300)),
        )
        for a in range(classes - 1):
            later, for_later = for_later[: classes - 1 - a], for_later[classes - 1 - a :]
            against[a] += later.sum(axis=0)
            against[a + 1 :] += 1 / later
        odds = 1 / against.T
    return odds / odds.sum(axis=1, keepdims=True)


def fit_sharpness(
    scheme: Scheme, decided: np.ndarray, labels: np.ndarray, weights: np.ndarray, classes: int
) -> float:
    """Minimizes the cross-entropy by golden section. As in Platt's method, a class of n rows is trusted only
    to (n + 1) / (n + 2), so that a perfect separation does not give certainty."""
    step = decided.size // 2**20 + 1
    doubt = (1 / (np.bincount(labels) + 2))[labels][::step]
    decided, labels, weights = decided[::step], labels[::step], weights[::step]
    targets = np.repeat(doubt[:, None] / (classes - 1), classes, axis=1)
    targets[np.arange(len(labels)), labels] = 1 - doubt

    def loss(log_sharpness: float) -> float:
        shares = _coupled(scheme, decided, classes, np.exp(log_sharpness))
        return -float(weights @ (targets * np.log(np.maximum(shares, 1e-300))).sum(axis=1))

    ratio = (5**0.5 - 1) / 2
    near, far = np.log(_LEAST), np.log(_MOST)
    best = near + ratio * (far - near)
    least = loss(best)
    for _ in range(20):
        trial = near + ratio * (best - near)
        if (value := loss(trial)) < least:
            far, best, least = best, trial, value
        else:
            near, far = far, trial
    return float(np.exp(best))
