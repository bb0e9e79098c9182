"""Sample and classify cells for header and footer detection. A value is a number or a date; a label is other text."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from math import isnan

from fstrack.data.dates import is_date_like
from fstrack.data.normalization import MISSING_MARKERS, NUMERIC_MISSING_MARKERS, normalize_text
from fstrack.data.numbers import parse_number

SAMPLE_ROWS = 60  # inspected at the start and at the end of a table
EDGE_COLUMNS = 40  # inspected at each side of a wide table
MISSING_CELLS = MISSING_MARKERS.union(NUMERIC_MISSING_MARKERS, map(str.title, NUMERIC_MISSING_MARKERS))

type Row = Sequence[object]


def select_edge_columns[T](row: Sequence[T]) -> list[T]:
    return list(row) if len(row) <= 2 * EDGE_COLUMNS else [*row[:EDGE_COLUMNS], *row[-EDGE_COLUMNS:]]


def normalize_rows(rows: Sequence[Row]) -> list[list[str]]:
    """Return the edge columns of `rows` as normalized text, padded to equal length."""
    width = max(map(len, rows))
    return [[normalize_text(cell) for cell in select_edge_columns([*row, *[""] * (width - len(row))])] for row in rows]


@lru_cache(maxsize=1024)
def is_value(text: str) -> bool:
    return not isnan(parse_number(text)) or is_date_like(text)


def is_numeric_column(cells: Sequence[str], missing_cells: Collection[str], min_fraction: float) -> bool:
    present = [cell for cell in cells if cell not in missing_cells]
    return bool(present) and sum(map(is_value, present)) >= min_fraction * len(present)


def is_prose(cell: str, column: Sequence[str]) -> bool:
    """Return True if `cell` has at least three words, and more than every cell of `column`."""
    return cell.count(" ") > max(1, *(other.count(" ") for other in column), 0)
