"""Cross-fitted target encoding of a categorical feature."""

from dataclasses import dataclass

import numpy as np

MIN_CATEGORY_COUNT = 3  # a category with fewer training rows is infrequent
PRIOR_WEIGHT = 5.0  # in rows: shrinks each category's mean toward the global mean


@dataclass(eq=False)
class TargetEncoding:
    """Category indices by decreasing frequency. Infrequent and unseen categories map to the last index.

    Attributes
    ----------
    category_index : ndarray of shape (n_categories + 2,)
        The index of each category code, then of an unseen category, then of a missing value.
    target_means : ndarray of shape (n_frequent + 1,)
        The smoothed target mean at each index.
    """

    category_index: np.ndarray
    target_means: np.ndarray

    def get_indices(self, codes: np.ndarray) -> np.ndarray:
        """Return the index of each of `codes`, in which NaN is a missing value."""
        return self.category_index[_to_integer_codes(codes, len(self.category_index))]


def fit_target_encoding(
    codes: np.ndarray,
    n_categories: int,
    y: np.ndarray,
    n_classes: int,
    inner_folds: np.ndarray,
    weights: np.ndarray | None = None,
) -> tuple[TargetEncoding, np.ndarray]:
    """Return the encoding, and each row's target mean as estimated from the other `inner_folds`."""
    integer_codes = _to_integer_codes(codes, n_categories + 2)
    observed_codes, first_rows = np.unique(integer_codes, return_index=True)
    counts = np.bincount(integer_codes, weights)[observed_codes]
    order = np.lexsort((first_rows, -counts))
    frequent_codes = observed_codes[order][counts[order] >= MIN_CATEGORY_COUNT]
    n_indices = len(frequent_codes) + 1
    category_index = np.full(n_categories + 2, n_indices - 1)
    category_index[frequent_codes] = np.arange(len(frequent_codes))
    indices = category_index[integer_codes]

    target = _project_classes(indices, n_indices, y, n_classes, weights)[y] if n_classes > 2 else y.astype(float)
    prior = np.average(target, weights=weights)
    bins = inner_folds * n_indices + indices
    n_bins = (inner_folds.max() + 1) * n_indices
    sums = np.bincount(bins, (target - prior) * (1 if weights is None else weights), n_bins).reshape(-1, n_indices)
    row_counts = np.bincount(bins, weights, n_bins).reshape(-1, n_indices)
    means = prior + sums.sum(0) / (row_counts.sum(0) + PRIOR_WEIGHT)
    out_of_fold_means = prior + (sums.sum(0) - sums) / (row_counts.sum(0) - row_counts + PRIOR_WEIGHT)
    # The last index pools unrelated categories, so its mean would only identify the inner fold.
    means[-1] = out_of_fold_means[:, -1] = prior
    return TargetEncoding(category_index, means), out_of_fold_means.ravel()[bins]


def _to_integer_codes(codes: np.ndarray, n_codes: int) -> np.ndarray:
    return np.where(np.isnan(codes), n_codes - 1, codes).astype(np.intp)


def _project_classes(
    indices: np.ndarray, n_indices: int, y: np.ndarray, n_classes: int, weights: np.ndarray | None
) -> np.ndarray:
    """Return a value per class: the first principal axis of the categories' class distributions."""
    counts = np.bincount(indices * n_classes + y, weights, n_indices * n_classes).reshape(n_indices, n_classes)
    row_counts = counts.sum(1, keepdims=True)
    residuals = (counts - row_counts * counts.sum(0) / counts.sum()) / np.sqrt(row_counts + PRIOR_WEIGHT)
    axis = np.linalg.eigh(residuals.T @ residuals)[1][:, -1]
    return axis * np.sign(axis[np.abs(axis).argmax()])
