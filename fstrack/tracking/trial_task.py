"""A trial as a task of the write queue."""

from collections.abc import Callable
from pathlib import Path

from fstrack.artifacts.run_data import TrialRunData
from fstrack.artifacts.trial import render_trial_files
from fstrack.artifacts.trial_run import build_trial_run, strip_user_objects
from fstrack.artifacts.trial_table import count_array_bytes
from fstrack.records.study import StudyInfo
from fstrack.records.trial import Trial
from fstrack.tracking.pending import get_pending_root, write_pending_trial
from fstrack.tracking.write_queue import Task
from fstrack.tracking.writer_state import WriterState

TrialSource = tuple[TrialRunData, Trial] | Path


def make_trial_task(trial: Trial, info: StudyInfo, state: WriterState, write: Callable[[TrialSource], None]) -> Task:
    """Return a task that passes `trial` to `write`: as records or, once it is spilled, as the path of its file."""
    trial = strip_user_objects(trial)
    source: TrialSource = (build_trial_run(trial, info), trial)

    def spill_trial() -> Path:
        nonlocal source
        if state.parent is None:
            raise FileNotFoundError("The directory of pending trials is named by a parent run, which does not exist.")
        if not isinstance(source, Path):
            files = render_trial_files(source[1], info.data)
            source = write_pending_trial(get_pending_root() / state.parent.run_id, source[0], files)
        return source

    return Task(lambda: write(source), spill_trial, count_array_bytes(trial))
