"""Tests for interactions: products of two or three terms, which need no marginal effect."""

import math

import numpy as np

from fstrack.relevance.score_test import MIN_VARIANCE, ScoreTest
from fstrack.relevance.terms import Terms

MAX_TARGET_COUNT = 5
MAX_TERM_COUNTS = {2: 1_500, 3: 100}  # by the number of factors
MAX_MULTIPLICATIONS = 2.5e9  # rows × targets × products


def compute_product_p_values(
    test: ScoreTest, terms: Terms, targets: np.ndarray, factor_count: int, fitted_count: int, feature_count: int
) -> np.ndarray:
    """Return a p-value per feature for its best product of `factor_count` terms, adjusted for the search.

    `terms` are centered and in order of priority: only as many are searched as `MAX_MULTIPLICATIONS` allows.
    """
    targets = targets[:, :MAX_TARGET_COUNT]
    max_count = min(MAX_TERM_COUNTS[factor_count], int((MAX_MULTIPLICATIONS / targets.size) ** (1 / factor_count)))
    terms = terms.select_terms(np.arange(min(max_count, len(terms.features))))
    if len(np.unique(terms.features)) < factor_count:
        return np.full(feature_count, np.inf)
    values = terms.values / np.maximum(terms.values.std(axis=0), MIN_VARIANCE**0.5)
    p_values = np.full(len(terms.features), np.inf)
    for target in targets.T:
        partners = _find_partners(values.astype(np.float32), terms.features, target.astype(np.float32), factor_count)
        products = _build_products(test, [values, *(values[:, indices] for indices in partners.T)])
        target_p_values = test.compute_p_values(products, target[:, None], fitted_count)
        is_distinct = (terms.features[partners] != terms.features[:, None]).all(axis=1)
        p_values = np.minimum(p_values, np.where(is_distinct, target_p_values, np.inf))
    search_size = math.comb(len(terms.features) - 1, factor_count - 1) * targets.shape[1]
    return terms.combine_p_values(p_values * search_size, feature_count)


def _find_partners(values: np.ndarray, features: np.ndarray, target: np.ndarray, factor_count: int) -> np.ndarray:
    """Return, per term, the indices of the other factors of its product that is most correlated with `target`."""
    squares, weights = values**2, target**2 + np.mean(target**2)
    is_distinct = features[:, None] != features

    def score_pairs(pair_target: np.ndarray, pair_weights: np.ndarray) -> np.ndarray:
        variances = (squares.T * pair_weights) @ squares
        return ((values.T * pair_target) @ values) ** 2 / np.maximum(variances, MIN_VARIANCE) * is_distinct

    if factor_count == 2:
        return score_pairs(target, weights).argmax(axis=1)[:, None]
    flat_indices = [
        (score_pairs(target * values[:, index], weights * squares[:, index]) * np.outer(mask, mask)).argmax()
        for index, mask in enumerate(is_distinct)
    ]
    return np.column_stack(np.unravel_index(flat_indices, is_distinct.shape))


def _build_products(test: ScoreTest, factors: list[np.ndarray]) -> np.ndarray:
    """Multiply `factors` and regress them out, so that no marginal effect is attributed to another factor."""
    products, basis = test.center_columns(math.prod(factors[1:], start=factors[0])), list[np.ndarray]()
    for factor in factors:
        for unit_vectors in basis:
            factor = factor - unit_vectors * np.einsum("ij,ij->j", unit_vectors, factor)
        basis.append(factor / np.maximum(np.linalg.norm(factor, axis=0), MIN_VARIANCE**0.5))
        products -= basis[-1] * np.einsum("ij,ij->j", basis[-1], products)
    return products
