"""Selectors based on mutual information. A greedy selector's score is its criterion at the step of selection."""

from collections.abc import Callable, Sequence

import numpy as np

from fstrack.selectors.binning import BIN_COUNT, encode_consecutively
from fstrack.selectors.entropy import compute_conditional_entropies, make_entropy_terms, select_by_cmim
from fstrack.selectors.inputs import SelectorInput
from fstrack.selectors.ranking import TIE_TOLERANCE, Ranking, rank_by_score


class _DiscretizedData:
    """The discretized training rows, and the candidates that remain for greedy selection."""

    def __init__(self, data: SelectorInput) -> None:
        self.codes, self.y = data.encode_features(), data.encode_target()
        self.terms = make_entropy_terms(len(self.y))
        self.is_constant = np.ptp(self.codes, axis=1) == 0
        self.is_candidate = ~self.is_constant
        self.max_k = min(data.max_k, int(self.is_candidate.sum()))
        self.entropy = self.compute_conditional_entropy(np.zeros_like(self.y))
        self.relevance = self.compute_mutual_information(self.y)

    def compute_conditional_entropy(self, z: np.ndarray) -> np.ndarray:
        """Return H(X | z) for each candidate X."""
        return compute_conditional_entropies(self.codes, self.is_candidate, z.astype(np.int32, copy=False), self.terms)

    def compute_mutual_information(self, z: np.ndarray) -> np.ndarray:
        """Return I(X; z) for each candidate X."""
        return np.maximum(self.entropy - self.compute_conditional_entropy(z), 0)

    def compute_conditional_relevance(self, z: np.ndarray) -> np.ndarray:
        """Return I(X; y | z) for each candidate X."""
        z_and_y = encode_consecutively(z.astype(np.int64) * (self.y.max() + 1) + self.y)
        return np.maximum(self.compute_conditional_entropy(z) - self.compute_conditional_entropy(z_and_y), 0)

    def select_greedily(self, update: Callable[[int, int], np.ndarray], *, stop_on_zero: bool = False) -> Ranking:
        """Run forward selection. `update(last_feature, selected_count)` returns the criteria of the next step."""
        selected: list[int] = []
        scores: list[float] = []
        while len(selected) < self.max_k:
            criteria = update(selected[-1], len(selected)) if selected else self.relevance
            criteria = np.where(self.is_candidate, criteria, -np.inf)
            if stop_on_zero and criteria.max() <= TIE_TOLERANCE:
                break
            selected.append(int(np.argmax(criteria >= criteria.max() - TIE_TOLERANCE)))
            scores.append(criteria[selected[-1]])
            self.is_candidate[selected[-1]] = False
        return self.build_ranking(selected, scores)

    def build_ranking(self, selected: Sequence[int] | np.ndarray, criteria: Sequence[float] | np.ndarray) -> Ranking:
        """Append the unselected features by relevance. Their score is 0 if selection stopped early, otherwise NaN."""
        indices = np.asarray(selected, dtype=np.int32)
        scores = np.where(self.is_constant | (len(indices) < self.max_k), 0.0, np.nan)
        scores[indices] = criteria
        order = rank_by_score(self.relevance, self.is_constant, absolute_tolerance=True).order
        return Ranking(np.concatenate([indices, order[~np.isin(order, indices)]]), scores)


def rank_by_mutual_info(data: SelectorInput) -> Ranking:
    """Rank by I(X; y)."""
    discretized = _DiscretizedData(data)
    return rank_by_score(discretized.relevance, discretized.is_constant, absolute_tolerance=True)


def rank_by_nmi(data: SelectorInput) -> Ranking:
    """Rank by 2 I(X; y) / (H(X) + H(y))."""
    discretized = _DiscretizedData(data)
    target_entropy = discretized.terms[np.bincount(discretized.y)].sum()
    scores = 2 * discretized.relevance / (discretized.entropy + target_entropy)
    return rank_by_score(scores, discretized.is_constant, absolute_tolerance=True)


def rank_by_cmim(data: SelectorInput) -> Ranking:
    """Select greedily by the minimum of I(X; y) and of I(X; y | W) over the selected features W."""
    discretized = _DiscretizedData(data)
    selected, criteria = select_by_cmim(
        discretized.codes,
        discretized.is_candidate,
        discretized.y,
        discretized.relevance,
        discretized.terms,
        discretized.max_k,
    )
    return discretized.build_ranking(selected, criteria)


def rank_by_jmi(data: SelectorInput) -> Ranking:
    """Select greedily by the sum of I(X, W; y) over the selected features W."""
    discretized = _DiscretizedData(data)
    total = np.zeros_like(discretized.relevance)

    def update_criteria(feature: int, selected_count: int) -> np.ndarray:
        total[:] += (
            discretized.compute_conditional_relevance(discretized.codes[feature]) + discretized.relevance[feature]
        )
        return total

    return discretized.select_greedily(update_criteria)


def rank_by_mrmr(data: SelectorInput) -> Ranking:
    """Select greedily by I(X; y) minus the mean of I(X; W) over the selected features W."""
    discretized = _DiscretizedData(data)
    redundancy = np.zeros_like(discretized.relevance)

    def update_criteria(feature: int, selected_count: int) -> np.ndarray:
        redundancy[:] += discretized.compute_mutual_information(discretized.codes[feature])
        return discretized.relevance - redundancy / selected_count

    return discretized.select_greedily(update_criteria)


def rank_by_cmi(data: SelectorInput) -> Ranking:
    """Select greedily by I(X; y | all selected features)."""
    discretized = _DiscretizedData(data)
    joint_codes = np.zeros_like(discretized.y)

    def update_criteria(feature: int, selected_count: int) -> np.ndarray:
        joint_codes[:] = encode_consecutively(joint_codes * BIN_COUNT + discretized.codes[feature])
        return discretized.compute_conditional_relevance(joint_codes)

    return discretized.select_greedily(update_criteria, stop_on_zero=True)


def estimate_greedy_seconds(row_count: int, feature_count: int, max_k: int) -> float:
    """Estimate the time of one greedy ranking."""
    return 1e-9 * row_count * feature_count * max_k


def estimate_cmim_seconds(row_count: int, feature_count: int, max_k: int) -> float:
    """Estimate the time of one ranking, in which lazy updates skip most candidates."""
    return estimate_greedy_seconds(row_count, feature_count, max_k) / 4
