"""Assign the rows to groups. The rows of one group stay in one fold."""

from typing import Any

import numpy as np
import pandas as pd

from fstrack.data.checks.duplicates import group_duplicates, group_systematic_duplicates
from fstrack.exceptions import InputError
from fstrack.records.notice import Notice, Notify
from fstrack.utils.formatting import format_count

GROUP_KEYWORDS = ("none", "duplicates")
MAX_MERGED_GROUP_FRACTION = 0.3


def encode_groups(codes: np.ndarray, notify: Notify) -> np.ndarray:
    """Number the groups from 0 in order of appearance. Each row with a negative code is a separate group."""
    if missing_count := int(np.count_nonzero(codes < 0)):
        rows = format_count(missing_count, "row")
        notify(Notice("missing_groups", f"The group is missing in {rows}; each such row is a separate group."))
    groups = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
    if not groups.any():
        raise InputError("All rows are in one group, so no group can be held out.", "groups")
    return groups


def detect_groups(
    X: Any, y: np.ndarray, keyword: str | None, entity_groups: np.ndarray | None, notify: Notify
) -> np.ndarray | None:
    """Return `entity_groups` combined with the groups of duplicate rows, as far as `keyword` allows."""
    if keyword == "none":
        return None
    groups = group_duplicates(X, y) if keyword == "duplicates" else group_systematic_duplicates(X, y)
    if groups is None or groups.max() + 1 == len(groups):
        return entity_groups
    duplicates = format_count(len(groups) - groups.max() - 1, "row")
    if entity_groups is not None:
        groups = _merge_groups(entity_groups, groups)
        # Duplicates that chain many entities together would leave too few groups to split.
        is_chained = np.bincount(groups).max() > MAX_MERGED_GROUP_FRACTION * len(groups)
        if is_chained or groups.max() == entity_groups.max():
            return entity_groups
    message = f"Duplicates of an earlier row ({duplicates}) stay in the same fold as that row."
    notify(Notice("duplicate_groups", message, "groups=none"))
    return groups


def _merge_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the finest grouping that splits no group of `first` and no group of `second`."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and rarely needed

    offset = first.max() + 1
    edges = coo_array((np.ones(len(first)), (first, second + offset)), shape=(offset + second.max() + 1,) * 2)
    return pd.factorize(csgraph.connected_components(edges, directed=False)[1][first])[0]
