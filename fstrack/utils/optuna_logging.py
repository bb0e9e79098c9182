"""Optuna's process-wide log level."""

from collections.abc import Iterator
from contextlib import contextmanager

from fstrack.utils.contexts import make_reference_counted


@make_reference_counted
@contextmanager
def suppress_optuna_logs() -> Iterator[None]:
    """Log only Optuna's errors until the last thread leaves the context."""
    import optuna

    previous_verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(previous_verbosity)
