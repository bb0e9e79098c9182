"""Whether the final model's probabilities are recalibrated, as its out-of-fold predictions show."""

import numpy as np

from fstrack.evaluation.cross_fitting import cross_fit_calibration, fit_score_calibration
from fstrack.metrics.row_losses import compute_brier_losses, compute_log_losses
from fstrack.records.trial import Predictions

# The gain in log loss that a calibration needs, in standard errors, by `has_intercepts`. Intercepts need more,
# because they can make the most probable class differ from the predicted label.
MIN_GAINS = {False: 1.0, True: 2.5}


def choose_calibration(predictions: Predictions) -> tuple[np.ndarray | None, Predictions]:
    """Return the calibration of the probabilities, or None, and `predictions` as cross-fitting calibrates them."""
    calibration, best = None, predictions
    for has_intercepts, min_gain in MIN_GAINS.items():
        calibrated = cross_fit_calibration(predictions, has_intercepts=has_intercepts)
        log_gain = _compute_gain(compute_log_losses(best) - compute_log_losses(calibrated), predictions)
        brier_gain = _compute_gain(compute_brier_losses(best) - compute_brier_losses(calibrated), predictions)
        if log_gain > min_gain and brier_gain > -1:
            calibration, best = fit_score_calibration(predictions, has_intercepts=has_intercepts), calibrated
    return calibration, best


def _compute_gain(differences: np.ndarray, predictions: Predictions) -> float:
    """Return the sum of `differences` in units of its standard error over the groups."""
    index = predictions.validation_index
    sums = np.bincount(index.group, differences * (1 if index.weights is None else index.weights))
    return float(sums.sum() / np.sqrt(sums @ sums)) if sums.any() else 0.0
