import json
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Tests redirect the user's cache directory, and would otherwise compile the kernels again in each process.
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path.home() / ".cache" / "fstrack-tests"))
for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
    os.environ.pop(variable, None)
# A background job ignores Ctrl-C, and the studies that tests start and interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated_directory(tmp_path, tmp_path_factory, monkeypatch):
    """Run in a temporary directory, so that each test has its own default store, ./mlflow.db."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def uri(tmp_path):
    return f"sqlite:///{tmp_path}/mlflow.db"


@pytest.fixture
def fluent_mlflow(uri):
    """MLflow's global API, pointed at the test's store and restored afterward."""
    import mlflow

    mlflow.set_tracking_uri(uri)
    yield mlflow
    while mlflow.active_run():
        mlflow.end_run()
    mlflow.set_tracking_uri(None)
    mlflow.clear_active_model()
    mlflow.tracking.fluent._active_experiment_id = None
    for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID"):
        os.environ.pop(variable, None)


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process. A `str` is split at whitespace; any other value is one argument."""
    from fstrack.cli import run_command

    def invoke_command(*parts):
        capsys.readouterr()
        status = run_command([word for part in parts for word in (part.split() if type(part) is str else [str(part)])])
        return CommandResult(status, *capsys.readouterr())

    return invoke_command
