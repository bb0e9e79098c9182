"""Records as JSON, and back with their types."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from fstrack.exceptions import InputError

FORMAT_VERSION = 2  # of stored studies and models

_get_adapter: Any = cache(TypeAdapter)


def to_json(record: Any, kind: Any = None) -> str:
    """Return `record` as JSON, with null for NaN and infinity. A list needs its type as `kind`."""
    return _get_adapter(kind or type(record)).dump_json(record).decode()


def from_json[Record](kind: type[Record], text: str | bytes) -> Record:
    return _get_adapter(kind).validate_json(text)


def check_format_version(stored_version: int, subject: str) -> None:
    if stored_version > FORMAT_VERSION:
        raise InputError(
            f"{subject} is stored in format {stored_version}, and this fstrack reads up to {FORMAT_VERSION}; "
            "upgrade fstrack."
        )
