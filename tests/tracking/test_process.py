"""The life cycle of the logging process, and the state of the process that starts it."""

import logging
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow
import pytest
from sklearn.linear_model import Ridge

from fstrack import StoreError, load_study
from fstrack.tracking import mlflow_internals, process, write_queue
from fstrack.tracking.autologging import suspend_autologging
from tests import tables
from tests.processes import is_running, wait_until
from tests.runs import get_runs, make_small_search
from tests.tracking import faults
from tests.tracking.records import INFO, make_trial, open_writer, write_study

SCRIPT_HEADER = f"""
import os, sys, time
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from fstrack.tracking import process
from tests.tracking.records import *
"""


def start_script(body):
    Path("script.py").write_text(SCRIPT_HEADER + body)
    return subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE, text=True)


def test_process_is_reused_with_each_callers_directory_and_environment(monkeypatch, tmp_path):
    faults.use_session(monkeypatch, faults.InspectingSession)
    write_study(1, "first")
    Path("second").mkdir()
    monkeypatch.chdir("second")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "from_environment")
    write_study(1, "second")
    assert (tmp_path / "first.txt").read_text().split()[0] == Path("second.txt").read_text().split()[0]
    assert [len(get_runs("study", f"sqlite:///{path}/mlflow.db")) for path in (tmp_path, Path.cwd())] == [1, 1]
    assert mlflow.MlflowClient().get_experiment_by_name("from_environment")


def test_callers_mlflow_settings_are_unchanged_during_study():
    def get_settings():
        return dict(os.environ), logging.getLogger("mlflow").level, mlflow.get_tracking_uri(), mlflow.active_run()

    expected = get_settings()
    with open_writer() as (writer, _):
        writer.start(INFO, {}, "")
        writer.log_trial(make_trial(0))
        assert writer.run_id
        assert get_settings() == expected
    assert len(load_study().trials) == 1
    assert get_settings() == expected


def test_study_is_nested_in_callers_active_run(fluent_mlflow):
    with fluent_mlflow.start_run(experiment_id="0") as run:
        write_study(1)
    assert get_runs("study")[0].data.tags["mlflow.parentRunId"] == run.info.run_id


def test_suspend_autologging_is_reference_counted(fluent_mlflow):
    first, second = suspend_autologging(), suspend_autologging()
    fluent_mlflow.sklearn.autolog(log_models=False, log_datasets=False, silent=True)
    try:
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        Ridge().fit([[0], [1]], [0, 1])
        assert not get_runs()
        second.__exit__(None, None, None)
        with fluent_mlflow.start_run(experiment_id="0"):
            Ridge().fit([[0], [1]], [0, 1])
        assert "alpha" in get_runs()[0].data.params
    finally:
        fluent_mlflow.sklearn.autolog(disable=True)


@pytest.mark.parametrize("name", mlflow_internals.PRIVATE_NAMES)
def test_private_mlflow_function_exists(name):
    assert callable(mlflow_internals.find_private_function(name))


def test_write_queue_bounds_trials_in_memory():
    queue, is_released, submitted = write_queue.WriteQueue(lambda: None), threading.Event(), []

    def submit_trials():
        for number in range(100):
            submitted.append(number)
            queue.submit(write_queue.Task(is_released.wait, spill=Path))

    thread = threading.Thread(target=submit_trials)
    thread.start()
    wait_until(lambda: len(submitted) > write_queue.INITIAL_MAX_QUEUED_TRIALS)
    thread.join(0.1)
    assert len(submitted) == write_queue.INITIAL_MAX_QUEUED_TRIALS + 1
    is_released.set()
    thread.join()
    assert queue.close()


def test_process_that_cannot_start_raises(monkeypatch):
    monkeypatch.setattr(process, "_idle_processes", [])
    monkeypatch.setattr(process, "BOOTSTRAP", "raise SystemExit(7)")
    with pytest.raises(StoreError, match="exit status 7"):
        write_study()


@pytest.mark.slow
def test_killed_process_is_restarted_without_losing_or_repeating_trials(monkeypatch):
    faults.use_session(monkeypatch, faults.CrashingSession)
    result = write_study(5)
    assert len(list(Path().glob("killed*"))) == 2
    assert [run.info.status for run in get_runs()] == ["FINISHED"] * 6
    assert load_study().answer == result.answer
    assert load_study().trials.run_id.tolist() == [trial.run_id for trial in result.trials]


@pytest.mark.slow
def test_concurrent_studies_in_threads():
    with ThreadPoolExecutor(2) as executor:
        results = list(executor.map(write_study, [10, 12], ["first", "second"]))
    assert [load_study(name).answer for name in ("first", "second")] == [result.answer for result in results]
    assert len(get_runs("trial")) == 22


@pytest.mark.slow
def test_unguarded_script_with_joblib_workers_never_imports_mlflow():
    body = """
from joblib import Parallel, delayed
write_study(1, "main")
for backend in ("loky", "multiprocessing"):
    Parallel(2, backend=backend)([delayed(write_study)(1, backend)])
write_study(2, "main")
print("mlflow" in sys.modules)
"""
    # The multiprocessing backend needs `fork` to run without a guard. Its workers are daemonic.
    with start_script("import multiprocessing; multiprocessing.set_start_method('fork')" + body) as script:
        assert script.communicate(timeout=240)[0] == "False\n"
    assert [run.info.status for run in get_runs()] == ["FINISHED"] * 7


@pytest.mark.slow
def test_process_exits_with_killed_parent_despite_forked_child():
    body = """
from fstrack.tracking.process_writer import start_logging_process
start_logging_process()
pid = process._idle_processes[0].pid
if os.fork():
    print(pid, flush=True)
    time.sleep(120)
while not os.path.exists("done"):
    time.sleep(0.1)
"""
    with start_script(body) as script:
        try:
            pid = int(script.stdout.readline())
            assert is_running(pid)
            script.kill()
            wait_until(lambda: not is_running(pid), 20)
        finally:
            Path("done").touch()


@pytest.mark.slow
def test_process_imports_no_modeling_library(monkeypatch):
    monkeypatch.setattr(process, "_idle_processes", [])
    faults.use_session(monkeypatch, faults.InspectingSession)
    make_small_search(2, name="study").fit(*tables.make_synthetic_data())
    process._stop_idle_processes()
    assert not {"numba", "sklearn", "optuna", "pandas", "scipy"} & set(Path("study.txt").read_text().split())
