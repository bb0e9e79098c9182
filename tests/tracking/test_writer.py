"""`MlflowWriter` on a SQLite store."""

import enum
import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fstrack import InputError, StoreError, load_study
from fstrack.records.study import StudyLocation
from fstrack.tracking.process_writer import MlflowWriter
from tests.runs import get_artifact_directory, get_client, get_runs
from tests.tracking import faults
from tests.tracking.records import INFO, assert_records_equal, make_result, make_trial, open_writer, write_study

DESCRIPTION_TAG = "mlflow.note.content"


def test_writer_creates_nothing_before_open():
    MlflowWriter(StudyLocation(None, None, "test", None), lambda: False).close()
    assert not list(Path().iterdir())


@pytest.mark.parametrize("source", ["trial_table", "trial_runs", "truncated_trial_table"])
def test_read_trials_returns_every_field(source):
    first = make_trial(0, user_attrs={"note": [1, {"a": None}]}, is_feasible=False)
    trials = [
        replace(first, predictions=replace(first.predictions, custom_scores=np.array([0.5, np.nan]))),
        make_trial(1, state="failed", cause="ValueError: x", metrics={}, predictions=None, classes=None),
        make_trial(2, candidate=None, objective_params={"x": 0.5}, predictions=None, selection=None, classes=None),
        make_trial(3),
    ]
    with open_writer() as (writer, _):
        writer.start(INFO, {"metric": "error"}, "seed = 1")
        for trial in trials:
            writer.log_trial(trial)
    table_path = get_artifact_directory(get_runs("study")[0]) / "trials.parquet"
    if source == "trial_table":
        for run in get_runs("trial"):
            shutil.rmtree(get_artifact_directory(run))
    elif source == "trial_runs":
        table_path.unlink()
    else:
        table_path.write_bytes(table_path.read_bytes()[:500])
    with open_writer() as (writer, state):
        assert (state.format_version, state.params, state.config) == (2, {"metric": "error"}, "seed = 1")
        assert (state.info, state.result_key) == (INFO, None)
        for actual, expected, run in zip(writer.read_trials(), trials, get_runs("trial"), strict=True):
            assert_records_equal(actual, replace(expected, run_id=run.info.run_id))


def test_log_result_fills_ids_and_is_read_back():
    result = write_study()
    run_ids = [run.info.run_id for run in get_runs("trial")]
    assert [trial.run_id for trial in result.trials] == run_ids
    assert result.answer.best.run_id == run_ids[result.answer.best.trial]
    assert {summary.run_id for summary in result.answer.leaderboard} == set(run_ids)
    assert (result.answer.study, result.answer.name) == (get_runs("study")[0].info.run_id, "study")
    with open_writer() as (writer, state):
        assert state.result_key == "key"
        assert writer.read_result().answer == result.answer == load_study().answer
    assert load_study().info == INFO


def test_trial_run_has_true_start_and_end_time():
    write_study(2)
    info = get_runs("trial")[1].info
    assert (info.start_time, info.end_time) == (1_700_000_010_000, 1_700_000_017_000)


def test_deleted_trial_run_is_not_read_from_trial_table():
    get_client().delete_run(write_study().trials[1].run_id)
    with open_writer() as (writer, _):
        assert [trial.number for trial in writer.read_trials()] == [0, 2]


@pytest.mark.parametrize(("trial_count", "expected_status"), [(0, "FINISHED"), (1, "FAILED")])
def test_close_without_result_ends_parent_run(trial_count, expected_status):
    with open_writer(name=None) as (writer, _):
        writer.start(INFO, {}, "")
        for number in range(trial_count):
            writer.log_trial(make_trial(number, state="failed"))
    assert get_runs("study")[0].info.status == expected_status


def test_close_with_error_stores_cause():
    with pytest.raises(ZeroDivisionError), open_writer() as (writer, _):
        writer.start(INFO, {}, "")
        raise ZeroDivisionError("x")
    parent = get_runs("study")[0]
    assert (parent.info.status, parent.data.tags["fstrack.cause"]) == ("FAILED", "ZeroDivisionError: x")


def test_close_with_error_before_start_leaves_study_unchanged():
    write_study()
    expected = get_runs("study")[0].to_dictionary()
    with pytest.raises(InputError), open_writer():
        raise InputError("The data differs.")
    assert get_runs("study")[0].to_dictionary() == expected


def test_finished_study_keeps_result_until_new_one_is_stored(monkeypatch):
    expected = write_study(3).answer
    with monkeypatch.context() as patch:
        faults.use_session(patch, faults.AnswerRejectingSession)
        with pytest.raises(StoreError, match="Permission denied"):
            write_study(5)
    answer, parent = load_study().answer, get_runs("study")[0]
    assert (parent.info.status, answer.best, answer.trials) == ("FINISHED", expected.best, expected.trials)
    assert answer.notice_codes == ["resume_unfinished"]
    assert (get_artifact_directory(parent) / "config.toml").read_text() == "trials = 3"
    with open_writer() as (_, state):
        assert state.result_key is None  # the stored result omits two trials
    assert write_study(5).answer == load_study().answer
    assert len(get_runs("trial")) == 5


@pytest.mark.parametrize("status", ["RUNNING", "FINISHED"])
def test_recent_heartbeat_of_other_machine_blocks_resume(status):
    run_id, client = write_study().answer.study, get_client()
    client.update_run(run_id, status)
    client.set_tag(run_id, "fstrack.resuming", "true" if status == "FINISHED" else "")
    client.set_tag(run_id, "fstrack.heartbeat", json.dumps({"owner": "other", "time": time.time()}))
    with pytest.raises(InputError, match="already running elsewhere"):
        write_study(4)
    client.set_tag(run_id, "fstrack.heartbeat", json.dumps({"owner": "other", "time": time.time() - 100}))
    assert len(write_study(4).trials) == 4


def test_user_objects_and_reserved_attrs_do_not_fail_study():
    class Color(enum.StrEnum):  # local classes cannot be pickled
        RED = "red"

    class Opaque:
        def __repr__(self):
            return "Opaque()"

    user_attrs = {"mlflow.runName": "x", "fstrack.trial": 7, "features": 1, "keys": {(1, 2): 3}, "text": "\ud800\0"}
    params = {"color": Color.RED, "estimator": Opaque()}
    trial = make_trial(0, user_attrs=user_attrs | {"object": Opaque(), "role": "control"}, objective_params=params)
    with open_writer() as (writer, _):
        writer.start(INFO, {}, "")
        writer.log_trial(trial)
        writer.log_result(make_result([trial]))
    run = get_runs("trial")[0]
    assert (run.info.run_name, run.data.tags["fstrack.trial"]) == (trial.name, "0")
    assert (run.data.tags["user_attrs.mlflow.runName"], run.data.tags["object"]) == ("x", "Opaque()")
    assert run.data.tags["user_attrs.role"] == "control"
    assert (run.data.params["color"], run.data.params["estimator"]) == ("red", "Opaque()")


def test_experiment_description_keeps_user_text():
    get_client().create_experiment("churn", tags={DESCRIPTION_TAG: "Our churn work."})
    for name in ("first", "second"):
        write_study(1, name, experiment="churn")
    description = get_client().get_experiment_by_name("churn").tags[DESCRIPTION_TAG]
    assert description.startswith("Our churn work.")
    assert description.count("[Leaderboard]") == 2


def test_long_experiment_description_is_unchanged():
    get_client().create_experiment("churn", tags={DESCRIPTION_TAG: "x" * 19_900})
    write_study(1, experiment="churn")
    assert get_client().get_experiment_by_name("churn").tags[DESCRIPTION_TAG] == "x" * 19_900


def test_proxied_artifacts_through_sqlite_fail_before_run_is_created():
    get_client().create_experiment("served", "mlflow-artifacts:/1")
    with pytest.raises(StoreError, match="HTTP URI"):
        write_study(experiment="served")
    assert not get_runs()


def test_study_runs_without_cache_and_state_directories(monkeypatch):
    Path("home").touch()  # not even root can create a directory below a file
    for variable in ("HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, str(Path("home").absolute()))
    assert write_study().answer == load_study().answer
