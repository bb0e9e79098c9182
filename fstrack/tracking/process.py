"""Starts, reuses and calls logging processes, through which studies are written to and read from a tracking store."""

import atexit
import json
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fstrack.exceptions import StoreError
from fstrack.tracking import ipc

MAX_RESTARTS = 3  # during one call
# Unlike multiprocessing, this does not import the caller's main module, and is allowed in a daemonic worker.
BOOTSTRAP = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from fstrack.tracking.worker import serve_requests; serve_requests(sys.argv[2:])"
)

RetryCallback = Callable[[], bool]


class ProcessExitedError(Exception):
    """The logging process exited before it replied."""


class LoggingProcess:
    """A child process that runs one call at a time."""

    def __init__(self, preloaded_modules: Sequence[str] = ()) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", BOOTSTRAP, json.dumps(_get_import_paths()), *preloaded_modules],
            bufsize=0,  # a buffer would be copied by a fork, and flushed twice
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # the terminal's Ctrl-C is for the parent, which still has a result to store
        )
        self.pid = self._process.pid
        _all_processes.add(self)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, method: str, arguments: tuple[Any, ...], should_retry: RetryCallback) -> Any:
        """Run `method` in the process, which asks `should_retry` after each transient error of the store."""
        try:
            kind, value = self._exchange_messages((method, arguments))
            while kind == ipc.RETRY:
                kind, value = self._exchange_messages(should_retry())
        except BaseException:
            self.stop()  # the next call would receive this call's reply
            raise
        if kind == ipc.ERROR:
            raise value
        return value

    def kill(self) -> None:
        """Kill the process. Unlike `stop`, this is safe while another thread is in `call`."""
        self._process.kill()
        self._process.wait()

    def stop(self) -> None:
        self.kill()
        self.close_pipes()

    def close_pipes(self) -> None:
        for pipe in (self._process.stdin, self._process.stdout):
            if pipe:
                pipe.close()

    def _exchange_messages(self, message: object) -> tuple[str, Any]:
        try:
            ipc.send_message(self._process.stdin, message)
            payload = ipc.receive_payload(self._process.stdout)
        except EOFError, OSError:
            raise ProcessExitedError(f"exit status {self._process.wait()}") from None
        return pickle.loads(payload)


class RemoteSession:
    """An object in a logging process, which is created again in a new process if that one exits.

    Parameters
    ----------
    class_path : str
        The object's class, as "module:Class". Its methods must be idempotent.
    get_arguments : callable
        Returns the constructor's arguments that follow `context` and `should_retry`. It is called at each restart.
    should_retry : callable, optional
        Called after each transient error of the store. If it returns False, the error is raised.
    """

    def __init__(
        self, class_path: str, get_arguments: Callable[[], tuple[Any, ...]], should_retry: RetryCallback = lambda: True
    ) -> None:
        self._class_path, self._get_arguments, self._should_retry = class_path, get_arguments, should_retry
        self._context = capture_caller_context()
        self._process: LoggingProcess | None = None
        self._is_aborted = False
        self.restart_count = 0

    def call(self, method: str, *arguments: Any) -> Any:
        cause = "it was aborted"
        for _ in range(MAX_RESTARTS + 1):
            if self._is_aborted:
                break
            try:
                return self._connect().call(method, arguments, self._should_retry)
            except ProcessExitedError as error:
                self._process, cause = None, str(error)
                self.restart_count += 1
        raise StoreError(f"The logging process did not complete {method} after {self.restart_count} restarts: {cause}.")

    def close(self) -> None:
        """End the session, and keep its process for the next one."""
        process, self._process = self._process, None
        if process and process.is_alive():
            try:
                process.call(ipc.CLOSE_SESSION, (), self._should_retry)
            except ProcessExitedError:
                return
            _idle_processes.append(process)

    def abort(self) -> None:
        """Kill the process, so that a call in progress on another thread raises."""
        self._is_aborted = True
        if process := self._process:
            process.kill()

    def _connect(self) -> LoggingProcess:
        if self._process is None:
            self._process = _acquire_process()
            arguments = (self._class_path, self._context, self._get_arguments())
            try:
                self._process.call(ipc.START_SESSION, arguments, self._should_retry)
            except Exception:
                self.close()
                raise
        return self._process


def ensure_idle_process(preloaded_modules: Sequence[str]) -> None:
    """Start a process that imports `preloaded_modules`, unless an idle one exists."""
    _idle_processes.append(_acquire_process(preloaded_modules))


def capture_caller_context() -> ipc.CallerContext:
    """Read MLflow's global state only if the caller has imported it. The active run is that of the calling thread."""
    state: dict[str, Any] = {"script": sys.argv[0] if sys.argv else ""}
    mlflow: Any = sys.modules.get("mlflow")
    if all(hasattr(mlflow, name) for name in ("get_tracking_uri", "get_registry_uri", "active_run")):
        state["tracking_uri"] = mlflow.get_tracking_uri()
        # The registry URI defaults to the caller's tracking URI, which the study may override.
        if (registry_uri := mlflow.get_registry_uri()) != state["tracking_uri"]:
            state["registry_uri"] = registry_uri
        if run := mlflow.active_run():
            state["active_run_id"] = run.info.run_id
    return ipc.CallerContext(dict(os.environ), str(Path.cwd()), _get_import_paths(), **state)


def _get_import_paths() -> list[str]:
    return [str(Path(path).absolute()) for path in (*sys.path, str(Path(__file__).parents[2]))]


def _acquire_process(preloaded_modules: Sequence[str] = ()) -> LoggingProcess:
    with _pool_lock:
        while _idle_processes:
            process = _idle_processes.pop()
            if process.is_alive():
                return process
            process.stop()
        return LoggingProcess(preloaded_modules)


def _stop_idle_processes() -> None:
    while _idle_processes:
        _idle_processes.pop().stop()


def _release_inherited_processes() -> None:
    """A forked child must neither call its parent's logging processes nor keep them alive through their pipes."""
    global _pool_lock
    _pool_lock = threading.Lock()
    for process in _all_processes:
        process.close_pipes()
        process.is_alive()  # marks it as reaped here, since it is no child of this process
    _idle_processes.clear()


_pool_lock = threading.Lock()
_idle_processes: list[LoggingProcess] = []
_all_processes: weakref.WeakSet[LoggingProcess] = weakref.WeakSet()
atexit.register(_stop_idle_processes)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_inherited_processes)
