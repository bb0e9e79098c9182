"""Measure how alike the rows that share a code are, in their features and in their target."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MAX_PAIRS = 1_000
MAX_ENCODED_CLASSES = 5
MIN_DIFFERING_PAIRS = 5
MIN_FINGERPRINT_SIMILARITY = 0.8
MIN_FINGERPRINT_Z_SCORE, MIN_MEAN_Z_SCORE = 4.0, 4.0
MAX_TARGET_P_VALUE = 0.01


@dataclass(frozen=True)
class Similarity:
    """Intraclass correlations: 1 if rows with one code are equal, and 0 if they are not significantly alike."""

    features: float = 0.0  # the mean over the features
    fingerprint_count: int = 0  # the number of features that are nearly constant for each code
    target: float = 0.0


@dataclass(frozen=True)
class RowSample:
    """Rows in random order, with a bounded number of features."""

    ranks: np.ndarray  # rows × features, in [0, 1]
    is_text: np.ndarray  # for each feature
    targets: np.ndarray  # from `encode_targets`


def encode_targets(y: np.ndarray) -> np.ndarray:
    """Return float `y` as one column, and integer `y` as indicators of its most frequent classes but the last."""
    if y.dtype.kind == "f":
        return y[:, None]
    counts = np.bincount(y)
    classes = np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts) - 1, 1, MAX_ENCODED_CLASSES)]
    return (y[:, None] == classes).astype(np.float64)


def rank_columns(values: np.ndarray) -> np.ndarray:
    """Return the ranks of each column, scaled to [0, 1]. Missing values rank last."""
    return pd.DataFrame(values).rank(na_option="bottom").to_numpy(np.float64) / len(values)


def measure_similarity(
    codes: np.ndarray, sample: RowSample, is_compared: np.ndarray, *, is_ordered: bool, skip_duplicates: bool
) -> Similarity:
    """Compare pairs of rows that share a code with pairs from adjacent codes.

    Adjacent values of a measurement are as alike as equal ones, while adjacent identifiers are unrelated. Codes that
    have no order are ordered by their mean target, so that similarity that the target explains does not count.

    Parameters
    ----------
    codes : ndarray
        One float for each row of `sample`; NaN is missing.
    sample : RowSample
        The features and the target.
    is_compared : ndarray of bool
        The features to compare.
    is_ordered : bool
        Whether `codes` are numbers.
    skip_duplicates : bool
        Whether to ignore pairs of rows that are equal in all compared features and in the target.

    Returns
    -------
    Similarity
    """
    rows = np.flatnonzero(~np.isnan(codes))
    _, levels, sizes = np.unique(codes[rows], return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(rows):
        return Similarity()
    target_similarity = _measure_target_similarity(levels, sizes, sample.targets[rows])
    if not is_ordered:
        means = np.bincount(levels, weights=sample.targets[rows, 0]) / sizes
        levels = np.argsort(np.lexsort((np.random.default_rng(0).random(len(sizes)), means)))[levels]
    anchors, mates, neighbors = (rows[indices] for indices in _draw_pairs(levels))
    random_rows = np.random.default_rng(0).choice(rows, len(anchors))
    within, between, overall = (
        _compute_distances(sample, anchors, others)[:, is_compared] for others in (mates, neighbors, random_rows)
    )
    if skip_duplicates:
        differs = within.any(axis=1) | (sample.targets[anchors] != sample.targets[mates]).any(axis=1)
        within, between = within[differs], between[differs]
    return Similarity(*_summarize_distances(within, between, overall.mean(axis=0)), target_similarity)


def _measure_target_similarity(levels: np.ndarray, sizes: np.ndarray, targets: np.ndarray) -> float:
    """Return the intraclass correlation from a one-way analysis of variance, or 0 if it is not significant."""
    from scipy.special import fdtrc  # slow to import, and `predict` does not need it

    centered = targets - targets.mean(axis=0)
    total = np.sum(centered**2)
    between = sum(np.sum(np.bincount(levels, weights=column) ** 2 / sizes) for column in centered.T)
    between_degrees, within_degrees = len(sizes) - 1, len(levels) - len(sizes)
    within_variance = max(total - between, 1e-12) / within_degrees
    if fdtrc(between_degrees, within_degrees, between / between_degrees / within_variance) > MAX_TARGET_P_VALUE:
        return 0.0
    return float(1 - within_variance / (total / (len(levels) - 1)))


def _draw_pairs(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return rows, another row of the same level for each, and a row of an adjacent level for each."""
    rng = np.random.default_rng(0)
    order, sizes = np.argsort(levels, kind="stable"), np.bincount(levels)
    starts, sorted_levels = np.cumsum(sizes) - sizes, levels[order]
    indices = np.flatnonzero(np.diff(sorted_levels) == 0)
    # Pairs are drawn round-robin from the levels, so that a frequent level such as 0 does not dominate.
    priorities = indices - starts[sorted_levels[indices]] + rng.random(len(indices))
    indices = indices[np.argsort(priorities)[:MAX_PAIRS]]
    adjacent = np.abs(sorted_levels[indices] + rng.choice([-1, 1], len(indices)))
    adjacent[adjacent == len(sizes)] = len(sizes) - 2
    return order[indices], order[indices + 1], order[starts[adjacent] + rng.integers(sizes[adjacent])]


def _compute_distances(sample: RowSample, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
    differences = sample.ranks[rows] - sample.ranks[other_rows]
    return np.where(sample.is_text, differences != 0, differences**2)


def _summarize_distances(within: np.ndarray, between: np.ndarray, overall: np.ndarray) -> tuple[float, int]:
    """Return the mean similarity of the features, and the number of fingerprint features."""
    differing_counts = np.count_nonzero(np.maximum(within, between), axis=0)
    varies = differing_counts >= MIN_DIFFERING_PAIRS
    if not varies.any():
        return 0.0, 0
    within, between, differing_counts = within[:, varies], between[:, varies], differing_counts[varies]
    # A feature that rises with the code differs between adjacent codes too, but by little compared with `overall`.
    scales = np.max([within.mean(axis=0), between.mean(axis=0), overall[varies] / 2], axis=0)
    gains = (between - within) / scales
    similarities, pair_gains = gains.mean(axis=0), gains.mean(axis=1)
    is_significant = pair_gains.mean() * np.sqrt(len(gains)) >= MIN_MEAN_Z_SCORE * pair_gains.std()
    # The log of a ratio of two means of n squared differences has a standard deviation of about 2 / sqrt(n).
    z_scores = -np.log(1 - similarities + 1 / differing_counts) * np.sqrt(differing_counts) / 2
    is_fingerprint = (similarities >= MIN_FINGERPRINT_SIMILARITY) & (z_scores >= MIN_FINGERPRINT_Z_SCORE)
    return float(similarities.mean()) if is_significant else 0.0, int(is_fingerprint.sum())
