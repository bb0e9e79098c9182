"""Read a file of inference data with the schema of the training data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fstrack.data.columns import FactorizedColumn, mask_missing, parse_column
from fstrack.data.dates import normalize_date
from fstrack.data.decimal_marks import collect_decimal_evidence, resolve_decimal_marks
from fstrack.data.inference import make_missing_columns_error, resolve_column_names
from fstrack.data.normalization import find_indices, normalize_text
from fstrack.data.readers import read_table
from fstrack.data.roles import split_names
from fstrack.data.table import RawColumn, Table
from fstrack.data.target import get_target_column
from fstrack.exceptions import InputError
from fstrack.records.dataset import Column, ReadOptions, Schema


def read_inference_data(
    source: str | Path,
    options: ReadOptions,
    schema: Schema,
    features: Sequence[str] | None = None,
    *,
    optional_columns: Sequence[str] = (),
    copied_columns: Sequence[str] | None = (),
) -> pd.DataFrame:
    """Read the features and, if present, the target from a file.

    Parameters
    ----------
    source : str or Path
        A file, or a bundled table such as "sklearn:iris".
    options : ReadOptions
        How to read it. The missing-value markers of `schema` also apply.
    schema : Schema
        The schema of the training data.
    features : sequence of str, optional
        The features to read. By default, all that the file has.
    optional_columns : sequence of str, default=()
        Further columns to read as text, if the file has them.
    copied_columns : sequence of str or None, default=()
        Columns whose unchanged text goes to `attrs["copies"]`. None means the schema's identifiers that the file has.

    Returns
    -------
    DataFrame
        One row per data row, in file order. `attrs["notices"]` lists what the reader skipped or assumed.
    """
    options = replace(options, na=(*schema.na, *options.na))
    columns = [*schema.columns, get_target_column(schema)]
    expected_names = [column.name for column in columns]
    table = read_table(source, options, expected_names, schema)
    names = resolve_column_names(table, schema)
    requested_names = {*(schema.features if features is None else features), schema.target}
    cells = {
        column: table.get_column(index)
        for column, index in zip(columns, find_indices(expected_names, names), strict=True)
        if index is not None and column.name in requested_names
    }
    if all(column.name == schema.target for column in cells):
        raise make_missing_columns_error(features or schema.features, names)
    marks = _find_decimal_marks(table, cells)
    frame = pd.DataFrame(
        {
            column.name: _read_values(column, cells[column], marks.get(column.name), table.decimal, options)
            for column in cells
        }
    )
    for name, index in zip(optional_columns, find_indices(optional_columns, names), strict=True):
        if index is not None and name not in frame:
            frame[name] = _copy_text(table.get_column(index))
    if copied_columns is None:
        indices = [index for index in find_indices(schema.identifiers, names) if index is not None]
    else:
        indices = replace(table, names=list(names)).find_columns(split_names(copied_columns, names))
    frame.attrs = {"notices": table.notices, "copies": {names[i]: _copy_text(table.get_column(i)) for i in indices}}
    return frame


def _copy_text(cells: RawColumn) -> list[str]:
    """Leading zeros stay, and an integer that a format stores as a float has no decimals."""
    codes, values = cells.factorize()
    texts = [value if isinstance(value, str) else "" if pd.isna(value) else normalize_text(value) for value in values]
    return np.array([*texts, ""], dtype=object)[codes].tolist()


def _find_decimal_marks(table: Table, cells: dict[Column, RawColumn]) -> dict[str, str]:
    """Return the decimal mark of each numeric column whose text has to be parsed with it."""
    if table.decimal:
        return {column.name: table.decimal for column in cells if column.kind == "number"}
    evidence = {
        column: collect_decimal_evidence(column, cells[column].factorize()[1])
        for column in cells
        if column.kind == "number" and (not table.is_typed or cells[column].to_numeric() is None)
    }
    return resolve_decimal_marks(evidence, table.separator)


def _read_values(
    column: Column, cells: RawColumn, decimal: str | None, table_decimal: str | None, options: ReadOptions
) -> np.ndarray:
    """Return numbers, or else normalized text, which `encode_features` rejects if a model uses the column."""
    if column.kind == "number":
        with suppress(InputError):
            # `to_numeric` assumes the table's decimal mark, or a period if it has none.
            numbers = cells.to_numeric() if decimal != "," or table_decimal else None
            if numbers is None or numbers.dtype.kind == "M":
                factorized = FactorizedColumn.from_column(cells, options.na)
                numbers = parse_column(replace(column, decimal=decimal or "."), factorized)
            numbers = numbers.astype(np.float64)
            mask_missing(numbers, options.na)
            return numbers
    factorized = FactorizedColumn.from_column(cells, options.na, column.categories)
    texts = factorized.texts
    if column.kind == "date" and options.date_order:
        texts = [normalize_date(text, options.date_order) or text for text in texts]
    return np.array([*texts, None], dtype=object)[factorized.codes]
