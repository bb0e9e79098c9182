"""Fast paths for data in which most values equal their column minimum, such as counts and indicators.

"Nonzero" means a nonzero rank. In small nodes, a bitset identifies all-zero columns without reading them. In the other
columns only the nonzero rows are read, and the zero rows are merged into one row per class.
"""

from typing import NamedTuple

import numpy as np

from fstrack.forest._node import NodeBuffers, NodeStats, allocate_node_buffers
from fstrack.forest._ranks import ONE, WORD_MASK, WORD_SHIFT
from fstrack.utils.jit import device_function

# Smaller rank matrices fit in the CPU cache, where the dense path is as fast.
MIN_FEATURE_COUNT = 32
MIN_CELL_COUNT = 100_000
MAX_DENSITY = 0.25
MAX_SMALL_NODE_SIZE = 64


class NonzeroIndex(NamedTuple):
    """The cells with a nonzero rank. `row_bitsets` has no columns if the data is dense."""

    row_bitsets: np.ndarray  # (n_samples, n_words), one bit per feature
    rows: np.ndarray  # row indices, grouped by feature, in the row order of nodes
    feature_starts: np.ndarray  # offsets into `rows`


class SparseBuffers(NamedTuple):
    nonzero_features: np.ndarray  # bitset of the features that have a nonzero row in the current small node
    row_stamps: np.ndarray  # stamps increase monotonically, so those of earlier nodes need no reset
    next_stamp: np.ndarray
    nonzero_offsets: np.ndarray  # offsets into the node's rows
    merged: NodeBuffers


def build_nonzero_index(ranks: np.ndarray, row_order: np.ndarray) -> NonzeroIndex:
    n_features, n_samples = ranks.shape
    is_large = n_features >= MIN_FEATURE_COUNT and ranks.size >= MIN_CELL_COUNT
    if not is_large or np.count_nonzero(ranks) > MAX_DENSITY * ranks.size:
        return NonzeroIndex(np.empty((n_samples, 0), np.uint64), np.empty(0, np.uint32), np.empty(0, np.int64))
    is_nonzero = ranks > 0
    padded_mask = np.zeros((n_samples, -(-n_features // 64) * 64), bool)
    padded_mask[:, :n_features] = is_nonzero.T
    row_bitsets = np.packbits(padded_mask, axis=1, bitorder="little").view("<u8")
    rows = np.broadcast_to(row_order, is_nonzero.shape)[is_nonzero[:, row_order]]
    return NonzeroIndex(row_bitsets, rows, np.concatenate([[0], is_nonzero.sum(axis=1).cumsum()]))


def allocate_sparse_buffers(nonzeros: NonzeroIndex, node_buffers: NodeBuffers) -> SparseBuffers:
    n_samples, n_words = nonzeros.row_bitsets.shape
    capacity = len(node_buffers.weights) if n_words else 0
    return SparseBuffers(
        nonzero_features=np.empty(n_words, np.uint64),
        row_stamps=np.zeros(n_samples if n_words else 0, np.int64),
        next_stamp=np.ones(1, np.int64),
        nonzero_offsets=np.empty(capacity, np.uint32),
        merged=allocate_node_buffers(capacity)._replace(class_weights=node_buffers.class_weights),
    )


@device_function(inline=True, allocates=False)
def mark_nonzero_features(nonzeros: NonzeroIndex, rows: np.ndarray, bitset: np.ndarray) -> bool:
    """Set `bitset` to the features that are nonzero in any of `rows`. Return False for dense data or a large node."""
    if len(bitset) == 0 or len(rows) > MAX_SMALL_NODE_SIZE:
        return False
    for word in range(len(bitset)):
        bits = np.uint64(0)
        for i in range(len(rows)):
            bits |= nonzeros.row_bitsets[rows[i], word]
        bitset[word] = bits
    return True


@device_function(inline=True, allocates=False)
def is_bit_set(bitset: np.ndarray, index: int) -> bool:
    return bitset[np.uint64(index) >> WORD_SHIFT] >> (np.uint64(index) & WORD_MASK) & ONE != 0


@device_function(inline=True, allocates=False)
def assign_row_stamps(rows: np.ndarray, buffers: SparseBuffers) -> int:
    """Assign consecutive stamps to `rows` and return the first. Return 0 for a small node."""
    if len(rows) <= MAX_SMALL_NODE_SIZE:
        return 0
    first_stamp = buffers.next_stamp[0]
    for i in range(len(rows)):
        buffers.row_stamps[rows[i]] = first_stamp + i
    buffers.next_stamp[0] += len(rows)
    return first_stamp


@device_function(inline=True, allocates=False)
def is_sparse_feature(nonzeros: NonzeroIndex, feature: int) -> bool:
    nonzero_count = nonzeros.feature_starts[feature + 1] - nonzeros.feature_starts[feature]
    return nonzero_count <= MAX_DENSITY * len(nonzeros.row_bitsets)


@device_function(inline=True, allocates=False)
def find_nonzero_rows(
    nonzeros: NonzeroIndex, feature: int, rows: np.ndarray, first_stamp: int, buffers: SparseBuffers
) -> np.uint64:
    """Fill `buffers.nonzero_offsets` with the offsets in `rows` where `feature` is nonzero. Return their count."""
    count = np.uint64(0)
    nonzero_rows = nonzeros.rows[nonzeros.feature_starts[feature] : nonzeros.feature_starts[feature + 1]]
    if first_stamp and len(nonzero_rows) <= len(rows):
        for i in range(len(nonzero_rows)):
            offset = buffers.row_stamps[nonzero_rows[i]] - first_stamp
            buffers.nonzero_offsets[count] = offset
            count += np.uint64(offset >= 0)
    else:
        for i in range(len(rows)):
            buffers.nonzero_offsets[count] = i
            count += np.uint64(is_bit_set(nonzeros.row_bitsets[rows[i]], feature))
    return count


@device_function(inline=True, allocates=False)
def merge_zero_rows(
    node: NodeStats,
    source: NodeBuffers,
    ranks: np.ndarray,
    rows: np.ndarray,
    nonzero_count: np.uint64,
    buffers: SparseBuffers,
    keys: np.ndarray,
) -> tuple[NodeStats, np.int64, np.int64]:
    """Fill `buffers.merged` and `keys` with the nonzero rows and one merged zero row per class.

    Return the statistics of the merged node, whose gains equal those of `node`, and its minimum and maximum key.
    """
    offsets, merged = buffers.nonzero_offsets, buffers.merged
    run_count = 1 if node.uses_residuals else node.class_count
    size = cursor = np.uint64(0)
    low, high = np.int64(len(ranks)), np.int64(0)
    for run in range(run_count):
        start, end = (0, node.size) if run_count == 1 else (source.class_starts[run], source.class_starts[run + 1])
        weight, residual, zero_count = node.weight if run_count == 1 else source.class_weights[run], 0.0, end - start
        merged.class_starts[run] = size
        while cursor < nonzero_count and offsets[cursor] < end:
            offset = offsets[cursor]
            key = keys[size] = ranks[rows[offset]]
            merged.weights[size], merged.residuals[size] = source.weights[offset], source.residuals[offset]
            weight, residual = weight - source.weights[offset], residual - source.residuals[offset]
            low, high = min(low, np.int64(key)), max(high, np.int64(key))
            size, cursor, zero_count = size + ONE, cursor + ONE, zero_count - 1
        if zero_count:
            keys[size], merged.weights[size], merged.residuals[size] = 0, weight, residual
            low, size = np.int64(0), size + ONE
    merged.class_starts[run_count] = size
    return NodeStats(int(np.int64(size)), *node[1:]), low, high
