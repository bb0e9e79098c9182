"""Fit users' estimators in worker processes, because those that hold the GIL do not run in parallel on threads."""

import mmap
import os
import pickle
import shutil
import tempfile
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor

from fstrack.evaluation.folds import FoldContext
from fstrack.exceptions import FstrackError
from fstrack.models import MODELS, Model
from fstrack.utils.processes import SINGLE_THREAD_ENVIRONMENT, initialize_child

# A model moves to processes once its fits have used this much CPU time on threads.
MIN_THREAD_SECONDS = 1.0
# After a fit that took longer than this, waiting for the processes to start is faster than another fit on a thread.
PROCESS_START_SECONDS = 2.0
BUFFER_ALIGNMENT = 64


class FitDispatcher:
    """Runs each call on the calling thread, or in a worker process while that thread waits.

    Parameters
    ----------
    context : FoldContext
        The first argument of every call.
    thread_count : int
        The number of threads that use `call`. Each gets a process.
    """

    def __init__(self, context: FoldContext, thread_count: int) -> None:
        self._context, self._pool = context, _ProcessPool(context, thread_count)
        self._is_parallel = thread_count > 1
        self._thread_seconds: dict[str, float] = defaultdict(float)
        self._slow_models: set[str] = set()
        self._thread_only_models: set[str] = set()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(context, *arguments)`. Only a call whose first argument is a user's `Model` can move."""
        call_on_thread = partial(function, self._context, *arguments)
        model = arguments[0] if arguments and self._is_parallel else None
        if not isinstance(model, Model) or MODELS.is_builtin(model) or model.name in self._thread_only_models:
            return call_on_thread()
        if self._thread_seconds[model.name] < MIN_THREAD_SECONDS or not self._pool.start(
            wait=model.name in self._slow_models
        ):
            return self._measure_call(model.name, call_on_thread)
        try:
            return self._pool.call(function, arguments)
        except BrokenExecutor as error:
            raise FstrackError(f"The process that fitted {model.name} crashed or was killed.") from error
        except CancelledError:
            raise
        except Exception:
            pass
        # An error of the fit is raised again here. Any other error came from the transfer, as in pickling.
        result = call_on_thread()
        self._thread_only_models.add(model.name)
        return result

    def close(self) -> None:
        self._pool.close()

    def _measure_call(self, model_name: str, function: Callable[[], Any]) -> Any:
        start_time = time.thread_time()
        result = function()
        seconds = time.thread_time() - start_time
        self._thread_seconds[model_name] += seconds
        if seconds > PROCESS_START_SECONDS:
            self._slow_models.add(model_name)
        return result


class _ProcessPool:
    """Each process has its own executor, because a crash fails all calls that are pending in an executor."""

    def __init__(self, context: FoldContext, size: int) -> None:
        self._context, self._size = context, size
        self._executors: list[ProcessPoolExecutor] = []
        self._idle_executors: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()
        self._start_thread = threading.Thread(target=self._start_processes, name="fstrack-start", daemon=True)
        self._start_lock, self._lock = threading.Lock(), threading.RLock()
        self._directory: Path | None = None
        self._is_ready = self._is_closed = False

    def start(self, *, wait: bool) -> bool:
        """Start the processes in the background on the first call, and return whether they are ready."""
        with self._start_lock:
            if self._start_thread.ident is None:
                self._start_thread.start()
        if wait:
            self._start_thread.join()
        return self._is_ready

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        executor = self._idle_executors.get()
        try:
            # loky treats an error while unpickling its arguments as a crash, so they are unpickled in the call.
            return executor.submit(_call_in_process, self._directory, cloudpickle.dumps((function, arguments))).result()
        except Exception as error:
            if self._is_closed:
                raise CancelledError from None
            if isinstance(error, BrokenExecutor):
                executor = self._create_executor()
            raise
        finally:
            self._idle_executors.put(executor)

    def close(self) -> None:
        """Kill the processes, and delete their copy of the context."""
        with self._lock:
            self._is_closed = True
            while self._executors:
                self._executors.pop().shutdown(kill_workers=True)
        if self._directory is not None:
            shutil.rmtree(self._directory, ignore_errors=True)

    def _start_processes(self) -> None:
        # Fits stay on threads if the context cannot be transferred, or if this process cannot have children.
        with suppress(Exception):
            with self._lock:
                if self._is_closed:
                    return
                self._directory = Path(tempfile.mkdtemp(prefix="fstrack-"))
                _dump_context(self._context, self._directory)
                executors = [self._create_executor() for _ in range(self._size)]
                futures = [executor.submit(_preload_context, self._directory) for executor in executors]
            for executor, future in zip(executors, futures, strict=True):
                future.result()
                self._idle_executors.put(executor)
            self._is_ready = True

    def _create_executor(self) -> ProcessPoolExecutor:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            initargs = os.getpid(), partial(shutil.rmtree, str(self._directory), ignore_errors=True)
            self._executors.append(
                ProcessPoolExecutor(1, initializer=initialize_child, initargs=initargs, env=SINGLE_THREAD_ENVIRONMENT)
            )
            return self._executors[-1]


def _dump_context(context: FoldContext, directory: Path) -> None:
    """Pickle `context` and the warning filters. Array data goes to a separate file, which the processes map."""
    buffers: list[pickle.PickleBuffer] = []
    payload = cloudpickle.dumps((context, warnings.filters), protocol=5, buffer_callback=buffers.append)
    slices = []
    with (directory / "buffers").open("wb") as file:
        for buffer in buffers:
            start = file.tell()
            slices.append(slice(start, start + file.write(buffer.raw())))
            file.write(bytes(BUFFER_ALIGNMENT - file.tell() % BUFFER_ALIGNMENT))
    (directory / "context").write_bytes(pickle.dumps((payload, slices)))


@cache
def _load_context(directory: Path) -> FoldContext:
    payload, slices = pickle.loads((directory / "context").read_bytes())
    with (directory / "buffers").open("rb") as file:
        # Copy-on-write keeps the arrays writable. numba would compile other specializations for read-only arrays.
        memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    context, filters = pickle.loads(payload, buffers=[memory[buffer_slice] for buffer_slice in slices])
    warnings.resetwarnings()
    warnings.filters[:] = filters  # type: ignore[index]
    return context


def _preload_context(directory: Path) -> None:
    _load_context(directory)


def _call_in_process(directory: Path, payload: bytes) -> Any:
    try:
        function, arguments = pickle.loads(payload)
        return function(_load_context(directory), *arguments)
    except Exception as error:
        # loky also treats an exception that the parent cannot unpickle as a crash.
        raise RuntimeError(repr(error)) from None
