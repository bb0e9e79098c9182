"""A trial as the tags, params and metrics of a child run."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fstrack.analysis.exports import flatten_params
from fstrack.analysis.features import get_consensus_features
from fstrack.analysis.leaderboard import (
    get_loss,
    get_metric,
    get_train_fraction,
    has_score,
    is_eligible,
)
from fstrack.artifacts import names
from fstrack.artifacts.run_data import STATUS_BY_STATE, MetricPoint, TrialRunData
from fstrack.metrics.definitions import get_builtin_metrics
from fstrack.records.serialization import FORMAT_VERSION
from fstrack.records.study import StudyInfo
from fstrack.records.trial import ENSEMBLE_NUMBER, Trial, to_json_value
from fstrack.report.colors import get_selector_color
from fstrack.utils.formatting import format_list

# Each metric costs one or two database rows. The artifacts hold all values.
CORE_METRICS = ("error", "precision", "recall", "f1", "roc_auc", "brier")  # of the classification metrics
SECONDARY_METRICS = ("roc_threshold", "roc_auc_low", "roc_auc_high")
MAX_FOLD_POINTS = 100
MAX_CLASS_METRICS = 30
MAX_FEATURES_IN_TAG = 20
SORT_OFFSET = 10  # exceeds the range of an arctangent
RESERVED_TAG_PREFIXES = ("mlflow.", "fstrack.")


def strip_user_objects(trial: Trial) -> Trial:
    """Return `trial` with JSON values as params and user attrs, so that no user-defined class is serialized."""
    candidate = trial.candidate and replace(
        trial.candidate,
        params=_convert_params(trial.candidate.params),
        sampled_params=_convert_attrs(trial.candidate.sampled_params),
        selector_params=_convert_params(trial.candidate.selector_params),
    )
    objective_params, user_attrs = _convert_params(trial.objective_params), _convert_attrs(trial.user_attrs)
    return replace(trial, candidate=candidate, objective_params=objective_params, user_attrs=user_attrs)


def build_trial_run(trial: Trial, info: StudyInfo) -> TrialRunData:
    tags = {
        names.KIND_TAG: "ensemble" if trial.number == ENSEMBLE_NUMBER else "trial",
        names.FORMAT_TAG: str(FORMAT_VERSION),
        names.TRIAL_TAG: str(trial.number),
        names.STATE_TAG: trial.state,
    }
    if trial.number == ENSEMBLE_NUMBER:
        del tags[names.TRIAL_TAG]
    if trial.candidate and trial.candidate.selector:
        tags[names.COLOR_TAG] = get_selector_color(trial.candidate.selector)
    if trial.selection and info.data:
        tags[names.FEATURES_TAG] = format_features_tag(get_consensus_features(trial, info.data.features))
    if trial.cause:
        tags |= names.build_cause_tags(trial.cause)
    user_tags = {}
    for name, value in trial.user_attrs.items():
        is_reserved = name in (*tags, names.ROLE_TAG) or name.startswith(RESERVED_TAG_PREFIXES)
        user_tags[names.sanitize_key(f"user_attrs.{name}" if is_reserved else name)] = names.sanitize_value(value)
    params = flatten_params(trial, info.custom_objective)
    end_time = trial.end_time or time.time()
    return TrialRunData(
        number=trial.number,
        name=trial.name,
        status=STATUS_BY_STATE[trial.state],
        start_time=int(1000 * (trial.start_time or end_time)),
        end_time=int(1000 * end_time),
        tags=tags,
        params={names.sanitize_key(name): names.sanitize_value(value) for name, value in params.items()},
        metrics=build_core_points(trial, info) + build_sort_points(trial, info),
        user_tags=user_tags,
    )


def build_core_points(trial: Trial, info: StudyInfo) -> list[MetricPoint]:
    """Return the metrics that are logged for every trial. Those of a user's objective are all logged."""
    if info.custom_objective:
        return build_metric_points(trial, info)
    omitted = {*get_builtin_metrics(True, info.beta), *SECONDARY_METRICS} - {*CORE_METRICS, info.metric}
    return _build_scalar_points({name: value for name, value in trial.metrics.items() if name not in omitted})


def build_sort_points(trial: Trial, info: StudyInfo, rank: int | None = None) -> list[MetricPoint]:
    """Return the metric that sorts trials as a leaderboard does: the loss, plus a penalty if it is ineligible.

    MLflow sorts by one key only, so a leading trial later gets its `rank` from 0, below every loss, at step 1.
    """
    metric = get_metric(info)
    if trial.number == ENSEMBLE_NUMBER or not has_score(trial, metric):
        return []
    loss = math.atan(get_loss(trial, metric) / (abs(info.baseline or 0) or 1))
    value = loss + SORT_OFFSET * (1 / get_train_fraction(trial) if is_eligible(trial, info) else 1e6)
    return [(names.SORT_METRIC, value, 0) if rank is None else (names.SORT_METRIC, rank / SORT_OFFSET**2, 1)]


def build_detail_points(trial: Trial, info: StudyInfo) -> list[MetricPoint]:
    """Return the metrics that are added to a leading trial once the study has a result."""
    core_keys = {key for key, _, _ in build_core_points(trial, info)}
    return [point for point in build_metric_points(trial, info) if point[0] not in core_keys]


def build_metric_points(trial: Trial, info: StudyInfo) -> list[MetricPoint]:
    points = _build_scalar_points(trial.metrics)
    fold_key = f"folds/{names.sanitize_key(info.metric)}"
    points += [(fold_key, score, fold) for fold, score in enumerate(trial.fold_scores[:MAX_FOLD_POINTS].tolist())]
    if trial.classes and info.data:
        class_keys = names.sanitize_keys(info.data.classes)
        for metric in ("f1", "recall", "precision")[: MAX_CLASS_METRICS // len(class_keys)]:
            scores = zip(class_keys, getattr(trial.classes, metric).tolist(), strict=True)
            points += [(f"class_{metric}/{key}", score, 0) for key, score in scores]
    return [point for point in points if not np.isnan(point[1])]


def format_features_tag(features: list[str]) -> str:
    return names.sanitize_value(format_list(features, MAX_FEATURES_IN_TAG))


def _build_scalar_points(metrics: Mapping[str, float]) -> list[MetricPoint]:
    return [(names.sanitize_key(name), float(value), 0) for name, value in metrics.items() if not np.isnan(value)]


def _convert_params(params: Mapping[str, Any]) -> dict[str, Any]:
    return _convert_attrs({name: to_json_value(value) for name, value in params.items()})


def _convert_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Unlike params, attrs keep their nested lists and dicts."""
    converted = {}
    for name, value in attrs.items():
        try:
            converted[str(name)] = json.loads(json.dumps(value, default=to_json_value))
        except TypeError, ValueError:  # a dict key that JSON cannot hold, or a circular reference
            converted[str(name)] = repr(value)
    return converted
