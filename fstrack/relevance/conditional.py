"""A test of each term given the strongest other terms, whose effects would otherwise act as noise."""

from typing import NamedTuple

import numpy as np

from fstrack.relevance.score_test import ScoreTest

ROUND_COUNT = 4
ENTRY_FDR = 0.25
MAX_COVARIATE_COUNT = 60
MIN_UNITS_PER_COVARIATE = 5
MIN_UNEXPLAINED_FRACTION = 0.2  # of a new covariate's variance, given the earlier ones


class ConditionalResult(NamedTuple):
    p_values: np.ndarray
    residuals: np.ndarray  # of the targets
    covariate_count: int


def adjust_p_values(p_values: np.ndarray) -> np.ndarray:
    """Return the q-values of Benjamini and Hochberg (1995)."""
    order = np.argsort(p_values)[::-1]
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return np.minimum(q_values, 1)


def compute_conditional_p_values(
    test: ScoreTest, columns: np.ndarray, targets: np.ndarray, marginal_p_values: np.ndarray
) -> ConditionalResult:
    """Select covariates from the centered `columns` in rounds, and test each column given the other covariates."""
    max_count = min(MAX_COVARIATE_COUNT, test.unit_count // MIN_UNITS_PER_COVARIATE)
    covariates: list[int] = []
    basis = np.empty((len(columns), max_count), order="F")  # orthonormal, spanning the covariates
    p_values, residuals = marginal_p_values.copy(), targets
    for _ in range(ROUND_COUNT):
        previous_count = len(covariates)
        candidates = np.argsort(p_values, kind="stable")[: np.sum(adjust_p_values(p_values) <= ENTRY_FDR)]
        for index in candidates[: 4 * max_count]:
            remainder = _regress_out(columns[:, index], basis[:, : len(covariates)])
            is_novel = remainder @ remainder > MIN_UNEXPLAINED_FRACTION * (columns[:, index] @ columns[:, index])
            if is_novel and len(covariates) < max_count:
                basis[:, len(covariates)] = remainder / np.linalg.norm(remainder)
                covariates.append(index)
        if len(covariates) == previous_count:
            break
        residuals = _regress_out(targets, basis[:, : len(covariates)])
        p_values = test.compute_p_values(_regress_out(columns, basis[:, : len(covariates)]), residuals, len(covariates))
        p_values[covariates] = 0  # so that they count as discoveries in the next round
    # Row j of the pseudoinverse is proportional to the residual of covariate j given the other covariates.
    for index, direction in zip(covariates, np.linalg.pinv(columns[:, covariates]), strict=True):
        unit_vector = direction[:, None] / np.linalg.norm(direction)
        partial_residuals = residuals + unit_vector * (unit_vector.T @ targets)
        p_values[index] = test.compute_p_values(unit_vector, partial_residuals, len(covariates) - 1)[0]
    return ConditionalResult(p_values, residuals, len(covariates))


def _regress_out(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values)
