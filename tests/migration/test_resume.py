"""Studies of format 1, whose defaults differ from the current ones, resume on their stored folds and space."""

import pandas as pd
import pytest

from fstrack import load_study
from tests.migration.stores import extract_store
from tests.runs import get_runs, read_artifact


@pytest.fixture
def commands():
    return extract_store("format_1_resume.zip")["commands"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["default-space", "patients", "daily", "timeseries", "regions"])
def test_study_resumes_on_its_stored_folds_and_space(commands, cli, name):
    before = cli("show --json", name).json
    stored_trials = load_study(name).trials
    for trial_count in (len(stored_trials) + 2, len(stored_trials) + 4):
        answer = cli("run", commands[name], "--json --name", name, "--trials", trial_count).json
        assert (answer["study"], answer["data"]) == (before["study"], before["data"])
        assert answer["trials"] == {"complete": trial_count, "failed": 0, "pruned": 0}
    trials = load_study(name).trials
    pd.testing.assert_frame_equal(trials[stored_trials.columns].head(len(stored_trials)), stored_trials)
    assert "anova" not in set(trials.selector)
    assert name != "default-space" or set(trials["rf.n_estimators"].dropna()) == {200}
    runs = [run for run in get_runs("trial") if run.data.tags["mlflow.parentRunId"] == answer["study"]]
    first, last = (
        read_artifact(run, "predictions.csv").sort_values("row").fold.tolist() for run in (runs[0], runs[-1])
    )
    assert first == last
    assert ("stored_folds" in answer["notice_codes"]) == (name in ("patients", "daily", "timeseries"))


def test_trials_stored_without_the_threshold_are_rescored(commands, cli):
    before = cli("show threshold --json").json
    answer = cli("run", commands["threshold"], "--json --name threshold --trials 3").json
    assert answer["threshold"] == 0.9
    assert min(entry["value"] for entry in answer["leaderboard"]) > before["best"]["value"] + 0.03


@pytest.mark.parametrize(("option", "expected"), [("--threshold 0.5", "threshold"), ("--drop c2", "data")])
def test_changed_option_exits_with_error(commands, cli, option, expected):
    result = cli("run", commands["default-space"], "--name default-space", option)
    assert (result.status, f"differs in {expected}" in result.err) == (2, True)


def test_study_that_searched_c_keeps_searching_it(cli):
    extract_store("format_1.zip")
    answer = cli(
        "run classification.csv --folds 2 --models linear --name classification-linear --trials 12 --json"
    ).json
    trials = load_study("classification-linear").trials
    assert answer["trials"]["complete"] == 12
    assert trials["linear.C"].nunique() > 1
    assert "linear.alpha" not in trials
