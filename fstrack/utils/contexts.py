"""Context managers for process-wide settings, which concurrent studies share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps

ContextFactory = Callable[[], AbstractContextManager[object]]


def make_reference_counted(factory: ContextFactory) -> ContextFactory:
    """Share the context of `factory` between threads: the first to enter opens it, and the last to leave closes it."""
    lock, stack, reference_count = threading.Lock(), ExitStack(), 0

    @wraps(factory)
    @contextmanager
    def acquire_context() -> Iterator[None]:
        nonlocal reference_count
        with lock:
            if reference_count == 0:
                stack.enter_context(factory())
            reference_count += 1
        try:
            yield
        finally:
            with lock:
                reference_count -= 1
                if reference_count == 0:
                    stack.close()

    return acquire_context
