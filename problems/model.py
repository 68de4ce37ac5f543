"""The one model that every file format and API lowers to."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from copt.kernels.csr import Csr

if TYPE_CHECKING:
    from copt.problems.terms import Written


class Names(Sequence[str]):
    """Names that are made only when asked for."""

    @abstractmethod
    def name(self, position: int) -> str: ...

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        positions = range(len(self))
        return (
            list(map(self.name, positions[index]))
            if isinstance(index, slice)
            else self.name(positions[index])
        )


class Numbered(Names):
    """The names `x[0]`, `x[1]`, ..."""

    def __init__(self, stem: str, count: int) -> None:
        self._stem = stem
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return map(self.name, range(self._count))

    def name(self, position: int) -> str:
        return f"{self._stem}[{position}]"


@dataclass(eq=False, repr=False)
class Nonlinear:
    """Nonlinear terms v(x), each one operation on two affine functions of x and of earlier terms.

    With w = (x, v) and u = arguments w + offset, term k is operation[k] of u[2k] and u[2k + 1]. Terms are
    sorted by depth and then by operation, so the like terms of all expressions lie together. None is unused.
    """

    operation: np.ndarray  # uint8, the codes of kernels/tape/operations.py
    arguments: Csr  # 2 terms x (n + terms)
    offset: np.ndarray
    outputs: Csr  # (m + 1) x terms: what each constraint, and last the objective, adds to its other parts


@dataclass(eq=False, repr=False)
class Problem:
    """Minimize or maximize x'Px/2 + q'x + constant, with lower <= Ax <= upper and lb <= x <= ub.

    The objective is in the user's own sense. P holds both triangles, and no entry for a linear objective. Row
    i of A is the left side minus the right side as typed (the middle of a two-sided constraint), with the
    constant moved to the limits. Vectors are contiguous float64, and a missing limit is an infinity.

    Any other problem has `nonlinear` terms, which add to the objective and to the rows of Ax. Its P is empty.
    So has a quadratic program whose P would be needlessly dense; problems/lifting.py gives its sparse form.
    """

    P: Csr
    q: np.ndarray
    A: Csr
    lower: np.ndarray
    upper: np.ndarray
    lb: np.ndarray
    ub: np.ndarray
    variable_names: Sequence[str]
    constraint_names: Sequence[str]
    constant: float = 0.0
    maximize: bool = False
    start: np.ndarray | None = None  # NaN where the user gave none
    name: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)  # the file's `options:`, as keyword arguments
    messages: list[str] = field(default_factory=list)  # what the reader wants the user to know
    read_time: float = 0.0
    nonlinear: Nonlinear | None = None
    written: "Written | None" = (
        None  # a quadratic objective, where P, q and the constant do not do it justice
    )
    sources: list[Path] = field(default_factory=list)  # the problem file, and then each file that it names
    option_lines: Mapping[str, int | None] = field(default_factory=dict)  # where the file gives each option

    @property
    def n(self) -> int:
        """The number of variables."""
        return len(self.q)

    @property
    def m(self) -> int:
        """The number of constraints."""
        return len(self.lower)

    @property
    def kind(self) -> str:
        """The class of program: "linear", "quadratic" (only in its objective) or "nonlinear"."""
        if self.written or len(self.P.data):
            return "quadratic"
        return "nonlinear" if self.nonlinear else "linear"

    def __repr__(self) -> str:
        return f"<Problem {self.name!r}: {self.n} variables, {self.m} constraints>"
