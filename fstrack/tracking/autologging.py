"""Keeps MLflow's autologging from creating a run for each fit of a study."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from fstrack.tracking.mlflow_internals import find_private_function
from fstrack.utils.contexts import make_reference_counted

INTEGRATIONS = ("sklearn", "lightgbm", "xgboost", "statsmodels", "keras", "tensorflow", "pytorch")


@contextmanager
def suspend_autologging() -> Iterator[None]:
    """Disable autologging in all threads until the last caller exits. Do nothing unless the user has enabled it."""
    with _disable_autologging() if _is_autologging_enabled() else nullcontext():
        yield


def _is_autologging_enabled() -> bool:
    is_disabled = find_private_function("autologging_is_disabled") if "mlflow" in sys.modules else None
    # `mlflow.autolog()` enables each integration only when its library is imported, which a fit may do.
    return is_disabled is not None and not all(map(is_disabled, ("mlflow", *INTEGRATIONS)))


@make_reference_counted
@contextmanager
def _disable_autologging() -> Iterator[None]:
    with (find_private_function("disable_autologging") or nullcontext)():
        yield
