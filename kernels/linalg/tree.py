"""The elimination tree of an ordering, and the size of each column of the factor."""

from typing import NamedTuple

import numpy as np

from copt.kernels.jit import inner, kernel
from copt.kernels.linalg.ordering import NONE, Graph


class Tree(NamedTuple):
    """Columns are numbered in postorder, and the tallest child of each comes last."""

    order: np.ndarray  # the node that each column eliminates
    parent: np.ndarray  # the first row below the diagonal; n for a root
    counts: np.ndarray  # the entries below the diagonal
    entries: float  # sum(counts)
    flops: float  # sum(counts^2)


@inner
def sort_by_key(items: np.ndarray, key: np.ndarray, tally: np.ndarray, result: np.ndarray) -> None:
    """A stable counting sort of `items` by key[item]. `tally` is longer than the largest key plus one."""
    for k in range(len(tally)):
        tally[k] = 0
    for k in range(len(items)):
        tally[key[items[k]] + 1] += 1
    for k in range(1, len(tally)):
        tally[k] += tally[k - 1]
    for k in range(len(items)):
        result[tally[key[items[k]]]] = items[k]
        tally[key[items[k]]] += 1


@inner
def _postorder(parent: np.ndarray, visit: np.ndarray, size: np.ndarray, place: np.ndarray) -> None:
    """Numbers the columns in postorder, with siblings in the order of `visit`. `size` is of each subtree."""
    n = len(visit)
    place[n] = 0
    for j in range(n):
        place[j] = 0
    for k in range(n):  # `place` of a column: first, the room that its children so far take
        j = visit[k]
        size[n + 1 + j] = place[parent[j]]
        place[parent[j]] += size[j]
    place[n] = 0
    for j in range(n - 1, -1, -1):  # then, where its subtree begins
        place[j] = place[parent[j]] + size[n + 1 + j]
    for j in range(n):
        place[j] += size[j] - 1
    place[n] = n


@kernel
def elimination_tree(graph: Graph, order: np.ndarray) -> Tree:
    """Liu's tree, and the column counts of Gilbert, Ng and Peyton, both in time nearly linear in the graph."""
    n = len(order)
    start, neighbours = graph
    work = np.zeros((10, n + 2), np.int32)
    column, parent, ancestor, place, count = work[0], work[1], work[2], work[3], work[4]
    visit, by_place, last_leaf, last_first = work[5, :n], work[6, :n], work[7], work[8]
    size = np.zeros(2 * n + 1, np.int32)
    for k in range(n):
        column[order[k]] = visit[k] = k
    for k in range(n):
        parent[k] = ancestor[k] = n
        for p in range(start[order[k]], start[order[k] + 1]):
            j = column[neighbours[p]]
            while j < k:
                above, ancestor[j] = ancestor[j], k
                if above == n:
                    parent[j] = k
                j = above
    for j in range(n):
        size[j] += 1
        if parent[j] < n:
            size[parent[j]] += size[j]
    _postorder(parent, visit, size, place)

    # Row i of the factor is a subtree. Each of its leaves adds one to the columns above it, and the common
    # ancestor of two leaves in succession takes one back.
    for j in range(n):
        by_place[place[j]] = ancestor[j] = j
        last_leaf[j] = last_first[j] = NONE
        count[j] = size[j] == 1
    for k in range(n):
        j = by_place[k]
        count[parent[j]] -= 1
        first = k - size[j] + 1
        for p in range(start[order[j]], start[order[j] + 1]):
            i = column[neighbours[p]]
            if i > j and first > last_first[i]:
                count[j] += 1
                leaf, last_leaf[i], last_first[i] = last_leaf[i], j, first
                if leaf != NONE:
                    while ancestor[leaf] != leaf:
                        ancestor[leaf] = ancestor[ancestor[leaf]]
                        leaf = ancestor[leaf]
                    count[leaf] -= 1
        if parent[j] < n:
            ancestor[j] = parent[j]
    for j in range(n):
        count[parent[j]] += count[j]

    sort_by_key(visit, count, work[9], by_place)
    _postorder(parent, by_place, size, place)
    result = np.empty((3, n), np.int32)
    entries = flops = 0.0
    for j in range(n):
        result[0, place[j]], result[1, place[j]], result[2, place[j]] = (
            order[j],
            place[parent[j]],
            count[j] - 1,
        )
        entries += count[j] - 1.0
        flops += (count[j] - 1.0) ** 2
    return Tree(result[0], result[1], result[2], entries, flops)
