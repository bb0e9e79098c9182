"""The array representation of a forest, and tree traversal."""

from typing import NamedTuple

import numpy as np

from fstrack.forest._parallel import map_in_threads, split_range
from fstrack.utils.jit import device_function, kernel, to_readonly

# The number of rows that traverse a tree together. A block fits in the CPU cache.
BLOCK_SIZE = 1024


class TreeArrays(NamedTuple):
    """The concatenated nodes of all trees.

    A node with `link > 0` is a split: rows with `X[column] <= value` go to `node + link`, others to `node + link + 1`.
    Any other node is a leaf entry, which adds `value` to output `column`. If `link < 0`, the next entry of the same
    leaf is `node - link`.
    """

    roots: np.ndarray  # int64: the first node of each tree, then the total node count
    columns: np.ndarray  # int32
    values: np.ndarray  # float64
    links: np.ndarray  # int32

    def to_readonly(self) -> TreeArrays:
        return TreeArrays(*map(to_readonly, self))


@device_function(inline=True, allocates=False)
def get_child(trees: TreeArrays, node: int, value: float) -> int:
    return node + trees.links[np.uint64(node)] + (value > trees.values[np.uint64(node)])


@device_function(inline=True, allocates=False)
def find_leaves(trees: TreeArrays, root: int, X: np.ndarray, active_rows: np.ndarray, leaves: np.ndarray) -> None:
    """Set `leaves[row]` for each row in `active_rows`, which is overwritten.

    All rows advance one level per pass, without branches, so that the CPU overlaps their memory accesses.
    """
    for row in active_rows:
        leaves[row] = root
    active_count = len(active_rows) if trees.links[root] > 0 else 0
    while active_count:
        next_count = 0
        for i in range(active_count):
            row = active_rows[i]
            node = leaves[row]
            node = leaves[row] = get_child(trees, node, X[row, np.uint32(trees.columns[np.uint64(node)])])
            active_rows[np.uint64(next_count)] = row
            next_count += trees.links[np.uint64(node)] > 0
        active_count = next_count


@device_function(inline=True, allocates=False)
def add_leaf_values(trees: TreeArrays, entry: int, outputs: np.ndarray) -> None:
    outputs[trees.columns[entry]] += trees.values[entry]
    while trees.links[entry]:
        entry -= trees.links[entry]
        outputs[trees.columns[entry]] += trees.values[entry]


@kernel(allocates=False)
def _average_leaf_values(
    trees: TreeArrays, X: np.ndarray, outputs: np.ndarray, active_rows: np.ndarray, leaves: np.ndarray
) -> None:
    for root in trees.roots[:-1]:
        for start in range(0, len(X), BLOCK_SIZE):
            block = X[start : start + BLOCK_SIZE]
            for row in range(len(block)):
                active_rows[row] = row
            find_leaves(trees, root, block, active_rows[: len(block)], leaves)
            for row in range(len(block)):
                add_leaf_values(trees, leaves[row], outputs[start + row])
    for row in range(len(outputs)):
        for column in range(outputs.shape[1]):
            outputs[row, column] /= len(trees.roots) - 1


def predict_outputs(trees: TreeArrays, X: np.ndarray, n_outputs: int, n_threads: int) -> np.ndarray:
    """Return the leaf values of `X`, averaged over `trees`, with shape (n_samples, `n_outputs`)."""
    X, outputs = to_readonly(X), np.zeros((len(X), n_outputs))

    def predict_batch(rows: slice) -> None:
        active_rows, leaves = np.empty(BLOCK_SIZE, np.uint32), np.empty(BLOCK_SIZE, np.int64)
        _average_leaf_values(trees, X[rows], outputs[rows], active_rows, leaves)

    list(map_in_threads(predict_batch, split_range(len(X), n_threads), n_threads))
    return outputs
