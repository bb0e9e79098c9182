"""fstrack and the servers that it connects to, as subprocesses on the loopback interface."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
import requests

HOST = "127.0.0.1"


def start_fstrack(arguments, **options):
    command = [sys.executable, "-m", "fstrack", *arguments.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_for_exit(process, status=0, seconds=240):
    try:
        out, err = process.communicate(timeout=seconds)
    finally:
        process.kill()
    assert process.returncode == status, err
    return out, err


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"The condition was not met within {seconds} s."
        time.sleep(0.02)


def get_finished_trial_ids(database="mlflow.db"):
    """Query `database` directly, which is fast enough for polling."""
    query = "select run_uuid from runs join tags using (run_uuid) where key = 'fstrack.trial' and status = 'FINISHED'"
    if not Path(database).exists():
        return set()
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        return {run_id for (run_id,) in connection.execute(query)}


def find_free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def is_running(pid):
    """Return whether `pid` exists and is not a zombie."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def is_responding(url):
    with suppress(requests.RequestException):
        return requests.get(url, timeout=2).ok
    return False


@contextmanager
def run_process(*command, **environment):
    """Run `command` in a new process group, which is killed on exit."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | environment
    with Path("processes.log").open("a") as log:
        process = subprocess.Popen(map(str, command), env=environment, stdout=log, stderr=log, start_new_session=True)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def run_mlflow_server(port, backend="sqlite:///server.db"):
    options = f"--backend-store-uri {backend} --artifacts-destination served --host {HOST} --port {port} --workers 1"
    command = [sys.executable, "-m", "mlflow", "server", *options.split()]
    with run_process(*command, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"):
        wait_until(lambda: is_responding(f"http://{HOST}:{port}/health"))
        yield f"http://{HOST}:{port}"


@contextmanager
def run_postgres():
    """Yield the URI of an empty database in a temporary cluster."""
    bin_directory = next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), None)
    if bin_directory is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Debian's postgresql package")
    port, user = find_free_port(), "postgres" if os.geteuid() == 0 else None  # PostgreSQL cannot run as root
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(program, *arguments):
            command = [bin_directory / program, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, capture_output=True)

        run_program("initdb", "-U", "fstrack", "-A", "trust", "-E", "UTF8")
        run_program("pg_ctl", "-w", "-l", f"{directory}/log", "-o", f"-h {HOST} -p {port} -k {directory}", "start")
        try:
            yield f"postgresql+psycopg2://fstrack@{HOST}:{port}/postgres"
        finally:
            run_program("pg_ctl", "-m", "immediate", "stop")
