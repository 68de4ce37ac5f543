"""How threads share the panels of a factorization.

Small subtrees are one task each, and so is every panel above them. Threads draw tickets for the tasks in an
order in which each needs only earlier ones, and wait for a panel only when they come to its update. The
updates are applied in a fixed order, so the factor does not depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.intrinsics import atomic_load, atomic_replace
from copt.kernels.jit import inner, kernel
from copt.kernels.linalg.symbolic import Panels
from copt.kernels.linalg.tree import sort_by_key

TASKS = 64  # a subtree with less than this share of the work is not split
# The entries of `Schedule.control`.
DRAWN = 0  # tickets drawn so far, over all factorizations
ISSUED = 1  # tickets issued so far
DISMISSED = 2  # set when the helping threads may return
ABANDONED = 3  # set to cut the factorizations short, leaving nonsense


class Schedule(NamedTuple):
    begin: np.ndarray  # task t is the panels begin[t]:end[t]
    end: np.ndarray
    done: np.ndarray  # for each panel, the tickets issued when it was last finished
    control: np.ndarray
    flops: float


@kernel
def plan(panels: Panels) -> Schedule:
    count = len(panels.height)
    table = np.zeros((5, count + 2), np.int32)
    parent, oldest, level, tops, ranked = panels.parent, table[0], table[1], table[2], table[3]
    work = np.zeros(count + 1)  # in each subtree
    for s in range(count):
        oldest[s] = s
        for u in range(panels.update_start[s], panels.update_start[s + 1]):
            source, row, columns = panels.updates[u, 0], panels.updates[u, 1], panels.updates[u, 2]
            width = panels.first[source + 1] - panels.first[source]
            work[s] += 2.0 * (width + 2) * columns * (panels.height[source] - row)
        work[s] += float(panels.height[s]) * float(panels.first[s + 1] - panels.first[s]) ** 2
    for s in range(count):
        work[parent[s]] += work[s]
        oldest[parent[s]] = min(oldest[parent[s]], oldest[s])

    small = work[count] / TASKS
    tasks = np.empty((2, count), np.int32)
    made = above = 0
    load = 0.0
    for s in range(count):
        if work[s] > small:
            level[parent[s]] = max(level[parent[s]], level[s] + 1)
            tops[above] = s
            above += 1
        elif work[parent[s]] > small:
            if made == 0 or tasks[1, made - 1] != oldest[s] or load + work[s] > small:
                tasks[0, made], load = oldest[s], 0.0
                made += 1
            tasks[1, made - 1] = s + 1
            load += work[s]
    sort_by_key(tops[:above], level, table[4], ranked)
    for k in range(above):
        tasks[0, made + k], tasks[1, made + k] = ranked[k], ranked[k] + 1
    made += above
    return Schedule(
        tasks[0, :made], tasks[1, :made], np.zeros(count, np.int64), np.zeros(8, np.int64), work[count]
    )


@inner
def draw_ticket(control: np.ndarray) -> int:
    """The next ticket, or -1 if all have been drawn."""
    while True:
        ticket = atomic_load(control, DRAWN)
        if ticket >= atomic_load(control, ISSUED):
            return -1
        if atomic_replace(control, DRAWN, ticket, ticket + 1):
            return ticket
