"""Dense ranks of feature values. Splits depend only on the order of values, so each column is sorted once."""

import numpy as np

from fstrack.forest._simd import count_set_bits
from fstrack.utils.jit import device_function, kernel

# Bit `key` of a bitset is bit `key & WORD_MASK` of word `key >> WORD_SHIFT`.
WORD_SHIFT = np.uint64(6)
WORD_MASK = np.uint64(63)
ONE = np.uint64(1)


def rank_columns(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `ranks` and `values` of shape (n_features, n_samples), such that `X[i, j] == values[j, ranks[j, i]]`."""
    values = np.array(X.T, order="C")
    ranks = np.empty(values.shape, np.uint16 if len(X) <= 2**16 else np.uint32)
    _fill_ranks(values, values.argsort(axis=1), ranks, np.empty(len(X)))
    return ranks, values


@kernel(allocates=False)
def _fill_ranks(columns: np.ndarray, sort_indices: np.ndarray, ranks: np.ndarray, unique_values: np.ndarray) -> None:
    """Fill `ranks`, and overwrite the start of each of `columns` with its sorted unique values."""
    for feature in range(len(columns)):
        column, rank = columns[feature], 0
        previous = column[sort_indices[feature, 0]]
        for row in sort_indices[feature]:
            rank += column[row] != previous
            previous = unique_values[rank] = column[row]
            ranks[feature, row] = rank
        for i in range(rank + 1):
            column[i] = unique_values[i]


@device_function(inline=True, allocates=False)
def compress_keys(
    keys: np.ndarray,
    low: int,
    high: int,
    preserved_bits: int,
    bins: np.ndarray,
    bitset: np.ndarray,
    prefix_counts: np.ndarray,
) -> int:
    """Write the dense ranks of `keys`, which lie in [`low`, `high`], to `bins`. Return an upper bound of the ranks.

    The lowest `preserved_bits` bits of each key are copied, not ranked. The rank of a key is the number of set bits
    below it in `bitset`, which is zero on entry and on exit.
    """
    shift = np.uint64(preserved_bits)
    for i in range(len(keys)):
        key = np.uint64(keys[i]) >> shift
        bitset[key >> WORD_SHIFT] |= ONE << (key & WORD_MASK)
    first_word, end_word = np.uint64(low >> preserved_bits >> 6), np.uint64((high >> preserved_bits >> 6) + 1)
    unique_count = np.uint64(0)
    for word in range(first_word, end_word):
        prefix_counts[word] = unique_count
        unique_count += count_set_bits(bitset[word])
    for i in range(len(keys)):
        key, remainder = np.uint64(keys[i]) >> shift, keys[i] & ((ONE << shift) - ONE)
        lower_bits = bitset[key >> WORD_SHIFT] & ((ONE << (key & WORD_MASK)) - ONE)
        bins[i] = ((prefix_counts[key >> WORD_SHIFT] + count_set_bits(lower_bits)) << shift) | remainder
    for word in range(first_word, end_word):
        bitset[word] = 0
    return (int(np.int64(unique_count)) << preserved_bits) - 1
