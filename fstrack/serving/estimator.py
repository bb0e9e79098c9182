"""One interface to fit and query built-in and third-party estimators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fstrack.serving.calibration import apply_calibration, fit_calibration
from fstrack.utils.weights import accepts_weights, take_weights

CALIBRATION_FOLD_COUNT = 3
MAX_SMEARING_ROWS = 500
MAX_EXTRAPOLATION = 10  # on the log scale, predictions stay within this multiple of the largest training target


@dataclass(eq=False)
class FittedEstimator:
    """An estimator fitted on class indices or regression targets.

    Attributes
    ----------
    estimator : object
        Has `predict_arrays`, or the prediction methods of a scikit-learn estimator.
    n_classes : int
        The number of classes in the dataset; 0 for regression.
    calibration : ndarray of shape (n_classes + 1,), optional
        The slope and the per-class intercepts of a softmax over the decision values.
    round_count : int, optional
        The number of boosting rounds that the estimator predicts with.
    was_stopped : bool, default=False
        Whether `should_stop` ended the fit.
    log_scale : ndarray of shape (3,), optional
        For an estimator that predicts `z` on the log scale: `a`, `b` and `c` in `exp(min(a * z + b, c))`.
    """

    estimator: Any
    n_classes: int
    calibration: np.ndarray | None = None
    round_count: int | None = None
    was_stopped: bool = False
    log_scale: np.ndarray | None = None

    @property
    def has_probabilities(self) -> bool:
        return self.calibration is not None or not has_only_decision_values(self.estimator)

    def predict_outputs(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return `y_pred` and the class scores (None in regression). Calibration changes only the scores."""
        if hasattr(self.estimator, "predict_arrays"):
            y_pred, scores = self.estimator.predict_arrays(X)
        else:
            y_pred, scores = predict_raw(self.estimator, X, self.n_classes > 0)
        if self.log_scale is not None:
            slope, intercept, maximum = self.log_scale
            y_pred = np.exp(np.minimum(slope * y_pred + intercept, maximum))
        if scores is None:
            return y_pred, None
        scores = expand_class_scores(
            scores, self.estimator.classes_, self.n_classes, has_only_decision_values(self.estimator)
        )
        if self.calibration is not None:
            scores = apply_calibration(self.calibration, scores)
        return y_pred, scores


def fit_estimator(
    build: Callable[[], Any],
    X: np.ndarray,
    y: np.ndarray,
    n_classes: int,
    inner_folds: np.ndarray | None = None,
    *,
    sample_weight: np.ndarray | None = None,
    log_target: bool = False,
    calibrate: bool = True,
    thread_count: int = 1,
    should_stop: Callable[[], bool] | None = None,
) -> FittedEstimator:
    """Fit a new estimator.

    Parameters
    ----------
    build : callable
        Returns an unfitted estimator.
    X : ndarray of shape (n_samples, n_inputs)
        Finite values.
    y : ndarray of shape (n_samples,)
        Class indices or regression targets.
    n_classes : int
        The number of classes in the dataset; 0 for regression.
    inner_folds : ndarray of shape (n_samples,), optional
        Fold indices for calibration. Boosting with early stopping validates on the last fold.
    sample_weight : ndarray of shape (n_samples,), optional
        Positive weights. The estimator must satisfy `supports_weights`.
    log_target : bool, default=False
        Whether to fit the logarithm of the positive target `y`. Predictions are in the units of `y`.
    calibrate : bool, default=True
        Whether to calibrate, on `inner_folds`, a classifier that has only decision values.
    thread_count : int, default=1
        The threads with which boosting and the built-in forests fit and predict. The results do not depend on it.
        LightGBM's thread count is process-wide, so a value above 1 requires that no other fit is running.
    should_stop : callable, optional
        Called after each boosting round. If it returns True, the fit ends and keeps its trees.

    Returns
    -------
    FittedEstimator
    """
    estimator, weighting = build(), {} if sample_weight is None else {"sample_weight": sample_weight}
    fitted, targets = FittedEstimator(estimator, n_classes), y
    if log_target:  # scaled to the variance of `y`, so that hyperparameters in its units keep their meaning
        logs = np.log(y)
        slope = (logs.std() / y.std()) if y.std() else 1.0
        targets = logs / slope
    if thread_count > 1 and hasattr(estimator, "fit_arrays") and hasattr(estimator, "n_jobs"):
        estimator.n_jobs = estimator.n_jobs or thread_count
    if hasattr(estimator, "fit_rounds"):
        fitted.round_count, fitted.was_stopped = estimator.fit_rounds(
            X, targets, inner_folds, thread_count, should_stop, sample_weight
        )
    else:
        # `fit_arrays` skips scikit-learn's input validation, which costs more than a small fit.
        getattr(estimator, "fit_arrays" if hasattr(estimator, "fit_arrays") else "fit")(X, targets, **weighting)
    if log_target:
        # The exponential of a mean logarithm is below the mean. The intercept corrects for that.
        fitted.log_scale = np.array([slope, 0.0, logs.max() + np.log(MAX_EXTRAPOLATION)])
        rows = slice(None, None, 1 + len(y) // MAX_SMEARING_ROWS)
        ratio = np.average(y[rows] / fitted.predict_outputs(X[rows])[0], weights=take_weights(sample_weight, rows))
        fitted.log_scale[1] = np.clip(np.log(ratio), 0, logs.var() / 2)
    if calibrate and inner_folds is not None and n_classes and not fitted.has_probabilities:
        scores = np.zeros((len(y), n_classes))
        for fold in range(CALIBRATION_FOLD_COUNT):
            is_test = inner_folds % CALIBRATION_FOLD_COUNT == fold
            if is_test.any() and len(np.unique(y[~is_test])) > 1:
                inner_estimator = fit_estimator(
                    build, X[~is_test], y[~is_test], n_classes, sample_weight=take_weights(sample_weight, ~is_test)
                )
                scores[is_test] = inner_estimator.predict_outputs(X[is_test])[1]
        fitted.calibration = fit_calibration(scores, y, sample_weight)
    return fitted


def supports_weights(estimator: Any) -> bool:
    """Return True if the method with which `fit_estimator` fits `estimator` takes `sample_weight`."""
    method = next(getattr(estimator, name) for name in ("fit_rounds", "fit_arrays", "fit") if hasattr(estimator, name))
    return accepts_weights(method)


def has_only_decision_values(estimator: Any) -> bool:
    """Return True if the class scores of `estimator` are not probabilities."""
    return hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba")


def predict_raw(estimator: Any, X: Any, classify: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Return `y_pred` and, if `classify`, one column of scores for each of `estimator.classes_`."""
    y_pred = np.ravel(estimator.predict(X))
    if not classify:
        return y_pred, None
    if hasattr(estimator, "predict_proba"):
        return y_pred, estimator.predict_proba(X)
    if hasattr(estimator, "decision_function"):
        values = estimator.decision_function(X)
        return y_pred, np.column_stack([-values, values]) if values.ndim == 1 else values
    return y_pred, (y_pred[:, None] == estimator.classes_).astype(float)


def expand_class_scores(
    scores: np.ndarray, class_indices: np.ndarray, n_classes: int, are_decision_values: bool
) -> np.ndarray:
    """Expand `scores`, whose columns are `class_indices`, to `n_classes` columns.

    A class absent from training gets probability 0, or the minimum decision value minus 1.
    """
    if np.array_equal(class_indices, np.arange(n_classes)):
        return scores
    expanded = np.full((len(scores), n_classes), scores.min() - 1 if are_decision_values else 0.0)
    expanded[:, class_indices] = scores
    return expanded


def apply_threshold(probabilities: np.ndarray, positive: int, threshold: float) -> np.ndarray:
    """Return the class index `positive` where its probability is at least `threshold`, else the other index."""
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def decide_labels(
    y_pred: np.ndarray,
    probabilities: np.ndarray | None,
    positive: int | None,
    threshold: float | None,
    error_costs: np.ndarray | None,
) -> np.ndarray:
    """Return the labels at `threshold`, or those with the lowest expected `error_costs`, or else `y_pred`."""
    if probabilities is not None and threshold is not None and positive is not None:
        return apply_threshold(probabilities, positive, threshold)
    if probabilities is not None and error_costs is not None:
        return (probabilities @ error_costs).argmin(1)
    return y_pred
