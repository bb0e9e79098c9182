from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import fbeta_score

from fstrack.cli import run_command


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.uniform(1, 9, 120).round(2), "sex": rng.choice(["Male", "Female"], 120)})
    score = frame["dose"] + 3 * (frame["sex"] == "Male") + rng.normal(0, 2, 120)
    return frame.assign(y=np.where(score > 8, "+", "-"))


@pytest.fixture(scope="module")
def database(frame, tmp_path_factory):
    """A store with one study, trained on a file with decimal commas."""
    directory = tmp_path_factory.mktemp("study")
    frame.to_csv(directory / "train.csv", sep=";", decimal=",", index=False)
    options = ["--trials=1", "--folds=3", "--models=linear", "--k=2", "--metric=fbeta", "--beta=4", "--threshold=none"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(directory / "state"))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
        store = f"--tracking-uri=sqlite:///{directory}/mlflow.db"
        assert run_command(["run", str(directory / "train.csv"), store, *options]) == 0
    return directory / "mlflow.db"


@pytest.fixture
def run_predict(cli, database):
    def run(frame, *arguments):
        frame.to_csv("new.csv", index=False, float_format="%.3f")
        return cli("predict new.csv --tracking-uri", database, *arguments)

    return run


def test_predict_returns_original_labels_and_uses_study_beta(run_predict, frame):
    frame = frame[frame["y"] == "+"]  # precision is 1, so it differs from recall
    summary = run_predict(frame, "-o out.csv --json").json
    y_pred = pd.read_csv("out.csv")["prediction"]
    assert (set(y_pred), summary["labelled"], summary["notices"]) == ({"+", "-"}, len(frame), [])
    assert summary["metrics"]["fbeta"] == pytest.approx(fbeta_score(frame["y"], y_pred, beta=4, pos_label="+"))
    assert summary["metrics"]["fbeta"] != pytest.approx(summary["metrics"]["f1"])


def test_predict_is_independent_of_decimal_mark(run_predict, cli, database, frame):
    expected = cli("predict", database.with_name("train.csv"), "--tracking-uri", database)
    assert (expected.status, run_predict(frame).out) == (0, expected.out)


def test_predict_raises_on_unseen_column_unless_forced(run_predict, frame):
    recoded = frame.assign(sex=frame["sex"].str[0])
    result = run_predict(recoded, "-o out.csv")
    assert (result.status, Path("out.csv").exists()) == (2, False)
    assert "'sex'" in result.err and "--force" in result.err
    assert "'sex' in 120 of 120 rows" in run_predict(recoded, "-o out.csv --force --json").json["notices"][0]


def test_commands_replace_only_their_own_output(run_predict, cli, database, frame):
    def run_report(*arguments):
        return cli("report --tracking-uri", database, *arguments).status

    assert [run_predict(frame, "-o out").status for _ in range(2)] == [0, 0]
    assert [run_report("-o out"), run_report("-o out --force"), run_report("-o out")] == [2, 0, 0]
    assert run_predict(frame, "-o out").status == 2
    assert [run_report("--force -o", database), run_predict(frame, "--force -o", database).status] == [2, 2]


def test_predict_does_not_overwrite_input_even_with_force(run_predict, frame):
    assert run_predict(frame, "-o new.csv --force").status == 2
    assert pd.read_csv("new.csv").shape == frame.shape


def test_predict_to_dev_stdout_prints_only_csv(run_predict, frame):
    result = run_predict(frame, "-o /dev/stdout")
    assert (result.out, "fbeta" in result.err) == (run_predict(frame).out, True)
    assert run_predict(frame, "-o /dev/stdout --json").status == 2
