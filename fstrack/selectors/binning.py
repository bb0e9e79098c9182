"""Discretization of numeric features. The result depends on the values only, not on their dtype."""

import numpy as np

from fstrack.utils.jit import device_function, kernel

BIN_COUNT = 10


def encode_consecutively(codes: np.ndarray) -> np.ndarray:
    """Map non-negative `codes` to consecutive integers from 0, preserving their order."""
    return (np.cumsum(np.bincount(codes) > 0, dtype=np.int32) - 1)[codes]


def discretize_features(X_transposed: np.ndarray, bin_count: int, binning: str) -> np.ndarray:
    """Return the bin index of each value. A feature with at most `bin_count` distinct values gets one bin for each."""
    values = np.ascontiguousarray(X_transposed, dtype=float)
    return _assign_bins(values, np.sort(values, axis=1), bin_count, binning == "width")


@kernel
def _assign_bins(values: np.ndarray, sorted_values: np.ndarray, bin_count: int, equal_width: bool) -> np.ndarray:
    codes = np.zeros(values.shape, np.uint8)
    edges = np.empty(bin_count)
    for feature in range(len(values)):
        column, column_codes = values[feature], codes[feature]
        for edge in edges[: _find_edges(sorted_values[feature], bin_count, equal_width, edges)]:
            for row in range(len(column)):
                column_codes[row] += column[row] >= edge
    return codes


@device_function
def _find_edges(sorted_values: np.ndarray, bin_count: int, equal_width: bool, edges: np.ndarray) -> int:
    """Write the minimum of each non-empty bin except the first to `edges`, and return the number written."""
    row_count, distinct_count = len(sorted_values), 1
    for row in range(1, row_count):
        distinct_count += sorted_values[row] != sorted_values[row - 1]
    minimum, value_range = sorted_values[0], sorted_values[-1] - sorted_values[0]
    edge_count, start, previous_code = 0, 0, -1
    for end in range(1, row_count + 1):
        if end < row_count and sorted_values[end] == sorted_values[start]:
            continue
        if distinct_count <= bin_count:
            code = previous_code + 1
        elif equal_width:
            code = min(int(bin_count * (sorted_values[start] - minimum) / value_range + 1e-9), bin_count - 1)
        else:
            code = bin_count * (start + end) // (2 * row_count)  # start + end = 2 * average rank - 1
        if start and code != previous_code:
            edges[edge_count] = sorted_values[start]
            edge_count += 1
        start, previous_code = end, code
    return edge_count
