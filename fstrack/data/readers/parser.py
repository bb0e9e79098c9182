"""Split delimited text into fields. Arrow's CSV reader is the only parser, and every field is read as a string."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from pyarrow import csv as arrow_csv

from fstrack.data.limits import LIMITS, check_limit
from fstrack.exceptions import InputError

_INITIAL_HEAD_CHARACTERS, _MAX_HEAD_CHARACTERS = 1 << 14, 1 << 20
_MIN_HEAD_RECORDS = 12
_CACHED_BLOCK_BYTES, _MAX_BLOCK_BYTES = 1 << 22, 2 * LIMITS["bytes in a line"]
_MAX_SHORT_LINE_CHARACTERS = 1 << 15


@dataclass
class Record:
    """A CSV record, which spans several lines if a quoted field contains a newline."""

    text: str
    field_count: int
    end_line: int = 0  # 1-based
    fields: list[str] = field(default_factory=list)


def parse_rows(
    content: bytes | memoryview,
    separator: str,
    column_count: int,
    on_ragged_row: Callable[[arrow_csv.InvalidRow], str] | None = None,
    block_size: int = _MAX_BLOCK_BYTES,
) -> pa.Table:
    """Parse UTF-8 `content`. `on_ragged_row` returns "skip" or "error" for a row without `column_count` fields."""
    names = [str(index) for index in range(column_count)]
    try:
        return arrow_csv.read_csv(
            pa.py_buffer(content),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=column_count > 1,
                invalid_row_handler=on_ragged_row,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"Cannot split the file into rows; check for an unclosed quote ({error}).") from error


def choose_block_size(text: str, start: int) -> int:
    """Return Arrow's block size for `text[start:]`. A small block parses faster, but must hold the longest record."""
    step = _MAX_SHORT_LINE_CHARACTERS
    has_short_records = text.find('"', start) < 0 and all(
        text.find("\n", offset, offset + step) >= 0 for offset in range(start, len(text) - step, step)
    )
    return _CACHED_BLOCK_BYTES if has_short_records else _MAX_BLOCK_BYTES


def parse_head(text: str, start: int, separator: str, max_count: int) -> list[Record]:
    """Return up to `max_count` nonblank records of any width from offset `start`; fewer if they are very long."""
    size = _INITIAL_HEAD_CHARACTERS
    while True:
        is_complete = start + size >= len(text)
        records = _split_records(text[start : start + size], separator)
        check_limit("columns", max((record.field_count for record in records), default=0))
        records = records if is_complete else records[:-1]
        records = [record for record in records if not is_blank_record(record.text, separator)]
        if is_complete or len(records) >= (max_count if size < _MAX_HEAD_CHARACTERS else _MIN_HEAD_RECORDS):
            break
        size *= 4
    records = records[: max_count if size <= _MAX_HEAD_CHARACTERS else _MIN_HEAD_RECORDS]
    split_fields(records, separator)
    return records


def split_fields(records: Sequence[Record], separator: str) -> None:
    """Set the `fields` of each of `records`, with one parser call for each field count."""
    records_by_width = defaultdict(list)
    for record in records:
        if not record.fields:
            records_by_width[record.field_count].append(record)
    for field_count, group in records_by_width.items():
        content = "\n".join(record.text for record in group).encode(errors="replace")
        [batch] = parse_rows(content, separator, field_count).combine_chunks().to_batches()
        fields = pa.concat_arrays(batch.columns).to_numpy(zero_copy_only=False).reshape(field_count, -1)
        for record, row in zip(group, fields.T.tolist(), strict=True):
            record.fields = row


def get_modal_width(records: Sequence[Record]) -> int:
    return Counter(record.field_count for record in records).most_common(1)[0][0] if records else 0


def is_blank_record(text: str, separator: str) -> bool:
    return not text.strip(f'{separator} "\t\n\x1a\xa0')


def check_quotes(text: str, start: int, separator: str) -> None:
    """Raise if a quote after offset `start` is unclosed; Arrow would silently merge the next rows into its field."""
    in_field = rf"[^{re.escape(separator)}\n]"
    closed_field = rf'"(?:[^"]++|"")*+"(?!{in_field})'
    single_line_field = r'"(?:[^"\n]++|"")*+"'
    valid_prefix = re.compile(rf'(?:[^"]++|(?<={in_field})"|{closed_field}|{single_line_field})*+').match(text, start)
    if valid_prefix and valid_prefix.end() < len(text):
        line_number = text.count("\n", 0, valid_prefix.end()) + 1
        raise InputError(f"The quote that opens on line {line_number:,} is not closed at the end of a field.")


def _split_records(text: str, separator: str) -> list[Record]:
    # Arrow requires a fixed column count. With a count of 1, it reports the text and width of every wider record.
    wide_records: dict[int, Record] = {}

    def collect_record(row: arrow_csv.InvalidRow) -> str:
        wide_records[row.number] = Record(row.text, row.actual_columns)
        return "skip"

    content = text.encode(errors="replace") or b"\n"
    values = parse_rows(content, separator, 1, collect_record).column(0).to_pylist()
    single_fields = (Record(value, 1, fields=[value]) for value in values)
    record_count = len(wide_records) + len(values)
    records = [wide_records.get(number) or next(single_fields) for number in range(1, record_count + 1)]
    end_line = 0
    for record in records:
        record.end_line = end_line = end_line + record.text.count("\n") + 1
    return records
