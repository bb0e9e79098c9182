"""Build a checked `Dataset` from a file or from memory, by the same steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from fstrack.data import features
from fstrack.data.arrays import make_column, make_table, to_matrix
from fstrack.data.checks.entities import find_entity_columns
from fstrack.data.checks.names import has_identifier_name
from fstrack.data.checks.times import parse_time_column, parse_times
from fstrack.data.columns import FactorizedColumn
from fstrack.data.groups import detect_groups, encode_groups
from fstrack.data.limits import check_shape
from fstrack.data.normalization import format_quoted
from fstrack.data.readers import read_table
from fstrack.data.roles import resolve_roles
from fstrack.data.row_index import check_index_order, get_index_levels
from fstrack.data.sparse import get_inspected_columns, is_sparse_frame
from fstrack.data.table import RawColumn, Table, deduplicate_names
from fstrack.data.target import Target, read_target
from fstrack.data.weights import exclude_zero_weights, read_weights, scale_weights
from fstrack.exceptions import InputError
from fstrack.records.dataset import Column, ColumnRoles, Dataset, ReadOptions
from fstrack.records.notice import Notice, Notify
from fstrack.utils.formatting import format_count


@dataclass(frozen=True)
class _ExternalColumns:
    """The columns that come with a table in memory but are not part of it."""

    target: tuple[str, RawColumn] | None = None
    groups: RawColumn | None = None
    index_levels: dict[str, RawColumn] = field(default_factory=dict)
    weights: RawColumn | None = None


def load_dataset(source: str | Path, options: ReadOptions, roles: ColumnRoles) -> Dataset:
    """Read and check a table.

    Parameters
    ----------
    source : str or Path
        A file, or one of scikit-learn's tables such as "sklearn:iris".
    options : ReadOptions
        How to read the file.
    roles : ColumnRoles
        The roles that the user assigned to columns.

    Returns
    -------
    Dataset
    """
    import pyarrow as pa

    table = read_table(source, options, expected=[roles.target] if roles.target else [])
    options = replace(options, decimal=options.decimal or table.decimal)
    dataset = _build_dataset(table, options, roles, _ExternalColumns())
    del table
    pa.default_memory_pool().release_unused()  # Arrow would keep more than the size of `dataset.X` for reuse
    return dataset


def make_dataset(
    X: Any,
    y: Any,
    roles: ColumnRoles,
    groups: Any = None,
    na: Sequence[str] = (),
    *,
    every_column: bool = False,
    case_sensitive: bool = False,
    sample_weight: Any = None,
) -> Dataset:
    """Check a table in memory.

    Parameters
    ----------
    X : DataFrame, array-like or sparse matrix
        The table.
    y : array-like or None
        The target. If None, `roles.target` names a column of `X`.
    roles : ColumnRoles
        The roles that the user assigned to columns.
    groups : array-like, optional
        The group of each row.
    na : sequence of str, default=()
        Additional markers of a missing value.
    every_column : bool, default=False
        Whether to keep identifiers, entities and weights as features.
    case_sensitive : bool, default=False
        Whether categories that differ only by case stay apart.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    Dataset
    """
    if y is None and roles.target is None:
        raise InputError("A study requires y to be passed, but the target y is None.")
    if sample_weight is not None and roles.weights is not None:
        raise InputError(f"sample_weight and weights={roles.weights!r} both set the row weights; pass one of them.")
    check_index_order(X=X, y=y, groups=groups, sample_weight=sample_weight)
    X = to_matrix(X)
    if not (is_sparse_frame(X) if isinstance(X, pd.DataFrame) else issparse(X)):
        check_shape(X.shape[0], X.shape[1], "X")
    table = make_table(X)
    if not table.names:
        raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    group_cells = None if groups is None else make_column(groups, "groups", table.row_count)
    target = None
    if y is not None:
        name = roles.target or getattr(y, "name", None)
        name = deduplicate_names([*table.names, name if name and isinstance(name, str) else "target"])[-1]
        target = name, make_column(y, "y", table.row_count)
    if every_column:
        roles = replace(roles, retain=tuple(table.names))
    options = ReadOptions(na=tuple(map(str, na)), case_sensitive=case_sensitive)
    weight_cells = None if sample_weight is None else make_column(sample_weight, "sample_weight", table.row_count)
    external = _ExternalColumns(target, group_cells, get_index_levels(X, table.names), weight_cells)
    return _build_dataset(table, options, roles, external)


def _build_dataset(table: Table, options: ReadOptions, roles: ColumnRoles, external: _ExternalColumns) -> Dataset:
    if not table.row_count:
        raise InputError("The table has no data rows.")
    notices: list[Any] = list(table.notices)
    notify = notices.append
    indices = resolve_roles(table, roles, notify, has_target=external.target is None)
    target_cells = external.target or _get_named_column(table, indices.target)
    target = read_target(*target_cells, table.is_typed, options, roles, notify)
    weight_name = None if indices.weight is None else table.names[indices.weight]
    rows, row_weights = _select_rows(table, target, indices.weight, external.weights, options, notify)
    kept_names = {table.names[index] for index in indices.kept}
    exempt_names = kept_names.union(roles.retain)

    X, columns = features.read_features(table, indices.features, options, notify)
    classes = target.values if target.schema.classes else np.zeros(table.row_count)
    identifiers = features.find_identifier_features(X, columns, classes, table.named, exempt_names, notify)
    selected = [index for index in range(len(columns)) if index not in identifiers]
    weights = features.find_weight_features(X, columns, selected, exempt_names, notify) if table.named else set()
    selected = [index for index in selected if index not in weights]
    identifier_names = [columns[index].name for index in sorted(identifiers)]
    if len(rows) < table.row_count:
        X = X[rows] if issparse(X) else X.T.take(rows, axis=1).T
    y = target.values[rows].astype(np.int64 if target.schema.classes else np.float64)

    group_name, group_cells = None, external.groups
    if group_cells is None and indices.group is not None:
        group_name, group_cells = _get_named_column(table, indices.group)
    detects_entities = group_cells is None and roles.groups is None and roles.detect_entities
    # Entities and times may be in any column: the features come first, then the columns that are not features.
    candidates = [(columns[index], values) for index, values in get_inspected_columns(X, selected).items()]
    feature_count = len(candidates)
    candidates += [(columns[index], values) for index, values in get_inspected_columns(X, sorted(identifiers)).items()]
    if detects_entities or roles.time_column != "none":
        named_cells = [*(_get_named_column(table, index) for index in indices.dropped), *external.index_levels.items()]
        candidates += features.read_auxiliary_columns(named_cells, rows, options)
    time_candidates = _find_time_candidates(candidates)
    time_name = times = None
    if roles.time_column not in (None, "none"):
        column, values = _read_time_column(table, str(roles.time_column), indices.target, external, options)
        time_name, times = column.name, parse_time_column(column, values[rows], notify)

    entity_groups = None
    if detects_entities and (
        entities := find_entity_columns(candidates, feature_count, y, {*time_candidates, time_name})
    ):
        group_name = candidates[entities[0]][0].name
        entity_groups = encode_groups(pd.factorize(candidates[entities[0]][1])[0], notify)
        entity_names = [candidates[index][0].name for index in entities]
        selected = _exclude_entities(entity_names, entity_groups, columns, selected, exempt_names, notify)
    if len(selected) < len(columns):
        X, columns = X.T[selected].T, [columns[index] for index in selected]

    if group_cells is None:
        groups = detect_groups(X, y, roles.groups, entity_groups, notify)
        if entity_groups is None and table.named:
            features.report_identifier_names(columns, exempt_names, notify)
    else:
        groups = encode_groups(FactorizedColumn.from_column(group_cells, options.na).codes[rows], notify)
    schema = replace(
        target.schema,
        columns=tuple(columns),
        named=table.named,
        source_columns=tuple(table.names),
        na=options.na,
        identifiers=_list_identifiers(table, indices.dropped, [*identifier_names, group_name], columns),
        weight_column=weight_name,
        group_column=group_name,
    )
    features.report_leakage(X, y, schema, notify)
    return Dataset(
        X,
        y,
        schema,
        rows,
        groups,
        required_features=tuple(index for index, column in enumerate(columns) if column.name in kept_names),
        notices=tuple(notices),
        group_column=group_name,
        has_detected_groups=groups is not None and group_cells is None and roles.groups is None,
        time_candidates={} if roles.time_column == "none" else time_candidates,
        time_column=time_name,
        times=times,
        sample_weight=row_weights,
    )


def _get_named_column(table: Table, index: int | None) -> tuple[str, RawColumn]:
    assert index is not None
    return table.names[index], table.get_column(index)


def _select_rows(
    table: Table,
    target: Target,
    weight_index: int | None,
    weight_cells: RawColumn | None,
    options: ReadOptions,
    notify: Notify,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the rows that have a target and, if there are weights, a positive weight; and those weights."""
    is_labeled = ~np.isnan(target.values)
    if missing_count := int(np.sum(~is_labeled)):
        message = f"Left out {format_count(missing_count, 'row')} with no value for {target.schema.target!r}."
        notify(Notice("missing_target", message))
    rows, name = np.flatnonzero(is_labeled), "sample_weight"
    if weight_index is not None:
        name, weight_cells = _get_named_column(table, weight_index)
    if weight_cells is None:
        return rows, None
    weights = read_weights(name, weight_cells, options, is_labeled)
    rows = rows[exclude_zero_weights(target.values[rows], weights[rows], target.schema, notify)]
    return rows, scale_weights(weights[rows])


def _list_identifiers(
    table: Table, dropped: list[int], detected_names: list[str | None], columns: Sequence[Column]
) -> tuple[str, ...]:
    """Return, in table order, the columns that name a row or an entity and that are not among the features."""
    names = {*detected_names, *(table.names[index] for index in dropped if has_identifier_name(table.names[index]))}
    names -= {column.name for column in columns}
    return tuple(name for name in table.names if name in names)


def _find_time_candidates(candidates: Sequence[tuple[Column, np.ndarray]]) -> dict[str, np.ndarray]:
    return {column.name: times for column, values in candidates if (times := parse_times(column, values)) is not None}


def _read_time_column(
    table: Table, name: str, target_index: int | None, external: _ExternalColumns, options: ReadOptions
) -> tuple[Column, np.ndarray]:
    if name in external.index_levels:
        return features.read_auxiliary_column(name, external.index_levels[name], options)
    [index] = table.find_columns([name])
    if index == target_index:
        raise InputError(f"Column {table.names[index]!r} cannot be both the target and the time column.")
    return features.read_auxiliary_column(*_get_named_column(table, index), options)


def _exclude_entities(
    names: list[str],
    groups: np.ndarray,
    columns: Sequence[Column],
    selected: list[int],
    exempt_names: set[str],
    notify: Notify,
) -> list[int]:
    """Return `selected` without the entity columns `names`, unless they are exempt or the only features."""
    excluded = [index for index in selected if columns[index].name in names and columns[index].name not in exempt_names]
    if len(excluded) == len(selected):
        excluded = []
    message = (
        f"Column {names[0]!r} identifies {groups.max() + 1:,} entities in {len(groups):,} rows. The rows of an entity "
        "stay in one fold, so the score is for new entities."
    )
    if excluded:
        message += f" Left out of the features: {format_quoted(columns[index].name for index in excluded)}."
    notify(Notice("entity_groups", message, "groups=none", is_warning=True))
    return [index for index in selected if index not in excluded]
