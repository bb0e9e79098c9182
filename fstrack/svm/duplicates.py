"""Duplicate detection. Identical rows with the same target are equivalent to one row with their bounds summed."""

import numpy as np

from fstrack.svm.kernel import FASTMATH
from fstrack.utils.jit import device_function

# The 64-bit golden ratio constant of multiplicative hashing.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@device_function(fastmath=FASTMATH)
def _update_hash(state: np.uint64, value: float) -> np.uint64:
    bits = np.float64(value).view(np.uint64)
    bits = bits if bits << np.uint64(1) else np.uint64(0)  # -0.0 must hash like 0.0.
    state = (state ^ bits) * HASH_MULTIPLIER
    return state ^ (state >> np.uint64(32))


@device_function(fastmath=FASTMATH)
def count_duplicates(X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the total weight of each (row, target) pair at its first occurrence, and 0 at later occurrences."""
    row_count, column_count = X.shape
    multiplicities = np.zeros(row_count)
    hash_table = np.full(2 * row_count + 1, -1)
    for row in range(row_count):
        state = _update_hash(HASH_MULTIPLIER, targets[row])
        for column in range(column_count):
            state = _update_hash(state, X[row, column])
        slot = np.int64(state % np.uint64(len(hash_table)))
        while hash_table[slot] >= 0:
            first_row, column = hash_table[slot], 0
            while column < column_count and X[first_row, column] == X[row, column]:
                column += 1
            if column == column_count and targets[first_row] == targets[row]:
                break
            slot = (slot + 1) % len(hash_table)
        if hash_table[slot] < 0:
            hash_table[slot] = row
        multiplicities[hash_table[slot]] += weights[row]
    return multiplicities
