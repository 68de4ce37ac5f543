"""The layout of a dense factor, which needs no ordering and no symbolic work."""

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.jit import kernel
from copt.kernels.linalg.symbolic import Layout, Panels, Thin, list_updates, panel_width
from copt.kernels.linalg.tree import sort_by_key
from copt.kernels.scalars import as_int


@kernel
def dense_layout(lower: Csr, primal: int, leading: np.ndarray) -> Layout:
    """The matrix taken as full, but for its `leading` nodes, which come first and are not joined to each other."""
    n, indptr, indices = lower.columns, lower.indptr, lower.indices
    columns = np.empty((5, n), np.int32)
    order, column, node, base, pivot_address = columns[0], columns[1], columns[2], columns[3], columns[4]
    leaves = 0
    for i in range(n):
        leaves += leading[i]
    early, late = 0, leaves
    for k in range(n):
        i = primal - 1 - k if k < primal else k  # backwards, so that a row of `lower` fills one column
        column[i] = early if leading[i] else late
        order[column[i]] = i
        early, late = early + leading[i], late + 1 - leading[i]

    width = panel_width(n - leaves)
    leaf_width = max(1, min(2 * width, (n - leaves) // 2))
    leaf_panels = -(-leaves // leaf_width)
    panels = leaf_panels - (-(n - leaves) // width)
    table = np.zeros((6, panels + 1), np.int32)
    first, start, height, address, parent, diagonal = (
        table[0],
        table[1],
        table[2, :panels],
        table[3],
        table[4],
        table[5],
    )
    for s in range(panels):
        diagonal[s], parent[s] = s < leaf_panels, max(s + 1, leaf_panels)
        first[s + 1] = min(first[s] + leaf_width, leaves) if diagonal[s] else min(first[s] + width, n)
        height[s] = first[s + 1] - first[s] + n - max(first[s + 1], leaves)
        start[s + 1], address[s + 1] = (
            start[s] + height[s],
            address[s] + height[s] * (first[s + 1] - first[s]),
        )
    rows = np.empty(start[panels], np.int32)
    for s in range(panels):
        for t in range(height[s]):
            rows[start[s] + t] = first[s] + t if first[s] + t < first[s + 1] else n - height[s] + t
        for t in range(first[s + 1] - first[s]):
            j, top = first[s] + t, address[s] + t * height[s]
            node[j], pivot_address[j], base[j] = s, top + t, top + height[s] - n

    entry_address = np.empty(len(indices), np.int32)
    found = np.empty((3, len(indices) + 1), np.int32)
    run_start, owner, by_owner = found[0], found[1], found[2]
    count, current = 0, -1
    for i in range(n):
        a = column[i]
        for p in range(indptr[i], indptr[i + 1]):
            b = column[indices[p]]
            entry_address[p] = pivot_address[a] if a == b else base[min(a, b)] + max(a, b)
            if node[min(a, b)] != current:
                current = owner[count] = node[min(a, b)]
                run_start[count] = p
                count += 1
    run_start[count] = len(indices)
    numbers, ends = np.empty(count, np.int32), np.empty(panels + 1, np.int32)
    for run in range(count):
        numbers[run] = run
    sort_by_key(numbers, owner, ends, by_owner)
    fills, runs = np.zeros((panels + 2, 3), np.int32), np.empty((count, 2), np.int32)
    for run in range(count):
        runs[run, 0], runs[run, 1] = run_start[by_owner[run]], run_start[by_owner[run] + 1]
    for s in range(panels):
        fills[s + 2, 0], fills[s + 2, 1], fills[s + 2, 2] = address[s + 1], ends[s], first[s + 1]

    update_start, updates = list_updates(node, as_int(0), first, start, height, rows)
    nothing = np.zeros(1, np.int32)
    return Layout(
        order,
        entry_address,
        pivot_address,
        fills,
        runs,
        Thin(nothing, nothing[:0], nothing[:0]),
        Panels(first, start, height, rows, address, parent, diagonal, update_start, updates),
    )
