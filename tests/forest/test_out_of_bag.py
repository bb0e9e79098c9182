import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine

from fstrack.forest import RandomForestClassifier, RandomForestRegressor
from tests.shared import load_labeled_table

# The mean and standard deviation over repeated runs of R's randomForest with 500 trees.
R_RESULTS = json.loads(Path(__file__).with_name("r_random_forest.json").read_text())


@pytest.mark.parametrize(
    ("name", "file_name"), [("wine", None), ("glass", "glass.csv"), ("waveform40", "waveform40.csv.gz")]
)
def test_oob_error_and_importances_match_r(name, file_name):
    expected = R_RESULTS[name]
    model = RandomForestClassifier(500, oob_score=True, permutation_importance=True, random_state=0)
    model.fit(*(load_labeled_table(f"paper/{file_name}") if file_name else load_wine(return_X_y=True)))
    assert model.oob_error_ == pytest.approx(expected["oob_error"]["mean"], abs=4 * expected["oob_error"]["sd"] + 0.005)
    assert model.oob_score_ == 1 - model.oob_error_
    importances = {
        "mda": model.permutation_importances_,
        "mda_scaled": model.scaled_permutation_importances_,
        "gini": model.gini_importances_,
    }
    for measure, values in importances.items():
        mean, sd = np.array(expected[measure]["mean"]), np.array(expected[measure]["sd"])
        np.testing.assert_array_less(abs(values - mean), 4 * sd + 0.05 * mean.max())
        assert np.corrcoef(values, mean)[0, 1] >= 0.97


def test_permutation_importance_of_additive_term_is_twice_its_variance():
    X = np.random.default_rng(0).random((2000, 4))
    X[:, 3] = 1
    y = 6 * X[:, 0] + 3 * X[:, 1]
    model = RandomForestRegressor(50, oob_score=True, permutation_importance=True, random_state=0).fit(X, y)
    assert model.permutation_importances_ == pytest.approx([6, 1.5, 0, 0], rel=0.06, abs=0.01)
    assert model.scaled_permutation_importances_[3] == 0
    assert model.oob_score_ == pytest.approx(1 - np.mean((model.oob_prediction_ - y) ** 2) / y.var())


def test_oob_error_excludes_rows_in_every_bootstrap():
    X = np.arange(300.0).reshape(-1, 1)
    model = RandomForestRegressor(1, oob_score=True, random_state=0).fit(X, X[:, 0])
    errors = model.predict(X) - X[:, 0]  # exactly 0 for in-bag rows
    np.testing.assert_equal(np.isnan(model.oob_prediction_), errors == 0)
    assert model.oob_error_ == pytest.approx(np.mean(errors[errors != 0] ** 2))


def test_single_row_has_nan_oob_error_and_zero_importance():
    model = RandomForestClassifier(3, oob_score=True, permutation_importance=True).fit([[1.0]], [1])
    assert np.isnan(model.oob_error_)
    assert model.permutation_importances_.tolist() == model.feature_importances_.tolist() == [0]


def test_refit_removes_stale_optional_attributes():
    model = RandomForestClassifier(oob_score=True, permutation_importance=True).fit(np.eye(4), [0, 0, 1, 1])
    model.set_params(oob_score=False, permutation_importance=False).fit(np.eye(4), [0, 0, 1, 1])
    assert not {"oob_error_", "permutation_importances_"} & set(vars(model))
