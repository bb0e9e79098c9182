"""A study's progress: a bar on a terminal, or an occasional line in a log."""

import math
import time
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn

from fstrack.cli.output import print_message, stderr_console
from fstrack.cli.terminal import escape_control_characters
from fstrack.records.notice import Notice
from fstrack.records.trial import Trial
from fstrack.search.callbacks import Callback
from fstrack.utils.formatting import format_number

LOG_INTERVAL_SECONDS = 10
COMPILING_TRIAL_COUNT = 13  # the first trial of each default model and selector


class ProgressBar(Callback):
    def __init__(self, timeout: float | None, start_time: float) -> None:
        self.name = ""
        self._start_time, self._timeout = start_time, timeout or math.inf
        self._printed: set[str] = set()
        self._is_compiling = False
        self._first_update: tuple[float, float] | None = None  # its time and progress
        self._log_time, self._status = time.monotonic(), ""
        text = TextColumn("{task.description}", markup=False)
        self._bar = Progress(
            BarColumn(20),
            text,
            console=stderr_console,
            transient=True,
            refresh_per_second=4,
            disable=not stderr_console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.live.stop()

    def print_once(self, message: str) -> None:
        if message not in self._printed:
            self._printed.add(message)
            print_message(message)

    def on_notice(self, notice: Notice) -> None:
        self._is_compiling |= notice.code == "compiling"
        self.print_once(notice.render("cli"))

    def on_start(self, name: str, metric: str, max_trials: float) -> None:
        self.name, self._metric, self._max_trials = name, metric, max_trials
        print_message(f"Study {name}")
        self._bar.start()

    def on_trial(self, trial_count: int, best_trial: Trial | None, progress: float) -> None:
        progress = progress or trial_count / self._max_trials  # a sweep's length is known only here
        now, is_bounded = time.monotonic(), self._max_trials < math.inf
        parts = [f"{trial_count}/{self._max_trials:.0f} trials" if is_bounded else f"{trial_count} trials"]
        if best_trial:
            score = format_number(best_trial.metrics[self._metric])
            parts.append(f"best {self._metric} {score} ({best_trial.label})")
        if self._is_compiling and trial_count <= COMPILING_TRIAL_COUNT:
            self._first_update = None  # the time of these trials says nothing about later ones
        if (seconds := self._estimate_remaining_seconds(now, progress)) < math.inf:
            parts.append(f"{seconds // 60:.0f}:{int(seconds % 60):02d} left")
        self._status = escape_control_characters(", ".join(parts))
        fraction = max(progress, (now - self._start_time) / self._timeout)
        self._bar.update(self._task, description=self._status, total=1, completed=fraction)
        if not stderr_console.is_terminal and now - self._log_time > LOG_INTERVAL_SECONDS:
            self._log_time = now
            print_message(self._status)

    def on_finalize(self) -> None:
        self._bar.update(self._task, description="fitting the model and writing the report")
        if self._status and not stderr_console.is_terminal:
            print_message(self._status)

    def _estimate_remaining_seconds(self, now: float, progress: float) -> float:
        if progress >= 1:
            return 0
        self._first_update = self._first_update or (now, progress)
        first_time, first_progress = self._first_update
        total_seconds = (now - first_time) / (progress - first_progress) if progress > first_progress else math.inf
        return max(0, min(self._start_time + self._timeout - now, total_seconds * (1 - progress)))
