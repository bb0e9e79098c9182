"""The fitted transformation from encoded columns to the finite matrix that an estimator takes."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from fstrack.preprocessing.calendar import encode_cycles
from fstrack.preprocessing.target_encoding import TargetEncoding

Inputs = Literal["scaled", "compressed", "tree"]

# With more frequent categories than this, "scaled" omits the least frequent and "tree" uses the target encoding.
MAX_ONE_HOT_COLUMNS = {"scaled": 40, "compressed": 40, "tree": 4}
COMPRESSION_GAIN = 1.6  # gives a normally distributed feature a variance of about 1


@dataclass(eq=False)
class Preprocessor:
    """Per-feature statistics of the training rows.

    Attributes
    ----------
    fill_value : ndarray of shape (n_features,)
        The median, which replaces missing values.
    missing_rate : ndarray of shape (n_features,)
        The fraction of missing values. A numeric feature with a nonzero rate gets a missing indicator.
    mean, scale : ndarray of shape (n_features,)
        The mean and standard deviation after imputation.
    encodings : dict of int to TargetEncoding
        The encoding of each categorical feature, by feature index.
    periods : dict of int to list of float
        The cycles of each date feature that has any, in days.
    robust_scale : ndarray of shape (2, n_features), optional
        The center and the spread for "compressed" inputs. NaN for a feature that has not needed them.
    """

    fill_value: np.ndarray
    missing_rate: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    encodings: dict[int, TargetEncoding]
    periods: dict[int, list[float]] = field(default_factory=dict)
    robust_scale: np.ndarray | None = None

    def transform(
        self,
        block: np.ndarray,
        features: np.ndarray,
        inputs: Inputs,
        cross_fitted: dict[int, np.ndarray] | None = None,
        *,
        copy: bool = True,
    ) -> np.ndarray:
        """Return the estimator input for `block`, whose columns are `features`: their values, missing flags and cycles.

        For training rows, the values in `cross_fitted` replace the target means. With `copy=False`, `block` is
        overwritten.
        """
        encoded = {
            index: self._encode_categories(block[:, index], feature, inputs, cross_fitted)
            for index, feature in enumerate(features.tolist() if self.encodings else ())
            if feature in self.encodings
        }
        values, is_missing = block.copy(order="K") if copy else block, np.isnan(block)
        if is_missing.any():
            np.copyto(values, self.fill_value[features], where=is_missing)
        cycles = [
            encode_cycles(values[:, index], self.periods[feature])
            for index, feature in enumerate(features.tolist() if self.periods else ())
            if feature in self.periods
        ]
        if inputs == "scaled":
            values -= self.mean[features]
            values /= self.scale[features]
        elif inputs == "compressed":
            assert self.robust_scale is not None
            center, spread = self.robust_scale[:, features]
            values = COMPRESSION_GAIN * np.arcsinh((values - center) / spread)
        indicator_columns = self.missing_rate[features].nonzero()[0]
        if not encoded and not len(indicator_columns) and not cycles:
            return values
        columns = [encoded.get(index, column) for index, column in enumerate(values.T)] if encoded else [values]
        indicators, rates = is_missing[:, indicator_columns], self.missing_rate[features[indicator_columns]]
        columns.append((indicators - rates) / np.sqrt(rates * (1 - rates)) if inputs == "scaled" else indicators)
        return np.column_stack(columns + cycles).astype(float, copy=False)

    def select_features(self, features: np.ndarray) -> Preprocessor:
        """Return a preprocessor in which feature `i` is `features[i]`."""
        encodings = {i: self.encodings[f] for i, f in enumerate(features.tolist()) if f in self.encodings}
        statistics = self.fill_value[features], self.missing_rate[features], self.mean[features], self.scale[features]
        periods = {i: self.periods[f] for i, f in enumerate(features.tolist()) if f in self.periods}
        robust_scale = None if self.robust_scale is None else self.robust_scale[:, features]
        return Preprocessor(*statistics, encodings, periods, robust_scale)

    def get_input_sources(self, features: np.ndarray, inputs: Inputs) -> list[tuple[int, bool]]:
        """Return, for each column of the estimator input, its feature and whether it is that feature's value."""
        sources = []
        for feature in features.tolist():
            is_numeric = feature not in self.encodings
            width = 1 if is_numeric else self._encode_categories(np.zeros(1), feature, inputs, None).size
            sources += [(feature, is_numeric)] * width
        sources += [(feature, False) for feature in features.tolist() if self.missing_rate[feature]]
        return sources + [(feature, False) for feature in features.tolist() for _ in 2 * self.periods.get(feature, [])]

    def impute(self, block: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return `block` with `fill_value` for NaN. Without NaN, `block` is not copied."""
        is_missing = np.isnan(block)
        return np.where(is_missing, self.fill_value[features], block) if is_missing.any() else block

    def _encode_categories(
        self, codes: np.ndarray, feature: int, inputs: Inputs, cross_fitted: dict[int, np.ndarray] | None
    ) -> np.ndarray:
        encoding = self.encodings[feature]
        indices, n_frequent = encoding.get_indices(codes), len(encoding.target_means) - 1
        if inputs == "tree" and n_frequent > MAX_ONE_HOT_COLUMNS[inputs]:
            return cross_fitted[feature] if cross_fitted else encoding.target_means[indices]
        return indices[:, None] == np.arange(np.clip(n_frequent, 1, MAX_ONE_HOT_COLUMNS[inputs]))
