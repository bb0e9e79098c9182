"""Random intersection trees (Shah & Meinshausen 2014), which find itemsets common to many leaves of one class."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fstrack.forest._itemsets import Itemset, allocate_bitsets, compute_path_bitsets, count_items, to_itemsets
from fstrack.forest._out_of_bag import get_leaf_class
from fstrack.forest._prediction import TreeArrays, find_leaves
from fstrack.utils.jit import kernel


class LabeledData(NamedTuple):
    """Rows with class indices. In regression, class 1 is `y > median` and class 0 is the rest."""

    X: np.ndarray
    class_indices: np.ndarray
    median: float  # NaN in classification


class IntersectionTreeParams(NamedTuple):
    n_trees: int
    depth: int
    n_children: int

    @property
    def max_draw_count(self) -> int:
        """The maximum number of leaves consumed: two per root, and one per other node."""
        return self.n_trees * (1 + sum(self.n_children**level for level in range(self.depth - 1)))


def find_common_itemsets(
    trees: TreeArrays,
    data: LabeledData,
    target_indices: Iterable[int],
    params: IntersectionTreeParams,
    rng: np.random.Generator,
) -> list[tuple[int, Itemset]]:
    """Return (class index, itemset) pairs for `target_indices`. Leaves are sampled by their row count of the class."""
    leaves = np.empty((len(trees.roots) - 1, len(data.X)), np.int64)
    _find_correct_leaves(trees, data, np.empty(len(data.X), np.uint32), leaves)
    records = []
    for target_index in target_indices:
        class_leaves = leaves[:, data.class_indices == target_index]
        correct_leaves = class_leaves[class_leaves >= 0]
        if len(correct_leaves):
            bitsets = _compute_leaf_bitsets(trees, rng.choice(correct_leaves, params.max_draw_count), data.X.shape[1])
            records += [(target_index, itemset) for itemset in _intersect_bitsets(bitsets, params)]
    return records


@kernel(allocates=False)
def _find_correct_leaves(trees: TreeArrays, data: LabeledData, active_rows: np.ndarray, leaves: np.ndarray) -> None:
    """Fill `leaves`, of shape (n_trees, n_samples), with each row's leaf, or -1 if the leaf misclassifies the row."""
    for tree_index in range(len(leaves)):
        for row in range(len(data.X)):
            active_rows[row] = row
        find_leaves(trees, trees.roots[tree_index], data.X, active_rows, leaves[tree_index])
        for row in range(len(data.X)):
            leaf = leaves[tree_index, row]
            prediction = get_leaf_class(trees, leaf) if np.isnan(data.median) else int(trees.values[leaf] > data.median)
            if prediction != data.class_indices[row]:
                leaves[tree_index, row] = -1


def _compute_leaf_bitsets(trees: TreeArrays, leaves: np.ndarray, n_features: int) -> np.ndarray:
    bitsets = allocate_bitsets(len(leaves), n_features)
    tree_indices = np.searchsorted(trees.roots, leaves, side="right") - 1
    for tree_index, root in enumerate(trees.roots[:-1]):
        indices = np.flatnonzero(tree_indices == tree_index)
        bitsets[indices] = compute_path_bitsets(trees, tree_index, n_features)[leaves[indices] - root]
    return bitsets


def _intersect_bitsets(bitsets: np.ndarray, params: IntersectionTreeParams) -> set[Itemset]:
    """Return the distinct itemsets recorded by intersection trees that consume `bitsets` in order, level by level."""
    nodes, offset = bitsets[: params.n_trees], params.n_trees
    records = []
    for depth in range(2, params.depth + 1):
        nodes = nodes & bitsets[offset : offset + len(nodes)]
        offset += len(nodes)
        sizes = count_items(nodes)
        records.append(nodes[sizes >= 2 if depth == params.depth else sizes == 2])
        nodes = nodes[sizes > 2].repeat(params.n_children, axis=0)
    return set(to_itemsets(np.unique(np.concatenate(records), axis=0)))
