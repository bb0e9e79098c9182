"""Start a search from the best candidates of an earlier study."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from fstrack.analysis.leaderboard import Leaderboard
from fstrack.data.normalization import find_indices
from fstrack.exceptions import InputError
from fstrack.records.dataset import Dataset
from fstrack.records.notice import Notice
from fstrack.search.plan import Plan
from fstrack.search.space import SampledParams
from fstrack.serving import FinalModel
from fstrack.study.load import StoredStudy, load_study
from fstrack.utils.formatting import format_count

LEADING_TRIAL_COUNT = 4  # beside the best of each model


def apply_warm_start(plan: Plan) -> Plan:
    """Return `plan` with the earlier study's candidates, and with the optimism that choosing them has caused."""
    settings = plan.settings
    study = load_study(settings.warm_start, tracking_uri=settings.tracking_uri)
    leaderboard, task = study.leaderboard, plan.dataset.schema.task
    if study.info.custom_objective or study.info.data is None or study.info.data.task != task:
        raise InputError(f"Study {study.name!r} is no built-in {task} search, so it has no candidates.", "warm_start")
    params = _list_params(plan, leaderboard)
    message = f"The search starts with {format_count(len(params), 'candidate')} from study {study.name}."
    info = replace(
        plan.info,
        inherited_optimism=_estimate_inherited_optimism(plan, study),
        notices=[*plan.info.notices, Notice("warm_start", message)],
    )
    return replace(plan, warm_params=params, info=info)


def _list_params(plan: Plan, leaderboard: Leaderboard) -> tuple[SampledParams, ...]:
    """Features are ranked anew in each fold, so only the selector, k and the hyperparameters carry over."""
    assert leaderboard.info.data is not None
    best_by_model = leaderboard.find_best_per_key(lambda candidate: candidate.model)
    trials = chain(leaderboard.eligible_trials[:1], best_by_model, leaderboard.eligible_trials[:LEADING_TRIAL_COUNT])
    by_key: dict[object, SampledParams] = {}
    for trial in trials:
        if trial.pipeline.model in plan.space.models:
            keeps_all = trial.pipeline.k >= len(leaderboard.info.data.features)
            k = plan.space.problem.features if keeps_all else trial.feature_count
            sampled = plan.space.find_nearest_params(trial.pipeline.sampled_params | {"k": k})
            by_key.setdefault(plan.space.make_candidate(sampled).key, sampled)
    return tuple(by_key.values())


def _estimate_inherited_optimism(plan: Plan, study: StoredStudy) -> float:
    """The earlier selection bias persists on the shared rows. If they cannot be recognized, all rows count."""
    answer = study.answer
    if answer.metric != plan.info.metric or answer.expected is None:
        return 0.0
    optimism = max(0.0, plan.scorer.metric.to_loss(answer.expected.value - answer.best.value))
    return optimism * (_estimate_overlap(study.model, plan.dataset) if study.model_uri else 1.0)


def _estimate_overlap(model: FinalModel, dataset: Dataset) -> float:
    schema = dataset.schema
    for digests in model.row_digests or []:
        columns = [model.schema.columns[index] for index in digests.columns]
        features = find_indices([column.name for column in columns], schema.features)
        if None in features or digests.duplicate_rate > 0.5:
            continue
        block = dataset.get_columns(np.arange(len(dataset.y)), np.array(features))
        for index, (column, feature) in enumerate(zip(columns, features, strict=True)):
            if categories := schema.columns[feature or 0].categories:
                block[:, index] = _recode_labels(block[:, index], categories, column.categories)
        y = _recode_labels(dataset.y, schema.classes, model.schema.classes) if schema.classes else dataset.y
        return digests.estimate_overlap(block, y)
    return 1.0


def _recode_labels(codes: np.ndarray, labels: Sequence[object], earlier_labels: Sequence[object]) -> np.ndarray:
    indices = find_indices(map(str, labels), list(map(str, earlier_labels)))
    lookup = np.array([len(earlier_labels) if index is None else index for index in indices] + [np.nan])
    return lookup[np.nan_to_num(codes, nan=-1).astype(int)]
