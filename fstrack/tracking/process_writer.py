"""The `StudyWriter` for MLflow. It sends records to a logging process, and never imports MLflow itself."""

import secrets
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fstrack.artifacts.run_data import get_timestamp
from fstrack.exceptions import FstrackError, InputError, StoreError, format_cause
from fstrack.records.notice import Notice
from fstrack.tracking.process import RemoteSession, ensure_idle_process
from fstrack.tracking.writer_state import DEFAULT_VIEW_PARAMS, WriterState
from fstrack.utils.redaction import redact_secrets

# The command line imports this module before anything else, so each method imports what needs NumPy.
if TYPE_CHECKING:
    from fstrack.records.result import Answer
    from fstrack.records.study import StoredState, StudyInfo, StudyLocation, StudyResult
    from fstrack.records.trial import Trial
    from fstrack.tracking.write_queue import WriteQueue

SESSION_CLASS = "fstrack.tracking.write_session:WriteSession"
PRELOADED_MODULES = (
    "fstrack.tracking.write_session",
    "mlflow.store.tracking.sqlalchemy_store",
    "fstrack.tracking.preload",
)
MAX_NAME_LENGTH = 200
INTERRUPT_TIMEOUT_SECONDS = 5


def start_logging_process() -> None:
    """Start a logging process, unless one is idle, so that it imports MLflow meanwhile. No store is accessed."""
    ensure_idle_process(PRELOADED_MODULES)


class MlflowWriter:
    """Stores a study in MLflow. See `StudyWriter` for the methods.

    Parameters
    ----------
    location : StudyLocation
        The store, the experiment and the study's name.
    is_interrupted : callable
        Once it returns True, transient errors of the store are no longer retried.
    """

    def __init__(self, location: StudyLocation, is_interrupted: Callable[[], bool]) -> None:
        if location.name and len(location.name) > MAX_NAME_LENGTH:
            message = f"The study's name has {len(location.name)} characters; the maximum is {MAX_NAME_LENGTH}."
            raise InputError(message, option="name")
        name = location.name or f"{location.default_experiment[:40]}-{datetime.now():%m%d-%H%M}-{secrets.token_hex(2)}"
        location = replace(location, tracking_uri=location.tracking_uri and str(location.tracking_uri))
        self._state = WriterState(location, name, secrets.token_hex(8), get_timestamp())
        self._is_interrupted = is_interrupted
        self._session = RemoteSession(SESSION_CLASS, self._get_session_arguments, self._should_retry)
        self._open_queue: WriteQueue | None = None
        self._stored_state: StoredState | None = None
        self._info: StudyInfo | None = None  # the latest, whereas `_state.info` is the one that has been stored
        self._run_ids: dict[int, str] = {}
        self._has_trials = self._is_started = self._is_ended = self._is_failing = False

    @property
    def name(self) -> str:
        return self._state.name

    @property
    def run_id(self) -> str:
        return (self._state.parent or self._queue.call(self._state.get_parent)).run_id

    @property
    def tracking_uri(self) -> str | None:
        """The URI of the store, which is resolved once `run_id` is known. It may contain a password."""
        return self._state.location.tracking_uri

    def open(self) -> StoredState | None:
        from fstrack.tracking.write_queue import Task, WriteQueue

        def open_store() -> StoredState | None:
            uri, self._state.parent, self._stored_state = self._session.call("open_study")
            self._state.location = replace(self._state.location, tracking_uri=uri)
            return self._stored_state

        start_logging_process()
        self._open_queue = WriteQueue(self._send_heartbeat)
        if self._state.location.name:
            return self._queue.call(open_store)
        self._queue.submit(Task(open_store))
        return None

    def read_trials(self) -> list[Trial]:
        info = self._stored_state and self._stored_state.info
        return self._call_method("read_trials", info) if info else []

    def read_answer(self) -> Answer:
        return self._call_method("read_answer")

    def read_result(self) -> StudyResult:
        from fstrack.records.study import StudyResult

        stored = self._stored_state
        if not (stored and stored.info and stored.result_key):
            raise FstrackError(f"Study {self.name!r} has no stored result.")
        answer, model = self.read_answer(), None
        if answer.model_uri:
            from fstrack.tracking.saved_model import load_model

            with tempfile.TemporaryDirectory() as staging_directory:
                model = load_model(self._call_method("fetch_model", answer.model_uri, Path(staging_directory)))
        return StudyResult(stored.info, self.read_trials(), answer, model, stored.result_key)

    def start(self, info: StudyInfo, params: Mapping[str, str], config: str) -> None:
        from fstrack.tracking.write_queue import Task

        def start_run() -> None:
            self._state.params, self._state.config = dict(params), config
            self._state.parent = self._session.call("start_run", self._state.params, config)
            self._is_started = True

        self._queue.submit(Task(start_run))
        self.update_info(info, DEFAULT_VIEW_PARAMS)

    def update_info(self, info: StudyInfo, param_names: Sequence[str]) -> None:
        from fstrack.tracking.write_queue import Task

        def store_info() -> None:
            self._state.info = info
            self._session.call("update_info", info, list(param_names))

        self._info = info
        self._queue.submit(Task(store_info))

    def log_trial(self, trial: Trial) -> None:
        from fstrack.tracking.trial_task import make_trial_task

        if self._info is None:
            raise FstrackError("log_trial was called before start.")
        number, self._has_trials = trial.number, True

        def write_trial(source: object) -> None:
            self._run_ids[number] = self._session.call("log_trial", source)

        self._queue.submit(make_trial_task(trial, self._info, self._state, write_trial))

    def raise_if_failed(self) -> None:
        if self._open_queue:
            self._open_queue.raise_if_failed()

    def log_result(self, result: StudyResult) -> StudyResult:
        from fstrack.artifacts.answer import append_result_notices
        from fstrack.artifacts.study_run import assign_run_ids, build_result_run, select_report_trials
        from fstrack.serving import build_snippet

        model_uri, notices = self._log_model(result) if result.model is not None else (None, [])
        parent = self._queue.call(self._state.get_parent)  # all trials now have run ids
        trials = [replace(trial, run_id=self._run_ids.get(trial.number, trial.run_id)) for trial in result.trials]
        ensemble = self._log_ensemble(result)
        run_ids = {trial.number: trial.run_id for trial in [*trials, *filter(None, [ensemble])]}
        answer = assign_run_ids(result.answer, run_ids)
        answer = replace(answer, study=parent.run_id, name=self.name, experiment_id=parent.experiment_id)
        if model_uri:
            snippet = build_snippet(model_uri, redact_secrets(self.tracking_uri or ""), result.model)
            answer = replace(answer, model_uri=model_uri, snippet=snippet)
        result = append_result_notices(replace(result, trials=trials, answer=answer, ensemble=ensemble), notices)
        notices = self._call_method("log_result", build_result_run(result), result.answer, select_report_trials(result))
        self._is_ended = True
        return append_result_notices(result, notices)

    def close(self, error: BaseException | None = None) -> None:
        queue = self._open_queue
        if queue is None:
            return
        self._is_failing, is_idle = error is not None, False
        try:
            # A second Ctrl-C must not wait for a store that does not respond.
            is_idle = queue.close(None if isinstance(error, Exception | None) else INTERRUPT_TIMEOUT_SECONDS)
            if error is None:
                queue.raise_if_failed()
        except FstrackError as failure:
            error, self._is_failing = failure, True
            raise
        finally:
            self._open_queue = None
            if is_idle:
                self._close_session(error)
            else:
                self._session.abort()

    @property
    def _queue(self) -> WriteQueue:
        if self._open_queue is None:
            raise FstrackError(f"The writer of study {self.name!r} is not open.")
        return self._open_queue

    def _call_method(self, method: str, *arguments: Any) -> Any:
        return self._queue.call(lambda: self._session.call(method, *arguments))

    def _get_session_arguments(self) -> tuple[WriterState]:
        return (replace(self._state, is_restart=self._session.restart_count > 0),)

    def _should_retry(self) -> bool:
        if queue := self._open_queue:
            queue.mark_unavailable()
        return not (self._is_failing or self._is_interrupted())

    def _send_heartbeat(self) -> None:
        if self._is_started and not self._is_ended:
            self._session.call("send_heartbeat")

    def _log_ensemble(self, result: StudyResult) -> Trial | None:
        from fstrack.artifacts.trial_run import build_trial_run, strip_user_objects

        if result.ensemble is None:
            if self._stored_state:
                self._call_method("log_ensemble", None)
            return None
        trial = strip_user_objects(result.ensemble)
        return replace(trial, run_id=self._call_method("log_ensemble", (build_trial_run(trial, result.info), trial)))

    def _log_model(self, result: StudyResult) -> tuple[str | None, list[Notice]]:
        from fstrack.artifacts.study_run import build_model_params
        from fstrack.serving.storage import write_model

        try:
            with tempfile.TemporaryDirectory() as staging_directory:
                directory = Path(staging_directory, "model")
                try:
                    write_model(result.model, directory)
                except StoreError:  # a full disk, which resuming resolves
                    raise
                except FstrackError as error:
                    return None, [Notice("model_not_stored", error.args[0], error.option, is_warning=True)]
                return self._call_method(
                    "log_model", directory, build_model_params(result.answer), result.registered_model_name
                )
        except OSError as error:
            raise StoreError(f"The model cannot be written to a temporary directory: {error}.") from None

    def _close_session(self, error: BaseException | None) -> None:
        try:
            if not self._is_started or self._is_ended:
                return
            if error is None:
                self._session.call("terminate_run", "FAILED" if self._has_trials else "FINISHED", None)
                return
            cause = redact_secrets(str(error) if isinstance(error, FstrackError) else format_cause(error))
            with suppress(FstrackError):  # the caller is raising `error`
                self._session.call("terminate_run", "FAILED" if isinstance(error, Exception) else "KILLED", cause)
        finally:
            self._session.close()
