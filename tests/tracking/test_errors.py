"""Transient and permanent errors of a store."""

import sqlite3

import pytest
import requests
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import TEMPORARILY_UNAVAILABLE

from fstrack import InputError, StoreError
from fstrack.tracking.errors import clear_http_failure, is_transient
from fstrack.tracking.retry import RetryPolicy


class ClientError(Exception):
    """Has the attributes of botocore's class of this name."""

    def __init__(self, status):
        self.response = {"ResponseMetadata": {"HTTPStatusCode": status}}


class HTTPClientError(Exception):
    """The base class of botocore's read timeouts."""


class ReadTimeoutError(HTTPClientError):
    pass


def wrap_error(cause):
    error = RuntimeError("Failed to upload")
    error.__context__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (wrap_error(ClientError(503)), True),
        (wrap_error(ClientError(403)), False),
        (ReadTimeoutError(), True),
        (requests.ConnectionError("Connection refused"), True),
        (requests.exceptions.SSLError("CERTIFICATE_VERIFY_FAILED"), False),
        (MlflowException("database is locked", TEMPORARILY_UNAVAILABLE), True),
        (MlflowException("database or disk is full", TEMPORARILY_UNAVAILABLE), False),
        (sqlite3.OperationalError("attempt to write a readonly database"), False),
        (MlflowException("The tracking URI must be a valid http or https URI"), False),
        (PermissionError(), False),
    ],
)
def test_is_transient(error, expected):
    clear_http_failure()  # process-wide state, which a request of an earlier test may have set
    assert is_transient(error) is expected


def test_retry_stops_when_caller_declines():
    attempts = []

    def fail_transiently():
        attempts.append(1)
        raise ClientError(503)

    policy = RetryPolicy("http://user:s3cret@host", lambda: len(attempts) < 2, has_responded=True)
    with pytest.raises(StoreError) as raised:
        policy.call_with_retry(fail_transiently)
    assert len(attempts) == 2
    assert "s3cret" not in str(raised.value)


def test_invalid_timeout_raises(monkeypatch):
    monkeypatch.setenv("FSTRACK_PATIENCE", "long")
    with pytest.raises(InputError, match="FSTRACK_PATIENCE"):
        RetryPolicy("", lambda: True)
