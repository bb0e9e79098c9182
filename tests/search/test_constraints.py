"""Feature groups, costs, the user's own list, and the curve over k."""

from itertools import pairwise
from pathlib import Path

import pytest

from fstrack import InputError, load_study
from tests import tables
from tests.runs import make_plan, make_small_search, run_small_study

X, y = tables.make_synthetic_data(200)
COSTS = {"c0": 10, "c1": 3, "c2": 1, "c3": 1}


def test_group_is_selected_whole():
    result = run_small_study(X, y, 10, models="linear", feature_groups={"panel": ["c0", "c5", "c6"]}, k=(1, 5))
    subsets = [set(item.features) for item in (result.answer.best, result.answer.simplest)]
    assert all(subset >= {"c0", "c5", "c6"} for subset in subsets)


def test_budget_excludes_expensive_feature():
    answer = run_small_study(X, y, 12, models="linear", feature_costs=COSTS, max_cost=5).answer
    assert "c1" in answer.best.features
    assert "c0" not in answer.best.features
    assert answer.best.metrics["feature_cost"] <= 5


def test_cost_front_improves_with_cost_and_is_drawn():
    search = make_small_search(14, models="linear", feature_costs=COSTS).fit(X, y)
    front = search.answer_.cost_front
    assert len(front) > 1
    assert all(left.cost < right.cost and left.value > right.value for left, right in pairwise(front))
    assert "Pareto" in load_study(search.study_name_).report()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"feature_groups": {"a": ["c0", "c9"]}}, "c9"),
        ({"feature_groups": {"a": ["c0", "c1"], "b": ["c1", "c2"]}}, "overlap"),
        ({"feature_costs": {"c00": 1}}, "c00"),
        ({"feature_costs": {"c0": -1}}, "c0"),
        ({"feature_costs": dict.fromkeys(X, 2), "max_cost": 1}, "cheapest"),
        ({"max_cost": 1}, "feature_costs"),
        ({"features": "c0,c11"}, "c11"),
        ({"tolerance": -1}, "tolerance"),
        ({"pick": "fastest"}, "pick"),
    ],
)
def test_invalid_constraint_is_refused_before_any_run(params, message):
    with pytest.raises(InputError, match=message):
        make_small_search(**params).fit(X, y)
    assert not Path("mlflow.db").exists()


def test_own_list_is_tuned_and_compared():
    result = run_small_study(X, y, 15, features="c1,c4")
    reference = result.answer.reference
    assert sum(trial.pipeline.selector == "reference" for trial in result.trials) >= 4
    assert set(reference.features) == {"c1", "c4"}
    assert reference.low <= reference.difference <= reference.high
    assert reference.better == "search"


def test_leading_model_gets_curve_over_k():
    result = run_small_study(*tables.make_synthetic_data(200, 80), 40, models="linear", pick="simplest")
    ks = sorted({trial.pipeline.k for trial in result.trials})
    assert ks[0] == 1
    assert all(larger <= max(2 * smaller, smaller + 1) for smaller, larger in pairwise(ks))
    assert set(result.answer.simplest.features) == {"c0", "c1"}


@pytest.mark.slow
def test_finished_study_changes_final_model_without_new_trials(cli):
    command = f"run {tables.save_table(X, y)} --name study --models linear --selectors anova --folds 3 --json"
    first = cli(f"{command} --trials 8").json
    tolerant = cli(f"{command} --tolerance 100").json
    number = first["leaderboard"][-1]["trial"]
    chosen = cli(f"{command} --pick {number}").json
    assert first["trials"] == tolerant["trials"] == chosen["trials"]
    assert (tolerant["pick"], tolerant["simplest"]["k"]) == ("simplest", first["best_by_k"][0]["k"])
    assert chosen["chosen"]["trial"] == number
    assert "pick" in cli(f"{command} --pick 99").err


def test_short_timeout_avoids_slow_first_trials_and_selectors():
    X, y = tables.make_synthetic_data(1500, 1500, classes=10)
    unlimited, limited = (make_plan(X, y, n_jobs=2, timeout=timeout).space for timeout in (None, 20))
    assert unlimited.get_initial_params("boosting")["k"] == 1500
    assert limited.get_initial_params("boosting")["k"] <= 300
    assert "mrmr" in unlimited.selectors.keys() - limited.selectors.keys()


def test_limited_k_starts_selectors_with_best_model_on_all_features():
    X, _ = tables.make_ensemble_data()
    result = run_small_study(X, X.c1 * X.c2 > 0, 4, models="linear,svm", k=3, in_flight=1)
    assert [trial.pipeline.model for trial in result.trials[2:]] == ["svm", "svm"]
