"""Libraries that only some features need."""

from importlib import import_module
from types import ModuleType

from fstrack.exceptions import InputError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or raise an error with the command that installs fstrack's `extra`."""
    try:
        return import_module(module)
    except ImportError as error:
        message = f'{purpose} needs {module}: install fstrack with its extra, as in pip install ".[{extra}]".'
        raise InputError(message) from error
