"""The rules that make a study's scores trustworthy."""

import time

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fstrack import FeatureSearchCV, FstrackWarning
from fstrack.analysis.exports import build_trials_frame
from fstrack.analysis.leaderboard import Leaderboard
from tests import tables
from tests.runs import drop_volatile_columns, get_runs, make_plan, make_small_search, read_artifact, run_small_study
from tests.shared import load_labeled_table

DEFAULT_SPACE = {"selectors": None, "models": None}


def to_frame(result):
    return build_trials_frame(Leaderboard(result.info, result.trials))


def test_trial_equals_the_same_scikit_learn_pipeline():
    X, y = tables.load_wine_data()
    FeatureSearchCV(8, selectors="anova", models="svm", random_state=3).fit(X, y)
    for run in get_runs("trial"):
        params = run.data.params
        svm = SVC(C=float(params["svm.C"]), gamma=float(params["svm.gamma"]))
        pipeline = make_pipeline(SelectKBest(f_classif, k=int(params["k"])), StandardScaler(), svm)
        expected = cross_val_predict(pipeline, X, y, cv=StratifiedKFold(10, shuffle=True, random_state=3))
        assert run.data.metrics["error"] == pytest.approx(np.mean(expected != y))
        assert read_artifact(run, "predictions.csv").sort_values("row").predicted.tolist() == expected.tolist()


def test_trials_on_noise_average_chance():
    X, y = tables.make_noise(100, 2000)
    result = run_small_study(X, y, 20, cv=10, k=10, sampler="random", selectors="fscore,anova,mutual_info")
    assert to_frame(result).accuracy.mean() == pytest.approx(0.5, abs=0.08)
    assert len(result.model.features) == 10
    assert result.answer.verdict[0].startswith("No signal was found.")


def test_imbalanced_noise_has_no_signal():
    answer = run_small_study(tables.make_noise(200, 50)[0], np.arange(200) % 8 == 0, 30).answer
    assert (answer.metric, answer.signal) == ("f1", False)
    assert answer.baseline == pytest.approx(2 / 9)


def test_majority_class_predictor_is_not_selected_on_imbalanced_data():
    X, y = tables.make_noise(100, 5)[0], np.repeat(["dog", "cat"], [95, 5])
    X[95:, 0] += 2
    result = run_small_study(X, y, 25, cv=10, **DEFAULT_SPACE)
    assert result.answer.best.metrics["recall"] > 0
    assert "cat" in result.model.predict(X)


@pytest.mark.parametrize("params", [{}, {"sampler": "random"}, {"prune": True, "cv": 6}])
def test_n_jobs_does_not_change_results(params):
    X, y = tables.make_mixed_data()
    first, second = (run_small_study(X, y, 24, n_jobs=n_jobs, **DEFAULT_SPACE, **params) for n_jobs in (1, 2))
    frames = (drop_volatile_columns(to_frame(result)) for result in (first, second))
    pd.testing.assert_frame_equal(*frames, check_exact=True)
    assert (first.model.features, first.answer.expected) == (second.model.features, second.answer.expected)


def test_rankings_and_candidates_are_computed_once():
    row_counts = []

    def score_variance(X, y):
        row_counts.append(len(y))
        return X.var(0)

    X, y = tables.make_synthetic_data(columns=3)
    space = {"cart": {"max_depth": [1, 2], "min_samples_leaf": 1}}
    result = run_small_study(X, y, 100, selectors=[score_variance, "anova"], models="cart", space=space)
    assert len(result.trials) == len({trial.candidate.key for trial in result.trials}) == 2 * (2 * 2 + 1)
    assert result.answer.stopped == "exhausted"
    assert row_counts == [100] * 3


def test_labels_of_test_rows_do_not_affect_the_search():
    X, y = tables.make_synthetic_data(200)
    test_rows, shuffled = make_plan(X, y, test_size=0.3).test_split[1], y.to_numpy().copy()
    shuffled[test_rows] = np.random.default_rng(0).permutation(shuffled[test_rows])
    first, second = (run_small_study(X, target, 12, test_size=0.3) for target in (y, shuffled))
    assert first.answer.best.params == second.answer.best.params
    assert first.model.features == second.model.features
    assert first.answer.test.value < 0.2 < 0.35 < second.answer.test.value
    assert first.answer.test.rows == 60
    assert not set(first.trials[0].predictions.validation_index.row) & set(test_rows)


def test_nested_score_equals_a_search_in_each_outer_fold():
    X, y = tables.make_synthetic_data(120)
    errors = []
    for train, test in StratifiedKFold(2, shuffle=True, random_state=0).split(X, y):
        errors += (
            run_small_study(X.iloc[train], y.iloc[train], 5).model.predict(X.iloc[test]) != y.iloc[test]
        ).tolist()
    result = run_small_study(X, y, 5, nested=2)
    assert (result.answer.nested.value, result.answer.nested.rows) == (pytest.approx(np.mean(errors)), 120)
    assert len(result.trials) == 5


def test_missing_nested_score_has_a_notice():
    class SlowOnSmallFolds(GaussianNB):
        def fit(self, X, y):
            time.sleep(3 * (len(y) < 75))
            return super().fit(X, y)

    X, y = tables.make_synthetic_data()
    run_small_study(X, y, 1)  # loads the kernels, which would otherwise use up the timeout
    answer = run_small_study(X, y, 1, models=SlowOnSmallFolds(), nested=2, timeout=4).answer
    assert answer.nested is None
    assert "timeout" in answer.notices[answer.notice_codes.index("no_nested_score")]


@pytest.mark.parametrize("params", [{}, {"drop": "patient_id"}])
def test_repeated_patients_are_grouped_in_every_score(params):
    X, y = tables.make_patient_data()
    answer = run_small_study(X, y, 8, folds=5, models="knn", test_size=0.3, nested=2, **params).answer
    assert "patient_id" in answer.validation
    assert "patient_id" not in answer.data.features
    assert min(answer.expected.value, answer.test.value, answer.nested.value) > 0.25
    assert not answer.signal


def test_leak_notice_is_a_warning_in_python():
    with pytest.warns(FstrackWarning, match=r"patient_id.*\(groups='none'\)") as records:
        make_small_search(1).fit(*tables.make_patient_data())
    assert __file__ in [record.filename for record in records]


@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(3)], ids=["default", "splitter"])
def test_drifting_target_is_scored_forward_in_every_score(cv):
    X, y = tables.make_daily_data()
    shuffled = run_small_study(X, y, 1, cv="kfold", models="rf").answer.expected.value
    answer = run_small_study(X, y, 1, cv=cv, models="rf", test_size=0.2, nested=2).answer
    assert min(answer.expected.value, answer.test.value, answer.nested.value) > 4 * shuffled


def test_final_features_are_the_consensus_of_the_folds():
    X, y = tables.make_noise(60, 400)
    result = run_small_study(X, y, 4, k=6, folds=5, selectors="rf_importance", models="linear")
    frequency = result.trials[result.answer.best.trial].selection.frequency
    assert frequency[result.model.columns].min() >= np.delete(frequency, result.model.columns).max()
    assert sorted(result.answer.best.features) == sorted(result.model.features)


@pytest.mark.slow
def test_final_features_on_wide_data_change_little_with_the_seed():
    X, y = load_labeled_table("wide/prostate_ge.csv.gz")
    params = {"k": 6, "folds": 5, "selectors": "rf_importance", "models": "linear"}
    first, second = (set(run_small_study(X, y, 2, random_state=seed, **params).model.features) for seed in (0, 1))
    assert len(first & second) >= 4


def test_all_features_trial_reports_a_real_ranking():
    X, y = tables.make_synthetic_data()
    search = make_small_search(1).fit(X.iloc[:, ::-1], y)
    assert search.best_params_["selector"] == "none"
    assert search.best_features_[:2] == ["c0", "c1"]
    assert read_artifact(get_runs("trial")[0], "ranking.csv").feature[:2].tolist() == ["c0", "c1"]


def test_selection_gain_excludes_the_effect_of_hyperparameters():
    X, y = tables.make_synthetic_data(400, 3, 0)
    space = {"linear": {"alpha": [1e4, 1e-3]}}
    result = run_small_study(X, y, 10, k=2, selectors="anova", models="linear", space=space)
    assert result.trials[0].metrics["mse"] > 4
    assert result.answer.selection_gain.gain < 0.05


def test_selection_gain_exists_where_hyperparameters_scale_with_k():
    assert run_small_study(*tables.make_synthetic_data(), 8, k=2, models="svm").answer.selection_gain.selection_won
