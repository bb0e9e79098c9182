"""From out-of-fold predictions to a trial's metrics, per-fold scores and per-class results."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fstrack.metrics import curve_layout
from fstrack.metrics.curves import compute_class_curves, compute_delong_variance
from fstrack.metrics.definitions import Metric, get_builtin_metrics, get_default_metric_name
from fstrack.metrics.statistics import Z_95, ClassificationStats, compute_defined_mean, compute_repeat_and_fold_stats
from fstrack.records.trial import ClassResults, Predictions, ValidationIndex


@dataclass(frozen=True, eq=False)
class Scores:
    metrics: dict[str, float]
    fold_scores: np.ndarray  # of the study's metric
    classes: ClassResults | None


@dataclass(frozen=True)
class Scorer:
    """Computes every metric of the task, with per-fold scores for the study's `metric`."""

    metric: Metric
    beta: float = 1.0
    cost_metric: Metric | None = None

    def score(self, predictions: Predictions) -> Scores:
        index, is_classification = predictions.validation_index, predictions.validation_index.n_classes > 0
        repeat_stats, fold_stats = compute_repeat_and_fold_stats(predictions)
        curves, curve_stats = None, fold_stats
        if predictions.scores is not None:
            is_pooled = predictions.has_probabilities and needs_pooled_curves(index)
            partition = index.repeat if is_pooled else index.fold
            curves = compute_class_curves(predictions.scores, index.y_true, partition, index.weights)
            curve_stats = repeat_stats if is_pooled else fold_stats

        metrics: dict[str, Any] = {}
        fold_scores = {}
        for metric in filter(None, [*get_builtin_metrics(is_classification, self.beta).values(), self.cost_metric]):
            name, stats = metric.name, [repeat_stats, fold_stats]
            if metric.from_stats:
                stats = compute_repeat_and_fold_stats(predictions, metric.row_loss) if metric.row_loss else stats
                metrics[name] = compute_defined_mean(metric.from_stats(stats[0]))
                if name in (get_default_metric_name(is_classification), self.metric.name):
                    fold_scores[name] = metric.from_stats(stats[1])
            elif curves is not None and isinstance(curve_stats, ClassificationStats):
                values = metric.from_curves(curve_stats, curves[:, :, metric.curve_summary])
                metrics[name] = compute_defined_mean(values)
                if name == self.metric.name and curve_stats is fold_stats:
                    fold_scores[name] = values
        if self.metric.scorer and predictions.custom_scores is not None:
            fold_scores[self.metric.name] = predictions.custom_scores
            metrics[self.metric.name] = compute_defined_mean(predictions.custom_scores)
        metrics |= {f"{name}_se": compute_standard_error(values, index) for name, values in fold_scores.items()}

        classes = None
        if curves is not None and isinstance(repeat_stats, ClassificationStats):
            classes = _compute_class_results(predictions, repeat_stats, curves)
            metrics |= _compute_binary_metrics(predictions, classes, metrics["roc_auc"])
        defined = {name: float(value) for name, value in metrics.items() if np.isfinite(value)}
        return Scores(defined, fold_scores.get(self.metric.name, np.full(index.fold_count, np.nan)), classes)


def needs_pooled_curves(index: ValidationIndex) -> bool:
    """Return True if a class shares no fold with another, as under leave-one-out, so that it has no per-fold curve."""
    is_present = np.zeros((index.fold_count, index.n_classes), bool)
    is_present[index.fold, index.y_true] = True
    return bool((is_present.any(0) & ~is_present[is_present.sum(1) > 1].any(0)).any())


def compute_standard_error(fold_scores: np.ndarray, index: ValidationIndex) -> float:
    """Repeats improve the estimate of the folds' variance, but add no rows and so do not reduce the error."""
    is_defined = ~np.isnan(fold_scores)
    repeats = index.repeat[np.searchsorted(index.fold, np.arange(len(fold_scores)))][is_defined]
    values = fold_scores[is_defined]
    if len(values) < 2:
        return np.nan
    if by_repeat := [part for part in np.split(values, np.flatnonzero(np.diff(repeats)) + 1) if len(part) > 1]:
        return float(np.sqrt(np.mean([part.var(ddof=1) / len(part) for part in by_repeat])))
    effective_fold_count = len(np.unique(index.row)) * index.fold_count / len(index.row)
    return float(values.std(ddof=1) / np.sqrt(effective_fold_count))


def _compute_class_results(predictions: Predictions, stats: ClassificationStats, curves: np.ndarray) -> ClassResults:
    index, class_count = predictions.validation_index, predictions.validation_index.n_classes
    mean = threshold_curves = compute_defined_mean(curves, axis=0)
    if predictions.has_probabilities and predictions.scores is not None:  # one threshold then fits all folds
        pooled = compute_class_curves(predictions.scores, index.y_true, index.repeat, index.weights)
        threshold_curves = compute_defined_mean(pooled, axis=0)
    cells = index.y_true * class_count + predictions.y_pred
    return ClassResults(
        confusion=np.bincount(cells, index.weights, class_count**2).round().astype(int).reshape(-1, class_count),
        precision=compute_defined_mean(stats.precision, axis=0),
        recall=compute_defined_mean(stats.recall, axis=0),
        specificity=1 - compute_defined_mean(stats.fpr, axis=0),
        f1=compute_defined_mean(stats.compute_f_score(1), axis=0),
        roc_auc=mean[:, curve_layout.AUC],
        pr_auc=mean[:, curve_layout.AP],
        bep=mean[:, curve_layout.BEP],
        threshold=threshold_curves[:, curve_layout.THRESHOLD],
        threshold_fpr=threshold_curves[:, curve_layout.THRESHOLD_FPR],
        threshold_tpr=threshold_curves[:, curve_layout.THRESHOLD_TPR],
        roc=mean[:, curve_layout.ROC],
        pr=mean[:, curve_layout.PR],
    )


def _compute_binary_metrics(predictions: Predictions, classes: ClassResults, auc: Any) -> dict[str, Any]:
    index, positive = predictions.validation_index, predictions.validation_index.positive
    if positive is None or predictions.scores is None:
        return {}
    metrics = {"roc_threshold": classes.threshold[positive]}
    if predictions.has_probabilities:
        first = index.select_rows(is_first := index.repeat == 0)
        variance = compute_delong_variance(
            predictions.scores[is_first, positive], first.y_true == positive, first.weights
        )
        margin = Z_95 * np.sqrt(variance)
        metrics |= {"roc_auc_low": np.clip(auc - margin, 0, 1), "roc_auc_high": np.clip(auc + margin, 0, 1)}
    return metrics
