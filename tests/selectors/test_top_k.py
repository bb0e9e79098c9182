import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.feature_selection import f_classif
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fstrack import InputError, TopK
from tests import tables


@parametrize_with_checks([TopK(k=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_top_k_works_in_pipeline():
    assert cross_val_score(make_pipeline(TopK("cmim", 2), GaussianNB()), *tables.make_synthetic_data()).mean() > 0.85


def test_transform_preserves_values_and_column_order():
    X, y = tables.make_mixed_data()
    top_k = pickle.loads(pickle.dumps(TopK(k=2).set_output(transform="pandas").fit(X, y)))
    assert top_k.transform(X).equals(X[["age", "city"]])


def test_top_k_accepts_score_function():
    assert list(TopK(f_classif, 2).fit(*tables.make_synthetic_data()).get_feature_names_out()) == ["c0", "c1"]


@pytest.mark.parametrize(
    ("top_k", "message"),
    [
        (TopK("fscor"), "did you mean 'fscore'"),
        (TopK(k=0), "k must be"),
        (TopK(binning="kmeans"), "binning"),
        (TopK(random_state=-1), "random_state"),
    ],
)
def test_fit_error_names_invalid_parameter(top_k, message):
    with pytest.raises(InputError, match=message):
        top_k.fit(*tables.make_synthetic_data())


@pytest.mark.parametrize("selector", ["fscore", "cmim", "rf_importance"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_fit_numeric_input_matches_object_input(selector, task):
    X, y = tables.load_wine_data()
    y = y.mask(y.index % 20 == 0)
    numeric, parsed = (TopK(selector, task=task).fit(table, y) for table in (X, X.astype(object)))
    assert_array_equal(numeric.ranking_, parsed.ranking_)
    assert_array_equal(numeric.scores_, parsed.scores_)


def test_default_selector_is_not_misled_by_near_constant_class():
    X, y = tables.make_noise(100, 5)
    X[:, 3] += 2 * y
    X[y == 0, 1] = 1e-3 * X[y == 0, 1] + 0.2
    assert np.flatnonzero(TopK("fscore", 1).fit(X, y).get_support()).tolist() == [1]
    assert np.flatnonzero(TopK(k=1).fit(X, y).get_support()).tolist() == [3]
