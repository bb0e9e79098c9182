"""95% intervals of scores, valid also for few rows, groups or folds."""

import numpy as np
from scipy.special import stdtrit

from fstrack.analysis.small_samples import compute_small_sample_margins, compute_unobserved_fractions
from fstrack.metrics.bootstrap import (
    MIN_SAMPLE_COUNT,
    compute_weighted_scores,
    count_expanded_rows,
    draw_bootstrap_counts,
)
from fstrack.metrics.definitions import Metric
from fstrack.metrics.statistics import Z_95
from fstrack.records.result import IntervalEstimate
from fstrack.records.trial import Predictions, ValidationIndex

MIN_PERCENTILE_UNITS = 30  # with fewer units, bootstrap percentiles are truncated by the range of the data
NONNEGATIVE = (0.0, np.inf)
METRIC_RANGES = dict.fromkeys(("mse", "rmse", "mae", "log_loss", "brier", "cost"), NONNEGATIVE) | {
    "r2": (-np.inf, 1),
    "mcc": (-1, 1),
}


def compute_sampling_interval(predictions: Predictions, metric: Metric, seed: int) -> IntervalEstimate | None:
    """Compute the interval of a score on rows that were held out from the search.

    Parameters
    ----------
    predictions : Predictions
        Of a test set, or of the outer folds of a nested search.
    metric : Metric
        For a scikit-learn scorer, the interval is computed from `predictions.custom_scores`.
    seed : int

    Returns
    -------
    IntervalEstimate or None
        None if there is only one group or, for a scorer, only one fold.
    """
    index = predictions.validation_index
    if not is_builtin(metric):
        scores = np.empty(0) if predictions.custom_scores is None else predictions.custom_scores
        scores = scores[np.isfinite(scores)]
        if len(scores) < 2:
            return None
        margin = get_t_quantile(len(scores)) * scores.std(ddof=1) / np.sqrt(len(scores))
        return build_scorer_interval(float(scores.mean()), np.full(2, margin), scores, index)
    group_count = int(index.group.max()) + 1
    batches = draw_bootstrap_counts(group_count, seed, count_expanded_rows(metric, predictions))
    samples = drop_undefined([compute_weighted_scores(metric, predictions, counts) for counts in batches])
    unit_count = int(np.count_nonzero(np.bincount(index.group)))
    if samples is None or unit_count < 2:
        return None
    value = float(compute_weighted_scores(metric, predictions, np.ones((group_count, 1)))[0])
    margins = compute_bootstrap_margins(samples, value, unit_count) * np.sqrt(unit_count / (unit_count - 1))
    return build_metric_interval(value, margins, predictions, metric)


def is_builtin(metric: Metric) -> bool:
    return metric.from_stats is not None or metric.curve_summary is not None


def get_t_quantile(unit_count: int, probability: float = 0.975) -> float:
    return float(stdtrit(unit_count - 1, probability))


def drop_undefined(batches: list[np.ndarray]) -> np.ndarray | None:
    """Concatenate the non-NaN values of `batches`; return None if too few remain."""
    samples = np.concatenate([[], *batches])
    samples = samples[~np.isnan(samples)]
    return samples if len(samples) >= MIN_SAMPLE_COUNT / 2 else None


def compute_bootstrap_margins(samples: np.ndarray, value: float, unit_count: int) -> np.ndarray:
    """Return the distances from `value` to the lower and upper limit, for `samples` drawn from `unit_count` units."""
    low, high = np.percentile(samples, [2.5, 97.5])
    margins, quantile = np.maximum([value - low, high - value], 0), get_t_quantile(unit_count)
    if unit_count < MIN_PERCENTILE_UNITS:
        return np.maximum(margins, quantile * samples.std())
    return margins * quantile / Z_95


def build_metric_interval(
    value: float, margins: np.ndarray, predictions: Predictions, metric: Metric
) -> IntervalEstimate | None:
    """Add the small-sample margins of the built-in `metric` to `margins`, and clip to its range."""
    margins = np.hypot(margins, compute_small_sample_margins(predictions, metric))
    return _clip_interval(value, margins, METRIC_RANGES.get(metric.name, (0, 1)))


def build_scorer_interval(
    value: float, margins: np.ndarray, fold_scores: np.ndarray, index: ValidationIndex, baseline: float | None = None
) -> IntervalEstimate | None:
    """Like `build_metric_interval`, for a scorer, whose range is inferred from the observed `fold_scores`."""
    lowest, highest = np.nanmin(fold_scores), np.nanmax(fold_scores)
    if index.n_classes and lowest >= 0 and 0 < highest <= 1:
        limits, distances = (0.0, 1.0), np.array([value, 1 - value])
    else:
        limits = (-np.inf, 0.0 if highest <= 0 else np.inf)
        # A regression scorer has no worst outcome, so its scale is a fallback for folds that all agree.
        scale = abs(value - (baseline or 0)) or abs(value)
        distances = np.full(2, scale if index.n_classes or margins.max() <= 1e-9 * scale else 0.0)
    fraction = max(compute_unobserved_fractions(index).values())
    return _clip_interval(value, np.hypot(margins, fraction * distances), limits)


def shift_interval(estimate: IntervalEstimate, shift: float, metric: Metric) -> IntervalEstimate:
    """Add `shift` to `estimate`, within the range of `metric`."""
    limits = METRIC_RANGES.get(metric.name, (0, 1)) if is_builtin(metric) else (-np.inf, np.inf)
    return IntervalEstimate(*np.clip(np.array([estimate.value, estimate.low, estimate.high]) + shift, *limits).tolist())


def _clip_interval(value: float, margins: np.ndarray, limits: tuple[float, float]) -> IntervalEstimate | None:
    """Return None if the width is 0, which means that the data hold no information about the uncertainty."""
    low, high = np.clip([value - margins[0], value + margins[1]], min(limits[0], value), max(limits[1], value))
    return IntervalEstimate(value, float(low), float(high)) if low < high else None
