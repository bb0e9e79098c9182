"""Node statistics that do not depend on a feature: weight, classes, residuals and impurity."""

from typing import NamedTuple

import numpy as np

from fstrack.utils.jit import device_function

SQUARED_ERROR, GINI, ENTROPY = range(3)


class NodeBuffers(NamedTuple):
    """Per-row and per-class values of the current node, in the order of its rows."""

    weights: np.ndarray
    residuals: np.ndarray  # weight * (target - node mean)
    class_starts: np.ndarray  # rows are sorted by class, so each class in the node is one contiguous run
    class_weights: np.ndarray


def allocate_node_buffers(capacity: int) -> NodeBuffers:
    weights, residuals, class_weights = np.empty((3, capacity))
    return NodeBuffers(weights, residuals, np.empty(capacity, np.int64), class_weights)


class NodeStats(NamedTuple):
    size: int
    weight: float
    mean: float
    impurity: float  # multiplied by `weight`; 0 for a pure node
    class_count: int  # classes present in the node; 1 in regression
    uses_residuals: bool  # splits are scored from one sum of residuals instead of one sum per class
    uses_entropy: bool
    min_child_weight: float


@device_function(inline=True, allocates=False)
def compute_regression_stats(
    rows: np.ndarray, targets: np.ndarray, row_weights: np.ndarray, min_child_weight: float, buffers: NodeBuffers
) -> NodeStats:
    # Subtracting the first target avoids cancellation under a large offset, and gives a pure node an impurity of 0.
    origin, weight, total = targets[rows[0]], 0.0, 0.0
    for i in range(len(rows)):
        buffers.weights[i] = row_weights[rows[i]]
        buffers.residuals[i] = targets[rows[i]] - origin
        weight += buffers.weights[i]
        total += buffers.weights[i] * buffers.residuals[i]
    offset, impurity = total / weight, 0.0
    for i in range(len(rows)):
        deviation = buffers.residuals[i] - offset
        buffers.residuals[i] = buffers.weights[i] * deviation
        impurity += buffers.residuals[i] * deviation
    return NodeStats(len(rows), weight, origin + offset, impurity, 1, True, False, min_child_weight)


@device_function(inline=True, allocates=False)
def _find_class_runs(
    rows: np.ndarray, targets: np.ndarray, row_weights: np.ndarray, buffers: NodeBuffers
) -> tuple[int, float]:
    """Fill the weights and class runs in `buffers`. Return the number of runs and the total weight."""
    run, weight, class_weight, label = 0, 0.0, 0.0, targets[rows[0]]
    buffers.class_starts[0] = 0
    for i in range(len(rows)):
        row = rows[i]
        if targets[row] != label:
            buffers.class_weights[run], buffers.class_starts[run + 1] = class_weight, i
            run, weight, class_weight, label = run + 1, weight + class_weight, 0.0, targets[row]
        buffers.weights[i] = row_weight = row_weights[row]
        class_weight += row_weight
    buffers.class_weights[run], buffers.class_starts[run + 1] = class_weight, len(rows)
    return run + 1, weight + class_weight


@device_function(inline=True, allocates=False)
def compute_classification_stats(
    rows: np.ndarray,
    targets: np.ndarray,
    row_weights: np.ndarray,
    min_child_weight: float,
    buffers: NodeBuffers,
    uses_entropy: bool,
) -> NodeStats:
    class_count, weight = _find_class_runs(rows, targets, row_weights, buffers)
    impurity = 0.0
    for run in range(class_count):
        proportion = buffers.class_weights[run] / weight
        impurity += buffers.class_weights[run] * (-np.log2(proportion) if uses_entropy else 1.0 - proportion)
    uses_residuals = class_count == 2 and not uses_entropy
    if uses_residuals:
        # The Gini impurity of two classes equals the variance of a target with the values sqrt(2) and 0.
        first_residual = np.sqrt(2.0) * buffers.class_weights[1] / weight
        second_residual = -np.sqrt(2.0) * buffers.class_weights[0] / weight
        boundary = buffers.class_starts[1]
        for i in range(len(rows)):
            buffers.residuals[i] = buffers.weights[i] * (first_residual if i < boundary else second_residual)
    return NodeStats(len(rows), weight, 0.0, impurity, class_count, uses_residuals, uses_entropy, min_child_weight)
