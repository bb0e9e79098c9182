import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection

from fstrack import InputError
from fstrack.config.options import CV_SCHEMES
from tests import tables
from tests.runs import make_plan


def make_pairs(X, y, **params):
    return make_plan(X, y, models="cart", **params).splits.pairs


def to_sorted_lists(pairs):
    return [list(map(sorted, pair)) for pair in pairs]


@pytest.mark.parametrize(
    ("classes", "params", "splitter"),
    [
        (3, {}, model_selection.StratifiedKFold(10, shuffle=True, random_state=4)),
        (0, {"folds": 5}, model_selection.KFold(5, shuffle=True, random_state=4)),
        (2, {"repeats": 3}, model_selection.RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=4)),
        (2, {"cv": "holdout"}, model_selection.StratifiedShuffleSplit(1, train_size=0.7, random_state=4)),
        (2, {"cv": "loo"}, model_selection.LeaveOneOut()),
        (0, {"cv": "timeseries", "folds": 4}, model_selection.TimeSeriesSplit(4)),
        (0, {"cv": "timeseries"}, model_selection.TimeSeriesSplit(10)),
    ],
)
def test_folds_match_scikit_learn(classes, params, splitter):
    X, y = tables.make_synthetic_data(100, classes=classes)
    assert to_sorted_lists(make_pairs(X, y, random_state=4, **params)) == to_sorted_lists(splitter.split(X, y))


@given(st.sampled_from(CV_SCHEMES), st.integers(0, 1000), st.sampled_from([0, 2]), st.sampled_from([25, 350]))
def test_groups_are_disjoint_in_every_split(cv, seed, classes, group_count):
    X, y = tables.make_synthetic_data(800, 2, classes, seed)
    groups = np.sort(np.random.default_rng(seed).integers(group_count, size=len(y)))
    plan = make_plan(X, y, group_labels=groups, models="cart", cv=cv, random_state=seed, test_size=0.2, nested=2)
    rows = plan.dataset.source_rows
    inner_pairs = [(rows[train], rows[test]) for train, test in [*plan.splits.pairs, *plan.nested_splits]]
    for train, test in [*inner_pairs, plan.test_split]:
        assert len(test)
        assert not set(groups[train]) & set(groups[test])


def test_duplicate_rows_share_a_fold_by_default():
    X, y = tables.make_synthetic_data(60)
    assert all(not set(train % 60) & set(test % 60) for train, test in make_pairs(np.tile(X, (2, 1)), np.tile(y, 2)))


def test_bootstrap_trains_on_n_draws_and_tests_on_the_rest():
    rounds = make_pairs(*tables.make_synthetic_data(100), cv="bootstrap")
    assert all(len(train) == 100 and set(test) == set(range(100)) - set(train) for train, test in rounds)
    assert np.mean([len(test) for _, test in rounds]) == pytest.approx(36.6, abs=2)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"cv": "loo", "repeats": 2}, "cannot be repeated"),
        ({"folds": 20, "repeats": 1000}, "the limit is"),
        ({"cv": "kfold", "time_column": "c3"}, "needs cv timeseries or holdout"),
        ({"cv": [([0, 1, 2], [500])]}, "cannot split a table of 150 rows"),
        ({"cv": 2.5}, "cv must be"),
    ],
)
def test_invalid_scheme_raises(params, message):
    with pytest.raises(InputError, match=message):
        make_pairs(*tables.make_synthetic_data(), **params)


@given(st.integers(0, 1000), st.integers(3, 80), st.sampled_from([None, "timeseries", "holdout"]))
def test_time_column_puts_every_test_row_after_its_training_rows(seed, period_count, cv):
    X, y = tables.make_synthetic_data(300, 2, 0, seed)
    times = np.random.default_rng(seed).integers(period_count + 3, size=len(y))
    plan = make_plan(X.assign(week=times), y, models="cart", time_column="week", cv=cv, test_size=0.2, nested=2)
    rows = plan.dataset.source_rows
    inner_pairs = [(rows[train], rows[test]) for train, test in [*plan.splits.pairs, *plan.nested_splits]]
    assert all(times[train].max() < times[test].min() for train, test in [*inner_pairs, plan.test_split])


@pytest.mark.parametrize("params", [{}, {"cv": "timeseries"}])
@pytest.mark.parametrize("order", ["newest_first", "shuffled"])
def test_drifting_table_is_split_forward_in_any_row_order(params, order):
    X, y = tables.make_daily_data()
    rows = np.arange(400)[::-1] if order == "newest_first" else np.random.default_rng(0).permutation(400)
    pairs = make_pairs(X.iloc[rows], y.iloc[rows], **params)
    expected = model_selection.TimeSeriesSplit(5).split(X)
    assert to_sorted_lists((rows[train], rows[test]) for train, test in pairs) == to_sorted_lists(expected)


@pytest.mark.parametrize("params", [{"cv": "kfold"}, {"time_column": "none"}, {"groups": "noise"}])
def test_explicit_option_overrides_drift_detection(params):
    assert make_plan(*tables.make_daily_data(), **params).dataset.times is None


def test_bootstrap_groups_are_time_blocks_under_forward_validation():
    index = make_plan(*tables.make_daily_data()).splits.validation_index
    assert np.array_equal(index.group, np.sort(index.group))
    assert len(set(index.group)) == 20


@pytest.mark.parametrize("as_list", [False, True])
def test_outer_splits_follow_a_time_series_splitter(as_list):
    X, y = tables.make_synthetic_data(200, classes=0)
    splitter = model_selection.TimeSeriesSplit(3, gap=0 if as_list else 7)
    plan = make_plan(X, y, cv=list(splitter.split(X)) if as_list else splitter, test_size=0.1, nested=2)
    assert plan.test_split[1].tolist() == list(range(180, 200))
    for train, test in [plan.test_split, *plan.nested_splits]:
        assert test.min() - train.max() == splitter.gap + 1


def test_splitter_receives_the_original_arguments():
    X, y = tables.make_mixed_data(90)
    years, calls = pd.Series(np.repeat([2024, 2022, 2023], 30)), []

    class LatestYearSplit:
        def split(self, X, y, groups):
            calls.append((X, y, groups))
            yield np.flatnonzero(groups < groups.max()), np.flatnonzero(groups == groups.max())

    for arguments in ({"X": X, "group_labels": years}, {"X": X.assign(year=years), "groups": "year"}):
        assert make_pairs(y=y, cv=LatestYearSplit(), **arguments)[0][1].tolist() == list(range(30))
    assert all(actual.equals(expected) for actual, expected in zip(calls[0], (X, y, years), strict=True))
    plan = make_plan(X, y, group_labels=years, cv=LatestYearSplit(), test_size=0.2)
    assert set(years[plan.test_split[1]]) == {2024}


@pytest.mark.parametrize("test_size", [None, 0.25])
def test_predefined_split_keeps_its_rows_when_some_are_left_out(test_size):
    X, y = tables.make_synthetic_data(120, classes=0)
    y[[3, 50, 100]] = np.nan
    fold_of_row = np.arange(120) % 4
    plan = make_plan(X, y, cv=model_selection.PredefinedSplit(fold_of_row), test_size=test_size)
    test_folds = [set(fold_of_row[plan.dataset.source_rows[test]]) for _, test in plan.splits.pairs]
    if test_size:
        test_folds.append(set(fold_of_row[plan.full_dataset.source_rows[plan.test_split[1]]]))
    assert sorted(map(list, test_folds)) == [[0], [1], [2], [3]]
