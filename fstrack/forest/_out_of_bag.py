"""Out-of-bag (OOB) predictions and permutation importance."""

from typing import NamedTuple

import numpy as np

from fstrack.forest._parallel import map_in_threads, split_range
from fstrack.forest._prediction import TreeArrays, add_leaf_values, find_leaves, get_child
from fstrack.forest._random import Bagging, draw_integer, draw_next_item, draw_row_weights
from fstrack.utils.jit import device_function, kernel


class OutOfBagBuffers(NamedTuple):
    """Scratch arrays for the OOB rows of one tree."""

    rng_state: np.ndarray
    row_weights: np.ndarray
    rows: np.ndarray
    active_rows: np.ndarray
    leaves: np.ndarray  # indexed by row


def allocate_oob_buffers(n_samples: int) -> OutOfBagBuffers:
    rows, active_rows = np.empty((2, n_samples), np.uint32)
    return OutOfBagBuffers(
        np.empty(1, np.uint64), np.empty(n_samples), rows, active_rows, np.empty(n_samples, np.int64)
    )


@kernel(allocates=False)
def find_oob_leaves(
    trees: TreeArrays, tree_index: int, bagging: Bagging, X: np.ndarray, buffers: OutOfBagBuffers
) -> int:
    """Fill `buffers.rows` and `buffers.leaves` for the OOB rows of tree `tree_index`, and return their count."""
    draw_row_weights(bagging, tree_index, buffers.rng_state, buffers.row_weights)
    count = 0
    for row in range(len(X)):
        buffers.rows[count] = buffers.active_rows[count] = row
        count += buffers.row_weights[row] == 0.0
    find_leaves(trees, trees.roots[tree_index], X, buffers.active_rows[:count], buffers.leaves)
    return count


@kernel(allocates=False)
def _sum_oob_outputs(
    trees: TreeArrays, bagging: Bagging, X: np.ndarray, buffers: OutOfBagBuffers, sums: np.ndarray, counts: np.ndarray
) -> None:
    for tree_index in range(len(trees.roots) - 1):
        for row in buffers.rows[: find_oob_leaves(trees, np.int64(tree_index), bagging, X, buffers)]:
            add_leaf_values(trees, buffers.leaves[row], sums[row])
            counts[row, 0] += 1.0


def predict_oob_outputs(trees: TreeArrays, bagging: Bagging, X: np.ndarray, n_outputs: int) -> np.ndarray:
    """Return the mean output of each row over the trees for which it is OOB, or NaN if there are none."""
    sums, counts = np.zeros((len(X), n_outputs)), np.zeros((len(X), 1))
    _sum_oob_outputs(trees, bagging, X, allocate_oob_buffers(len(X)), sums, counts)
    return sums / np.where(counts > 0, counts, np.nan)


@device_function(inline=True, allocates=False)
def get_leaf_class(trees: TreeArrays, entry: int) -> int:
    """Return the most probable class of the leaf that starts at `entry`; the lowest class index on a tie."""
    best_entry = entry
    while trees.links[entry]:
        entry -= trees.links[entry]
        if trees.values[entry] > trees.values[best_entry]:
            best_entry = entry
    return trees.columns[best_entry]


@device_function(inline=True, allocates=False)
def _compute_loss(trees: TreeArrays, leaf: int, target: float, is_classifier: bool) -> float:
    return 1.0 * (get_leaf_class(trees, leaf) != target) if is_classifier else (trees.values[leaf] - target) ** 2


@device_function(inline=True, allocates=False)
def _find_permuted_leaf(trees: TreeArrays, node: int, sample: np.ndarray, feature: int, replacement: float) -> int:
    """Return the leaf below `node` that `sample` reaches if `sample[feature]` is `replacement`."""
    while trees.links[node] > 0:
        column = trees.columns[node]
        node = get_child(trees, node, replacement if column == feature else sample[column])
    return node


@kernel(allocates=False)
def _compute_loss_increases(
    trees: TreeArrays,
    first_tree_index: int,
    bagging: Bagging,
    X: np.ndarray,
    targets: np.ndarray,
    is_classifier: bool,
    buffers: OutOfBagBuffers,
    feature_buffers: np.ndarray,
    increases: np.ndarray,
) -> None:
    """Fill `increases`, of shape (n_trees, n_features), with the increase in mean OOB loss when a feature is permuted.

    Only the features on the decision path of a row can change its leaf, so the cost per row is independent of
    n_features. The permutation of each feature is a random rotation of one permutation per tree.
    """
    rotations, last_rerouted_row = feature_buffers[0], feature_buffers[1]
    for offset in range(len(increases)):
        tree_index = first_tree_index + offset
        count = find_oob_leaves(trees, tree_index, bagging, X, buffers)
        permutation = buffers.active_rows[:count]
        for i in range(count):
            permutation[i] = buffers.rows[i]
        for i in range(count):
            draw_next_item(buffers.rng_state, permutation, i)
        for feature in range(X.shape[1]):
            rotations[feature], last_rerouted_row[feature] = draw_integer(buffers.rng_state, count), -1
        for i in range(count):
            row, node = buffers.rows[i], trees.roots[tree_index]
            loss = _compute_loss(trees, buffers.leaves[row], targets[row], is_classifier)
            while trees.links[node] > 0:
                feature = trees.columns[node]
                replacement = X[permutation[i - rotations[feature]], feature]
                node, permuted_node = get_child(trees, node, X[row, feature]), get_child(trees, node, replacement)
                if permuted_node != node and last_rerouted_row[feature] != row:
                    last_rerouted_row[feature] = row
                    leaf = _find_permuted_leaf(trees, permuted_node, X[row], feature, replacement)
                    permuted_loss = _compute_loss(trees, leaf, targets[row], is_classifier)
                    increases[offset, feature] += (permuted_loss - loss) / count


def compute_permutation_importances(
    trees: TreeArrays, bagging: Bagging, X: np.ndarray, targets: np.ndarray, is_classifier: bool, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean increase in error rate or MSE per feature, unscaled and divided by its standard error."""
    increases = np.zeros((len(trees.roots) - 1, X.shape[1]))

    def compute_batch(batch: slice) -> None:
        buffers, feature_buffers = allocate_oob_buffers(len(X)), np.empty((2, X.shape[1]), np.int64)
        _compute_loss_increases(
            trees, batch.start, bagging, X, targets, is_classifier, buffers, feature_buffers, increases[batch]
        )

    list(map_in_threads(compute_batch, split_range(len(increases), n_threads), n_threads))
    mean = increases.mean(axis=0)
    # The variance of squared errors has the fourth power of the target's scale. Normalize it to avoid overflow.
    _, exponents = np.frexp(np.maximum(increases.max(axis=0), -increases.min(axis=0)))
    np.ldexp(increases, -exponents, out=increases)
    standard_error = np.ldexp(increases.std(axis=0), exponents) / np.sqrt(len(increases))
    return mean, mean / np.where(standard_error > 0, standard_error, 1.0)
