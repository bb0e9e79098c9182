"""Signed itemsets as bitsets. Item 2j is `X[j] <= threshold`, and item 2j + 1 is `X[j] > threshold`."""

import numpy as np

from fstrack.forest._prediction import TreeArrays
from fstrack.utils.jit import kernel

WORD_SIZE = 64

Itemset = tuple[int, ...]


def allocate_bitsets(count: int, n_features: int) -> np.ndarray:
    return np.zeros((count, 1 + 2 * n_features // WORD_SIZE), np.uint64)


def count_items(bitsets: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bitsets).sum(axis=1)


def to_itemsets(bitsets: np.ndarray) -> list[Itemset]:
    bits = np.unpackbits(bitsets.astype("<u8").view(np.uint8), axis=1, bitorder="little")
    return [tuple(np.flatnonzero(row).tolist()) for row in bits]


def contains_itemset(bitsets: np.ndarray, itemset: Itemset) -> np.ndarray:
    """Return a boolean mask of the `bitsets` that are supersets of `itemset`."""
    is_superset = np.ones(len(bitsets), bool)
    for item in itemset:
        is_superset &= bitsets[:, item // WORD_SIZE] & np.uint64(1 << item % WORD_SIZE) != 0
    return is_superset


def compute_path_bitsets(trees: TreeArrays, tree_index: int, n_features: int) -> np.ndarray:
    """Return the items on the path to each node of tree `tree_index`. Only the first split on a feature counts."""
    root, end = trees.roots[tree_index : tree_index + 2]
    bitsets = allocate_bitsets(end - root, n_features)
    _propagate_items(trees.columns[root:end], trees.links[root:end], bitsets)
    return bitsets


@kernel(allocates=False)
def _propagate_items(columns: np.ndarray, links: np.ndarray, bitsets: np.ndarray) -> None:
    for node in range(len(links)):  # a parent precedes its children
        if links[node] > 0:
            word, bit = divmod(2 * columns[node], WORD_SIZE)
            is_first_split = bitsets[node, word] >> np.uint64(bit) & np.uint64(0b11) == 0
            for side in range(2):
                child = node + links[node] + side
                for i in range(bitsets.shape[1]):
                    bitsets[child, i] = bitsets[node, i]
                bitsets[child, word] |= np.uint64(is_first_split) << np.uint64(bit + side)
