"""Read the columns of a table as floats, and decide which of them are not features."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fstrack.data.checks.identifiers import find_identifiers
from fstrack.data.checks.leakage import find_leaking_columns
from fstrack.data.checks.names import has_identifier_name, has_weight_name
from fstrack.data.columns import mask_missing, read_column
from fstrack.data.limits import check_shape
from fstrack.data.normalization import format_quoted
from fstrack.data.sparse import find_inspected_indices, should_stay_sparse
from fstrack.data.table import RawColumn, Table
from fstrack.exceptions import InputError
from fstrack.records.dataset import Column, ReadOptions, Schema
from fstrack.records.notice import Notice, Notify
from fstrack.utils.sparse import get_dense_column, sum_per_column

BLOCK_CELLS, MIN_BLOCK_ROWS = 1 << 16, 32


def read_features(
    table: Table, indices: Sequence[int], options: ReadOptions, notify: Notify
) -> tuple[Any, list[Column]]:
    """Return the columns of `table` at `indices` as a column-major array or a CSC array, with their descriptions."""
    is_sparse = _can_read_as_sparse(table, indices, options)
    X: Any
    if is_sparse or isinstance(table.matrix, np.ndarray):
        X = table.matrix[:, indices].astype(float, copy=False) if is_sparse else _copy_columns(table.matrix, indices)
        columns = [Column(table.names[index], decimal=options.decimal or ".") for index in indices]
    else:
        X, columns = np.empty((table.row_count, len(indices)), order="F"), []
        for feature, index in enumerate(indices):
            column, X[:, feature] = read_column(table.names[index], table.get_column(index), options, notify)
            columns.append(column)
    if is_sparse:
        has_infinity = sum_per_column(X, np.isinf(X.data)) > 0
        mask_missing(X.data, options.na)
    else:
        has_infinity = mask_missing(X, options.na, np.array([column.kind == "number" for column in columns]))
    if has_infinity.any():
        names = format_quoted(columns[feature].name for feature in np.flatnonzero(has_infinity))
        notify(Notice("infinite_values", f"Infinite values in {names} are treated as missing."))
    return X, columns


def _copy_columns(matrix: np.ndarray, indices: Sequence[int]) -> np.ndarray:
    """Return `matrix[:, indices]` as column-major float64. Blocks of rows keep the transposition in the CPU cache."""
    X, column_indices = np.empty((len(matrix), len(indices)), order="F"), np.array(indices)
    step = max(MIN_BLOCK_ROWS, BLOCK_CELLS // matrix.shape[1])
    for start in range(0, len(matrix), step):
        X[start : start + step] = matrix[start : start + step, column_indices]
    return X


def _can_read_as_sparse(table: Table, indices: Sequence[int], options: ReadOptions) -> bool:
    if not issparse(table.matrix) or not should_stay_sparse(table.matrix):
        return False
    zero = np.zeros(1)
    mask_missing(zero, options.na)
    if is_zero_missing := bool(np.isnan(zero[0])):
        check_shape(table.row_count, len(indices), "The sparse table, which is dense if 0 marks a missing value,")
    return not is_zero_missing


def read_auxiliary_column(name: str, cells: RawColumn, options: ReadOptions) -> tuple[Column, np.ndarray]:
    """Read a column that is not a feature, without notices."""
    column, values = read_column(name, cells, options, lambda _: None)
    values = values.astype(np.float64)
    mask_missing(values, options.na, column.kind == "number")
    return column, values


def read_auxiliary_columns(
    named_cells: Iterable[tuple[str, RawColumn]], rows: np.ndarray, options: ReadOptions
) -> list[tuple[Column, np.ndarray]]:
    columns = []
    for name, cells in named_cells:
        with suppress(InputError):  # the user may have dropped the column because it is unreadable
            column, values = read_auxiliary_column(name, cells, options)
            columns.append((column, values[rows]))
    return columns


def find_identifier_features(
    X: Any, columns: Sequence[Column], classes: np.ndarray, named: bool, exempt: Collection[str], notify: Notify
) -> set[int]:
    """Return the indices of the identifiers that are not in `exempt`, or none if that would exclude every column."""
    if issparse(X):
        indices = find_inspected_indices(X).tolist()
        matches = find_identifiers(X[:, indices].toarray(order="F"), [columns[i] for i in indices], classes, named)
        identifiers = {indices[index]: kind for index, kind in matches.items()}
    else:
        identifiers = find_identifiers(X, columns, classes, named)
    identifiers = {index: kind for index, kind in identifiers.items() if columns[index].name not in exempt}
    if len(identifiers) == len(columns):
        names = format_quoted(column.name for column in columns)
        notify(Notice("only_identifiers", f"Every feature looks like an identifier: {names}.", is_warning=True))
        return set()
    for kind in dict.fromkeys(identifiers.values()):
        names = format_quoted(columns[index].name for index in identifiers if identifiers[index] == kind)
        notify(Notice("identifier_excluded", f"Left out as {kind}: {names}.", "keep"))
    return set(identifiers)


def find_weight_features(
    X: Any, columns: Sequence[Column], indices: Sequence[int], exempt: Collection[str], notify: Notify
) -> set[int]:
    """Return those of `indices` that hold row weights, which are often computed from the target."""
    weights = [
        index
        for index in indices
        if has_weight_name(columns[index].name)
        and columns[index].kind == "number"
        and not columns[index].unit
        and columns[index].name not in exempt
        and not ((get_dense_column(X, index) if issparse(X) else X[:, index]) < 0).any()
    ]
    if not 0 < len(weights) < len(indices):
        return set()
    names = format_quoted(columns[index].name for index in weights)
    message = (
        f"Left out as row weights, which can reveal the target: {names}. They weight the rows only if you name "
        "the column; to use one as a feature, keep it."
    )
    notify(Notice("weights_excluded", message, "weights", is_warning=True))
    return set(weights)


def report_identifier_names(columns: Sequence[Column], exempt: Collection[str], notify: Notify) -> None:
    if names := [column.name for column in columns if column.name not in exempt and has_identifier_name(column.name)]:
        message = (
            f"Named like an identifier, but used as a feature: {format_quoted(names)}. "
            "If predictions are for new values of such a column, group the rows by it."
        )
        notify(Notice("identifier_feature", message, "groups", is_warning=True))


def report_leakage(X: Any, y: np.ndarray, schema: Schema, notify: Notify) -> None:
    if indices := find_leaking_columns(X, y, bool(schema.classes)):
        names = format_quoted(schema.columns[index].name for index in indices)
        subject = f"Column {names} nearly determines" if len(indices) == 1 else f"Columns {names} each nearly determine"
        message = f"{subject} the target {schema.target!r}. Drop any column that is unknown at prediction time."
        notify(Notice("target_leakage", message, "drop", is_warning=True))
