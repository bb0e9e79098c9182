"""Whether the trials predict anything: at the study's metric or, failing that, in how they rank the rows."""

from collections.abc import Sequence

import numpy as np

from fstrack.analysis.intervals import get_t_quantile
from fstrack.metrics.bootstrap import draw_bootstrap_counts
from fstrack.metrics.curve_layout import AUC, BALANCED_AUC
from fstrack.metrics.definitions import Metric
from fstrack.records.result import IntervalEstimate, RankingScore
from fstrack.records.trial import Predictions, Trial, ValidationIndex

MAX_RANKED_ROWS = 50_000
RANKING_QUANTILE = 0.99  # stricter than 0.975, because this is a second test on the same rows
OUT_OF_BAG_INFLATION = np.sqrt(np.exp(1) - 1)  # sd of an out-of-bag mean, relative to the standard error


def beats_baseline(estimate: IntervalEstimate, baseline: float, metric: Metric) -> bool:
    """Return True if the whole interval is better than `baseline`."""
    return max(metric.to_loss(estimate.low), metric.to_loss(estimate.high)) < metric.to_loss(baseline)


def detect_signal(
    trials: Sequence[Trial], metric: Metric, expected: IntervalEstimate | None, baseline: float | None, seed: int
) -> tuple[bool | None, RankingScore | None]:
    """Return `Answer.signal` and `Answer.ranking`. The ranking is None if `expected` beats `baseline`."""
    if expected is None or baseline is None:
        return None, None
    if beats_baseline(expected, baseline, metric):
        return True, None
    if metric.curve_summary in (AUC, BALANCED_AUC):
        return False, None
    ranking = estimate_ranking_score([trial.predictions for trial in trials if trial.predictions], seed)
    return (None if ranking and ranking.low > ranking.chance else False), ranking


def estimate_ranking_score(predictions: Sequence[Predictions], seed: int) -> RankingScore | None:
    """Return the bias-corrected ROC AUC, or Spearman correlation, of the best of `predictions`.

    Rows are ranked within their fold, because decision values are not comparable between folds. Both statistics are
    then the covariance of score ranks with centered targets, a sum over rows, so the bootstrap is one matrix product.
    """
    index = predictions[0].validation_index
    rows = _sample_rows(index)
    partition, targets = index.fold[rows], _center_targets(index, rows, index.fold[rows])
    pooled_targets = _center_targets(index, rows, index.repeat[rows])
    if np.square(targets).sum() < np.square(pooled_targets).sum() / 2:  # as in leave-one-out
        partition, targets = index.repeat[rows], pooled_targets
    groups = np.unique(index.group[rows], return_inverse=True)[1]
    group_sizes, total_squares = np.bincount(groups), np.square(targets).sum()
    if len(group_sizes) < 2 or not total_squares:
        return None
    terms = ((_rank_within(_get_scores(item, rows), partition) * targets).sum(1) for item in predictions)
    group_sums = np.array([np.bincount(groups, row_terms) for row_terms in terms]) * len(rows) / total_squares

    batches = []
    for counts in draw_bootstrap_counts(len(group_sizes), seed):
        is_out_of_bag = (counts == 0).T
        sums = (group_sums[(group_sums @ counts).argmax(0)] * is_out_of_bag).sum(1)
        sizes = is_out_of_bag @ group_sizes
        batches.append(sums[sizes > 0] / sizes[sizes > 0])
    samples = np.concatenate(batches)
    # The standard error under the null hypothesis is a lower bound where the bootstrap has too few rows of a class.
    repeat_count = len(rows) / len(np.unique(index.row[rows]))
    null_deviation = OUT_OF_BAG_INFLATION * np.sqrt(repeat_count / (12 * total_squares))
    margin = get_t_quantile(len(group_sizes), RANKING_QUANTILE) * max(samples.std(), null_deviation)
    name, chance, minimum = ("roc_auc", 0.5, 0) if index.n_classes else ("spearman", 0.0, -1)
    value, low, high = np.clip(chance + samples.mean() + np.array([0, -margin, margin]), minimum, 1).tolist()
    return RankingScore(value, low, high, name, chance)


def _sample_rows(index: ValidationIndex) -> np.ndarray:
    """Return all rows or a sorted sample. Classes get equal quotas, so that rare ones are kept entirely."""
    row_count = len(index.row)
    if row_count <= MAX_RANKED_ROWS:
        return np.arange(row_count)
    rate = MAX_RANKED_ROWS / (
        index.n_classes * np.bincount(index.y_true)[index.y_true] if index.n_classes else row_count
    )
    return np.flatnonzero(np.random.default_rng(0).random(row_count) < rate)


def _get_scores(predictions: Predictions, rows: np.ndarray) -> np.ndarray:
    index = predictions.validation_index
    if predictions.scores is None:
        return _encode_columns(predictions.y_pred[rows], index).astype(float)
    return predictions.scores[rows][:, _get_labels(index)]


def _get_labels(index: ValidationIndex) -> np.ndarray:
    return np.arange(index.n_classes) if index.positive is None else np.array([index.positive])


def _encode_columns(y: np.ndarray, index: ValidationIndex) -> np.ndarray:
    return y[:, None] == _get_labels(index) if index.n_classes else y[:, None]


def _center_targets(index: ValidationIndex, rows: np.ndarray, partition: np.ndarray) -> np.ndarray:
    """Return class indicators, or ranks of regression targets, with mean 0 in each subset of `partition`."""
    columns = _encode_columns(index.y_true[rows], index)
    if not index.n_classes:
        return _rank_within(columns, partition)
    sizes = np.bincount(partition)[partition]
    return np.column_stack([column - np.bincount(partition, column)[partition] / sizes for column in columns.T])


def _rank_within(columns: np.ndarray, partition: np.ndarray) -> np.ndarray:
    """Return the midranks of each column within each subset of the ascending `partition`, scaled to (-0.5, 0.5)."""
    starts, sizes = np.searchsorted(partition, partition), np.bincount(partition)[partition]
    ranks = np.empty(columns.shape)
    for column_index, column in enumerate(columns.T):
        keys = partition.astype(np.int64) * len(column) + np.unique(column, return_inverse=True)[1]
        _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        ranks[:, column_index] = ((counts.cumsum() - counts / 2)[inverse] - starts) / sizes - 0.5
    return ranks
