"""Arrays over sets, filled from entries that are keyed by labels: a table's rows, a mapping, or a loop."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from copt.problems.language.indexing import find, why_missing
from copt.problems.language.names import Block
from copt.problems.language.sets import IndexSet, Labels
from copt.problems.language.syntax import Fault
from copt.problems.language.values import MAX_AXES, Axes, Shape
from copt.problems.triplets import require_room


class Domain(NamedTuple):
    """The axes of an array."""

    axes: Axes = ()
    shape: Shape = ()

    @staticmethod
    def over(sets: Sequence[IndexSet]) -> "Domain":
        return Domain(tuple(sets), tuple(map(len, sets))).checked()

    def checked(self) -> "Domain":
        if len(self.axes) > MAX_AXES:
            raise Fault(f"an array can have at most {MAX_AXES} axes")
        require_room(max([self.size, *self.shape]), "entries", "; for a sparse array, use a set of tuples")
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def arities(self) -> list[int]:
        """How many labels each axis takes."""
        return [1 if axis is None else axis.arity for axis in self.axes]

    def block(self, stem: str) -> Block:
        pairs = zip(self.axes, self.shape, strict=True)
        return Block(stem, [[np.arange(size)] if axis is None else axis.columns for axis, size in pairs])

    def member(self, position: int, labels: Labels) -> str:
        return self.block("").name(position, labels)[1:-1]

    def by_axis(self, keys: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        columns = iter(keys)
        return [[next(columns) for _ in range(arity)] for arity in self.arities]

    def positions(self, keys: Sequence[np.ndarray]) -> np.ndarray:
        """The flat position of each key, or -1. There is a column of keys for each label that the axes take."""
        flat = np.zeros(len(keys[0]), np.int64)
        for axis, size, columns in zip(self.axes, self.shape, self.by_axis(keys), strict=True):
            place = find(axis, size, columns)
            flat = np.where((flat < 0) | (place < 0), -1, flat * size + place)
        return flat

    def require_positions(self, keys: Sequence[np.ndarray], labels: Labels) -> np.ndarray:
        """As `positions`, but every key must be there. The member at fault is the key's number."""
        flat = self.positions(keys)
        if (flat < 0).any():
            row = int(np.argmax(flat < 0))
            for axis, size, columns in zip(self.axes, self.shape, self.by_axis(keys), strict=True):
                if find(axis, size, columns)[row] < 0:
                    raise Fault(
                        why_missing(labels, axis, size, [int(column[row]) for column in columns]), row
                    )
        return flat

    def sources(self, positions: np.ndarray) -> np.ndarray:
        """For each entry of the array, the number of the key that has its position, or -1."""
        source = np.full(self.size + 1, -1)
        source[positions] = np.arange(len(positions))
        return source[:-1]
