"""Tell the comment lines of delimited text from rows whose first cell starts with a comment character."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fstrack.data.readers.cells import SAMPLE_ROWS, is_value, select_edge_columns
from fstrack.data.readers.header import HeaderDetector
from fstrack.data.readers.parser import Record, get_modal_width, parse_head

_LEADING_COMMENTS = re.compile(r'(?:[ \t]*+(?:"?(?:#|%|//).*)?\n)*+')
_COMMENT_PREFIX = re.compile(r'"?(?:[#%] |##|//)')  # unlike "#", "#id" or "#N/A", rarely the start of a cell
_MAX_INNER_COMMENTS = 1000


def find_comments_end(text: str) -> int:
    """Return the offset after the leading comment lines, or 0 if every line starts with a comment character."""
    match = _LEADING_COMMENTS.match(text)
    return match.end() if match and text[match.end() : match.end() + 1] not in ("", "#") else 0


def find_table_start(text: str, separator: str, na: Sequence[str]) -> int:
    """Return the offset after the leading comments, excluding final ones that are a header ("#id,a") or data."""
    end = find_comments_end(text)
    head = parse_head(text, end, separator, SAMPLE_ROWS) if text[:end].strip() else []
    if not head:
        return 0
    column_count = get_modal_width(head)
    has_header = HeaderDetector([record.fields for record in head], na).is_header(0)

    def is_table_row(line: str) -> bool:
        records = parse_head(line, 0, separator, 1)
        if not records or records[0].field_count != column_count:
            return False
        is_padded = column_count > 1 and not any(records[0].fields[1:])
        return not (has_header and (is_padded or _COMMENT_PREFIX.match(line)))

    start = end = len(text[:end].rstrip()) + 1
    for line in takewhile(is_table_row, reversed(text[: end - 1].split("\n"))):
        start -= len(line) + 1
        if _COMMENT_PREFIX.match(line):
            break
    return start


def parse_head_without_comments(text: str, start: int, separator: str) -> list[Record]:
    """Return the first records from offset `start`, without the comment lines that follow the first record."""
    head = parse_head(text, start, separator, SAMPLE_ROWS)
    if not any(_is_inner_comment(record.fields) for record in head[1:]):
        return head
    first, *records = parse_head(text, start, separator, SAMPLE_ROWS + _MAX_INNER_COMMENTS)
    records = [record for record in records if not _is_inner_comment(record.fields)]
    return [first, *records][:SAMPLE_ROWS] if len(records) > 1 else head


def find_comment_rows(cells: pa.Table) -> list[int]:
    """Return the indices of comments that have the table's width by chance. They lack the numbers of other rows."""
    is_candidate = pc.starts_with(cells.column(0), "# ").to_numpy()
    if not 0 < is_candidate.sum() <= min(_MAX_INNER_COMMENTS, len(cells) - 1):
        return []
    columns = select_edge_columns(cells.columns)

    def get_row(index: int) -> list[str]:
        return [column[index].as_py() for column in columns]

    if not any(map(is_value, get_row(int(is_candidate.argmin())))):
        return []
    return [index for index in np.flatnonzero(is_candidate).tolist() if _is_inner_comment(get_row(index))]


def _is_inner_comment(fields: Sequence[str]) -> bool:
    return (fields[0].startswith("# ") or fields == ["#"]) and not any(map(is_value, fields))
