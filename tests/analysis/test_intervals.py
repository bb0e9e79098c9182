from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from fstrack.analysis.bias_correction import estimate_expected_score
from fstrack.analysis.intervals import compute_sampling_interval
from fstrack.metrics.definitions import Metric, get_builtin_metrics
from fstrack.records.trial import Predictions
from tests.analysis.builders import make_binary_predictions, make_index, make_trial

METRICS = get_builtin_metrics(True) | get_builtin_metrics(False)
SCORER = Metric("score")


def make_perfect_predictions(row_count, positive_count, **options):
    y = np.zeros(row_count, int)
    y[np.linspace(0, row_count - 1, positive_count).astype(int)] = 1
    return make_binary_predictions(make_index(y, **options), 10.0 * y - 5)


def compute_both_intervals(predictions, metric):
    trial = make_trial(0, 0, predictions=predictions)
    return compute_sampling_interval(predictions, metric, 0), estimate_expected_score([trial], metric, 0)


@pytest.mark.parametrize("group_size", [1, 4])
def test_expected_score_of_best_random_classifier_is_chance(group_size):
    index, estimates = make_index(np.zeros(100, int), group_size=group_size), []
    for seed in range(20):
        labels = np.random.default_rng(seed).integers(2, size=(50, 100 // group_size)).repeat(group_size, axis=1)
        trials = [make_trial(0, 0, predictions=Predictions(index, y_pred)) for y_pred in labels]
        estimates.append((labels.mean(1).min(), estimate_expected_score(trials, METRICS["error"], seed).value))
    best, corrected = np.mean(estimates, axis=0)
    assert best < 0.41
    assert corrected == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("name", get_builtin_metrics(True))
def test_perfect_classifier_has_positive_interval_width(name):
    for small, large in zip(
        *(compute_both_intervals(make_perfect_predictions(n, n // 2), METRICS[name]) for n in (60, 600)), strict=True
    ):
        assert 0 <= small.low <= small.value <= small.high <= 1
        assert small.high - small.low > 0.04 > large.high - large.low > 0


@pytest.mark.parametrize("name", get_builtin_metrics(False))
def test_perfect_regressor_has_positive_interval_width(name):
    y = np.random.default_rng(0).normal(size=60)
    for interval in compute_both_intervals(Predictions(make_index(y, 0), y), METRICS[name]):
        assert interval.value == (name == "r2")
        assert 0.03 < interval.high - interval.low < 0.3


@pytest.mark.parametrize("name", ["f1", "recall", "roc_auc", "pr_auc", "mcc", "balanced_accuracy"])
def test_interval_is_wide_with_two_positives(name):
    for interval in compute_both_intervals(make_perfect_predictions(200, 2), METRICS[name]):
        assert (interval.value, interval.high) == pytest.approx((1, 1))
        assert interval.low < 0.6


@pytest.mark.parametrize("error_count", [0, 1, 3, 10, 30])
def test_error_interval_approximates_clopper_pearson(error_count):
    predictions = make_perfect_predictions(60, 30)
    predictions = replace(predictions, y_pred=predictions.y_pred ^ (np.arange(60) < error_count))
    interval, exact = compute_sampling_interval(predictions, METRICS["error"], 0), stats.binomtest(error_count, 60)
    assert (interval.low, interval.high) == pytest.approx(exact.proportion_ci(), abs=0.03)


def test_interval_counts_groups_only_if_labels_are_clustered():
    clustered, mixed = np.arange(600) // 50 % 2, np.arange(600) % 2
    clustered_interval, mixed_interval = (
        compute_sampling_interval(Predictions(make_index(y, group_size=50), y), METRICS["error"], 0)
        for y in (clustered, mixed)
    )
    assert clustered_interval.high > 0.2
    assert mixed_interval.high < 0.01


@pytest.mark.parametrize("error_rate", [0.02, 0.15, 0.5])
def test_expected_interval_covers_error_on_new_groups(error_rate):
    index, covered = make_index(np.arange(300) // 5 % 2, group_size=5), 0
    for seed in range(40):
        errors = (np.random.default_rng(seed).random((10, 60)) < error_rate).repeat(5, axis=1)
        trials = [make_trial(0, 0, predictions=Predictions(index, index.y_true ^ row)) for row in errors]
        interval = estimate_expected_score(trials, METRICS["error"], seed)
        covered += interval.low <= error_rate <= interval.high
    assert covered >= 37


@pytest.mark.parametrize("fold_count", [3, 5, 10])
def test_scorer_intervals_cover_mean_with_few_folds(fold_count):
    y = np.arange(300.0)
    predictions, covered = Predictions(make_index(y, 0, fold_count), y), np.zeros(2)
    for seed in range(100):
        generator = np.random.default_rng(seed)
        scores = generator.normal(-50, 3, fold_count) + generator.normal(0, 1, (5, fold_count))
        trials = [make_trial(0, 0, predictions=predictions, fold_scores=row) for row in scores]
        nested = compute_sampling_interval(replace(predictions, custom_scores=scores[0]), SCORER, seed)
        covered += [item.low <= -50 <= item.high for item in (estimate_expected_score(trials, SCORER, seed), nested)]
    assert covered.min() >= 90


def test_scorer_interval_has_positive_width_if_folds_agree():
    trial = make_trial(0, 0, predictions=make_perfect_predictions(60, 30), fold_scores=np.ones(5))
    interval = estimate_expected_score([trial], SCORER, 0)
    assert 0.8 < interval.low < 0.95
    assert interval.value == interval.high == 1


def test_auc_interval_of_decision_values_has_positive_width():
    predictions = replace(make_perfect_predictions(60, 30), has_probabilities=False)
    trial = make_trial(0, 0, predictions=predictions, fold_scores=np.ones(5))
    assert 0.8 < estimate_expected_score([trial], METRICS["roc_auc"], 0).low < 0.95


def test_sampling_interval_is_undefined_for_one_unit():
    predictions = make_perfect_predictions(60, 30, fold_count=1, group_size=60)
    assert compute_sampling_interval(predictions, METRICS["error"], 0) is None
    assert compute_sampling_interval(replace(predictions, custom_scores=np.ones(1)), SCORER, 0) is None
