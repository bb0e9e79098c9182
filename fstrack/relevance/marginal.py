"""Tests of one feature at a time for effects that are not monotonic."""

import numpy as np

from fstrack.relevance.score_test import ScoreTest
from fstrack.relevance.terms import compute_cosines

FREQUENCY_WEIGHTS = {2: 0.4, 3: 0.1, 4: 0.1, 5: 0.05, 6: 0.05}
TAIL_WEIGHT = 0.15  # of each tail; all weights sum to 1
TAIL_FRACTION = 0.08
ENCODING_FOLD_COUNT = 10


def compute_shape_p_values(test: ScoreTest, quantiles: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Test each column of `quantiles` for a U shape, a wave, or an effect of its extreme values only."""

    def test_columns(columns: np.ndarray) -> np.ndarray:
        return test.compute_p_values(test.center_columns(columns), targets)

    waves = [test_columns(compute_cosines(quantiles, key)) / weight for key, weight in FREQUENCY_WEIGHTS.items()]
    tails = [
        test_columns(1.0 * mask) / TAIL_WEIGHT for mask in (quantiles < TAIL_FRACTION, quantiles > 1 - TAIL_FRACTION)
    ]
    return np.min(waves + tails, axis=0)


def compute_category_p_values(test: ScoreTest, codes: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    """Test each column of `codes` for effects spread over many categories.

    A row is encoded with the mean target of its category in earlier folds, as in CatBoost, so that the encoding
    of an irrelevant feature does not predict the row's target at any cardinality.
    """
    units = test.clusterings[0].indices if test.clusterings else np.arange(len(targets))
    folds = np.random.default_rng(seed).permutation(units.max() + 1)[units] % ENCODING_FOLD_COUNT
    p_values = np.full(codes.shape[1], np.inf)
    cells = [np.unique(column, return_inverse=True)[1] * ENCODING_FOLD_COUNT + folds for column in codes.T]
    for target in targets.T if cells else ():
        encoded = [_sum_earlier_folds(cell, target) / (1 + _sum_earlier_folds(cell, None)) for cell in cells]
        columns = test.center_columns(np.column_stack(encoded))
        # Centering the target makes the covariance negative under the null hypothesis, so the test is one-sided.
        one_sided = np.where(target @ columns > 0, test.compute_p_values(columns, target[:, None]) / 2, 1)
        p_values = np.minimum(p_values, one_sided * targets.shape[1])
    return p_values


def _sum_earlier_folds(cells: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Sum `weights` over the rows of the same category in earlier folds. `cells` index a category × fold table."""
    size = (cells.max() // ENCODING_FOLD_COUNT + 1) * ENCODING_FOLD_COUNT
    sums = np.bincount(cells, weights, size).reshape(-1, ENCODING_FOLD_COUNT)
    return (sums.cumsum(axis=1) - sums).ravel()[cells]
