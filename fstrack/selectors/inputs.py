"""The training data that a selector receives."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fstrack.selectors.binning import BIN_COUNT, discretize_features, encode_consecutively
from fstrack.utils.weights import resample_rows

MIN_ROWS_PER_TARGET_BIN = 20
# A target this many times farther from the median than the 95th percentile of such distances is an extreme outlier.
EXTREME_OUTLIER_RATIO = 1e6


@dataclass(frozen=True, eq=False)
class SelectorInput:
    """The training rows of one fold.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_features)
        Finite and column-major. A text feature is represented by its cross-fitted target mean.
        `Selector.rank_sparse` receives a CSC matrix.
    y : ndarray of shape (n_samples,)
        Class indices or regression targets.
    is_regression : bool
        Whether `y` holds regression targets.
    max_k : int
        The largest number of features that will be selected. Greedy selectors stop there.
    seed : int
        The seed of randomized selectors.
    binning : {"quantile", "width"}
        How the information filters discretize numeric features.
    category_codes : dict of int to ndarray
        Codes by feature index that the information filters use instead of discretizing `X`. Codes from
        `BIN_COUNT - 1` up are pooled.
    imputation_rates : dict of int to float
        By feature index, the fraction of the values that are imputed with the median.
    is_screened : bool
        Whether `X` holds the screened features of a sparse matrix.
    weights : ndarray of shape (n_samples,), optional
        Positive row weights, for a selector whose `weighting` is "native".
    """

    X: Any
    y: np.ndarray
    is_regression: bool
    max_k: int
    seed: int = 0
    binning: str = "quantile"
    category_codes: dict[int, np.ndarray] = field(default_factory=dict)
    imputation_rates: dict[int, float] = field(default_factory=dict)
    is_screened: bool = False
    weights: np.ndarray | None = None

    @property
    def is_constant(self) -> np.ndarray:
        """A mask of the features that have a single value."""
        return np.ptp(self.X, axis=0) == 0

    def repeat_weighted_rows(self) -> SelectorInput:
        """Return unweighted data in which each row occurs in proportion to its weight."""
        if self.weights is None:
            return self
        rows = resample_rows(self.weights)
        X = np.asfortranarray(self.X[rows]) if isinstance(self.X, np.ndarray) else self.X[rows]
        codes = {feature: feature_codes[rows] for feature, feature_codes in self.category_codes.items()}
        return replace(self, X=X, y=self.y[rows], category_codes=codes, weights=None)

    def encode_features(self) -> np.ndarray:
        """Return codes below `BIN_COUNT`, of shape (n_features, n_samples)."""
        codes = discretize_features(self.X.T, BIN_COUNT, self.binning)
        for feature, feature_codes in self.category_codes.items():
            codes[feature] = np.minimum(feature_codes, BIN_COUNT - 1)
        return codes

    def encode_target(self) -> np.ndarray:
        """Return consecutive class codes from 0. A regression target is discretized into quantile bins."""
        if not self.is_regression:
            return encode_consecutively(self.y)
        bin_count = int(np.clip(len(self.y) // MIN_ROWS_PER_TARGET_BIN, 2, BIN_COUNT))
        return encode_consecutively(discretize_features(self.y[None, :], bin_count, "quantile")[0])


def clip_extreme_targets(y: np.ndarray) -> np.ndarray:
    """Clip extreme outliers, which would determine any least-squares score, to the range of the other targets."""
    middle = len(y) // 2
    distances = np.abs(y - np.partition(y, middle)[middle])
    nonzero_distances = distances[distances > 0]
    index = int(0.95 * (len(nonzero_distances) - 1))
    inliers = y[distances / EXTREME_OUTLIER_RATIO <= np.partition(nonzero_distances, index)[index]]
    return y.clip(inliers.min(), inliers.max())
