"""`combine_commits` around MLflow's calls on a SQLite store."""

import sqlite3
from contextlib import closing

import pytest

from fstrack.tracking.process import capture_caller_context
from fstrack.tracking.store import Store, build_batch
from fstrack.tracking.transactions import combine_commits


@pytest.fixture
def store():
    return Store(None, capture_caller_context(), lambda: False, is_writable=True)


def log_and_terminate(store, run_id):
    store.client.log_batch(run_id, **build_batch([("error", 0.5, 0)], params={"k": "3"}))
    store.client.set_terminated(run_id)


def read_committed_state(store):
    with closing(sqlite3.connect(store.sqlite_path)) as connection:
        query = "select status, (select count(*) from metrics), (select count(*) from params) from runs"
        return connection.execute(query).fetchone()


def test_combined_writes_are_committed_at_end_of_block(store):
    run_id = store.client.create_run("0").info.run_id
    with combine_commits():
        log_and_terminate(store, run_id)
        assert read_committed_state(store) == ("RUNNING", 0, 0)
    assert read_committed_state(store) == ("FINISHED", 1, 1)


def test_error_rolls_back_combined_writes_and_allows_retry(store):
    run_id = store.client.create_run("0").info.run_id
    with pytest.raises(OSError, match="injected"), combine_commits():
        log_and_terminate(store, run_id)
        raise OSError("injected")
    assert store.get_run(run_id).status == "RUNNING"
    assert read_committed_state(store) == ("RUNNING", 0, 0)
    log_and_terminate(store, run_id)
    assert read_committed_state(store) == ("FINISHED", 1, 1)


def test_pragmas_of_mlflow_hold_after_repeats_are_skipped(store):
    for _ in range(3):
        store.client.create_run("0", tags={"label": "Upper"})
    assert len(store.client.search_runs(["0"], "tags.label LIKE 'Upper'")) == 3
    assert not store.client.search_runs(["0"], "tags.label LIKE 'upper'")
