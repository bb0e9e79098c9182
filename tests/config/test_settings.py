import inspect
import tomllib
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from fstrack import FeatureSearchCV, InputError
from fstrack.config.files import format_config, read_config
from fstrack.config.options import EstimatorOptions, list_options
from fstrack.config.settings import Settings
from fstrack.records.notice import Notice


def test_estimator_parameters_are_the_documented_options():
    parameters = inspect.signature(FeatureSearchCV).parameters
    assert {name: item.default for name, item in parameters.items()} == {
        option.parameter: option.default for option in list_options(EstimatorOptions)
    }
    assert all(f"\n{name} : " in FeatureSearchCV.__doc__ for name in parameters)


@pytest.mark.parametrize("n_jobs", [-1, -2, -1000])
def test_negative_n_jobs_counts_as_in_joblib(n_jobs):
    assert Settings(n_jobs=n_jobs).n_jobs == max(1, joblib.cpu_count() + 1 + n_jobs)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"cv": 3, "folds": 5}, "cv=3 and folds=5"),
        ({"n_jobs": 0}, "jobs must be an integer"),
        ({"threshold": "rock"}, "threshold must be"),
        ({"threshold": 1.5}, "threshold must be"),
        ({"pick": "fastest"}, "Unknown pick"),
        ({"models": []}, "models is empty"),
    ],
)
def test_invalid_value_raises(params, message):
    with pytest.raises(InputError, match=message):
        Settings(**params)


@given(names=st.lists(st.text(min_size=1), max_size=3), depths=st.lists(st.none() | st.integers(1, 9), min_size=1))
def test_config_round_trips(tmp_path_factory, names, depths):
    values = {"drop": names, "k": [2, 5], "sweep": True, "trials": np.int64(3), "space": {"rf": {"max_depth": depths}}}
    path = tmp_path_factory.mktemp("config") / "study.toml"
    path.write_text(format_config(values), encoding="utf-8")
    assert read_config(path, {}) == values


def test_config_with_python_objects_raises_unless_overridden():
    Path("study.toml").write_text(format_config({"models": (Ridge(), "svm"), "trials": 3}))
    assert "models" not in tomllib.loads(Path("study.toml").read_text())
    with pytest.raises(InputError, match="Python objects for models"):
        read_config("study.toml", {})
    assert read_config("study.toml", {"models": ["svm"]}) == {"models": ["svm"], "trials": 3}


def test_option_hint_is_spelled_for_each_interface():
    notice = Notice("code", "Rows are ordered by time.", "time_column=none")
    assert notice.render("cli") == "Rows are ordered by time (--time-column none)."
    assert notice.render("python") == "Rows are ordered by time (time_column='none')."
    assert str(InputError("Too few.", "trials")) == "Too few (parameter n_trials)."
