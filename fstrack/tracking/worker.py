"""The main loop of a logging process."""

import gc
import logging
import os
import pickle
import pkgutil
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import Any

from fstrack.exceptions import FstrackError, StoreError, format_cause
from fstrack.tracking import ipc
from fstrack.tracking.imports import import_mlflow
from fstrack.utils.redaction import redact_secrets

IDLE_TIMEOUT_SECONDS = 300
GC_THRESHOLD = 50_000  # allocations; the default of 2,000 collects several times for each trial
# MLflow's retries block one call for four minutes. fstrack retries by itself, while the search continues.
DEFAULT_ENVIRONMENT = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# MLflow would link every metric of a study to the caller's active model.
ACTIVE_MODEL_VARIABLES = ("MLFLOW_ACTIVE_MODEL_ID", "_MLFLOW_ACTIVE_MODEL_ID")


class Worker:
    """Runs the requests that arrive on stdin against one session at a time."""

    def __init__(self) -> None:
        self._requests: SimpleQueue[bytearray] = SimpleQueue()
        self._session: Any = None
        # Libraries must not read from or print to the pipes.
        self._input, self._output = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
        for descriptor in (0, 1):
            os.dup2(2, descriptor)
        threading.Thread(target=self._receive_requests, daemon=True).start()

    def run(self, preloaded_modules: Sequence[str]) -> None:
        """Serve until no session has begun for `IDLE_TIMEOUT_SECONDS`. Import `preloaded_modules` when idle."""
        modules = list(preloaded_modules)
        while True:
            while modules and self._requests.empty():
                with suppress(Exception), _disable_garbage_collection():  # the request that needs it reports the error
                    name = modules.pop(0)
                    import_mlflow()
                    import_module(name)
            try:
                payload = self._requests.get(timeout=None if self._session else IDLE_TIMEOUT_SECONDS)
            except Empty:
                return
            ipc.send_message(self._output, self._handle_request(payload))

    def _receive_requests(self) -> None:
        """Exit as soon as the parent does, whatever the main thread is doing."""
        try:
            while True:
                self._requests.put(ipc.receive_payload(self._input))
        finally:
            os._exit(0)

    def _handle_request(self, payload: bytearray) -> tuple[str, Any]:
        try:
            method, arguments = pickle.loads(payload)
            payload.clear()
            target = self if method in (ipc.START_SESSION, ipc.CLOSE_SESSION) else self._session
            return ipc.RESULT, getattr(target, method)(*arguments)
        except FstrackError as error:
            return ipc.ERROR, error
        except Exception as error:
            failure = StoreError(f"The logging process failed: {redact_secrets(format_cause(error))}")
            if os.environ.get("FSTRACK_DEBUG"):
                failure.add_note(redact_secrets(traceback.format_exc()))
            return ipc.ERROR, failure

    def start_session(self, class_path: str, context: ipc.CallerContext, arguments: tuple[Any, ...]) -> None:
        os.environ.clear()
        os.environ.update(DEFAULT_ENVIRONMENT | context.environment)
        for name in ACTIVE_MODEL_VARIABLES:
            os.environ.pop(name, None)
        os.chdir(context.working_directory)
        sys.path[:] = context.import_paths
        with _disable_garbage_collection():
            import_mlflow()
            session_class = pkgutil.resolve_name(class_path)
        self._session = session_class(context, self._request_retry, *arguments)

    def close_session(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()
        os.chdir(os.sep)  # an idle process must not keep the caller's directory in use

    def _request_retry(self) -> bool:
        ipc.send_message(self._output, (ipc.RETRY, None))
        return pickle.loads(self._requests.get())


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """Imports create many long-lived objects, which each collection would traverse in vain."""
    module_count = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > module_count:
            gc.freeze()
        gc.enable()


def serve_requests(preloaded_modules: Sequence[str]) -> None:
    # A job scheduler signals all processes of a job. The parent then stores its result through this one.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    logging.disable()
    gc.set_threshold(GC_THRESHOLD)
    try:
        Worker().run(preloaded_modules)
    finally:
        os._exit(0)
