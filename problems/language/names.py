"""The names of variables and constraints, such as `flow[a,b]`, made only when asked for."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np

from copt.problems.language.sets import Labels
from copt.problems.model import Names


class Block(NamedTuple):
    """The names of one array or family: `stem`, with a row of each factor in brackets, the last fastest."""

    stem: str
    factors: Sequence[Sequence[np.ndarray]] = ()  # each a table of label codes

    @property
    def size(self) -> int:
        return math.prod(len(factor[0]) for factor in self.factors)

    def name(self, index: int, labels: Labels) -> str:
        parts = []
        for factor in reversed(self.factors):
            index, row = divmod(index, len(factor[0]))
            parts.append(labels.joined(factor, row))
        return f"{self.stem}[{','.join(reversed(parts))}]" if parts else self.stem


class MemberNames(Names):
    def __init__(self, blocks: list[Block], labels: Labels) -> None:
        self._blocks = blocks
        self._labels = labels
        self._starts = list(accumulate((block.size for block in blocks), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def name(self, position: int) -> str:
        block = bisect_right(self._starts, position) - 1
        return self._blocks[block].name(position - self._starts[block], self._labels)

    def __iter__(self) -> Iterator[str]:
        for stem, factors in self._blocks:
            if factors:
                yield from [f"{stem}[{','.join(parts)}]" for parts in product(*map(self._texts, factors))]
            else:
                yield stem

    def _texts(self, factor: Sequence[np.ndarray]) -> list[str]:
        columns = [map(self._labels.text, column.tolist()) for column in factor]
        return list(map(",".join, zip(*columns, strict=True)))
