"""Encoding of informative missingness, which median imputation hides from the selectors.

Each feature remains one column, so the encoding also applies to custom score functions. A feature whose missingness is
not significantly associated with the target keeps its median imputation: fitting a fill value would inflate its score.
"""

import numpy as np
from scipy.special import chdtrc, xlogy

from fstrack.preprocessing import PreprocessedFold
from fstrack.selectors.binning import BIN_COUNT, discretize_features
from fstrack.selectors.inputs import SelectorInput

FAMILYWISE_ERROR_RATE = 0.01
# Bounds the fill value: the observed values keep at least about 1% of the variance of the column.
MIN_OBSERVED_WEIGHT = 0.1


def encode_missingness(data: SelectorInput, fold: PreprocessedFold, dataset_features: np.ndarray) -> None:
    """Re-encode in place the features of `data` whose missingness is informative in the training rows of `fold`.

    `dataset_features` has the index in `fold.dataset` of each column of `data.X`.
    """
    features = np.flatnonzero(fold.preprocessor.missing_rate[dataset_features])  # 0 for text, where it is a category
    if not len(features):
        return
    block = fold.dataset.get_columns(fold.rows, dataset_features[features])
    is_missing = np.isnan(block)
    is_partly_missing = is_missing.any(axis=0) & ~is_missing.all(axis=0)
    is_indicator = is_partly_missing & (np.fmin.reduce(block) == np.fmax.reduce(block))
    data.X[:, features[is_indicator]] = ~is_missing[:, is_indicator]

    tested = np.flatnonzero(is_partly_missing & ~is_indicator)
    classes = data.encode_target()
    p_values = _compute_p_values(is_missing[:, tested], classes)
    is_informative = p_values * len(tested) < FAMILYWISE_ERROR_RATE
    imputed = tested[~is_informative]
    data.imputation_rates.update(zip(features[imputed].tolist(), is_missing.mean(axis=0)[imputed], strict=True))
    for index in tested[is_informative].tolist():
        feature, is_observed = int(features[index]), ~is_missing[:, index]
        observed = block[is_observed, index]
        column = np.where(is_observed, block[:, index], _fit_fill_value(observed, is_observed, classes))
        # Score functions such as chi2 require that a non-negative feature stays non-negative.
        data.X[:, feature] = column - min(column.min(), 0) if observed.min() >= 0 else column
        codes = np.full(len(block), BIN_COUNT - 1, np.uint8)
        codes[is_observed] = discretize_features(observed[None, :], BIN_COUNT - 1, data.binning)[0]
        data.category_codes[feature] = codes


def _compute_p_values(is_missing: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Test each column of `is_missing` for independence of `classes`, by a G-test with Williams' correction."""
    row_count, class_sizes = len(classes), np.bincount(classes)
    missing_counts = np.array([is_missing[classes == code].sum(axis=0) for code in range(len(class_sizes))])
    counts = np.stack([missing_counts, class_sizes[:, None] - missing_counts])
    totals = counts.sum(axis=1, keepdims=True)
    statistics = 2 * xlogy(counts, counts / (totals * class_sizes[:, None] / row_count)).sum(axis=(0, 1))
    degrees_of_freedom = max(len(class_sizes) - 1, 1)
    imbalance = ((row_count / totals).sum(axis=(0, 1)) - 1) * ((row_count / class_sizes).sum() - 1)
    correction = 1 + imbalance / (6 * row_count * degrees_of_freedom)
    return chdtrc(degrees_of_freedom, np.maximum(statistics, 0) / correction)


def _fit_fill_value(observed: np.ndarray, is_observed: np.ndarray, classes: np.ndarray) -> float:
    """Return the fill value that maximizes the between-class fraction of the variance of the filled column.

    The filled column is a linear combination of two orthogonal vectors, the centered observed values and the centered
    missing indicator. The optimal weights are the leading eigenvector of their between-class scatter matrix.
    """
    mean, value_range = observed.mean(), np.ptp(observed)
    basis = np.zeros((2, len(classes)))
    basis[0, is_observed] = (observed - mean) / value_range
    basis[1] = is_observed.mean() - is_observed
    norms = np.linalg.norm(basis, axis=1)
    class_sums = np.array([np.bincount(classes, vector) for vector in basis]) / norms[:, None]
    scatter = class_sums / np.bincount(classes) @ class_sums.T
    observed_weight, missing_weight = np.linalg.eigh(scatter).eigenvectors[:, -1]
    observed_weight = np.copysign(max(abs(observed_weight), MIN_OBSERVED_WEIGHT), observed_weight)
    return float(mean + value_range * (missing_weight / norms[1]) / (observed_weight / norms[0]))
