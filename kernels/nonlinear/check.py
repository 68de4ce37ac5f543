"""The optimality conditions of a nonlinear program, from its own functions. No solver shares this code."""

import numpy as np

from copt.kernels.check import ROUNDING, products, subtract_transposed
from copt.kernels.csr import Csr
from copt.kernels.jit import inner, loop

# The terms of H x count among those of a gradient, as in a quadratic program, and the objective sets the scale
# of the gap; but neither may excuse more than this many times what the first derivatives do.
MOST_EXCUSE = 1e3


@inner
def _limits(
    value: np.ndarray,
    size: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    multiplier: np.ndarray,
    scale: float,
) -> tuple[float, float, float]:
    """The worst relative violation; the sum of |multiplier| times the distance inside the limit that it names;
    and what all violations together are worth, beside the dearest row. The last two are over `scale`."""
    violation = gap = drift = dearest = 0.0
    for i in range(len(value)):
        violation = max(violation, max(low[i] - value[i], value[i] - high[i]) / (1 + abs(size[i])))
        if multiplier[i] != 0:
            noise = ROUNDING * (abs(size[i]) + abs(value[i]))
            drift += multiplier[i] * (value[i] - min(max(value[i], low[i] - noise), high[i] + noise))
            dearest = max(dearest, abs(multiplier[i]) * (1 + abs(size[i])))
            distance = value[i] - low[i] if multiplier[i] > 0 else high[i] - value[i]
            gap += abs(multiplier[i]) * max(distance - noise, 0.0) if low[i] < high[i] else 0.0
    return violation, gap / scale, abs(drift) / (scale + dearest)


@loop
def residuals(
    f: float, c: np.ndarray, gradient: np.ndarray, jacobian: Csr, hessian: Csr, low: np.ndarray, high: np.ndarray,
    x: np.ndarray, y: np.ndarray, z: np.ndarray, work: np.ndarray,
) -> tuple[float, float, float]:  # fmt: skip
    """The primal, dual and complementarity residuals of a minimization; infinite outside the domain.

    `low` and `high` hold the limits of x and then of c. `gradient` is overwritten, and so are the z of fixed
    variables, which balance it. `work` is zero, with four rows as long as x and as y.
    """
    n, m = len(x), len(y)
    size, bend, row_size, spare = work[0, :n], work[1, :n], work[2, :m], work[3, :m]
    total = abs(f)
    for j in range(n):
        size[j] = abs(gradient[j])
    for p in range(len(jacobian.data)):
        j = jacobian.indices[p]
        if low[j] == high[j] and not abs(jacobian.data[p]) < np.inf:
            jacobian.data[p] = 0.0
    products(jacobian, x, spare, row_size)
    subtract_transposed(jacobian, y, gradient, size)
    for i in range(m):
        total += abs(c[i]) + row_size[i]
    for i in range(n):
        for p in range(hessian.indptr[i], hessian.indptr[i + 1]):
            j = hessian.indices[p]
            if abs(hessian.data[p]) < np.inf:
                bend[i] += abs(hessian.data[p] * x[j])
                bend[j] += abs(hessian.data[p] * x[i]) if j != i else 0.0
    dual, largest = 0.0, 1.0
    for j in range(n):
        if low[j] == high[j]:
            z[j] = gradient[j] if abs(gradient[j]) < np.inf else 0.0
            continue
        terms = size[j]
        # For a large variable a small slope matters, so the floor is also the objective's size over its own.
        floor = min(1.0, (1 + abs(f)) / abs(x[j]))
        dual = max(dual, abs(gradient[j] - z[j]) / (floor + terms + min(bend[j], MOST_EXCUSE)))
        total, largest = total + abs(gradient[j] - z[j]), max(largest, terms)
    if not total < np.inf:
        return np.inf, np.inf, np.inf
    scale = 1 + min(abs(f), MOST_EXCUSE * largest)
    rows, bounds = _limits(c, row_size, low[n:], high[n:], y, scale), _limits(x, x, low, high, z, scale)
    return max(rows[0], bounds[0]), dual, max(rows[1] + bounds[1], rows[2])
