"""Paired differences between two studies: on the folds that they share, or on new rows."""

from dataclasses import replace

import numpy as np

from fstrack.analysis.bias_correction import CorrectedScores, draw_corrected_scores, estimate_paired_difference
from fstrack.analysis.intervals import is_builtin
from fstrack.analysis.leaderboard import Leaderboard
from fstrack.analysis.small_samples import compute_small_sample_margins
from fstrack.metrics.bootstrap import compute_weighted_scores, count_expanded_rows, draw_bootstrap_counts
from fstrack.metrics.definitions import Metric
from fstrack.records.result import IntervalEstimate
from fstrack.records.trial import Predictions


def have_same_folds(first: Leaderboard, second: Leaderboard) -> bool:
    """Return True if both studies scored the same rows, with the same labels and weights, in the same folds."""
    indices = [
        board.best_trial.predictions and board.best_trial.predictions.validation_index for board in (first, second)
    ]
    if indices[0] is None or indices[1] is None:
        return False
    return all(np.array_equal(value, getattr(indices[1], name)) for name, value in vars(indices[0]).items())


def compare_on_folds(first: Leaderboard, second: Leaderboard, difference: float) -> IntervalEstimate | None:
    """Return an interval around `difference`, that of the expected scores, from their common bootstrap samples."""
    samples = (
        draw_corrected_scores(sorted(board.eligible_trials, key=lambda trial: trial.number), board.metric, seed=0)
        for board in (first, second)
    )
    if (estimate := estimate_paired_difference(*samples)) is None:
        return None
    # The samples omit the ensembles, whose gains are part of `difference` and as uncertain as they are large.
    centered = _center_interval(estimate, difference)
    covering = replace(centered, low=min(estimate.low, centered.low), high=max(estimate.high, centered.high))
    return _add_small_sample_margin(
        covering, [first.best_trial.predictions, second.best_trial.predictions], first.metric
    )


def compare_on_rows(first: Predictions, second: Predictions, metric: Metric) -> IntervalEstimate | None:
    """Return `second` minus `first`, which share their validation index; None if `metric` is undefined."""
    unit_count, samples, values = int(first.validation_index.group.max()) + 1, [], []
    for predictions in (first, second):
        batches = draw_bootstrap_counts(unit_count, 0, count_expanded_rows(metric, predictions))
        scores = np.concatenate([compute_weighted_scores(metric, predictions, counts) for counts in batches])
        samples.append(CorrectedScores(scores, unit_count, predictions))
        values.append(float(compute_weighted_scores(metric, predictions, np.ones((unit_count, 1)))[0]))
    estimate = estimate_paired_difference(*samples) if unit_count > 1 else None
    if estimate is None:
        return None
    return _add_small_sample_margin(_center_interval(estimate, values[1] - values[0]), [first, second], metric)


def _add_small_sample_margin(
    estimate: IntervalEstimate, sides: list[Predictions | None], metric: Metric
) -> IntervalEstimate:
    """If the labels differ in few rows, all of them can favor one side by chance, which no resample would show."""
    labeled_sides = [side for side in sides if side and side.validation_index.n_classes]
    if not labeled_sides or metric.needs_probabilities or not is_builtin(metric):
        return estimate
    margin = max(compute_small_sample_margins(side, metric).max() for side in labeled_sides)
    below, above = np.hypot([estimate.value - estimate.low, estimate.high - estimate.value], margin).tolist()
    return replace(estimate, low=estimate.value - below, high=estimate.value + above)


def _center_interval(estimate: IntervalEstimate, value: float) -> IntervalEstimate:
    shift = value - estimate.value
    return replace(estimate, value=value, low=estimate.low + shift, high=estimate.high + shift)
