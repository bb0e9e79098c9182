"""The loss of each validation row, for the metrics that are its mean. A loss is NaN without probabilities."""

import numpy as np

from fstrack.records.trial import Predictions

MIN_PROBABILITY = 1e-15


def compute_log_losses(predictions: Predictions) -> np.ndarray:
    return -np.log(np.maximum(_get_likelihoods(predictions), MIN_PROBABILITY))


def compute_brier_losses(predictions: Predictions) -> np.ndarray:
    """Return the squared distances to the class indicators. With two classes they are halved, as in scikit-learn."""
    likelihoods, scores = _get_likelihoods(predictions), predictions.scores
    if scores is None:
        return likelihoods
    losses = np.maximum(np.einsum("ij,ij->i", scores, scores) - 2 * likelihoods + 1, 0)
    # New rows can add a column for an unseen class, so the positive class also identifies a binary task.
    return losses / 2 if scores.shape[1] == 2 or predictions.validation_index.positive is not None else losses


def compute_error_costs(costs: np.ndarray, predictions: Predictions) -> np.ndarray:
    """Look up each row in `costs`, whose rows are the true classes and whose columns are the predicted ones."""
    return costs[predictions.validation_index.y_true, predictions.y_pred]


def _get_likelihoods(predictions: Predictions) -> np.ndarray:
    y_true = predictions.validation_index.y_true
    if predictions.scores is None or not predictions.has_probabilities:
        return np.full(len(y_true), np.nan)
    return predictions.scores[np.arange(len(y_true)), y_true].astype(float)
