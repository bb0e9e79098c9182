"""Trials, the expected score, the test score and the final model use one cut-off."""

import numpy as np
import pytest
from sklearn.model_selection import KFold

from tests import tables
from tests.runs import run_small_study


def make_noisy_data(rows, seed=0):
    X, y = tables.make_synthetic_data(rows, 3, 0, seed)
    return X, (y + 1.5 * np.random.default_rng(seed + 100).normal(size=rows) > 1.5).astype(int)


@pytest.mark.parametrize("model", ["linear", "svm"])
def test_fixed_threshold_applies_to_every_score(model):
    X, y = make_noisy_data(900)
    result = run_small_study(X, y, 4, models=model, threshold=0.99, test_size=0.3, nested=2)
    for trial in result.trials:
        assert np.array_equal(trial.predictions.y_pred, trial.predictions.scores[:, 1] >= 0.99)
    answer, is_wrong = result.answer, result.model.predict(X) != y
    is_searched = np.isin(np.arange(len(y)), result.trials[0].predictions.validation_index.row)
    assert result.model.predict(X).mean() < 0.02 < result.model.predict_proba(X).argmax(1).mean()
    assert [answer.expected.value, answer.nested.value] == pytest.approx([is_wrong[is_searched].mean()] * 2, abs=0.02)
    assert answer.test.value == pytest.approx(is_wrong[~is_searched].mean(), abs=0.02)


@pytest.mark.parametrize("rule", ["roc", "bep"])
def test_fitted_threshold_is_independent_of_the_scored_rows(rule):
    X, y = make_noisy_data(300)
    changed = y.mask(y.index < 100, 1 - y)
    first, second = (
        run_small_study(X, target, 1, models="linear", threshold=rule, cv=KFold(3), positive=1).trials[0].predictions
        for target in (y, changed)
    )
    assert np.array_equal(first.y_pred[:100], second.y_pred[:100])
    assert not np.array_equal(first.y_pred, first.scores.argmax(1))


def test_break_even_threshold_equalizes_precision_and_recall():
    metrics = run_small_study(*make_noisy_data(3000), 1, models="linear", threshold="bep").answer.best.metrics
    assert metrics["precision"] == pytest.approx(metrics["recall"], abs=0.02)
