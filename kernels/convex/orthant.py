"""The nonnegative cone: what the interior point method asks of the pairs s >= 0, z >= 0 with s z = mu."""

import numpy as np

from copt.kernels.intrinsics import larger
from copt.kernels.jit import inner, vector_inner


@vector_inner
def longest_step(inverse: np.ndarray, ds: np.ndarray) -> float:
    """The step along ds at which s reaches the boundary, given 1 / s."""
    worst = 1e-30
    for k in range(len(ds)):
        worst = larger(worst, -ds[k] * inverse[k])
    return 1 / worst


@vector_inner
def mean_product(
    s: np.ndarray, z: np.ndarray, ds: np.ndarray, dz: np.ndarray, primal: float, dual: float
) -> float:
    """mu after steps of these lengths."""
    total = 0.0
    for k in range(len(s)):
        total += (s[k] + primal * ds[k]) * (z[k] + dual * dz[k])
    return total / max(len(s), 1)


@vector_inner
def aim(
    s: np.ndarray, z: np.ndarray, ds: np.ndarray, dz: np.ndarray, weight: float, mu: float, change: np.ndarray
) -> None:
    """The change in s z that reaches mu, allowing for the second-order term of the step (ds, dz)."""
    for k in range(len(s)):
        change[k] = mu - s[k] * z[k] - weight * ds[k] * dz[k]


@vector_inner
def recentre(
    s: np.ndarray, z: np.ndarray, ds: np.ndarray, dz: np.ndarray, primal: float, dual: float, mu: float,
    change: np.ndarray,
) -> None:  # fmt: skip
    """Gondzio's correction: adds what brings the products after these steps within a factor of 10 of mu."""
    for k in range(len(s)):
        product = (s[k] + primal * ds[k]) * (z[k] + dual * dz[k])
        change[k] += larger(0.1 * mu - product, 0.0) + larger(-larger(product - 10 * mu, 0.0), -10 * mu)


@inner
def _damped(
    s: np.ndarray, z: np.ndarray, ds: np.ndarray, dz: np.ndarray, longest: float, other: float, mu: float
) -> float:
    """The step for s that leaves the blocking pair the product mu, after the step `other` for z."""
    share = 0.9
    if longest * share < 1:
        beyond = longest * (1 + 1e-12)
        for k in range(len(s)):
            if s[k] + beyond * ds[k] < 0:
                product = s[k] * (z[k] + other * dz[k])
                if product > 0:
                    share = min(max(1 - mu / product, share), 1 - 1e-6)
                break
    return min(1.0, share * longest)


@inner
def step_lengths(
    s: np.ndarray, z: np.ndarray, ds: np.ndarray, dz: np.ndarray, primal: float, dual: float
) -> tuple[float, float]:
    """Mehrotra's fractions of the longest steps `primal` and `dual`."""
    a, b = min(primal, 1.0), min(dual, 1.0)
    mu = 0.02 * mean_product(s, z, ds, dz, a, b)
    return _damped(s, z, ds, dz, primal, b, mu), _damped(z, s, dz, ds, dual, a, mu)
