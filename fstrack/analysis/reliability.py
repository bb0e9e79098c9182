"""How well predicted probabilities match the observed frequencies."""

import numpy as np

from fstrack.metrics.row_losses import compute_brier_losses
from fstrack.records.result import Reliability
from fstrack.records.trial import Predictions

MAX_BIN_COUNT = 10
MIN_ROWS_PER_BIN = 25


def compute_reliability(predictions: Predictions, is_calibrated: bool) -> Reliability | None:
    """Sort the rows into bins of equal count by their probability. Return None in regression."""
    index, scores = predictions.validation_index, predictions.scores
    if scores is None:
        return None
    labels = scores.argmax(1) if index.positive is None else np.full(len(scores), index.positive)
    probabilities, weights = scores[np.arange(len(scores)), labels], index.weights
    bin_count = int(np.clip(len(scores) // MIN_ROWS_PER_BIN, 2, MAX_BIN_COUNT))
    edges = np.quantile(probabilities, np.arange(1, bin_count) / bin_count)
    _, bins, counts = np.unique(edges.searchsorted(probabilities), return_inverse=True, return_counts=True)
    predicted, observed = (
        np.bincount(bins, values * (1.0 if weights is None else weights)) / np.bincount(bins, weights)
        for values in (probabilities, index.y_true == labels)
    )
    brier = float(np.average(compute_brier_losses(predictions), weights=weights))
    return Reliability(predicted.tolist(), observed.tolist(), counts.tolist(), brier, is_calibrated)
