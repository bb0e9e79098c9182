"""The result of a study as the metrics and tags of its parent run."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from fstrack.analysis.leaderboard import Leaderboard, find_improving_trials
from fstrack.artifacts import names
from fstrack.artifacts.descriptions import build_study_description
from fstrack.artifacts.run_data import MetricPoint, ResultRunData, get_timestamp
from fstrack.artifacts.trial_run import build_detail_points, build_sort_points, format_features_tag, strip_user_objects
from fstrack.artifacts.views import build_roc_points
from fstrack.records.comparison import ColumnProfile
from fstrack.records.result import Answer, EnsembleResult, TrialSummary
from fstrack.records.serialization import to_json
from fstrack.records.study import StudyResult
from fstrack.records.trial import ENSEMBLE_NUMBER, Trial
from fstrack.report.colors import PALETTE

MAX_CURVES_IN_VIEW = 5


def assign_run_ids(record: Any, run_ids: Mapping[int, str]) -> Any:
    """Return `record` with `run_id` set from `run_ids`, by trial number, on every `TrialSummary` that it contains."""
    if isinstance(record, TrialSummary):
        return replace(record, run_id=run_ids.get(record.trial, record.run_id))
    if isinstance(record, EnsembleResult):
        return replace(record, run_id=run_ids.get(ENSEMBLE_NUMBER, record.run_id))
    if isinstance(record, list):
        return [assign_run_ids(item, run_ids) for item in record]
    if is_dataclass(record) and not isinstance(record, type):
        values = {field.name: assign_run_ids(getattr(record, field.name), run_ids) for field in fields(record)}
        return replace(record, **values)
    return record


def build_result_run(result: StudyResult) -> ResultRunData:
    answer, info, leaderboard = result.answer, result.info, Leaderboard(result.info, result.trials)
    best, top_trials = leaderboard.best_trial, leaderboard.eligible_trials[:MAX_CURVES_IN_VIEW]
    detailed_trials = [*top_trials, leaderboard.picked_trial, *filter(None, [result.ensemble])]
    trial_metrics = {
        trial.run_id: build_detail_points(trial, info) + build_roc_points(trial) for trial in detailed_trials
    }
    trial_tags = {}
    for rank, (trial, color) in enumerate(zip(top_trials, PALETTE, strict=False)):
        trial_metrics[trial.run_id] += build_sort_points(trial, info, rank)
        trial_tags[trial.run_id] = {names.COLOR_TAG: color} if trial.classes else {}
    for trial, role in ((leaderboard.picked_trial, "picked"), (best, "best")):
        trial_tags.setdefault(trial.run_id, {})[names.ROLE_TAG] = role
    others = (trial for trial in leaderboard.scored_trials if trial is not best)
    return ResultRunData(
        status="KILLED" if answer.stopped == "interrupted" else "FINISHED",
        end_time=get_timestamp(),
        key=result.key or names.compute_digest(""),  # an empty tag means that no result is stored
        display_tags=_build_display_tags(answer),
        metrics=_build_summary_points(answer) + _build_progress_points(answer.metric, leaderboard),
        trial_metrics=trial_metrics,
        trial_tags=trial_tags,
        needs_sort_key=any(leaderboard.get_loss(trial) <= leaderboard.get_loss(best) for trial in others),
        files={names.COLUMNS_FILE: to_json(result.column_profiles, list[ColumnProfile]).encode()},
    )


def build_model_params(answer: Answer) -> dict[str, str]:
    """Return the params of the logged model."""
    picked = answer.picked
    params: dict[str, Any] = {
        "selector": picked.selector,
        "k": picked.k,
        "features": format_features_tag(picked.features),
    }
    if answer.ensemble:
        params |= {"model": "ensemble", "members": ", ".join(member.model for member in answer.ensemble.members)}
    else:
        params |= {"model": picked.model} | {f"{picked.model}.{name}": value for name, value in picked.params.items()}
    return {names.sanitize_key(name): names.sanitize_value(value) for name, value in params.items()}


def select_report_trials(result: StudyResult) -> list[Trial]:
    """Return the trials of `result` for its report, which plots the predictions of the leading trials only."""
    answer = result.answer
    plotted_numbers = {entry.trial for entry in (answer.best, answer.simplest, answer.picked, *answer.leaderboard)}
    plotted_numbers |= {ENSEMBLE_NUMBER, *(curve.trial for curve in answer.curves)}
    return [
        strip_user_objects(trial if trial.number in plotted_numbers else replace(trial, predictions=None))
        for trial in [*result.trials, *filter(None, [result.ensemble])]
    ]


def _build_summary_points(answer: Answer) -> list[MetricPoint]:
    """No key equals a trial's metric key, so the parent run never leads a table of trials."""
    metric, expected = names.sanitize_key(answer.metric), answer.expected
    values = {
        f"best_{metric}": answer.best.value,
        f"baseline_{metric}": answer.baseline,
        f"test_{metric}": answer.test.value if answer.test else None,
        f"nested_{metric}": answer.nested.value if answer.nested else None,
        "best_k": answer.best.k,
        "simplest_k": answer.simplest.k,
        "stability": answer.stability.value if answer.stability else None,
        "n_relevant_features": len(answer.relevant_features) if answer.relevance else None,
        "threshold": answer.threshold,
    }
    if expected:
        prefix = f"expected_{metric}"
        values |= {prefix: expected.value, f"{prefix}_low": expected.low, f"{prefix}_high": expected.high}
    return [(key, value, 0) for key, value in values.items() if value is not None]


def _build_progress_points(metric: str, leaderboard: Leaderboard) -> list[MetricPoint]:
    key = f"progress/best_{names.sanitize_key(metric)}"
    trials = find_improving_trials(leaderboard.eligible_trials, leaderboard.metric)
    return [(key, trial.metrics[metric], trial.number) for trial in trials]


def _build_display_tags(answer: Answer) -> dict[str, str]:
    headline = {
        "trials": answer.trials.complete,
        "metric": answer.metric,
        "expected": answer.expected and answer.expected.value,
        "best": answer.best.value,
        "model": answer.final_model_name,
        "k": answer.picked.k,
    }
    return {
        names.DESCRIPTION_TAG: build_study_description(answer),
        names.HEADLINE_TAG: json.dumps(headline),
        names.FEATURES_TAG: format_features_tag(answer.picked.features),
    }
