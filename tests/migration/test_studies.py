"""Studies of format 1, which every later release must open. Never regenerate the archives.

Each holds a store as SQL, its artifacts, its tables, and what that release read from them. `format_1.zip` has finished
searches, and `format_1_studies.zip` has Tracker studies and an unfinished search with two pending trials.
"""

from pathlib import Path

import pandas as pd
import pytest

from fstrack import load_study
from tests.migration.stores import extract_store
from tests.runs import get_runs
from tests.tracking.records import open_writer


@pytest.fixture
def expected(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return extract_store("format_1_studies.zip")


def test_finished_format_1_study_shows_reports_and_resumes(cli):
    expected = extract_store("format_1.zip")
    shown = cli("show whole --json").json
    for key in ("data", "trials", "expected", "baseline", "features"):
        assert shown[key] == expected["whole"][key]
    for key in ("best", "simplest"):
        assert shown[key] == expected["whole"][key] | {"cost": None}
    assert load_study("whole").trials.error.min() == shown["best"]["value"]
    resumed = cli(expected["command"], "--trials 9").json
    assert (resumed["study"], resumed["trials"]["complete"]) == (shown["study"], 9)
    assert "on new rows" in load_study("whole").report()


@pytest.mark.parametrize("name", ["objective", "pipeline", "unfinished"])
def test_format_1_study_is_read_completely(expected, name):
    study, stored = load_study(name), expected[name]
    pd.testing.assert_frame_equal(study.trials, pd.DataFrame(stored["trials"]), check_dtype=False, check_like=True)
    assert (study.answer.best.value, study.answer.best.params) == (stored["best_value"], stored["best_params"])
    assert study.to_optuna().best_value == stored["best_value"]
    assert name in study.report()
    assert (study.info.data is None) == (name == "objective")


def test_format_1_sentinels_become_none(expected):
    with open_writer("objective") as (writer, state):
        trial = writer.read_trials()[0]
    assert (state.format_version, state.info.data, trial.candidate) == (1, None, None)
    assert (list(trial.objective_params), trial.user_attrs) == (["x"], {"note": [1, 2]})


def test_format_1_study_resumes_with_its_pending_trials(expected, cli):
    assert len(list(Path("state").rglob("*.zip"))) == 2
    assert cli(expected["command"], "--trials 6 --json").json["trials"]["complete"] == 6
    assert not list(Path("state").rglob("*.zip"))
    study = load_study("unfinished")
    runs = [run for run in get_runs("trial") if run.data.tags["mlflow.parentRunId"] == study.run_id]
    assert [run.data.tags["fstrack.format"] for run in runs] == ["1"] * 5 + ["2"]
    assert study.trials.run_id.tolist() == [run.info.run_id for run in runs]
    assert cli(expected["command"], "--trials 7 --json").json["trials"]["complete"] == 7
