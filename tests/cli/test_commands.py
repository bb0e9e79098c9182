import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from fstrack import load_study
from tests import tables
from tests.processes import start_fstrack, wait_for_exit
from tests.runs import drop_volatile_columns, get_runs, make_small_search

SMALL_STUDY = "--trials 6 --folds 3 --models cart,svm"


def test_run_prints_the_documented_json_and_show_repeats_it(cli):
    result = cli("run sklearn:wine", SMALL_STUDY, "--name mine --json")
    answer = result.json
    assert (answer["name"], answer["metric"], answer["data"]["rows"]) == ("mine", "error", 178)
    assert sorted(answer["data"]["classes"].values()) == [48, 59, 71]
    assert answer["trials"] == {"complete": 6, "failed": 0, "pruned": 0}
    assert {"run_id", "selector", "k", "model", "params", "features", "metrics"} <= answer["simplest"].keys()
    assert len(answer["best"]["features"]) == answer["best"]["k"]
    assert answer["expected"]["low"] <= answer["expected"]["value"] <= answer["expected"]["high"] < answer["baseline"]
    assert answer["baseline"] == pytest.approx(107 / 178)
    assert cli("show mine --json").json == cli("show --json", answer["study"]).json == answer
    assert [study["name"] for study in cli("list --json").json["studies"]] == ["mine"]


def test_summary_starts_with_the_expected_score(cli):
    result = cli("run", tables.save_table(*tables.make_synthetic_data()), SMALL_STUDY, "--name mine")
    assert result.out.strip().startswith("Expect error")
    assert all(text in result.out for text in ("Features: c0", "fstrack ui mine"))
    assert "'target'" in result.err
    assert "mine" in cli("list").out
    assert cli("report -o page.html").status == 0
    assert result.out.strip().splitlines()[0][:25] in Path("page.html").read_text()


def test_sweep_prints_selectors_against_models(cli):
    lines = cli("sweep sklearn:iris --folds 3 --selectors fscore,cmi --models cart,knn").out.splitlines()
    grid = {line.split()[0]: line for line in lines if "(k=" in line}
    assert set(grid) == {"fscore", "cmi", "none"}
    assert all(line.count("(k=") == 2 for line in grid.values())


def test_rank_needs_no_store(cli):
    table_path = tables.save_table(*tables.make_synthetic_data())
    rankings = cli("rank", table_path, "--selectors fscore,jmi --json").json["rankings"]
    assert [[entry["feature"] for entry in ranking[:2]] for ranking in rankings.values()] == [["c0", "c1"]] * 2
    assert "c7" in cli("rank table.csv").out
    assert [path.name for path in Path().iterdir()] == ["table.csv"]


def test_control_characters_in_names_are_escaped(cli):
    X, y = tables.make_synthetic_data()
    result = cli("run", tables.save_table(X.rename(columns={"c0": "[red]a\x1b[2J"}), y), SMALL_STUDY)
    assert r"[red]a\x1b[2J" in result.out
    assert "\x1b" not in result.out + result.err


def test_logged_config_and_command_repeat_the_study(cli):
    Path("study.toml").write_text(
        'data = "sklearn:wine"\ntrials = 9\nmodels = ["svm"]\nk = [2, 6]\n'
        "[space.svm]\nC = {low = 2.0, high = 3.0}\ngamma = [0.1, 0.2]\n"
    )
    answer = cli("run --config study.toml --folds 3 --seed 5 --json").json
    study = load_study()
    assert study.trials["svm.C"].between(2, 3).all()
    assert set(study.trials["svm.gamma"]) <= {0.1, 0.2}
    study.download("logged")
    for command in ("run --config logged/config.toml", answer["command"].removeprefix("fstrack ")):
        repeated = load_study(cli(command, "--json").json["study"])
        assert repeated.run_id != study.run_id
        pd.testing.assert_frame_equal(drop_volatile_columns(repeated.trials), drop_volatile_columns(study.trials))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run tabel.csv", "table.csv"),
        ("run sklearn:wien", "wine"),
        ("run table.csv --target targte", "did you mean 'target'"),
        ("run table.csv --drop c00", "did you mean 'c0'"),
        ("run table.csv --selectors fscor", "did you mean 'fscore'"),
        ("run table.csv --models smv", "did you mean 'svm'"),
        ("run table.csv --metric acuracy", "did you mean 'accuracy'"),
        ("run table.csv --metric mse", "not for classification"),
        ("run table.csv --cv kfolds", "did you mean 'kfold'"),
        ("run table.csv --trails 5", "--trials"),
        ("run table.csv --trials 0", "trials must be"),
        ("run table.csv --k 9:2", "k must be"),
        ("run table.csv --test-size 30", "below 1"),
        ("run table.csv --positive 7", "0, 1"),
        ("run sklearn:iris --threshold roc", "two classes"),
        ("run table.csv --config wrong.toml", "did you mean 'trials'"),
        ("run", "No table was given"),
        ("show", "no studies yet"),
    ],
)
def test_invalid_input_prints_one_line_and_creates_no_file(cli, arguments, message):
    tables.save_table(*tables.make_synthetic_data())
    Path("wrong.toml").write_text("trails = 5")
    result = cli(arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err
    assert len(list(Path().iterdir())) == 2


def test_unknown_study_name_suggests_the_closest_match(cli):
    cli("run sklearn:iris", SMALL_STUDY, "--name flowers")
    assert "did you mean 'flowers'" in cli("show flower").err


def test_help_loads_no_heavy_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fstrack", "--help"], capture_output=True, text=True
    )
    assert "sweep" in process.stdout
    assert not [name for name in ("numpy", "mlflow", "numba", "optuna") if name in process.stderr]


@pytest.mark.slow
def test_separate_processes_give_the_same_study():
    command = f"run sklearn:wine {SMALL_STUDY} --selectors mutual_info,rf_importance --json --name"
    first, second = (
        json.loads(wait_for_exit(process)[0]) for process in [start_fstrack(f"{command} {name}") for name in "ab"]
    )
    assert (first["features"], first["expected"]) == (second["features"], second["expected"])
    pd.testing.assert_frame_equal(*(drop_volatile_columns(load_study(name).trials) for name in "ab"), check_exact=True)
    assert len(get_runs()) == 14


def test_config_logged_from_python_repeats_the_study(cli):
    X, y = tables.make_synthetic_data()
    space = {"cart": {"max_depth": [None, 2]}}
    search = make_small_search(k=(2, 5), drop=["c3"], positive=0, threshold=0.4, random_state=7, space=space).fit(X, y)
    load_study().download("logged")
    repeated = load_study(cli("run", tables.save_table(X, y), "--config logged/config.toml --json").json["study"])
    pd.testing.assert_frame_equal(drop_volatile_columns(repeated.trials), drop_volatile_columns(search.trials_))


def test_drop_accepts_a_name_with_a_comma(cli):
    X, y = tables.make_synthetic_data(columns=4)
    tables.save_table(X.rename(columns={"c2": "price ($), net"}), y)
    assert cli("rank table.csv --json --drop", Path("price ($), net")).json["data"]["features"] == ["c0", "c1", "c3"]
    assert cli("rank table.csv --json --drop c0,c3").json["data"]["features"] == ["c1", "price ($), net"]
