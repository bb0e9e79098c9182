"""A test of zero covariance between a column and a target that allows for dependent rows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betainc

MIN_GROUP_COUNT = 20  # with fewer groups, features are also tested within groups
BLOCK_COUNT = 40  # runs of consecutive rows that are treated as independent
MIN_WINDOW_SIZE = 4
MIN_VARIANCE = 1e-12  # columns have about unit scale, so a smaller variance is rounding error
MIN_EXACT_SQUARED_Z = 1.0  # below this, the p-value is reported as 1


class Partition:
    """Disjoint sets of rows, from one label per row. If `is_sequence`, sets with adjacent labels are neighbors."""

    def __init__(self, labels: np.ndarray, *, is_sequence: bool = False) -> None:
        self.is_sequence = is_sequence
        _, self.indices, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self._indicator = csr_array((np.ones(len(labels)), (self.indices, np.arange(len(labels)))))

    def sum_rows(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the sum of the rows of `values` in each set, optionally multiplied by `weights`."""
        return (self._indicator if weights is None else self._indicator.multiply(weights).tocsr()) @ values

    def estimate_variances(self, columns: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return the sandwich estimate of the variance of `target @ columns`."""
        sums = self.sum_rows(columns, target)
        variances = (sums**2).sum(axis=0)
        if not self.is_sequence:
            return variances
        # Smooth series stay dependent across neighboring sets. Inflate the variance as for an AR(1) process.
        sums -= sums.mean(axis=0)
        correlations = (sums[1:] * sums[:-1]).sum(axis=0) / np.maximum((sums**2).sum(axis=0), MIN_VARIANCE)
        return variances * np.maximum((1 + correlations) / (1 - correlations), 1)


@dataclass(frozen=True)
class ScoreTest:
    """The dependence among rows, and the test that respects it.

    Attributes
    ----------
    unit_count : int
        The number of independent observations.
    strata : Partition or None
        Sets within which columns are centered, so that differences between the sets are no evidence.
    clusterings : tuple of Partition
        Each has sets that are independent of each other, while the rows of one set may be dependent.
    """

    unit_count: int
    strata: Partition | None = None
    clusterings: tuple[Partition, ...] = ()

    def center_columns(self, columns: np.ndarray) -> np.ndarray:
        if self.strata is None:
            return columns - columns.mean(axis=0)
        return columns - (self.strata.sum_rows(columns) / self.strata.sizes[:, None])[self.strata.indices]

    def compute_p_values(self, columns: np.ndarray, targets: np.ndarray, fitted_count: int = 0) -> np.ndarray:
        """Return a two-sided p-value for each of the centered `columns`, Bonferroni-adjusted over `targets`.

        The covariance is compared with two estimates of its variance, for single rows and for each clustering,
        and the largest p-value is used. The sandwich estimate allows for unequal variances, and the permutation
        estimate is reliable for rare values. `fitted_count` is the number of columns regressed out of both.
        """
        squared_sums = (columns.T @ targets) ** 2 * (1 - fitted_count / self.unit_count)
        squares, target_squares = columns**2, targets**2
        variances = np.maximum(squares.T @ target_squares, np.outer(squares.sum(axis=0), target_squares.mean(axis=0)))
        p_values = _compute_tail_probabilities(squared_sums, variances, len(columns))
        for clusters in self.clusterings:
            sandwich = np.column_stack([clusters.estimate_variances(columns, target) for target in targets.T])
            mean_squares = (clusters.sum_rows(targets) ** 2 / clusters.sizes[:, None]).sum(axis=0) / len(targets)
            variances = np.maximum(sandwich, np.outer((clusters.sum_rows(columns) ** 2).sum(axis=0), mean_squares))
            p_values = np.maximum(p_values, _compute_tail_probabilities(squared_sums, variances, len(clusters.sizes)))
        return p_values.min(axis=1) * targets.shape[1]


def _compute_tail_probabilities(squared_sums: np.ndarray, variances: np.ndarray, count: int) -> np.ndarray:
    """Return the p-values of Student's t-test for self-normalized sums of `count` terms."""
    squared_z, p_values = squared_sums / np.maximum(variances, MIN_VARIANCE), np.ones(variances.shape)
    if count > 2:
        is_large = squared_z > MIN_EXACT_SQUARED_Z
        # The ratio is 1 if all terms are equal, which has a positive probability for discrete values.
        ratios = np.minimum(squared_z[is_large] / count, 1)
        p_values[is_large] = np.maximum(betainc((count - 2) / 2, 0.5, 1 - ratios), 2.0 ** (1 - count))
    return p_values


def build_score_tests(row_count: int, groups: np.ndarray | None, times: np.ndarray | None) -> list[ScoreTest]:
    """Return the tests for rows with these `groups` and `times`: two if there are few groups, otherwise one."""
    if groups is None and times is None:
        return [ScoreTest(row_count)]
    by_group = Partition(np.zeros(row_count) if groups is None else groups)
    group_count = len(by_group.sizes)
    has_few_groups = group_count < MIN_GROUP_COUNT
    if times is None:
        between_groups = ScoreTest(group_count, None, (by_group,))
        if not has_few_groups or group_count == row_count:
            return [between_groups]
        blocks = Partition(_compute_ranks(by_group.indices) * BLOCK_COUNT // row_count, is_sequence=True)
        return [between_groups, ScoreTest(row_count - group_count, by_group, (blocks,))]
    # Centering in short windows removes trends, and makes the windows of a random walk independent.
    window_size = max(MIN_WINDOW_SIZE, math.isqrt(row_count) // 3) * (group_count if has_few_groups else 1)
    windows = _compute_ranks(times) // window_size
    blocks = Partition(windows * BLOCK_COUNT // (windows.max() + 1), is_sequence=True)
    if has_few_groups:
        strata = Partition(windows * group_count + by_group.indices)
        return [ScoreTest(max(row_count - len(strata.sizes), 1), strata, (blocks,))]
    return [ScoreTest(group_count, Partition(windows), (by_group, blocks))]


def _compute_ranks(keys: np.ndarray) -> np.ndarray:
    """Return the index of each row after a stable sort by `keys`."""
    return np.argsort(np.argsort(keys, kind="stable"))
