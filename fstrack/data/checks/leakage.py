"""Find the columns that nearly determine the target, or that are a copy of it with a few errors.

With the rows sorted by such a column, adjacent rows have nearly the same target. That holds for numbers and text, for
classification and regression, and for a column whose missing values reveal the target.
"""

from math import lgamma, log
from typing import Any

import numpy as np
from scipy.sparse import issparse

# Disagreements and errors are fractions of what an uninformative column has.
MAX_DISAGREEMENT = 0.02
MAX_COPY_DISAGREEMENT = 0.2
MAX_COPY_ERROR, MAX_COPY_ERROR_BOUND = 0.14, 0.22
MAX_TABULATED_CLASSES = 20
MIN_ROWS, MAX_ROWS, MAX_CELLS = 200, 2_000, 1_000_000
FALSE_POSITIVE_RATE = 0.001


def find_leaking_columns(X: Any, y: np.ndarray, is_classification: bool) -> list[int]:
    """Return the indices of the columns of `X` that are suspected of target leakage."""
    size = MAX_ROWS if issparse(X) else int(np.clip(MAX_CELLS // X.shape[1], MIN_ROWS, MAX_ROWS))
    rows = _sample_rows(y, is_classification, size)
    _, target, counts = np.unique(y[rows], return_inverse=True, return_counts=True)
    if _can_match_by_chance(counts, X.shape[1]):
        return []
    sample, indices = X[rows], np.arange(X.shape[1])
    if issparse(X):  # a column that reveals the target is nonzero in many of the sampled rows
        indices = np.sort(np.argsort(-np.diff(sample.indptr), kind="stable")[: MAX_CELLS // MAX_ROWS])
        sample = sample[:, indices].toarray()
    sample = np.nan_to_num(sample.T, nan=np.inf)
    order = np.argsort(sample, axis=1)
    values, sorted_target = np.take_along_axis(sample, order, axis=1), target[order]
    is_tied = values[:, 1:] == values[:, :-1]
    if is_classification and len(counts) <= MAX_TABULATED_CLASSES:
        is_copy = _is_label_copy(sorted_target, is_tied, counts)
    else:
        is_copy = _is_value_copy(sorted_target, counts)
    return indices[is_copy | _is_determining(sorted_target, is_tied, counts, is_classification)].tolist()


def _is_determining(
    sorted_target: np.ndarray, is_tied: np.ndarray, counts: np.ndarray, is_classification: bool
) -> np.ndarray:
    row_count = counts.sum()
    if is_classification:
        disagreement = np.diff(sorted_target) != 0
        by_chance, unavoidable = 1 - np.sum((counts / row_count) ** 2), len(counts) - 1
    else:
        ranks = np.cumsum(counts) - counts / 2
        disagreement = np.diff(ranks[sorted_target]) ** 2
        by_chance, unavoidable = 2 * np.repeat(ranks, counts).var(), 0
    limit = MAX_DISAGREEMENT * by_chance
    is_ordered = disagreement.sum(axis=1) - unavoidable <= limit * (row_count - 1)
    # Category codes have no order, so only rows that share a code are compared.
    tie_counts = is_tied.sum(axis=1)
    return is_ordered | (tie_counts >= 0.75 * row_count) & ((disagreement * is_tied).sum(axis=1) <= limit * tie_counts)


def _is_label_copy(sorted_target: np.ndarray, is_tied: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return which columns have about one value per class and predict the class with a low balanced error.

    A measurement that separates the classes equally well has many values, and is a legitimate feature.
    """
    class_count, max_levels = len(counts), len(counts) + 2  # with a missing and an "unknown" value
    is_copy = np.count_nonzero(~is_tied, axis=1) < max_levels
    levels = np.pad(np.cumsum(~is_tied[is_copy], axis=1), ((0, 0), (1, 0)))
    cells = (np.arange(len(levels))[:, None] * max_levels + levels) * class_count + sorted_target[is_copy]
    shape = (len(levels), max_levels, class_count)
    recalls = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape) / counts
    errors = np.maximum(0, 1 - recalls.max(axis=2).sum(axis=1) / class_count)
    # The upper Wilson bound, wider for more columns: the best of thousands is often nearly perfect on a few rows.
    slack = 2 * log(max(len(is_copy), 2)) * np.sum(1 / counts) / class_count**2
    bounds = (errors + slack / 2 + np.sqrt(slack * errors * (1 - errors) + slack**2 / 4)) / (1 + slack)
    chance_error = 1 - 1 / class_count
    is_copy[is_copy] = (errors <= MAX_COPY_ERROR * chance_error) & (bounds <= MAX_COPY_ERROR_BOUND * chance_error)
    return is_copy


def _is_value_copy(sorted_target: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return which columns order nearly all rows exactly as the target does, however wrong the other rows are."""
    row_count = counts.sum()
    steps = np.abs(np.diff(sorted_target))
    by_chance = 1 - np.sum((counts / row_count) ** 2)
    if len(counts) <= row_count / 10:
        disagreement_counts = np.count_nonzero(steps, axis=1) - (len(counts) - 1)
    else:
        disagreement_counts = np.count_nonzero(steps > 1, axis=1)
    return (disagreement_counts <= MAX_COPY_DISAGREEMENT * by_chance * row_count) & (by_chance * row_count >= 50)


def _sample_rows(y: np.ndarray, is_classification: bool, size: int) -> np.ndarray:
    """Return rows in random order, so that ties carry no information, with equally many of each class."""
    rng = np.random.default_rng(0)
    if not is_classification:
        return rng.choice(len(y), min(size, len(y)), replace=False)
    class_rows = np.split(np.argsort(y, kind="stable"), np.cumsum(np.bincount(y))[:-1])
    quota = max(10, size // len(class_rows))
    return rng.permutation(np.concatenate([rng.permutation(rows)[:quota] for rows in class_rows]))


def _can_match_by_chance(counts: np.ndarray, column_count: int) -> bool:
    """Return True if there are so few rows that one of `column_count` noise columns may sort them by target."""
    log_arrangements = lgamma(counts.sum() + 1) - sum(lgamma(count + 1) for count in counts)
    log_sorted_arrangements = lgamma(min(len(counts), 10) + 1)
    return log_arrangements - log_sorted_arrangements < log(column_count / FALSE_POSITIVE_RATE)
