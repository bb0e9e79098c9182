"""Each way to validate, score and search, in a whole study."""

import numpy as np
import optuna
import pytest
from scipy import sparse
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.model_selection import ShuffleSplit

from fstrack import FeatureSearchCV, InputError
from fstrack.config.options import CV_SCHEMES
from tests import tables
from tests.runs import get_artifact_directory, get_runs, make_small_search, read_artifact


@pytest.mark.parametrize("classes", [2, 0])
@pytest.mark.parametrize("cv", [*CV_SCHEMES, ShuffleSplit(3, random_state=0)], ids=str)
def test_every_cv_scheme_finds_the_signal(cv, classes):
    search = make_small_search(5, cv=cv).fit(*tables.make_synthetic_data(120, 4, classes))
    assert search.answer_.signal
    assert search.trials_["roc_auc" if classes else "r2"].max() > 0.7
    figures = {path.name for path in get_artifact_directory(get_runs("trial")[0]).glob("*.svg")}
    assert ({"roc.svg", "pr.svg"} if classes else {"predicted.svg", "residuals.svg"}) <= figures
    if cv == "bootstrap":
        metric = search.answer_.metric
        assert (search.trials_[f"{metric}_632"] <= search.trials_[f"{metric}_632plus"]).all()


@pytest.mark.parametrize(
    ("metric", "classes", "best"),
    [
        ("roc_auc", 2, max),
        ("fpr", 2, min),
        ("log_loss", 3, min),
        ("hand_till", 3, max),
        ("r2", 0, max),
        ("mae", 0, min),
    ],
)
def test_metric_is_optimized_in_its_direction(metric, classes, best):
    search = make_small_search(8, metric=metric).fit(*tables.make_synthetic_data(classes=classes))
    assert search.best_score_ == best(search.trials_[metric])
    assert search.expected_score_ == pytest.approx(search.best_score_, abs=0.15)
    assert search.answer_.greater_is_better == (best is max)


def test_scorer_is_logged_as_score():
    search = make_small_search(metric=make_scorer(cohen_kappa_score)).fit(*tables.make_mixed_data())
    run = get_runs("trial")[0]
    folds = read_artifact(run, "predictions.csv").groupby("fold")
    assert run.data.metrics["score"] == pytest.approx(
        np.mean([cohen_kappa_score(f.actual, f.predicted) for _, f in folds])
    )
    assert search.best_score_ == search.trials_.score.max()
    with pytest.raises(InputError, match="make_scorer"):
        make_small_search(metric=cohen_kappa_score).fit(*tables.make_mixed_data())


@pytest.mark.parametrize(("positive", "expected"), [(None, ">50K"), ("<=50K", "<=50K")])
def test_positive_class_is_logged_and_used_by_every_metric(positive, expected):
    assert make_small_search(2, positive=positive).fit(*tables.make_mixed_data()).answer_.data.positive == expected
    assert get_runs("study")[0].data.params["positive class"] == expected
    run = get_runs("trial")[0]
    class_results = read_artifact(run, "classes.csv").set_index("class").loc[expected]
    for name in ("precision", "recall", "f1", "roc_auc"):
        assert run.data.metrics[name] == pytest.approx(class_results[name])


def test_beta_weights_recall_in_the_study_metric():
    best = make_small_search(2, metric="fbeta", beta=3).fit(*tables.make_mixed_data()).answer_.best
    precision, recall = best.metrics["precision"], best.metrics["recall"]
    assert best.value == pytest.approx(10 * precision * recall / (9 * precision + recall))


def test_k_is_capped_with_one_notice():
    X, y = tables.make_synthetic_data(columns=12)
    X.loc[1:, "c5"] = np.nan
    search = make_small_search(k=50).fit(X, y)
    assert search.answer_.notice_codes.count("k_capped") == 1
    assert {run.data.params["k"] for run in get_runs("trial")} == {"12"}


def test_class_smaller_than_the_folds_is_named_and_scored():
    X, y = tables.make_synthetic_data(classes=4)
    y, X.loc[:2, "c2"] = y.astype(str).mask(y.index < 3, "rare"), 30
    search = make_small_search(2, cv=5, models="rf").fit(X, y)
    assert any("rare (3)" in notice for notice in search.answer_.notices)
    assert read_artifact(get_runs("trial")[0], "classes.csv").set_index("class").roc_auc["rare"] > 0.9


def test_svm_with_huge_c_terminates():
    X, y = tables.make_noise(40, 2)
    search = make_small_search(3, models="svm", space={"svm": {"C": 1e12}}).fit(X * [1, 1e3] + [1, 1e5], y)
    assert set(search.trials_.state) == {"complete"}


def test_sparse_matrix_is_accepted_within_the_limits():
    y = np.arange(200) % 2
    X = sparse.hstack([sparse.random_array((200, 4999), density=0.01, rng=0), y[:, None] * 3.0], format="csr")
    search = make_small_search().fit(X, y)
    assert search.score(X, y) == 1
    assert search.transform(X).shape == (200, len(search.best_features_))
    with pytest.raises(InputError, match="columns"):
        make_small_search().fit(sparse.eye_array(200, 20_000_000, format="csr"), y)


def test_sweep_tries_every_candidate_once():
    trials = make_small_search(None, sweep=True).fit(*tables.make_synthetic_data(columns=4)).trials_
    assert len(trials.drop_duplicates(["selector", "k", "model"])) == len(trials) == 2 * (2 * 3 + 1)


def test_sweep_of_wide_table_reports_its_grid_of_k():
    search = make_small_search(None, sweep=True, selectors="fscore", models="cart").fit(
        *tables.make_synthetic_data(60, 200)
    )
    assert len(search.trials_) < 20
    assert any("the sweep tries 1, 2" in notice for notice in search.answer_.notices)


def test_pruned_trials_are_marked_and_cannot_win():
    search = make_small_search(25, cv=10, prune=True, sampler="random").fit(*tables.load_wine_data())
    pruned = [run for run in get_runs("trial") if run.data.tags["fstrack.state"] == "pruned"]
    assert len(pruned) == search.answer_.trials.pruned > 0
    assert all(run.info.status == "KILLED" and "error" not in run.data.metrics for run in pruned)


def test_optuna_sampler_steers_the_search():
    sampler = optuna.samplers.PartialFixedSampler({"k": 3}, optuna.samplers.RandomSampler(0))
    assert set(make_small_search(8, sampler=sampler).fit(*tables.make_synthetic_data()).trials_.k[2:]) == {3}


def test_kept_columns_are_in_every_trial_and_dropped_ones_in_none():
    search = make_small_search(k="1:3", keep="c7", drop="c0").fit(*tables.make_synthetic_data())
    assert "c7" in search.best_features_
    for run in get_runs("trial"):
        assert read_artifact(run, "ranking.csv").set_index("feature").share["c7"] == 1
    assert "c0" not in search.answer_.data.features


def test_answer_names_correlated_features_and_compares_selectors():
    X, y = tables.make_synthetic_data(300)
    search = make_small_search(30, k="1:2", selectors="cmim,mrmr,rf_gini").fit(X.assign(copy=X.c0 * 2), y)
    answer = search.answer_
    assert len(search.best_features_) == 2
    assert {name for item in answer.features if item.chosen for name in [item.name, *item.stand_ins]} == {
        "c0",
        "copy",
        "c1",
    }
    assert len(answer.comparisons) == 3
    assert len({item.setting for item in answer.comparisons}) == 1
    assert len(get_runs("trial")) == 30


def test_pick_simplest_refits_the_tied_trial_with_fewest_features():
    search = make_small_search(None, sweep=True, cv=10, pick="simplest").fit(*tables.load_wine_data())
    best, simplest = search.answer_.best, search.answer_.simplest
    assert search.best_features_ == simplest.features
    assert simplest.k == search.trials_.query(f"error <= {best.value + best.se}").k.min() < best.k
    assert len(search.best_estimator_.features) == simplest.k


def test_iterative_forest_reports_interactions():
    X = tables.make_synthetic_data(400, 6)[0]
    answer = make_small_search(1, models="irf").fit(X, np.where((X.c2 > 0) & (X.c4 < 0), "yes", "no")).answer_
    assert (["c2", "c4"], ["+", "-"], "yes") in [
        (item.features, item.signs, item.target) for item in answer.interactions
    ]


def test_slow_models_are_left_out_of_a_tall_table_with_a_notice():
    answer = FeatureSearchCV(1, cv="holdout").fit(*tables.make_synthetic_data(120_000, 3)).answer_
    assert any("too slow" in notice and "svm" in notice for notice in answer.notices)
