"""Users' own selectors and models, and what happens when they fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.feature_selection import chi2
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

from fstrack import FstrackError, InputError, Model, load_study
from tests import tables
from tests.processes import start_fstrack, wait_for_exit
from tests.runs import get_runs, make_small_search

PLUGIN = {
    "pyproject.toml": """
[project]
name = "fstrack-test-plugin"
version = "1"
entry-points."fstrack.selectors".score_variance = "fstrack_test_plugin:score_variance"
entry-points."fstrack.models".bayes = "fstrack_test_plugin:bayes"
entry-points."fstrack.models".broken = "fstrack_test_plugin:broken"
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
""",
    "fstrack_test_plugin.py": """
from sklearn.naive_bayes import GaussianNB

def score_variance(X, y):
    return X.var(0)

bayes = GaussianNB(), {"var_smoothing": {"low": 1e-9, "high": 1.0, "log": True}}
broken = GaussianNB(priors=[2.0])
""",
}


class FailsWhenSmooth(GaussianNB):
    def fit(self, X, y):
        if self.var_smoothing > 0.5:
            raise RuntimeError("too smooth")
        return super().fit(X, y)


def test_custom_estimator_is_searched_and_stored():
    X, y = tables.make_mixed_data()
    search = make_small_search(8, models=Model("bayes", GaussianNB(), {"var_smoothing": [1e-9, 1e-3]})).fit(X, y)
    assert {run.data.params["bayes.var_smoothing"] for run in get_runs("trial")} == {"1e-09", "0.001"}
    assert (load_study().model.predict(X) == search.predict(X)).all()


def test_failed_trial_has_its_cause_and_the_study_continues():
    search = make_small_search(12, models=[(FailsWhenSmooth(), {"var_smoothing": [0.1, 0.9]})], sampler="random").fit(
        *tables.make_synthetic_data()
    )
    failed = [run for run in get_runs("trial") if run.info.status == "FAILED"]
    assert len(failed) == search.answer_.trials.failed > 0
    assert {run.data.tags["fstrack.cause"] for run in failed} == {"RuntimeError: too smooth"}
    assert search.best_params_["FailsWhenSmooth.var_smoothing"] == 0.1
    assert len(search.trials_) == 12


def test_model_that_always_raises_stops_the_study_early():
    with pytest.raises(FstrackError, match="too smooth"):
        make_small_search(100, models=FailsWhenSmooth(var_smoothing=1)).fit(*tables.make_synthetic_data())
    assert len(get_runs("trial")) == 3
    assert get_runs("study")[0].info.status == "FAILED"


def test_failing_model_leaves_the_budget_to_the_others():
    search = make_small_search(20, models=["cart", FailsWhenSmooth(var_smoothing=1)]).fit(*tables.make_synthetic_data())
    assert search.answer_.trials.complete >= 14
    assert sum("too smooth" in notice for notice in search.answer_.notices) == 1


def test_failing_selector_is_left_out_with_one_notice():
    search = make_small_search(10, selectors=[chi2, "fscore"]).fit(*tables.make_synthetic_data())
    assert sum("chi2" in notice and "negative" in notice.lower() for notice in search.answer_.notices) == 1
    assert search.trials_.state.tolist() == ["complete"] * 10
    assert "chi2" not in set(search.trials_.selector)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": GaussianNB}, r"write GaussianNB\(\)"),
        ({"models": Ridge()}, "cannot do classification"),
        ({"models": [(GaussianNB(), {"var_smothing": [1]})]}, "did you mean 'var_smoothing'"),
        ({"space": {"svm": {"C": {"low": 5, "high": 1}}}}, "low <= high"),
        ({"selectors": [3]}, "a name, a function"),
    ],
)
def test_invalid_parameter_raises_before_run_is_created(settings, message):
    with pytest.raises(InputError, match=message):
        make_small_search(**settings).fit(*tables.make_synthetic_data())
    assert not Path("mlflow.db").exists()


@pytest.mark.slow
def test_installed_package_adds_selectors_and_models():
    Path("plugin").mkdir()
    for name, text in PLUGIN.items():
        Path("plugin", name).write_text(text)
    install = "-m pip install --quiet --no-index --no-build-isolation --target site ./plugin"
    subprocess.run([sys.executable, *install.split()], check=True)
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}

    command = "run sklearn:wine --trials 5 --k 2:5 --selectors score_variance --json --models"
    best = json.loads(wait_for_exit(start_fstrack(f"{command} bayes", env=environment))[0])["best"]
    assert (best["selector"], best["model"], best["features"][0]) == ("score_variance", "bayes", "proline")
    assert "priors" in wait_for_exit(start_fstrack(f"{command} broken", env=environment), status=1)[1]
