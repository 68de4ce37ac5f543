"""Nested dissection by METIS, for the few factors that are costly enough to repay it."""

import numpy as np

from copt.kernels.linalg.ordering import Graph


def nested_dissection(graph: Graph, leading: np.ndarray) -> np.ndarray:
    """An order of elimination: the `leading` nodes, and then a dissection of the graph that they leave."""
    import pymetis
    from scipy.sparse import csr_array

    size, rest = len(leading), np.flatnonzero(~leading)
    edges = csr_array((np.ones(len(graph.neighbours), bool), graph.neighbours, graph.start), (size, size))[
        rest
    ]
    through = edges[:, leading]
    left = edges[:, rest] + through @ through.T
    left.setdiag(False)
    left.eliminate_zeros()
    order, _ = pymetis.nested_dissection(adjacency=pymetis.CSRAdjacency(left.indptr, left.indices))
    return np.concatenate([np.flatnonzero(leading), rest[np.asarray(order)]], dtype=np.int32)
