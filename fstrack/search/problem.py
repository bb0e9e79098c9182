"""The properties of a dataset that shape the search space."""

import numpy as np

from fstrack.evaluation.splits import Splits
from fstrack.models import Problem
from fstrack.records.dataset import Dataset

IMBALANCE_RATIO = 2  # of the largest class to the smallest
MAX_INSPECTED_ROWS, MAX_INSPECTED_FEATURES = 2_000, 200
MIN_FEATURE_SKEWNESS = 2
MIN_SKEWED_FRACTION = 0.15  # of the features
MIN_TARGET_SKEWNESS = 0.9


def is_imbalanced(dataset: Dataset) -> bool:
    if not dataset.schema.classes:
        return False
    sizes = np.bincount(dataset.y, dataset.sample_weight)
    return bool(sizes.max() > IMBALANCE_RATIO * sizes.min())


def describe_problem(dataset: Dataset, splits: Splits, *, is_large: bool, weights_classes: bool) -> Problem:
    """With `weights_classes`, the search includes class weights."""
    shape = min(len(train) for train, _ in splits.pairs), dataset.X.shape[1]
    classes, y, has_heavy_tails = dataset.schema.classes, dataset.y, _has_heavy_tails(dataset)
    if classes:
        return Problem(*shape, len(classes), weights_classes, 1.0, classes, is_large, has_heavy_tails)
    is_positive, skewness = bool(y.min() > 0), _compute_skewness(y)
    is_skewed = is_positive and skewness > max(MIN_TARGET_SKEWNESS, abs(_compute_skewness(np.log(y))))
    return Problem(*shape, 0, False, float(f"{y.std():.1g}"), (), is_large, has_heavy_tails, is_positive, is_skewed)


def _has_heavy_tails(dataset: Dataset) -> bool:
    (row_count, feature_count), columns = dataset.X.shape, dataset.schema.columns
    features = np.arange(feature_count)[:: 1 + feature_count // MAX_INSPECTED_FEATURES]
    block = dataset.get_columns(np.arange(row_count)[:: 1 + row_count // MAX_INSPECTED_ROWS], features)
    is_skewed = [
        columns[feature].kind == "number" and abs(_compute_skewness(values[~np.isnan(values)])) > MIN_FEATURE_SKEWNESS
        for feature, values in zip(features, block.T, strict=True)
    ]
    return bool(np.mean(is_skewed) >= MIN_SKEWED_FRACTION)


def _compute_skewness(values: np.ndarray) -> float:
    if not len(values) or not np.ptp(values):
        return 0.0
    deviations = (values - values.mean()) / np.ptp(values)
    return float(np.mean(deviations**3) / np.mean(deviations**2) ** 1.5)
