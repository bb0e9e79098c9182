import os
import signal
import subprocess
import sys
import threading
from contextlib import closing

import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier

from fstrack.evaluation.folds import FitOptions, fit_fold
from fstrack.exceptions import FstrackError
from fstrack.models import MODELS, Model
from fstrack.search import processes
from fstrack.search.processes import FitDispatcher
from tests import tables
from tests.processes import is_running, wait_until
from tests.runs import make_plan

MODEL = Model("custom", SGDClassifier())
SCRIPT = """
import os, sys, time
from contextlib import closing
from joblib import Parallel, delayed
from fstrack.models import Model
import numpy as np

class Estimator:
    def get_pid(self):
        return os.getpid()

def print_worker_pid():
    from fstrack.search import processes
    processes.MIN_THREAD_SECONDS = 0
    with closing(processes.FitDispatcher(np.ones(3), 2)) as dispatcher:
        model = Model("custom", Estimator())
        while (pid := dispatcher.call(lambda _, model: model.estimator.get_pid(), model)) == os.getpid():
            time.sleep(0.05)
        print(pid, flush=True)
        if sys.argv[1] == "wait":
            time.sleep(600)

if sys.argv[1] == "nested":
    Parallel(2)([delayed(print_worker_pid)()])
else:
    print_worker_pid()
"""


def get_pid(*_):
    return os.getpid()


def raise_error(*_):
    raise ValueError("invalid alpha")


@pytest.fixture(scope="module")
def context():
    return make_plan(*tables.make_synthetic_data(200)).context


@pytest.fixture(scope="module")
def dispatcher(context):
    """A dispatcher whose processes are ready."""
    with pytest.MonkeyPatch.context() as patch, closing(FitDispatcher(context, 2)) as dispatcher:
        patch.setattr(processes, "MIN_THREAD_SECONDS", 0)
        wait_until(lambda: dispatcher.call(get_pid, MODEL) != os.getpid())
        yield dispatcher


@pytest.mark.parametrize(
    ("model", "thread_count", "min_seconds"), [(MODEL, 2, 1), (MODEL, 1, 0), (MODELS.get("cart"), 2, 0)]
)
def test_cheap_serial_or_builtin_fit_starts_no_process(context, monkeypatch, model, thread_count, min_seconds):
    monkeypatch.setattr(processes, "MIN_THREAD_SECONDS", min_seconds)
    monkeypatch.setattr(processes, "PROCESS_START_SECONDS", -1)  # The second call would wait for the processes.
    with closing(FitDispatcher(context, thread_count)) as dispatcher:
        assert {dispatcher.call(get_pid, model) for _ in range(3)} == {os.getpid()}


def test_unpicklable_context_stays_on_threads(monkeypatch):
    monkeypatch.setattr(processes, "MIN_THREAD_SECONDS", 0)
    monkeypatch.setattr(processes, "PROCESS_START_SECONDS", -1)
    with closing(FitDispatcher(threading.Lock(), 2)) as dispatcher:
        assert {dispatcher.call(get_pid, MODEL) for _ in range(3)} == {os.getpid()}


@pytest.mark.slow
def test_process_result_equals_thread_result(dispatcher, context):
    arguments = MODEL, {}, 1, np.arange(3), FitOptions()
    np.testing.assert_array_equal(dispatcher.call(fit_fold, *arguments).scores, fit_fold(context, *arguments).scores)
    assert dispatcher.call(get_pid, MODEL) != os.getpid()


@pytest.mark.slow
def test_fit_error_keeps_type_and_message(dispatcher):
    with pytest.raises(ValueError, match="invalid alpha"):
        dispatcher.call(raise_error, MODEL)
    assert dispatcher.call(get_pid, MODEL) != os.getpid()


@pytest.mark.slow
def test_unpicklable_estimator_stays_on_threads(dispatcher):
    assert dispatcher.call(get_pid, Model("locked", threading.Lock())) == os.getpid()


@pytest.mark.slow
def test_process_ignores_sigint(dispatcher):
    pids = {dispatcher.call(get_pid, MODEL) for _ in range(2)}
    for pid in pids:
        os.kill(pid, signal.SIGINT)
    assert {dispatcher.call(get_pid, MODEL) for _ in range(2)} == pids


@pytest.mark.slow
def test_crash_fails_only_one_call(dispatcher):
    with pytest.raises(FstrackError, match="crashed"):
        dispatcher.call(lambda *_: os._exit(1), MODEL)
    assert len({dispatcher.call(get_pid, MODEL) for _ in range(2)} - {os.getpid()}) == 2


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["exit", "nested", "wait"])
def test_process_of_unguarded_script_ends_with_parent(tmp_path, mode):
    (tmp_path / "script.py").write_text(SCRIPT)
    command, environment = [sys.executable, tmp_path / "script.py", mode], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as parent:
        worker_pid = int(parent.stdout.readline())
        if mode == "wait":
            parent.kill()
    assert parent.returncode == (-signal.SIGKILL if mode == "wait" else 0)
    wait_until(lambda: not is_running(worker_pid) and not list(tmp_path.glob("fstrack-*")))
