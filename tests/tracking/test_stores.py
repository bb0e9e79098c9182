"""Stores that are outdated, unreachable, contended or full."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy
from alembic import command
from mlflow.store.db import utils as schema_tools
from mlflow.store.tracking.dbmodels.initial_models import Base

from fstrack import InputError, StoreError, load_study
from fstrack.tracking import store
from fstrack.tracking.process import capture_caller_context
from tests import tables
from tests.processes import HOST, find_free_port, get_finished_trial_ids, start_fstrack, wait_for_exit, wait_until
from tests.runs import get_client, get_runs, make_small_search
from tests.tracking import faults
from tests.tracking.records import write_study

MLFLOW_2_REVISION = "7f2a7d5fae7d"


def test_outdated_schema_raises_without_migrating(cli, uri):
    engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    Base.metadata.create_all(engine)
    with engine.begin() as connection:
        config = schema_tools._get_alembic_config(uri)
        config.attributes["connection"] = connection
        command.upgrade(config, MLFLOW_2_REVISION)
    expected_content = Path("mlflow.db").read_bytes()
    for arguments in ("run sklearn:iris", "show", "list", "ui"):
        result = cli(arguments)
        assert (result.status, "mlflow db upgrade" in result.err) == (2, True)
    assert Path("mlflow.db").read_bytes() == expected_content


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg2"])
def test_unreachable_uri_fails_without_password(cli, scheme):
    result = cli(f"run sklearn:iris --tracking-uri {scheme}://me:s3cret@{HOST}:{find_free_port()}/x")
    assert (result.status, "cannot be opened" in result.err) == (1, True)
    assert "s3cret" not in result.err


def test_newer_format_raises():
    run_id = write_study(1).answer.study
    get_client().set_tag(run_id, "fstrack.format", "3")
    for open_study in (load_study, write_study):
        with pytest.raises(InputError, match="upgrade fstrack"):
            open_study()


def test_run_created_between_pages_repeats_no_trial(monkeypatch):
    result = write_study(5)
    connection = store.Store(None, capture_caller_context(), lambda: False)
    parent, search_runs = connection.get_run(result.answer.study), connection.client.search_runs

    def search_and_insert(*arguments, **options):
        page = search_runs(*arguments, **options)
        tags = {"mlflow.parentRunId": parent.run_id, "fstrack.kind": "trial"}
        connection.client.create_run(parent.experiment_id, tags=tags)
        return page

    monkeypatch.setattr(store, "PAGE_SIZE", 2)
    monkeypatch.setattr(connection.client, "search_runs", search_and_insert)
    run_ids = [run.run_id for run in connection.search_trial_runs(parent)]
    assert sorted(run_ids) == sorted(trial.run_id for trial in result.trials)


def test_full_disk_stops_study_and_resume_flushes_pending_trials(monkeypatch):
    with monkeypatch.context() as patch:
        faults.use_session(patch, faults.FullDiskSession)
        with pytest.raises(StoreError, match=r"No space left on device\. Kept \d+ finished trial") as error:
            make_small_search(100, name="mine").fit(*tables.load_wine_data())
    assert load_study().answer.trials.complete == 3
    # How far the search runs ahead of the store depends on timing.
    trial_count = 3 + int(re.search(r"Kept (\d+)", str(error.value))[1])
    make_small_search(trial_count + 2, name="mine").fit(*tables.load_wine_data())
    assert [run.info.status for run in get_runs("trial")] == ["FINISHED"] * (trial_count + 2)


def test_pending_trials_are_flushed_by_another_study(monkeypatch):
    with monkeypatch.context() as patch:
        faults.use_session(patch, faults.FullDiskSession)
        with pytest.raises(StoreError):
            write_study(4, "first")
    write_study(1, "second")
    assert len(load_study("first").trials) == 4


@pytest.mark.slow
def test_concurrent_processes_create_one_store():
    for process in [start_fstrack("run sklearn:iris --trials 8 --models cart") for _ in range(4)]:
        wait_for_exit(process)
    assert [run.info.status for run in get_runs()] == ["FINISHED"] * 36
    with closing(sqlite3.connect("mlflow.db")) as connection:
        assert connection.execute("pragma integrity_check").fetchall() == [("ok",)]


@pytest.mark.slow
def test_second_process_for_running_study_is_rejected(cli):
    write_study(1, "warm-up", "other.db")  # so that the second study need not wait for its logging process
    arguments = "run sklearn:wine --name mine --trials 150 --models rf --pick best"
    first = start_fstrack(arguments)
    wait_until(get_finished_trial_ids)
    second = cli(arguments)
    assert (second.status, "already running" in second.err) == (2, True)
    wait_for_exit(first)
    assert [run.info.status for run in get_runs()] == ["FINISHED"] * 151
