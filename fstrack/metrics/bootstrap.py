"""Metrics on bootstrap samples of the validation rows, without refitting."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from fstrack.metrics.definitions import Metric
from fstrack.metrics.statistics import ClassificationStats, build_stats, compute_defined_mean, compute_row_terms
from fstrack.records.trial import Predictions

MAX_SAMPLE_COUNT = 1000
MIN_SAMPLE_COUNT = 200
MAX_DRAW_COUNT = 30_000_000  # large tables have narrow intervals and need fewer samples
MAX_BATCH_DRAWS = 8_000_000


def draw_bootstrap_counts(unit_count: int, seed: int, row_count: int = 0) -> Iterator[np.ndarray]:
    """Yield batches of shape (`unit_count`, samples): how often each unit was drawn.

    Pass `row_count` if the counts will be expanded to that many rows, so that time and memory stay bounded.
    """
    generator, sample_size = np.random.default_rng(seed), max(unit_count, row_count)
    remaining = int(np.clip(MAX_DRAW_COUNT // sample_size, MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT))
    while remaining:
        batch_size = min(remaining, max(1, MAX_BATCH_DRAWS // sample_size))
        remaining -= batch_size
        cells = generator.integers(unit_count, size=(unit_count, batch_size)) * batch_size + np.arange(batch_size)
        yield np.bincount(cells.ravel(), minlength=unit_count * batch_size).reshape(-1, batch_size).astype(float)


def count_expanded_rows(metric: Metric, predictions: Predictions) -> int:
    """Return the number of rows that `compute_weighted_scores` expands the weights to."""
    return 0 if metric.from_stats else int(np.bincount(predictions.validation_index.repeat).max())


def compute_weighted_scores(metric: Metric, predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """Return `metric` for each column of `weights` (groups × samples), pooled by repeat and averaged over repeats."""
    index = predictions.validation_index
    sum_indices, terms, sum_count = compute_row_terms(predictions, metric.row_loss)
    values = []
    for rows in np.split(np.arange(len(terms)), np.flatnonzero(np.diff(index.repeat)) + 1):
        coordinates = sum_indices[rows].ravel(), np.repeat(index.group[rows], terms.shape[1])
        group_sums = sparse.csc_array((terms[rows].ravel(), coordinates), shape=(sum_count, len(weights)))
        group_sums.eliminate_zeros()
        stats = build_stats((group_sums @ weights).T, index, metric.row_loss)
        if metric.from_stats:
            values.append(metric.from_stats(stats))
        elif isinstance(stats, ClassificationStats):
            values.append(metric.from_curves(stats, _compute_class_summaries(metric, predictions, rows, weights)))
    return compute_defined_mean(np.array(values), axis=0)


def _compute_class_summaries(
    metric: Metric, predictions: Predictions, rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return `metric.curve_summary` on `rows`, as samples × classes. Classes that `metric` ignores are NaN."""
    from fstrack.metrics.curves import compute_weighted_summary  # imports numba

    index = predictions.validation_index
    summaries = np.full((weights.shape[1], index.n_classes), np.nan)
    if predictions.scores is None or metric.curve_summary is None:
        return summaries
    scores, y_true = predictions.scores[rows], index.y_true[rows]
    row_weights = np.ascontiguousarray(weights[index.group[rows]].T)
    if index.weights is not None:
        row_weights *= index.weights[rows]
    labels = list(range(index.n_classes))
    if index.positive is not None and metric.from_curves is ClassificationStats.aggregate_classes:
        labels = [index.positive]
    for label in labels:
        summaries[:, label] = compute_weighted_summary(scores, y_true, label, row_weights, metric.curve_summary)
    return summaries
