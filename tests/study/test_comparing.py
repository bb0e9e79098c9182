"""Comparing, warm-starting and promoting studies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fstrack import InputError, compare_studies, promote_model
from fstrack.analysis.paired import compare_on_rows
from fstrack.metrics.definitions import get_builtin_metrics
from fstrack.records.trial import Predictions, ValidationIndex
from tests import tables
from tests.runs import get_client, make_small_search

X, y = tables.make_synthetic_data(300)
NEW_ROWS = pd.concat(tables.make_synthetic_data(400, seed=1), axis=1)


def run_named_study(name, X=X, y=y, n_trials=3, **params):
    return make_small_search(n_trials, name=name, **{"models": "linear"} | params).fit(X, y)


@pytest.mark.slow
def test_compare_pairs_folds_or_rows_or_neither(cli):
    weak, strong = run_named_study("weak", X.drop(columns="c0")), run_named_study("strong")
    run_named_study("shifted", X[:200].assign(c1=X.c1 + 3), y[:200])

    paired = cli("compare weak strong --json").json
    assert (paired["method"], paired["better"]) == ("folds", "strong")
    assert paired["difference"] == pytest.approx(strong.expected_score_ - weak.expected_score_)
    assert paired["low"] < paired["difference"] < paired["high"] < 0
    assert "c0" in paired["features_added"]
    assert "c0" in compare_studies("strong", "weak").features_removed
    assert compare_studies("strong", "strong").better is None

    scored = compare_studies("weak", "strong", NEW_ROWS)
    errors = [np.mean(search.predict(NEW_ROWS) != NEW_ROWS["target"]) for search in (weak, strong)]
    assert (scored.method, scored.better, scored.rows) == ("data", "strong", 400)
    assert scored.difference == pytest.approx(errors[1] - errors[0])

    unpaired = compare_studies("strong", "shifted")
    assert (unpaired.method, unpaired.low, unpaired.better) == ("side_by_side", None, None)
    assert [shift.feature for shift in unpaired.shifts] == ["c1"]
    assert "side by side" in cli("compare strong shifted -o comparison.html").out
    assert "side by side" in Path("comparison.html").read_text()
    assert [item["low"] for item in cli("list --json").json["studies"] if item["name"] == "weak"] == [
        weak.expected_interval_[0]
    ]


@pytest.mark.slow
def test_warm_start_tries_best_candidate_first_on_changed_columns():
    earlier = run_named_study("earlier", n_trials=12, models="cart,svm", k=(1, 4))
    refreshed = NEW_ROWS.drop(columns=["target", "c7"]).assign(extra=NEW_ROWS.c7)
    search = run_named_study("later", refreshed, NEW_ROWS["target"], 2, models="cart,svm", warm_start="earlier")
    first, best = search.trials_.sort_values("trial").iloc[0], earlier.answer_.best
    assert (first["model"], first["selector"], first["k"]) == (best.model, best.selector, best.k)
    with pytest.raises(InputError, match="earliest"):
        run_named_study("other", warm_start="earliest")


@pytest.mark.slow
def test_promote_moves_alias_only_to_better_model(cli):
    NEW_ROWS.to_csv("new.csv", index=False)
    command = "promote {} --register risk --alias champion --data new.csv"
    run_named_study("weak", X.drop(columns="c0"))
    assert cli(command.format("weak")).status == 0
    run_named_study("strong")
    assert cli(command.format("strong")).status == 0
    assert cli(command.format("weak")).status == 3
    assert cli(command.format("strong")).status == 3
    version = get_client().get_model_version_by_alias("risk", "champion")
    assert str(version.version) == "2"
    assert float(version.tags["fstrack.promotion.difference"]) < 0
    with pytest.raises(InputError, match="trained on"):
        promote_model("strong", register="risk", alias="champion", data=X.assign(target=y)[::2])


def test_model_without_signal_is_registered_only_by_force():
    shuffled = np.random.default_rng(0).permutation(y)
    with pytest.warns(Warning, match="not registered"):
        run_named_study("noise", y=shuffled, register="risk")
    assert not promote_model("noise", register="risk", alias="champion", data=NEW_ROWS.assign(y=y[0])).promoted
    assert not get_client().search_model_versions()
    run_named_study("noise", y=shuffled, register="risk", force=True)
    assert len(get_client().search_model_versions()) == 1


@pytest.mark.parametrize(("discordant_count", "is_significant"), [(0, False), (5, False), (12, True)])
def test_few_discordant_rows_name_no_winner(discordant_count, is_significant):
    rows = np.arange(200)
    index = ValidationIndex(rows, 0 * rows, 0 * rows, rows, rows % 2, 2, 1)
    first, second = (Predictions(index, (rows + (rows < count)) % 2) for count in (20 + discordant_count, 20))
    assert (compare_on_rows(first, second, get_builtin_metrics(True)["error"]).high < 0) == is_significant
