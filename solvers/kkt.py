"""The KKT layer: analyse a symmetric pattern once, then refill, refactor and solve in place.

A matrix is given by its lower triangle, with the `primal` block first. `analyse` chooses between a dense and
a sparse factorization, and returns a `System` for the kernels of `copt.kernels.linalg.system`: write new
numbers into its `lower.data`, `diagonal` and `shift`, and call `factorize`, `inertia` and `solve`.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import NamedTuple, TypeVar

import numba
import numpy as np

from copt.kernels import csr
from copt.kernels.csr import Csr
from copt.kernels.linalg import ldl
from copt.kernels.linalg.dense import dense_layout
from copt.kernels.linalg.ordering import adjacency, minimum_degree
from copt.kernels.linalg.schedule import ABANDONED, DISMISSED
from copt.kernels.linalg.symbolic import THIN_COUNT, THIN_LEAF_COUNT, Layout, lay_out
from copt.kernels.linalg.system import System
from copt.kernels.linalg.tree import Tree, elimination_tree
from copt.kernels.threads import available_threads, blas_threads, run_parallel
from copt.problems.errors import InputError
from copt.solvers.dissection import nested_dissection

T = TypeVar("T")

MAX_FACTOR_ENTRIES = 8e8  # 6.4 GB; with its padding a factor then still has 32-bit addresses
DENSE_SHARE = 0.4  # a matrix with this share of a full factor's entries is not worth ordering
PIVOTED_SIZE = 60  # up to here, pivoting on the dense matrix costs little
ORDERING_FLOPS = 150  # another ordering is tried if the factor takes this many flops for each entry and node
DISSECTION_FLOPS = 5e8, 5000  # and nested dissection, above these in all and for each
TEAM_FLOPS = 2.5e7  # below this, more threads gain less than they cost
PATIENT_FLOPS = 5e9  # above this, a factorization takes long enough that one may want to cut it short


class _Analysis(NamedTuple):
    pattern: tuple[np.ndarray, ...]
    layout: Layout


_recent: deque[_Analysis] = deque(maxlen=2)


def forget_analyses() -> None:
    """Frees the analyses that are kept for the next system of the same pattern."""
    _recent.clear()


def analyse(lower: Csr, primal: int, leading: Sequence[np.ndarray] = (), *, pivoting: bool = False) -> System:
    """A system with this pattern. It shares `lower`.

    Each of `leading` marks nodes, no two of them joined, that are safe to eliminate first; the one that gives
    the cheapest factor is used. With `pivoting`, a small or dense matrix gets Bunch-Kaufman pivots, so that
    it need not be quasi-definite.
    """
    size = lower.columns
    vectors = np.zeros((4, size))
    if pivoting and size and (size <= PIVOTED_SIZE or _is_dense(lower, 0)):
        _require_room(size * size)
        factor, dense, swaps = _no_factor(), np.empty(size * (size + 64)), np.empty(size + 1, np.int32)
    else:
        factor = _factor(lower, primal, leading or [np.zeros(size, bool)])
        dense, swaps = np.empty(0), np.empty(0, np.int32)
    return System(lower, primal, vectors[0], vectors[1], vectors[2:], factor, dense, swaps)


def _is_dense(lower: Csr, leaves: int) -> bool:
    rest = lower.columns - leaves
    return len(lower.data) >= DENSE_SHARE * rest * (leaves + rest / 2)


def _require_room(entries: float) -> None:
    if entries > MAX_FACTOR_ENTRIES:
        raise InputError(
            f"the problem is too large: its factorization needs {8e-9 * entries:.1f} GB, "
            f"and the limit is {8e-9 * MAX_FACTOR_ENTRIES:.1f} GB"
        )


@cache
def _no_factor() -> ldl.Factor:
    return ldl.new_factor(dense_layout(csr.empty(0, 0), 0, np.zeros(0, bool)), np.zeros(0))


def _factor(lower: Csr, primal: int, leading: Sequence[np.ndarray]) -> ldl.Factor:
    leaves = int(np.count_nonzero(leading[0]))
    if lower.columns - leaves > THIN_COUNT and _is_dense(lower, leaves):
        _require_room((lower.columns - leaves) * lower.columns)
        return ldl.new_factor(dense_layout(lower, primal, leading[0]), lower.data)
    pattern = (lower.indptr, lower.indices, *leading)
    for known in list(_recent):
        if len(known.pattern) == len(pattern) and all(map(np.array_equal, known.pattern, pattern)):
            return ldl.new_factor(known.layout, lower.data)
    tree = _cheapest_tree(lower, leading)
    _require_room(tree.entries)
    if tree.entries * THIN_LEAF_COUNT > MAX_FACTOR_ENTRIES:  # thin columns also list an address for each pair
        _require_room(
            tree.entries + np.square(tree.counts[tree.counts <= THIN_LEAF_COUNT], dtype=float).sum() / 4
        )
    factor = ldl.new_factor(lay_out(lower, tree), lower.data)
    _recent.append(_Analysis(pattern, factor.layout))
    return factor


def _cheapest_tree(lower: Csr, leading: Sequence[np.ndarray]) -> Tree:
    graph = adjacency(lower)
    best = elimination_tree(graph, minimum_degree(graph, leading[0]))
    for nodes in leading[1:]:
        if best.flops > ORDERING_FLOPS * (len(lower.data) + lower.columns):
            best = min(
                best, elimination_tree(graph, minimum_degree(graph, nodes)), key=lambda tree: tree.flops
            )
    if best.flops > max(DISSECTION_FLOPS[0], DISSECTION_FLOPS[1] * (len(lower.data) + lower.columns)):
        dissected = elimination_tree(graph, nested_dissection(graph, leading[0]))
        best = dissected if dissected.flops < best.flops else best
    return best


def run_with_team(
    system: System,
    work: Callable[[], T],
    threads: int | None = None,
    cancelled: Callable[[], object] | None = None,
) -> T:
    """Calls `work`, while other threads help with each factorization of `system` that it makes.

    During long factorizations `cancelled` is polled. Once it is true they end at once, leaving nonsense.
    """
    factor = system.factor
    flops, control = factor.schedule.flops, factor.schedule.control
    if flops < TEAM_FLOPS or numba.config.DISABLE_JIT:  # uncompiled, tickets are not drawn atomically
        return work()
    team = min(threads or available_threads(), available_threads(), 1 + int(flops / TEAM_FLOPS))
    results = []

    def play(part: int) -> None:
        if part:
            ldl.assist(factor, ldl.new_scratch(factor.layout.panels))
            return
        try:
            results.append(work())
        finally:
            control[DISMISSED] = 1

    control[DISMISSED] = control[ABANDONED] = 0
    with blas_threads(1):
        if flops < PATIENT_FLOPS or cancelled is None:
            run_parallel(play, team)
        else:
            with ThreadPoolExecutor(1) as executor:
                running = executor.submit(run_parallel, play, team)
                while not wait([running], timeout=0.05).done:
                    control[ABANDONED] = bool(cancelled())
                running.result()
    return results[0]
