"""The expected score: bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis 2018)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fstrack.analysis.intervals import (
    build_metric_interval,
    build_scorer_interval,
    compute_bootstrap_margins,
    drop_undefined,
    is_builtin,
)
from fstrack.analysis.leaderboard import get_complexity
from fstrack.metrics.bootstrap import compute_weighted_scores, count_expanded_rows, draw_bootstrap_counts
from fstrack.metrics.definitions import Metric
from fstrack.metrics.statistics import compute_defined_mean
from fstrack.records.result import IntervalEstimate
from fstrack.records.trial import Predictions, Trial

ScoreFunction = Callable[[int, np.ndarray], np.ndarray]  # (trial index, units × samples weights) -> score by sample


@dataclass(frozen=True, eq=False)
class CorrectedScores:
    scores: np.ndarray  # by bootstrap sample; NaN where undefined
    unit_count: int
    modal_predictions: Predictions  # of the trial that most samples selected


def estimate_expected_score(
    trials: Sequence[Trial], metric: Metric, seed: int, tolerance: float | None = None, baseline: float | None = None
) -> IntervalEstimate | None:
    """Select a trial on each bootstrap sample and score it on the out-of-bag rows.

    Groups of rows are resampled if `metric` can be computed from pooled predictions, and folds otherwise.

    Parameters
    ----------
    trials : sequence of Trial
        The eligible trials. Ties go to the first.
    metric : Metric
    seed : int
    tolerance : float, optional
        If set, select the simplest trial among those within `tolerance` of the sample's best loss.
    baseline : float, optional
        The score of a constant prediction. It sets the scale of a scorer whose range is unknown.

    Returns
    -------
    IntervalEstimate or None
        None if a trial has no predictions, or if there are too few units to resample.
    """
    samples = draw_corrected_scores(trials, metric, seed, tolerance)
    if samples is None or (scores := drop_undefined([samples.scores])) is None:
        return None
    value, predictions = float(scores.mean()), samples.modal_predictions
    margins = compute_bootstrap_margins(scores, value, samples.unit_count)
    if is_builtin(metric):
        return build_metric_interval(value, margins, predictions, metric)
    fold_scores = np.concatenate([trial.fold_scores for trial in trials])
    return build_scorer_interval(value, margins, fold_scores, predictions.validation_index, baseline)


def estimate_paired_difference(
    first: CorrectedScores | None, second: CorrectedScores | None
) -> IntervalEstimate | None:
    """Return `second` minus `first`, which were drawn with one seed from the same folds; None if they cannot pair."""
    if (
        first is None
        or second is None
        or (first.unit_count, len(first.scores)) != (second.unit_count, len(second.scores))
    ):
        return None
    if (differences := drop_undefined([second.scores - first.scores])) is None:
        return None
    value = float(differences.mean())
    below, above = compute_bootstrap_margins(differences, value, first.unit_count).tolist()
    return IntervalEstimate(value, value - below, value + above)


def draw_corrected_scores(
    trials: Sequence[Trial], metric: Metric, seed: int, tolerance: float | None = None
) -> CorrectedScores | None:
    """Return the bootstrap samples of `estimate_expected_score`, whose parameters these are."""
    predictions = [trial.predictions for trial in trials if trial.predictions]
    if not predictions or len(predictions) < len(trials):
        return None
    index = predictions[0].validation_index
    has_comparable_scores = not metric.needs_probabilities or all(item.has_probabilities for item in predictions)
    if is_pooled := is_builtin(metric) and has_comparable_scores:
        unit_count = int(np.count_nonzero(np.bincount(index.group)))
        batches = draw_bootstrap_counts(int(index.group.max()) + 1, seed, count_expanded_rows(metric, predictions[0]))
    elif any(np.isnan(trial.fold_scores).all() for trial in trials):
        return None
    else:
        unit_count = int(index.fold[index.repeat == 0][-1]) + 1  # later repeats contain the same rows
        batches = draw_bootstrap_counts(unit_count, seed)

    def compute_scores(trial_index: int, weights: np.ndarray) -> np.ndarray:
        if is_pooled:
            return compute_weighted_scores(metric, predictions[trial_index], weights)
        return compute_defined_mean(trials[trial_index].fold_scores[:unit_count, None], 0, weights)

    complexities = np.unique([get_complexity(trial) for trial in trials], axis=0, return_inverse=True)[1]
    scores, modal_index = _score_out_of_bag(compute_scores, batches, metric, complexities, tolerance)
    return CorrectedScores(scores, unit_count, predictions[modal_index]) if unit_count > 1 else None


def _score_out_of_bag(
    compute_scores: ScoreFunction,
    batches: Iterable[np.ndarray],
    metric: Metric,
    complexities: np.ndarray,
    tolerance: float | None,
) -> tuple[np.ndarray, int]:
    """Return the out-of-bag score of each sample's selected trial, and the index of the most often selected trial."""
    scores, selection_counts = [], np.zeros(len(complexities), int)
    for counts in batches:
        losses = metric.to_loss(np.array([compute_scores(index, counts) for index in range(len(complexities))]))
        losses[np.isnan(losses)] = np.inf
        is_defined = np.isfinite(losses).any(0)
        if tolerance is not None:
            tied = np.where(losses <= losses.min(0) + tolerance, complexities[:, None], np.inf)
            losses = np.where(tied == tied.min(0), losses, np.inf)
        selected = losses.argmin(0)
        selection_counts += np.bincount(selected[is_defined], minlength=len(complexities))
        scores.append(np.full(len(selected), np.nan))
        for index in np.unique(selected[is_defined]):
            is_selected = is_defined & (selected == index)
            scores[-1][is_selected] = compute_scores(index, (counts[:, is_selected] == 0).astype(float))
    return np.concatenate(scores), int(selection_counts.argmax())
