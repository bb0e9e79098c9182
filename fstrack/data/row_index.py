"""The row index of pandas input, which may hold dates or entities and has to agree between X and y."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from fstrack.data.arrays import make_column
from fstrack.data.table import RawColumn, deduplicate_names
from fstrack.exceptions import InputError


def check_index_order(**inputs: Any) -> None:
    """Raise if two pandas `inputs` have the same index in different orders, because rows are paired by position."""
    indexes = {name: value.index for name, value in inputs.items() if isinstance(value, pd.DataFrame | pd.Series)}
    for (name, index), (other_name, other_index) in combinations(indexes.items(), 2):
        if len(index) != len(other_index) or index.nlevels != other_index.nlevels or index.equals(other_index):
            continue
        # `equals` also compares some dtypes, so the order is checked on the labels themselves.
        codes = index.to_flat_index().append(other_index.to_flat_index()).factorize()[0].reshape(2, -1)
        is_same_order = (codes[0] == codes[1]).all()
        codes.sort()
        if not is_same_order and (codes[0] == codes[1]).all():
            raise InputError(
                f"{name} and {other_name} have the same index in different orders, and rows are paired by position. "
                f"Pass {other_name}.loc[{name}.index] to pair them by index, or else {other_name}.to_numpy()."
            )


def get_index_levels(X: Any, column_names: Sequence[str]) -> dict[str, RawColumn]:
    """Return the levels of the index of a DataFrame that are named or hold dates, under names that no column has."""
    if not isinstance(X, pd.DataFrame):
        return {}
    levels = [X.index.get_level_values(level) for level in range(X.index.nlevels)]
    levels = [level.to_timestamp() if isinstance(level, pd.PeriodIndex) else level for level in levels]
    levels = [level for level in levels if level.name is not None or level.inferred_type.startswith("date")]
    if not levels:
        return {}
    names = deduplicate_names(
        [*column_names, *("index" if level.name is None else str(level.name) for level in levels)]
    )
    return {name: make_column(level, name) for name, level in zip(names[len(column_names) :], levels, strict=True)}
