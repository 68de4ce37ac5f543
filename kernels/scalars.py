"""Casts for the arguments of inner kernels.

Numba compiles a function again for each literal that it is given, and for each width of integer. These give it
one signature, and tell type checkers that the result is the plain Python type.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

as_int = cast(Callable[[Any], int], np.int64)
as_bool = cast(Callable[[Any], bool], np.bool_)
