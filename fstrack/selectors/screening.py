"""Screening of sparse input: an F-test ranks all features, and a selector reorders the best as a dense matrix."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fstrack.selectors.fscores import VARIANCE_TOLERANCE, center_targets
from fstrack.selectors.inputs import SelectorInput
from fstrack.selectors.ranking import Ranking, rank_by_score
from fstrack.utils.sparse import compute_column_moments

MIN_SCREENED_FEATURES, MAX_SCREENED_FEATURES = 500, 1_000
TARGET_DENSE_CELLS = 8_000_000  # sets the feature count between those bounds
MAX_DENSE_ROWS = 40_000


def get_screened_shape(row_count: int, feature_count: int) -> tuple[int, int]:
    """Return the shape of the dense matrix that a selector receives for sparse input."""
    screened_count = int(np.clip(TARGET_DENSE_CELLS // row_count, MIN_SCREENED_FEATURES, MAX_SCREENED_FEATURES))
    return min(row_count, MAX_DENSE_ROWS), min(feature_count, screened_count)


def sample_training_rows(y: np.ndarray, is_regression: bool, seed: int) -> np.ndarray:
    """Return ascending indices of up to `MAX_DENSE_ROWS` random rows, plus a row of each class or extreme of `y`."""
    if len(y) <= MAX_DENSE_ROWS:
        return np.arange(len(y))
    indices = np.random.default_rng(seed).choice(len(y), MAX_DENSE_ROWS, replace=False)
    required = [y.argmin(), y.argmax()] if is_regression else np.unique(y, return_index=True)[1]
    return np.union1d(indices, required)


def rank_sparse_by_anova(data: SelectorInput) -> Ranking:
    """Return the ranking of `rank_by_anova` for a CSC matrix `data.X`."""
    moments, row_count = compute_column_moments(data.X), len(data.y)
    is_constant = moments.squared_deviations == 0
    total = np.where(is_constant, np.nan, moments.squared_deviations)
    if data.is_regression:
        y = center_targets(data.y)
        r_squared = (y @ moments.shifted - moments.means * y.sum()) ** 2 / (total * (y @ y))
        return rank_by_score(r_squared / np.maximum(1 - r_squared, VARIANCE_TOLERANCE) * (row_count - 2), is_constant)
    classes = data.encode_target()
    class_count = classes.max() + 1
    between = np.maximum(_sum_squared_class_means(moments.shifted, classes) - row_count * moments.means**2, 0)
    within = np.maximum((total - between) / max(row_count - class_count, 1), VARIANCE_TOLERANCE * total / row_count)
    return rank_by_score(between / (class_count - 1) / within, is_constant)


def merge_rankings(screening: Ranking, screened: Ranking) -> Ranking:
    """Reorder the leading features of `screening` by `screened`. The other features have no score."""
    features, rest = np.split(screening.order, [len(screened.order)])
    scores = np.full(len(screening.order), np.nan)
    scores[features] = screened.scores
    return Ranking(np.concatenate([features[screened.order], rest]), scores)


def _sum_squared_class_means(X: Any, classes: np.ndarray) -> np.ndarray:
    """Return, for each column of `X`, the sum over the rows of the squared mean of the row's class."""
    weights = 1 / np.sqrt(np.bincount(classes))[classes]
    scaled_sums = X.T @ csr_array((weights, classes, np.arange(len(classes) + 1)))
    return scaled_sums.power(2).sum(axis=1)
