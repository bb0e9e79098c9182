"""The result of a selector, and the tie-breaking rule that all selectors share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

TIE_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Ranking:
    """An ordering of all features.

    Attributes
    ----------
    order : ndarray of shape (n_features,)
        Feature indices, best first.
    scores : ndarray of shape (n_features,)
        The score of each feature by feature index, or NaN if it is undefined.
    reported_count : int, optional
        The number of leading features that a trial reports, if not all.
    """

    order: np.ndarray
    scores: np.ndarray
    reported_count: int | None = None

    def get_top_features(self, k: int) -> np.ndarray:
        """Return the indices of the `k` best features in ascending order."""
        return np.sort(self.order[:k])


def average_rankings(rankings: Sequence[Ranking]) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's mean rank, from 1, and mean defined score. Both are NaN if no ranking reports it."""
    feature_count = len(rankings[0].order)
    rank_sums, is_reported = np.zeros(feature_count), np.zeros(feature_count, bool)
    for ranking in rankings:
        rank_sums[ranking.order] += np.arange(feature_count)
        is_reported[ranking.order[: ranking.reported_count]] = True
    scores = np.array([ranking.scores for ranking in rankings], np.float64)
    counts = np.count_nonzero(~np.isnan(scores), axis=0)
    mean_score = np.nansum(scores, axis=0) / np.where(is_reported & (counts > 0), counts, np.nan)
    return np.where(is_reported, rank_sums / len(rankings) + 1, np.nan), mean_score


def rank_by_score(scores: np.ndarray, is_constant: np.ndarray, *, absolute_tolerance: bool = False) -> Ranking:
    """Sort by descending score, with ties by feature index, then NaN scores, then constant features."""
    keys = np.where(np.isnan(scores), -np.inf, scores).clip(-1e300, 1e300)
    order = np.argsort(-keys)
    sorted_keys = keys[order]
    tolerance = TIE_TOLERANCE if absolute_tolerance else TIE_TOLERANCE * np.abs(sorted_keys[1:])
    dense_ranks = np.empty(len(order), np.int64)
    dense_ranks[order] = np.concatenate([[0], np.cumsum(sorted_keys[:-1] - sorted_keys[1:] > tolerance)])
    return Ranking(np.argsort(dense_ranks + is_constant * len(order), kind="stable").astype(np.int32), scores)
