"""Column operations on a CSC matrix without duplicate entries. Their cost is linear in the number of stored values."""

from typing import Any, NamedTuple

import numpy as np


class ColumnMoments(NamedTuple):
    """The first two moments of each column of a finite matrix.

    Attributes
    ----------
    shifted : sparse matrix
        The matrix minus `offsets`. Its sums of products do not suffer from cancellation.
    offsets : ndarray
        The first value of a column that stores every row, and 0 for any other column.
    means : ndarray
        The column means of `shifted`.
    squared_deviations : ndarray
        The sum of the squared deviations from the mean; exactly 0 for a constant column.
    """

    shifted: Any
    offsets: np.ndarray
    means: np.ndarray
    squared_deviations: np.ndarray


def get_dense_column(matrix: Any, index: int) -> np.ndarray:
    """Return column `index` of `matrix` as a 1D array, without the overhead of SciPy's indexing."""
    entries = slice(*matrix.indptr[index : index + 2])
    values = np.zeros(matrix.shape[0], matrix.dtype)
    values[matrix.indices[entries]] = matrix.data[entries]
    return values


def repeat_per_entry(matrix: Any, column_values: np.ndarray) -> np.ndarray:
    """Return, for each stored value of `matrix`, the element of `column_values` for its column."""
    return np.repeat(column_values, np.diff(matrix.indptr))


def sum_per_column(matrix: Any, entry_values: np.ndarray) -> np.ndarray:
    """Return the column sums of `entry_values`, which has one element for each stored value of `matrix`."""
    sums, is_nonempty = np.zeros(matrix.shape[1]), np.diff(matrix.indptr) > 0
    sums[is_nonempty] = np.add.reduceat(entry_values, matrix.indptr[:-1][is_nonempty], dtype=np.float64)
    return sums


def replace_entries(matrix: Any, entry_values: np.ndarray) -> Any:
    """Return a matrix that shares the structure of `matrix` and stores `entry_values`."""
    return type(matrix)((entry_values, matrix.indices, matrix.indptr), shape=matrix.shape)


def compute_column_moments(matrix: Any) -> ColumnMoments:
    row_count, entry_counts = matrix.shape[0], np.diff(matrix.indptr)
    offsets, is_full = np.zeros(matrix.shape[1]), entry_counts == row_count
    offsets[is_full] = matrix.data[matrix.indptr[:-1][is_full]]
    values = matrix.data - repeat_per_entry(matrix, offsets)
    means = sum_per_column(matrix, values) / row_count
    stored_deviations = sum_per_column(matrix, (values - repeat_per_entry(matrix, means)) ** 2)
    squared_deviations = stored_deviations + (row_count - entry_counts) * means**2
    return ColumnMoments(replace_entries(matrix, values), offsets, means, squared_deviations)
