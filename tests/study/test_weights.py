"""Row weights."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as sklearn_metrics
from sklearn.model_selection import PredefinedSplit

from fstrack import FeatureSearchCV, InputError
from fstrack.forest import IterativeRandomForestClassifier
from fstrack.models import MODELS, Problem
from fstrack.serving.estimator import fit_estimator
from tests import tables
from tests.runs import make_small_search, run_small_study

ROW_COUNT = 120
WEIGHTS = np.random.default_rng(0).integers(1, 4, ROW_COUNT)
REPEATED = np.repeat(np.arange(ROW_COUNT), WEIGHTS)
FOLDS = np.arange(ROW_COUNT) % 3


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("name", "params"), [("linear", {}), ("cart", {"max_depth": 3}), ("svm", {"C": 1.0, "gamma": 0.1})]
)
def test_weighted_fit_equals_repeated_rows(name, params, classes):
    X, y = (item.to_numpy() for item in tables.make_synthetic_data(ROW_COUNT, 3, classes))
    build = partial(MODELS.get(name).build_estimator, Problem(ROW_COUNT, 3, classes), params, 0)
    weighted = fit_estimator(build, X, y, classes, sample_weight=WEIGHTS.astype(float)).predict_outputs(X)
    repeated = fit_estimator(build, X[REPEATED], y[REPEATED], classes).predict_outputs(X)
    assert_allclose(weighted[bool(classes)], repeated[bool(classes)], atol=0.02 if name == "svm" else 1e-4)


@pytest.mark.parametrize("name", ["rf", "extra_trees", "irf", "boosting", "mlp"])
def test_randomized_model_follows_heavier_rows(name):
    X = np.random.default_rng(0).integers(0, 2, (400, 2)).astype(float)
    y, weights = np.arange(400) % 2, np.where(np.arange(400) % 2, 4.0, 1.0)
    params = {} if name == "mlp" else {"n_estimators": 30}
    build = partial(MODELS.get(name).build_estimator, Problem(400, 2, 2), params, 0)
    probabilities = fit_estimator(build, X, y, 2, sample_weight=weights).predict_outputs(X)[1]
    assert probabilities[:, 1].mean() == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_weighted_study_equals_repeated_rows(classes):
    X, y = tables.make_synthetic_data(ROW_COUNT, classes=classes)
    options = {"models": "linear", "selectors": "anova,mutual_info,rfe", "sweep": True, "k": 3, "groups": "none"}
    weighted = run_small_study(X.assign(count=WEIGHTS), y, None, weights="count", cv=PredefinedSplit(FOLDS), **options)
    repeated = run_small_study(X.iloc[REPEATED], y.iloc[REPEATED], None, cv=PredefinedSplit(FOLDS[REPEATED]), **options)
    names = ["error", "f1", "roc_auc", "pr_auc", "log_loss", "brier"] if classes else ["mse", "mae", "r2"]
    for first, second in zip(weighted.trials, repeated.trials, strict=True):
        assert_array_equal(first.selection.frequency, second.selection.frequency)
        assert_allclose([first.metrics[name] for name in names], [second.metrics[name] for name in names], rtol=1e-3)
    assert weighted.answer.baseline == pytest.approx(repeated.answer.baseline)


def test_weights_from_python_reach_metrics_and_identity():
    X, y = tables.make_synthetic_data(ROW_COUNT)
    weights = np.random.default_rng(1).uniform(0.1, 5, ROW_COUNT)
    search = make_small_search(2, models="linear,knn", name="weighted").fit(X, y, sample_weight=weights)
    assert set(search.trials_["model"]) == {"linear"}
    assert any("knn" in notice for notice in search.answer_.notices)
    expected = sklearn_metrics.accuracy_score(y, search.predict(X), sample_weight=weights)
    assert search.score(X, y, weights) == pytest.approx(expected)
    with pytest.raises(InputError, match="weighted"):
        search.fit(X, y, sample_weight=weights[::-1])


def test_selector_without_weights_is_left_out():
    X, y = tables.make_synthetic_data(ROW_COUNT)
    selectors = ["anova", lambda X, y: X.std(0)]
    result = run_small_study(X.assign(w=WEIGHTS), y, 4, weights="w", selectors=selectors)
    assert {trial.pipeline.selector for trial in result.trials} == {"none", "anova"}
    assert any("lambda" in notice for notice in result.answer.notices)


@pytest.mark.parametrize(
    ("weights", "message"),
    [(-WEIGHTS, "negative"), (np.where(FOLDS, 1, np.nan), "missing"), (0 * WEIGHTS, "all zero"), (WEIGHTS[1:], "119")],
)
def test_invalid_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        FeatureSearchCV(2).fit(*tables.make_synthetic_data(ROW_COUNT), sample_weight=weights)


def test_interactions_use_weights_of_the_fit(monkeypatch):
    received, find_interactions = [], IterativeRandomForestClassifier.interactions

    def record_weights(self, X, y, sample_weight=None):
        received.append(sample_weight)
        return find_interactions(self, X, y, sample_weight=sample_weight)

    monkeypatch.setattr(IterativeRandomForestClassifier, "interactions", record_weights)
    X, y = tables.make_synthetic_data(ROW_COUNT, 3)
    run_small_study(X.assign(w=WEIGHTS), y, 1, models="irf", weights="w")
    assert_array_equal(received, [WEIGHTS])
