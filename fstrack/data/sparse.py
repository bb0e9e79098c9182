"""Decide whether a sparse input stays sparse, and read it without densifying it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, issparse

from fstrack.data.limits import LIMITS, check_limit
from fstrack.data.table import check_real_dtype

MAX_DENSIFIED_CELLS = 25_000_000
MAX_SPARSE_DENSITY = 0.1
LEADING_COLUMN_COUNT = 3  # where a table without a header has its record number
DENSEST_COLUMN_COUNT = 32
MIN_IDENTIFIER_DENSITY = 0.4


def to_csc(X: Any, subject: str) -> csc_array:
    """Check the limits of the sparse matrix `X`, and return a canonical CSC copy."""
    check_limit("rows", X.shape[0], subject)
    check_limit("columns", X.shape[1], subject)
    check_limit("cells", X.nnz, f"{subject}, counting its stored values,")
    check_real_dtype(X.dtype)
    matrix = csc_array(X.tocsc(copy=True))
    matrix.sum_duplicates()
    return matrix


def is_sparse_frame(frame: pd.DataFrame) -> bool:
    """Return True if every column of `frame` is numeric and sparse, with the fill value 0."""
    dtypes = frame.dtypes.tolist()
    return bool(dtypes) and all(
        isinstance(dtype, pd.SparseDtype)
        and dtype.kind in "biuf"
        and not pd.isna(dtype.fill_value)
        and not dtype.fill_value
        for dtype in dtypes
    )


def should_stay_sparse(matrix: Any) -> bool:
    """Return True if the dense form of `matrix` is large and mostly zeros, or over the limit."""
    cell_count = matrix.shape[0] * matrix.shape[1]
    is_mostly_zeros = np.count_nonzero(matrix.data) <= MAX_SPARSE_DENSITY * cell_count
    return cell_count > LIMITS["cells"] or (cell_count > MAX_DENSIFIED_CELLS and is_mostly_zeros)


def get_inspected_columns(X: Any, features: Sequence[int]) -> dict[int, np.ndarray]:
    """Return the values of those `features` that the checks for identifiers, entities and times inspect.

    In a dense `X` these are all. A sparse column that is mostly zeros is none of these, so only the leading and the
    densest columns are densified.
    """
    if not issparse(X):
        return {index: X[:, index] for index in features}
    indices = np.intersect1d(find_inspected_indices(X), features)
    return dict(zip(indices.tolist(), X[:, indices].toarray(order="F").T, strict=True))


def find_inspected_indices(X: Any) -> np.ndarray:
    """Return the ascending indices of the leading and the densest columns of the CSC matrix `X`."""
    entry_counts = np.diff(X.indptr)
    is_inspected = entry_counts >= MIN_IDENTIFIER_DENSITY * X.shape[0]
    max_count = max(1, min(DENSEST_COLUMN_COUNT, MAX_DENSIFIED_CELLS // X.shape[0]))
    is_inspected[np.argsort(-entry_counts, kind="stable")[:max_count]] = True
    is_inspected[:LEADING_COLUMN_COUNT] = True
    return np.flatnonzero(is_inspected)
