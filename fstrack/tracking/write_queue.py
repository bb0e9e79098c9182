"""Runs a writer's calls in order on a thread, so that the search does not wait for the store."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fstrack.exceptions import StoreError
from fstrack.tracking.pending import delete_pending_trial
from fstrack.utils.formatting import format_count

# The search runs this many trials ahead of an available store. The limit starts higher, while MLflow is being imported.
MAX_QUEUED_TRIALS = 8
INITIAL_MAX_QUEUED_TRIALS = 40
MAX_QUEUED_BYTES = 256 * 2**20
HEARTBEAT_INTERVAL_SECONDS = 15


@dataclass(eq=False)
class Task:
    """A queued call. A trial's task has `spill`, which moves its data from memory to a file and returns the path."""

    operation: Callable[[], Any]
    spill: Callable[[], Path] | None = None
    byte_count: int = 0
    path: Path | None = None
    future: Future[Any] = field(default_factory=Future)


class WriteQueue:
    """While the store is unavailable, trials are spilled to disk. After the first error no task runs."""

    def __init__(self, send_heartbeat: Callable[[], None]) -> None:
        self._send_heartbeat = send_heartbeat
        self._tasks: deque[Task] = deque()
        self._in_memory: dict[Task, int] = {}  # the size of each trial that is neither written nor spilled
        self._condition = threading.Condition()
        self._written_count = 0
        self._is_unavailable = self._is_closed = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run_tasks, name="fstrack-writer", daemon=True)
        self._thread.start()

    def submit(self, task: Task) -> None:
        """Queue `task`. For a trial, wait until the queue is within its limits."""
        with self._condition:
            self._tasks.append(task)
            self._condition.notify_all()
            if task.spill:
                self._in_memory[task] = task.byte_count
                if self._is_unavailable:
                    self._spill_trials()
                self._condition.wait_for(lambda: self._error or self._is_closed or self._has_capacity())
        self.raise_if_failed()

    def call[Result](self, operation: Callable[[], Result]) -> Result:
        """Run `operation` after all queued tasks, and return its result."""
        task = Task(operation)
        self.submit(task)
        with self._condition:
            self._condition.wait_for(lambda: self._error or task.future.done())
        if not task.future.done():
            self.raise_if_failed()
        return task.future.result()

    def mark_unavailable(self) -> None:
        with self._condition:
            self._is_unavailable = True
            self._spill_trials()

    def raise_if_failed(self) -> None:
        with self._condition:
            if self._error is None:
                return
            if paths := [task.path for task in self._tasks if task.path]:
                kept = f"Kept {format_count(len(paths), 'finished trial')} in {paths[0].parent}."
                raise StoreError(f"{self._error} {kept}")
            raise self._error

    def close(self, timeout: float | None = None) -> bool:
        """Run the queued tasks for at most `timeout` seconds, and spill the rest. Return whether the thread ended."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
        try:
            self._thread.join(timeout)
        finally:
            self.mark_unavailable()
        return not self._thread.is_alive()

    def _has_capacity(self) -> bool:
        max_count = max(MAX_QUEUED_TRIALS, INITIAL_MAX_QUEUED_TRIALS - self._written_count // 2)
        count, byte_count = len(self._in_memory), sum(self._in_memory.values())
        return count <= 1 or (count <= max_count and byte_count <= MAX_QUEUED_BYTES)

    def _spill_trials(self) -> None:
        with suppress(OSError):  # they stay in memory; if they are lost, the resumed study fits them again
            for task in list(self._in_memory):
                task.path = task.spill() if task.spill else None
                del self._in_memory[task]
        self._condition.notify_all()

    def _run_tasks(self) -> None:
        heartbeat_time = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS
        try:
            while True:
                with self._condition:
                    self._condition.wait_for(lambda: self._tasks or self._is_closed, heartbeat_time - time.monotonic())
                    if self._is_closed and not self._tasks:
                        return
                if time.monotonic() >= heartbeat_time:
                    self._send_heartbeat()
                    heartbeat_time, self._is_unavailable = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS, False
                if self._tasks:
                    self._run_task(self._tasks[0])
        except BaseException as error:
            with self._condition:
                self._error = error
                self._condition.notify_all()
                self.mark_unavailable()

    def _run_task(self, task: Task) -> None:
        result = task.operation()
        with self._condition:
            self._tasks.popleft()
            self._in_memory.pop(task, None)
            self._written_count += task.spill is not None
            self._is_unavailable = False
            if task.path:
                delete_pending_trial(task.path)
            task.future.set_result(result)
            self._condition.notify_all()
