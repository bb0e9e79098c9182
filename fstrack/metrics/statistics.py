"""Sufficient statistics of validation rows, which determine every metric except those based on curves.

The statistics are weighted sums, so one formula serves repeats, folds and bootstrap samples, which index axis 0.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fstrack.records.trial import Predictions, ValidationIndex

RowLoss = Callable[[Predictions], np.ndarray]

Z_95 = 1.959963984540054  # the 97.5% quantile of the standard normal distribution


def divide_safely(numerator: np.ndarray, denominator: np.ndarray, default: float = np.nan) -> np.ndarray:
    """Return `numerator / denominator`, or `default` where `denominator` is not positive."""
    result = np.full(np.broadcast(numerator, denominator).shape, default)
    return np.divide(numerator, denominator, out=result, where=denominator > 0)


def compute_defined_mean(values: np.ndarray, axis: int = -1, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the weighted mean of the non-NaN `values` along `axis`; NaN, without a warning, if there are none."""
    is_defined = ~np.isnan(values)
    return divide_safely((np.where(is_defined, values, 0) * weights).sum(axis), (is_defined * weights).sum(axis))


def compute_row_terms(predictions: Predictions, row_loss: RowLoss | None = None) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the indices of the sums that each row contributes to, its terms in them, and the number of sums."""
    index, y_pred = predictions.validation_index, predictions.y_pred
    y_true, n_classes, ones = index.y_true, index.n_classes, np.ones(len(y_pred))
    if row_loss is not None:
        terms = np.column_stack([ones, row_loss(predictions)])
        indices, sum_count = np.broadcast_to(np.arange(2), terms.shape), 2
    elif n_classes:
        terms = np.column_stack([ones, ones, y_true == y_pred])
        indices, sum_count = np.column_stack([y_true, n_classes + y_pred, 2 * n_classes + y_true]), 3 * n_classes
    else:
        residuals, centered = y_pred - y_true, y_true - y_true.mean()
        terms = np.column_stack([ones, np.abs(residuals), residuals**2, centered, centered**2])
        indices, sum_count = np.broadcast_to(np.arange(5), terms.shape), 5
    return indices, terms if index.weights is None else terms * index.weights[:, None], sum_count


class LossStats:
    """The mean of a loss for each row of `sums`."""

    def __init__(self, sums: np.ndarray) -> None:
        self.mean_loss = divide_safely(sums[:, 1], sums[:, 0])


class RegressionStats:
    """MAE, MSE and R² for each row of `sums`."""

    def __init__(self, sums: np.ndarray) -> None:
        row_count, absolute_error, squared_error, centered, centered_squared = sums.T
        self.mae, self.mse = divide_safely(absolute_error, row_count), divide_safely(squared_error, row_count)
        total_squares = centered_squared - divide_safely(centered**2, row_count)
        self.r2 = 1 - divide_safely(squared_error, np.where(total_squares > 1e-12 * centered_squared, total_squares, 0))


class ClassificationStats:
    """Confusion counts and the metrics derived from them, for each row of `sums`.

    Precision, recall and F-score are NaN for a class without support. A class that is never predicted has precision 0.
    """

    def __init__(self, sums: np.ndarray, positive: int | None) -> None:
        self.support, self.predicted_counts, self.true_positives = np.split(sums, 3, axis=1)
        self.positive = positive
        self.row_count = self.support.sum(1)
        self.accuracy = divide_safely(self.true_positives.sum(1), self.row_count)
        self.error = divide_safely(self.row_count - self.true_positives.sum(1), self.row_count)

    @cached_property
    def precision(self) -> np.ndarray:
        return np.where(self.support > 0, divide_safely(self.true_positives, self.predicted_counts, 0.0), np.nan)

    @cached_property
    def recall(self) -> np.ndarray:
        return divide_safely(self.true_positives, self.support)

    @cached_property
    def fpr(self) -> np.ndarray:
        return divide_safely(self.predicted_counts - self.true_positives, self.row_count[:, None] - self.support)

    @property
    def mcc(self) -> np.ndarray:
        covariance = self.true_positives.sum(1) * self.row_count - (self.support * self.predicted_counts).sum(1)
        true_variance = self.row_count**2 - (self.support**2).sum(1)
        predicted_variance = np.maximum(self.row_count**2 - (self.predicted_counts**2).sum(1), 0)
        scale = np.sqrt(np.maximum(true_variance, 0) * predicted_variance)
        return np.where(true_variance > 0, divide_safely(covariance, scale, 0.0), np.nan)

    def compute_f_score(self, beta: float) -> np.ndarray:
        denominator = (beta**2 * self.support + self.predicted_counts) * (self.support > 0)
        return divide_safely((1 + beta**2) * self.true_positives, denominator)

    def aggregate_classes(self, class_values: np.ndarray) -> np.ndarray:
        """Return the positive class's entry of `class_values`, or the macro average if there is no positive class."""
        return compute_defined_mean(class_values) if self.positive is None else class_values[:, self.positive]

    def average_by_support(self, class_values: np.ndarray) -> np.ndarray:
        return compute_defined_mean(class_values, weights=self.support)


Stats = ClassificationStats | RegressionStats | LossStats


def build_stats(sums: np.ndarray, index: ValidationIndex, row_loss: RowLoss | None = None) -> Stats:
    if row_loss is not None:
        return LossStats(sums)
    return ClassificationStats(sums, index.positive) if index.n_classes else RegressionStats(sums)


def compute_repeat_and_fold_stats(predictions: Predictions, row_loss: RowLoss | None = None) -> list[Stats]:
    """Return the statistics of each repeat, and those of each fold."""
    index, (indices, terms, sum_count) = predictions.validation_index, compute_row_terms(predictions, row_loss)
    flat_sums = (
        np.bincount((subset[:, None] * sum_count + indices).ravel(), terms.ravel(), (subset[-1] + 1) * sum_count)
        for subset in (index.repeat, index.fold)
    )
    return [build_stats(sums.reshape(-1, sum_count), index, row_loss) for sums in flat_sums]
