"""The best threshold of one feature in one node. Keys are ranks, and rows with `key <= threshold` go left."""

from typing import NamedTuple

import numpy as np

from fstrack.forest._criterion import NO_THRESHOLD, reduce_best
from fstrack.forest._direct_search import search_directly
from fstrack.forest._histogram_search import HistogramBuffers, allocate_histogram_buffers, search_histogram
from fstrack.forest._node import NodeBuffers, NodeStats
from fstrack.forest._ranks import compress_keys
from fstrack.forest._simd import VECTOR_WIDTH
from fstrack.utils.jit import device_function

# The direct search is faster than a histogram for up to this many thresholds.
MAX_DIRECT_THRESHOLDS = 2 * VECTOR_WIDTH
# With more bins per row, compressing the keys is faster than scanning empty bins.
MAX_BINS_PER_ROW = 3
# With a larger key range per row, most words of the bitset are zero, so the words are compressed first.
MAX_KEY_RANGE_PER_ROW = 256


class SplitterBuffers(NamedTuple):
    """Scratch arrays for `compress_keys` and `search_histogram`."""

    bins: np.ndarray
    prefix_counts: np.ndarray
    bitset: np.ndarray
    histogram: HistogramBuffers


def allocate_splitter_buffers(capacity: int) -> SplitterBuffers:
    bins, prefix_counts = np.zeros((2, capacity), np.uint32)
    bitset = np.zeros(capacity // 64 + 1, np.uint64)
    return SplitterBuffers(bins, prefix_counts, bitset, allocate_histogram_buffers(capacity))


@device_function(inline=True, allocates=False)
def _assign_bins(keys: np.ndarray, low: int, high: int, buffers: SplitterBuffers) -> int:
    """Write the dense ranks of `keys` to `buffers.bins`, and return the maximum."""
    if high - low > MAX_KEY_RANGE_PER_ROW * len(keys):
        high = compress_keys(keys, low, high, 6, buffers.bins, buffers.bitset, buffers.prefix_counts)
        keys, low = buffers.bins[: len(keys)], 0
    return compress_keys(keys, low, high, 0, buffers.bins, buffers.bitset, buffers.prefix_counts)


@device_function(inline=True, allocates=False)
def _find_key(keys: np.ndarray, bins: np.ndarray, bin_index: int) -> int:
    i = 0
    while bins[i] != bin_index:
        i += 1
    return keys[i]


@device_function(inline=True, allocates=False)
def find_best_threshold(
    node: NodeStats,
    rows: NodeBuffers,
    keys: np.ndarray,
    low: int,
    high: int,
    min_leaf_size: int,
    buffers: SplitterBuffers,
    min_gain: float,
) -> tuple[float, int]:
    """Return the best gain and threshold for `keys` in [`low`, `high`], or (`min_gain`, NO_THRESHOLD)."""
    if min(high - low, node.size) <= MAX_DIRECT_THRESHOLDS:
        gains, thresholds = search_directly(node, rows, keys, low, high, min_leaf_size)
        return reduce_best(gains, thresholds, min_gain)
    bins = keys
    is_compressed = high - low > MAX_BINS_PER_ROW * node.size
    if is_compressed:
        bins, low, high = buffers.bins[: node.size], 0, _assign_bins(keys, low, high, buffers)
    gains, thresholds = search_histogram(node, rows, bins, low, high, min_leaf_size, buffers.histogram)
    gain, threshold = reduce_best(gains, thresholds, min_gain)
    if is_compressed and threshold != NO_THRESHOLD:
        threshold = _find_key(keys, bins, threshold)
    return gain, threshold
