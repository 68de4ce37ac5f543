import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from copt.kernels.simd import exp2, largest, load, maximum, rough_reciprocal, splat, store, tag_of, tagged


def powers_and_reciprocals(x, powers, reciprocals):
    best = splat(-1e300, 8)
    for k in range(0, len(x), 8):
        store(powers, k, exp2(load(x, k, 8)))
        store(reciprocals, k, rough_reciprocal(1.0 - load(x, k, 8)))
        best = maximum(tagged(load(x, k, 8), k), best)
    return tag_of(largest(best))


@pytest.mark.parametrize("run", [powers_and_reciprocals, numba.njit(powers_and_reciprocals)])
def test_vector_functions(run):
    x = np.random.default_rng(0).uniform(-400, -1e-3, 4096)
    x[[5, 77]] = -1e200, 0.0
    powers, reciprocals = np.empty((2, len(x)))
    assert run(x, powers, reciprocals) == 77
    assert powers[77] == 1
    np.testing.assert_allclose(powers, np.exp2(x), rtol=5e-14, atol=1e-150)
    np.testing.assert_allclose(reciprocals, 1 / (1 - x), rtol=0.06)


def test_the_machines_run_uncompiled(cases):
    script = f"""
from copt import svm
svm.warmup()
print(svm.train({str(cases / "svm_probability_tiny.csv")!r}, kernel="linear", scale=False).dual_objective)
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-W", "error", "-c", script], env=environment)
    assert float(printed) == pytest.approx(2.90775)
