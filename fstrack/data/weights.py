"""Read and validate row weights, and exclude the selectors and models that do not accept them."""

import numpy as np

from fstrack.data.features import read_auxiliary_column
from fstrack.data.table import RawColumn
from fstrack.exceptions import InputError
from fstrack.records.dataset import ReadOptions, Schema
from fstrack.records.notice import Notice, Notify
from fstrack.utils.formatting import format_count, format_list

# Larger integer weights, such as survey weights, would shift the useful range of every penalty.
MAX_MEAN_COUNT = 10


def read_weights(name: str, cells: RawColumn, options: ReadOptions, is_labeled: np.ndarray) -> np.ndarray:
    """Return the weight of each row, which must be a non-negative number where `is_labeled`."""
    column, weights = read_auxiliary_column(name, cells, options)
    if column.kind != "number" and not np.isnan(weights).all():
        raise InputError(f"The weights in {name!r} must be numbers, but they are read as {column.kind}.")
    for is_invalid, problem in ((~np.isfinite(weights), "missing or infinite"), (weights < 0, "negative")):
        if len(rows := np.flatnonzero(is_invalid & is_labeled)):
            count = format_count(len(rows), "row")
            raise InputError(f"The weights in {name!r} are {problem} in {count}, first in data row {rows[0] + 1:,}.")
    if not weights[is_labeled].any():
        raise InputError(f"The weights in {name!r} are all zero; at least one must be above zero.")
    return weights


def exclude_zero_weights(y: np.ndarray, weights: np.ndarray, schema: Schema, notify: Notify) -> np.ndarray:
    """Return the mask of the positive `weights`. Raise if a class of `schema` has no such row."""
    is_positive = weights > 0
    if zero_count := int(np.sum(weights == 0)):
        notify(Notice("zero_weights", f"Left out {format_count(zero_count, 'row')} with a weight of 0."))
    for index in np.setdiff1d(np.arange(len(schema.classes)), y[is_positive]).tolist():
        raise InputError(f"All rows of class {schema.classes[index]!r} have a weight of zero; remove them.")
    return is_positive


def scale_weights(weights: np.ndarray) -> np.ndarray | None:
    """Return counts unchanged, other `weights` scaled to a mean of 1, and None if all are then 1."""
    if not (np.array_equal(weights, weights.round()) and weights.mean() <= MAX_MEAN_COUNT):
        weights = weights / weights.max()
        weights /= weights.mean()
    return None if (weights == 1).all() else weights


def exclude_unweighted[Component](
    components: dict[str, Component], names: list[str], kind: str, notify: Notify
) -> dict[str, Component]:
    """Return `components`, the selectors or the models, without `names`, which cannot take row weights."""
    if names and len(names) == len(components):
        raise InputError(f"No {kind} is left, because these take no row weights: {format_list(names)}.", f"{kind}s")
    if names:
        message = f"{kind.capitalize()}s left out because they take no row weights: {format_list(names)}."
        notify(Notice(f"unweighted_{kind}s", message))
    return {name: component for name, component in components.items() if name not in names}
