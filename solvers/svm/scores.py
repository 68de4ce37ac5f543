"""How good predictions are."""

from typing import Any

import numpy as np


def score(task: str, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Accuracy, or R^2."""
    if task == "classify":
        return float(np.average(truth == predicted, weights=weights))
    error = np.average((truth - predicted) ** 2, weights=weights)
    spread = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    return float(1 - error / spread) if spread > 0 else float(np.allclose(truth, predicted, 1e-12, 0))


def beats_a_constant(task: str, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> bool:
    if task == "classify":
        return (
            score(task, truth, predicted, weights) > np.bincount(truth, weights).max() / weights.sum() + 1e-9
        )
    return bool(np.ptp(truth) > 0) and score(task, truth, predicted, weights) > 1e-9


def assess(task: str, truth: np.ndarray, predicted: np.ndarray, classes: int) -> dict[str, Any]:
    """The score, with the confusion matrix (a row for each true class) or the errors."""
    found: dict[str, Any] = {"score": score(task, truth, predicted)}
    if task == "classify":
        counts = np.bincount(truth * classes + predicted, minlength=classes**2)
        return found | {"confusion": counts.reshape(classes, classes).tolist()}
    errors = np.abs(truth - predicted)
    sizes = {"mean": errors.mean(), "root_mean_square": np.sqrt((errors**2).mean()), "largest": errors.max()}
    return found | {"errors": {name: float(size) for name, size in sizes.items()}}


def adjusted_rand_index(one: np.ndarray, other: np.ndarray) -> float:
    """The agreement of two partitions (Hubert and Arabie): 1 if they are the same, and about 0 by chance."""

    def pairs(labels: np.ndarray) -> float:
        counts = np.unique(labels, return_counts=True)[1].astype(float)
        return float(counts @ (counts - 1) / 2)

    one, other = (np.unique(labels, return_inverse=True)[1] for labels in (one, other))
    chance = pairs(one) * pairs(other) / max(len(one) * (len(one) - 1) / 2, 1)
    most = (pairs(one) + pairs(other)) / 2
    return (pairs(one * len(one) + other) - chance) / (most - chance) if most > chance else 1.0
