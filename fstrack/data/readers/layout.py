"""Locate the table in the rows of a sheet or a delimited file, and name its columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fstrack.data.normalization import find_indices, fold_case, normalize_text
from fstrack.data.numbers import detect_decimal_mark
from fstrack.data.readers.cells import Row, is_value, select_edge_columns
from fstrack.data.readers.footer import count_footer_rows, is_totals_row, make_notes_notice
from fstrack.data.readers.header import HeaderDetector, merge_header_rows
from fstrack.data.table import RawColumn, Table, deduplicate_names, generate_names
from fstrack.exceptions import InputError
from fstrack.records.dataset import ReadOptions, Schema
from fstrack.records.notice import Notice
from fstrack.utils.formatting import format_count

_COMMON_TARGET_NAMES = {"class", "label", "target"}
_AMBIGUOUS_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass
class Layout:
    header: list[str] | None
    data_start: int  # index of the first data row among the nonblank rows
    decimal: str | None
    notices: list[Notice]

    def keeps_empty_rows(self, column_count: int, schema: Schema | None) -> bool:
        """Return True for inference data without a target, where an empty row is a sample with missing features."""
        if schema is None:
            return False
        if self.header is None:
            return column_count < len(schema.source_columns)
        return find_indices([schema.target], self.header) == [None]

    def detect_footer(self, tail: Sequence[Row], is_ragged: Sequence[bool], is_strict: bool) -> int:
        """Return the number of notes and totals rows that end the nonblank rows `tail`, and add their notices."""
        count = count_footer_rows(tail, is_ragged, is_strict)
        end = len(tail) - count
        if count:
            self.notices.append(make_notes_notice(count, _get_first_text(tail[end])))
        if end > 2 and is_totals_row(tail[end - 1], tail[end - 2]):
            self.notices.append(Notice("totals_skipped", "Skipped the last row, which contains totals."))
            count += 1
        return count


def detect_layout(head: Sequence[Row], options: ReadOptions, expected: Sequence[str], schema: Schema | None) -> Layout:
    """Detect the layout from `head`, the first nonblank rows."""
    if not head:
        raise InputError("The file is empty.")
    head = head[: max(3, len(head) - count_footer_rows(head))]
    detector = HeaderDetector(head, options.na)
    names = {fold_case(name) for name in expected if not is_value(name)}
    header_index = None if options.header is False else _find_header_row(detector, head, options, names, schema)
    notices = []
    if header_index is None:
        header = None
        title_count = data_start = detector.find_first_data_row()
        message = "The first row is data, not a header, so the columns are named x0, x1, …"
        notices.append(Notice("no_header", message, "header"))
    else:
        has_target = schema is None or detector.count_names(header_index, {fold_case(schema.target)}) > 0
        data_start = header_index + 1 + detector.count_subheader_rows(header_index, has_target)
        title_count = header_index - detector.has_parent_header(header_index)
        header_rows = [[normalize_text(cell) for cell in row] for row in head[title_count:data_start]]
        header = _select_names(header_rows, header_index - title_count, names)
        if len(header_rows) > 1:
            message = (
                f"The header has {len(header_rows)} rows; the second, starting with "
                f"{_get_first_text(header_rows[1])!r}, holds units or labels and is not data."
            )
            notices.append(Notice("multirow_header", message))
    if title_count:
        message = (
            f"Skipped {format_count(title_count, 'row')} above the table, starting with {_get_first_text(head[0])!r}."
        )
        notices.insert(0, Notice("title_skipped", message))
    texts = [
        normalize_text(cell) for row in head[data_start:] for cell in select_edge_columns(row) if isinstance(cell, str)
    ]
    decimal = options.decimal or detect_decimal_mark(texts)
    if decimal is None and schema is None and (example := next(filter(_AMBIGUOUS_POINT.fullmatch, texts), None)):
        message = f"The point in numbers such as {example} is read as a decimal point."
        notices.append(Notice("ambiguous_decimal_point", message, "decimal"))
    return Layout(header, data_start, decimal, notices)


def find_data_rows(is_empty: np.ndarray, keeps_empty_rows: bool) -> np.ndarray:
    """Return the mask of data rows. Trailing empty rows are excluded even if `keeps_empty_rows`."""
    return ~np.logical_and.accumulate(is_empty[::-1])[::-1] if keeps_empty_rows else ~is_empty


def build_table(
    layout: Layout,
    shape: tuple[int, int],
    get_column: Callable[[int], RawColumn],
    is_empty_column: Callable[[int], bool],
    schema: Schema | None,
) -> Table:
    """Return the table without the columns that have neither a name nor a value."""
    row_count, column_count = shape
    if not row_count:
        raise InputError("The table has no data rows.")
    if layout.header is None:
        # Columns are matched by index, so remove only trailing ones that `schema` does not require.
        min_count = 0 if schema is None else len(schema.source_columns)
        while column_count > min_count and is_empty_column(column_count - 1):
            column_count -= 1
        indices = list(range(column_count))
        names = generate_names(indices)
    else:
        header = [*layout.header, *[""] * column_count][:column_count]
        indices = [index for index in range(column_count) if header[index] or not is_empty_column(index)]
        all_names = deduplicate_names(header)
        names = [all_names[index] for index in indices]
    return Table(
        names,
        row_count,
        lambda index: get_column(indices[index]),
        named=layout.header is not None,
        is_typed=False,
        decimal=layout.decimal,
        notices=layout.notices,
    )


def _find_header_row(
    detector: HeaderDetector, head: Sequence[Row], options: ReadOptions, names: set[str], schema: Schema | None
) -> int | None:
    if schema is not None:
        match_counts = [detector.count_names(index, names) for index in range(len(detector.rows))]
        if max(match_counts):
            return match_counts.index(max(match_counts))
        if not schema.named and not options.header:
            return None
    index = detector.find_header_candidate(names)
    if schema is not None and schema.named and _has_schema_names(head[index], schema):
        return index
    is_header = options.header or detector.count_names(index, names | _COMMON_TARGET_NAMES) or detector.is_header(index)
    return index if is_header else None


def _has_schema_names(row: Row, schema: Schema) -> bool:
    """Return True if `row` lists columns of `schema` in any order. This recognizes numeric names, such as years."""
    cells = list(filter(None, map(normalize_text, row)))
    names = set(cells)
    is_subset = len(cells) == len(names) > 1 and names <= {*schema.source_columns, schema.target}
    return is_subset or (len(schema.features) > 1 and names.issuperset(schema.features))


def _select_names(header_rows: Sequence[list[str]], main_index: int, expected_names: set[str]) -> list[str]:
    """Return the first two `header_rows` merged, or row `main_index` if it has more of `expected_names`."""
    if len(header_rows) == 1:
        return header_rows[0]
    merged = merge_header_rows(*header_rows[:2])
    return max(
        merged,
        header_rows[main_index],
        key=lambda names: len(expected_names.intersection(map(fold_case, deduplicate_names(names)))),
    )


def _get_first_text(row: Row) -> str:
    return next(filter(None, map(normalize_text, row)), "")[:40]
