"""Conformal prediction intervals from out-of-fold residuals, each divided by a model of its size."""

import math
from dataclasses import dataclass

import numpy as np

from fstrack.exceptions import InputError
from fstrack.utils.weights import resample_rows

KNOT_COUNT = 21
DEGREE = 3
MAX_COLUMNS = 40
MIN_ROWS_PER_COLUMN = 30
MAX_QUANTILES = 2_000
RESIDUAL_OFFSET = 0.1  # of the mean absolute residual; it keeps the logarithm of a small residual finite
PENALTIES = 10.0 ** np.arange(0, 7)


@dataclass(frozen=True, eq=False)
class ResidualModel:
    """The logarithm of a residual's size, as a sum of polynomials in the ranks of the prediction and the inputs.

    Attributes
    ----------
    columns : ndarray of int
        Indices into the prediction followed by the "tree" inputs.
    knots : ndarray of shape (len(columns), KNOT_COUNT)
        The quantiles of each column, which map it to its rank.
    coef : ndarray
        The intercept, then the coefficients of each power.
    quantiles : ndarray
        The sorted residuals in units of their predicted size, or evenly spaced quantiles of them.
    minimum : float or None
        0 if no training target is negative.
    """

    columns: np.ndarray
    knots: np.ndarray
    coef: np.ndarray
    quantiles: np.ndarray
    minimum: float | None

    def predict_interval(self, y_pred: np.ndarray, X: np.ndarray, coverage: float) -> np.ndarray:
        """Return the lower and upper limit for each row. Each tail has half of the probability `1 - coverage`."""
        count = len(self.quantiles)
        if not 0 < coverage < 1:
            raise InputError(f"The coverage of an interval must be between 0 and 1, such as 0.9; got {coverage!r}.")
        if (rank := math.floor((count + 1) * (1 - coverage) / 2 + 1e-9)) < 1:
            raise InputError(
                f"{count:,} residuals support a coverage of at most {(count - 1) / (count + 1):.3f}; got {coverage}."
            )
        sizes = np.exp(_expand_ranks(np.column_stack([y_pred, X])[:, self.columns], self.knots) @ self.coef)
        offsets = [min(self.quantiles[rank - 1], 0), max(self.quantiles[-rank], 0)]
        limits = y_pred[:, None] + sizes[:, None] * offsets
        return limits if self.minimum is None else np.maximum(limits, np.minimum(y_pred, self.minimum)[:, None])


def fit_residual_model(
    y_true: np.ndarray, y_pred: np.ndarray, X: np.ndarray, weights: np.ndarray | None = None
) -> ResidualModel:
    """Fit on out-of-fold predictions `y_pred` and on the inputs `X` of the same rows."""
    residuals, values = y_true - y_pred, np.column_stack([y_pred, X])
    targets = np.log(np.abs(residuals) + (RESIDUAL_OFFSET * np.abs(residuals).mean() or 1.0))
    knots = np.quantile(values, np.linspace(0, 1, KNOT_COUNT), axis=0).T
    centered = targets - targets.mean()
    design = _expand_ranks(values, knots)[:, 1:]
    design -= design.mean(0)
    gains = np.square(centered @ design) / (np.square(design).sum(0) + 1e-9)
    gains = np.append(np.inf, gains.reshape(DEGREE, -1).max(0)[1:])
    columns = np.argsort(-gains, kind="stable")[: np.clip(len(values) // MIN_ROWS_PER_COLUMN, 1, MAX_COLUMNS)]
    coef, left_out_fits = _fit_ridge(_expand_ranks(values[:, columns], knots[columns]), targets)
    scores = residuals / np.exp(left_out_fits)
    scores = np.sort(scores if weights is None else scores[resample_rows(weights)])
    count = min(len(residuals), MAX_QUANTILES)
    quantiles = scores[np.linspace(0, len(scores) - 1, count).round().astype(int)]
    return ResidualModel(columns, knots[columns], coef, quantiles, 0.0 if y_true.min() >= 0 else None)


def _expand_ranks(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    levels = np.linspace(-1, 1, KNOT_COUNT)
    ranks = np.column_stack([np.interp(column, row, levels) for column, row in zip(values.T, knots, strict=True)])
    return np.column_stack([np.ones(len(ranks)), *(ranks**power for power in range(1, DEGREE + 1))])


def _fit_ridge(design: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients at the best penalty, and each row's fit without that row. Column 0 is the intercept."""
    means, centered = design[:, 1:].mean(0), targets - targets.mean()
    left, singular_values, right = np.linalg.svd(design[:, 1:] - means, full_matrices=False)
    projections, shrinkages = left.T @ centered, singular_values**2 / (singular_values**2 + PENALTIES[:, None])
    leverages = 1 / len(targets) + shrinkages @ np.square(left).T
    errors = (centered - (shrinkages * projections) @ left.T) / np.maximum(1 - leverages, 1e-9)
    best = np.square(errors).sum(1).argmin()
    coef = right.T @ (singular_values / (singular_values**2 + PENALTIES[best]) * projections)
    return np.append(targets.mean() - means @ coef, coef), targets - errors[best]
