"""Find a model's columns in inference data, and encode them as in training."""

import warnings
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from fstrack.data.arrays import make_table, to_matrix
from fstrack.data.columns import encode_column, mask_missing
from fstrack.data.limits import check_shape
from fstrack.data.normalization import find_indices, format_quoted
from fstrack.data.table import Table, generate_names
from fstrack.data.validation import validate_features
from fstrack.exceptions import FstrackWarning, InputError, make_unknown_name_error
from fstrack.records.dataset import Schema
from fstrack.records.notice import Notice, Notify


def encode_features(
    X: Any, schema: Schema, feature_indices: Sequence[int], *, force: bool = False, notify: Notify | None = None
) -> np.ndarray:
    """Encode features of `X` as in training, and validate them against the training statistics.

    Parameters
    ----------
    X : DataFrame, array-like or sparse matrix
        The inference data. Columns are matched by label if they have labels, and otherwise by position.
    schema : Schema
        The schema of the training data. Only columns returned by `describe_columns` are validated.
    feature_indices : sequence of int
        The indices in `schema.columns` of the features to encode.
    force : bool, default=False
        Whether a column that is entirely empty, unseen or off-scale is reported instead of raising `InputError`.
    notify : callable, optional
        Receives each `Notice`. By default, warnings are emitted as `FstrackWarning` and other notices are dropped.

    Returns
    -------
    ndarray of float64, shape (n_samples, len(feature_indices))
        A missing value is NaN, and an unseen category is the number of categories.
    """
    matrix = to_matrix(X)
    table = make_table(matrix)
    columns = [schema.columns[index] for index in feature_indices]
    check_shape(table.row_count, len(columns), "X, as a dense table,")
    encoded = np.full((table.row_count, len(columns)), np.nan, order="F")
    for index, table_index in enumerate(_find_features(matrix, table, schema, feature_indices)):
        if columns[index].missing_rate != 1:  # a column that was empty in training has no type, and no effect
            encoded[:, index] = encode_column(columns[index], table.get_column(table_index), schema.na)
    mask_missing(encoded, schema.na, np.array([column.kind == "number" for column in columns], dtype=bool))
    validate_features(encoded, columns, force, notify or _emit_warning)
    return encoded


def select_columns(X: Any, schema: Schema, feature_indices: Sequence[int]) -> Any:
    """Select features of `X` without encoding them.

    Parameters
    ----------
    X, schema, feature_indices
        As in `encode_features`.

    Returns
    -------
    DataFrame, ndarray or CSR matrix
        The container type follows that of `X`.
    """
    matrix = to_matrix(X)
    indices = _find_features(matrix, make_table(matrix), schema, feature_indices)
    if isinstance(matrix, pd.DataFrame):
        return matrix.iloc[:, indices]
    if issparse(matrix):
        return matrix.tocsr()[:, indices]
    selected = matrix[:, indices]
    return pd.DataFrame(selected).infer_objects().to_numpy() if isinstance(X, list | tuple) else selected


def resolve_column_names(table: Table, schema: Schema) -> Sequence[str]:
    """Return the name in `schema` of each column of `table`."""
    source_names, column_count = schema.source_columns or schema.features, len(table.names)
    without_target = [name for name in source_names if name != schema.target]
    layouts = {len(names): names for names in (schema.features, without_target, source_names)}
    if table.named:
        shared_count = len(set(source_names).intersection(table.names))
        if schema.named or shared_count == column_count or (shared_count and column_count not in layouts):
            return table.names
    if column_count not in layouts:
        expected = " or ".join(map(str, layouts))
        raise InputError(
            f"X has {column_count} features, but fstrack is expecting {expected} features as input, by position."
        )
    return layouts[column_count]


def make_missing_columns_error(missing_names: Sequence[str], other_names: Sequence[str]) -> InputError:
    if len(missing_names) == 1:
        name = missing_names[0]
        return make_unknown_name_error("column", name, get_close_matches(name, other_names, n=1))
    return InputError(f"The data lacks the required columns {format_quoted(missing_names)}.")


def _find_features(matrix: Any, table: Table, schema: Schema, feature_indices: Sequence[int]) -> list[int]:
    names = _resolve_integer_labels(matrix, table, schema) or resolve_column_names(table, schema)
    required_names = [schema.columns[index].name for index in feature_indices]
    indices = find_indices(required_names, names)
    if missing_names := [name for name, index in zip(required_names, indices, strict=True) if index is None]:
        raise make_missing_columns_error(missing_names, [name for name in names if name not in required_names])
    return [index for index in indices if index is not None]


def _resolve_integer_labels(matrix: Any, table: Table, schema: Schema) -> list[str] | None:
    """Match integer labels where exactly one of the two frames is labeled 0..n-1, and so counts as unnamed."""
    if not isinstance(matrix, pd.DataFrame) or table.named == schema.named:
        return None
    labels = [str(label) for label in matrix.columns.tolist()]
    if not all(map(str.isdecimal, labels)):
        return None
    names = labels if schema.named else generate_names(map(int, labels))
    is_match = set(names) <= set(schema.source_columns) or set(names) >= set(schema.features)
    return names if is_match else None


def _emit_warning(notice: Notice) -> None:
    if notice.is_warning:
        warnings.warn(notice.render("python"), FstrackWarning, stacklevel=4)
