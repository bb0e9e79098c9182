import numpy as np
import pytest

from fstrack.analysis.importance import compute_importances
from tests.analysis.builders import make_leaderboard, make_trial


def make_trials(compute_error, trial_count=60):
    """Most trials use svm, as in a search that has converged."""
    generator, trials = np.random.default_rng(0), []
    for number in range(trial_count):
        model = "svm" if number % 5 else ["cart", "knn"][number % 2]
        selector, k, C = str(generator.choice(["anova", "cmim"])), int(generator.integers(1, 9)), generator.random()
        error = compute_error(model, k, C) + generator.normal(0, 0.002)
        trials.append(make_trial(number, error, selector, k, model, {"C": C} if model == "svm" else {}))
    return trials


@pytest.mark.parametrize(
    ("compute_error", "expected"),
    [
        (lambda model, k, C: {"svm": 0.3 + 0.02 * C, "knn": 0.4, "cart": 0.7}[model], "model"),
        (lambda model, k, C: 0.5 / k + 0.01 * (model == "cart"), "k"),
        (lambda model, k, C: 0.5 * C if model == "svm" else 0.25, "svm.C"),
    ],
)
def test_parameter_with_largest_effect_dominates(compute_error, expected):
    importances = compute_importances(make_leaderboard(make_trials(compute_error)))
    assert next(iter(importances)) == expected
    assert importances[expected] > 0.85
    assert sum(importances.values()) == pytest.approx(1)


def test_importances_are_empty_for_few_trials_or_constant_scores():
    assert compute_importances(make_leaderboard(make_trials(lambda model, k, C: C, 10))) == {}
    assert compute_importances(make_leaderboard([make_trial(k, 0.1, k=k) for k in range(30)])) == {}


def test_model_dominates_if_search_abandoned_worst_model_after_one_trial():
    trials = make_trials(lambda model, k, C: 0.3 + 0.1 * C * (model == "svm") + 0.1 / k)
    importances = compute_importances(make_leaderboard([*trials, make_trial(60, 0.7, "none", 9, "linear")]))
    assert importances["model"] > 0.7
    assert importances["k"] > importances["selector"]
