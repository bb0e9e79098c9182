"""Read JSON Lines, or a JSON array of objects. Nested objects become columns named "parent.child"."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fstrack.data.arrays import ArrayColumn
from fstrack.data.limits import check_limit, check_shape
from fstrack.data.normalization import normalize_text
from fstrack.data.readers.nested import report_nested_columns
from fstrack.data.table import Table, deduplicate_names
from fstrack.exceptions import InputError


def read_json(text: str, expected: Sequence[str]) -> Table:
    rows: list[dict[str, object]] = []
    columns: dict[str, object] = {}  # an ordered set of the keys
    nested_keys: set[str] = set()
    for record in _parse_records(text):
        if not isinstance(record, dict):
            raise InputError(f"Cannot read the file as JSON: record {len(rows) + 1:,} is not an object.")
        row = dict(_flatten_record(record))
        rows.append(row)
        columns |= row
        nested_keys.update(key for key, value in row.items() if isinstance(value, list))
        check_shape(len(rows), len(columns))
    notices = report_nested_columns(sorted(nested_keys), next(reversed(columns), ""), expected)
    keys = [key for key in columns if key not in nested_keys]
    if not keys:
        raise InputError("The JSON records have no number, date or string values.")

    def get_column(index: int) -> ArrayColumn:
        return ArrayColumn(np.array([row.get(keys[index]) for row in rows], dtype=object))

    names = deduplicate_names([normalize_text(key) for key in keys])
    return Table(names, len(rows), get_column, is_typed=False, notices=notices)


def _parse_records(text: str) -> Iterator[object]:
    is_array = text.lstrip().startswith("[")
    if not is_array:
        check_limit("rows", text.count("\n"))
    for line_index, document in enumerate([text] if is_array else text.split("\n")):
        try:
            if document.strip():
                yield from json.loads(document) if is_array else [json.loads(document)]
        except (ValueError, RecursionError) as error:
            line_number = line_index + getattr(error, "lineno", 1)
            raise InputError(
                f"Cannot read line {line_number:,} as JSON ({getattr(error, 'msg', error)}); "
                "expected one object per line, or an array of objects."
            ) from error


def _flatten_record(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_record(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
