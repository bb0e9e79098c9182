"""The inputs and scratch memory of the tree builder."""

from typing import NamedTuple

import numpy as np

from fstrack.forest._node import SQUARED_ERROR, NodeBuffers, allocate_node_buffers
from fstrack.forest._ranks import rank_columns
from fstrack.forest._simd import VECTOR_WIDTH
from fstrack.forest._sparse import NonzeroIndex, SparseBuffers, allocate_sparse_buffers, build_nonzero_index
from fstrack.forest._splitter import SplitterBuffers, allocate_splitter_buffers


class RankedData(NamedTuple):
    ranks: np.ndarray  # (n_features, n_samples)
    unique_values: np.ndarray  # the feature value of each rank
    targets: np.ndarray  # float64; class indices in classification
    row_order: np.ndarray  # row indices, sorted by class
    nonzeros: NonzeroIndex


class TreeParams(NamedTuple):
    criterion: int
    max_features: int
    max_depth: int
    min_split_size: int
    min_leaf_size: int
    min_leaf_weight_fraction: float
    has_random_thresholds: bool
    feature_sum_tree: np.ndarray  # feature sampling weights; empty for uniform sampling


class ScratchBuffers(NamedTuple):
    """The scratch arrays of one thread."""

    rng_state: np.ndarray
    row_weights: np.ndarray
    rows: np.ndarray
    right_rows: np.ndarray
    keys: np.ndarray
    features: np.ndarray  # the features drawn for the current node come first
    feature_sum_tree: np.ndarray
    constant_until: np.ndarray  # per feature, the end offset of the last node in which it was constant
    stack: np.ndarray  # pending nodes: index, start, end, depth
    node: NodeBuffers
    sparse: SparseBuffers
    splitter: SplitterBuffers


def build_ranked_data(X: np.ndarray, targets: np.ndarray, criterion: int) -> RankedData:
    row_order = (np.arange(len(X)) if criterion == SQUARED_ERROR else targets.argsort(kind="stable")).astype(np.uint32)
    ranks, unique_values = rank_columns(X)
    return RankedData(ranks, unique_values, targets, row_order, build_nonzero_index(ranks, row_order))


def allocate_scratch_buffers(data: RankedData, params: TreeParams) -> ScratchBuffers:
    n_features, n_samples = data.ranks.shape
    capacity = n_samples + 4 * VECTOR_WIDTH  # vector loads and stores extend past the last row
    rows, right_rows, keys = np.zeros((3, capacity), np.uint32)
    node_buffers = allocate_node_buffers(capacity)
    return ScratchBuffers(
        rng_state=np.empty(1, np.uint64),
        row_weights=np.empty(n_samples),
        rows=rows,
        right_rows=right_rows,
        keys=keys,
        features=np.empty(n_features, np.int64),
        feature_sum_tree=params.feature_sum_tree.copy(),
        constant_until=np.empty(n_features, np.int64),
        stack=np.empty((capacity, 4), np.int64),
        node=node_buffers,
        sparse=allocate_sparse_buffers(data.nonzeros, node_buffers),
        splitter=allocate_splitter_buffers(capacity),
    )
