"""Kills, signals and outages, with real processes."""

import json
import os
import random
import signal
import time
from pathlib import Path

import pandas as pd
import pytest

from fstrack import load_study
from tests.processes import (
    find_free_port,
    get_finished_trial_ids,
    run_mlflow_server,
    start_fstrack,
    wait_for_exit,
    wait_until,
)
from tests.runs import drop_volatile_columns, get_runs

pytestmark = pytest.mark.slow

STUDY = "run sklearn:wine --models cart,svm,rf --folds 5 --json"


def list_pending_trials():
    return list(Path(os.environ["XDG_STATE_HOME"]).rglob("*.zip"))


def assert_each_trial_stored_once(n_trials, uri=None):
    trials = get_runs("trial", uri)
    finished_numbers = [int(run.data.tags["fstrack.trial"]) for run in trials if run.info.status == "FINISHED"]
    assert finished_numbers == list(range(n_trials))
    assert {run.info.status for run in get_runs(uri=uri)} <= {"FINISHED", "KILLED"}
    assert not list_pending_trials()


def test_repeated_kills_lose_and_repeat_no_trial(cli):
    generator, stored_ids, command = random.Random(0), set(), f"{STUDY} --name mine --trials 150"
    for kill_index in range(20):
        process = start_fstrack(command)
        if kill_index % 4 == 0:  # while it starts, creates the store or resumes
            time.sleep(generator.uniform(0.5, 3))
        else:
            wait_until(
                lambda before=stored_ids, process=process: (
                    get_finished_trial_ids() > before or process.poll() is not None
                )
            )
            time.sleep(generator.uniform(0, 0.2))
        process.kill()
        process.communicate()
        assert get_finished_trial_ids() >= stored_ids
        stored_ids = get_finished_trial_ids()
    assert stored_ids
    assert cli("show --json").json["trials"]["complete"] == len(stored_ids)
    answer = json.loads(wait_for_exit(start_fstrack(command))[0])
    assert get_finished_trial_ids() >= stored_ids
    assert_each_trial_stored_once(150)
    uninterrupted = cli(STUDY, "--name uninterrupted --trials 150").json
    pd.testing.assert_frame_equal(
        *(drop_volatile_columns(load_study(name).trials) for name in ("mine", "uninterrupted"))
    )
    assert answer["expected"] == uninterrupted["expected"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stores_partial_answer_and_prints_resume_command(cli, signal_number):
    process = start_fstrack(f"{STUDY} --trials 5000")
    wait_until(lambda: len(get_finished_trial_ids()) >= 5)
    process.send_signal(signal_number)
    out, err = wait_for_exit(process, status=130, seconds=30)
    trial_count = json.loads(out)["trials"]["complete"]
    assert trial_count == len(get_finished_trial_ids())
    assert trial_count < 60, "the search ran far ahead of the writer"
    command = err.partition("To continue: fstrack ")[2].replace("5000", str(trial_count + 3))
    assert cli(command, "--json").json["trials"]["complete"] == trial_count + 3
    assert_each_trial_stored_once(trial_count + 3)


def test_timeout_without_trial_limit_stores_model():
    wait_for_exit(start_fstrack(f"{STUDY} --trials 8"))  # compiles
    answer = json.loads(wait_for_exit(start_fstrack(f"{STUDY} --timeout 8"), seconds=60)[0])
    assert answer["stopped"] == "timeout"
    assert answer["model_uri"]


def test_search_continues_during_server_outage():
    port = find_free_port()
    with run_mlflow_server(port) as uri:
        process = start_fstrack(f"{STUDY} --trials 60 --tracking-uri {uri.replace('//', '//me:s3cret@')}")
        wait_until(lambda: len(get_finished_trial_ids("server.db")) >= 5)
    wait_until(lambda: len(list_pending_trials()) > 40, 60)
    with run_mlflow_server(port):
        printed = "".join(wait_for_exit(process))
        assert_each_trial_stored_once(60, uri)
        assert len(get_runs("trial", uri)) == 60
    stored = [Path("server.db"), *filter(Path.is_file, Path("served").rglob("*"))]
    assert not [path for path in stored if b"s3cret" in path.read_bytes() and path.suffix != ".pyc"]
    assert "s3cret" not in printed


def test_resume_flushes_trials_after_outage_timeout(cli):
    port = find_free_port()
    with run_mlflow_server(port) as uri:
        command = f"{STUDY} --name mine --trials 40 --tracking-uri {uri}"
        process = start_fstrack(command, env=os.environ | {"FSTRACK_PATIENCE": "4"})
        wait_until(lambda: len(get_finished_trial_ids("server.db")) >= 5)
    message = wait_for_exit(process, status=1, seconds=60)[1]
    assert "was unavailable" in message
    assert f"Kept {len(list_pending_trials())} finished trials" in message
    with run_mlflow_server(port):
        assert cli(command).json["trials"]["complete"] == 40
        assert_each_trial_stored_once(40, uri)
        assert cli(f"predict sklearn:wine -o out.csv --json --tracking-uri {uri}").json["metrics"]["error"] < 0.05
