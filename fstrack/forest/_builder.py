"""The depth-first tree builder. Each node is a contiguous range of one array of row indices."""

import numpy as np

from fstrack.forest._criterion import GAIN_TOLERANCE, NO_GAIN, NO_THRESHOLD
from fstrack.forest._node import (
    ENTROPY,
    SQUARED_ERROR,
    NodeBuffers,
    NodeStats,
    compute_classification_stats,
    compute_regression_stats,
)
from fstrack.forest._prediction import TreeArrays
from fstrack.forest._random import (
    Bagging,
    draw_next_item,
    draw_row_weights,
    draw_uniform,
    pop_weighted_item,
    set_item_weight,
)
from fstrack.forest._simd import (
    VECTOR_WIDTH,
    broadcast_scalar,
    gather_vector,
    load_vector,
    make_range_vector,
    reduce_max,
    reduce_min,
    select_le,
    store_vector,
)
from fstrack.forest._sparse import (
    assign_row_stamps,
    find_nonzero_rows,
    is_bit_set,
    is_sparse_feature,
    mark_nonzero_features,
    merge_zero_rows,
)
from fstrack.forest._splitter import find_best_threshold
from fstrack.forest._structures import RankedData, ScratchBuffers, TreeParams
from fstrack.utils.jit import device_function, kernel


@device_function(inline=True, allocates=False)
def _gather_keys(ranks: np.ndarray, rows: np.ndarray, keys: np.ndarray) -> tuple[np.int64, np.int64]:
    """Copy `ranks[rows]` to `keys`, padding the last vector with the first key. Return the minimum and maximum."""
    low = high = padding = broadcast_scalar(ranks[rows[0]])
    for start in range(0, len(rows), VECTOR_WIDTH):
        block = select_le(make_range_vector(start), len(rows) - 1, gather_vector(ranks, rows, start), padding)
        store_vector(keys, start, block)
        low, high = select_le(block, low, block, low), select_le(high, block, block, high)
    return np.int64(reduce_min(low)), np.int64(reduce_max(high))


@device_function(inline=True, allocates=False)
def _draw_feature(rng_state: np.ndarray, features: np.ndarray, sum_tree: np.ndarray, index: int) -> int:
    if len(sum_tree) == 0:
        return draw_next_item(rng_state, features, index)
    features[index] = pop_weighted_item(rng_state, sum_tree)
    return features[index]


@device_function(inline=True, allocates=False)
def _interpolate_values(lower: float, upper: float, fraction: float) -> float:
    """Return a value in [`lower`, `upper`), without overflow."""
    value = lower * (1 - fraction) + upper * fraction
    return value if lower <= value < upper else lower


@device_function(inline=True, allocates=False)
def _draw_threshold_key(rng_state: np.ndarray, unique_values: np.ndarray, keys: np.ndarray, low: int, high: int) -> int:
    """Draw a value uniformly between those of the keys `low` and `high`, and return a key that splits `keys` there."""
    value = _interpolate_values(unique_values[low], unique_values[high], draw_uniform(rng_state))
    if len(keys) <= VECTOR_WIDTH:  # independent loads, unlike those of a binary search
        for i in range(len(keys)):
            low = max(low, np.int64(keys[i]) * (unique_values[keys[i]] <= value))
        return low
    while high - low > 1:
        middle = (low + high) >> 1
        is_below = unique_values[middle] <= value
        low, high = middle if is_below else low, high if is_below else middle
    return low


@device_function(inline=True, allocates=False)
def _binarize_keys(keys: np.ndarray, threshold: int) -> np.int64:
    """Replace `keys` by 0 or 1, so that one split is left to evaluate. Return the size of the right child."""
    right_size = np.uint32(0)
    for i in range(len(keys)):
        keys[i] = is_right = np.uint32(keys[i] > np.uint32(threshold))
        right_size = np.uint32(right_size + is_right)
    return np.int64(right_size)


@device_function(inline=True, allocates=False)
def _find_best_split(
    data: RankedData, params: TreeParams, scratch: ScratchBuffers, node: NodeStats, rows: np.ndarray, end: int
) -> tuple[float, int, int]:
    """Return the gain, feature and threshold of the best split on random features. The feature is -1 if none exists."""
    is_weighted, n_features = len(params.feature_sum_tree) > 0, len(scratch.features)
    gain, best_feature, best_threshold = NO_GAIN, -1, NO_THRESHOLD
    sparse, draw_count = scratch.sparse, 0
    has_bitset = mark_nonzero_features(data.nonzeros, rows, sparse.nonzero_features)
    can_merge = len(sparse.nonzero_features) > 0 and params.min_leaf_size == 1  # merging loses the row counts
    first_stamp = assign_row_stamps(rows, sparse) if can_merge else 0
    # Uniform sampling exceeds `max_features` until a non-constant feature is drawn. A gain of 1 is the maximum.
    max_draws = params.max_features if is_weighted else n_features
    while draw_count < max_draws and gain < 1.0 - GAIN_TOLERANCE:
        feature = _draw_feature(scratch.rng_state, scratch.features, scratch.feature_sum_tree, draw_count)
        draw_count += 1
        # Nodes are visited left to right, so `end <= constant_until` identifies descendants of the constant node.
        if end <= scratch.constant_until[feature] or (has_bitset and not is_bit_set(sparse.nonzero_features, feature)):
            continue
        ranks, stats, buffers = data.ranks[feature], node, scratch.node
        if can_merge and is_sparse_feature(data.nonzeros, feature):
            nonzero_count = find_nonzero_rows(data.nonzeros, feature, rows, first_stamp, sparse)
            stats, low, high = merge_zero_rows(node, buffers, ranks, rows, nonzero_count, sparse, scratch.keys)
            buffers = sparse.merged
        else:
            low, high = _gather_keys(ranks, rows, scratch.keys)
        if low == high:
            scratch.constant_until[feature] = end
            continue
        max_draws, keys = params.max_features, scratch.keys[: stats.size]
        random_key, min_leaf_size = 0, params.min_leaf_size
        if params.has_random_thresholds:
            random_key = _draw_threshold_key(scratch.rng_state, data.unique_values[feature], keys, low, high)
            right_size = _binarize_keys(keys, random_key)
            if min(right_size, stats.size - right_size) < min_leaf_size:
                continue
            low, high, min_leaf_size = np.int64(0), np.int64(1), 1
        gain, threshold = find_best_threshold(stats, buffers, keys, low, high, min_leaf_size, scratch.splitter, gain)
        if threshold != NO_THRESHOLD:
            best_feature, best_threshold = feature, threshold + random_key
    if is_weighted:
        for feature in scratch.features[:draw_count]:
            weight = params.feature_sum_tree[len(params.feature_sum_tree) // 2 + feature]
            set_item_weight(scratch.feature_sum_tree, feature, weight)
    return gain, best_feature, best_threshold


@device_function(inline=True, allocates=False)
def _find_adjacent_keys(keys: np.ndarray, threshold: int) -> tuple[int, int]:
    """Return the maximum key that is at most `threshold` and the minimum key that exceeds it."""
    lower, upper = broadcast_scalar(0), broadcast_scalar(NO_THRESHOLD)
    for start in range(0, len(keys), VECTOR_WIDTH):
        block = load_vector(keys, start)
        lower = select_le(block, threshold, select_le(lower, block, block, lower), lower)
        upper = select_le(block, threshold, upper, select_le(block, upper, block, upper))
    return reduce_max(lower), reduce_min(upper)


@device_function(inline=True, allocates=False)
def _partition_rows(keys: np.ndarray, threshold: int, rows: np.ndarray, right_rows: np.ndarray) -> np.int64:
    """Stably partition `rows` by `key <= threshold`, and return the size of the left part."""
    left_size = np.uint64(0)
    for i in range(len(rows)):
        # Writing to both outputs avoids an unpredictable branch.
        rows[left_size] = right_rows[np.uint64(i) - left_size] = rows[i]
        left_size += np.uint64(keys[i] <= threshold)
    destination = rows[left_size:]
    for i in range(len(destination)):
        destination[i] = right_rows[i]
    return np.int64(left_size)


@device_function(inline=True, allocates=False)
def _write_node(
    trees: TreeArrays, gains: np.ndarray, index: int, column: int, value: float, link: int, gain: float
) -> None:
    trees.columns[index], trees.values[index], trees.links[index], gains[index] = column, value, link, gain


@device_function(inline=True, allocates=False)
def _initialize_tree(row_order: np.ndarray, bagging: Bagging, tree_index: int, scratch: ScratchBuffers) -> int:
    """Reset `scratch`, draw the sample of tree `tree_index`, and return its number of distinct rows."""
    draw_row_weights(bagging, tree_index, scratch.rng_state, scratch.row_weights)
    for feature in range(len(scratch.features)):
        scratch.features[feature], scratch.constant_until[feature] = feature, 0
    size = 0
    for row in row_order:
        scratch.rows[size] = row
        size += scratch.row_weights[row] > 0.0
    return size


@device_function(inline=True, allocates=False)
def _push_node(stack: np.ndarray, size: int, index: int, start: int, end: int, depth: int) -> int:
    stack[size, 0], stack[size, 1], stack[size, 2], stack[size, 3] = index, start, end, depth
    return size + 1


@device_function(inline=True, allocates=False)
def _write_class_leaf(
    targets: np.ndarray,
    buffers: NodeBuffers,
    node: NodeStats,
    rows: np.ndarray,
    trees: TreeArrays,
    gains: np.ndarray,
    index: int,
    node_count: int,
) -> int:
    """Write a leaf as a linked list with one entry per class, starting at `index`. Return the new `node_count`."""
    for run in range(node.class_count):
        label, is_last = int(targets[rows[buffers.class_starts[run]]]), run == node.class_count - 1
        link = 0 if is_last else index - node_count
        _write_node(trees, gains, index, label, buffers.class_weights[run] / node.weight, link, 0.0)
        index = node_count
        node_count += not is_last
    return node_count


@kernel(allocates=False)
def grow_trees(
    data: RankedData,
    params: TreeParams,
    bagging: Bagging,
    first_tree_index: int,
    scratch: ScratchBuffers,
    trees: TreeArrays,
    gains: np.ndarray,
) -> None:
    """Fill `trees` and `gains`, the impurity decrease per node. Both need capacity for 2 nodes per row and tree."""
    min_weight, uses_entropy = params.min_leaf_weight_fraction * bagging.total_weight, params.criterion == ENTROPY
    targets, row_weights, stack = data.targets, scratch.row_weights, scratch.stack
    node_count = trees.roots[0] = 0
    for offset in range(len(trees.roots) - 1):
        root_size = _initialize_tree(data.row_order, bagging, first_tree_index + offset, scratch)
        stack_size = _push_node(stack, 0, node_count, 0, root_size, 0)
        node_count += 1
        while stack_size:
            stack_size -= 1
            entry = stack[stack_size]
            index, start, end, depth = entry[0], entry[1], entry[2], entry[3]
            rows = scratch.rows[start:end]
            if params.criterion == SQUARED_ERROR:
                node = compute_regression_stats(rows, targets, row_weights, min_weight, scratch.node)
            else:
                node = compute_classification_stats(rows, targets, row_weights, min_weight, scratch.node, uses_entropy)
            gain, feature, threshold = NO_GAIN, -1, NO_THRESHOLD
            is_large_enough = node.size >= params.min_split_size and node.weight >= 2 * min_weight
            if node.impurity > 0.0 and is_large_enough and depth < params.max_depth:
                gain, feature, threshold = _find_best_split(data, params, scratch, node, rows, end)
            if feature >= 0:
                keys = scratch.keys[: node.size]
                _gather_keys(data.ranks[feature], rows, keys)
                middle = start + _partition_rows(keys, threshold, rows, scratch.right_rows)
                lower, upper = _find_adjacent_keys(keys, threshold)
                # Given the partition, a random threshold is uniform between the adjacent values.
                fraction = draw_uniform(scratch.rng_state) if params.has_random_thresholds else 0.5
                value = _interpolate_values(
                    data.unique_values[feature, lower], data.unique_values[feature, upper], fraction
                )
                _write_node(trees, gains, index, feature, value, node_count - index, gain * node.impurity)
                stack_size = _push_node(stack, stack_size, node_count + 1, middle, end, depth + 1)
                stack_size = _push_node(stack, stack_size, node_count, start, middle, depth + 1)
                node_count += 2
            elif params.criterion == SQUARED_ERROR:
                _write_node(trees, gains, index, 0, node.mean, 0, 0.0)
            else:
                node_count = _write_class_leaf(targets, scratch.node, node, rows, trees, gains, index, node_count)
        trees.roots[offset + 1] = node_count


@kernel(allocates=False)
def accumulate_gains(trees: TreeArrays, gains: np.ndarray, totals: np.ndarray) -> None:
    """Add `gains` to the per-feature `totals` in node order, so that rounding does not depend on the batch size."""
    for node in range(len(trees.links)):
        is_split = trees.links[node] > 0
        totals[trees.columns[node] * is_split] += gains[node]
