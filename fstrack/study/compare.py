"""Whether one study is better than another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fstrack.analysis.comparisons import name_better_side
from fstrack.analysis.intervals import compute_sampling_interval, is_builtin
from fstrack.analysis.leaderboard import get_metric
from fstrack.analysis.paired import compare_on_folds, compare_on_rows, have_same_folds
from fstrack.analysis.shifts import find_shifts
from fstrack.exceptions import InputError
from fstrack.metrics.definitions import Metric, get_builtin_metrics, get_default_metric_name
from fstrack.records.comparison import StudyComparison, StudyScore
from fstrack.records.dataset import ReadOptions
from fstrack.records.notice import Notice, Notify
from fstrack.records.result import IntervalEstimate
from fstrack.records.trial import Predictions, ValidationIndex
from fstrack.serving import FinalModel
from fstrack.study.labeled_rows import LabeledRows, predict_labeled_rows
from fstrack.study.load import StoredStudy, load_study
from fstrack.utils.formatting import format_list, format_number
from fstrack.utils.weights import take_weights


def compare_studies(
    a: str | StoredStudy,
    b: str | StoredStudy,
    data: Any = None,
    *,
    tracking_uri: str | None = None,
    force: bool = False,
    read_options: ReadOptions | None = None,
) -> StudyComparison:
    """Compare study `b` with study `a`.

    Parameters
    ----------
    a, b : str or StoredStudy
        A study, its name or its run id.
    data : DataFrame or path, optional
        Labeled rows on which both final models are scored. Without them, studies on the same rows and folds are
        compared by their expected scores, and others are only set side by side.
    tracking_uri : str, optional
        The MLflow store.
    force : bool, default=False
        Whether to predict rows that are unlike the training rows.
    read_options : ReadOptions, optional
        How to read a file.

    Returns
    -------
    StudyComparison
    """
    first, second = (load_study(item, tracking_uri=tracking_uri) if isinstance(item, str) else item for item in (a, b))
    sides, notices = [describe_study(first), describe_study(second)], list[Notice]()
    if data is None:
        comparison = _compare_expected_scores(first, second, sides)
    else:
        models, options = [first.model, second.model], read_options or ReadOptions()
        rows = [predict_labeled_rows(model, data, options, notices.append, force=force) for model in models]
        comparison = compare_models(models, rows, sides, choose_metric(second), notices.append)
    old, new = first.answer.picked.features, second.answer.picked.features
    if not (first.column_profiles and second.column_profiles):
        notices.append(Notice("no_profiles", "A study has no stored distributions, so shifts are not shown."))
    comparison = replace(
        comparison,
        features_added=[name for name in new if name not in set(old)],
        features_removed=[name for name in old if name not in set(new)],
        shifts=find_shifts(first.column_profiles, second.column_profiles),
        notices=list(dict.fromkeys(notice.render("cli") for notice in notices)),
    )
    return replace(comparison, verdict=comparison.verdict + _describe_changes(comparison))


def describe_study(study: StoredStudy) -> StudyScore:
    answer = study.answer
    return StudyScore(study.name, study.run_id, answer.final_model_name, answer.metric, answer.expected)


def choose_metric(study: StoredStudy) -> Metric:
    """Return the study's metric or, for a scorer, which a study does not store, the task's default."""
    metric, is_classification = get_metric(study.info), bool(study.answer.data.classes)
    return (
        metric
        if is_builtin(metric)
        else get_builtin_metrics(is_classification)[get_default_metric_name(is_classification)]
    )


def compare_models(
    models: Sequence[FinalModel],
    rows: Sequence[LabeledRows],
    sides: Sequence[StudyScore],
    metric: Metric,
    notify: Notify,
) -> StudyComparison:
    """Score two models on the same labeled rows, paired."""
    for side, item in zip(sides, rows, strict=True):
        if item.training_fraction:
            message = f"Study {side.name} was trained on {item.training_fraction:.0%} of these rows, which favors it."
            notify(Notice("training_rows", message, is_warning=True))
    first, second = _align_predictions(models, rows, metric)
    difference, row_count = compare_on_rows(first, second, metric), len(first.y_pred)
    if difference is None:
        raise InputError(f"{metric.name} is undefined on these {row_count:,} labeled rows; pass more of each kind.")
    a, b = (
        replace(side, metric=metric.name, score=compute_sampling_interval(predictions, metric, 0))
        for side, predictions in zip(sides, (first, second), strict=True)
    )
    comparison = StudyComparison(a, b, "data", metric.name, None, None, None, None, row_count)
    return _add_difference(comparison, difference, metric, f"On {row_count:,} labeled rows")


def _compare_expected_scores(first: StoredStudy, second: StoredStudy, sides: list[StudyScore]) -> StudyComparison:
    a, b = sides
    has_same_metric = all(getattr(first.info, n) == getattr(second.info, n) for n in ("metric", "beta", "error_costs"))
    value = b.score.value - a.score.value if has_same_metric and a.score and b.score else None
    comparison = StudyComparison(a, b, "side_by_side", b.metric, value, None, None, None)
    cause = "differ in their rows or folds" if has_same_metric else "have different metrics"
    if value is not None and have_same_folds(first.leaderboard, second.leaderboard):
        if difference := compare_on_folds(first.leaderboard, second.leaderboard, value):
            comparison = replace(comparison, method="folds")
            return _add_difference(comparison, difference, get_metric(second.info), "On the same rows and folds")
        cause = "cannot be resampled together"
    sentence = (
        f"The studies {cause}, so their intervals can only be set side by side. "
        "For a paired comparison, score both on the same labeled rows (--data)."
    )
    return replace(comparison, verdict=[sentence])


def _add_difference(
    comparison: StudyComparison, difference: IntervalEstimate, metric: Metric, basis: str
) -> StudyComparison:
    a, b = comparison.a.name, comparison.b.name
    better = name_better_side(difference, metric, a, b)
    outcome = f"{better} is better" if better else "neither study is clearly better"
    sentence = (
        f"{basis}, {outcome}: {metric.name} of {b} minus {a} is {format_number(difference.value)} "
        f"(paired 95% interval {format_number(difference.low)} to {format_number(difference.high)})."
    )
    limits: dict[str, Any] = {"difference": difference.value, "low": difference.low, "high": difference.high}
    return replace(comparison, better=better, verdict=[sentence], **limits)


def _describe_changes(comparison: StudyComparison) -> list[str]:
    lists = {"Features added": comparison.features_added, "Features removed": comparison.features_removed}
    return [f"{title}: {format_list(names)}." for title, names in lists.items() if names] or [
        "The features are the same."
    ]


def _align_predictions(models: Sequence[FinalModel], rows: Sequence[LabeledRows], metric: Metric) -> list[Predictions]:
    """Number the classes as the second model does, followed by those of the first alone, and then all unseen ones."""
    first_schema, schema = (model.schema for model in models)
    if first_schema.task != schema.task:
        raise InputError(f"A model for {first_schema.task} cannot be compared with one for {schema.task}.")
    names = list(dict.fromkeys(map(str, [*schema.classes, *first_schema.classes])))
    y_true, weights = rows[1].y_true, rows[1].weights
    lookups = [np.array([*(names.index(str(label)) for label in model.schema.classes), len(names)]) for model in models]
    used = np.flatnonzero(np.isfinite(y_true) & np.isfinite(rows[0].y_true) & (weights is None or weights > 0))
    y_true, class_count = y_true[used], 0
    if names:
        y_true = np.minimum(
            *(lookup[item.y_true[used].astype(int)] for lookup, item in zip(lookups, rows, strict=True))
        )
        class_count = max(len(names), int(y_true.max()) + 1)
    if metric.error_costs is not None and class_count > len(metric.error_costs):
        raise InputError("The rows or the first model have a class that error_costs does not cover.")
    groups = next((item.groups[used] for item in rows if item.groups is not None), used)
    zeros, groups = np.zeros(len(used), np.int64), np.unique(groups, return_inverse=True)[1]
    index = ValidationIndex(
        used, zeros, zeros, groups, y_true, class_count, schema.positive, take_weights(weights, used)
    )
    predictions = []
    for lookup, item in zip(lookups, rows, strict=True):
        if item.probabilities is None:
            predictions.append(Predictions(index, item.y_pred[used]))
            continue
        scores = np.zeros((len(used), class_count))
        scores[:, lookup[:-1]] = item.probabilities[used]
        predictions.append(Predictions(index, lookup[item.y_pred[used]], scores, True))
    return predictions
