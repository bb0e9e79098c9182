"""Features that come only together, their costs and the budget; and the user's own list of features."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fstrack.config.settings import Settings
from fstrack.data.normalization import find_indices
from fstrack.data.roles import split_names
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.records.dataset import Dataset, Schema
from fstrack.records.notice import Notice, Notify
from fstrack.utils.formatting import format_list

# A unit is taken in the order of its rank times its cost to this power, which the search chooses.
COST_EXPONENTS = (0.0, 0.5, 1.0, 2.0)
COST_OFFSET = 0.1  # of the mean cost, so that a free but useless unit does not always come first
COST_TOLERANCE = 1 + 1e-12  # a sum that equals the budget is within it, despite rounding


@dataclass(frozen=True, eq=False)
class FeatureConstraints:
    """A unit is a group of features, or a feature that is in no group.

    Attributes
    ----------
    units : ndarray of shape (n_features,)
        The unit of each feature.
    sizes, costs, is_required : ndarray of shape (n_units,)
        The feature count and the cost of each unit, and whether every trial uses it.
    max_cost : float
        The budget.
    """

    units: np.ndarray
    sizes: np.ndarray
    costs: np.ndarray
    is_required: np.ndarray
    max_cost: float = math.inf

    @property
    def has_costs(self) -> bool:
        return bool(self.costs.any())

    def compute_cost(self, features: np.ndarray) -> float:
        return float(self.costs[np.unique(self.units[features])].sum())

    def is_satisfied(self, features: np.ndarray) -> bool:
        has_complete_units = self.sizes[np.unique(self.units[features])].sum() == len(features)
        return bool(has_complete_units and self.compute_cost(features) <= self.max_cost * COST_TOLERANCE)

    def get_k_range(self) -> tuple[int, int]:
        """Return the minimum size of a subset, and an upper bound of its maximum size."""
        budget = self.max_cost * COST_TOLERANCE
        smallest = self.sizes[self.is_required].sum() or self.sizes[self.costs <= budget].min()
        return int(smallest), int(np.count_nonzero(np.sort((self.costs / self.sizes)[self.units]).cumsum() <= budget))

    def select_features(self, order: np.ndarray, k: int, cost_exponent: float = 0.0) -> np.ndarray:
        """Take units in the `order` of their best features, and skip each that would exceed `k` or the budget."""
        units, ranks = np.unique(self.units[order], return_index=True)
        priorities = (ranks + 1) * (self.costs[units] + COST_OFFSET * self.costs.mean()) ** cost_exponent
        remaining = units[np.lexsort((priorities, ~self.is_required[units]))]
        is_selected, budget = np.zeros(len(self.sizes), bool), self.max_cost * COST_TOLERANCE
        while len(remaining := remaining[(self.sizes[remaining] <= k) & (self.costs[remaining] <= budget)]):
            fits = (self.sizes[remaining].cumsum() <= k) & (self.costs[remaining].cumsum() <= budget)
            taken, remaining = remaining[fits], remaining[~fits]
            is_selected[taken], k, budget = True, k - self.sizes[taken].sum(), budget - self.costs[taken].sum()
        return order[is_selected[self.units[order]]]


def resolve_constraints(settings: Settings, dataset: Dataset, notify: Notify) -> FeatureConstraints | None:
    """Return the constraints of `settings`, or None if it has none. Raise if no subset can satisfy them."""
    groups, costs, schema = settings.feature_groups or {}, settings.feature_costs or {}, dataset.schema
    for name, value in (("feature_groups", groups), ("feature_costs", costs)):
        if not isinstance(value, Mapping):
            raise InputError(f"{name} must be a dict by name, got {value!r}.")
    if settings.max_cost is not None and not costs:
        raise InputError(f"max_cost={settings.max_cost} needs feature_costs, a table in the config.")
    if not groups and not costs:
        return None
    units = _assign_units(groups, schema)
    unit_costs = _sum_unit_costs(costs, list(map(str, groups)), units, schema)
    used_units, units = np.unique(units, return_inverse=True)
    unit_costs = unit_costs[used_units]
    if costs and len(free := np.flatnonzero(np.isnan(unit_costs[units]))):
        notify(
            Notice(
                "free_features", f"Features without a cost are free: {format_list(schema.features[i] for i in free)}."
            )
        )
    is_required = np.isin(np.arange(len(used_units)), units[list(dataset.required_features)])
    constraints = FeatureConstraints(
        units, np.bincount(units), np.nan_to_num(unit_costs), is_required, settings.max_cost or math.inf
    )
    required_cost = constraints.costs[is_required].sum()
    if (
        lowest := required_cost if is_required.any() else constraints.costs.min()
    ) > constraints.max_cost * COST_TOLERANCE:
        subject = "the features that are always kept" if is_required.any() else "the cheapest feature or group"
        raise InputError(f"max_cost={settings.max_cost:g} is below {lowest:g}, the cost of {subject}.", "max_cost")
    return constraints


def resolve_reference(names: Sequence[str], schema: Schema) -> tuple[int, ...]:
    """Return the indices of the features in the user's list `names`, ascending."""
    names = split_names(names, schema.source_columns)
    indices = _find_features(names, schema, "features")
    if excluded := [name for name, index in zip(names, indices, strict=True) if index is None]:
        raise InputError(f"features has columns that are not features of this study: {format_list(excluded)}.")
    return tuple(sorted({index for index in indices if index is not None}))


def _find_features(names: Iterable[Any], schema: Schema, option: str) -> list[int | None]:
    """Return the index of each column among the features, or None for a column that is not a feature."""
    texts, columns = [str(name) for name in names], schema.source_columns
    feature_indices, indices = {name: index for index, name in enumerate(schema.features)}, []
    for text, index in zip(texts, find_indices(texts, columns), strict=True):
        if index is None and not (text.isdecimal() and int(text) < len(columns)):
            raise make_unknown_name_error(f"column in {option}:", text, columns)
        indices.append(feature_indices.get(columns[int(text) if index is None else index]))
    return indices


def _assign_units(groups: Mapping[Any, Any], schema: Schema) -> np.ndarray:
    """Number the groups first, then the features."""
    units, names = np.arange(len(schema.columns)) + len(groups), list(groups)
    for unit, (name, members) in enumerate(groups.items()):
        if isinstance(members, str | Mapping) or not isinstance(members, Iterable) or not (members := list(members)):
            raise InputError(f"feature_groups[{name!r}] must be a list of columns, got {members!r}.")
        for index in _find_features(members, schema, f"feature group {name!r}"):
            if index is not None and units[index] < unit:
                raise InputError(
                    f"Feature groups {names[units[index]]!r} and {name!r} overlap in {schema.features[index]!r}."
                )
            if index is not None:
                units[index] = unit
    return units


def _sum_unit_costs(costs: Mapping[Any, Any], group_names: list[str], units: np.ndarray, schema: Schema) -> np.ndarray:
    """Return the cost of each unit, or NaN if it has none. A group without a cost has the sum of its features'."""
    for name, cost in costs.items():
        if isinstance(cost, bool) or not (isinstance(cost, Real) and 0 <= float(cost) < math.inf):
            raise InputError(f"feature_costs[{name!r}] must be a non-negative number, got {cost!r}.")
    unit_costs, group_units = np.full(len(group_names) + len(units), np.nan), {n: i for i, n in enumerate(group_names)}
    column_costs = {name: cost for name, cost in costs.items() if str(name) not in group_units}
    for index, cost in zip(_find_features(column_costs, schema, "feature_costs"), column_costs.values(), strict=True):
        if index is not None:
            unit_costs[units[index]] = np.nan_to_num(unit_costs[units[index]]) + cost
    for name in costs.keys() - column_costs.keys():
        if not np.isnan(unit_costs[group_units[str(name)]]):
            raise InputError(f"feature_costs has both the group {name!r} and some of its columns; keep one of the two.")
        unit_costs[group_units[str(name)]] = costs[name]
    return unit_costs
