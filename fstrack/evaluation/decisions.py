"""How class scores become labels: the options `threshold` and `error_costs`, resolved for a study."""

from dataclasses import dataclass, replace

import numpy as np

from fstrack.config.settings import Settings, parse_threshold_rule
from fstrack.evaluation.threshold import ThresholdRule, cross_fit_threshold
from fstrack.exceptions import InputError
from fstrack.metrics.definitions import Metric
from fstrack.records.dataset import Schema
from fstrack.records.notice import Notice, Notify
from fstrack.records.trial import Predictions
from fstrack.serving.estimator import decide_labels

# With a required level of one metric, a study maximizes its counterpart.
METRIC_BY_RULE = {"specificity": "recall", "recall": "specificity", "precision": "recall"}
# A cut-off at either end of the scores optimizes these, so tuning it would make the model constant.
ONE_SIDED_METRICS = ("precision", "recall", "specificity", "fpr")


@dataclass(frozen=True, eq=False)
class Decision:
    """A rule that converts scores to labels. Without `threshold` and `error_costs`, the model's labels are kept."""

    threshold: float | ThresholdRule | None = None
    error_costs: np.ndarray | None = None  # with more than two classes; two have a threshold instead
    is_automatic: bool = False  # the threshold replaces the search of class weights, and costs no extra fit

    @property
    def is_set(self) -> bool:
        return self.threshold is not None or self.error_costs is not None

    def relabel_predictions(self, predictions: Predictions) -> Predictions:
        """Apply the decision to pooled out-of-fold `predictions`."""
        if isinstance(self.threshold, ThresholdRule):
            return cross_fit_threshold(predictions, self.threshold)
        outputs, positive = (predictions.y_pred, predictions.scores), predictions.validation_index.positive
        return replace(predictions, y_pred=decide_labels(*outputs, positive, self.threshold, self.error_costs))


def get_implied_metric(settings: Settings, schema: Schema) -> str | None:
    """Return the metric that `error_costs` or a required level implies."""
    if settings.error_costs is not None:
        return "cost"
    is_rule = isinstance(settings.threshold, str) and schema.positive is not None
    return METRIC_BY_RULE.get(parse_threshold_rule(str(settings.threshold))[0]) if is_rule else None


def resolve_decision(
    settings: Settings, schema: Schema, metric: Metric, cost_metric: Metric | None, is_imbalanced: bool, notify: Notify
) -> Decision:
    """Raise `InputError` if `settings.threshold` does not suit the target or `metric`."""
    threshold, positive = settings.threshold, schema.positive
    if threshold == "none":
        return Decision()
    if positive is None:
        if threshold is not None:
            raise InputError(f"threshold={threshold!r} needs a target with exactly two classes.")
        return Decision(error_costs=cost_metric.error_costs if cost_metric else None)
    if isinstance(threshold, float):
        return Decision(threshold)
    metric = cost_metric or metric
    is_tunable = metric.from_stats and not metric.needs_probabilities and metric.name not in ONE_SIDED_METRICS
    if threshold is None and not cost_metric:
        if not (is_tunable and is_imbalanced and metric.rewards_rare_classes):
            return Decision()
        message = f"The classes are imbalanced, so each trial's cut-off is tuned for {metric.name}."
        notify(Notice("threshold_tuned", message, "threshold=none"))
        return Decision(ThresholdRule("metric", positive, metric), is_automatic=True)
    name, level = parse_threshold_rule(str(threshold or "metric"))
    if name == "metric" and not is_tunable:
        raise InputError(
            f"threshold='metric' needs a built-in metric that balances both kinds of error, such as f1, mcc, "
            f"balanced_accuracy or cost; got {metric.name}. A required level, such as recall=0.9, is another way."
        )
    return Decision(ThresholdRule(name, positive, metric, level))
