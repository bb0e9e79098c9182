"""The saved views that make studies readable in the MLflow UI."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlencode

from fstrack.artifacts import names
from fstrack.artifacts.run_data import MetricPoint, StoredRun
from fstrack.records.study import StudyInfo
from fstrack.records.trial import CURVE_GRID, Trial

VIEW_KEY_PREFIX = "fstrack"
VIEW_TAG_PREFIX = f"mlflow.sharedViewState.{VIEW_KEY_PREFIX}"
WORKFLOW_QUERY = "workflowType=machine_learning"  # without it the UI opens its empty GenAI page
STUDIES_VIEW_ID = "studies"
MAX_SCORE_COLUMNS = 9
ROC_GRID_INDICES = [0, 1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 25, 30, 40, 50, 60, 80, 100]  # dense where curves bend


def build_view_path(experiment_id: str, study_id: str, *, charts: bool = False) -> str:
    """Return the URL fragment that opens the saved view of `study_id`, as a table or as `charts`."""
    path = f"#/experiments/{experiment_id}/runs?{WORKFLOW_QUERY}&viewStateShareKey={VIEW_KEY_PREFIX}{study_id}"
    return path + "&compareRunsMode=CHART" * charts


def build_filter_path(experiment_id: str, state: Mapping[str, Any]) -> str:
    """Return a URL fragment with the filter and the order of a view's `state`, which needs no saved view."""
    query = {"searchFilter": state["searchFilter"], "orderByKey": state["orderByKey"]}
    query["orderByAsc"] = json.dumps(state["orderByAsc"])
    return f"#/experiments/{experiment_id}/runs?{WORKFLOW_QUERY}&{urlencode(query, quote_via=quote)}"


def build_view_tag(
    parent: StoredRun, info: StudyInfo, param_names: Sequence[str], breaks_ties: bool
) -> tuple[str, str]:
    """Return the key and the value of the experiment tag that holds the saved view of `parent`."""
    state = _build_view_state(parent.run_id, info, param_names)
    if breaks_ties:
        state |= {"orderByKey": f"metrics.`{names.SORT_METRIC}`", "orderByAsc": True}
    return _build_tag(parent.run_id, parent.tags[names.NAME_TAG], parent.start_time, state)


def build_studies_view_tag(info: StudyInfo, experiment_tags: Mapping[str, str]) -> tuple[str, str]:
    """Return the tag of the view that lists the studies, newest first, with the expected score in each metric."""
    stored = json.loads(experiment_tags.get(VIEW_TAG_PREFIX + STUDIES_VIEW_ID, '{"state": "{}"}'))
    earlier = [name for name in json.loads(stored["state"]).get("selectedColumns", []) if "`expected_" in name]
    metric = names.sanitize_key(info.metric)
    scores = [f"metrics.`expected_{metric}{suffix}`" for suffix in ("", "_low", "_high")]
    columns = [*list(dict.fromkeys(scores + earlier))[:MAX_SCORE_COLUMNS], f"metrics.`baseline_{metric}`"]
    columns += ["metrics.`best_k`", "tags.`features`"]
    state = {"searchFilter": f"tags.`{names.KIND_TAG}` = 'study'", **_build_column_state(columns, 150)}
    return _build_tag(
        STUDIES_VIEW_ID, "Studies", 0, state | {"orderByKey": "attributes.start_time", "orderByAsc": False}
    )


def parse_study_views(experiment_tags: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """Return the saved view of each study by run id, newest first."""
    views = {
        key.removeprefix(VIEW_TAG_PREFIX): json.loads(value)
        for key, value in experiment_tags.items()
        if re.fullmatch(f"{VIEW_TAG_PREFIX}[0-9a-f]{{32}}", key)
    }
    return dict(sorted(views.items(), key=lambda item: -item[1]["createdAt"]))


def build_roc_points(trial: Trial) -> list[MetricPoint]:
    """Return the ROC curve as two metrics with shared steps, which the view plots against each other."""
    if trial.classes is None or trial.predictions is None:
        return []
    tpr = trial.classes.aggregate_classes(trial.classes.roc, trial.predictions.validation_index.positive)
    vertices = [(0.0, 0.0), *((round(CURVE_GRID[index], 2), tpr[index]) for index in ROC_GRID_INDICES)]
    return [
        point
        for step, (x, y) in enumerate(vertices)
        for point in (("curves/roc_fpr", x, step), ("curves/roc_tpr", y, step))
    ]


def _build_tag(view_id: str, name: str, created_time: int, state: Mapping[str, Any]) -> tuple[str, str]:
    return VIEW_TAG_PREFIX + view_id, json.dumps({"name": name, "createdAt": created_time, "state": json.dumps(state)})


def _build_column_state(columns: list[str], width: int) -> dict[str, Any]:
    widths = dict.fromkeys(columns, width) | {"attributes.`Run Name`": 290, "tags.`features`": 500}
    return {"selectedColumns": columns, "columnOrder": ["attributes.`Run Name`", *columns], "columnWidths": widths}


def _build_view_state(study_id: str, info: StudyInfo, param_names: Sequence[str]) -> dict[str, Any]:
    metric, params = names.sanitize_key(info.metric), [names.sanitize_key(name) for name in param_names]
    is_classification = bool(info.data and info.data.classes)
    other_metrics = ["error", "f1", "precision", "recall", "roc_auc"] if is_classification else ["rmse", "mae", "r2"]
    columns = [f"metrics.`{metric}`", f"tags.`{names.ROLE_TAG}`", *(f"params.`{name}`" for name in params)]
    charts: list[dict[str, Any]] = [{"type": "PARALLEL", "selectedParams": params, "selectedMetrics": [metric]}]
    if info.data and info.data.rows:
        columns += [f"metrics.`{name}`" for name in (f"{metric}_se", *other_metrics) if name != metric]
        columns.append("tags.`features`")
        axes = {"xaxis": {"key": "n_features", "type": "METRIC"}, "yaxis": {"key": metric, "type": "METRIC"}}
        charts.insert(0, {"type": "SCATTER", **axes})
    if is_classification:
        curve = {"metricKey": "curves/roc_tpr", "selectedMetricKeys": ["curves/roc_tpr"], "lineSmoothness": 0}
        x_axis = {"xAxisKey": "metric", "selectedXAxisMetricKey": "curves/roc_fpr", "useGlobalXaxisKey": False}
        charts.append({"type": "LINE", "scaleType": "linear", "xAxisScaleType": "linear", **curve, **x_axis})
    section = {
        "uuid": "fstrack",
        "name": "fstrack",
        "display": True,
        "isReordered": True,
        "columns": 2,
        "cardHeight": 360,
    }
    return {
        "searchFilter": f"tags.`{names.PARENT_TAG}` = '{study_id}' and tags.`{names.KIND_TAG}` = 'trial'",
        "orderByKey": f"metrics.`{metric}`",
        "orderByAsc": not info.greater_is_better,
        "runsHiddenMode": "SHOW_ALL",
        **_build_column_state(columns, 110),
        "isAccordionReordered": True,
        "compareRunSections": [section],
        "compareRunCharts": [
            {"uuid": f"fstrack{index}", "metricSectionId": "fstrack", "runsCountToCompare": 100, **chart}
            for index, chart in enumerate(charts)
        ],
    }
