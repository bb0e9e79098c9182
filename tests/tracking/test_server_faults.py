"""A tracking server behind a proxy that fails, delays or limits requests."""

import time
from contextlib import chdir
from pathlib import Path

import pytest

from fstrack import StoreError, load_study
from fstrack.tracking.reader import list_studies
from tests import tables
from tests.processes import find_free_port, run_mlflow_server
from tests.runs import get_client, make_small_search
from tests.tracking.proxy import run_proxy
from tests.tracking.records import write_study

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server_port(tmp_path_factory):
    port = find_free_port()
    with chdir(tmp_path_factory.mktemp("server")), run_mlflow_server(port):
        yield port


@pytest.fixture
def proxy(server_port):
    with run_proxy(server_port) as proxy:
        yield proxy


def fail_first_attempts(proxy, status):
    """Fail the first request to each endpoint and artifact name."""
    seen = set()

    def choose_status(method, path, body):
        key = method, path.partition("?")[0].rpartition("/")[2]
        is_first = key not in seen
        seen.add(key)
        return status if is_first else None

    proxy.choose_status = choose_status


@pytest.mark.parametrize(("status", "is_response_lost"), [(503, False), (429, False), (502, True)])
def test_transient_error_at_each_endpoint_is_retried(proxy, status, is_response_lost):
    name, proxy.forwards_failed_requests = f"status-{status}", is_response_lost
    for trial_count in (2, 3):
        fail_first_attempts(proxy, status)
        result = write_study(trial_count, name, proxy.uri, experiment=name)
    fail_first_attempts(proxy, status)
    study = load_study(name, tracking_uri=proxy.uri)
    assert (study.answer, len(study.trials)) == (result.answer, 3)
    assert not result.answer.notices
    proxy.choose_status = lambda *_: None
    assert [run.info.status for run in get_client(proxy.uri).search_runs([study.experiment_id])] == ["FINISHED"] * 4


def test_periodic_errors_do_not_prevent_transfer_of_model(proxy):
    proxy.choose_status = lambda *_: 429 if len(proxy.paths) % 8 == 0 else None
    X, y = tables.make_synthetic_data()
    search = make_small_search(2, name="rate-limited", tracking_uri=proxy.uri).fit(X, y)
    study = load_study("rate-limited", tracking_uri=proxy.uri)
    assert (study.model.predict(X) == search.predict(X)).all()
    study.download("copy")
    assert Path("copy/model/MLmodel").is_file()


def test_slow_first_response_is_awaited(proxy):
    proxy.choose_status = lambda *_: time.sleep(9) if len(proxy.paths) == 1 else None
    assert len(write_study(1, "slow", proxy.uri).trials) == 1


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("endpoint", ["experiments", "runs/create", "mlflow-artifacts"])
def test_permanent_json_error_is_not_retried(proxy, status, endpoint):
    proxy.choose_status = lambda method, path, body: status if endpoint in path else None
    with pytest.raises(StoreError, match=str(status)):
        write_study(1, f"denied-{status}-{endpoint}", proxy.uri)
    assert sum(endpoint in path for path in proxy.paths) == 1


def test_reading_trials_takes_constant_request_count(proxy):
    write_study(8, "requests", proxy.uri)
    proxy.paths.clear()
    assert len(load_study("requests", tracking_uri=proxy.uri).trials) == 8
    assert len([path for path in proxy.paths if "server-info" not in path]) <= 6


def test_body_limit_does_not_fail_study(proxy):
    proxy.choose_status = lambda method, path, body: 413 if len(body) > 2**20 else None
    X, y = tables.make_synthetic_data()
    search = make_small_search(2, name="limited", tracking_uri=proxy.uri).fit(X, y)
    assert "report_not_stored" in search.answer_.notice_codes
    study = load_study("limited", tracking_uri=proxy.uri)
    assert search.answer_.best.features[0] in study.report()
    assert (study.model.predict(X) == search.predict(X)).all()


def test_server_study_runs_without_state_directory(proxy, monkeypatch):
    Path("home").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("home").absolute()))
    for trial_count in (2, 3):
        fail_first_attempts(proxy, 503)
        write_study(trial_count, "stateless", proxy.uri)
    assert [study["trials"] for study in list_studies(proxy.uri) if study["name"] == "stateless"] == [3]
