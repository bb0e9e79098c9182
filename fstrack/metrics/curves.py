"""ROC and precision-recall curves and their summaries. A row is predicted positive if its score >= the threshold.

Rows are weighted, so the same code serves folds and bootstrap samples.
"""

import numpy as np

from fstrack.metrics.curve_layout import (
    AP,
    AUC,
    BALANCED_AUC,
    BEP,
    BEP_THRESHOLD,
    POINT_COUNT,
    SUMMARY_COUNT,
    THRESHOLD,
    THRESHOLD_FPR,
    THRESHOLD_TPR,
)
from fstrack.utils.jit import device_function, kernel, to_readonly


def compute_class_curves(
    scores: np.ndarray, y_true: np.ndarray, partition: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Compute the one-vs-rest curves of each class in each subset of the rows.

    Parameters
    ----------
    scores : ndarray of shape (n_rows, n_classes)
    y_true : ndarray of shape (n_rows,)
        Class indices.
    partition : ndarray of shape (n_rows,)
        The fold or repeat index of each row, in ascending order from 0.
    weights : ndarray of shape (n_rows,), optional

    Returns
    -------
    ndarray of shape (n_subsets, n_classes, n_values)
        `curve_layout` indexes the last axis. Undefined values are NaN.
    """
    class_scores = to_readonly(scores.T, float)
    offsets = np.searchsorted(partition, np.arange(partition[-1] + 2))
    order = np.argsort(-class_scores, axis=1)
    subsets = partition.astype(np.min_scalar_type(partition[-1]))  # numpy radix-sorts 8- and 16-bit integers
    order = np.take_along_axis(order, np.argsort(subsets[order], axis=1, kind="stable"), axis=1)
    weights = to_readonly(np.ones(len(y_true)) if weights is None else weights, float)
    return _compute_curves(class_scores, order, to_readonly(y_true, np.int64), weights, offsets)


def compute_weighted_summary(
    scores: np.ndarray, y_true: np.ndarray, class_index: int, weights: np.ndarray, summary: int
) -> np.ndarray:
    """Return `summary` (AUC, AP, BEP or BALANCED_AUC) of one class for each row of `weights` (samples × rows)."""
    column, y_true = to_readonly(scores[:, class_index], float), to_readonly(y_true, np.int64)
    return _compute_summaries(
        column, np.argsort(-column), y_true, class_index, scores.shape[1], to_readonly(weights, float), summary
    )


def compute_delong_variance(scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the variance of the AUC, or NaN if either class has fewer than 2 rows."""
    order = np.argsort(scores)
    positives, negatives = order[is_positive[order]], order[~is_positive[order]]
    if min(len(positives), len(negatives)) < 2:
        return np.nan
    row_weights = np.ones(len(scores)) if weights is None else weights

    def compute_component(rows: np.ndarray, others: np.ndarray) -> float:
        totals, shares = np.append(0, row_weights[others].cumsum()), row_weights[rows] / row_weights[rows].sum()
        below, not_above = (totals[scores[others].searchsorted(scores[rows], side)] for side in ("left", "right"))
        placements = (below + not_above) / (2 * totals[-1])
        return float(np.square(shares * (placements - shares @ placements)).sum() * len(rows) / (len(rows) - 1))

    return compute_component(positives, negatives) + compute_component(negatives, positives)


@kernel
def _compute_curves(
    class_scores: np.ndarray, order: np.ndarray, y_true: np.ndarray, weights: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    n_classes, row_count = class_scores.shape
    result = np.full((len(offsets) - 1, n_classes, SUMMARY_COUNT + 2 * POINT_COUNT), np.nan)
    buffer, balanced = np.zeros((3, row_count + 1)), np.empty(row_count)
    for subset in range(len(offsets) - 1):
        rows = slice(offsets[subset], offsets[subset + 1])
        _balance_weights(weights[rows], y_true[rows], n_classes, balanced[rows])
        for label in range(n_classes):
            out, scores, sorted_rows = result[subset, label], class_scores[label], order[label, rows]
            tp, fp, thresholds = _accumulate_counts(scores, sorted_rows, y_true, label, balanced, buffer)
            if tp[-1] == 0 or fp[-1] == 0:
                continue
            out[BALANCED_AUC] = _compute_auc(tp, fp)
            tp, fp, thresholds = _accumulate_counts(scores, sorted_rows, y_true, label, weights, buffer)
            out[AUC], out[AP] = _compute_auc(tp, fp), _compute_average_precision(tp, fp)
            out[BEP], step = _find_break_even_point(tp, fp)
            out[BEP_THRESHOLD] = thresholds[step]
            step = _find_closest_to_corner(tp, fp)
            out[THRESHOLD] = thresholds[step]
            out[THRESHOLD_FPR], out[THRESHOLD_TPR] = fp[step] / fp[-1], tp[step] / tp[-1]
            pr_start = SUMMARY_COUNT + POINT_COUNT
            _interpolate_curves(tp, fp, out[SUMMARY_COUNT:pr_start], out[pr_start:])
    return result


@kernel
def _compute_summaries(
    scores: np.ndarray,
    order: np.ndarray,
    y_true: np.ndarray,
    label: int,
    n_classes: int,
    weights: np.ndarray,
    summary: int,
) -> np.ndarray:
    result = np.full(len(weights), np.nan)
    buffer, balanced = np.zeros((3, len(scores) + 1)), np.empty(len(scores))
    for sample in range(len(weights)):
        if summary == BALANCED_AUC:
            _balance_weights(weights[sample], y_true, n_classes, balanced)
            tp, fp, _ = _accumulate_counts(scores, order, y_true, label, balanced, buffer)
        else:
            tp, fp, _ = _accumulate_counts(scores, order, y_true, label, weights[sample], buffer)
        if tp[-1] == 0 or fp[-1] == 0:
            continue
        if summary == AP:
            result[sample] = _compute_average_precision(tp, fp)
        elif summary == BEP:
            result[sample] = _find_break_even_point(tp, fp)[0]
        else:
            result[sample] = _compute_auc(tp, fp)
    return result


@device_function
def _balance_weights(weights: np.ndarray, y_true: np.ndarray, n_classes: int, out: np.ndarray) -> None:
    """Scale `weights` to sum to 1 in each class. The mean one-vs-rest AUC then equals Hand and Till's M."""
    totals = np.zeros(n_classes)
    for row in range(len(y_true)):
        totals[y_true[row]] += weights[row]
    for row in range(len(y_true)):
        out[row] = weights[row] / totals[y_true[row]] if weights[row] else 0.0


@device_function
def _accumulate_counts(
    scores: np.ndarray, order: np.ndarray, y_true: np.ndarray, label: int, weights: np.ndarray, buffer: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return true positives, false positives and the threshold at each distinct score, descending. Step 0 is (0, 0)."""
    tp, fp, thresholds = buffer[0], buffer[1], buffer[2]
    step, tp_total, fp_total, threshold = 0, 0.0, 0.0, np.nan
    for row in order:
        if weights[row]:
            step += scores[row] != threshold
            threshold = scores[row]
            tp_total += weights[row] * (y_true[row] == label)
            fp_total += weights[row] * (y_true[row] != label)
            tp[step], fp[step], thresholds[step] = tp_total, fp_total, threshold
    return tp[: step + 1], fp[: step + 1], thresholds[: step + 1]


@device_function
def _compute_auc(tp: np.ndarray, fp: np.ndarray) -> float:
    total = 0.0
    for step in range(1, len(tp)):
        total += (fp[step] - fp[step - 1]) * (tp[step] + tp[step - 1])
    return total / (2 * tp[-1] * fp[-1])


@device_function
def _compute_average_precision(tp: np.ndarray, fp: np.ndarray) -> float:
    total = 0.0
    for step in range(1, len(tp)):
        total += (tp[step] - tp[step - 1]) * tp[step] / (tp[step] + fp[step])
    return total / tp[-1]


@device_function
def _find_break_even_point(tp: np.ndarray, fp: np.ndarray) -> tuple[float, int]:
    """Return the precision of the top P rows, where P is the number of positives, and the step that contains row P."""
    step = 1
    while tp[step] + fp[step] < tp[-1]:
        step += 1
    previous_count = tp[step - 1] + fp[step - 1]
    tie_precision = (tp[step] - tp[step - 1]) / (tp[step] + fp[step] - previous_count)
    return (tp[step - 1] + (tp[-1] - previous_count) * tie_precision) / tp[-1], step


@device_function
def _find_closest_to_corner(tp: np.ndarray, fp: np.ndarray) -> int:
    """Return the step whose ROC point is closest to (0, 1)."""
    best_step, min_distance = 1, np.inf
    for step in range(1, len(tp)):
        distance = (fp[step] / fp[-1]) ** 2 + (1 - tp[step] / tp[-1]) ** 2
        if distance < min_distance - 1e-14:
            best_step, min_distance = step, distance
    return best_step


@device_function
def _interpolate_curves(tp: np.ndarray, fp: np.ndarray, roc: np.ndarray, pr: np.ndarray) -> None:
    """Fill `roc` and `pr` with the curves' values on `CURVE_GRID`."""
    last_step, roc_step, pr_step = len(tp) - 1, 0, 1
    for point in range(POINT_COUNT):
        rate = point / (POINT_COUNT - 1)
        while roc_step < last_step and fp[roc_step + 1] <= rate * fp[-1] + 1e-9:
            roc_step += 1
        count = tp[roc_step]
        if roc_step < last_step:
            count += (tp[roc_step + 1] - count) * (rate * fp[-1] - fp[roc_step]) / (fp[roc_step + 1] - fp[roc_step])
        roc[point] = count / tp[-1]
        while tp[pr_step] == 0 or tp[pr_step] < rate * tp[-1] - 1e-9:
            pr_step += 1
        pr[point] = tp[pr_step] / (tp[pr_step] + fp[pr_step])
