"""A chunk of the dual, with the room in which the compiled solver works on it."""

import threading

import numpy as np

from copt.kernels import csr
from copt.kernels.simd import TAG_LIMIT, aligned_empty
from copt.kernels.svm.gram import PANEL, Points
from copt.kernels.svm.smo import LANES, Block, Chunk, Rows, solve_chunk
from copt.solvers.svm.crew import Crew
from copt.solvers.svm.gram import CompiledGram, Gram, padded

# Stands in for the points of a Gram matrix whose rows are all given beforehand.
_NO_POINTS = CompiledGram(csr.empty(1, 0), np.zeros(1), 1, np.zeros(1))
_KEPT_WIDTH = 2048


def capacity(crew: Crew) -> int:
    """The most variables in a chunk. It and its block each hold at most a square of Gram entries."""
    return int(np.clip((crew.megabytes * 2**20 / 16) ** 0.5, 4 * PANEL, TAG_LIMIT)) // PANEL * PANEL - PANEL


class Room:
    """Memory for a chunk's Gram rows and for its block. Only what is used is ever touched."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.values = aligned_empty(width * width)
        side = width + LANES
        self.block = Block(
            aligned_empty(8 * side).reshape(8, side),
            np.empty(side, np.int64),
            Rows(aligned_empty(side * side), np.empty(side + 1, np.int64)),
            np.empty(2 * side),
            np.empty(2 * side, np.int64),
        )


class _Kept(threading.local):
    """Each thread keeps a small room between solves, since fresh pages cost more than filling them."""

    room: Room | None = None


_kept = _Kept()


class Chunks:
    """Makes the chunks of one solve. A new chunk overwrites the last one's rows."""

    def __init__(self, gram: Gram, crew: Crew) -> None:
        self.gram, self.crew = gram, crew
        self.capacity = capacity(crew)
        self.points: Points = (gram if isinstance(gram, CompiledGram) else _NO_POINTS).points
        self.room, _kept.room = _kept.room or Room(_KEPT_WIDTH), None
        self._small_room = self.room
        self._last: Chunk | None = None

    def close(self) -> None:
        _kept.room = self._small_room

    def make(self, rows: np.ndarray, variables: np.ndarray, likely: np.ndarray) -> Chunk:
        """The chunk of these points. The rows of the `likely` positions are computed now, by all threads."""
        size, width = len(rows), padded(len(rows))
        if self._last is None or not np.array_equal(rows, self._last.members):
            if width > self.room.width:
                self.room = Room(max(width, self.capacity))
            self._last = self._new(rows, likely)
        self._last.variables[:, :size] = variables
        return self._last

    def improve(self, epsilon: float, bias: float, tol: float, budget: float) -> tuple[int, bool]:
        """Works on the last chunk, as `solve_chunk` does. Returns the steps, and whether there is more to do."""
        chunk, block = self._last, self.room.block
        assert chunk is not None
        width = chunk.variables.shape[1]
        row_cost = width * self.gram.cost if isinstance(self.gram, CompiledGram) else 0.0
        steps, unfinished, wanted = solve_chunk(
            self.points, chunk, block, epsilon, bias, tol, budget, row_cost
        )
        if wanted and isinstance(self.gram, CompiledGram):
            room = chunk.rows.values[(chunk.rows.slots[-1] - wanted) * width :]
            self.gram.fill(block.chosen[:wanted], chunk.centres, room, Crew(self.crew.threads))
        return steps, unfinished

    def _new(self, rows: np.ndarray, likely: np.ndarray) -> Chunk:
        size, width = len(rows), padded(len(rows))
        if isinstance(self.gram, CompiledGram):
            centres = self.gram.pack(rows)
            self.gram.fill(rows[likely], centres, self.room.values, self.crew)
        else:
            centres, likely = _NO_POINTS.pack(rows[:0]), np.arange(size)
            table = self.room.values[: size * width].reshape(size, width)
            for start in range(0, size, 512):
                table[start : start + 512, :size] = self.gram.block(rows[start : start + 512], rows)
            table[:, size:] = 0.0
        slots = np.full(size + 1, -1)
        slots[likely], slots[-1] = np.arange(len(likely)), len(likely)
        variables = aligned_empty(5 * width).reshape(5, width)
        variables[:, size:] = 0.0
        return Chunk(variables, rows, centres, Rows(self.room.values, slots))
