from dataclasses import replace

import numpy as np
import pytest

from fstrack.analysis.comparisons import adjust_p_values, compute_corrected_p_value
from fstrack.analysis.result import build_answer
from fstrack.records.study import RefitResult
from tests.analysis.builders import make_leaderboard, make_trial

TUNED = {"class_weight": "balanced"}


def analyze_selection(default_error, tuned_error):
    """The selecting trial has error 0.2. The arguments are the errors on all features, by hyperparameters."""
    trials = [make_trial(0, default_error, "none", 9), make_trial(1, 0.2, params=TUNED)]
    paired = tuned_error and make_trial(-2, tuned_error, "none", 9, params=TUNED)
    answer = build_answer(make_leaderboard(trials), RefitResult(all_features_trial=paired))
    return answer.selection_gain, " ".join(answer.verdict)


def analyze_selectors(errors, names):
    trials = [make_trial(number, error, name) for number, (name, error) in enumerate(errors.items())]
    return build_answer(make_leaderboard(trials), RefitResult(selector_trials=trials, selector_names=names))


def test_corrected_p_value_matches_formula():
    differences = np.array([0.02, 0.01, 0.03, 0, 0.04])
    assert compute_corrected_p_value(differences, 1 / 4) == pytest.approx(0.1324, abs=1e-4)
    assert compute_corrected_p_value(np.zeros(5), 1 / 4) == 1
    assert compute_corrected_p_value(np.full(5, 0.1), 1 / 4) is None


def test_holm_adjustment_skips_undefined_p_values():
    assert adjust_p_values([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])


@pytest.mark.parametrize(
    ("default_error", "tuned_error", "gain", "sentence"),
    [
        (0.44, 0.21, 0.01, "Selecting features beat keeping them all by 0.0100"),
        (0.25, 0.40, 0.05, "Selecting features beat keeping them all by 0.0500"),
        (0.44, 0.20, 0, "Selecting features tied"),
        (0.44, 0.15, 0.05, "With the same model and hyperparameters, keeping all features beat selecting"),
        (0.10, 0.30, 0.1, "does not show that selection is the cause"),
    ],
)
def test_selection_gain_uses_better_all_features_trial(default_error, tuned_error, gain, sentence):
    comparison, verdict = analyze_selection(default_error, tuned_error)
    assert comparison.gain == pytest.approx(gain)
    assert sentence in verdict


def test_selection_gain_requires_equal_settings():
    comparison, verdict = analyze_selection(0.44, None)
    assert comparison is None
    assert "keeping" not in verdict
    trials = [make_trial(0, 0.3, "none", 9, params=TUNED), make_trial(1, 0.2, params=TUNED)]
    assert build_answer(make_leaderboard(trials), RefitResult()).selection_gain.gain == pytest.approx(0.1)


def test_selection_gain_ignores_failed_all_features_trial():
    trials = [make_trial(0, 0.44, "none", 9), make_trial(1, 0.2, params=TUNED)]
    failed = replace(make_trial(-1, 0, "none", 9, params=TUNED), state="failed", metrics={})
    assert build_answer(make_leaderboard(trials), RefitResult(all_features_trial=failed)).selection_gain is None


@pytest.mark.parametrize("errors", [{"anova": 0.1}, {"anova": 0.1, "cmim": 0.3}])
def test_uncompared_selectors_are_named(errors):
    answer = analyze_selectors(errors, [*errors, "mrmr", "jmi", "none"])
    assert answer.uncompared_selectors == ["mrmr", "jmi"]
    assert answer.verdict[-1].endswith(": mrmr, jmi.")


@pytest.mark.parametrize(
    ("errors", "sentence"),
    [
        ({"anova": 0.3, "cmim": 0.1 + 0.2, "jmi": 0.3}, "At k=3 svm, anova, cmim and jmi tied."),
        ({"anova": 0.1, "cmim": 0.1, "jmi": 0.5}, "At k=3 svm, anova and cmim tied; anova beat jmi, cmim beat jmi."),
        ({"anova": 0.1, "cmim": 0.101}, "At k=3 svm, no selector was clearly better than another."),
    ],
)
def test_equal_selector_scores_are_ties(errors, sentence):
    assert analyze_selectors(errors, list(errors)).verdict[-1] == sentence
