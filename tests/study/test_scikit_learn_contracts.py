"""Splits, groups and scorers give the scores that `cross_val_score` gives on the same arguments."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context, metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from fstrack import InputError
from tests import tables
from tests.runs import run_small_study

CV = StratifiedKFold(3, shuffle=True, random_state=1)
ROWS = np.arange(150)
GROUPS = np.array(["north", "east", "west", "south", "center"])[ROWS % 5]


def compute_fold_scores(estimator, X, y, **params):
    return run_small_study(X, y, 1, models=[estimator], **params).trials[0].fold_scores


def compute_reference_scores(estimator, X, y, **params):
    return cross_val_score(make_pipeline(StandardScaler(), estimator), X, y, error_score="raise", **params)


def make_noisy_data():
    X, y = tables.make_synthetic_data(classes=0)
    return X, (y + 2 * np.random.default_rng(1).normal(size=len(y)) > 1.5).astype(int)


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        ([(fold != ROWS % 3, fold == ROWS % 3) for fold in range(3)], None),
        ([((ROWS >= 50).tolist(), (ROWS < 50).tolist())], None),
        ([(np.repeat(ROWS[:100], ROWS[:100] % 4), np.tile(ROWS[100:], 2)[:70])], None),
        ([(ROWS[:100], -1 - ROWS[:50])], None),
        (KFold(4), None),
        (GroupKFold(3), GROUPS),
        (LeaveOneGroupOut(), GROUPS),
    ],
    ids=["masks", "mask_lists", "repeated_indices", "negative_indices", "kfold", "group_kfold", "leave_one_group_out"],
)
def test_splits_match_cross_val_score(cv, groups):
    X, y = tables.make_synthetic_data(classes=0)
    actual = compute_fold_scores(Ridge(30), X, y, cv=cv, group_labels=groups)
    expected = -compute_reference_scores(Ridge(30), X, y, cv=cv, groups=groups, scoring="neg_mean_squared_error")
    assert_allclose(actual, expected)


def score_weighted_by_column(estimator, X, y):
    return np.average(estimator.predict(X) == y, weights=X["c2"].abs())


def score_subset_of_rows(estimator, X, y):
    is_selected = X.c3 > 0
    return estimator.score(X[is_selected], y[is_selected])


def score_mean_margin(estimator, X, y):
    return np.mean(estimator.decision_function(X) * (2 * y - 1))


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()], ids=["logistic", "linear_svc"])
@pytest.mark.parametrize(
    "scorer",
    [
        score_weighted_by_column,
        score_subset_of_rows,
        score_mean_margin,
        metrics.make_scorer(metrics.hinge_loss, response_method="decision_function", greater_is_better=False),
        metrics.make_scorer(metrics.f1_score),
        metrics.make_scorer(metrics.f1_score, pos_label=0),
        metrics.get_scorer("average_precision"),
    ],
    ids=["reads_x", "subset", "margin", "hinge", "f1", "f1_pos_label", "average_precision"],
)
@pytest.mark.parametrize("is_majority_positive", [False, True])
def test_scorer_matches_cross_val_score(estimator, scorer, is_majority_positive):
    X, y = make_noisy_data()
    y = 1 - y if is_majority_positive else y
    expected = compute_reference_scores(estimator, X, y, cv=CV, scoring=scorer)
    assert_allclose(compute_fold_scores(estimator, X, y, cv=CV, metric=scorer), expected, rtol=1e-6)


def compute_recall(y_true, y_pred, pos_label=1):
    return np.mean(y_pred[np.asarray(y_true) == pos_label] == pos_label)


@pytest.mark.parametrize("labels", [(1, 2), (2, 1), ("yes", "no"), ("no", "yes"), (True, False)], ids=str)
@pytest.mark.parametrize(
    "scorer",
    ["average_precision", "jaccard", "neg_brier_score", metrics.make_scorer(compute_recall)],
    ids=["average_precision", "jaccard", "brier", "custom"],
)
def test_scorer_scores_the_positive_class_for_any_label_type(scorer, labels):
    X, y = make_noisy_data()
    splits = list(CV.split(X, y))
    expected = compute_reference_scores(LogisticRegression(), X, y, cv=splits, scoring=scorer)
    relabeled = np.array(labels)[y]
    actual = compute_fold_scores(LogisticRegression(), X, relabeled, cv=splits, metric=scorer, positive=labels[1])
    assert_allclose(actual, expected, rtol=1e-3)


def test_scorer_receives_raw_rows_for_the_baseline_and_the_test_score():
    X, y = tables.make_mixed_data()

    def score_in_lima(estimator, X, y):
        is_lima = X.city == "Lima"
        return np.mean(estimator.predict(X[is_lima]) == y[is_lima])

    answer = run_small_study(X, y, 2, metric=score_in_lima, test_size=0.3).answer
    assert answer.baseline == pytest.approx(np.mean(y[X.city == "Lima"] == ">50K"), abs=0.1)
    assert answer.test.value > 0.7


def test_metric_function_without_make_scorer_raises():
    with pytest.raises(InputError, match="make_scorer"):
        run_small_study(*make_noisy_data(), metric=metrics.cohen_kappa_score)


def test_scikit_learn_config_reaches_the_workers():
    X, y = tables.make_synthetic_data()
    pipeline = make_pipeline(StandardScaler(), make_column_transformer(("passthrough", ["x0"])), LogisticRegression())
    with config_context(transform_output="pandas"):
        result = run_small_study(X, y, 1, models=[pipeline])
        assert isinstance(result.model.predict(X), np.ndarray | pd.Series)
    assert result.trials[0].state == "complete"
