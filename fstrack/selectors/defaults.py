"""The default selectors and the default `max_k`."""

from collections.abc import Sequence
from typing import Any

from fstrack.data.weights import exclude_unweighted
from fstrack.records.notice import Notice, Notify
from fstrack.records.trial import NO_SELECTOR
from fstrack.selectors.base import Selector
from fstrack.selectors.registry import SELECTORS
from fstrack.selectors.screening import get_screened_shape
from fstrack.utils.formatting import format_list

MAX_NARROW_FEATURE_COUNT = 1000
WIDE_TABLE_MAX_K = 300
MAX_RANKING_SECONDS = 20


def get_default_max_k(feature_count: int) -> int:
    """Return the largest k that is searched by default on a table of `feature_count` features."""
    return feature_count if feature_count <= MAX_NARROW_FEATURE_COUNT else WIDE_TABLE_MAX_K


def resolve_selectors(
    requested: Sequence[Any] | None,
    row_count: int,
    feature_count: int,
    max_k: int,
    *,
    include_all: bool,
    notify: Notify,
    is_sparse: bool = False,
    is_weighted: bool = False,
    max_seconds: float = MAX_RANKING_SECONDS,
) -> dict[str, Selector]:
    """Return the selectors of a study by name.

    Parameters
    ----------
    requested : sequence or None
        Selector names or objects. If None or empty, the default selectors are returned, "anova" first.
    row_count, feature_count, max_k : int
        The problem size.
    include_all : bool
        Whether the default is every built-in selector except "none".
    notify : callable
        Receives a "slow_selectors_excluded" notice if a selector is excluded.
    is_sparse : bool, default=False
        Whether the dataset is sparse, so that selectors rank the screened features only.
    is_weighted : bool, default=False
        Whether the rows have weights, so that a requested selector that cannot take them is excluded.
    max_seconds : float
        A selector that is not requested is excluded if its estimated time for one ranking exceeds this.

    Returns
    -------
    dict of str to Selector
    """
    if requested:
        selectors = {selector.name: selector for selector in SELECTORS.get_all(requested)}
        unweighted = [name for name, selector in selectors.items() if is_weighted and selector.weighting is None]
        return exclude_unweighted(selectors, unweighted, "selector", notify)
    if is_sparse:
        row_count, feature_count = get_screened_shape(row_count, feature_count)
    defaults = {
        name: selector
        for name, selector in SELECTORS.builtin.items()
        if selector.enabled_by_default or (include_all and name != NO_SELECTOR)
    }
    excluded = [
        name for name, selector in defaults.items() if selector.cost(row_count, feature_count, max_k) > max_seconds
    ]
    if excluded:
        message = (
            f"Selectors excluded because one ranking of {row_count:,} rows and {feature_count:,} features is "
            f"estimated to exceed {max_seconds:.2g} s: {format_list(excluded)}. Request them by name to run them."
        )
        notify(Notice("slow_selectors_excluded", message, option="selectors"))
    return {name: selector for name, selector in defaults.items() if name not in excluded}
