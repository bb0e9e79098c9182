from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from fstrack.analysis import signal
from fstrack.analysis.result import build_answer
from fstrack.analysis.signal import estimate_ranking_score
from fstrack.records.study import RefitResult
from fstrack.records.trial import Predictions
from tests.analysis.builders import make_binary_predictions, make_index, make_leaderboard, make_trial

Y = (np.arange(120) % 4 == 0).astype(int)


def analyze_logits(y, logits):
    predictions = [make_binary_predictions(make_index(y), row) for row in logits]
    trials = [make_trial(i, np.mean(item.y_pred != y), predictions=item) for i, item in enumerate(predictions)]
    return build_answer(make_leaderboard(trials, baseline=y.mean()), RefitResult())


def test_good_ranking_at_baseline_error_is_not_called_no_signal():
    answer = analyze_logits(Y, 1.5 * Y - 9 + np.random.default_rng(0).normal(size=(5, len(Y))))
    assert answer.signal is None
    assert answer.verdict[0].startswith("Expect error")
    assert "not clearly better than 0.2500" in answer.verdict[0]
    assert "ROC AUC 0.8" in answer.verdict[1]


def test_ranking_is_not_scored_if_metric_beats_baseline():
    answer = analyze_logits(Y, [10.0 * Y - 5])
    assert (answer.signal, answer.ranking) == (True, None)


@pytest.mark.parametrize("period", [2, 8, 60])
def test_noise_has_no_signal(period):
    y = (np.arange(120) % period == 0).astype(int)
    answers = [analyze_logits(y, np.random.default_rng(seed).normal(size=(10, len(y)))) for seed in range(20)]
    assert sum(answer.verdict[0].startswith("No signal was found.") for answer in answers) >= 19
    assert sum(answer.signal is False for answer in answers) >= 19


def test_ranking_score_equals_mean_fold_auc_of_decision_values():
    index = make_index(np.tile(Y, 5))
    logits = (index.y_true + np.random.default_rng(0).normal(size=600)).round(1) + 100 * index.fold
    expected = np.mean([roc_auc_score(Y, row) for row in logits.reshape(5, -1)])
    predictions = Predictions(index, index.y_true * 0, np.column_stack([-logits, logits]))
    assert estimate_ranking_score([predictions], 0).value == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("fold_count", [1, 200])
def test_regression_ranking_score_equals_spearman(fold_count):
    y, noise = np.random.default_rng(0).normal(size=(2, 200))
    ranking = estimate_ranking_score([Predictions(make_index(np.exp(3 * y), 0, fold_count), y + noise)], 0)
    assert ranking.value == pytest.approx(spearmanr(y, y + noise).statistic, abs=0.02)
    assert ranking.low > ranking.chance == 0


def test_ranking_score_samples_large_tables_and_accepts_missing_scores(monkeypatch):
    monkeypatch.setattr(signal, "MAX_RANKED_ROWS", 200)
    y = (np.arange(5000) % 100 == 0).astype(int)
    predictions = make_binary_predictions(make_index(y), y - 0.5)
    for item in (predictions, replace(predictions, scores=None)):
        assert estimate_ranking_score([item], 0).value == pytest.approx(1, abs=0.02)
