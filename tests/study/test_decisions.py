"""Error costs, operating points and prediction intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score

from fstrack import InputError
from tests import tables
from tests.runs import run_small_study


def make_risk_data(rows, seed):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.normal(size=(rows, 3))).add_prefix("c")
    risk = expit(2 * X.c0 - 2.5)
    return X, (generator.random(rows) < risk).astype(int), risk


X, y, _ = make_risk_data(2000, 0)
X_NEW, Y_NEW, RISK = make_risk_data(20_000, 1)


def test_error_costs_reach_bayes_cost():
    result = run_small_study(X, y, 3, models="linear", error_costs="fn=5,fp=1")

    def compute_cost(y_pred):
        return np.mean(5 * (y_pred < Y_NEW) + (y_pred > Y_NEW))

    cost, expected = compute_cost(result.model.predict(X_NEW)), result.answer.expected
    assert result.answer.metric == "cost"
    assert cost < 1.05 * compute_cost(RISK > 1 / 6) < compute_cost(RISK > 0.5)
    assert expected.low < cost < expected.high


def test_cost_matrix_avoids_expensive_error():
    X, y = tables.make_synthetic_data(300, classes=3)
    costs = [[0, 1, 1], [1, 0, 1], [30, 30, 0]]
    model = run_small_study(X, y, 2, models="linear", error_costs=costs).model
    assert_array_equal(model.predict(X), (model.predict_proba(X) @ costs).argmin(1))
    assert recall_score(y == 2, model.predict(X) == 2) > 0.97


@pytest.mark.parametrize(
    ("rule", "level", "score", "metric"),
    [
        ("specificity", 0.9, lambda *labels: recall_score(*labels, pos_label=0), "recall"),
        ("recall", 0.8, recall_score, "specificity"),
        ("precision", 0.7, precision_score, "recall"),
    ],
)
def test_required_level_holds_on_new_rows(rule, level, score, metric):
    result = run_small_study(X, y, 2, models="linear", threshold=f"{rule}={level}")
    assert result.answer.metric == metric
    assert score(Y_NEW, result.model.predict(X_NEW)) == pytest.approx(level, abs=0.05)


def test_imbalance_is_corrected_by_threshold_alone():
    result = run_small_study(X, y, 6, models="linear")
    assert result.answer.metric == "f1"
    assert result.model.threshold < 0.45
    assert not any("class_weight" in trial.pipeline.params for trial in result.trials)
    assert result.model.predict_proba(X_NEW)[:, 1].mean() == pytest.approx(Y_NEW.mean(), abs=0.02)


@pytest.mark.parametrize(
    "params",
    [
        {"error_costs": "fn=five"},
        {"error_costs": "fx=5"},
        {"error_costs": "fn=0,fp=0"},
        {"error_costs": [[0, 1]]},
        {"threshold": "specificity=90"},
        {"metric": "cost"},
    ],
)
def test_invalid_decision_rule_is_refused(params):
    with pytest.raises(InputError, match=r"error_costs|threshold|specificity"):
        run_small_study(X, y, 1, **params)


def test_interval_covers_and_widens_with_noise():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.uniform(size=(11_000, 2)), columns=["size", "spread"])
    y = 10 * X["size"] + (0.2 + 2 * X["spread"]) * generator.normal(size=len(X))
    model = run_small_study(X[:1000], y[:1000], 1, models="linear").model
    lower, upper = model.predict_interval(X[1000:], 0.9).T
    is_covered, is_noisy = (lower <= y[1000:]) & (y[1000:] <= upper), X["spread"][1000:] > 0.5
    assert is_covered.mean() == pytest.approx(0.9, abs=0.03)
    assert is_covered[is_noisy].mean() > 0.86  # a constant width covers 0.82 of these
    assert (upper - lower)[is_noisy].mean() > 1.8 * (upper - lower)[~is_noisy].mean()
    with pytest.raises(InputError, match="between 0 and 1"):
        model.predict_interval(X, 90)


def test_skewed_target_is_fitted_on_log_scale():
    X, signal = tables.make_synthetic_data(400, classes=0)
    y = np.exp(signal / 2.5)
    result = run_small_study(X, y, 8, models="linear", pick="best")
    assert result.answer.best.params["log_target"]
    assert np.mean((result.model.predict(X) - y) ** 2) == pytest.approx(result.answer.best.value, rel=0.5)
