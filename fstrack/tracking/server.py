"""Runs the MLflow UI on a store."""

import os
import re
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile

import requests

from fstrack.exceptions import FstrackError, InputError
from fstrack.tracking.relocation import apply_relocations
from fstrack.tracking.uris import get_sqlite_path
from fstrack.utils.redaction import redact_secrets

HOST = "127.0.0.1"
DEFAULT_PORT = 5000
START_TIMEOUT_SECONDS = 120


@contextmanager
def serve_ui(tracking_uri: str, port: int | None) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Yield the address and the process of a UI server once it responds, and terminate it on exit."""
    port = _find_free_port(port)
    if database_path := get_sqlite_path(tracking_uri):
        with suppress(sqlite3.OperationalError):  # the runs of a read-only database can still be shown
            apply_relocations(database_path)
    # One worker without the job runner starts in a third of the time. An argument would expose the URI's password.
    environment = os.environ | {"MLFLOW_BACKEND_STORE_URI": tracking_uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "ui", "--host", HOST, "--port", str(port), "--workers", "1"]
    address, deadline = f"http://{HOST}:{port}", time.monotonic() + START_TIMEOUT_SECONDS
    with TemporaryFile() as log, subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server:
        try:
            while not _is_healthy(address):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    output = redact_secrets(log.read().decode(errors="replace"))
                    raise FstrackError(f"`mlflow ui` did not start: {output[-500:]}")
                time.sleep(0.2)
            yield address, server
        finally:
            server.terminate()


def get_server_address(tracking_uri: str) -> str | None:
    """Return the address of the UI, without credentials, if `tracking_uri` is a tracking server."""
    return re.sub(r"//[^/]*@", "//", tracking_uri).rstrip("/") if tracking_uri.startswith("http") else None


def _is_healthy(address: str) -> bool:
    with suppress(requests.RequestException), requests.Session() as session:
        session.trust_env = False  # a proxy cannot reach this machine's loopback interface
        return session.get(f"{address}/health", timeout=2).ok
    return False


def _find_free_port(requested_port: int | None) -> int:
    for port in [requested_port] if requested_port else [DEFAULT_PORT, 0]:
        with suppress(OSError), socket.create_server((HOST, port)) as listener:
            return listener.getsockname()[1]
    raise InputError(f"Port {requested_port} is in use.", option="port")
