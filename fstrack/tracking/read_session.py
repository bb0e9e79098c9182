"""The half of `StudyReader` that runs in the logging process."""

import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from fstrack.artifacts import names
from fstrack.artifacts.run_data import StoredRun
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.records.comparison import ColumnProfile
from fstrack.records.result import Answer
from fstrack.records.serialization import from_json
from fstrack.records.study import StudyInfo
from fstrack.records.trial import Trial
from fstrack.tracking import parent_runs, trial_runs
from fstrack.tracking.connection import close_connections
from fstrack.tracking.ipc import CallerContext
from fstrack.tracking.run_files import RunFiles
from fstrack.tracking.store import Store
from fstrack.utils.redaction import redact_secrets


class ReadSession:
    """Reads studies from the store at `tracking_uri`, and writes nothing to it."""

    def __init__(self, context: CallerContext, should_retry: Callable[[], bool], tracking_uri: str | None) -> None:
        self._store = Store(tracking_uri, context, should_retry)

    def close(self) -> None:
        close_connections()

    def find_study(self, key: str | None) -> tuple[str, StoredRun]:
        """Return the resolved tracking URI and the parent run with the name or id `key`, or the latest for None."""
        matches = parent_runs.find_studies(self._store, key)
        if not matches:
            if study_names := [run.tags[names.NAME_TAG] for run in parent_runs.find_studies(self._store, None)]:
                raise make_unknown_name_error("study", key, study_names)
            raise InputError(f"There are no studies in {redact_secrets(self._store.uri)}.")
        if key and len(matches) > 1:
            run_ids = ", ".join(run.run_id for run in matches)
            raise InputError(f"{len(matches)} experiments have a study named {key!r}. Use its run id: {run_ids}.")
        parent_runs.check_study_format(matches[0])
        return self._store.uri, matches[0]

    def list_studies(self) -> list[dict[str, Any]]:
        runs, experiment_names = parent_runs.find_studies(self._store, None), self._store.get_experiment_names()
        return [
            {
                "name": run.tags[names.NAME_TAG],
                "study": run.run_id,
                "experiment": experiment_names[run.experiment_id],
                "started": datetime.fromtimestamp(run.start_time / 1000).astimezone().isoformat(timespec="seconds"),
                "status": run.status,
                **json.loads(run.tags.get(names.HEADLINE_TAG, "{}")),
                **_find_interval(run),
            }
            for run in runs
        ]

    def read_info(self, parent: StoredRun) -> StudyInfo | None:
        return parent_runs.read_state(self._store, parent, include_config=False).info

    def read_trials(self, parent: StoredRun) -> tuple[StudyInfo | None, list[Trial]]:
        runs = self._store.search_trial_runs(parent)
        info = self.read_info(parent)  # second, because a running Tracker extends it before it logs a trial
        return info, trial_runs.read_trials(self._store, parent, runs, info) if info else []

    def count_trials(self, parent: StoredRun) -> int:
        return len(trial_runs.select_committed_runs(self._store.search_trial_runs(parent)))

    def read_answer(self, parent: StoredRun) -> Answer:
        return parent_runs.read_answer(self._store, parent)[0]

    def read_report(self, parent: StoredRun) -> str | None:
        """Return the stored report, unless it is missing or refers to the model's path before a move."""
        if parent.tags.get(names.REPORT_TAG) == "missing" or parent_runs.read_answer(self._store, parent)[1]:
            return None
        content = RunFiles(self._store, parent).read_optional_file(names.REPORT_FILE)
        return content.decode() if content else None

    def read_column_profiles(self, parent: StoredRun) -> list[ColumnProfile]:
        return from_json(
            list[ColumnProfile], RunFiles(self._store, parent).read_optional_file(names.COLUMNS_FILE) or "[]"
        )

    def get_model_uri(self, parent: StoredRun) -> str | None:
        if parent_runs.has_result(parent):
            return self.read_answer(parent).model_uri
        name = parent.tags.get(names.MODEL_TAG)
        return RunFiles(self._store, parent).get_model_uri(name) if name else None

    def fetch_model(self, parent: StoredRun, model_uri: str, staging_directory: Path) -> Path:
        return RunFiles(self._store, parent).fetch_directory(parent_runs.get_model_name(model_uri), staging_directory)

    def download_artifacts(self, parent: StoredRun, output_directory: Path) -> None:
        RunFiles(self._store, parent).download_directory("", output_directory)


def _find_interval(run: StoredRun) -> dict[str, float]:
    metric = names.sanitize_key(json.loads(run.tags.get(names.HEADLINE_TAG, "{}")).get("metric", ""))
    return {side: run.metrics[key] for side in ("low", "high") if (key := f"expected_{metric}_{side}") in run.metrics}
