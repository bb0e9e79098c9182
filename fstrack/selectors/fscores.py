"""Univariate selectors that compare between-class and within-class variance."""

from typing import NamedTuple

import numpy as np

from fstrack.selectors.inputs import SelectorInput
from fstrack.selectors.ranking import Ranking, rank_by_score
from fstrack.utils.jit import device_function, kernel

# A variance below this fraction of the feature's total variance is treated as zero.
VARIANCE_TOLERANCE = 1e-12
# A class is rare if it has fewer rows than this and less than a tenth of all rows.
RARE_CLASS_SIZE = 5


class _ClassMoments(NamedTuple):
    """Per-class statistics. The first three arrays have shape (n_features, n_classes)."""

    squared_distances: np.ndarray  # of the class mean from the overall mean
    variances: np.ndarray
    regularized_variances: np.ndarray  # with a lower bound for rare and constant classes
    total_variances: np.ndarray
    class_sizes: np.ndarray

    @property
    def is_constant(self) -> np.ndarray:
        return self.total_variances == 0


def rank_by_fscore(data: SelectorInput) -> Ranking:
    """Rank by the mean over classes of (class mean - overall mean)**2 / class variance."""
    moments = _compute_moments(data)
    variances = moments.regularized_variances
    if data.imputation_rates:
        # Imputation can make a class nearly constant by chance, so its variance is shrunk toward the pooled variance.
        features, rates = list(data.imputation_rates), np.array(list(data.imputation_rates.values()))[:, None]
        pooled = np.average(variances[features], axis=1, weights=moments.class_sizes, keepdims=True)
        variances[features] = (1 - rates) * variances[features] + rates * pooled
    return rank_by_score((moments.squared_distances / variances).mean(1), moments.is_constant)


def rank_by_chen_lin_fscore(data: SelectorInput) -> Ranking:
    """Rank by the sum of (class mean - overall mean)**2 divided by the sum of the class variances."""
    moments = _compute_moments(data)
    within = moments.variances.sum(1)
    is_degenerate = within <= VARIANCE_TOLERANCE * moments.total_variances
    within = np.where(is_degenerate, moments.regularized_variances.min(1), within)
    return _rank_by_ratio(moments.squared_distances.sum(1), within, moments.is_constant, constant_score=0.0)


def rank_by_anova(data: SelectorInput) -> Ranking:
    """Rank by the F statistic for equal class means, or for a linear effect in regression."""
    if data.is_regression:
        return _rank_by_linear_f_test(data)
    moments = _compute_moments(data)
    row_count, class_count = len(data.y), len(moments.class_sizes)
    between = (moments.squared_distances * moments.class_sizes).sum(1) / (class_count - 1)
    within = (moments.variances * (moments.class_sizes - 1)).sum(1) / max(row_count - class_count, 1)
    within = np.maximum(within, VARIANCE_TOLERANCE * moments.total_variances)
    return _rank_by_ratio(between, within, moments.is_constant, constant_score=np.nan)


def center_targets(y: np.ndarray) -> np.ndarray:
    """Return `y` centered and rescaled by a power of 2, so that its squares neither overflow nor underflow."""
    y = y - y.mean()
    return np.ldexp(y, -np.frexp(np.ptp(y))[1])


def _rank_by_ratio(between: np.ndarray, within: np.ndarray, is_constant: np.ndarray, constant_score: float) -> Ranking:
    scores = np.divide(between, within, out=np.full(len(between), constant_score), where=~is_constant)
    return rank_by_score(scores, is_constant)


def _rank_by_linear_f_test(data: SelectorInput) -> Ranking:
    X, y, is_constant = data.X - data.X.mean(0), center_targets(data.y), data.is_constant
    r_squared = (y @ X) ** 2 / np.where(is_constant, np.nan, np.einsum("ij,ij->j", X, X) * (y @ y))
    return rank_by_score(r_squared / np.maximum(1 - r_squared, VARIANCE_TOLERANCE) * (len(y) - 2), is_constant)


def _compute_moments(data: SelectorInput) -> _ClassMoments:
    classes = data.encode_target()
    class_sizes = np.bincount(classes)
    is_rare = (class_sizes < RARE_CLASS_SIZE) & (class_sizes < len(classes) / 10)
    rows_by_class = np.argsort(classes, kind="stable")
    moments = _accumulate_moments(np.ascontiguousarray(data.X.T), rows_by_class, class_sizes, is_rare)
    return _ClassMoments._make((*moments, class_sizes))


@kernel
def _accumulate_moments(
    X_transposed: np.ndarray, rows_by_class: np.ndarray, class_sizes: np.ndarray, is_rare: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    feature_count, row_count = X_transposed.shape
    shape = (feature_count, len(class_sizes))
    squared_distances, variances, regularized_variances = np.zeros(shape), np.zeros(shape), np.ones(shape)
    total_variances, values = np.zeros(feature_count), np.empty(row_count)
    for feature in range(feature_count):
        column = X_transposed[feature]
        for row in range(row_count):
            values[row] = column[rows_by_class[row]] - column[0]  # a constant feature becomes exactly 0
        mean, total_variances[feature] = _compute_mean_and_variance(values)
        if total_variances[feature] == 0:
            continue
        start, tolerance = 0, VARIANCE_TOLERANCE * total_variances[feature]
        for code, size in enumerate(class_sizes):
            class_mean, variance = _compute_mean_and_variance(values[start : start + size])
            start += size
            squared_distances[feature, code], variances[feature, code] = (class_mean - mean) ** 2, variance
            if is_rare[code] or variance <= tolerance:
                variance = max(variance, _compute_mean_squared_deviation(values, class_mean, tolerance) / size)
            regularized_variances[feature, code] = variance
    return squared_distances, variances, regularized_variances, total_variances


@device_function(fastmath={"reassoc"})
def _compute_mean_and_variance(values: np.ndarray) -> tuple[float, float]:
    total = sum_of_squares = 0.0
    for row in range(len(values)):
        total += values[row]
    mean = total / len(values)
    for row in range(len(values)):
        sum_of_squares += (values[row] - mean) ** 2
    return mean, sum_of_squares / max(len(values) - 1, 1)


@device_function
def _compute_mean_squared_deviation(values: np.ndarray, center: float, tolerance: float) -> float:
    """Return the mean of the squared deviations from `center` that exceed `tolerance`."""
    total, count = 0.0, 0
    for value in values:
        squared_deviation = (value - center) ** 2
        if squared_deviation > tolerance:
            total += squared_deviation
            count += 1
    return total / count
