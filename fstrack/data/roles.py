"""Resolve the column names in `ColumnRoles` to the columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

from fstrack.data.groups import GROUP_KEYWORDS
from fstrack.data.normalization import fold_case, format_quoted
from fstrack.data.table import Table
from fstrack.exceptions import InputError
from fstrack.records.dataset import ColumnRoles
from fstrack.records.notice import Notice, Notify

_COMPATIBLE_ROLES = {("the group", "dropped"), ("the weights", "dropped")}


@dataclass(frozen=True)
class RoleIndices:
    """The index of each column of a table under its role."""

    target: int | None  # None if the target is not in the table
    group: int | None
    weight: int | None
    dropped: list[int]
    kept: list[int]
    features: list[int]  # includes `kept`, and the columns that a check may still exclude


def resolve_roles(table: Table, roles: ColumnRoles, notify: Notify, *, has_target: bool) -> RoleIndices:
    """Look up the columns of `roles` in `table`. `has_target` says whether the target is one of its columns."""
    assigned_roles: dict[int, str] = {}

    def assign_role(indices: list[int], role: str) -> list[int]:
        for index in indices:
            previous_role = assigned_roles.setdefault(index, role)
            if previous_role != role and (previous_role, role) not in _COMPATIBLE_ROLES:
                raise InputError(f"Column {table.names[index]!r} cannot be both {previous_role} and {role}.")
        return indices

    target = group = weight = None
    if has_target:
        [target] = assign_role([_find_target(table, roles, notify)], "the target")
    if roles.groups is not None and roles.groups not in GROUP_KEYWORDS:
        [group] = assign_role(table.find_columns([roles.groups]), "the group")
    if roles.weights is not None:
        [weight] = assign_role(table.find_columns([roles.weights]), "the weights")
    dropped = assign_role(table.find_columns(split_names(roles.drop, table.names)), "dropped")
    features = [index for index in range(len(table.names)) if index not in assigned_roles]
    kept = assign_role(table.find_columns(split_names(roles.keep, table.names)), "kept")
    if not features:
        message = f"The table has no column to use as a feature; its columns are {format_quoted(table.names)}."
        raise InputError(message, "sep" if len(table.names) == 1 else None)
    return RoleIndices(target, group, weight, sorted(set(dropped)), kept, features)


def _find_target(table: Table, roles: ColumnRoles, notify: Notify) -> int:
    if roles.target is not None:
        return table.find_columns([roles.target])[0]
    if table.target is not None:
        return table.target
    notify(Notice("default_target", f"The target is the last column, {table.names[-1]!r}.", "target"))
    return len(table.names) - 1


def split_names(values: Sequence[object], column_names: Sequence[str]) -> list[str]:
    """Split each of `values` at the commas that are not part of one of `column_names`."""
    comma_names = {fold_case(name) for name in column_names if "," in name} if values else set()
    max_part_count = 1 + max((name.count(",") for name in comma_names), default=0)
    names = []
    for value in map(str, values):
        parts, start = value.split(","), 0
        while start < len(parts):
            stops = range(min(len(parts), start + max_part_count), start + 1, -1)
            stop = next((stop for stop in stops if fold_case(",".join(parts[start:stop])) in comma_names), start + 1)
            name = ",".join(parts[start:stop])
            if name.strip():
                names.append(value if name == value else name.strip())
            start = stop
    return names
