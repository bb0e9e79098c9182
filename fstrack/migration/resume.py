"""Prepare a format 1 study for resuming: derive the `StudyDefinition` that it lacks, and update its trials."""

import json
import tomllib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fstrack.config.files import format_config
from fstrack.config.settings import Settings
from fstrack.metrics.definitions import get_builtin_metrics
from fstrack.records.definition import StoredRange, StudyDefinition
from fstrack.records.study import StoredState, StudyInfo
from fstrack.records.trial import NO_SELECTOR, Candidate, Selection, Trial

RANGES_KEY = "hyperparameter ranges"
FORMAT_1_DEFAULTS = {"time_column": "none", "case_sensitive": True, "na": ["NA"], "threshold": "none"}
FORMAT_1_IDENTITY = dict.fromkeys(["error costs", "weights", "feature constraints", "reference features"], "none")
# Early studies of format 1 searched C for logistic regression, where later ones search alpha.
LOGISTIC_C_RANGE = StoredRange(
    json.dumps({"name": "FloatDistribution", "attributes": {"low": 1e-3, "high": 1e3, "log": True, "step": None}})
)
# Format 1 searched class weights where a study now tunes the cut-off.
CLASS_WEIGHT_RANGE = StoredRange(
    json.dumps({"name": "CategoricalDistribution", "attributes": {"choices": [None, "balanced"]}})
)


def migrate_definition(
    stored: StoredState,
    settings: Settings,
    default_ranges: dict[str, dict[str, StoredRange]],
    read_trials: Callable[[], list[Trial]],
) -> StudyInfo:
    """Return `stored.info` with a definition.

    Format 1 holds only a fingerprint of its ranges. Their names are taken from the trials, and their bounds from
    `default_ranges`, provided that `settings.space` is the one in the stored config.
    """
    info, identity = stored.info, FORMAT_1_IDENTITY | stored.params
    assert info is not None
    if info.definition is not None or info.custom_objective or info.data is None:
        return info
    config = tomllib.loads(stored.config)
    threshold = Settings(threshold=config.get("threshold")).threshold
    identity["threshold"] = str(threshold)
    identity["models"] = ",".join(sorted(identity["models"].split(",")))
    if config.get("space", {}) == tomllib.loads(format_config({"space": settings.space})).get("space"):
        del identity[RANGES_KEY]
    resolved: dict[str, Any] = {
        "task": info.data.task,
        "positive": info.data.positive,
        "metric": info.metric,
        "models": identity["models"],
        "selectors": identity["selectors"],
        "k": identity["k"],
    }
    defaults = {name: value for name, value in resolved.items() if name not in config}
    is_scorer = info.metric not in get_builtin_metrics(True)
    definition = StudyDefinition(
        identity,
        data_fingerprint=identity["data"].rpartition(" ")[2],
        folds_fingerprint=identity["folds"].rpartition(" ")[2],
        resolved_defaults=defaults | FORMAT_1_DEFAULTS | {"cv": config.get("cv", "kfold")},
        ranges=_infer_ranges(read_trials(), default_ranges),
        has_stale_scores=threshold is not None or (len(info.data.classes) == 2 and is_scorer),
    )
    return replace(info, definition=definition)


def migrate_trial(
    trial: Trial,
    definition: StudyDefinition,
    run_trial: Callable[[Trial], Trial],
    compute_selection: Callable[[Candidate], Selection],
) -> Trial:
    """Return `trial`, rescored if `definition.has_stale_scores`, and with the ranking that format 1 did not store."""
    if trial.selection is None:
        return trial
    if definition.has_stale_scores:
        return replace(run_trial(trial), run_id=trial.run_id)
    if trial.pipeline.selector == NO_SELECTOR and np.isnan(trial.selection.mean_score).all():
        return replace(trial, selection=compute_selection(trial.pipeline))
    return trial


def _infer_ranges(
    trials: list[Trial], default_ranges: dict[str, dict[str, StoredRange]]
) -> dict[str, dict[str, StoredRange]]:
    known_ranges = default_ranges | {"linear": {"C": LOGISTIC_C_RANGE} | default_ranges.get("linear", {})}
    known_ranges = {model: {"class_weight": CLASS_WEIGHT_RANGE} | ranges for model, ranges in known_ranges.items()}
    params_by_model = {trial.pipeline.model: trial.pipeline.params for trial in trials}
    return {
        model: {
            name: _restore_fixed_value(known_ranges[model][name], f"{model}.{name}", trials)
            for name in params
            if name in known_ranges[model]
        }
        for model, params in params_by_model.items()
        if model in default_ranges
    }


def _restore_fixed_value(default: StoredRange, key: str, trials: list[Trial]) -> StoredRange:
    """Where the default is one value, such as a number of trees, return the values that `trials` have for `key`."""
    distribution = json.loads(default.distribution)
    values = [trial.pipeline.sampled_params[key] for trial in trials if key in trial.pipeline.sampled_params]
    if not values or not default.is_default or len(distribution["attributes"].get("choices", ())) != 1:
        return default
    distribution["attributes"]["choices"] = list(dict.fromkeys(values))
    return replace(default, distribution=json.dumps(distribution))
