"""The identity of a planned study, and how a stored study's plan is restored and checked against it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fstrack.config.settings import Settings
from fstrack.exceptions import InputError
from fstrack.models import MODELS
from fstrack.records.dataset import ColumnRoles, Dataset
from fstrack.records.definition import StudyDefinition
from fstrack.records.notice import Notice
from fstrack.records.study import StudyInfo
from fstrack.search.plan import Plan, plan_study
from fstrack.selectors import SELECTORS
from fstrack.utils.fingerprints import compute_fingerprint, describe_object

DatasetLoader = Callable[[Settings, ColumnRoles], Dataset]

MAX_NAME_LENGTH = 80
MAX_DIFFERENCES = 3


def define_study(plan: Plan) -> StudyDefinition:
    dataset, space, settings = plan.full_dataset, plan.space, plan.settings
    schema, index = dataset.schema, plan.splits.validation_index
    data = compute_fingerprint(
        *dataset.get_fingerprint_parts(), dataset.y, schema.features, schema.classes, dataset.required_features
    )
    folds = compute_fingerprint(index.row, index.fold)
    ranges = {
        model: {name: item.distribution for name, item in space.get_distributions(model).items()}
        for model in sorted(space.models)
    }
    positive = None if schema.positive is None else schema.classes[schema.positive]
    identity = {
        "kind": "a sweep" if settings.sweep else "a search",
        "target": f"{schema.target[:MAX_NAME_LENGTH]} ({schema.task})",
        "data": f"{len(dataset.y)} rows × {len(schema.columns)} features with fingerprint {data}",
        "positive class": str(positive)[:MAX_NAME_LENGTH],
        "seed": str(settings.random_state),
        "folds": f"{plan.splits.description} with fingerprint {folds}",
        "training rows": f"fingerprint {compute_fingerprint(np.sort(train) for train, _ in plan.splits.pairs)}",
        "metric": plan.info.metric + (f" with beta {settings.beta}" if plan.info.metric == "fbeta" else ""),
        "threshold": str(plan.info.threshold_rule),
        "error costs": str(plan.info.error_costs or "none")[: 10 * MAX_NAME_LENGTH],
        "weights": _describe_arrays(dataset.sample_weight),
        "feature constraints": _describe_arrays(*(vars(space.constraints).values() if space.constraints else [None])),
        "reference features": _describe_arrays(space.reference_features or None),
        "models": ",".join(sorted(space.models)),  # their order follows cost estimates, which change between releases
        "selectors": ",".join(space.selectors),
        "k": f"{space.k_low}:{space.k_high}",
        "binning": settings.binning,
        "hyperparameter ranges": f"fingerprint {compute_fingerprint(ranges)}",
        **_describe_custom_objects(plan),
    }
    resolved = {
        "task": schema.task,
        "positive": positive,
        "metric": plan.info.metric,
        "models": list(space.models),
        "selectors": list(space.selectors),
        "k": [space.k_low, space.k_high],
        **({"time_column": "none"} if dataset.time_column is None else {}),
        **({} if plan.context.decision.is_set else {"threshold": "none"}),
    }
    defaults = {name: value for name, value in resolved.items() if _is_unset(settings, name)}
    entity_column = dataset.group_column if dataset.has_detected_groups else None
    return StudyDefinition(identity, data, folds, defaults, space.to_stored_ranges(settings.space), entity_column)


def restore_plan(plan: Plan, load_dataset: DatasetLoader, stored: StudyInfo, name: str) -> Plan:
    """Return `plan` with the stored study's defaults in place of today's. Raise if the two studies still differ."""
    definition = stored.definition
    if definition is None or stored.data is None:
        raise InputError(f"Study {name!r} ran a custom objective and cannot be resumed; use another name.")
    notices = plan.info.notices
    default_plan, differences = plan, _list_differences(definition, plan)
    if differences or definition.ranges != plan.space.to_stored_ranges(plan.settings.space):
        unset = {key: value for key, value in definition.resolved_defaults.items() if _is_unset(plan.settings, key)}
        settings = replace(plan.settings, **unset)
        detect_entities = definition.entity_column is not None
        roles = replace(settings.column_roles, retain=tuple(stored.data.features), detect_entities=detect_entities)
        with suppress(InputError):  # if the stored defaults do not fit this table, the first comparison says more
            plan = plan_study(load_dataset(settings, roles), settings, definition.ranges)
            differences = _list_differences(definition, plan)
        notices = [*plan.info.notices, *_warn_of_stored_folds(default_plan, plan)]
    if differences:
        details = "; ".join(differences[:MAX_DIFFERENCES])
        raise InputError(f"Study {name!r} differs in {details}. Use another name to start a new study.")
    info = replace(
        plan.info,
        definition=definition,
        include_full_feature_set=stored.include_full_feature_set,
        inherited_optimism=max(stored.inherited_optimism, default_plan.info.inherited_optimism),
        notices=notices,
    )
    return replace(plan, info=info, warm_params=default_plan.warm_params if plan is default_plan else ())


def _describe_arrays(*parts: Any) -> str:
    return "none" if parts[0] is None else f"fingerprint {compute_fingerprint(*parts)}"


def _is_unset(settings: Settings, name: str) -> bool:
    value = getattr(settings, name)
    return value is None or (isinstance(value, tuple) and not value)


def _list_differences(stored: StudyDefinition, plan: Plan) -> list[str]:
    """Compare the entries of the stored identity. One that has a fingerprint counts by that alone."""
    current = define_study(plan).identity
    return [
        f"{key} (was {value}, now {current.get(key)})"
        for key, value in stored.identity.items()
        if value.rpartition("fingerprint ")[2] != current.get(key, "").rpartition("fingerprint ")[2]
    ]


def _warn_of_stored_folds(default_plan: Plan, plan: Plan) -> list[Notice]:
    if default_plan.splits.description == plan.splits.description:
        return []
    message = (
        f"The study continues on its stored folds ({plan.splits.description}). A new study would validate "
        f"{default_plan.splits.description}, so this one's expected score may be optimistic."
    )
    return [Notice("stored_folds", message, "name", is_warning=True)]


def _describe_custom_objects(plan: Plan) -> dict[str, str]:
    """Describe what names alone do not identify: the user's estimators, selectors, choices and scorer."""
    space, metric = plan.space, plan.settings.metric
    models = [space.models[name] for name in sorted(space.models)]
    objects: dict[str, list[Any]] = {
        "custom models": [model.estimator for model in models if not MODELS.is_builtin(model)],
        "custom selectors": [item.rank for item in space.selectors.values() if not SELECTORS.is_builtin(item)],
        "custom choices": [
            item.objects for model in models for item in space.hyperparameters[model.name].values() if item.objects
        ],
        "custom model inputs": [model.inputs for model in models if not MODELS.is_builtin(model)],
        "scorer": [] if isinstance(metric, str | None) else [metric],
    }
    return {key: describe_object(values) if values else "none" for key, values in objects.items()}
