"""scikit-learn scorers as a study's metric. This is the only module that reads their private attributes."""

import copy
import inspect
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metaestimators import available_if

from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.metrics.definitions import Metric, get_builtin_metrics, get_default_metric_name
from fstrack.records.dataset import Dataset, Schema
from fstrack.records.notice import Notice, Notify
from fstrack.utils.weights import accepts_weights

MAJORITY_FRACTION = 0.8  # at or above it, error would reward a model that always predicts the majority class


@dataclass(frozen=True)
class CustomScorer:
    """Calls `scorer(estimator, X, y)` so that it scores the study's positive class."""

    scorer: Any
    schema: Schema

    def __call__(self, estimator: Any, X: Any, y: Any, weights: np.ndarray | None = None) -> float:
        options = {} if weights is None else {"sample_weight": weights}
        scorer, function = self.scorer, getattr(self.scorer, "_score_func", None)
        if self.schema.positive is None or function is None or scorer._kwargs.keys() & {"pos_label", "labels"}:
            return float(scorer(estimator, X, y, **options))
        positive = self.schema.classes[self.schema.positive]
        if str(getattr(function, "__module__", "")).startswith("sklearn."):
            # Some of scikit-learn's metrics have no pos_label parameter, but all of them take 1 as positive.
            labels = (np.asarray(y) == positive).astype(int)
            return float(scorer(_BinaryClassifierView(estimator, positive), X, labels, **options))
        if "pos_label" in inspect.signature(function).parameters:
            scorer = copy.copy(scorer)
            scorer._kwargs = scorer._kwargs | {"pos_label": positive}
        return float(scorer(estimator, X, y, **options))


class _BinaryClassifierView(BaseEstimator):
    """A fitted two-class `estimator` with the class `positive` relabeled 1 and the other 0."""

    classes_ = np.array([0, 1])

    def __init__(self, estimator: Any, positive: Any) -> None:
        self.estimator = estimator
        self.positive = positive

    def predict(self, X: Any) -> np.ndarray:
        return (self.estimator.predict(X) == self.positive).astype(int)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator.predict_proba(X)[:, :: self._direction]

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._direction * self.estimator.decision_function(X)

    @property
    def _direction(self) -> int:
        return 1 if self.estimator.classes_[-1] == self.positive else -1

    def __sklearn_tags__(self) -> Any:
        return replace(super().__sklearn_tags__(), estimator_type="classifier")


def resolve_metric(
    metric: Any, beta: float, dataset: Dataset, notify: Notify, cost_metric: Metric | None = None
) -> Metric:
    """Return the `Metric` for the option `metric`: None, a built-in name, a scorer's name or a scorer."""
    schema = dataset.schema
    builtin = get_builtin_metrics(bool(schema.classes), beta)
    if metric is None:
        if schema.classes:
            sizes = np.bincount(dataset.y, dataset.sample_weight)
            if (fraction := sizes.max() / sizes.sum()) >= MAJORITY_FRACTION:
                message = f"One class has {fraction:.0%} of the rows, so the study optimizes f1, not error."
                notify(Notice("imbalanced_metric", message, "metric"))
                return builtin["f1"]
        return builtin[get_default_metric_name(bool(schema.classes))]
    if not isinstance(metric, str):
        return _make_custom_metric(metric, "score", dataset)
    if metric.lower() == "cost":
        if cost_metric is None:
            raise InputError("metric='cost' needs the cost of each kind of error.", "error_costs")
        return cost_metric
    if metric.lower() in builtin:
        return builtin[metric.lower()]
    if metric.lower() in get_builtin_metrics(not schema.classes):
        raise InputError(f"metric={metric!r} is not for {schema.task}; choose from {', '.join(builtin)}.")
    if metric in get_scorer_names():
        return _make_custom_metric(get_scorer(metric), metric, dataset)
    raise make_unknown_name_error("metric", metric, builtin)


def apply_scorer_positive(dataset: Dataset, scorer: Any) -> Dataset:
    """Make the class that `scorer` scores under scikit-learn's rules the positive one, where the user named none."""
    schema = dataset.schema
    if schema.positive is None or not hasattr(scorer, "_score_func"):
        return dataset
    label = scorer._kwargs.get("pos_label", 1)
    if label not in schema.classes or schema.classes.index(label) == schema.positive:
        return dataset
    notice = Notice("positive_class", f"The positive class is {label!r}, as it is for the scorer.", "positive")
    notices = (*(item for item in dataset.notices if item.option != "positive"), notice)
    return replace(dataset, schema=replace(schema, positive=schema.classes.index(label)), notices=notices)


def _make_custom_metric(scorer: Any, name: str, dataset: Dataset) -> Metric:
    is_metric_function = inspect.isfunction(scorer) and scorer.__module__.startswith("sklearn.metrics.")
    if not callable(scorer) or is_metric_function:
        raise InputError(f"metric must be a name or a scorer, got {scorer!r}; wrap a metric function in make_scorer.")
    function = getattr(scorer, "_score_func", scorer)
    if dataset.sample_weight is not None and not accepts_weights(function):
        raise InputError(f"The rows are weighted, but the scorer {scorer!r} has no parameter sample_weight.", "metric")
    needs_probabilities = getattr(scorer, "_response_method", None) != "predict"
    custom_scorer = CustomScorer(scorer, dataset.schema)
    return Metric(name, scorer=custom_scorer, needs_probabilities=needs_probabilities, rewards_rare_classes=True)
