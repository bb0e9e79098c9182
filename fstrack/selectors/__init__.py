"""Feature ranking on training rows."""

from fstrack.selectors.base import Selector, rank_features
from fstrack.selectors.defaults import get_default_max_k, resolve_selectors
from fstrack.selectors.ranking import Ranking, average_rankings
from fstrack.selectors.registry import SELECTORS

__all__ = [
    "SELECTORS",
    "Ranking",
    "Selector",
    "average_rankings",
    "get_default_max_k",
    "rank_features",
    "resolve_selectors",
]
