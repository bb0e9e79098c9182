"""Exact threshold search on a histogram with one bin per rank."""

from typing import NamedTuple

import numpy as np

from fstrack.forest._criterion import (
    NO_GAIN,
    NO_THRESHOLD,
    compute_class_gains,
    compute_class_term,
    compute_residual_gains,
    update_best,
)
from fstrack.forest._node import NodeBuffers, NodeStats
from fstrack.forest._simd import (
    VECTOR_WIDTH,
    Vector,
    broadcast_scalar,
    compute_prefix_sums,
    extract_last,
    load_vector,
    make_range_vector,
    select_le,
    store_vector,
)
from fstrack.utils.jit import device_function

# The cost of sorting one row, measured in bins scanned for one class.
SORT_COST = 8


class HistogramBuffers(NamedTuple):
    """Scratch arrays. The first five are indexed by bin, and are zero between uses."""

    weights: np.ndarray
    residuals: np.ndarray
    left_weights: np.ndarray
    left_terms: np.ndarray
    right_terms: np.ndarray
    left_class_weights: np.ndarray  # per class run
    bin_offsets: np.ndarray  # the next output index of each bin in the counting sort
    sorted_rows: np.ndarray  # offsets into the node's rows, sorted by bin
    sorted_runs: np.ndarray  # the class run of each of `sorted_rows`


def allocate_histogram_buffers(capacity: int) -> HistogramBuffers:
    return HistogramBuffers(*np.zeros((6, capacity)), *np.zeros((3, capacity), np.uint32))


@device_function(inline=True, allocates=False)
def _pop_vector(histogram: np.ndarray, start: int) -> Vector:
    """Load a vector from `histogram` and reset its bins to zero."""
    block = load_vector(histogram, start)
    store_vector(histogram, start, broadcast_scalar(0.0))
    return block


@device_function(inline=True, allocates=False)
def _pop_prefix_sums(histogram: np.ndarray, start: int, carry: float) -> tuple[Vector, float]:
    sums = compute_prefix_sums(_pop_vector(histogram, start))
    return sums + carry, carry + extract_last(sums)


@device_function(inline=True, allocates=False)
def _add_vector(histogram: np.ndarray, start: int, vector: Vector) -> None:
    store_vector(histogram, start, load_vector(histogram, start) + vector)


@device_function(inline=True, allocates=False)
def _find_threshold_range(
    bins: np.ndarray, low: int, high: int, min_leaf_size: int, counts: np.ndarray
) -> tuple[int, int]:
    """Return the lowest and highest threshold that leave `min_leaf_size` rows in each child."""
    if min_leaf_size == 1:
        return low, high - 1
    for i in range(len(bins)):
        counts[bins[i]] += 1.0
    min_threshold, left_size = low, counts[low]
    while left_size < min_leaf_size:
        min_threshold += 1
        left_size += counts[min_threshold]
    max_threshold, right_size = high - 1, counts[high]
    while right_size < min_leaf_size:
        right_size += counts[max_threshold]
        max_threshold -= 1
    for start in range(low, high + 1, VECTOR_WIDTH):
        store_vector(counts, start, broadcast_scalar(0.0))
    return min_threshold, max_threshold


@device_function(inline=True, allocates=False)
def _accumulate_by_class(
    node: NodeStats, rows: NodeBuffers, bins: np.ndarray, low: int, high: int, buffers: HistogramBuffers
) -> None:
    """Fill `left_weights`, `left_terms` and `right_terms` class by class, in memory independent of the class count."""
    for run in range(node.class_count):
        for i in range(np.uint64(rows.class_starts[run]), np.uint64(rows.class_starts[run + 1])):
            buffers.weights[bins[i]] += rows.weights[i]
        carry, class_weight = 0.0, rows.class_weights[run]
        for start in range(low, high + 1, VECTOR_WIDTH):
            left_class_weight, carry = _pop_prefix_sums(buffers.weights, start, carry)
            _add_vector(buffers.left_weights, start, left_class_weight)
            _add_vector(buffers.left_terms, start, compute_class_term(node, left_class_weight))
            _add_vector(buffers.right_terms, start, compute_class_term(node, class_weight - left_class_weight))


@device_function(inline=True, allocates=False)
def _sort_by_bin(
    node: NodeStats, rows: NodeBuffers, bins: np.ndarray, low: int, high: int, buffers: HistogramBuffers
) -> None:
    """Fill `sorted_rows` and `sorted_runs` with a counting sort."""
    offsets, total = buffers.bin_offsets[low : high + 1], 0
    for i in range(len(offsets)):
        offsets[i] = 0
    for i in range(len(bins)):
        buffers.bin_offsets[bins[i]] += 1
    for i in range(len(offsets)):
        offsets[i], total = total, total + offsets[i]
    for run in range(node.class_count):
        for row in range(np.uint64(rows.class_starts[run]), np.uint64(rows.class_starts[run + 1])):
            index = buffers.bin_offsets[bins[row]]
            buffers.bin_offsets[bins[row]], buffers.sorted_rows[index], buffers.sorted_runs[index] = index + 1, row, run


@device_function(inline=True, allocates=False)
def _accumulate_by_row(
    node: NodeStats, rows: NodeBuffers, bins: np.ndarray, low: int, high: int, buffers: HistogramBuffers
) -> None:
    """Compute the Gini sums of `_accumulate_by_class` incrementally, in time independent of the class count."""
    _sort_by_bin(node, rows, bins, low, high, buffers)
    left_weight = left_terms = right_terms = 0.0
    for run in range(node.class_count):
        buffers.left_class_weights[run] = 0.0
        right_terms += rows.class_weights[run] ** 2
    for index in range(node.size):
        row, run = buffers.sorted_rows[index], buffers.sorted_runs[index]
        weight, left_class_weight, bin_index = rows.weights[row], buffers.left_class_weights[run], bins[row]
        buffers.left_class_weights[run] = left_class_weight + weight
        increment = weight * (2.0 * left_class_weight + weight)
        left_weight, left_terms = left_weight + weight, left_terms + increment
        right_terms += increment - 2.0 * weight * rows.class_weights[run]
        buffers.left_weights[bin_index] = left_weight
        buffers.left_terms[bin_index], buffers.right_terms[bin_index] = left_terms, right_terms


@device_function(inline=True, allocates=False)
def search_histogram(
    node: NodeStats,
    rows: NodeBuffers,
    bins: np.ndarray,
    low: int,
    high: int,
    min_leaf_size: int,
    buffers: HistogramBuffers,
) -> tuple[Vector, Vector]:
    """Return the elementwise best gains and thresholds among the bins in [`low`, `high`]."""
    min_threshold, max_threshold = _find_threshold_range(bins, low, high, min_leaf_size, buffers.weights)
    if node.uses_residuals:
        for i in range(len(bins)):
            buffers.weights[bins[i]] += rows.weights[i]
            buffers.residuals[bins[i]] += rows.residuals[i]
    elif not node.uses_entropy and node.class_count * (high - low) > SORT_COST * node.size:
        _accumulate_by_row(node, rows, bins, low, high, buffers)
    else:
        _accumulate_by_class(node, rows, bins, low, high, buffers)
    best_gains, best_thresholds = broadcast_scalar(NO_GAIN), broadcast_scalar(NO_THRESHOLD)
    weight_carry = residual_carry = 0.0
    for start in range(low, high + 1, VECTOR_WIDTH):
        if node.uses_residuals:
            left_weight, weight_carry = _pop_prefix_sums(buffers.weights, start, weight_carry)
            left_residual, residual_carry = _pop_prefix_sums(buffers.residuals, start, residual_carry)
            gains = compute_residual_gains(node, left_weight, left_residual)
        else:
            left_weight = _pop_vector(buffers.left_weights, start)
            left_terms, right_terms = _pop_vector(buffers.left_terms, start), _pop_vector(buffers.right_terms, start)
            gains = compute_class_gains(node, left_weight, left_terms, right_terms)
        thresholds = make_range_vector(start)
        gains = select_le(min_threshold, thresholds, select_le(thresholds, max_threshold, gains, NO_GAIN), NO_GAIN)
        best_gains, best_thresholds = update_best(gains, thresholds, best_gains, best_thresholds)
    return best_gains, best_thresholds
