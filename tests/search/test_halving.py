"""Large tables: partial validation, successive halving and timeouts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, make_scorer

from fstrack import FstrackError
from fstrack.config.settings import Settings
from fstrack.evaluation.partial_splits import sample_rows
from fstrack.search.space import build_space
from tests import tables
from tests.runs import drop_volatile_columns, get_runs, make_plan, make_small_search, run_small_study

LARGE = {"cv": None, "models": "linear,cart", "selectors": "anova"}


@pytest.fixture(scope="module")
def table():
    return tables.make_synthetic_data(64_000, 4)


@pytest.mark.parametrize(
    ("rows", "params", "description", "rung_count"),
    [
        (10_000, {}, "stratified 10-fold", 1),
        (27_000, {}, "3 folds of stratified 5-fold", 2),
        (200_000, {}, "1 fold of stratified 6-fold", 4),
        (27_000, {"folds": 10}, "stratified 10-fold", 1),
        (27_000, {"cv": "kfold"}, "stratified 10-fold", 1),
        (60_000, {"time_column": "c3"}, "last 2 folds of 5-fold forward in 'c3'", 3),
    ],
)
def test_only_large_default_studies_use_samples(rows, params, description, rung_count):
    plan = make_plan(*tables.make_synthetic_data(rows, 4), **params)
    assert (plan.splits.description, len(plan.train_fractions)) == (description, rung_count)
    assert all(not np.intersect1d(train, test).size for train, test in plan.splits.pairs)


def test_few_groups_and_rare_classes_get_more_test_folds(table):
    X, y = table
    groups = np.arange(len(y)) % 40
    grouped = make_plan(X, y, group_labels=groups).splits
    assert len(set(groups[grouped.validation_index.row])) == 40
    assert all(not set(groups[train]) & set(groups[test]) for train, test in grouped.pairs)
    assert make_plan(X, np.arange(len(y)) % 200 == 0).splits.validation_index.y_true.sum() == 320


def test_samples_are_nested_and_keep_every_class(table):
    X, y = table
    dataset, rows = make_plan(X, y.mask(y.index < 2, 2)).dataset, np.arange(len(y))
    small, large = (sample_rows(dataset, rows, fraction, 0) for fraction in (0.01, 0.25))
    assert set(small) < set(large)
    assert (len(small), set(dataset.y[small])) == (pytest.approx(640, abs=3), {0, 1, 2})


def test_best_trial_is_confirmed_and_sampled_trials_say_so(table):
    X, y = table
    search = make_small_search(12, **LARGE).fit(X, y)
    runs = get_runs("trial")
    fractions = [float(run.data.params.get("train_fraction", 1)) for run in runs]
    assert sorted(set(fractions)) == [1 / 16, 1 / 4, 1]
    assert all(fractions[entry.trial] == 1 for entry in search.answer_.leaderboard)
    assert "model_on_sample" not in search.answer_.notice_codes
    X_new, y_new = tables.make_synthetic_data(50_000, 4, seed=1)
    assert search.expected_score_ == pytest.approx(1 - search.score(X_new, y_new), abs=0.008)


def test_final_boosting_has_the_rounds_of_its_folds_and_no_early_stopping():
    X, y = tables.make_synthetic_data(10_500, 3)
    result = run_small_study(X, y, 1, **LARGE | {"models": "boosting", "pick": "best"})
    booster = result.model.members[0].fitted.estimator.predictor_.booster
    fold_rounds = result.trials[0].metrics["boosting_rounds"]
    assert booster.current_iteration() == round(fold_rounds * np.sqrt(5 / 4))
    assert booster.dump_model()["tree_info"][0]["tree_structure"]["internal_count"] == len(y)


@pytest.mark.slow
def test_seed_fixes_a_large_study_across_jobs_and_resuming(table):
    make_small_search(20, name="mine", n_jobs=1, **LARGE).fit(*table)
    resumed, uninterrupted = (make_small_search(26, name=name, **LARGE).fit(*table) for name in ("mine", None))
    pd.testing.assert_frame_equal(*(drop_volatile_columns(search.trials_) for search in (resumed, uninterrupted)))


@pytest.mark.parametrize("folds", [None, 3])
def test_expired_timeout_gives_a_model_on_a_sample(table, folds):
    X, y = table
    result = run_small_study(X, y, None, timeout=0.001, folds=folds, **LARGE)
    assert result.trials[0].candidate.train_fraction < 0.1
    is_sampled = result.trials[result.answer.best.trial].candidate.train_fraction < 1
    assert ("model_on_sample" in result.answer.notice_codes) == is_sampled
    assert result.answer.expected.value == pytest.approx(np.mean(result.model.predict(X) != y), abs=0.02)


def test_expired_timeout_on_a_small_table_gives_a_model():
    result = run_small_study(*tables.make_synthetic_data(), None, timeout=0.001, in_flight=1)
    assert (result.answer.stopped, len(result.model.features)) == ("timeout", 8)


def test_scorer_has_one_score_for_each_block_of_test_rows(table):
    trial = run_small_study(*table, 2, metric=make_scorer(f1_score), **LARGE).trials[-1]
    assert len(trial.fold_scores) == 10
    assert trial.metrics["score"] == pytest.approx(trial.metrics["f1"], abs=1e-3)


def test_expired_timeout_gives_a_model_within_the_range_of_k():
    result = run_small_study(*tables.make_synthetic_data(), None, timeout=0.001, k=2, in_flight=1)
    assert result.model.features == ["c0", "c1"]


def test_timeout_ends_a_study_whose_metric_is_undefined():
    with pytest.raises(FstrackError, match="score is undefined"):
        run_small_study(*tables.make_synthetic_data(), None, timeout=600, metric=lambda estimator, X, y: np.nan)


@pytest.mark.parametrize(("row_count", "class_count", "is_included"), [(1_000_000, 2, True), (1_000_000, 500, False)])
def test_boosting_is_a_default_on_a_million_rows(row_count, class_count, is_included):
    plan = make_plan(*tables.make_synthetic_data(100, 50))
    problem = replace(plan.space.problem, rows=row_count, n_classes=class_count, is_large=True)
    space = build_space(Settings(), problem, plan.dataset, lambda notice: None, {}, np.inf)
    assert ("boosting" in space.models) == is_included
