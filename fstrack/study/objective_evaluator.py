"""Cross-validates the pipelines of a custom objective on folds that all its trials share."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np

from fstrack.config.settings import Settings
from fstrack.data import make_dataset
from fstrack.evaluation.baseline import compute_baseline
from fstrack.evaluation.pipelines import build_selection, fit_pipeline, get_component_names
from fstrack.evaluation.splits import make_splits
from fstrack.evaluation.structure import resolve_structure
from fstrack.evaluation.trials import build_trial, pool_predictions
from fstrack.exceptions import InputError
from fstrack.metrics.custom import apply_scorer_positive, resolve_metric
from fstrack.metrics.definitions import Metric, get_builtin_metrics
from fstrack.metrics.scoring import Scorer
from fstrack.records.result import summarize_dataset
from fstrack.records.study import StudyInfo
from fstrack.records.trial import Candidate, Trial
from fstrack.study.python_interface import attach_source


class ObjectiveEvaluator:
    """Splits `X`, `y` and `groups` once, as `settings` specify."""

    def __init__(self, settings: Settings, X: Any, y: Any, groups: Any) -> None:
        # Duplicates and dates can be found only in a table; X may also be sparse, or a list of documents.
        table = X if np.ndim(X) == 2 and not hasattr(X, "tocsr") else np.arange(len(y))[:, None]
        dataset = attach_source(make_dataset(table, y, settings.column_roles, groups, every_column=True), X, y, groups)
        if settings.positive is None:
            dataset = apply_scorer_positive(dataset, settings.metric)
        self._dataset = dataset = resolve_structure(dataset, settings)
        self.notices = [notice for notice in dataset.notices if notice.is_warning]
        self._splits = make_splits(dataset, settings, self.notices.append)
        metric = resolve_metric(settings.metric, settings.beta, dataset, lambda notice: None)
        self.metrics = {metric.name: metric} | get_builtin_metrics(bool(dataset.schema.classes), settings.beta)
        self._scorer = Scorer(metric, settings.beta)
        self._labels = np.ravel(y).astype(str)
        self._groups = groups
        names = dataset.schema.features if hasattr(X, "columns") else []
        self._feature_indices = {name: index for index, name in enumerate(names)}
        self._baselines: dict[str, float | None] = {}
        self._lock = threading.Lock()

    def evaluate_pipeline(self, number: int, pipeline: Any, X: Any, y: Any) -> Trial:
        if not np.array_equal(np.ravel(y).astype(str), self._labels):
            raise InputError("All trials of a Tracker share their folds, so each must be evaluated on the same y.")
        dataset, scorer = attach_source(self._dataset, X, y, self._groups), self._scorer
        column_count = np.shape(X)[1] if np.ndim(X) == 2 else 0
        names = list(map(str, X.columns)) if hasattr(X, "columns") else [f"x{index}" for index in range(column_count)]
        fits = [fit_pipeline(pipeline, dataset, split, names, scorer.metric.scorer) for split in self._splits.pairs]
        with self._lock:
            selection = build_selection([ranking for _, ranking in fits], set(names), self._feature_indices)
        selector, model = get_component_names(pipeline)
        candidate = Candidate(selector, round(np.mean([len(subset) for subset in selection.fold_features])), model)
        results = [result for result, _ in fits]
        predictions = pool_predictions(results, self._splits.validation_index)
        return build_trial(number, candidate, predictions, selection, scorer, sum(item.seconds for item in results))

    def rescore_trial(self, trial: Trial, metric: Metric) -> Trial:
        """Add the fold scores of `metric`, which is known only once the objective has returned."""
        if trial.predictions is None or metric.name == self._scorer.metric.name:
            return trial
        scores = replace(self._scorer, metric=metric).score(trial.predictions)
        return replace(trial, metrics=trial.metrics | scores.metrics, fold_scores=scores.fold_scores)

    def describe_study(self, info: StudyInfo) -> StudyInfo:
        """Return `info` with the data, the folds and, if `info.metric` is one of `metrics`, its baseline."""
        if info.metric in self.metrics and info.metric not in self._baselines:
            scorer = replace(self._scorer, metric=self.metrics[info.metric])
            self._baselines[info.metric] = compute_baseline(scorer, self._dataset, self._splits)
        with self._lock:
            features = list(self._feature_indices)
        return replace(
            info,
            data=replace(summarize_dataset(self._dataset), features=features),
            validation=self._splits.description,
            test_train_ratio=self._splits.test_train_ratio,
            baseline=self._baselines.get(info.metric),
            notices=self.notices,
        )
