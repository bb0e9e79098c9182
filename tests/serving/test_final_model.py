"""The final model of a whole study."""

import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

from fstrack import InputError, load_study
from tests import tables
from tests.runs import get_runs, make_small_search, read_artifact
from tests.serving.models import fit_model

IRREGULAR_ROWS = pd.DataFrame({"city": ["Lima", "Atlantis", None, "Oslo"], "extra": 1, "age": [70, 75, None, 20]})


@pytest.fixture
def search():
    search = make_small_search(models="svm", k=2).fit(*tables.make_mixed_data())
    assert set(search.best_features_) == {"age", "city"}
    return search


def test_prediction_interfaces_agree_on_irregular_rows(search, cli):
    expected = search.predict(IRREGULAR_ROWS)
    assert (expected[0], expected[3]) == (">50K", "<=50K")
    model = mlflow.pyfunc.load_model(search.model_uri_)
    assert_array_equal(model.predict(IRREGULAR_ROWS), expected)
    assert_array_equal(model.predict(IRREGULAR_ROWS.astype({"city": "category"})), expected)
    assert_allclose(model.predict(IRREGULAR_ROWS, params={"probabilities": True}), search.predict_proba(IRREGULAR_ROWS))
    IRREGULAR_ROWS.to_csv("new.csv", sep=";", decimal=",", index=False)
    assert cli("predict new.csv -o out.csv").status == 0
    output = pd.read_csv("out.csv")
    assert output.prediction.tolist() == expected.tolist()
    assert_allclose(output[["score_<=50K", "score_>50K"]], search.predict_proba(IRREGULAR_ROWS))


def test_predict_missing_column_is_named(search, cli):
    rows = IRREGULAR_ROWS.drop(columns="age")
    for model in (search, mlflow.pyfunc.load_model(search.model_uri_)):
        with pytest.raises(InputError, match="age"):
            model.predict(rows)
    rows.to_csv("new.csv", index=False)
    result = cli("predict new.csv -o out.csv")
    assert (result.status, "age" in result.err, Path("out.csv").exists()) == (2, True, False)


def test_predict_command_scores_labeled_rows(search, cli):
    X, y = tables.make_mixed_data(seed=1)
    scores = cli("predict", tables.save_table(X, y), "-o out.csv --json").json["metrics"]
    assert scores["accuracy"] == pytest.approx(search.score(X, y))


def test_threshold_rules_use_out_of_fold_probabilities():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.normal(size=(400, 2)), columns=["a", "b"])
    y = (X.a + generator.normal(size=400) > 1.5).to_numpy()
    thresholds = {}
    for rule in ("roc", "bep"):
        make_small_search(1, models="linear", threshold=rule, name=rule).fit(X, y)
        thresholds[rule] = load_study(rule).model.threshold
    predictions = read_artifact(get_runs("trial")[0], "predictions.csv")
    probabilities, y_true = predictions.score_True.to_numpy(), y[predictions.row]

    def compute_corner_distance(threshold):
        return np.hypot((probabilities[y_true] < threshold).mean(), (probabilities[~y_true] >= threshold).mean())

    # Precision equals recall where the number of predicted positives equals the number of positives.
    assert (probabilities >= thresholds["bep"] - 1e-9).sum() == y_true.sum()
    min_distance = min(map(compute_corner_distance, probabilities))
    assert compute_corner_distance(thresholds["roc"] - 1e-9) == pytest.approx(min_distance)
    assert compute_corner_distance(thresholds["bep"] - 1e-9) > min_distance + 0.02


@pytest.mark.parametrize("rule", ["roc", 0.2])
def test_threshold_is_stored_and_applied(rule):
    X, y = tables.make_mixed_data()
    threshold = make_small_search(2, models="svm", threshold=rule).fit(X, y).answer_.threshold
    model = load_study().model
    assert model.threshold == threshold
    if rule != "roc":
        assert threshold == rule
    assert_array_equal(model.predict(X) == ">50K", model.predict_proba(X)[:, 1] >= threshold)


def test_registered_model_loads_by_name(fluent_mlflow):
    X, y = tables.make_synthetic_data()
    search = make_small_search(2, register="churn").fit(X, y)
    assert_array_equal(fluent_mlflow.pyfunc.load_model("models:/churn/1").predict(X), search.predict(X))


def test_study_with_class_in_main_reports_model_not_stored(monkeypatch):
    estimator_class = type("ScriptClassifier", (GaussianNB,), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "ScriptClassifier", estimator_class, raising=False)
    X, y = tables.make_synthetic_data()
    search = make_small_search(1, models=[estimator_class()]).fit(X, y)
    assert search.model_uri_ is None
    assert any("__main__.ScriptClassifier" in str(notice) for notice in search.answer_.notices)
    assert search.score(X, y) > 0.8


def test_column_that_was_empty_in_training_accepts_any_value():
    X, y = tables.make_synthetic_data()
    model = fit_model("linear", X.assign(remark=None), y)
    assert_array_equal(model.predict(X.assign(remark="late")), model.predict(X.assign(remark=None)))
