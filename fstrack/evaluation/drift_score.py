"""Compare the loss of a small forest forward in time with its loss on shuffled rows, at equal training size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fstrack.data.checks.similarity import encode_targets
from fstrack.forest import RandomForestClassifier, RandomForestRegressor
from fstrack.records.dataset import Dataset

PERIOD_COUNT = 6  # five forward folds
TEST_PERIOD_COUNT = 4  # the first fold trains on too few rows to be compared
MIN_ROWS, MAX_ROWS, MAX_CELLS = 40, 1_500, 5_000_000
MAX_FEATURES = 16
MAX_HASHED_FEATURES = 6
MIN_TRAINING_ROWS = 5
MIN_ROWS_PER_LEVEL = 10
TREE_COUNT = 16
TIME_BIN_COUNT = 24  # with exact times, the noise of the last training rows would enter every forward prediction
MAX_P_VALUE, MIN_LOSS_RATIO, MIN_Z_SCORE = 0.005, 1.1, 2.0


@dataclass(frozen=True)
class _Sample:
    X: np.ndarray  # finite; the last column is the time bin
    y: np.ndarray  # int64 classes or float64 values
    groups: np.ndarray  # from 0; without groups, each row is one
    periods: np.ndarray


def assign_periods(times: np.ndarray, period_count: int = PERIOD_COUNT) -> np.ndarray:
    """Number the rows by period from 0. Periods have about equal sizes, and equal `times` share one."""
    starts = np.unique(np.quantile(times, np.arange(1, period_count) / period_count, method="higher"))
    return np.searchsorted(starts[starts > times.min()], times, side="right")


def score_drift(dataset: Dataset, times: np.ndarray, has_persistent_groups: bool) -> float | None:
    """Return the ratio of the forward loss to the shuffled loss along `times` if it is clearly above 1."""
    rows = _sample_rows(dataset, times)
    if len(rows) < MIN_ROWS or np.ptp(dataset.y[rows]) == 0:
        return None
    y = dataset.y[rows] if dataset.schema.classes else _standardize_columns(dataset.y[rows])
    X = _standardize_columns(_extract_features(dataset, rows, np.arange(dataset.X.shape[1])))
    features = _select_features(X, y)
    groups = np.arange(len(rows)) if dataset.groups is None else pd.factorize(dataset.groups[rows])[0]
    time_bins = assign_periods(times[rows], TIME_BIN_COUNT)
    sample = _Sample(np.column_stack([X[:, features], time_bins]), y, groups, assign_periods(times[rows]))
    is_number = np.array([dataset.schema.columns[index].kind == "number" for index in features])
    variants = _iter_variants(sample, X[:, features[is_number]], has_persistent_groups)
    return next(filter(None, map(_compare_losses, filter(_has_time_dependence, variants))), None)


def _iter_variants(sample: _Sample, numeric_features: np.ndarray, has_persistent_groups: bool) -> Iterator[_Sample]:
    """Yield `sample`, and then without the stable effects that would hide drift in the loss of a small forest."""
    yield sample
    row_count = len(sample.y)
    is_panel = has_persistent_groups and row_count >= MIN_ROWS_PER_LEVEL * (sample.groups.max() + 1)
    if sample.y.dtype.kind != "f" and not (is_panel and sample.y.max() == 1):
        return
    if is_panel:
        # Centered within its group, the target no longer identifies the group, so rows can be split freely.
        sample = replace(sample, X=np.column_stack([sample.groups, sample.X]), groups=np.arange(row_count))
    values = pd.DataFrame(np.column_stack([numeric_features[:, : row_count // 5], sample.y]))
    values -= values.mean()
    for feature in sample.X[:, :-1].T:
        if _is_persistent_category(feature, sample.periods):
            values -= values.groupby(feature).transform("mean")
    design, y = values.to_numpy()[:, :-1].round(8), values.to_numpy()[:, -1]
    residuals = y - design @ np.linalg.lstsq(design, y, rcond=1e-8)[0]
    if residuals.std() > 1e-6:  # below that they are rounding errors
        yield replace(sample, y=_standardize_columns(residuals))


def _is_persistent_category(values: np.ndarray, periods: np.ndarray) -> bool:
    """Return True if `values` are levels that recur in most periods, such as stores but not dates."""
    levels = pd.factorize(values)[0]
    level_count = levels.max() + 1
    periods_per_level = len(np.unique(levels * PERIOD_COUNT + periods)) / level_count
    return bool(len(values) >= MIN_ROWS_PER_LEVEL * level_count and periods_per_level > (periods.max() + 1) / 2)


def _has_time_dependence(sample: _Sample) -> bool:
    """Test whether the mean of the target, or its slope on a feature, differs between periods.

    The losses of one forest are correlated between rows, so their comparison alone has too many false positives.
    """
    targets = encode_targets(sample.y)
    design = np.column_stack([np.ones(len(targets)), _standardize_columns(sample.X[:, :-1])[:, : len(targets) // 5]])
    residuals = targets - design @ np.linalg.lstsq(design, targets, rcond=1e-8)[0]
    slopes = (residuals[:, :, None] * design[:, None, :]).reshape(len(targets), -1)
    scores = _standardize_columns(np.column_stack([targets, slopes.round(8)]))
    for bins in (sample.periods, sample.X[:, -1]):
        # The rows of one group in one bin are not independent, so they count as one observation.
        totals = pd.DataFrame(scores).groupby([bins, sample.groups]).sum()
        by_bin = totals.groupby(level=0)
        between_bins = (by_bin.sum().to_numpy() ** 2 / by_bin.size().to_numpy()[:, None]).sum(axis=0)
        statistic = np.max(between_bins / np.maximum(totals.to_numpy().var(axis=0), 1e-12))
        if 2 * scores.shape[1] * chdtrc(by_bin.ngroups - 1, statistic) < MAX_P_VALUE:  # Bonferroni correction
            return True
    return False


def _compare_losses(sample: _Sample) -> float | None:
    losses = np.zeros((2, len(sample.y)))
    is_tested = np.zeros(len(sample.y), dtype=bool)
    for test, *training_sets in _iter_splits(sample):
        is_tested[test] = True
        losses[:, test] = [_compute_losses(sample, train, test) for train in training_sets]
    groups = pd.factorize(sample.groups[is_tested])[0]
    forward, shuffled = (np.bincount(groups, weights=row_losses[is_tested]) for row_losses in losses)
    if len(forward) < 2 or forward.sum() <= shuffled.sum():
        return None
    ratio = forward.sum() / max(shuffled.sum(), 1e-3 * forward.sum())
    differences = forward - shuffled
    is_significant = differences.mean() * np.sqrt(len(forward)) >= MIN_Z_SCORE * differences.std(ddof=1)
    return float(ratio) if is_significant and ratio >= MIN_LOSS_RATIO else None


def _iter_splits(sample: _Sample) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield test rows, earlier training rows, and equally many training rows from all periods.

    The test rows are half of the groups of one period, and neither training set has any of these groups.
    """
    rng = np.random.default_rng(0)
    groups, periods = sample.groups, sample.periods
    # Drawing the rows of a group and period together gives both training sets about equally many groups.
    blocks = groups * PERIOD_COUNT + periods
    for period in range(1, periods.max() + 1)[-TEST_PERIOD_COUNT:]:
        for parity in (0, 1):
            test = np.flatnonzero((periods == period) & (groups % 2 == parity))
            pool = np.flatnonzero(~np.isin(groups, groups[test]))
            earlier = pool[periods[pool] < period]
            if len(test) and len(earlier) >= MIN_TRAINING_ROWS:
                order = np.argsort(rng.permutation(blocks.max() + 1)[blocks[pool]], kind="stable")
                yield test, earlier, pool[order[: len(earlier)]]


def _compute_losses(sample: _Sample, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Return the squared error or the Brier score of each row in `test`."""
    forest_class = RandomForestRegressor if sample.y.dtype.kind == "f" else RandomForestClassifier
    forest = forest_class(TREE_COUNT, max_features=1.0, min_samples_leaf=max(3, len(train) // 30), random_state=0)
    predictions, probabilities = forest.fit_arrays(sample.X[train], sample.y[train]).predict_arrays(sample.X[test])
    if probabilities is None:
        return (predictions - sample.y[test]) ** 2
    is_true_class = sample.y[test, None] == forest.classes_
    return ((probabilities - is_true_class) ** 2).sum(axis=1) + ~is_true_class.any(axis=1)


def _sample_rows(dataset: Dataset, times: np.ndarray) -> np.ndarray:
    """Return a bounded sample of the rows that have a time. It depends on their content, not on their order."""
    rows = np.flatnonzero(~np.isnan(times))
    y = dataset.y[rows]
    features = _extract_features(dataset, rows, np.arange(min(MAX_HASHED_FEATURES, dataset.X.shape[1])))
    keys = pd.DataFrame(features).assign(time=times[rows], y=((y - y.min()) / (np.ptp(y) or 1) * 997.3).round())
    rows = rows[np.argsort(pd.util.hash_pandas_object(keys, index=False).to_numpy())]
    max_rows = int(np.clip(MAX_CELLS // dataset.X.shape[1], 5 * MIN_ROWS, MAX_ROWS))
    if len(rows) > max_rows:
        # Equally many rows of each class, so that drift in a rare class is visible.
        classes = dataset.y[rows] if dataset.schema.classes else np.zeros(len(rows), dtype=np.int64)
        strata = [rows[indices] for indices in pd.Series(classes).groupby(classes).indices.values()]
        quota = max(2, max_rows // len(strata))
        rows = np.concatenate(
            [stratum[np.linspace(0, len(stratum) - 1, min(quota, len(stratum)), dtype=np.intp)] for stratum in strata]
        )
    return np.random.default_rng(0).permutation(rows)


def _extract_features(dataset: Dataset, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return a block of X with categories coded alphabetically, because their stored codes depend on row order."""
    X = dataset.get_columns(rows, features)
    for values, index in zip(X.T, features, strict=True):
        if categories := dataset.schema.columns[index].categories:
            ranks = np.argsort(np.argsort(np.array(categories, dtype=object)))
            values[:] = np.append(ranks, np.nan)[np.nan_to_num(values, nan=-1).astype(np.intp)]
    return X


def _standardize_columns(values: np.ndarray) -> np.ndarray:
    """Return `values` with missing values at 0, the 1% tails clipped, and unit variance."""
    ordered = np.sort(values, axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=0, keepdims=True) - 1, 0)
    low, median, high = (
        np.take_along_axis(ordered, np.round(last * quantile).astype(np.intp), axis=0) for quantile in (0.01, 0.5, 0.99)
    )
    values = np.nan_to_num((np.clip(values, low, high) - median) / np.where(high > low, high - low, 1))
    deviations = values.std(axis=0)
    # Rounding makes the result independent of the scale of `values`.
    return ((values - values.mean(axis=0)) / np.where(deviations > 0, deviations, 1)).round(8)


def _select_features(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the indices of the `MAX_FEATURES` columns of `X` that have the highest correlation with `y`."""
    return np.argsort(-((X.T @ encode_targets(y)) ** 2).sum(axis=1), kind="stable")[:MAX_FEATURES]
