from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from fstrack.data import make_dataset
from fstrack.preprocessing import assign_inner_folds, preprocess_fold
from fstrack.records.dataset import ColumnRoles
from tests import tables


@pytest.mark.parametrize("inputs", ["scaled", "tree"])
@given(st.integers(0, 1000))
def test_preprocess_fold_ignores_held_out_rows(inputs, seed):
    dataset = make_dataset(*tables.make_mixed_data(80, seed), ColumnRoles())
    train, features = np.arange(60), np.arange(dataset.X.shape[1])
    X, y = dataset.X.copy(), dataset.y.copy()
    X[60:], y[60:] = X[:20], 1 - y[60:]
    X[70] = np.nan
    before, after = (preprocess_fold(variant, train, 0) for variant in (dataset, replace(dataset, X=X, y=y)))
    assert_array_equal(before.transform_train(features, inputs), after.transform_train(features, inputs))
    assert_array_equal(before.get_selector_input()[0], after.get_selector_input()[0])
    assert np.isfinite(after.transform_test(np.arange(60, 80), features, inputs)).all()


def test_scaled_inputs_match_standard_scaler():
    X, y = tables.load_wine_data()
    fold, columns = preprocess_fold(make_dataset(X, y, ColumnRoles()), np.arange(120), 0), np.array([0, 4, 12])
    scaler = StandardScaler().fit(X.iloc[:120, columns])
    assert_allclose(
        fold.transform_test(np.arange(120, 178), columns, "scaled"), scaler.transform(X.iloc[120:, columns])
    )


def test_missing_value_gets_training_median_and_indicator():
    X = np.array([[1.5], [np.nan], [2.5], [9.5], [np.nan], [100.5]])
    fold = preprocess_fold(make_dataset(X, [0, 1] * 3, ColumnRoles(groups="none")), np.arange(4), 0)
    assert fold.transform_test(np.array([4, 5]), np.array([0]), "tree").tolist() == [[2.5, 1], [100.5, 0]]


@pytest.mark.parametrize("inputs", ["scaled", "tree"])
def test_transform_block_matches_transform_test(inputs):
    dataset = make_dataset(*tables.make_mixed_data(80), ColumnRoles())
    fold, rows = preprocess_fold(dataset, np.arange(60), 0), np.arange(60, 80)
    features = np.arange(dataset.X.shape[1])[::-1]
    expected = fold.transform_test(rows, features, inputs)
    assert_array_equal(fold.transform_block(dataset.X[np.ix_(rows, features)], features, inputs), expected)


def test_transform_block_imputes_feature_without_missing_training_values():
    X = np.array([[1.5], [2.5], [9.5], [100.5]])
    fold = preprocess_fold(make_dataset(X, [0, 1] * 2, ColumnRoles(groups="none")), np.arange(3), 0)
    assert fold.transform_block(np.array([[np.nan], [7.0]]), np.array([0]), "tree").tolist() == [[2.5], [7.0]]


@pytest.mark.parametrize("group_size", [1, 4])
def test_assign_inner_folds_with_times_is_contiguous(group_size):
    times = np.random.default_rng(0).permutation(100)
    groups = None if group_size == 1 else (times // group_size * 7) % 25
    dataset = make_dataset(*tables.make_noise(100, 2), ColumnRoles())
    folds = assign_inner_folds(replace(dataset, times=times.astype(float), groups=groups), np.arange(100), 0)
    assert_array_equal(folds, times // 20)


def test_assign_inner_folds_with_times_keeps_overlapping_groups_together():
    dataset, groups = make_dataset(*tables.make_noise(100, 2), ColumnRoles()), np.arange(100) % 10
    folds = assign_inner_folds(replace(dataset, times=np.arange(100.0), groups=groups), np.arange(100), 0)
    assert_array_equal(folds, groups // 2)
