"""The half of `MlflowWriter` that runs in the logging process."""

import json
import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from fstrack.artifacts import names
from fstrack.artifacts.run_data import ResultRunData, StoredRun, TrialRunData
from fstrack.artifacts.trial import read_trial_files, render_trial_files
from fstrack.artifacts.trial_table import TrialTable
from fstrack.exceptions import FstrackError, InputError, StoreError
from fstrack.records.notice import Notice
from fstrack.records.result import Answer
from fstrack.records.serialization import FORMAT_VERSION, to_json
from fstrack.records.study import StoredState, StudyInfo
from fstrack.records.trial import ENSEMBLE_NUMBER, Trial
from fstrack.tracking import parent_runs, pending, result_files, trial_runs
from fstrack.tracking.connection import close_connections
from fstrack.tracking.conventions import find_destination, resolve_context_tags
from fstrack.tracking.ipc import CallerContext
from fstrack.tracking.lock import StudyLock
from fstrack.tracking.logged_model import build_dataset_inputs
from fstrack.tracking.run_files import RunFiles
from fstrack.tracking.saved_views import save_views
from fstrack.tracking.store import Store
from fstrack.tracking.writer_state import DEFAULT_VIEW_PARAMS, WriterState

LIBRARIES = ("fstrack", "mlflow", "optuna", "scikit-learn", "lightgbm", "numba", "numpy", "pandas", "scipy")
LOCK_TIMEOUT_SECONDS = 0.5  # the logging process of a killed study exits just after it


class WriteSession:
    """Writes one study, whose lock it holds. It starts from `state`, and each method may be repeated after a crash."""

    def __init__(self, context: CallerContext, should_retry: Callable[[], bool], state: WriterState) -> None:
        self._context, self._state, self._trial_table = context, state, TrialTable()
        uri, has_responded = state.location.tracking_uri, state.parent is not None
        self._store = Store(uri, context, should_retry, is_writable=True, has_responded=has_responded)
        self._lock = StudyLock(self._store, state.name, state.token)
        self._lock.acquire(LOCK_TIMEOUT_SECONDS)
        self._view_params: Sequence[str] = DEFAULT_VIEW_PARAMS

    def close(self) -> None:
        self._lock.release()
        close_connections()

    def open_study(self) -> tuple[str, StoredRun | None, StoredState | None]:
        """Return the resolved tracking URI, and the parent run and state of a stored study with the same name."""
        store, location = self._store, self._state.location
        self._flush_other_studies()
        if not location.name:
            return store.uri, None, None
        scope = store.get_or_create_experiment(location.experiment).experiment_id if location.experiment else None
        if not (matches := parent_runs.find_studies(store, location.name, scope)):
            return store.uri, None, None
        parent = self._state.parent = matches[0]
        parent_runs.check_study_format(parent)
        self._lock.check_heartbeat(parent)
        trial_runs.flush_pending_trials(store, parent)
        return store.uri, parent, parent_runs.read_state(store, parent)

    def read_trials(self, info: StudyInfo) -> list[Trial]:
        parent = self._state.get_parent()
        trials = trial_runs.read_trials(self._store, parent, self._store.search_trial_runs(parent), info)
        for trial in trials:
            self._trial_table.add_trial(trial)
        return trials

    def read_answer(self) -> Answer:
        return parent_runs.read_answer(self._store, self._state.get_parent())[0]

    def fetch_model(self, model_uri: str, staging_directory: Path) -> Path:
        return self._get_files().fetch_directory(parent_runs.get_model_name(model_uri), staging_directory)

    def start_run(self, params: dict[str, str], config: str) -> StoredRun:
        """Create the parent run, or reopen it. A FINISHED run keeps its status and result until `log_result`."""
        state, store = self._state, self._store
        state.params, state.config = params, config
        if parent := state.parent:
            tags = self._lock.build_heartbeat_tag()
            if state.has_finished_result:
                store.log_batch(parent.run_id, tags=tags | {names.RESUMING_TAG: "true"})
            else:
                store.log_batch(parent.run_id, tags=tags | {names.RESULT_KEY_TAG: ""})
                store.call(store.client.update_run, parent.run_id, status="RUNNING")
            trial_runs.mark_interrupted_runs(store, store.search_trial_runs(parent))
        else:
            parent = state.parent = self._create_parent_run()
        # MLflow rejects a new value for a logged param.
        new_params = {key: names.sanitize_value(value) for key, value in params.items() if key not in parent.params}
        store.log_batch(parent.run_id, params=new_params, is_optional=True)
        if config and not state.has_finished_result:
            self._get_files().write_file(names.CONFIG_FILE, config.encode())
        return parent

    def update_info(self, info: StudyInfo, param_names: Sequence[str]) -> None:
        parent, self._state.info = self._state.get_parent(), info
        if parent.tags[names.FORMAT_TAG] != str(FORMAT_VERSION):  # an older release must not read what follows
            self._store.log_batch(parent.run_id, tags={names.FORMAT_TAG: str(FORMAT_VERSION)})
        files = self._get_files()
        files.write_file(names.INFO_FILE, self._serialize_info(info))
        files.write_file(names.VERSIONS_FILE, _dump_versions())
        self._view_params = param_names
        self._store.call_optional(save_views, self._store.client, parent, info, param_names)
        if datasets := build_dataset_inputs(info):
            self._store.call_optional(self._store.client.log_inputs, parent.run_id, datasets)

    def send_heartbeat(self) -> None:
        self._store.log_batch(self._state.get_parent().run_id, tags=self._lock.build_heartbeat_tag())

    def log_trial(self, source: tuple[TrialRunData, Trial] | Path) -> str:
        """Write a trial, passed as records or as the path of a pending file, and return its run id."""
        state = self._state
        data = state.info.data if state.info else None
        if isinstance(source, Path):
            run, files = pending.read_pending_trial(source)
            trial = read_trial_files(json.loads(files[names.TRIAL_FILE]), "", files.__getitem__, data)
        else:
            run, trial = source
            files = render_trial_files(trial, data)
        run_id = self._write_run(run, files)
        self._trial_table.add_trial(replace(trial, run_id=run_id))
        return run_id

    def log_ensemble(self, source: tuple[TrialRunData, Trial] | None) -> str:
        """Replace the ensemble of an earlier result by `source`, if there is one, and return its run id."""
        store, state = self._store, self._state
        for run in store.search_trial_runs(state.get_parent(), ENSEMBLE_NUMBER):
            store.call(store.client.delete_run, run.run_id)
        if source is None:
            return ""
        return self._write_run(source[0], render_trial_files(source[1], state.info.data if state.info else None))

    def log_model(
        self, directory: Path, params: dict[str, str], registered_name: str | None
    ) -> tuple[str | None, list[Notice]]:
        return result_files.store_model(self._store, self._state.get_parent(), directory, params, registered_name)

    def log_result(self, run: ResultRunData, answer: Answer, trials: list[Trial]) -> list[Notice]:
        """Store the result and end the parent run. Return the notices that were appended to the stored `answer`."""
        state, parent = self._state, self._state.get_parent()
        self._write_trial_table()
        assert state.info is not None
        if run.needs_sort_key:
            client = self._store.client
            self._store.call_optional(save_views, client, parent, state.info, self._view_params, breaks_ties=True)
        config = state.config if state.has_finished_result else ""  # `start_run` stored it otherwise
        return result_files.store_result(self._store, parent, run, answer, trials, state.info, config)

    def terminate_run(self, status: str, cause: str | None) -> None:
        """End the parent run without a new result."""
        store, parent = self._store, self._state.get_parent()
        if self._state.has_finished_result:
            store.log_batch(parent.run_id, tags=self._lock.build_heartbeat_tag(is_released=True))
        else:
            if cause:
                store.log_batch(parent.run_id, tags=names.build_cause_tags(cause), is_optional=True)
            store.call(store.client.set_terminated, parent.run_id, status)
        self._write_trial_table()

    def _write_run(self, run: TrialRunData, files: dict[str, bytes]) -> str:
        state, datasets = self._state, build_dataset_inputs(self._state.info)
        run_id = trial_runs.write_trial_run(
            self._store, state.get_parent(), run, files, datasets, is_retry=state.is_restart
        )
        state.is_restart = False
        return run_id

    def _get_files(self) -> RunFiles:
        return RunFiles(self._store, self._state.get_parent())

    def _serialize_info(self, info: StudyInfo) -> bytes:
        header = {"format": FORMAT_VERSION, "params": self._state.params}
        return json.dumps(header | json.loads(to_json(info))).encode()

    def _write_trial_table(self) -> None:
        if self._trial_table:
            self._get_files().write_optional_file(names.TRIAL_TABLE_FILE, self._trial_table.to_parquet())

    def _create_parent_run(self) -> StoredRun:
        state, store = self._state, self._store
        enclosing_run, experiment = find_destination(store, self._context, state.location)
        if experiment.artifact_location.startswith("mlflow-artifacts:") and not store.uri.startswith("http"):
            raise StoreError(
                f"Experiment {experiment.name!r} stores its artifacts through a tracking server "
                f"({experiment.artifact_location}), so it needs that server's HTTP URI.",
                option="tracking_uri",
            )
        identity = json.dumps(state.params)
        tags = self._lock.build_heartbeat_tag() | {
            names.KIND_TAG: "study",
            names.FORMAT_TAG: str(FORMAT_VERSION),
            names.NAME_TAG: state.name,
            names.IDENTITY_TAG: identity if len(identity) <= names.MAX_VALUE_LENGTH else "{}",
        }
        tags = resolve_context_tags(self._context) | tags | ({names.PARENT_TAG: enclosing_run} if enclosing_run else {})

        def search_same_name() -> list[StoredRun]:
            return [run for run in store.search_studies(state.name, experiment.experiment_id) if not run.is_deleted]

        def find_existing() -> StoredRun | None:
            return next((run for run in search_same_name() if run.start_time == state.start_time), None)

        parent = store.create_run(
            experiment.experiment_id, state.name, state.start_time, tags, find_existing, is_retry=state.is_restart
        )
        # Two machines may have found the name unused at the same time.
        if state.location.name and not store.sqlite_path and len(search_same_name()) > 1:
            store.call(store.client.delete_run, parent.run_id)
            raise InputError(f"Study {state.name!r} is already running elsewhere.")
        return parent

    def _flush_other_studies(self) -> None:
        for directory in pending.get_pending_root().glob("*/"):
            # The study may belong to another store, or be running.
            with suppress(FstrackError, OSError):
                parent = self._store.get_run(directory.name)
                if not parent.is_deleted and parent.tags[names.NAME_TAG] != self._state.name:
                    lock = StudyLock(self._store, parent.tags[names.NAME_TAG], self._state.token)
                    lock.acquire()
                    try:
                        lock.check_heartbeat(parent)
                        trial_runs.flush_pending_trials(self._store, parent)
                    finally:
                        lock.release()


@cache
def _dump_versions() -> bytes:
    versions = {"python": platform.python_version()} | {library: version(library) for library in LIBRARIES}
    return json.dumps(versions, indent=1).encode()
