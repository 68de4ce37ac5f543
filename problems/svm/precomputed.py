"""The checks on a kernel matrix that the user computed."""

import numpy as np

from copt.problems.errors import InputError
from copt.problems.svm.dataset import Dataset

_CHECKED_ROWS = 3000  # a larger matrix is checked for semidefiniteness in interleaved parts of this size


def require_kernel_matrix(data: Dataset) -> None:
    """A precomputed kernel must be square, symmetric and positive semidefinite."""
    numbers = data.features.numbers
    if data.features.categories or numbers.shape[1] != data.given_rows:
        cause = f"a precomputed kernel needs a column for each of the {data.given_rows} rows, not {numbers.shape[1]}"
        raise InputError(cause, data.path)
    matrix = numbers if len(data) == data.given_rows else numbers[:, data.rows]
    matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    size = float(np.abs(matrix.diagonal()).max())
    for start in range(0, len(matrix), 128):
        apart = (
            np.abs(matrix[start : start + 128, start:] - matrix[start:, start : start + 128].T) > 1e-5 * size
        )
        if apart.any():
            i, j = data.rows[start + np.argwhere(apart)[0]]
            raise InputError(
                f"a precomputed kernel must be symmetric, but entries ({i}, {j}) and ({j}, {i}) differ",
                data.path,
            )
    step = -(-len(matrix) // _CHECKED_ROWS)
    for start in range(step):
        part = matrix[start::step, start::step]
        try:  # the allowance is for entries that were rounded to about six digits
            np.linalg.cholesky(part + (2e-6 * len(part) ** 0.5 * size + 1e-300) * np.eye(len(part)))
        except np.linalg.LinAlgError:
            cause = "a precomputed kernel must be positive semidefinite, but this has a negative eigenvalue"
            raise InputError(cause, data.path) from None
