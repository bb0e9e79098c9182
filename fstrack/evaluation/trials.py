"""Assemble a trial from the results of its folds, for the built-in search and for `Tracker`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstrack.evaluation.cross_fitting import to_probabilities
from fstrack.exceptions import FstrackError
from fstrack.metrics.row_losses import compute_brier_losses
from fstrack.metrics.scoring import Scorer
from fstrack.records.trial import Candidate, FoldResult, Predictions, Selection, Trial, ValidationIndex


def build_trial(
    number: int, candidate: Candidate, predictions: Predictions, selection: Selection, scorer: Scorer, seconds: float
) -> Trial:
    """Score `predictions`, whose fits took `seconds` in all."""
    scores = scorer.score(predictions)
    trial = Trial(number, candidate, "complete", {}, scores.fold_scores, predictions, selection, scores.classes)
    metrics = scores.metrics | {"n_features": float(trial.feature_count), "fit_seconds": seconds}
    if predictions.has_decision_values:
        losses = compute_brier_losses(to_probabilities(predictions))
        metrics["brier"] = float(np.average(losses, weights=predictions.validation_index.weights))
    return replace(trial, metrics=metrics)


def pool_predictions(results: Sequence[FoldResult], index: ValidationIndex) -> Predictions:
    """Concatenate `results`, which belong to the first folds of `index`."""
    y_pred = np.concatenate([result.y_pred for result in results])
    fold_scores = [result.scores for result in results if result.scores is not None]
    scores = np.concatenate(fold_scores) if fold_scores else None
    if not np.isfinite(y_pred).all() or (scores is not None and not np.isfinite(scores).all()):
        raise FstrackError("The model predicted values that are not finite.")
    if len(y_pred) < len(index.row):
        index = index.select_rows(slice(len(y_pred)))
    custom_scores = [score for result in results for score in result.custom_scores]
    return Predictions(
        index, y_pred, scores, results[0].has_probabilities, np.array(custom_scores) if custom_scores else None
    )
