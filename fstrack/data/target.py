"""Read the target column: its task, its classes and its encoded values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fstrack.data.arrays import ArrayColumn, make_column
from fstrack.data.categories import report_similar_categories
from fstrack.data.columns import ZERO_PADDED, FactorizedColumn, encode_column, mask_missing, read_column
from fstrack.data.limits import check_limit
from fstrack.data.normalization import find_indices, normalize_text
from fstrack.data.numbers import BOOLEANS
from fstrack.data.table import RawColumn
from fstrack.data.task import MAX_SMALL_CLASS_COUNT, infer_task
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.records.dataset import Column, ColumnRoles, Label, ReadOptions, Schema
from fstrack.records.notice import Notice, Notify
from fstrack.utils.formatting import format_count, format_list

MIN_OUTLIER_FACTOR = 20  # the deviation from the median, relative to the largest among the other values
MAX_OUTLIER_RATE = 0.01
MIN_ROWS_FOR_OUTLIERS = 10
_REGIONS = frozenset(["EU", "EMEA", "APAC", "APJ", "LATAM", "MEA", "MENA", "ANZ", "SA", "ASIA", "EUROPE", "AFRICA"])
_BINARY_WORDS = frozenset(["NO", "OK", "NG"])


@dataclass(frozen=True)
class Target:
    """A target column after reading.

    Attributes
    ----------
    schema : Schema
        The task, the classes and the number format. It has no feature columns yet.
    values : ndarray of float64
        The class index or the regression value of each source row, or NaN if it is missing.
    """

    schema: Schema
    values: np.ndarray


def read_target(
    name: str, cells: RawColumn, is_typed: bool, options: ReadOptions, roles: ColumnRoles, notify: Notify
) -> Target:
    """Read `cells` as the target. Unless `is_typed`, labels such as "1" and "true" are converted from text."""
    if roles.task not in (None, "classification", "regression"):
        raise make_unknown_name_error("task", roles.task, ["classification", "regression"])
    format_notices: list[Notice] = []
    try:
        column, values = read_column(name, cells, replace(options, case_sensitive=True), format_notices.append)
    except InputError:
        if roles.task != "classification":
            raise
        # A word among numbers is one more class.
        column, values = Column(name, "text"), FactorizedColumn.from_column(cells, options.na).codes
    values = values.astype(np.float64)
    mask_missing(values, options.na, column.kind == "number")
    if np.isnan(values).all():
        raise InputError(f"Target {name!r} has no values: each is missing, NaN or infinity.")

    is_numeric = column.kind == "number" and roles.positive is None
    task = roles.task or (infer_task(name, values) if is_numeric else "classification")
    notices: list[Notice] = []
    if task == "classification":
        factorized = _factorize_labels(column, cells, options.na, roles.positive, notices.append)
        target = _read_classes(column, values, factorized, is_typed, notices.append)
        target = _assign_positive_class(target, roles.positive, notices.append)
    else:
        target = _read_regression_values(column, values, cells, options.na, roles.positive)
        notices = [*format_notices, *_find_outliers(name, target.values)]
    if roles.task is None:
        content = f"{len(target.schema.classes):,} classes" if target.schema.classes else "a range of numbers"
        notify(Notice("task_inferred", f"The task is {task}, because {name!r} holds {content}.", option="task"))
    for notice in notices:
        notify(notice)
    return target


def encode_target(values: Any, schema: Schema) -> np.ndarray:
    """Encode target values as in training.

    Parameters
    ----------
    values : array-like of shape (n_samples,)
        Class labels or regression values.
    schema : Schema
        The schema of the training data.

    Returns
    -------
    ndarray of float64
        Class indices or regression values. A missing value is NaN, and an unseen label is the number of classes.
    """
    column = get_target_column(schema)
    encoded = encode_column(column, make_column(values, "y"), schema.na).astype(np.float64)
    mask_missing(encoded, schema.na, column.kind == "number")
    return encoded


def find_class_index(label: Any, schema: Schema, description: str = "class") -> int:
    """Return the index of the class that the user names by `label`. An error calls it `description`."""
    names = [str(name) for name in schema.classes]
    [index] = find_indices([str(label)], names)
    if index is None:
        raise make_unknown_name_error(description, label, names)
    return index


def get_target_column(schema: Schema) -> Column:
    if schema.classes:
        return Column(schema.target, "text", tuple(map(normalize_text, schema.classes)))
    return Column(schema.target, decimal=schema.target_decimal, unit=schema.target_unit)


def _read_regression_values(
    column: Column, values: np.ndarray, cells: RawColumn, na: Sequence[str], positive: Label | None
) -> Target:
    if positive is not None:
        raise InputError(f"Positive class {positive!r} was specified, but the task is regression.", option="positive")
    if column.kind != "number":  # a categorical column may hold numbers; any other value raises
        column = Column(column.name)
        values = encode_column(column, cells, na).astype(np.float64)
        mask_missing(values, na)
    present = values[~np.isnan(values)]
    if not len(present) or present.min() == present.max():
        raise InputError(f"Target {column.name!r} is constant in its {format_count(len(present), 'sample')}.")
    return Target(Schema((), column.name, "regression", target_decimal=column.decimal, target_unit=column.unit), values)


def _find_outliers(name: str, values: np.ndarray) -> list[Notice]:
    """Return a warning if a few `values` are far beyond all the others, as a sentinel or a typo is."""
    rows = np.flatnonzero(~np.isnan(values))
    if len(rows) < MIN_ROWS_FOR_OUTLIERS:
        return []
    deviations = np.abs(values[rows] - np.median(values[rows]))
    candidate_count = max(2, int(MAX_OUTLIER_RATE * len(rows))) + 1
    largest = np.sort(np.partition(deviations, -candidate_count)[-candidate_count:])
    jumps = np.flatnonzero((largest[1:] / MIN_OUTLIER_FACTOR > largest[:-1]) & (largest[:-1] > 0))
    if not len(jumps):
        return []
    is_outlier = deviations > largest[jumps[0]]
    outliers = format_list((f"{values[row]:g} in data row {row + 1:,}" for row in rows[is_outlier]), 5)
    inliers = values[rows[~is_outlier]]
    message = (
        f"Target {name!r} has {outliers}, while the other values range from {inliers.min():g} to {inliers.max():g}. "
        "An outlier dominates the scores; correct it, or declare it as a missing-value marker."
    )
    return [Notice("target_outlier", message, option="na", is_warning=True)]


def _factorize_labels(
    column: Column, cells: RawColumn, na: Sequence[str], positive: Label | None, notify: Notify
) -> FactorizedColumn:
    """Factorize `cells`, deciding whether the text NA is a class (North America, Namibia) or a missing label."""
    factorized = FactorizedColumn.from_column(cells, na, ["NA"] if column.kind == "text" else [])
    if "NA" not in factorized.texts:
        return factorized
    rows = format_count(int(factorized.counts[factorized.texts.index("NA")]), "row")
    is_region = any(text.upper() in _REGIONS for text in factorized.texts)
    is_code = all(len(text) == 2 and text.isupper() and text not in _BINARY_WORDS for text in factorized.texts)
    if cells.is_category or positive == "NA" or is_region or is_code:
        message = f"In target {column.name!r}, 'NA' ({rows}) is a class, not a missing value."
        notify(Notice("na_is_class", message, option="na=NA"))
        return factorized
    notify(Notice("na_is_missing", f"In target {column.name!r}, 'NA' ({rows}) is a missing value, not a class."))
    return FactorizedColumn.from_column(cells, na)


def _read_classes(
    column: Column, values: np.ndarray, factorized: FactorizedColumn, is_typed: bool, notify: Notify
) -> Target:
    name = column.name
    labels = _get_labels(column, values, factorized, is_typed)
    classes = sorted(
        {label for label in labels if label is not None}, key=lambda label: (isinstance(label, str), label)
    )
    check_limit("classes", len(classes), f"Target {name!r}")
    if len(classes) < 2:
        raise InputError(f"Target {name!r} has only one class, {classes[0]!r}; at least two are required.")
    indices = {label: index for index, label in enumerate(classes)}
    y = factorized.map_rows([np.nan if label is None else indices[label] for label in labels])
    if MAX_SMALL_CLASS_COUNT < len(classes) == np.count_nonzero(~np.isnan(y)):
        kind = "continuous" if column.kind == "number" else "free text"
        raise InputError(f"Unknown label type, {kind}: target {name!r} has a different value in every row.")
    report_similar_categories(name, list(map(str, classes)), notify)
    return Target(Schema((), name, "classification", tuple(classes)), y)


def _get_labels(column: Column, values: np.ndarray, factorized: FactorizedColumn, is_typed: bool) -> list[Label | None]:
    """Return the label of each distinct value, or None if it is missing."""
    is_missing = np.zeros(len(factorized.texts), dtype=bool)
    if column.kind == "number":
        # Only masked numbers: a dash is a missing value among measurements, but a class among labels.
        is_missing[factorized.codes[np.isnan(values) & (factorized.codes >= 0)]] = True
        is_missing &= ~np.isnan(factorized.parse_values(column))
    if is_typed:
        labels = [value if isinstance(value, Label) else str(value) for value in factorized.values]
    else:
        labels = _parse_labels(column, factorized)
    return [None if missing else label for label, missing in zip(labels, is_missing, strict=True)]


def _parse_labels(column: Column, factorized: FactorizedColumn) -> list[Label]:
    """Convert the texts to booleans or numbers if all convert and no spelling, such as 01, is lost."""
    texts = factorized.texts
    if all(text.lower() in BOOLEANS for text in texts):
        return [BOOLEANS[text.lower()] for text in texts]
    numbers = factorized.parse_values(Column(column.name, decimal=column.decimal))
    if np.isnan(numbers).any() or any(map(ZERO_PADDED.fullmatch, texts)):
        return list(texts)
    numbers[np.isinf(numbers)] = 0  # these rows are excluded
    return numbers.tolist() if (numbers % 1).any() else [int(number) for number in numbers]


def _assign_positive_class(target: Target, label: Label | None, notify: Notify) -> Target:
    schema, classes = target.schema, target.schema.classes
    if len(classes) > 2:
        if label is not None:
            raise InputError(
                f"A positive class is for two classes, but {schema.target!r} has {len(classes):,}.", option="positive"
            )
        return target
    if label is None:
        first_count, second_count = (np.count_nonzero(target.values == index) for index in (0, 1))
        positive = int(second_count <= first_count)
        reason = "the last of two equally frequent classes" if first_count == second_count else "the minority class"
        notify(Notice("positive_class", f"The positive class is {classes[positive]!r}, {reason}.", option="positive"))
    else:
        index = encode_column(get_target_column(schema), ArrayColumn(np.array([label], dtype=object)), ())[0]
        if index not in (0, 1):
            raise make_unknown_name_error("class", label, map(str, classes))
        positive = int(index)
    return replace(target, schema=replace(schema, positive=positive))
