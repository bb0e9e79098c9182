"""Stores the model and the result of a study on its parent run."""

import json
from itertools import count
from pathlib import Path

from fstrack.artifacts import names
from fstrack.artifacts.answer import append_notices, build_relevance_csv
from fstrack.artifacts.run_data import ResultRunData, StoredRun
from fstrack.exceptions import StoreError, format_cause
from fstrack.records.notice import Notice
from fstrack.records.result import Answer
from fstrack.records.serialization import to_json
from fstrack.records.study import StudyInfo
from fstrack.records.trial import Trial
from fstrack.report.page import render_report
from fstrack.tracking.errors import get_http_status
from fstrack.tracking.logged_model import build_model_metrics, create_logged_model
from fstrack.tracking.model_versions import register_model
from fstrack.tracking.parent_runs import get_model_name
from fstrack.tracking.run_files import RunFiles
from fstrack.tracking.store import Store, build_batch

PAYLOAD_TOO_LARGE = 413
DEMOTED_TRIAL_TAGS = {names.ROLE_TAG: "", names.COLOR_TAG: "#d9d9d9"}  # gray, because a logged curve cannot be deleted


def store_model(
    store: Store, parent: StoredRun, directory: Path, params: dict[str, str], registered_name: str | None
) -> tuple[str | None, list[Notice]]:
    """Upload the model in `directory` beside any earlier model, which may be in use. Return its URI and notices."""
    from fstrack.tracking.saved_model import add_mlflow_files

    files = RunFiles(store, parent)
    used_names = files.list_names()
    name = next(name for index in count(1) if (name := f"model-{index}" if index > 1 else "model") not in used_names)
    store.call(add_mlflow_files, directory, parent.run_id)
    try:
        files.write_directory(directory, name)
    except StoreError as error:
        if get_http_status(error) != PAYLOAD_TOO_LARGE:  # resuming resolves any other error, but not this one
            raise
        return None, [Notice("model_not_stored", f"The model could not be stored. {error}", is_warning=True)]
    if model_id := create_logged_model(store, parent, directory, name, params):
        store.log_batch(parent.run_id, tags={f"{names.LOGGED_MODEL_TAG}.{name}": model_id})
    notices = []
    if registered_name:
        try:
            version = store.call(register_model, store.client, store.get_run(parent.run_id), name, registered_name)
            notices.append(
                Notice("model_registered", f"The model is registered as models:/{registered_name}/{version}.")
            )
        except StoreError as error:
            message = f"The model is stored but not registered. {error}"
            notices.append(Notice("model_not_registered", message, is_warning=True))
    return files.get_model_uri(name), notices


def store_result(
    store: Store,
    parent: StoredRun,
    run: ResultRunData,
    answer: Answer,
    trials: list[Trial],
    info: StudyInfo,
    config: str,
) -> list[Notice]:
    """Write the report, `answer` and `run`, then end `parent`. Return the notices appended to the stored answer."""
    files, notices = RunFiles(store, parent), []
    try:
        report = render_report(answer, trials).encode()
    except Exception as error:  # a rendering error must not prevent storing the answer
        cause: object = format_cause(error)
    else:
        cause = files.write_optional_file(names.REPORT_FILE, report)
    if cause:
        message = f"The report was not stored; `fstrack report` renders it on demand. {cause}"
        notices.append(Notice("report_not_stored", message))
    files.write_file(names.ANSWER_FILE, to_json(append_notices(answer, notices, info.interface)).encode())
    if answer.relevance:
        files.write_optional_file(names.RELEVANCE_FILE, build_relevance_csv(answer))
    if config:
        files.write_file(names.CONFIG_FILE, config.encode())
    for name, content in run.files.items():
        files.write_optional_file(name, content)

    _mark_top_trials(store, parent, run)
    model_name = get_model_name(answer.model_uri) if answer.model_uri else ""
    model_id = store.get_run(parent.run_id).tags.get(f"{names.LOGGED_MODEL_TAG}.{model_name}")
    metrics = build_model_metrics(run.metrics, run.end_time, model_id, info)
    store.call(store.client.log_batch, parent.run_id, metrics, synchronous=True)
    store.log_batch(parent.run_id, tags=run.display_tags, is_optional=True)
    tags = {names.RESULT_KEY_TAG: run.key}
    optional_tags = {
        names.MODEL_TAG: model_name,
        names.REPORT_TAG: "missing" if cause else "",
        names.RESUMING_TAG: "",
        names.CAUSE_TAG: "",
    }
    tags |= {key: value for key, value in optional_tags.items() if value or key in parent.tags}
    if parent.status == "FINISHED":  # `start_run` set the tag after the snapshot `parent` was taken
        tags[names.RESUMING_TAG] = ""
    store.log_batch(parent.run_id, tags=tags)
    store.call(store.client.set_terminated, parent.run_id, run.status, run.end_time)
    return notices


def _mark_top_trials(store: Store, parent: StoredRun, run: ResultRunData) -> None:
    """Log the detailed metrics and the ranks of the top trials, and demote those of the previous result."""
    previous_ids = json.loads(parent.tags.get(names.LEADERS_TAG, "[]"))
    for run_id in previous_ids:
        store.call_optional(_demote_trial, store, run_id, run.end_time - 1)
    for run_id, points in run.trial_metrics.items():
        # A constant timestamp keeps a resumed study from logging each point twice. Only the rank changes.
        ranks, details = (
            [point for point in points if (point[0] == names.SORT_METRIC) == flag] for flag in (True, False)
        )
        batch = build_batch(details, parent.start_time, tags=run.trial_tags.get(run_id))
        batch["metrics"] += build_batch(ranks, run.end_time)["metrics"]
        store.call_optional(store.client.log_batch, run_id, synchronous=True, **batch)
    store.log_batch(parent.run_id, tags={names.LEADERS_TAG: json.dumps(list(run.trial_tags))}, is_optional=True)


def _demote_trial(store: Store, run_id: str, timestamp: int) -> None:
    """Replace a trial's rank, at step 1, with the sort key that it was logged with."""
    history = store.client.get_metric_history(run_id, names.SORT_METRIC)
    points = [(names.SORT_METRIC, metric.value, 1) for metric in history if metric.step == 0]
    store.client.log_batch(run_id, synchronous=True, **build_batch(points, timestamp, tags=DEMOTED_TRIAL_TAGS))
