"""The numbers that a study reads as missing values."""

import math

from fstrack.data.numbers import parse_number
from fstrack.records.dataset import Schema


def list_numeric_markers(schema: Schema) -> list[float]:
    return [number for number in map(parse_number, schema.na) if not math.isnan(number)]
