"""The contract of every registered model, from its search space to its stored form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fstrack import load_study
from fstrack.models import MODELS
from tests import tables
from tests.runs import make_small_search

pytestmark = pytest.mark.parametrize(
    "model", [pytest.param(name, marks=[pytest.mark.slow] * (name in ("mlp", "irf"))) for name in MODELS.list_names()]
)


def run_study(model, X, y):
    search = make_small_search(5, models=model, sampler="random", selectors="fscore").fit(X, y)
    assert search.trials_.state.tolist() == ["complete"] * 5
    assert search.answer_.signal
    return search, load_study().model


def test_model_binary_with_mixed_columns(model):
    X, y = tables.make_mixed_data()
    search, stored_model = run_study(model, X, y)
    assert search.trials_.roc_auc.max() > 0.8
    assert_array_equal(stored_model.predict(X), search.predict(X))
    assert_allclose(stored_model.predict_proba(X).sum(1), 1, atol=1e-5)


def test_model_multiclass_with_class_absent_from_training_fold(model):
    X, y = tables.make_synthetic_data(classes=3)
    y[0] = 7
    search, stored_model = run_study(model, X, y)
    assert stored_model.predict_proba(X).shape == (len(X), 4)
    assert_array_equal(stored_model.predict_proba(X), search.predict_proba(X))


def test_model_regression_with_large_target_scale(model):
    X, y = tables.make_synthetic_data(classes=0)
    search, stored_model = run_study(model, X, 1e6 + 1e5 * y)
    assert search.trials_.r2.max() > 0.6
    assert_allclose(search.trials_.rmse, np.sqrt(search.trials_.mse))
    assert_array_equal(stored_model.predict(X), search.predict(X))
