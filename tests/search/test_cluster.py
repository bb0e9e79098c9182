"""A Dask cluster and an MLflow server on PostgreSQL, all on loopback."""

import json
import os
import signal
import sys
from contextlib import ExitStack

import pandas as pd
import pytest
from distributed import Client, LocalCluster

from fstrack import load_study
from tests import tables
from tests.processes import (
    HOST,
    find_free_port,
    run_mlflow_server,
    run_postgres,
    run_process,
    start_fstrack,
    wait_for_exit,
    wait_until,
)
from tests.runs import drop_volatile_columns, get_runs, make_small_search

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster():
    address = f"tcp://{HOST}:{(port := find_free_port())}"
    dask = [sys.executable, "-m", "dask"]
    scheduler = f"scheduler --host {HOST} --port {port} --no-dashboard --dashboard-address {HOST}:0"
    worker = f"worker {address} --host {HOST} --nthreads 1 --no-nanny --no-dashboard --dashboard-address {HOST}:0"
    with ExitStack() as stack:
        stack.enter_context(run_process(*dask, *scheduler.split()))
        workers = [stack.enter_context(run_process(*dask, *worker.split())) for _ in range(2)]
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        yield address, client, workers


def test_cluster_matches_local_study_when_a_worker_dies(cluster, cli):
    address, _, workers = cluster
    command = f"run {tables.save_table(*tables.make_mixed_data())} --trials 40 --folds 5 --in-flight 6 --json"
    with run_postgres() as database, run_mlflow_server(find_free_port(), database) as uri:
        process = start_fstrack(f"{command} --scheduler {address} --tracking-uri {uri}")
        wait_until(lambda: len(get_runs("trial", uri)) >= 6 or process.poll() is not None)
        os.kill(workers[0].pid, signal.SIGKILL)
        remote, local = json.loads(wait_for_exit(process)[0]), cli(command).json
        pd.testing.assert_frame_equal(
            *(drop_volatile_columns(load_study(tracking_uri=store_uri).trials) for store_uri in (uri, None))
        )
        assert remote["trials"] == {"complete": 40, "failed": 0, "pruned": 0}
        assert (remote["expected"], remote["best"]["features"]) == (local["expected"], local["best"]["features"])
        assert cli(f"predict table.csv --tracking-uri {uri}").out == cli("predict table.csv").out


def test_client_stays_open_and_workers_do_not_import_mlflow(cluster):
    _, client, _ = cluster
    remote, local = (
        make_small_search(10, scheduler=scheduler).fit(*tables.load_wine_data()) for scheduler in (client, None)
    )
    pd.testing.assert_frame_equal(drop_volatile_columns(remote.trials_), drop_volatile_columns(local.trials_))
    loaded = client.run(lambda: [name for name in ("fstrack", "mlflow") if name in __import__("sys").modules])
    assert list(loaded.values()) == [["fstrack"]] * 2


def test_unreachable_scheduler_fails_with_a_message(cli):
    outcome = cli(f"run sklearn:iris --scheduler tcp://{HOST}:{find_free_port()}")
    assert (outcome.status, "Dask cluster" in outcome.err) == (1, True)


def test_adaptive_cluster_starts_from_zero_workers():
    options = {"host": HOST, "dashboard_address": f"{HOST}:0", "processes": False, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=0, protocol="tcp://", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        assert make_small_search(4, scheduler=client).fit(*tables.load_wine_data()).answer_.trials.complete == 4
