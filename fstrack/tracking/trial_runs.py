"""Writes trials to the child runs of a study, and reads them back."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
from mlflow.entities import DatasetInput

from fstrack.artifacts import names
from fstrack.artifacts.run_data import STATUS_BY_STATE, StoredRun, TrialRunData
from fstrack.artifacts.trial import read_trial_files
from fstrack.artifacts.trial_table import parse_trial_table
from fstrack.migration.studies import upgrade_trial_record
from fstrack.records.study import StudyInfo
from fstrack.records.trial import Trial
from fstrack.tracking import pending
from fstrack.tracking.run_files import RunFiles
from fstrack.tracking.store import Store, build_batch
from fstrack.tracking.transactions import combine_commits


def is_committed(run: StoredRun) -> bool:
    """Return whether the trial `run` was written completely. Its status is set last."""
    return run.status == STATUS_BY_STATE.get(run.tags[names.STATE_TAG])


def write_trial_run(
    store: Store,
    parent: StoredRun,
    trial: TrialRunData,
    files: Mapping[str, bytes],
    datasets: Sequence[DatasetInput] = (),
    *,
    is_retry: bool,
) -> str:
    """Write `trial` and return its run id. With `is_retry`, complete or reuse the run of an earlier attempt."""

    def find_existing() -> StoredRun | None:
        runs = sorted(store.search_trial_runs(parent, trial.number), key=is_committed, reverse=True)
        return next((run for run in runs if is_committed(run) or run.start_time == trial.start_time), None)

    tags = (
        trial.tags
        | {names.PARENT_TAG: parent.run_id}
        | {k: v for k, v in parent.tags.items() if k in names.SOURCE_TAGS}
    )
    # An upload must not hold the database's write lock, and the store may reject a user's tag.
    if store.sqlite_path and parent.artifact_uri.startswith("file:") and not (is_retry or trial.user_tags):
        return store.call(_write_in_one_transaction, store, parent.experiment_id, trial, tags, files, datasets)
    run = store.create_run(parent.experiment_id, trial.name, trial.start_time, tags, find_existing, is_retry=is_retry)
    if is_committed(run):
        return run.run_id
    state_tag = {} if run.status == "RUNNING" else {names.STATE_TAG: tags[names.STATE_TAG]}  # it was "interrupted"
    RunFiles(store, run).write_files(files)
    if datasets:
        store.call_optional(store.client.log_inputs, run.run_id, datasets)
    if trial.user_tags:
        store.log_batch(run.run_id, tags=trial.user_tags, is_optional=True)
    store.log_batch(run.run_id, metrics=trial.metrics, timestamp=trial.end_time, params=trial.params, tags=state_tag)
    store.call(store.client.set_terminated, run.run_id, trial.status, trial.end_time)
    return run.run_id


def _write_in_one_transaction(
    store: Store,
    experiment_id: str,
    trial: TrialRunData,
    tags: dict[str, str],
    files: Mapping[str, bytes],
    datasets: Sequence[DatasetInput],
) -> str:
    """Write a new run to a SQLite store. A failure leaves no row, so the call can be repeated."""
    with combine_commits():
        run = store.convert_run(store.client.create_run(experiment_id, trial.start_time, tags, trial.name))
        RunFiles(store, run).write_files(files)
        store.client.log_batch(run.run_id, synchronous=True, **build_batch(trial.metrics, trial.end_time, trial.params))
        if datasets:
            store.client.log_inputs(run.run_id, list(datasets))
        store.client.set_terminated(run.run_id, trial.status, trial.end_time)
    return run.run_id


def flush_pending_trials(store: Store, parent: StoredRun) -> None:
    """Write the trials of `parent` that an earlier process left on disk."""
    for path in pending.list_pending_trials(pending.get_pending_root() / parent.run_id):
        with suppress(zipfile.BadZipFile):  # truncated by a power failure; the trial is fitted again
            write_trial_run(store, parent, *pending.read_pending_trial(path), is_retry=True)
        pending.delete_pending_trial(path)


def mark_interrupted_runs(store: Store, runs: list[StoredRun]) -> None:
    for run in runs:
        if run.status == "RUNNING":
            store.log_batch(run.run_id, tags={names.STATE_TAG: "interrupted"})
            store.call(store.client.set_terminated, run.run_id, "KILLED")


def select_committed_runs(runs: list[StoredRun]) -> dict[int, StoredRun]:
    """Return one committed run for each trial number, in ascending order."""
    return dict(sorted({int(run.tags[names.TRIAL_TAG]): run for run in runs if is_committed(run)}.items()))


def read_trials(store: Store, parent: StoredRun, runs: list[StoredRun], info: StudyInfo) -> list[Trial]:
    """Return the trials of the committed `runs`, from `trials.parquet` or else from their own artifacts."""
    cached_trials: dict[str, Trial] = {}
    if runs and (content := RunFiles(store, parent).read_optional_file(names.TRIAL_TABLE_FILE)):
        with suppress(pa.ArrowException, OSError):  # an upload was cut short
            cached_trials = parse_trial_table(content)
    indices = (trial.predictions.validation_index for trial in cached_trials.values() if trial.predictions)
    validation_index, trials = next(indices, None), []
    for number, run in select_committed_runs(runs).items():
        trial = cached_trials.get(run.run_id)
        if trial is None:
            files = RunFiles(store, run)
            record = json.loads(files.read_file(names.TRIAL_FILE))
            record = upgrade_trial_record(record, number, run.tags[names.STATE_TAG], info.custom_objective)
            trial = read_trial_files(record, run.run_id, files.read_file, info.data, validation_index)
        if trial.predictions:
            validation_index = trial.predictions.validation_index
        trials.append(trial)
    return trials
