"""A fill-reducing ordering: minimum degree on the quotient graph.

An eliminated node becomes an *element*, whose list is the clique that it leaves. A node not yet eliminated
is a *variable*, whose list holds its elements and then its remaining neighbours. Degrees are the upper
bounds of Amestoy, Davis and Duff (1996). The pivot is the variable with the least approximate fill for each
node that it eliminates (Rothberg and Eisenstat, 1998), which needs fewer flops than the least degree.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, kernel

NONE = -1


class Graph(NamedTuple):
    """The neighbours of node i are neighbours[start[i]:start[i + 1]]."""

    start: np.ndarray
    neighbours: np.ndarray


@kernel
def adjacency(lower: Csr) -> Graph:
    """The graph of a symmetric matrix, given by its lower triangle."""
    n, indptr, indices = lower.columns, lower.indptr, lower.indices
    start = np.zeros(n + 2, np.int32)
    for i in range(n):
        for p in range(indptr[i], indptr[i + 1]):
            if indices[p] != i:
                start[i + 2] += 1
                start[indices[p] + 2] += 1
    for i in range(n):
        start[i + 2] += start[i + 1]
    neighbours = np.empty(start[n + 1], np.int32)
    for i in range(n):
        for p in range(indptr[i], indptr[i + 1]):
            j = indices[p]
            if j != i:
                neighbours[start[i + 1]] = j
                neighbours[start[j + 1]] = i
                start[i + 1] += 1
                start[j + 1] += 1
    return Graph(start[: n + 1], neighbours)


@inner
def _score(degree: int, clique: int, weight: int, buckets: int) -> int:
    """The bucket of a variable: about the root of its mean fill, as its `clique` neighbours are joined."""
    fill = (float(degree) * (degree - 1) - float(clique) * (clique - 1)) / weight
    return min(int(4.0 * np.sqrt(max(fill, 0.0))), buckets - 1)


@inner
def _enqueue(i: int, score: int, head: np.ndarray, after: np.ndarray, before: np.ndarray) -> None:
    """Puts i first in its bucket. `before` of the first in a bucket is -1 - score."""
    after[i], before[i] = head[score], -1 - score
    if head[score] != NONE:
        before[head[score]] = i
    head[score] = i


@inner
def _dequeue(i: int, head: np.ndarray, after: np.ndarray, before: np.ndarray) -> None:
    if after[i] != NONE:
        before[after[i]] = before[i]
    if before[i] >= 0:
        after[before[i]] = after[i]
    else:
        head[-1 - before[i]] = after[i]


@inner
def _compact(lists: np.ndarray, spare: np.ndarray, start: np.ndarray, length: np.ndarray) -> int:
    """Packs the live lists into `spare`, and returns where they end."""
    end = 0
    for i in range(len(start)):
        for p in range(length[i]):
            spare[end + p] = lists[start[i] + p]
        start[i] = end
        end += length[i]
    return end


@kernel
def minimum_degree(graph: Graph, leading: np.ndarray) -> np.ndarray:
    """The nodes in the order of their elimination.

    The nodes marked in `leading`, of which no two may be neighbours, come first. With the variables of an
    LP so marked, this orders the normal equations without forming them.
    """
    n = len(leading)
    pointer, neighbours = graph
    order = np.empty(n, np.int32)
    work = np.zeros((12, n), np.int32)
    start, length, elements = work[0], work[1], work[2]
    weight = work[3]  # how many nodes a variable stands for; negated while it is in the pivot's clique
    degree = work[4]  # of a variable: a bound on its outside neighbours; of an element: its size
    after, before = work[5], work[6]
    member, last_member = work[7], work[8]  # the chain of the nodes that a variable stands for
    twins, next_twin, hashes = work[9], work[10], work[11]
    mark = np.zeros(n, np.int64)  # of an element: 0 once absorbed, else `stamp` + its size outside the clique
    buckets = 4 * n + 1
    head = np.empty(buckets, np.int32)
    lists = np.empty(len(neighbours) * 3 // 2 + 2 * n, np.int32)
    spare = np.empty(len(lists), np.int32)

    # Nearly dense nodes would be scanned at every step, and belong at the end anyway.
    crowded = max(32, int(10 * np.sqrt(n)))
    placed, tail = 0, n
    for i in range(n - 1, -1, -1):
        if not leading[i] and pointer[i + 1] - pointer[i] > crowded:
            tail -= 1
            order[tail] = i
        elif not leading[i]:
            weight[i] = 1
        member[i], last_member[i], twins[i] = NONE, i, NONE
    for score in range(buckets):
        head[score] = NONE

    end = 0
    for e in range(n):
        if leading[e]:
            order[placed] = e
            placed += 1
            start[e] = end
            for p in range(pointer[e], pointer[e + 1]):
                lists[end] = neighbours[p]
                end += weight[neighbours[p]]
            if end - start[e] > 1:
                length[e] = degree[e] = end - start[e]
                mark[e] = 1
    stamp, lowest = 1, 0
    for i in range(n):
        if weight[i] == 0:
            continue
        stamp += 1
        start[i], mark[i] = end, stamp
        count = clique = 0
        for p in range(pointer[i], pointer[i + 1]):
            e = neighbours[p]
            if leading[e] and length[e] > 0:
                lists[end] = e
                end += 1
                clique = max(clique, length[e] - 1)
                for t in range(start[e], start[e] + length[e]):
                    count += mark[lists[t]] != stamp
                    mark[lists[t]] = stamp
        elements[i] = end - start[i]
        for p in range(pointer[i], pointer[i + 1]):
            if weight[neighbours[p]] > 0 and mark[neighbours[p]] != stamp:
                lists[end] = neighbours[p]
                end += 1
                count += 1
        length[i], degree[i] = end - start[i], count
        _enqueue(i, _score(count, clique, weight[i], buckets), head, after, before)

    while placed < tail:
        while head[lowest] == NONE:
            lowest += 1
        pivot = head[lowest]
        _dequeue(pivot, head, after, before)
        if end + n > len(lists):
            end = _compact(lists, spare, start, length)
            lists, spare = spare, lists

        # The pivot's clique is its neighbours and the variables of its elements, which it absorbs.
        weight[pivot] = 0
        begin, size = end, 0
        for k in range(elements[pivot] + 1):
            if k < elements[pivot]:
                e = lists[start[pivot] + k]
                source, count = start[e], length[e]
                mark[e] = length[e] = 0
            else:
                source, count = start[pivot] + k, length[pivot] - k
            for p in range(source, source + count):
                i = lists[p]
                if weight[i] > 0:
                    size += weight[i]
                    weight[i] = -weight[i]
                    lists[end] = i
                    end += 1
                    _dequeue(i, head, after, before)

        # How much of each element lies outside the clique.
        stamp += n + 1
        for p in range(begin, end):
            i = lists[p]
            for t in range(start[i], start[i] + elements[i]):
                e = lists[t]
                if mark[e] >= stamp:
                    mark[e] += weight[i]
                elif mark[e] != 0:
                    mark[e] = stamp + degree[e] + weight[i]

        # Prune each list of what the clique covers, and bound the degree outside the clique.
        for p in range(begin, end):
            i = lists[p]
            first = kept = start[i]
            outside = total = 0
            for t in range(first, first + elements[i]):
                e = lists[t]
                if mark[e] > stamp:
                    outside += mark[e] - stamp
                    total += int(e)
                    lists[kept] = e
                    kept += 1
                else:
                    mark[e] = length[e] = 0
            first_variable = kept
            for t in range(first + elements[i], first + length[i]):
                j = lists[t]
                if weight[j] > 0:
                    outside += weight[j]
                    total += int(j)
                    lists[kept] = j
                    kept += 1
            if kept == first:  # nothing outside: it goes with the pivot at no cost
                size += weight[i]
                weight[i] = length[i] = 0
                member[last_member[pivot]], last_member[pivot] = i, last_member[i]
                continue
            lists[kept] = lists[first_variable]
            lists[first_variable] = lists[first]
            lists[first] = pivot
            elements[i], length[i] = first_variable - first + 1, kept - first + 1
            degree[i] = min(degree[i], outside)
            hashes[i] = total % n
            next_twin[i], twins[hashes[i]] = twins[hashes[i]], i

        # Variables with the same list merge into one.
        stamp += n + 1
        for p in range(begin, end):
            if weight[lists[p]] == 0:
                continue
            i, twins[hashes[lists[p]]] = twins[hashes[lists[p]]], NONE
            while i != NONE and next_twin[i] != NONE:
                stamp += 1
                for t in range(start[i] + 1, start[i] + length[i]):
                    mark[lists[t]] = stamp
                previous, j = i, next_twin[i]
                while j != NONE:
                    t = 1 if length[j] == length[i] and elements[j] == elements[i] else 0
                    while 0 < t < length[j] and mark[lists[start[j] + t]] == stamp:
                        t += 1
                    if t == length[j]:
                        weight[i] += weight[j]
                        weight[j] = length[j] = 0
                        member[last_member[i]], last_member[i] = j, last_member[j]
                        next_twin[previous] = next_twin[j]
                    else:
                        previous = j
                    j = next_twin[j]
                i = next_twin[i]

        i = pivot
        while i != NONE:
            order[placed] = i
            placed += 1
            i = member[i]
        kept = begin
        for p in range(begin, end):
            i = lists[p]
            if weight[i] != 0:
                weight[i] = -weight[i]
                degree[i] = min(degree[i] + size, tail - placed) - weight[i]
                score = _score(degree[i], size - weight[i], weight[i], buckets)
                _enqueue(i, score, head, after, before)
                lowest = min(lowest, score)
                lists[kept] = i
                kept += 1
        start[pivot], length[pivot], degree[pivot], mark[pivot] = begin, kept - begin, size, 1
        end = kept
    return order
