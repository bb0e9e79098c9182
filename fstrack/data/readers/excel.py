"""Read Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Sequence
from datetime import time, timedelta
from io import BytesIO
from itertools import compress

import numpy as np
from pandas.api.types import infer_dtype
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fstrack.data.arrays import ArrayColumn
from fstrack.data.limits import check_limit, check_shape
from fstrack.data.normalization import find_indices
from fstrack.data.readers.cells import SAMPLE_ROWS
from fstrack.data.readers.layout import build_table, detect_layout, find_data_rows
from fstrack.data.table import Table, generate_names
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.records.dataset import ReadOptions, Schema
from fstrack.records.notice import Notice

_LAST_CELL = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def read_excel(content: bytes, options: ReadOptions, expected: Sequence[str], schema: Schema | None) -> Table:
    sheet, notices = _load_sheet(content, options.sheet, is_inference=schema is not None)
    rows = sheet.to_python()
    is_empty = np.array([not any(str(cell).strip() for cell in row) for row in rows], dtype=bool)
    nonblank = np.flatnonzero(~is_empty)
    head = [list(map(_convert_duration, rows[index])) for index in nonblank[:SAMPLE_ROWS]]
    layout = detect_layout(head, options, expected, schema)
    layout.notices[:0] = notices
    keeps_empty_rows = layout.keeps_empty_rows(sheet.width, schema)
    tail = [list(map(_convert_duration, rows[index])) for index in nonblank[layout.data_start :][-SAMPLE_ROWS:]]
    footer_count = layout.detect_footer(tail, (), keeps_empty_rows)
    start = nonblank[layout.data_start - 1] + 1 if layout.data_start else 0
    end = nonblank[-footer_count] if footer_count else len(rows)
    rows = list(compress(rows[start:end], find_data_rows(is_empty[start:end], keeps_empty_rows)))
    cells = np.array(rows, dtype=object).reshape(len(rows), sheet.width)
    is_blank = cells == ""
    cells[is_blank] = None
    names = layout.header or generate_names(range(sheet.width))
    text_features = {column.name for column in schema.columns if column.kind == "text"} if schema else set()

    def get_column(index: int) -> ArrayColumn:
        values = cells[:, index]
        may_have_durations = infer_dtype(values) in ("timedelta", "time", "mixed", "mixed-integer")
        if may_have_durations and names[index] not in text_features:
            values = np.array(list(map(_convert_duration, values)), dtype=object)
        return ArrayColumn(values)

    return build_table(layout, (len(rows), sheet.width), get_column, lambda index: is_blank[:, index].all(), schema)


def _convert_duration(cell: object) -> object:
    """Return a duration in seconds, and any other `cell` unchanged. Formats such as mm:ss are loaded as `time`."""
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second, microseconds=cell.microsecond)
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def _load_sheet(content: bytes, name: str | None, is_inference: bool) -> tuple[CalamineSheet, list[Notice]]:
    try:
        if content.startswith(b"PK"):
            _check_declared_size(content)
        workbook = CalamineWorkbook.from_filelike(BytesIO(content))
        sheet_count = len(workbook.sheet_names)
        if is_inference and sheet_count == 1:  # the name of the training sheet does not apply
            name = None
        sheet = _find_data_sheet(workbook) if name is None else _get_sheet(workbook, name)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read the file as a workbook: {error}.") from error
    check_shape(sheet.height, sheet.width)
    notice = Notice("sheet_selected", f"Read sheet {sheet.name!r}, one of {sheet_count}.", "sheet")
    return sheet, [notice] if name is None and sheet_count > 1 else []


def _check_declared_size(content: bytes) -> None:
    """Check the limits before loading: a sheet is a dense rectangle, so one distant cell can exhaust memory."""
    with zipfile.ZipFile(BytesIO(content)) as archive:
        check_limit("bytes", sum(member.file_size for member in archive.infolist()), "The decompressed workbook")
        for name in archive.namelist():
            with archive.open(name) as member:
                match = _LAST_CELL.search(member.read(4096)) if "worksheets/" in name else None
            if match:
                letters, row_number = match.groups()
                width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
                check_shape(int(row_number), width, f"A sheet that extends to cell {(letters + row_number).decode()}")


def _get_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    [index] = find_indices([name], workbook.sheet_names)
    if index is None and name.isdecimal() and int(name) < len(workbook.sheet_names):
        index = int(name)
    if index is None:
        raise make_unknown_name_error("sheet", name, workbook.sheet_names)
    return workbook.get_sheet_by_index(index, load_merged_cells=False)


def _find_data_sheet(workbook: CalamineWorkbook) -> CalamineSheet:
    """Return the first visible worksheet with at least a fifth of the cells of the largest."""
    sheets = [
        workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if not sheets:
        raise InputError("The workbook has no visible worksheet.", option="sheet")
    sizes = [sheet.height * (sheet.width - 1) for sheet in sheets]
    return next(sheet for sheet, size in zip(sheets, sizes, strict=True) if 5 * size >= max(sizes))
