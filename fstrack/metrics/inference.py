"""Score a fitted model's predictions on labeled inference data."""

from typing import Any

import numpy as np

from fstrack.exceptions import InputError
from fstrack.metrics.definitions import get_builtin_metrics, get_default_metric_name, make_cost_metric
from fstrack.metrics.scoring import Scorer
from fstrack.records.dataset import Schema
from fstrack.records.trial import Predictions, Trial, ValidationIndex
from fstrack.utils.weights import take_weights


def score_predictions(
    y_true: np.ndarray,
    y_pred: np.ndarray,
    scores: np.ndarray | None,
    schema: Schema,
    has_probabilities: bool = True,
    *,
    beta: float = 1.0,
    weights: np.ndarray | None = None,
    error_costs: Any = None,
) -> Trial:
    """In `y_true`, NaN marks a row without a label, and the index after the last class an unseen class."""
    rows, class_count = np.flatnonzero(np.isfinite(y_true) & (weights is None or weights > 0)), len(schema.classes)
    if not len(rows) or len(y_true) != len(y_pred):
        raise InputError(f"y has {len(rows):,} labels for {len(y_pred):,} rows.")
    y_true, y_pred = y_true[rows], y_pred[rows]
    if class_count:
        y_true, class_count = y_true.astype(np.int64), max(class_count, int(y_true.max()) + 1)
    if scores is not None:
        scores = np.pad(scores[rows], [(0, 0), (0, class_count - scores.shape[1])])
    zeros = np.zeros(len(rows), np.int64)
    index = ValidationIndex(
        rows, zeros, zeros, np.arange(len(rows)), y_true, class_count, schema.positive, take_weights(weights, rows)
    )
    predictions = Predictions(index, y_pred, scores, has_probabilities)
    metric = get_builtin_metrics(class_count > 0)[get_default_metric_name(class_count > 0)]
    if error_costs is not None:  # an unseen class costs as much as the worst error
        error_costs = np.pad(error_costs, (0, class_count - len(error_costs)), constant_values=np.max(error_costs))
    result = Scorer(metric, beta, None if error_costs is None else make_cost_metric(error_costs)).score(predictions)
    return Trial(0, None, "complete", result.metrics, predictions=predictions, classes=result.classes)
