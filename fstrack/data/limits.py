"""Size limits of a table. Readers check them before they allocate memory."""

from fstrack.exceptions import InputError

LIMITS = {
    "rows": 10_000_000,
    "columns": 200_000,
    "cells": 250_000_000,
    "classes": 1_000,
    "bytes": 4_000_000_000,
    "bytes in a line": 16_000_000,
}


def check_limit(limit_name: str, count: int, subject: str = "The table") -> None:
    """Raise an InputError that starts with `subject` if `count` exceeds `LIMITS[limit_name]`."""
    if count > LIMITS[limit_name]:
        raise InputError(f"{subject} has at least {count:,} {limit_name}, over the limit of {LIMITS[limit_name]:,}.")


def check_shape(row_count: int, column_count: int, subject: str = "The table") -> None:
    check_limit("rows", row_count, subject)
    check_limit("columns", column_count, subject)
    check_limit("cells", row_count * column_count, subject)
