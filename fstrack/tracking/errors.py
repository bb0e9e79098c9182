"""Classifies the errors of a tracking store as transient or permanent, and formats them without secrets."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import unquote

import requests

from fstrack.exceptions import StoreError
from fstrack.utils.redaction import redact_secrets

MAX_CAUSE_LENGTH = 400
TRANSIENT_ERROR_CODES = ("TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED", "DEADLINE_EXCEEDED")
# By name, because requests, botocore and the Azure SDK each define their own, and the last two are optional.
TRANSIENT_CLASS_NAMES = {
    "ConnectionError",
    "TimeoutError",
    "Timeout",
    "ChunkedEncodingError",
    "HTTPClientError",
    "ServiceRequestError",
    "ServiceResponseError",
    "OperationalError",
}
# Database drivers and requests raise these as operational or connection errors, but waiting does not resolve them.
PERMANENT_MESSAGES = re.compile(
    "disk is full|No space left|disk I/O error|quota exceeded|readonly database|unable to open database"
    '|no such (table|column)|authentication failed|Access denied for user|" does not exist|CERTIFICATE_VERIFY_FAILED'
)

_last_http_failure: int | Exception | None = None


@cache
def monitor_http_requests() -> None:
    """Record failed requests of this process. MLflow's exceptions omit the status if the response body is JSON."""
    send = requests.Session.send

    def send_and_record(*arguments: Any, **options: Any) -> requests.Response:
        global _last_http_failure
        try:
            response = send(*arguments, **options)
        except Exception as error:
            status = re.search(r"too many (\d{3}) error responses", str(error))  # urllib3's `ResponseError`
            _last_http_failure = int(status[1]) if status else error
            raise
        if not response.ok:
            _last_http_failure = response.status_code
        return response

    requests.Session.send = send_and_record  # type: ignore[method-assign]


def clear_http_failure() -> None:
    global _last_http_failure
    _last_http_failure = None


def get_http_status(error: BaseException) -> int | None:
    """Return the status of the HTTP response that caused `error`, if there was one."""
    for cause in _iterate_causes(error):
        response = getattr(cause, "response", None)
        if isinstance(response, dict):  # botocore
            return response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if isinstance(status := getattr(response, "status_code", None), int):
            return status
    return _last_http_failure if isinstance(_last_http_failure, int) else None


def is_transient(error: BaseException) -> bool:
    """Return whether the operation that raised `error` may succeed if it is repeated."""
    causes = list(_iterate_causes(error))
    if isinstance(_last_http_failure, Exception):
        causes.append(_last_http_failure)
    if any(PERMANENT_MESSAGES.search(str(cause)) for cause in causes):
        return False
    if status := get_http_status(error):
        return status in (408, 429) or (status >= 500 and status != 501)
    return any(
        getattr(cause, "error_code", None) in TRANSIENT_ERROR_CODES
        or TRANSIENT_CLASS_NAMES.intersection(base.__name__ for base in type(cause).__mro__)
        for cause in causes
    )


def is_not_found(error: BaseException) -> bool:
    return get_http_status(error) == 404 or any(
        isinstance(cause, FileNotFoundError) or getattr(cause, "error_code", None) == "RESOURCE_DOES_NOT_EXIST"
        for cause in _iterate_causes(error)
    )


def make_store_error(uri: str, problem: str, error: BaseException) -> StoreError:
    """Return an error that states `problem` and the root cause of `error`, without the password in `uri`."""
    *_, root_cause = _iterate_causes(error)
    cause = redact_secrets(str(root_cause).strip().split("\n")[0] or type(root_cause).__name__)
    if password := re.match(r"[^/]*//[^/:]*:(.+)@", uri):
        cause = cause.replace(password[1], "***").replace(unquote(password[1]), "***")
    if (status := get_http_status(error)) and str(status) not in cause:
        cause = f"HTTP {status}, {cause}"
    return StoreError(f"Tracking store {redact_secrets(uri)} {problem}: {cause[:MAX_CAUSE_LENGTH].rstrip('.')}.")


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
