"""What the MPS and LP formats agree on."""

from collections.abc import Sequence

import numpy as np

INFINITY = 1e20  # a limit of this size or more means that there is none
TYPOGRAPHY = str.maketrans({"\N{NO-BREAK SPACE}": " ", "\N{MINUS SIGN}": "-"})


def as_limits(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) >= INFINITY, np.copysign(np.inf, values), values)


def some(names: Sequence[str], positions: np.ndarray) -> str:
    """A few of the names at `positions`, for a message."""
    shown = ", ".join(names[position] for position in positions[:3])
    return shown + (f" and {len(positions) - 3:,} more" if len(positions) > 3 else "")


def integer_refusal(names: Sequence[str], integers: np.ndarray) -> str:
    return (
        f"integer variables ({some(names, integers)}) are not supported; "
        "pass --relax (relax=True) to solve the continuous relaxation"
    )


def relaxation_note(names: Sequence[str], integers: np.ndarray) -> str:
    return f"This is the continuous relaxation: {some(names, integers)} may take fractional values."


def negative_upper_note(names: Sequence[str], columns: np.ndarray) -> str:
    return (
        f"A negative upper bound comes with no lower bound for {some(names, columns)}. As in HiGHS, the "
        "lower bound stays 0, which cannot be met; some readers take minus infinity. State the one you mean."
    )
