"""Efron and Tibshirani's .632 and .632+ estimates, which are reported beside the out-of-bag error."""

from functools import partial

import numpy as np

from fstrack.records.trial import Predictions
from fstrack.utils.weights import take_weights


def compute_632_errors(
    predictions: Predictions, y: np.ndarray, y_fitted: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, float]:
    """Return both estimates by metric name. `y_fitted` holds the training predictions of a fit on all of `y`."""
    index, average = predictions.validation_index, partial(np.average, weights=weights)
    if n_classes := index.n_classes:
        name, losses, training_error = "error", predictions.y_pred != index.y_true, average(y_fitted != y)
        priors, predicted_rates = (np.bincount(labels, weights, n_classes) for labels in (y, y_fitted))
        no_information_error = 1 - priors @ predicted_rates / priors.sum() ** 2
    else:
        name, losses, training_error = "mse", (predictions.y_pred - index.y_true) ** 2, average((y_fitted - y) ** 2)
        no_information_error = average((y - average(y)) ** 2) + average((y_fitted - average(y)) ** 2)
    _, first_rows, row_indices = np.unique(index.row, return_index=True, return_inverse=True)
    row_losses = np.bincount(row_indices, losses) / np.bincount(row_indices)
    oob_error = np.average(row_losses, weights=take_weights(index.weights, first_rows))
    estimates = combine_632_errors(float(training_error), float(oob_error), float(no_information_error))
    return dict(zip((f"{name}_632", f"{name}_632plus"), estimates, strict=True))


def combine_632_errors(training_error: float, oob_error: float, no_information_error: float) -> tuple[float, float]:
    """Return the .632 and .632+ estimates."""
    estimate = 0.368 * training_error + 0.632 * oob_error
    excess = min(oob_error, no_information_error) - training_error
    overfitting_rate = excess / (no_information_error - training_error) if excess > 0 else 0.0
    return estimate, estimate + excess * 0.368 * 0.632 * overfitting_rate / (1 - 0.368 * overfitting_rate)
