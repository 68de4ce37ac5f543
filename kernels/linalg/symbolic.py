"""The layout of a sparse LDL' factor, worked out once for a pattern.

The short columns at the bottom of the elimination tree are *thin*: they come first, and are eliminated one
at a time by a list of addresses. The rest are grouped into *panels* (supernodes), dense blocks that are
stored by columns. One array holds all values: the thin diagonal, the other thin entries, then the panels.
"""

from typing import NamedTuple

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import inner, kernel
from copt.kernels.linalg.ordering import NONE
from copt.kernels.linalg.tree import Tree, sort_by_key

THIN_COUNT = 16  # a thin column has at most this many entries,
THIN_LEAF_COUNT = 40  # or this many if it is a leaf, which no panel would take in
WINDOW = 4096  # thin columns are rearranged only this far, to stay near their neighbours in the cache


class Thin(NamedTuple):
    start: np.ndarray  # the entries of column j are start[j]:start[j + 1]
    row: np.ndarray
    targets: np.ndarray  # for each column and each pair b <= a of its entries, the address that they update


class Panels(NamedTuple):
    first: np.ndarray  # panel s has the columns first[s]:first[s + 1]
    start: np.ndarray  # its rows, its own columns included, are rows[start[s]:start[s] + height[s]],
    height: np.ndarray  # and start[s + 1] - start[s] is the stride between its columns
    rows: np.ndarray
    address: np.ndarray  # of its first value
    parent: np.ndarray  # in the elimination tree; the number of panels for a root
    diagonal: np.ndarray  # whether its columns are leaves, which do not update one another
    update_start: np.ndarray  # its updates are updates[update_start[s]:update_start[s + 1]]
    updates: np.ndarray  # (an earlier panel, the first of its rows that are columns of s, how many are)


class Layout(NamedTuple):
    order: np.ndarray  # the node that each column eliminates
    entry_address: np.ndarray  # of each entry of the matrix
    pivot_address: np.ndarray  # of each column's diagonal
    # The matrix is filled in by parts: all of it at first, or, with no thin columns, as each panel's turn comes.
    fills: np.ndarray  # where each part begins: (address, run, column)
    runs: np.ndarray  # (first, end) of consecutive entries
    thin: Thin
    panels: Panels


@inner
def panel_width(height: int) -> int:
    """The most columns in a panel. Wide ones suit BLAS, and narrow ones leave more for threads to share."""
    return 32 if height < 400 else 64 if height < 1000 else 128


@inner
def _is_full_leaf(j: int, tree: Tree) -> bool:
    """Whether column j is a leaf with nearly all the rows of its parent, so that it can join its siblings."""
    parent, count = tree.parent, tree.counts
    leaf = j == 0 or parent[j - 1] != j
    return leaf and count[j] >= 12 and count[j] >= 0.7 * (count[parent[j]] + 1)


@inner
def _worth_merging(width: int, height: int, zeros: int) -> bool:
    """Whether a panel of this shape may hold so many explicit zeros. Narrow ones gain most from growing."""
    share = 0.35 if width <= 4 else 0.2 if width <= 16 else 0.1 if width <= 48 else 0.04
    return width <= panel_width(height - width) and zeros <= 8 + share * width * (height - 0.5 * width)


@inner
def _arrange(tree: Tree, sequence: np.ndarray, work: np.ndarray) -> int:
    """Lists the tree's columns in their final order, and returns the number of thin ones."""
    n = len(sequence)
    level, thick, sorted_part = work[0], work[1], work[2]
    thin = 0
    for j in range(n):
        limit = THIN_COUNT if level[j] else THIN_LEAF_COUNT
        if thick[j] or tree.counts[j] > limit or _is_full_leaf(j, tree):
            thick[j] = thick[tree.parent[j]] = 1
        else:
            level[tree.parent[j]] = max(level[tree.parent[j]], level[j] + 1)
            sequence[thin] = j
            thin += 1
    k = thin
    for j in range(n):
        if thick[j]:
            sequence[k] = j
            k += 1
    # Columns of one level do not wait for each other, and equal counts make the loops' branches predictable.
    for begin in range(0, thin, WINDOW):
        part = sequence[begin : min(begin + WINDOW, thin)]
        deepest = 0
        for k in range(len(part)):
            level[part[k]] = 0
        for k in range(len(part)):
            j = part[k]
            level[tree.parent[j]] = max(level[tree.parent[j]], level[j] + 1)
            deepest = max(deepest, level[j])
        sort_by_key(part, tree.counts, work[3, : THIN_LEAF_COUNT + 2], sorted_part)
        sort_by_key(sorted_part[: len(part)], level, work[3, : deepest + 2], part)
    return thin


@inner
def _group(tree: Tree, thick: np.ndarray, width: np.ndarray, stride: np.ndarray, diagonal: np.ndarray) -> int:
    """Groups the `thick` columns into panels, last panel first, and returns their number."""
    parent, count = tree.parent, tree.counts
    panels, k = 0, len(thick) - 1
    while k >= 0:
        top, w = thick[k], 1
        below = count[top]
        if _is_full_leaf(top, tree):
            while w <= k and w < min(panel_width(count[top]), count[top]):
                if parent[thick[k - w]] != parent[top] or not _is_full_leaf(thick[k - w], tree):
                    break
                below = count[parent[top]] + 1
                w += 1
        diagonal[panels] = w > 1
        zeros = 0
        while w <= k and not diagonal[panels] and parent[thick[k - w]] <= top:
            j = thick[k - w]
            zeros += w + below - count[j]
            has_twin = (
                w < k and parent[thick[k - w - 1]] == parent[j] and _is_full_leaf(thick[k - w - 1], tree)
            )
            if (has_twin and _is_full_leaf(j, tree)) or not _worth_merging(w + 1, w + 1 + below, zeros):
                break
            w += 1
        width[panels], stride[panels] = w, w + below
        panels += 1
        k -= w
    return panels


@inner
def _by_rows(lower: Csr, column: np.ndarray, start: np.ndarray, entry: np.ndarray, other: np.ndarray) -> None:
    """Lists each entry, and its column, under its row of the permuted lower triangle. `start` is zero."""
    n, indptr, indices = lower.columns, lower.indptr, lower.indices
    for i in range(n):
        for p in range(indptr[i], indptr[i + 1]):
            start[max(column[i], column[indices[p]]) + 2] += 1
    for i in range(n):
        start[i + 2] += start[i + 1]
    for i in range(n):
        for p in range(indptr[i], indptr[i + 1]):
            row = max(column[i], column[indices[p]]) + 1
            entry[start[row]], other[start[row]] = p, min(column[i], column[indices[p]])
            start[row] += 1


@kernel
def list_updates(
    node: np.ndarray, thin: int, first: np.ndarray, start: np.ndarray, height: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each panel, the earlier panels that update it."""
    panels = len(height)
    update_start = np.zeros(panels + 2, np.int32)
    updates = np.empty((0, 3), np.int32)
    for counting in range(1, -1, -1):
        for s in range(panels):
            a = first[s + 1] - first[s]
            while a < height[s]:
                target, b = node[rows[start[s] + a]] - thin, a + 1
                while b < height[s] and rows[start[s] + b] < first[target + 1]:
                    b += 1
                if not counting:
                    u = update_start[target + 1]
                    updates[u, 0], updates[u, 1], updates[u, 2] = s, a, b - a
                update_start[target + 1 + counting] += 1
                a = b
        if counting:
            for s in range(panels):
                update_start[s + 2] += update_start[s + 1]
            updates = np.empty((update_start[panels + 1], 3), np.int32)
    return update_start, updates


@kernel
def lay_out(lower: Csr, tree: Tree) -> Layout:
    """The layout for the matrix with this lower triangle. The factor must have fewer than 2^31 values."""
    n = lower.columns
    work = np.zeros((12, max(n, THIN_LEAF_COUNT) + 2), np.int32)
    sequence, column, place, node, parent, filled = work[4, :n], work[5], work[6], work[7], work[8], work[9]
    mark, pair = work[10], work[11]
    thin = _arrange(tree, sequence, work)
    order = np.empty(n, np.int32)
    for k in range(n):
        order[k] = tree.order[sequence[k]]
        column[order[k]] = place[sequence[k]] = k
    place[n] = n

    # A node is a thin column or a panel. Row number t of column j's node has the address base[j] + t.
    base, pivot_address = np.empty(n, np.int32), np.empty(n, np.int32)
    thin_start = np.zeros(thin + 1, np.int32)
    for j in range(thin):
        count = tree.counts[sequence[j]]
        thin_start[j + 1], pair[j + 1] = thin_start[j] + count, pair[j] + count * (count + 1) // 2
        node[j], base[j], pivot_address[j] = j, thin + thin_start[j], j
    width, stride, leaves = work[0], work[1], work[2]
    panels = _group(tree, sequence[thin:], width, stride, leaves)
    table = np.zeros((6, panels + 1), np.int32)
    first, start, height, address, diagonal = table[0], table[1], table[2, :panels], table[3], table[4]
    first[0], address[0] = thin, thin + thin_start[thin]
    for s in range(panels):
        w, ld, diagonal[s] = width[panels - 1 - s], stride[panels - 1 - s], leaves[panels - 1 - s]
        first[s + 1], start[s + 1], address[s + 1] = first[s] + w, start[s] + ld, address[s] + w * ld
        for t in range(w):
            j = first[s] + t
            node[j], base[j], pivot_address[j] = thin + s, address[s] + t * ld, address[s] + t * ld + t
    node[n] = NONE
    for j in range(n):
        parent[node[j]], mark[j] = node[place[tree.parent[sequence[j]]]], NONE

    row_start = np.zeros(n + 2, np.int32)
    entry, other = np.empty(len(lower.indices), np.int32), np.empty(len(lower.indices), np.int32)
    _by_rows(lower, column, row_start, entry, other)

    # Row i of the factor reaches the nodes on the paths from the row's entries up to its own.
    thin_row = np.empty(thin_start[thin], np.int32)
    targets, rows = np.empty(pair[thin], np.int32), np.empty(start[panels], np.int32)
    entry_address = np.empty(len(entry), np.int32)
    reached = work[3]
    for i in range(n):
        mark[node[i]] = i
        if i >= thin:
            rows[start[node[i] - thin] + filled[node[i]]] = i
            filled[node[i]] += 1
        found = 0
        for p in range(row_start[i], row_start[i + 1]):
            j = other[p]
            v = node[j]
            while mark[v] != i:
                if v < thin:
                    thin_row[thin_start[v] + filled[v]] = i
                    reached[found] = v
                    found += 1
                else:
                    rows[start[v - thin] + filled[v]] = i
                mark[v] = i
                filled[v] += 1
                v = parent[v]
            entry_address[entry[p]] = pivot_address[i] if j == i else base[j] + filled[node[j]] - 1
        for k in range(found):
            v = reached[k]
            for t in range(filled[v] - 1):
                j = thin_row[thin_start[v] + t]
                targets[pair[v] + t] = base[j] + filled[node[j]] - 1
            pair[v] += filled[v]
            targets[pair[v] - 1] = pivot_address[i]
    for s in range(panels):
        height[s], table[5, s] = (
            filled[thin + s],
            panels if parent[thin + s] == NONE else parent[thin + s] - thin,
        )

    update_start, updates = list_updates(node, thin, first, start, height, rows)
    fills, runs = np.zeros((2, 3), np.int32), np.zeros((1, 2), np.int32)
    fills[1, 0], fills[1, 1], fills[1, 2], runs[0, 1] = address[panels], 1, n, len(entry)
    return Layout(
        order,
        entry_address,
        pivot_address,
        fills,
        runs,
        Thin(thin_start, thin_row, targets),
        Panels(first, start, height, rows, address, table[5], diagonal, update_start, updates),
    )
