"""Every search strategy of the tree builder finds the optimal split."""

import numpy as np
import pytest
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st

from fstrack.forest import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier


def make_column(rng, kind, n_samples):
    if kind == "continuous":
        return rng.permutation(n_samples)
    if kind == "sparse":
        return rng.integers(-3, 60, n_samples) * (rng.random(n_samples) < 0.1)
    return rng.integers(kind, size=n_samples)


def compute_impurity(y, weights, criterion):
    """Return the impurity of `y` times the sum of `weights`, computed from its definition."""
    if criterion == "squared_error":
        return weights @ (y - np.average(y, weights=weights)) ** 2
    totals = np.bincount(y, weights)
    proportions = totals[totals > 0] / weights.sum()
    return weights.sum() * (
        1 - proportions @ proportions if criterion == "gini" else -proportions @ np.log2(proportions)
    )


def iterate_nodes(tree, X, rows):
    pending = [(0, rows)]
    while pending:
        node, rows = pending.pop()
        link, left = tree.node_links_[node], None
        if link > 0:
            left = X[rows, tree.node_columns_[node]] <= tree.node_values_[node]
            pending += [(node + link, rows[left]), (node + link + 1, rows[~left])]
        yield rows, left


def assert_optimal_splits(X, y, weights, criterion, min_leaf, depth):
    model, reference = (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier)
    if criterion == "squared_error":
        model, reference = DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor
    params = {"criterion": criterion, "min_samples_leaf": min_leaf, "random_state": 0}
    tree = model(max_depth=depth, **params).fit(X, y, weights)

    def sum_impurities(*children):
        return sum(compute_impurity(y[child], weights[child], criterion) for child in children if len(child))

    leaf_impurity, root_rows = 0.0, np.flatnonzero(weights)
    for rows, left in iterate_nodes(tree, X, root_rows):
        if left is None:
            leaf_impurity += sum_impurities(rows)
            continue
        stump = reference(max_depth=1, **params).fit(X[rows], y[rows], weights[rows])
        best = stump.apply(X[rows]) == 1
        assert min(left.sum(), (~left).sum()) >= min_leaf
        assert sum_impurities(rows[left], rows[~left]) == pytest.approx(
            sum_impurities(rows[best], rows[~best]), abs=1e-8
        )
    assert tree.gini_importances_.sum() == pytest.approx(sum_impurities(root_rows) - leaf_impurity, abs=1e-7)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@settings(max_examples=120)
@given(
    seed=st.integers(0, 10_000),
    n_samples=st.sampled_from([3, 16, 17, 33, 120, 700, 3_000]),
    kinds=st.lists(st.sampled_from(["continuous", "sparse", 1, 2, 5, 20, 90]), min_size=1, max_size=3),
    criterion=st.sampled_from(["gini", "entropy", "squared_error"]),
    n_classes=st.sampled_from([2, 3, 25]),
    min_leaf=st.sampled_from([1, 1, 2, 9]),
    weighted=st.booleans(),
)
def test_split_impurity_matches_sklearn(seed, n_samples, kinds, criterion, n_classes, min_leaf, weighted):
    rng = np.random.default_rng(seed)
    X = np.column_stack([make_column(rng, kind, n_samples) for kind in kinds]).astype(float)
    signal = X[:, 0] / (X[:, 0].std() or 1) + rng.normal(size=n_samples)
    y = signal if criterion == "squared_error" else (signal * 2).astype(int) % n_classes
    weights = rng.uniform(0.1, 3, n_samples) * (np.arange(n_samples) % 5 != 1) if weighted else np.ones(n_samples)
    assert_optimal_splits(X, y, weights, criterion, min_leaf, depth=4)


@pytest.mark.parametrize(("criterion", "n_classes"), [("squared_error", None), ("gini", 2), ("gini", 4)])
def test_splits_are_optimal_with_uint32_ranks(criterion, n_classes):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.permutation(70_000) for _ in range(2)]).astype(float)
    y = rng.integers(n_classes, size=len(X)) if n_classes else rng.normal(size=len(X))
    assert_optimal_splits(X, y, (np.arange(len(X)) < 150).astype(float), criterion, min_leaf=1, depth=3)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_depth": 3},
        {"min_weight_fraction_leaf": 0.03},
        {"min_samples_leaf": 7},
        {"min_samples_split": 40},
        {"min_samples_leaf": 0.05},
        {"min_samples_split": 0.2},
    ],
)
def test_stopping_criteria_match_sklearn(params):
    rng = np.random.default_rng(1)
    X, y = rng.permutation(400).reshape(-1, 1), rng.normal(size=400)
    X_test = rng.uniform(-5, 405, (500, 1))
    expected = sklearn.tree.DecisionTreeRegressor(**params).fit(X, y).predict(X_test)
    assert DecisionTreeRegressor(**params).fit(X, y).predict(X_test) == pytest.approx(expected)


def test_zero_gain_split_is_accepted_on_xor():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y


def test_thresholds_separate_extreme_and_adjacent_values():
    X, y = np.array([[-1.7e308], [1.0], [np.nextafter(1.0, 2)], [1.6e308], [1.7e308]]), np.array([0, 1, 0, 1, 0])
    assert DecisionTreeClassifier().fit_arrays(X, y).predict_arrays(X)[0].tolist() == y.tolist()


def test_split_is_found_with_large_target_offset():
    X = np.arange(100.0).reshape(-1, 1)
    y = 1e12 + (X[:, 0] > 30)
    assert DecisionTreeRegressor(max_depth=1).fit(X, y).predict(X).tolist() == y.tolist()


def test_feature_sampling_skips_constant_features():
    X, y = np.zeros((40, 30)), np.arange(40) % 2
    X[:, 17] = y
    forest = RandomForestClassifier(10, max_features=1, random_state=0).fit(X, y)
    assert forest.predict_proba(X)[:, 1].tolist() == y.tolist()


def test_impure_leaf_predicts_weighted_proportions():
    tree = DecisionTreeClassifier(class_weight={"a": 2}).fit(np.zeros((4, 1)), ["a", "b", "b", "c"], [1, 1, 2, 5])
    assert tree.predict_proba([[0]])[0] == pytest.approx([0.2, 0.3, 0.5])


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("squared_error", None), ("gini", 2), ("gini", 4), ("gini", 25), ("entropy", 3)]
)
def test_sparse_split_impurity_matches_sklearn(criterion, n_classes):
    rng = np.random.default_rng(0)
    shape = 2_600, 40
    X = rng.integers(1, np.geomspace(2, 3_000, shape[1]), shape) * (rng.random(shape) < 0.12).astype(float)
    signal = (X / X.max(axis=0)).sum(axis=1) + rng.normal(0, 0.5, len(X))
    y = (signal * 3).astype(int) % n_classes if n_classes else signal
    weights = rng.uniform(0.1, 3, len(X)) * (np.arange(len(X)) % 5 != 1)
    assert_optimal_splits(X, y, weights, criterion, min_leaf=1, depth=9)


def test_sparse_path_matches_dense_path():
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.1, (1500, 70)).astype(float), rng.normal(size=1500)
    sparse, dense = (DecisionTreeRegressor(max_depth=25).fit(X_train, y) for X_train in (X, -X))
    assert sparse.predict(X) == pytest.approx(dense.predict(-X))
