"""Fit a preprocessor on the training rows of one fold."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import issparse

from fstrack.preprocessing.calendar import find_cycles
from fstrack.preprocessing.preprocessor import Inputs, Preprocessor
from fstrack.preprocessing.sparse import fit_sparse_preprocessor
from fstrack.preprocessing.target_encoding import fit_target_encoding
from fstrack.records.dataset import Dataset
from fstrack.utils.weights import compute_median, take_weights

INNER_FOLD_COUNT = 5
MAX_VALIDATION_ROWS = 20_000  # in the last inner fold, which early stopping holds out
CHUNK_SIZE = 2**20  # the number of values that are copied at a time to compute statistics


@dataclass(frozen=True, eq=False)
class PreprocessedFold:
    """Training rows and the preprocessor fitted on them. Matrices are computed on demand, so no data is copied.

    Attributes
    ----------
    dataset : Dataset
    rows : ndarray of int
        The indices of the training rows in `dataset`.
    preprocessor : Preprocessor
    cross_fitted : dict of int to ndarray
        For each categorical feature, the out-of-fold target mean of each training row.
    seed : int
        Seeds `inner_folds`.
    """

    dataset: Dataset
    rows: np.ndarray
    preprocessor: Preprocessor
    cross_fitted: dict[int, np.ndarray]
    seed: int

    @cached_property
    def inner_folds(self) -> np.ndarray:
        return assign_inner_folds(self.dataset, self.rows, self.seed)

    @property
    def y(self) -> np.ndarray:
        return self.dataset.y[self.rows]

    @property
    def weights(self) -> np.ndarray | None:
        return take_weights(self.dataset.sample_weight, self.rows)

    def transform_train(self, features: np.ndarray, inputs: Inputs) -> np.ndarray:
        """Return the estimator input for the training rows."""
        block = self.dataset.get_columns(self.rows, features)
        if inputs == "compressed":
            self._fit_robust_scale(block, features)
        return self.preprocessor.transform(block, features, inputs, self.cross_fitted, copy=False)

    def transform_test(self, rows: np.ndarray, features: np.ndarray, inputs: Inputs) -> np.ndarray:
        """Return the estimator input for the held-out `rows` of the dataset."""
        return self.preprocessor.transform(self.dataset.get_columns(rows, features), features, inputs, copy=False)

    def transform_block(self, block: np.ndarray, features: np.ndarray, inputs: Inputs) -> np.ndarray:
        """Return the estimator input for an encoded `block` of inference data, whose columns are `features`."""
        block = block.copy(order="K")
        is_missing = np.isnan(block)
        # `preprocess_fold` computes no median for a feature that is complete in the dataset.
        for index in np.flatnonzero(is_missing.any(0) & (self.preprocessor.missing_rate[features] == 0)):
            if features[index] not in self.preprocessor.encodings:
                training_values = self.dataset.get_columns(self.rows, features[[index]])
                block[is_missing[:, index], index] = np.median(training_values)
        return self.preprocessor.transform(block, features, inputs, copy=False)

    def get_selector_input(self) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Return one value per training row and feature, and the category indices of each categorical feature."""
        features = np.arange(self.dataset.X.shape[1])
        block = self.dataset.get_columns(self.rows, features)
        category_indices = {
            feature: encoding.get_indices(block[:, feature])
            for feature, encoding in self.preprocessor.encodings.items()
        }
        values = self.preprocessor.impute(block, features)
        for feature, target_means in self.cross_fitted.items():
            values[:, feature] = target_means if np.ptp(category_indices[feature]) else 0
        return values, category_indices

    def _fit_robust_scale(self, block: np.ndarray, features: np.ndarray) -> None:
        """Medians are slow, so they are computed on first use. Concurrent fits write equal values."""
        robust_scale = self.preprocessor.robust_scale
        assert robust_scale is not None
        is_new = np.isnan(robust_scale[:, features]).any(0)
        if is_new.any():
            values = self.preprocessor.impute(block[:, is_new], features[is_new])
            robust_scale[:, features[is_new]] = compute_robust_scale(values)


def compute_robust_scale(values: np.ndarray) -> np.ndarray:
    """Return each column's median, and twice the median of its nonzero deviations from that."""
    center = np.median(values, axis=0)
    deviations = np.sort(np.abs(values - center), axis=0)
    middle = (len(values) - 1 + np.count_nonzero(deviations == 0, axis=0)) // 2
    spread = 2 * deviations[middle, np.arange(len(center))]
    return np.array([center, np.where(spread > 0, spread, 1.0)])


def preprocess_fold(
    dataset: Dataset, rows: np.ndarray, seed: int, *, features: np.ndarray | None = None
) -> PreprocessedFold:
    """Fit a preprocessor on `rows` of `dataset`.

    Parameters
    ----------
    dataset : Dataset
    rows : ndarray of int
        The training rows.
    seed : int
        Seeds the inner folds of the target encoding.
    features : ndarray of int, optional
        The only features that the fold will transform. By default, all.

    Returns
    -------
    PreprocessedFold
    """
    columns = dataset.schema.columns
    robust_scale = np.full((2, len(columns)), np.nan)
    if issparse(dataset.X):
        preprocessor = replace(fit_sparse_preprocessor(dataset.X[rows]), robust_scale=robust_scale)
        return PreprocessedFold(dataset, rows, preprocessor, {}, seed)
    features = np.arange(len(columns)) if features is None else features
    fill_value, missing_rate, mean = np.zeros((3, len(columns)))
    preprocessor = Preprocessor(fill_value, missing_rate, mean, np.ones(len(columns)), {}, {}, robust_scale)
    fold = PreprocessedFold(dataset, rows, preprocessor, {}, seed)
    weights, n_classes = fold.weights, len(dataset.schema.classes)
    is_categorical = np.array([columns[feature].kind == "text" for feature in features], bool)
    for feature in features[is_categorical].tolist():
        codes = dataset.get_columns(rows, np.array([feature]))[:, 0]
        preprocessor.encodings[feature], fold.cross_fitted[feature] = fit_target_encoding(
            codes, len(columns[feature].categories), fold.y, n_classes, fold.inner_folds, weights
        )
    for feature in (feature for feature in features.tolist() if columns[feature].kind == "date"):
        if periods := find_cycles(dataset.get_columns(rows, np.array([feature]))[:, 0], fold.y, n_classes):
            preprocessor.periods[feature] = periods
    # A feature needs a median if any row of the dataset, held-out rows included, has a missing value.
    needs_median = np.isnan(dataset.X.sum(0))
    numeric_features, step = features[~is_categorical], max(1, CHUNK_SIZE // len(rows))
    for start in range(0, len(numeric_features), step):
        chunk = numeric_features[start : start + step]
        block = dataset.get_columns(rows, chunk)
        for index in np.flatnonzero(needs_median[chunk]).tolist():
            is_missing = np.isnan(block[:, index])
            if not is_missing.all():
                preprocessor.fill_value[chunk[index]] = compute_median(
                    block[~is_missing, index], take_weights(weights, ~is_missing)
                )
                preprocessor.missing_rate[chunk[index]] = np.average(is_missing, weights=weights)
            block[is_missing, index] = preprocessor.fill_value[chunk[index]]
        preprocessor.mean[chunk] = means = np.average(block, 0, weights)
        deviations = np.sqrt(np.average(np.square(block - means), 0, weights))
        preprocessor.scale[chunk] = np.where(np.ptp(block, axis=0) > 0, deviations, 1.0)
    return fold


def assign_inner_folds(dataset: Dataset, rows: np.ndarray, seed: int) -> np.ndarray:
    """Return an inner fold index for each of `rows`.

    The rows of a group, and the bootstrap copies of a row, are in one fold. Folds are contiguous in `dataset.times`
    if it is set, and are otherwise shuffled with `seed`. The last fold has at most about `MAX_VALIDATION_ROWS` rows.
    """
    groups, group_indices = np.unique(rows if dataset.groups is None else dataset.groups[rows], return_inverse=True)
    if dataset.times is None:
        ranks = np.random.default_rng(seed).permutation(len(groups))[group_indices]
    else:
        mean_times = np.bincount(group_indices, dataset.times[rows]) / np.bincount(group_indices)
        ranks = mean_times.argsort(kind="stable").argsort()[group_indices]
    if len(rows) > INNER_FOLD_COUNT * MAX_VALIDATION_ROWS and len(groups) > INNER_FOLD_COUNT:
        first_validation_rank = len(groups) - max(1, len(groups) * MAX_VALIDATION_ROWS // len(rows))
        return np.minimum(ranks * (INNER_FOLD_COUNT - 1) // first_validation_rank, INNER_FOLD_COUNT - 1)
    if dataset.times is None:
        return ranks % INNER_FOLD_COUNT
    return ranks * min(INNER_FOLD_COUNT, len(groups)) // len(groups)
