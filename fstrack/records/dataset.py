"""A validated dataset, and the schema that encodes inference data in the same way."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from fstrack.records.notice import Notice
from fstrack.utils.sparse import get_dense_column

Task = Literal["classification", "regression"]
Label = bool | int | float | str

MAX_DENSE_FINGERPRINT_CELLS = 250_000_000  # stored studies fingerprint a sparse input up to this size as dense
MIN_TALL_ROWS = 10_000


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading a table. An option that is None is detected."""

    sep: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    na: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy" or "mdy"
    case_sensitive: bool = False  # True keeps categories that differ only by case apart


@dataclass(frozen=True)
class ColumnRoles:
    """The roles that the user assigned to columns, each identified by name or 0-based index."""

    target: str | None = None
    task: Task | None = None
    positive: Label | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    groups: str | None = None  # a column, "none" or "duplicates"; None decides from the table
    weights: str | None = None  # a column of row weights
    time_column: str | None = None  # a column that orders the rows, or "none"; None decides from the table
    retain: tuple[str, ...] = ()  # exact names that are never excluded automatically: a resumed study's features
    detect_entities: bool = True  # False for a resumed study whose stored folds are not grouped by an entity


@dataclass(frozen=True)
class Column:
    """One feature. Text is encoded as an index in `categories`, a date as days since 1970, a missing value as NaN."""

    name: str
    kind: Literal["number", "text", "date"] = "number"
    categories: tuple[str, ...] = ()  # in order of first appearance, so that renaming them changes nothing
    decimal: str = "."  # the decimal mark for an ambiguous number, such as 1,234
    unit: str = ""  # the prefix or suffix of each number, such as "$" or "kg"
    date_order: str = ""  # "dmy" or "mdy", if the source's dates began with the day or the month
    case_sensitive: bool = True  # False where categories that differ only by case were merged
    # Statistics of the training data, set by `describe_columns`. A format 1 model has none.
    row_count: int = 0
    missing_rate: float | None = None
    singleton_rate: float = 0.0  # the fraction of values whose category occurs once
    minimum: float | None = None  # None unless the column is numeric and not constant
    maximum: float | None = None
    min_magnitude: float = 0.0  # the 0%, 5% and 50% quantiles of the nonzero absolute values
    low_magnitude: float = 0.0
    median_magnitude: float = 0.0
    is_trending: bool = False  # correlated with the row index


@dataclass(frozen=True)
class Schema:
    """The metadata of a dataset, stored as JSON with studies and models."""

    columns: tuple[Column, ...]
    target: str
    task: Task
    classes: tuple[Label, ...] = ()  # the user's labels, sorted
    positive: int | None = None  # index in `classes`, for two classes only
    named: bool = True  # False if the names are generated; inference data is then matched by position
    source_columns: tuple[str, ...] = ()  # every column of the source, in order
    na: tuple[str, ...] = ()
    target_decimal: str = "."  # as `Column.decimal`
    target_unit: str = ""  # as `Column.unit`
    identifiers: tuple[str, ...] = ()  # columns that name a row or an entity and are not features
    weight_column: str | None = None
    group_column: str | None = None

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def labels(self) -> np.ndarray:
        """The classes as an array, to be indexed with class indices."""
        labels = np.array(self.classes)
        return labels.astype(object) if labels.dtype.kind == "U" else labels


@dataclass(frozen=True, eq=False)
class SourceData:
    """The arguments of `fit` as the user passed them, for a custom splitter or scorer. `source_rows` indexes them."""

    X: Any
    y: Any
    groups: Any = None


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Any  # float64, rows × features: a column-major ndarray, or a CSC array if `is_sparse`
    y: np.ndarray  # int64 indices in `schema.classes`, or float64 values
    schema: Schema
    source_rows: np.ndarray  # each row's 0-based index among the source's data rows
    groups: np.ndarray | None = None  # int64; rows that share a value stay in one fold
    required_features: tuple[int, ...] = ()  # features that every trial uses
    notices: tuple[Notice, ...] = ()
    group_column: str | None = None  # the column behind `groups`, specified or detected
    has_detected_groups: bool = False  # `groups` come from entity or duplicate detection, not from the user
    # Columns that could order the rows, dropped ones included, as float64 with NaN for a missing value.
    time_candidates: dict[str, np.ndarray] = field(default_factory=dict)
    time_column: str | None = None
    times: np.ndarray | None = None  # float64 without NaN; set where validation runs forward in time
    sample_weight: np.ndarray | None = None  # positive
    source: SourceData | None = None

    @property
    def is_sparse(self) -> bool:
        """Whether `X` is a sparse matrix, of which only some columns may be densified at once."""
        return not isinstance(self.X, np.ndarray)

    def get_columns(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return a dense, column-major copy of `X[rows][:, features]`."""
        if self.is_sparse:
            return self.X[:, features][rows].toarray(order="F")
        if np.array_equal(features, np.arange(self.X.shape[1])):
            return self.X.T.take(rows, axis=1).T
        if len(self.X) < MIN_TALL_ROWS:
            return self.X.T.take(features, axis=0).take(rows, axis=1).T
        block = np.empty((len(rows), len(features)), order="F")
        for index, feature in enumerate(features):  # copies no row outside `rows`
            block[:, index] = self.X[:, feature].take(rows)
        return block

    def get_fingerprint_parts(self) -> list[Any]:
        """Return the parts that identify `X`, each of which is an array or an iterator of arrays."""
        if not self.is_sparse:
            return [self.X.T]
        row_count, feature_count = self.X.shape
        if row_count * feature_count <= MAX_DENSE_FINGERPRINT_CELLS:
            return [(get_dense_column(self.X, feature) for feature in range(feature_count))]
        X = self.X.sorted_indices()
        X.eliminate_zeros()
        return [np.array(X.shape, np.int64), X.indptr.astype(np.int64), X.indices.astype(np.int64), X.data]

    def select_rows(self, rows: np.ndarray) -> Dataset:
        return replace(
            self,
            X=self.X[rows] if self.is_sparse else self.X.T.take(np.arange(len(self.y))[rows], axis=1).T,
            y=self.y[rows],
            source_rows=self.source_rows[rows],
            groups=None if self.groups is None else self.groups[rows],
            time_candidates={name: values[rows] for name, values in self.time_candidates.items()},
            times=None if self.times is None else self.times[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
        )
