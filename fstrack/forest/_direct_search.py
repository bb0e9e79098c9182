"""Exact threshold search without sorting: every row is compared with every threshold."""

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
    load_vector,
    make_range_vector,
    reduce_sum,
    select_le,
)
from fstrack.utils.jit import device_function

# Vectorizing over rows takes one pass per threshold. That is faster than vectorizing over thresholds for up to
# MAX_ROW_PASSES thresholds, less the cost of each horizontal sum, REDUCTION_COST, measured in rows.
MAX_ROW_PASSES = 8
REDUCTION_COST = 4


@device_function(inline=True, allocates=False)
def _sum_left(
    keys: np.ndarray, values: np.ndarray, start: int, end: int, thresholds: Vector, row_passes: range
) -> Vector:
    """Return, for each of `thresholds`, the sum of `values[start:end]` over the rows with `key <= threshold`.

    If `row_passes` is not empty, it lists the thresholds, and the loop is vectorized over rows instead.
    """
    sums = broadcast_scalar(0.0)
    for threshold in row_passes:
        partial_sums = broadcast_scalar(0.0)
        for offset in range(start, end, VECTOR_WIDTH):
            block = select_le(make_range_vector(offset), end - 1, load_vector(keys, offset), NO_THRESHOLD)
            partial_sums = partial_sums + select_le(block, threshold, load_vector(values, offset), 0.0)
        sums = select_le(threshold, thresholds, reduce_sum(partial_sums), sums)
    if row_passes.start == row_passes.stop:
        for i in range(np.uint64(start), np.uint64(end)):
            sums = sums + select_le(keys[i], thresholds, values[i], 0.0)
    return sums


@device_function(inline=True, allocates=False)
def _score_by_residuals(
    node: NodeStats, rows: NodeBuffers, keys: np.ndarray, thresholds: Vector, row_passes: range
) -> Vector:
    if row_passes.start < row_passes.stop:
        left_weight = _sum_left(keys, rows.weights, 0, node.size, thresholds, row_passes)
        left_residual = _sum_left(keys, rows.residuals, 0, node.size, thresholds, row_passes)
        return compute_residual_gains(node, left_weight, left_residual)
    left_weight = left_residual = broadcast_scalar(0.0)
    for i in range(node.size):
        left_weight = left_weight + select_le(keys[i], thresholds, rows.weights[i], 0.0)
        left_residual = left_residual + select_le(keys[i], thresholds, rows.residuals[i], 0.0)
    return compute_residual_gains(node, left_weight, left_residual)


@device_function(inline=True, allocates=False)
def _score_by_classes(
    node: NodeStats, rows: NodeBuffers, keys: np.ndarray, thresholds: Vector, row_passes: range
) -> Vector:
    left_weight = left_terms = right_terms = broadcast_scalar(0.0)
    for run in range(node.class_count):
        start, end = rows.class_starts[run], rows.class_starts[run + 1]
        left_class_weight = _sum_left(keys, rows.weights, start, end, thresholds, row_passes)
        left_weight = left_weight + left_class_weight
        left_terms = left_terms + compute_class_term(node, left_class_weight)
        right_terms = right_terms + compute_class_term(node, rows.class_weights[run] - left_class_weight)
    return compute_class_gains(node, left_weight, left_terms, right_terms)


@device_function(inline=True, allocates=False)
def _apply_min_leaf_size(gains: Vector, keys: np.ndarray, thresholds: Vector, min_leaf_size: int) -> Vector:
    left_size = broadcast_scalar(0.0)
    for i in range(len(keys)):
        left_size = left_size + select_le(keys[i], thresholds, 1.0, 0.0)
    gains = select_le(left_size, len(keys) - min_leaf_size, gains, NO_GAIN)
    return select_le(float(min_leaf_size), left_size, gains, NO_GAIN)


@device_function(inline=True, allocates=False)
def search_directly(
    node: NodeStats, rows: NodeBuffers, keys: np.ndarray, low: int, high: int, min_leaf_size: int
) -> tuple[Vector, Vector]:
    """Return the elementwise best gains and thresholds among `range(low, high)` or `keys`, whichever is shorter."""
    best_gains, best_thresholds = broadcast_scalar(NO_GAIN), broadcast_scalar(NO_THRESHOLD)
    row_pass_cost = node.size // MAX_ROW_PASSES + REDUCTION_COST * node.class_count
    row_passes = range(low, high if (high - low) * row_pass_cost < node.size else low)
    for offset in range(0, min(high - low, node.size), VECTOR_WIDTH):
        if high - low <= node.size:
            thresholds = make_range_vector(low + offset)
        else:
            thresholds = select_le(make_range_vector(offset), node.size - 1, load_vector(keys, offset), high)
        if node.uses_residuals:
            gains = _score_by_residuals(node, rows, keys, thresholds, row_passes)
        else:
            gains = _score_by_classes(node, rows, keys, thresholds, row_passes)
        if min_leaf_size > 1:
            gains = _apply_min_leaf_size(gains, keys, thresholds, min_leaf_size)
        gains = select_le(high, thresholds, NO_GAIN, gains)
        best_gains, best_thresholds = update_best(gains, thresholds, best_gains, best_thresholds)
    return best_gains, best_thresholds
