"""Choose a cut-off on the positive class's score, from predictions of rows that the model was not fitted on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fstrack.evaluation.cross_fitting import generate_parts
from fstrack.metrics import curve_layout, curves
from fstrack.metrics.definitions import Metric
from fstrack.metrics.statistics import ClassificationStats
from fstrack.records.trial import Predictions
from fstrack.serving.estimator import apply_threshold, fit_estimator
from fstrack.utils.weights import take_weights

INNER_FOLD_COUNT = 3
DEFAULT_THRESHOLD = 0.5
CURVE_SUMMARIES = {"roc": curve_layout.THRESHOLD, "bep": curve_layout.BEP_THRESHOLD}


@dataclass(frozen=True)
class ThresholdRule:
    """How a cut-off is chosen.

    Parameters
    ----------
    name : {"roc", "bep", "metric", "specificity", "recall", "precision"}
    positive : int
        The index of the positive class.
    metric : Metric
        What the rule "metric" optimizes.
    level : float, optional
        The required specificity, recall or precision.
    """

    name: str
    positive: int
    metric: Metric
    level: float | None = None

    def __str__(self) -> str:
        return self.name if self.level is None else f"{self.name}={self.level}"

    def find_threshold(self, scores: np.ndarray, y_true: np.ndarray, weights: np.ndarray | None) -> float | None:
        """Return the cut-off for `scores`, which has a column per class, or None if a class has no row."""
        if not len(y_true) or not np.ptp(y_true):
            return None
        if self.name in CURVE_SUMMARIES:
            summaries = curves.compute_class_curves(scores, y_true, np.zeros(len(y_true), np.int64), weights)
            return float(summaries[0, self.positive, CURVE_SUMMARIES[self.name]])
        values, indices = np.unique(-scores[:, self.positive], return_inverse=True)
        totals = np.bincount(2 * indices + (y_true == self.positive), weights, 2 * len(values)).reshape(-1, 2)
        fp, tp = np.vstack([[0, 0], totals.cumsum(0)]).T
        # Step i predicts the i highest scores as positive. A cut-off between two scores is robust to small shifts.
        thresholds = -np.concatenate(
            [[np.nextafter(values[0], -np.inf)], values[:-1] / 2 + values[1:] / 2, values[-1:]]
        )
        return float(thresholds[self._choose_step(tp, fp)])

    def compute_chance_score(self, metric: Metric, positive_rate: float) -> float | None:
        """Return `metric` for random predictions that meet the required level, or None if the rule has none."""
        if self.level is None or metric.from_stats is None or metric.row_loss is not None:
            return None
        rate = {"specificity": 1 - self.level, "recall": self.level, "precision": positive_rate >= self.level}
        steps = np.array([rate[self.name], 1.0])
        return float(metric.from_stats(self._build_stats(steps * positive_rate, steps * (1 - positive_rate)))[0])

    def _choose_step(self, tp: np.ndarray, fp: np.ndarray) -> int:
        """`tp` and `fp` are cumulative counts. A precision that no step reaches yields the most precise step."""
        level = (self.level or 0) - 1e-12
        if self.name == "recall":
            return int(np.argmax(tp >= level * tp[-1]))
        if self.name == "specificity":
            return int(np.flatnonzero(fp[-1] - fp >= level * fp[-1])[-1])
        if self.name == "precision":
            precision = tp / np.maximum(tp + fp, 1e-300)
            return int(np.flatnonzero(precision >= min(level, precision.max()))[-1])
        if (costs := self.metric.error_costs) is not None:
            (tn_cost, fp_cost), (fn_cost, tp_cost) = costs if self.positive else costs[::-1, ::-1]
            losses = (tp_cost - fn_cost) * tp + (fp_cost - tn_cost) * fp
        else:
            assert self.metric.from_stats is not None
            losses = np.nan_to_num(self.metric.to_loss(self.metric.from_stats(self._build_stats(tp, fp))), nan=np.inf)
        ties = np.flatnonzero(losses <= losses.min() + 1e-12 * abs(losses.min()))
        return int(ties[len(ties) // 2])

    @staticmethod
    def _build_stats(tp: np.ndarray, fp: np.ndarray) -> ClassificationStats:
        """The last entries are the class sizes."""
        tn, fn = fp[-1] - fp, tp[-1] - tp
        return ClassificationStats(np.column_stack([tn + fp, fn + tp, tn + fn, fp + tp, tn, tp]), positive=1)


def fit_threshold(
    build: Callable[[], Any],
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    inner_folds: np.ndarray,
    rule: ThresholdRule,
) -> float:
    """Return the cut-off from a cross-validation inside the training rows, so that no scored row affects it."""
    scores = np.full((len(y), 2), np.nan)
    for fold in range(INNER_FOLD_COUNT):
        is_test = inner_folds % INNER_FOLD_COUNT == fold
        if is_test.any() and len(np.unique(y[~is_test])) == 2:
            folds = np.unique(inner_folds[~is_test], return_inverse=True)[1]
            train_weights = take_weights(weights, ~is_test)
            fitted = fit_estimator(build, X[~is_test], y[~is_test], 2, folds, sample_weight=train_weights)
            scores[is_test] = fitted.predict_outputs(X[is_test])[1]
    rows = np.flatnonzero(~np.isnan(scores[:, 0]))
    threshold = rule.find_threshold(scores[rows], y[rows], take_weights(weights, rows))
    return DEFAULT_THRESHOLD if threshold is None else threshold


def cross_fit_threshold(predictions: Predictions, rule: ThresholdRule) -> Predictions:
    """Relabel each part of the rows at the cut-off that `rule` gives on the other parts. No model is fitted."""
    index, scores, y_pred = predictions.validation_index, predictions.scores, predictions.y_pred.copy()
    assert scores is not None
    for train, test in generate_parts(index):
        threshold = rule.find_threshold(scores[train], index.y_true[train], take_weights(index.weights, train))
        if threshold is not None:
            y_pred[test] = apply_threshold(scores[test], rule.positive, threshold)
    return replace(predictions, y_pred=y_pred)
