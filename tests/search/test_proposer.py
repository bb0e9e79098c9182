"""The order of candidates, with synthetic scores in place of fits."""

import optuna
import pytest

from fstrack.exceptions import FstrackError
from fstrack.records.trial import Trial
from fstrack.search.proposer import Proposer
from fstrack.search.sampler import BEST_TRIALS_KEPT, LATEST_TRIALS_KEPT, MAX_HISTORY, ModelSampler
from tests import tables
from tests.runs import get_small_params, make_plan

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

SMALL_SPACE = {"cart": {"max_depth": [1, 2], "min_samples_leaf": 1}}


def propose_candidates(compute_error, trial_count, columns=8, stored=(), **params):
    """Run the proposer on a task whose baseline error is 0.5, where a trial scores `compute_error(candidate)`."""
    plan = make_plan(*tables.make_synthetic_data(100, columns), **get_small_params(params))
    proposer, candidates = Proposer(plan, stored, lambda notice: None), []
    for number in range(trial_count):
        candidate = proposer.ask(number, stored[number] if number < len(stored) else None)
        if candidate is None:
            break
        error = compute_error(candidate)
        metrics = {} if error is None else {"error": error, "error_se": 0.02}
        proposer.tell(Trial(number, candidate, "complete" if metrics else "failed", metrics, cause="it broke"))
        candidates.append(candidate)
    return candidates


def test_first_trials_are_each_model_on_all_features_then_each_selector():
    candidates = propose_candidates(lambda candidate: 0.1 if candidate.model == "svm" else 0.3, 4)
    assert {candidate.label for candidate in candidates[:2]} == {"none k=8 cart", "none k=8 svm"}
    assert [(item.selector, item.model) for item in candidates[2:]] == [("fscore", "svm"), ("mutual_info", "svm")]


def test_selectors_start_on_the_cheapest_tied_model():
    errors = {"linear": 0.3, "cart": 0.11, "rf": 0.1}
    candidates = propose_candidates(lambda candidate: errors[candidate.model], 5, models="linear,cart,rf")
    assert [candidate.model for candidate in candidates[3:]] == ["cart", "cart"]


def test_model_that_lags_on_all_features_is_tuned_within_a_limited_k():
    def compute_error(candidate):
        return 0.2 if candidate.model == "cart" else 0.45 if candidate.k == 200 else 0.1

    candidates = propose_candidates(compute_error, 20, columns=200, k=(1, 10))
    assert sum(candidate.model == "svm" for candidate in candidates) >= 10


@pytest.mark.parametrize("best_model", ["cart", "svm"])
def test_better_model_gets_most_trials(best_model):
    candidates = propose_candidates(lambda candidate: 0.1 if candidate.model == best_model else 0.3, 40)
    assert 30 <= sum(candidate.model == best_model for candidate in candidates) < 40


@pytest.mark.parametrize(("error", "is_steered"), [(0.45, False), (0.1, True)])
def test_scores_steer_only_when_they_exceed_noise(error, is_steered):
    first, second = (
        propose_candidates(lambda candidate, sign=sign: error + sign * candidate.k / 1000, 20, models="svm")
        for sign in (1, -1)
    )
    assert (first != second) == is_steered


def test_lagging_model_on_wide_table_is_tried_on_few_features():
    def compute_error(candidate):
        return 0.1 + candidate.k / 2000 if candidate.model == "cart" else 0.4

    candidates = propose_candidates(compute_error, 25, columns=200)
    smallest_k = {model: min(item.k for item in candidates if item.model == model) for model in ("cart", "svm")}
    assert smallest_k["svm"] < 40


def test_slow_model_starts_on_fewer_features_of_a_very_wide_table():
    candidates = propose_candidates(lambda candidate: 0.3, 2, columns=15_000, models="linear,boosting")
    assert {candidate.model: candidate.k for candidate in candidates} == {"linear": 15_000, "boosting": 300}


def test_failing_model_is_left_out_after_three_trials():
    candidates = propose_candidates(lambda candidate: None if candidate.model == "svm" else 0.1, 20)
    assert sum(candidate.model == "svm" for candidate in candidates) == 3
    with pytest.raises(FstrackError, match="it broke"):
        propose_candidates(lambda candidate: None, 20)


def test_grid_sampler_ends_the_search_after_its_grid():
    sampler = optuna.samplers.GridSampler({"k": [1, 2, 3], "cart.max_depth": [2, 5]}, seed=0)
    candidates = propose_candidates(lambda candidate: 0.1, 100, models="cart", sampler=sampler)
    pairs = sorted((candidate.k, candidate.params["max_depth"]) for candidate in candidates[1:])
    assert pairs == [(k, depth) for k in (1, 2, 3) for depth in (2, 5)]


def test_brute_force_sampler_covers_the_space_once():
    sampler = optuna.samplers.BruteForceSampler(seed=0)
    candidates = propose_candidates(lambda candidate: 0.1, 100, 3, models="cart", sampler=sampler, space=SMALL_SPACE)
    assert len(candidates) == len({candidate.key for candidate in candidates}) == 2 * (2 * 2 + 1)


def test_nsga2_steers_the_hyperparameters_of_two_models():
    def compute_error(candidate):
        return 0.4 if candidate.model == "cart" else abs(candidate.params["C"] - 50) / 200

    space = {"svm": {"C": {"low": 1.0, "high": 100.0}}}
    sampler = optuna.samplers.NSGAIISampler(population_size=10, seed=0)
    candidates = propose_candidates(compute_error, 100, sampler=sampler, space=space)
    distances = sorted(abs(item.params["C"] - 50) for item in candidates[60:] if item.model == "svm")
    assert distances[len(distances) // 2] < 8  # the median of random draws is 25


@pytest.mark.parametrize("sampler_type", [optuna.samplers.QMCSampler, optuna.samplers.RandomSampler])
def test_custom_sampler_repeats_and_resumes(sampler_type):
    sampler = sampler_type(seed=0)
    first, second = (propose_candidates(lambda candidate: 0.1, 12, sampler=sampler) for _ in range(2))
    assert first == second == propose_candidates(lambda candidate: 0.1, 12, stored=first[:7], sampler=sampler)


def test_long_history_keeps_the_best_and_the_latest_trials():
    space = make_plan(*tables.make_synthetic_data(), models="svm").space
    sampler = ModelSampler(space, ["svm"], optuna.samplers.RandomSampler, print, truncates_history=True)
    for number in range(MAX_HISTORY + 1):
        sampler.add_trial(number, sampler.sample_params(number))
        sampler.tell(number, float(number))
    latest = range(MAX_HISTORY + 1 - LATEST_TRIALS_KEPT, MAX_HISTORY + 1)
    assert [trial.value for trial in sampler.history] == [*range(BEST_TRIALS_KEPT), *latest]
