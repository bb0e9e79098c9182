"""The preprocessor statistics of a sparse matrix, computed without densifying it."""

from typing import Any

import numpy as np

from fstrack.preprocessing.preprocessor import Preprocessor
from fstrack.utils.sparse import (
    compute_column_moments,
    get_dense_column,
    repeat_per_entry,
    replace_entries,
    sum_per_column,
)


def fit_sparse_preprocessor(X: Any) -> Preprocessor:
    """Fit a preprocessor on `X`, the training rows as a CSC matrix."""
    row_count, missing_counts = X.shape[0], sum_per_column(X, np.isnan(X.data))
    is_observed, fill_value = missing_counts < row_count, np.zeros(X.shape[1])
    # The median is 0 if more than half of the observed values are implicit zeros.
    can_be_nonzero = is_observed & (2 * (row_count - np.diff(X.indptr)) <= row_count - missing_counts)
    for feature in np.flatnonzero(can_be_nonzero).tolist():
        fill_value[feature] = np.nanmedian(get_dense_column(X, feature))
    moments = compute_column_moments(impute_sparse(X, fill_value))
    scale = np.where(moments.squared_deviations > 0, np.sqrt(moments.squared_deviations / row_count), 1.0)
    missing_rate = np.where(is_observed, missing_counts / row_count, 0.0)
    return Preprocessor(fill_value, missing_rate, moments.offsets + moments.means, scale, {})


def impute_sparse(X: Any, fill_value: np.ndarray) -> Any:
    """Return the CSC matrix `X` with each column's `fill_value` for NaN. Without NaN, `X` is not copied."""
    is_missing = np.isnan(X.data)
    return replace_entries(X, np.where(is_missing, repeat_per_entry(X, fill_value), X.data)) if is_missing.any() else X
