"""The one mechanism that stops work: on a timeout, on an interrupt, or when its results are no longer needed."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

POLL_SECONDS = 0.1


class CancellationToken:
    """Tells work when to stop. A child token inherits cancellation, and has a deadline of its own.

    Parameters
    ----------
    deadline : float, default=inf
        On the `time.monotonic` clock.
    parent : CancellationToken, optional
    """

    def __init__(self, deadline: float = math.inf, parent: CancellationToken | None = None) -> None:
        self.deadline = deadline
        self._parent = parent
        self._is_cancelled = False

    @property
    def is_cancelled(self) -> bool:
        return self._is_cancelled or (self._parent is not None and self._parent.is_cancelled)

    @property
    def stop_reason(self) -> str | None:
        return "interrupted" if self.is_cancelled else "timeout" if time.monotonic() >= self.deadline else None

    def cancel(self) -> None:
        self._is_cancelled = True

    def create_child(self, *, time_fraction: float = 1.0, extra_seconds: float = 0.0) -> CancellationToken:
        """Return a token whose deadline is `time_fraction` of the remaining time away, plus `extra_seconds`."""
        now = time.monotonic()
        return CancellationToken(now + (self.deadline - now) * time_fraction + extra_seconds, self)

    def wait_for(self, future: Future[Any], on_poll: Callable[[], None] = lambda: None) -> bool:
        """Wait for `future` until there is a reason to stop, and return whether it is done."""
        while not future.done() and not self.stop_reason:
            on_poll()
            wait([future], POLL_SECONDS)
        return future.done()
