"""Find duplicate rows. If folds split them, a model is scored on rows that it was trained on."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from fstrack.utils.sparse import get_dense_column, repeat_per_entry

MIN_DUPLICATE_FRACTION = 0.01
MIN_DOMINANT_ROW_COUNT = 10  # a dominant row also has over three times as many duplicates as any other
MAX_NEAR_DUPLICATES_PER_GROUP = 0.25
BLOCK_CELLS = 1 << 16
SAMPLE_ROWS = 2_000
MIN_LARGE_CELLS = 1_000_000
LEADING_COLUMN_COUNT = 5


def group_duplicates(X: Any, y: np.ndarray) -> np.ndarray:
    """Return a group for each row, which it shares with the rows that have equal `X` and `y`."""
    return pd.factorize(_hash_rows(X, y))[0]


def group_systematic_duplicates(X: Any, y: np.ndarray) -> np.ndarray | None:
    """Return the groups of `group_duplicates` if duplicates are frequent and not coincidental, and None otherwise."""
    if _has_few_duplicates_in_leading_columns(X, y):
        return None
    hashes = _hash_rows(X, y)
    groups, distinct_hashes = pd.factorize(hashes)
    sizes = np.bincount(groups)
    largest_group = int(sizes.argmax())
    if sizes[largest_group] > max(MIN_DOMINANT_ROW_COUNT, 3 * np.delete(sizes, largest_group).max(initial=0)):
        # A dominant row, such as all zeros, is part of the distribution. As one group it would also fill a fold.
        groups = pd.factorize(np.where(groups == largest_group, -1 - np.arange(len(groups)), groups))[0]
        sizes = np.bincount(groups)
    if len(groups) - len(sizes) <= MIN_DUPLICATE_FRACTION * len(groups):
        return None
    # If coarse columns make rows equal by chance, they also make many rows that differ in one column only.
    finest_column = _find_finest_column(X)
    values = get_dense_column(X, finest_column) if issparse(X) else X[:, finest_column]
    partial_hashes = hashes - _hash_columns(values[:, None], finest_column)
    near_duplicate_count = len(distinct_hashes) - len(pd.unique(partial_hashes))
    return None if near_duplicate_count >= MAX_NEAR_DUPLICATES_PER_GROUP * np.count_nonzero(sizes > 1) else groups


def _has_few_duplicates_in_leading_columns(X: Any, y: np.ndarray) -> bool:
    """Return True if a few columns of a large table rule out frequent duplicates, as measurements usually do."""
    if issparse(X) or X.size < MIN_LARGE_CELLS or X.shape[1] <= 2 * LEADING_COLUMN_COUNT:
        return False
    distinct_count = len(pd.unique(_hash_rows(X[:, :LEADING_COLUMN_COUNT], y)))
    return len(y) - distinct_count <= MIN_DUPLICATE_FRACTION * len(y)


def _find_finest_column(X: Any) -> int:
    """Return the index of the column in which two rows have the lowest probability of being equal."""
    sample = X[:: max(1, X.shape[0] // SAMPLE_ROWS)]
    if not issparse(X):
        columns = np.nan_to_num(sample, nan=np.inf).T
        return int(np.argmin([np.sum(np.unique(column, return_counts=True)[1] ** 2) for column in columns]))
    entries = pd.DataFrame({"column": repeat_per_entry(sample, np.arange(X.shape[1])), "value": sample.data})
    counts = entries[sample.data != 0].value_counts(sort=False, dropna=False)
    nonzero_counts, pair_counts = (
        np.bincount(counts.index.get_level_values("column"), counts**power, X.shape[1]) for power in (1, 2)
    )
    return int(np.argmin(pair_counts + (sample.shape[0] - nonzero_counts) ** 2))


def _hash_rows(X: Any, y: np.ndarray) -> np.ndarray:
    # `hash_pandas_object` loops over the columns in Python, which is too slow for wide tables.
    hashes = _hash_columns(y[:, None], X.shape[1])
    if issparse(X):
        # Subtracting the hash of 0 makes implicit zeros contribute nothing, and shifts all rows' hashes equally.
        seeds = _hash_indices(np.arange(X.shape[1]))
        value_hashes = pd.util.hash_array(_to_bits(X.data) + repeat_per_entry(X, seeds))
        np.add.at(hashes, X.indices, value_hashes - repeat_per_entry(X, pd.util.hash_array(seeds)))
        return hashes
    step = max(1, BLOCK_CELLS // len(X))
    for start in range(0, X.shape[1], step):
        hashes += _hash_columns(X[:, start : start + step], start)
    return hashes


def _hash_columns(block: np.ndarray, first_column: int) -> np.ndarray:
    """Return the sum, for each row, of 64-bit hashes of each value and its column index."""
    bits = _to_bits(block)
    bits += _hash_indices(np.arange(block.shape[1]) + first_column)
    return pd.util.hash_array(bits.T.ravel()).reshape(-1, len(block)).sum(axis=0)


def _hash_indices(column_indices: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(column_indices + 1)


def _to_bits(values: np.ndarray) -> np.ndarray:
    """Return the bit patterns of `values`, with one pattern for NaN and one for zero."""
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
