"""Finds the parent run of a study, and reads its files."""

import json
import re
from dataclasses import replace

from fstrack.artifacts import names
from fstrack.artifacts.run_data import StoredRun
from fstrack.exceptions import InputError
from fstrack.migration.studies import upgrade_study_document
from fstrack.records.result import Answer
from fstrack.records.serialization import check_format_version, from_json
from fstrack.records.study import StoredState, StudyInfo
from fstrack.tracking.run_files import RunFiles
from fstrack.tracking.store import Store


def find_studies(store: Store, key: str | None, experiment_id: str | None = None) -> list[StoredRun]:
    """Return the active parent runs whose name or run id is `key`, or all for None, newest first."""
    name = None if key is None or re.fullmatch("[0-9a-f]{32}", key) else key
    runs = store.search_studies(name, experiment_id)
    matches = [run for run in runs if key in (None, run.run_id, run.tags[names.NAME_TAG])]
    active_runs = [run for run in matches if not run.is_deleted]
    if key and matches and not active_runs:
        raise InputError(f"Study {key!r} or its experiment was deleted. Restore it in MLflow, or use another name.")
    return active_runs


def check_study_format(parent: StoredRun) -> None:
    check_format_version(int(parent.tags[names.FORMAT_TAG]), f"Study {parent.tags[names.NAME_TAG]!r}")


def has_result(parent: StoredRun) -> bool:
    return bool(parent.tags.get(names.RESULT_KEY_TAG))


def read_state(store: Store, parent: StoredRun, *, include_config: bool = True) -> StoredState:
    files = RunFiles(store, parent)
    format_version, info = int(parent.tags[names.FORMAT_TAG]), None
    params = json.loads(parent.tags[names.IDENTITY_TAG])
    if content := files.read_optional_file(names.INFO_FILE):
        document = upgrade_study_document(json.loads(content))
        format_version, params = document.pop("format"), document.pop("params", params)
        info = from_json(StudyInfo, json.dumps(document))
    config = files.read_optional_file(names.CONFIG_FILE) if include_config else None
    is_current = parent.status == "FINISHED" and has_result(parent) and not parent.tags.get(names.RESUMING_TAG)
    result_key = parent.tags[names.RESULT_KEY_TAG] if is_current else None
    return StoredState(format_version, params, (config or b"").decode(), info, result_key)


def read_answer(store: Store, parent: StoredRun) -> tuple[Answer, bool]:
    """Return the stored answer with the current URI of its model, and whether that URI differs from the stored one."""
    files = RunFiles(store, parent)
    answer = from_json(Answer, files.read_file(names.ANSWER_FILE))
    if not answer.model_uri:
        return answer, False
    model_uri = files.get_model_uri(get_model_name(answer.model_uri))
    snippet = answer.snippet.replace(repr(answer.model_uri), repr(model_uri))
    return replace(answer, model_uri=model_uri, snippet=snippet), model_uri != answer.model_uri


def get_model_name(model_uri: str) -> str:
    """Return the name of the model's directory among the artifacts of the parent run."""
    return re.split(r"[/\\]", model_uri)[-1]
