"""Copy a user's Optuna sampler, whose state a study would otherwise advance."""

import copy
import threading
from typing import Any

MAX_DEPTH = 4


def copy_sampler[Sampler](sampler: Sampler) -> Sampler:
    """Return a deep copy of `sampler`. Its locks, which cannot be copied, are replaced by new ones."""
    return copy.deepcopy(sampler, _create_locks(sampler, MAX_DEPTH))


def _create_locks(value: Any, depth: int) -> dict[int, Any]:
    """Return a new lock for the id of each lock among the attributes of `value`."""
    for make_lock in (threading.Lock, threading.RLock):
        if type(value) is type(lock := make_lock()):
            return {id(value): lock}
    attributes = getattr(value, "__dict__", {}).values() if depth else ()
    return {key: lock for attribute in attributes for key, lock in _create_locks(attribute, depth - 1).items()}
