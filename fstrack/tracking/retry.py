"""Retries of store operations, with exponential backoff."""

import os
import time
from collections.abc import Callable

from fstrack.exceptions import FstrackError, InputError
from fstrack.tracking.errors import clear_http_failure, get_http_status, is_transient, make_store_error

DEFAULT_TIMEOUT_SECONDS = 90
CONNECT_TIMEOUT_SECONDS = 2  # for a store that has never responded, whose URI is probably wrong
MIN_DELAY_SECONDS, MAX_DELAY_SECONDS = 0.1, 2.0


class RetryPolicy:
    """Repeats operations on the store at `uri` until `FSTRACK_PATIENCE` seconds pass or `should_retry` is False."""

    def __init__(self, uri: str, should_retry: Callable[[], bool], *, has_responded: bool = False) -> None:
        self._uri, self._should_retry, self.has_responded = uri, should_retry, has_responded
        timeout = os.environ.get("FSTRACK_PATIENCE", DEFAULT_TIMEOUT_SECONDS)
        try:
            self._timeout = float(timeout)
        except ValueError:
            raise InputError(f"FSTRACK_PATIENCE must be a number of seconds, got {timeout!r}.") from None

    def call_with_retry[Result](self, operation: Callable[[], Result]) -> Result:
        """Call the idempotent `operation`. Raise `StoreError` for a permanent error, or after the timeout."""
        start_time, delay = time.monotonic(), MIN_DELAY_SECONDS
        while True:
            clear_http_failure()
            try:
                return operation()
            except FstrackError:
                raise
            except Exception as error:
                if problem := self._find_reason_to_stop(error, time.monotonic() - start_time):
                    raise make_store_error(self._uri, problem, error) from None
            time.sleep(delay)
            delay = min(2 * delay, MAX_DELAY_SECONDS)

    def _find_reason_to_stop(self, error: Exception, elapsed_seconds: float) -> str | None:
        is_reachable = self.has_responded or get_http_status(error) is not None or "database is locked" in str(error)
        timeout = self._timeout if is_reachable else min(self._timeout, CONNECT_TIMEOUT_SECONDS)
        if not is_transient(error):
            problem = "rejected a request"
        elif elapsed_seconds > timeout or not self._should_retry():
            problem = f"was unavailable for {elapsed_seconds:.0f} s"
        else:
            return None
        return problem if self.has_responded else "cannot be opened"
