"""Margins for outcomes that a small sample may not contain, and that no resampling of it can produce.

An outcome with probability `1 - 0.025 ** (1 / n)` is absent from 2.5% of samples of size n. The margins are the changes
in the metric if that fraction of one class were predicted wrongly, or correctly. For an error rate of 0 this gives the
Clopper-Pearson bound. The margins shrink as 1 / n, so they are negligible beside the bootstrap's on large samples.
"""

from dataclasses import replace

import numpy as np

from fstrack.metrics.bootstrap import compute_weighted_scores
from fstrack.metrics.definitions import Metric
from fstrack.records.trial import Predictions, ValidationIndex
from fstrack.utils.weights import take_weights

TAIL_PROBABILITY = 0.025
MAX_PERTURBED_CLASSES = 4


def compute_unobserved_fractions(index: ValidationIndex) -> dict[int, float]:
    """Return the largest plausible rate of an unobserved outcome in each of the rarest classes (0 in regression)."""
    rows = np.unique(index.row, return_index=True)[1]
    y, groups = index.y_true[rows], index.group[rows]
    if not index.n_classes:
        return {0: _to_fraction(len(y) / _compute_design_effect(y, groups), groups)}
    sizes = np.bincount(y)
    labels = [int(label) for label in np.argsort(sizes, kind="stable") if sizes[label]][:MAX_PERTURBED_CLASSES]
    return {
        label: _to_fraction(sizes[label] / _compute_design_effect(y == label, groups), groups[y == label])
        for label in labels
    }


def compute_small_sample_margins(predictions: Predictions, metric: Metric) -> np.ndarray:
    """Return how far the built-in `metric` could be below and above its value on `predictions`."""
    index = predictions.validation_index
    fractions = compute_unobserved_fractions(index)
    labels, rows = np.array(list(fractions)), slice(0, int(np.searchsorted(index.repeat, 1)))
    y_true, y_pred = index.y_true[rows], predictions.y_pred[rows]
    if index.n_classes:
        synthetic = _make_class_rows(predictions, labels, metric)
        strata, stratum_count = y_true, index.n_classes
    else:
        synthetic = _make_regression_rows(y_true, y_pred)
        strata, stratum_count = np.zeros(len(y_true), np.int64), 1

    # Each stratum and each synthetic row is a group. Sample 0 is the data; sample i + 1 adds synthetic row i.
    synthetic_count, sizes = 2 * len(labels), np.bincount(strata, take_weights(index.weights, rows), stratum_count)
    weights = np.zeros((stratum_count + synthetic_count, 1 + synthetic_count))
    weights[:stratum_count] = 1
    for row, label in enumerate(np.tile(labels, 2)):
        weights[label, row + 1] = 1 - fractions[label]
        weights[stratum_count + row, row + 1] = fractions[label] * sizes[label]

    groups = np.concatenate([strata, stratum_count + np.arange(synthetic_count)])
    zeros, scores = np.zeros(len(groups), np.int64), None
    if predictions.scores is not None and synthetic[2] is not None:
        scores = np.concatenate([predictions.scores[rows], synthetic[2]])
    if index.weights is not None:
        index = replace(index, weights=np.append(index.weights[rows], np.ones(synthetic_count)))
    index = replace(index, row=zeros, fold=zeros, repeat=zeros, group=groups, y_true=np.append(y_true, synthetic[0]))
    extended = Predictions(index, np.append(y_pred, synthetic[1]), scores, predictions.has_probabilities)
    values = compute_weighted_scores(metric, extended, weights)
    changes = np.nan_to_num(values - values[0])
    return np.array([-changes.min(), changes.max()])


def _make_class_rows(
    predictions: Predictions, labels: np.ndarray, metric: Metric
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Return y_true, y_pred and scores of a misclassified row for each of `labels`, then of a correct row for each."""
    index, scores = predictions.validation_index, predictions.scores
    y_true = np.tile(labels, 2)
    y_pred = np.concatenate([np.where(labels == labels[0], (labels + 1) % index.n_classes, labels[0]), labels])
    if scores is None or not metric.needs_probabilities:
        return y_true, y_pred, None
    if metric.from_stats:
        # Log loss is unbounded: assume an error as confident as this model gets, within what the sample can resolve.
        likelihoods = scores[np.arange(len(scores)), index.y_true]
        low, high = min(likelihoods.min(), max(scores.min(), 1 / (len(scores) + 2))), 1.0
    else:
        magnitude = 2 * float(np.abs(scores).max()) + 1
        low, high = -magnitude, magnitude
    return y_true, y_pred, np.where(y_pred[:, None] == np.arange(index.n_classes), high, low)


def _make_regression_rows(y_true: np.ndarray, y_pred: np.ndarray) -> tuple[np.ndarray, np.ndarray, None]:
    """Return y_true and y_pred of a row with the largest observed residual, and of a row with residual 0."""
    residuals = np.abs(y_pred - y_true)
    max_residual = residuals.max() + (y_true.std() if np.ptp(residuals) <= 1e-9 * y_true.std() else 0)
    return np.full(2, y_true.mean()), y_true.mean() + np.array([max_residual, 0]), None


def _compute_design_effect(values: np.ndarray, groups: np.ndarray) -> float:
    """Return the factor, at least 1, by which the clustering in `groups` inflates the variance of the mean."""
    centered = values - values.mean()
    total = centered @ centered
    return max(1.0, float(np.square(np.bincount(groups, centered)).sum() / total)) if total else float(len(values))


def _to_fraction(effective_size: float, groups: np.ndarray) -> float:
    return 1 - TAIL_PROBABILITY ** (1 / max(effective_size, int(np.count_nonzero(np.bincount(groups)))))
