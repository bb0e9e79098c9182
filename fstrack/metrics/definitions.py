"""Every built-in metric: its name, its direction and its formula."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from fstrack.metrics import curve_layout
from fstrack.metrics.row_losses import compute_brier_losses, compute_error_costs, compute_log_losses
from fstrack.metrics.statistics import ClassificationStats, RowLoss, compute_defined_mean

StatsFormula = Callable[[ClassificationStats], np.ndarray]
ClassAverage = Callable[[ClassificationStats, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Metric:
    """A metric, computed in one of three ways.

    `from_stats` takes statistics pooled within a repeat. `from_curves` averages one `curve_summary` per class. `scorer`
    is a `CustomScorer`, which is called on each fold.
    """

    name: str
    greater_is_better: bool = True
    from_stats: Callable[[Any], np.ndarray] | None = None
    curve_summary: int | None = None
    from_curves: ClassAverage = ClassificationStats.aggregate_classes
    scorer: Any = None
    row_loss: RowLoss | None = None  # `from_stats` then receives its mean
    error_costs: np.ndarray | None = field(default=None, compare=False)  # of the metric "cost"
    needs_probabilities: bool = False  # to pool scores across folds
    rewards_rare_classes: bool = False

    def to_loss(self, value: Any) -> Any:
        return -value if self.greater_is_better else value


def get_default_metric_name(is_classification: bool) -> str:
    return "error" if is_classification else "mse"


@cache
def get_builtin_metrics(is_classification: bool, beta: float = 1.0) -> dict[str, Metric]:
    metrics = _list_classification_metrics(beta) if is_classification else _list_regression_metrics()
    return {metric.name: metric for metric in metrics}


def make_cost_metric(error_costs: Any) -> Metric:
    """Return the mean cost per row, for a matrix of true × predicted classes."""
    costs = np.array(error_costs, float)
    return _make_loss_metric("cost", partial(compute_error_costs, costs), error_costs=costs)


def _make_loss_metric(name: str, row_loss: RowLoss, **options: Any) -> Metric:
    return Metric(name, False, lambda stats: stats.mean_loss, row_loss=row_loss, **options)


def _list_regression_metrics() -> list[Metric]:
    return [
        Metric("mse", False, lambda stats: stats.mse),
        Metric("rmse", False, lambda stats: np.sqrt(stats.mse)),
        Metric("mae", False, lambda stats: stats.mae),
        Metric("r2", True, lambda stats: stats.r2),
    ]


def _list_classification_metrics(beta: float) -> list[Metric]:
    return [
        Metric("error", False, lambda stats: stats.error),
        Metric("accuracy", True, lambda stats: stats.accuracy),
        _make_class_metric("balanced_accuracy", lambda stats: compute_defined_mean(stats.recall)),
        *_make_averaged_metrics("precision", lambda stats: stats.precision),
        *_make_averaged_metrics("recall", lambda stats: stats.recall),
        *_make_averaged_metrics("f1", lambda stats: stats.compute_f_score(1)),
        _make_class_metric("fbeta", lambda stats: stats.aggregate_classes(stats.compute_f_score(beta))),
        _make_class_metric("specificity", lambda stats: 1 - stats.aggregate_classes(stats.fpr)),
        _make_class_metric("fpr", lambda stats: stats.aggregate_classes(stats.fpr), greater_is_better=False),
        _make_class_metric("mcc", lambda stats: stats.mcc),
        _make_loss_metric("log_loss", compute_log_losses, needs_probabilities=True),
        _make_loss_metric("brier", compute_brier_losses, needs_probabilities=True),
        _make_curve_metric("roc_auc", curve_layout.AUC),
        _make_curve_metric("roc_auc_weighted", curve_layout.AUC, ClassificationStats.average_by_support),
        _make_curve_metric("hand_till", curve_layout.BALANCED_AUC, lambda _, values: compute_defined_mean(values)),
        _make_curve_metric("pr_auc", curve_layout.AP),
        _make_curve_metric("bep", curve_layout.BEP),
    ]


def _make_class_metric(name: str, formula: StatsFormula, greater_is_better: bool = True) -> Metric:
    return Metric(name, greater_is_better, formula, rewards_rare_classes=True)


def _make_averaged_metrics(name: str, by_class: StatsFormula) -> list[Metric]:
    return [
        _make_class_metric(name, lambda stats: stats.aggregate_classes(by_class(stats))),
        Metric(f"{name}_micro", from_stats=lambda stats: stats.accuracy),
        Metric(f"{name}_weighted", from_stats=lambda stats: stats.average_by_support(by_class(stats))),
    ]


def _make_curve_metric(
    name: str, summary: int, average: ClassAverage = ClassificationStats.aggregate_classes
) -> Metric:
    return Metric(name, curve_summary=summary, from_curves=average, needs_probabilities=True)
