"""Scoring and filtering of signed interactions (Basu, Kumbier, Brown & Yu 2018; Kumbier et al. 2018)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fstrack.forest._intersection_trees import LabeledData
from fstrack.forest._itemsets import Itemset, compute_path_bitsets, contains_itemset
from fstrack.forest._out_of_bag import allocate_oob_buffers, find_oob_leaves
from fstrack.forest._prediction import TreeArrays
from fstrack.forest._random import Bagging


class ScoredInteraction(NamedTuple):
    target_index: int
    itemset: Itemset
    stability: float
    prevalence: float
    contrast: float
    precision: float
    precision_gain: float  # over the most precise subset with one item fewer


class _OutOfBagLeaves(NamedTuple):
    """The leaves of one tree that contain out-of-bag (OOB) rows."""

    root: int
    bitsets: np.ndarray
    counts: np.ndarray  # (n_leaves, 2): OOB rows outside and inside the target class
    example_rows: np.ndarray  # one row of each leaf


@dataclass
class _Matches:
    """The OOB (tree, row) pairs whose leaf contains an itemset."""

    counts: np.ndarray = field(default_factory=lambda: np.zeros(2, np.int64))
    # Per tree: the matching leaf with the highest count of target rows, as (root, example row), and the tree's count.
    paths: list[tuple[int, int]] = field(default_factory=list)
    path_weights: list[int] = field(default_factory=list)


def score_interactions(
    trees: TreeArrays, bagging: Bagging, data: LabeledData, target_index: int, stabilities: dict[Itemset, float]
) -> Iterator[ScoredInteraction]:
    """Score each itemset in `stabilities` as a predictor of class `target_index`, on the OOB rows of `trees`."""
    is_target = data.class_indices == target_index
    matches_by_itemset = {itemset: _Matches() for itemset in stabilities}
    total_counts = np.zeros(2, np.int64)
    for leaves in _iterate_oob_leaves(trees, bagging, data.X, is_target):
        total_counts += leaves.counts.sum(axis=0)
        for itemset, matches in matches_by_itemset.items():
            indices = np.flatnonzero(contains_itemset(leaves.bitsets, itemset))
            counts = leaves.counts[indices]
            tree_counts = counts.sum(axis=0)
            matches.counts += tree_counts
            if tree_counts[1]:
                matches.paths.append((leaves.root, leaves.example_rows[indices[counts[:, 1].argmax()]]))
                matches.path_weights.append(tree_counts[1])
    for itemset, matches in matches_by_itemset.items():
        other_prevalence, prevalence = matches.counts / np.maximum(total_counts, 1)
        precision = matches.counts[1] / max(matches.counts.sum(), 1)
        gain = 0.0
        if matches.paths:
            thresholds = _estimate_thresholds(trees, data.X, itemset, matches)
            rule_precision, subset_precision = _compute_rule_precisions(data.X, is_target, itemset, thresholds)
            # Matching leaves may owe their precision to other items on their paths, so the rule must attain it too.
            gain = min(precision, rule_precision) - subset_precision
        contrast = prevalence - other_prevalence
        yield ScoredInteraction(target_index, itemset, stabilities[itemset], prevalence, contrast, precision, gain)


def _iterate_oob_leaves(
    trees: TreeArrays, bagging: Bagging, X: np.ndarray, is_target: np.ndarray
) -> Iterator[_OutOfBagLeaves]:
    buffers = allocate_oob_buffers(len(X))
    for tree_index, root in enumerate(trees.roots[:-1]):
        rows = buffers.rows[: find_oob_leaves(trees, tree_index, bagging, X, buffers)]
        bitsets, leaves = compute_path_bitsets(trees, tree_index, X.shape[1]), buffers.leaves[rows] - root
        counts = np.bincount(2 * leaves + is_target[rows], minlength=2 * len(bitsets)).reshape(-1, 2)
        example_rows = np.zeros(len(bitsets), np.int64)
        example_rows[leaves] = rows
        has_rows = counts.any(axis=1)
        yield _OutOfBagLeaves(root, bitsets[has_rows], counts[has_rows], example_rows[has_rows])


def _estimate_thresholds(trees: TreeArrays, X: np.ndarray, itemset: Itemset, matches: _Matches) -> np.ndarray:
    """Return, for each item, the weighted median of the first threshold on its feature along `matches.paths`."""
    features = np.array(itemset) // 2
    nodes, rows = np.array(matches.paths).T
    thresholds = np.full((len(nodes), len(features)), np.nan)
    while (is_missing := np.isnan(thresholds)).any():
        columns, values = trees.columns[nodes], trees.values[nodes]
        is_active = is_missing.any(axis=1)
        thresholds = np.where(is_missing & (columns[:, None] == features), values[:, None], thresholds)
        is_right = X[rows, columns * is_active] > values  # in a leaf, `columns` is not a feature index
        nodes = nodes + is_active * (trees.links[nodes] + is_right)
    return np.quantile(thresholds, 0.5, axis=0, weights=np.array(matches.path_weights), method="inverted_cdf")


def _compute_rule_precisions(
    X: np.ndarray, is_target: np.ndarray, itemset: Itemset, thresholds: np.ndarray
) -> tuple[float, float]:
    """Return the precision of the rows that meet all conditions, and the maximum precision with one condition dropped.

    Subsets are scored on rows because leaves cannot separate them from the itemset: if all trees split in the same
    order, the leaves that contain a subset with the last item are exactly those that contain the itemset.
    """
    features, signs = np.divmod(itemset, 2)
    is_violated = (X[:, features] > thresholds) != signs
    violation_counts = is_violated.sum(axis=1)
    masks = [violation_counts == 0, *(violation_counts == column for column in is_violated.T)]
    precisions = [is_target[mask].mean() if mask.any() else 0.0 for mask in masks]
    return float(precisions[0]), float(max(precisions[1:]))
