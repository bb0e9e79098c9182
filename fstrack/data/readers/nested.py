"""The policy for columns whose cells are lists or records, which Parquet and JSON allow."""

from collections.abc import Sequence

from fstrack.data.normalization import find_indices, format_quoted
from fstrack.exceptions import InputError
from fstrack.records.notice import Notice


def report_nested_columns(nested_names: Sequence[str], default_target: str, expected: Sequence[str]) -> list[Notice]:
    """Return the notice that `nested_names` are excluded. Raise if one is `expected`, or is the target by default."""
    if not nested_names:
        return []
    for index in find_indices(expected or [default_target], nested_names):
        if index is not None:
            raise InputError(
                f"Column {nested_names[index]!r} contains lists or records; expected a number, date or string per row.",
                option=None if expected else "target",
            )
    message = f"Excluded the columns that contain lists or records: {format_quoted(nested_names)}."
    return [Notice("nested_columns_excluded", message)]
