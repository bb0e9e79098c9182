"""Adapt DataFrames, arrays, lists and sparse matrices to `Table`, without modifying them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from fstrack.data.sparse import MAX_DENSIFIED_CELLS, is_sparse_frame, to_csc
from fstrack.data.table import Table, check_real_dtype, deduplicate_names, generate_names
from fstrack.exceptions import InputError
from fstrack.utils.sparse import get_dense_column

MIN_COLUMNS_FOR_BLOCK = 200
_NUMERIC_OBJECT_TYPES = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}


class CellTypeError(InputError, TypeError):
    """A cell is unhashable. scikit-learn's estimator checks expect a TypeError."""


class ArrayColumn:
    """A `RawColumn` backed by a NumPy array or a pandas Series."""

    def __init__(self, values: Any, is_category: bool | None = None) -> None:
        check_real_dtype(values.dtype)
        self.values = values
        self.is_category = isinstance(values.dtype, pd.CategoricalDtype) if is_category is None else is_category

    def to_numeric(self) -> np.ndarray | None:
        values, kind = self.values, self.values.dtype.kind
        if kind in "biuf" and isinstance(values.dtype, np.dtype):
            return np.asarray(values)
        if kind == "M":
            return pd.to_datetime(pd.Series(values), utc=True).dt.tz_localize(None).to_numpy()
        if kind == "m":
            return pd.Series(values).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
        if kind in "biuf" or (values.dtype == object and pd.api.types.infer_dtype(values) in _NUMERIC_OBJECT_TYPES):
            return pd.Series(values).to_numpy(np.float64, na_value=np.nan)
        return None

    def factorize(self) -> tuple[np.ndarray, list[object]]:
        try:
            codes, values = pd.Series(self.values).factorize()
        except (TypeError, NotImplementedError) as error:
            raise CellTypeError(
                f"Each cell of the table argument must be a string, a date or a number ({error})."
            ) from error
        return codes, [_convert_scalar(value) for value in values.tolist()]


def to_matrix(X: Any) -> Any:
    """Return `X` as a DataFrame, a sparse matrix or a 2D array.

    `sklearn.utils.check_array` is not used, because a stored model predicts without scikit-learn.
    """
    X = _collect_lazy_frame(X)
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, Mapping) and not issparse(X):  # a DOK matrix is a dict too
        X = pd.DataFrame(X if any(map(pd.api.types.is_list_like, X.values())) else [X])
    elif isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        X = pd.DataFrame(X)
    elif hasattr(X, "columns"):  # Polars, Arrow
        X = X.to_pandas()
    elif not issparse(X):
        X = _convert_to_array(X)
    if X.ndim != 2:
        raise InputError(
            f"X must be 2D with rows of equal length, but has shape {X.shape}. "
            "Reshape your data: X.reshape(-1, 1) for one feature, X.reshape(1, -1) for one sample."
        )
    return X


def make_table(X: Any) -> Table:
    """Return a `Table` view of any `X` that `to_matrix` accepts."""
    X = to_matrix(X)
    if isinstance(X, pd.DataFrame):
        return _make_frame_table(X)
    if issparse(X):
        return make_sparse_table(to_csc(X, "X"), generate_names(range(X.shape[1])), named=False)
    names, matrix = generate_names(range(X.shape[1])), X if X.dtype.kind in "biuf" else None
    return Table(names, len(X), lambda index: ArrayColumn(X[:, index]), named=False, matrix=matrix)


def make_sparse_table(matrix: Any, names: list[str], *, named: bool) -> Table:
    """Return a `Table` view of the CSC `matrix`."""

    def get_column(index: int) -> ArrayColumn:
        return ArrayColumn(get_dense_column(matrix, index))

    return Table(names, matrix.shape[0], get_column, named=named, matrix=matrix)


def make_column(values: Any, name: str, row_count: int | None = None) -> ArrayColumn:
    """Wrap the per-sample argument `name`, such as y, and check that it has `row_count` values."""
    from sklearn.utils.validation import column_or_1d

    values = _collect_lazy_frame(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = pd.Series(values)  # keeps categorical and nullable dtypes
    else:
        try:
            values = column_or_1d(_convert_to_array(values), input_name=name)
        except ValueError as error:
            raise InputError(str(error)) from error
    if row_count is not None and len(values) != row_count:
        raise InputError(f"X and {name} have inconsistent numbers of samples: {row_count:,} and {len(values):,}.")
    return ArrayColumn(values)


def _make_frame_table(frame: pd.DataFrame) -> Table:
    labels = frame.columns.tolist()
    is_named = labels != list(range(len(labels)))
    names = deduplicate_names([str(label) for label in labels]) if is_named else generate_names(labels)
    if frame.size > MAX_DENSIFIED_CELLS and is_sparse_frame(frame):
        return make_sparse_table(to_csc(frame.sparse.to_coo(), "X"), names, named=is_named)
    dtypes = frame.dtypes.tolist()
    # `iloc` is slow per column, so a wide frame's columns of the dominant numeric dtype are extracted as one block.
    block_dtype = dtypes[len(dtypes) // 2] if len(dtypes) > MIN_COLUMNS_FOR_BLOCK else None
    is_numeric = isinstance(block_dtype, np.dtype) and block_dtype.kind in "biuf"
    indices = [index for index, dtype in enumerate(dtypes) if is_numeric and dtype == block_dtype]
    block = dict(zip(indices, frame.iloc[:, indices].to_numpy().T, strict=True)) if indices else {}

    def get_column(index: int) -> ArrayColumn:
        return ArrayColumn(block[index] if index in block else frame.iloc[:, index])

    return Table(names, len(frame), get_column, named=is_named)


def _collect_lazy_frame(values: Any) -> Any:
    """Execute a Polars LazyFrame; return any other `values` unchanged."""
    is_lazy_frame = hasattr(type(values), "collect") and hasattr(type(values), "collect_schema")
    return values.collect() if is_lazy_frame else values


def _convert_to_array(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    # Without dtype=object, NumPy converts the numbers in a mixed list to strings.
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def _convert_scalar(value: object) -> object:
    value = value.item() if isinstance(value, np.generic) else value
    return value.decode(errors="replace") if isinstance(value, bytes) else value
