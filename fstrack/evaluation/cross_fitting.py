"""Fit on out-of-fold predictions without the rows that are scored: each part of the rows is left out in turn."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fstrack.records.trial import Predictions, ValidationIndex
from fstrack.serving.calibration import apply_calibration, fit_calibration, to_logits
from fstrack.utils.weights import take_weights

PART_COUNT = 5
CALIBRATION_PART_COUNT = 3


def generate_parts(index: ValidationIndex, part_count: int = PART_COUNT) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the indices outside and inside each part. A group, and each repeat of a row, is in one part."""
    parts = np.random.default_rng(0).permutation(int(index.group.max()) + 1)[index.group] % part_count
    for part in np.flatnonzero(np.bincount(parts)):
        yield np.flatnonzero(parts != part), np.flatnonzero(parts == part)


def fit_score_calibration(
    predictions: Predictions, rows: np.ndarray | slice = slice(None), *, has_intercepts: bool = True
) -> np.ndarray:
    """Return the calibration of the decision values, or of the log probabilities, of `rows`."""
    index, weights = predictions.validation_index, take_weights(predictions.validation_index.weights, rows)
    return fit_calibration(_get_logits(predictions, rows), index.y_true[rows], weights, has_intercepts=has_intercepts)


def cross_fit_calibration(predictions: Predictions, *, has_intercepts: bool = True) -> Predictions:
    """Return `predictions` with calibrated probabilities, and with the same labels."""
    assert predictions.scores is not None
    probabilities = np.empty(predictions.scores.shape)
    for train, test in generate_parts(predictions.validation_index, CALIBRATION_PART_COUNT):
        calibration = fit_score_calibration(predictions, train, has_intercepts=has_intercepts)
        probabilities[test] = apply_calibration(calibration, _get_logits(predictions, test))
    return replace(predictions, scores=probabilities, has_probabilities=True)


def to_probabilities(predictions: Predictions) -> Predictions:
    """Return `predictions` with any decision values converted to probabilities."""
    return cross_fit_calibration(predictions) if predictions.has_decision_values else predictions


def _get_logits(predictions: Predictions, rows: np.ndarray | slice) -> np.ndarray:
    assert predictions.scores is not None
    return to_logits(predictions.scores[rows]) if predictions.has_probabilities else predictions.scores[rows]
