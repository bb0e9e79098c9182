"""Read delimited text (CSV, TSV, whitespace-separated). Cells remain strings until the column type is known."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import InvalidRow

from fstrack.data.limits import check_shape
from fstrack.data.normalization import MISSING_MARKERS
from fstrack.data.readers.cells import SAMPLE_ROWS, select_edge_columns
from fstrack.data.readers.comments import (
    find_comment_rows,
    find_comments_end,
    find_table_start,
    parse_head_without_comments,
)
from fstrack.data.readers.dialect import detect_separator, parse_separator, remove_padding
from fstrack.data.readers.footer import count_footer_rows, make_notes_notice
from fstrack.data.readers.layout import Layout, build_table, detect_layout, find_data_rows
from fstrack.data.readers.parser import (
    Record,
    check_quotes,
    choose_block_size,
    get_modal_width,
    is_blank_record,
    parse_rows,
    split_fields,
)
from fstrack.data.table import Table
from fstrack.exceptions import InputError
from fstrack.records.dataset import ReadOptions, Schema
from fstrack.records.notice import Notice
from fstrack.utils.formatting import format_count

_SEPARATOR_DECLARATION = re.compile(r'"?sep=(.)"?\n', re.I)
_FLOAT_CAST = pc.CastOptions(pa.float64())


class StringColumn:
    """A `RawColumn` of unparsed strings."""

    is_category = False

    def __init__(self, cells: pa.ChunkedArray, decimal: str | None) -> None:
        self.cells, self.decimal = cells, decimal

    def to_numeric(self) -> np.ndarray | None:
        cells = self.cells
        if self.decimal == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():  # thousands separators, or text
                return None
            cells = pc.replace_substring(cells, ",", ".")
        numbers = _cast_to_float(cells)
        if numbers is None:
            trimmed = pc.ascii_trim_whitespace(cells)
            numbers = _cast_to_float(pc.if_else(pc.is_in(trimmed, pa.array(MISSING_MARKERS)), None, trimmed))
        return numbers

    def factorize(self) -> tuple[np.ndarray, list[object]]:
        values = self.cells.unique()
        return pc.index_in(self.cells, values).to_numpy(), values.to_pylist()


def read_csv(text: str, options: ReadOptions, expected: Sequence[str], schema: Schema | None) -> Table:
    text = text.replace("\0", "")  # database exports pad fields with NUL, which CleverCSV rejects
    declaration = _SEPARATOR_DECLARATION.match(text)
    text = text[declaration.end() - 1 :] if declaration else text  # keeps the newline, to preserve line numbers
    if sep := options.sep or (declaration and declaration[1]):
        separator = parse_separator(sep)
    else:
        separator = detect_separator(text, find_comments_end(text), expected if schema else [])
    text = remove_padding(text, separator)
    start = find_table_start(text, separator, options.na)
    head = parse_head_without_comments(text, start, separator)
    column_count = get_modal_width(head[len(head) // 2 :])
    head = [record for record in head if record.field_count == column_count or not record.text.startswith("# ")]
    layout = detect_layout([record.fields for record in head], options, expected, schema)
    if comments := [line for line in text[:start].split("\n") if line.strip()]:
        message = f"Skipped {format_count(len(comments), 'comment line')} above the table."
        layout.notices.insert(0, Notice("comments_skipped", message))
    if not (body := head[layout.data_start :]):
        raise InputError("The table has no data rows.")
    column_count = get_modal_width(body[: len(body) - count_footer_rows([record.fields for record in body])])
    if layout.header is not None:
        layout.header = _align_header(layout.header, [record.fields for record in body], column_count)
    if layout.data_start:
        start = _skip_lines(text, start, head[layout.data_start - 1].end_line)
    cells = _parse_body(text, start, separator, column_count, layout, schema)
    columns = cells.columns
    table = build_table(
        layout,
        cells.shape,
        lambda index: StringColumn(columns[index], layout.decimal),
        lambda index: bool(_is_blank(columns[index]).all()),
        schema,
    )
    table.separator = separator if column_count > 1 else None
    return table


def _skip_lines(text: str, offset: int, line_count: int) -> int:
    for _ in range(line_count):
        offset = text.index("\n", offset) + 1
    return offset


def _align_header(header: list[str], rows: Sequence[list[str]], column_count: int) -> list[str]:
    """Return `header` aligned with `rows`. Either may have trailing separators."""
    has_unnamed_cells = any(cell.strip() for row in rows for cell in row[len(header) : column_count])
    if has_unnamed_cells and 1 < len(header) == column_count - 1 and len({row[0] for row in rows}) == len(rows):
        return ["", *header]  # R omits the header cell of its row names
    if has_unnamed_cells or any(header[column_count:]):
        names, cells = format_count(len(header), "name"), format_count(column_count, "cell")
        raise InputError(f"The header has {names}, but the rows have {cells}; check the separator.", option="sep")
    return header


def _parse_body(
    text: str, start: int, separator: str, column_count: int, layout: Layout, schema: Schema | None
) -> pa.Table:
    """Return the data rows from offset `start`. A ragged row is an error unless it is a comment or a footer note."""
    line_count = text.count("\n", start) + (not text.endswith("\n"))
    check_shape(line_count, column_count)
    comments: list[str] = []
    ragged_rows: list[tuple[int, Record]] = []  # with the number of regular rows before each
    skipped_count = 0

    def collect_ragged_row(row: InvalidRow) -> str:
        nonlocal skipped_count
        skipped_count += 1
        if row.text.lstrip(f"{separator} \t").startswith("#"):
            comments.append(row.text)
        elif not is_blank_record(row.text, separator):
            ragged_rows.append((row.number - skipped_count, Record(row.text, row.actual_columns)))
        return "skip" if len(ragged_rows) <= 10 * SAMPLE_ROWS else "error"

    def make_ragged_row_error() -> InputError:
        record = ragged_rows[0][1]
        offset = text.find(f"\n{record.text}\n", max(start - 1, 0)) + 1 or text.rfind(record.text)
        return InputError(
            f"Line {text.count('\n', 0, offset) + 1:,} has {format_count(record.field_count, 'cell')}, expected "
            f"{column_count:,}; check for an extra or missing {separator!r} or quote in {record.text[:60]!r}."
        )

    content = memoryview(text.encode(errors="replace"))[len(text[:start].encode(errors="replace")) :]
    try:
        cells = parse_rows(content, separator, column_count, collect_ragged_row, choose_block_size(text, start))
    except InputError as error:
        raise make_ragged_row_error() if ragged_rows else error from None
    if len(cells) + skipped_count < line_count and '"' in text:
        check_quotes(text, start, separator)
    comment_indices = find_comment_rows(cells)
    comments += [cells.column(0)[index].as_py() for index in comment_indices]
    if comments:
        layout.notices.append(make_notes_notice(len(comments), comments[0]))
    is_empty = _find_empty_rows(cells)
    is_empty[comment_indices] = True
    keeps_empty_rows = layout.keeps_empty_rows(column_count, schema)
    tail_indices = np.flatnonzero(~is_empty)[-SAMPLE_ROWS:]
    tail = _get_tail(cells, tail_indices, ragged_rows, separator)
    footer_count = layout.detect_footer([row for _, row, _ in tail], [flag for *_, flag in tail], keeps_empty_rows)
    footer = tail[len(tail) - footer_count :]
    if sum(is_ragged for *_, is_ragged in footer) < len(ragged_rows):
        raise make_ragged_row_error()
    end = footer[0][0] if footer else len(cells)
    cells, is_data = cells.slice(0, end), find_data_rows(is_empty[:end], keeps_empty_rows)
    is_data[[index for index in comment_indices if index < end]] = False
    return cells if is_data.all() else cells.filter(is_data)


def _get_tail(
    cells: pa.Table, indices: np.ndarray, ragged_rows: Sequence[tuple[int, Record]], separator: str
) -> list[tuple[int, Sequence[str], bool]]:
    """Return (row index, cells, is ragged) for the rows `indices` of `cells` and for `ragged_rows`, in file order."""
    split_fields([record for _, record in ragged_rows], separator)
    tail: list[tuple[int, Sequence[str], bool]] = [(index, record.fields, True) for index, record in ragged_rows]
    if len(indices):
        edges = cells.select(select_edge_columns(range(cells.num_columns))).slice(indices[0]).take(indices - indices[0])
        rows = zip(*(column.to_pylist() for column in edges.columns), strict=True)
        tail += [(index, row, False) for index, row in zip(indices.tolist(), rows, strict=True)]
    return sorted(tail, key=lambda item: item[0])


def _find_empty_rows(cells: pa.Table) -> np.ndarray:
    is_empty = np.ones(len(cells), dtype=bool)
    for index in range(cells.num_columns):
        is_empty &= _is_blank(cells.column(index))
        if not is_empty.any():
            break
    return is_empty


def _is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.equal(pc.ascii_trim_whitespace(cells), "").to_numpy()


def _cast_to_float(cells: pa.ChunkedArray) -> np.ndarray | None:
    try:
        return pc.call_function("cast", [cells], _FLOAT_CAST).to_numpy()
    except pa.ArrowInvalid:
        return None
