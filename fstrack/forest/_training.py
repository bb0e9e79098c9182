"""Growing a forest in batches of trees."""

from typing import NamedTuple

import numpy as np

from fstrack.forest._builder import accumulate_gains, grow_trees
from fstrack.forest._parallel import map_in_threads, split_range
from fstrack.forest._prediction import TreeArrays
from fstrack.forest._random import Bagging
from fstrack.forest._structures import RankedData, TreeParams, allocate_scratch_buffers

# Rows times trees per call of `grow_trees`. This bounds the memory reserved for nodes and the latency of Ctrl-C.
BATCH_SIZE = 1_000_000
BATCHES_PER_THREAD = 4


class FittedForest(NamedTuple):
    trees: TreeArrays
    importances: np.ndarray  # the impurity decrease per feature, averaged over trees


def grow_forest(data: RankedData, params: TreeParams, bagging: Bagging, n_trees: int, n_threads: int) -> FittedForest:
    n_features, n_samples = data.ranks.shape
    n_batches = max(1 + n_samples * n_trees // BATCH_SIZE, 1 if n_threads == 1 else BATCHES_PER_THREAD * n_threads)
    batches, totals = [], np.zeros(n_features)
    for trees, gains in map_in_threads(
        lambda batch: _grow_batch(data, params, bagging, batch), split_range(n_trees, n_batches), n_threads
    ):
        accumulate_gains(trees, gains, totals)
        batches.append(trees)
    return FittedForest(_concatenate_trees(batches).to_readonly(), totals / n_trees)


def _grow_batch(data: RankedData, params: TreeParams, bagging: Bagging, batch: slice) -> tuple[TreeArrays, np.ndarray]:
    n_trees = batch.stop - batch.start
    capacity = 2 * len(data.targets) * n_trees
    trees = TreeArrays(
        np.empty(n_trees + 1, np.int64), np.empty(capacity, np.int32), np.empty(capacity), np.empty(capacity, np.int32)
    )
    gains = np.empty(capacity)
    grow_trees(data, params, bagging, batch.start, allocate_scratch_buffers(data, params), trees, gains)
    for node_array in *trees[1:], gains:
        node_array.resize(trees.roots[-1], refcheck=False)
    return trees, gains


def _concatenate_trees(batches: list[TreeArrays]) -> TreeArrays:
    if len(batches) == 1:
        return batches[0]
    roots, *node_arrays = zip(*batches, strict=True)
    tree_sizes = np.concatenate([[0], *map(np.diff, roots)])
    return TreeArrays(tree_sizes.cumsum(), *map(np.concatenate, node_arrays))
