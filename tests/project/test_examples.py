import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import tables
from tests.processes import find_free_port, run_mlflow_server, run_postgres
from tests.runs import get_client, get_runs, make_small_search

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = [path for path in sorted((ROOT / "examples").glob("*.py")) if path.stem != "weekly_job"]


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_example_runs(script, monkeypatch, capsys):
    tables.save_table(*tables.make_synthetic_data(60, 3))
    monkeypatch.setattr(sys, "argv", [script.name, "."])
    runpy.run_path(str(script), run_name="__main__")
    output = capsys.readouterr().out
    assert output.count("(k=") == 16 if script.stem == "paper_comparison" else "on new rows" in output
    assert {run.info.status for run in get_runs()} == {"FINISHED"}


@pytest.mark.slow
def test_weekly_job_promotes_only_better_models_on_postgres():
    with run_postgres() as database, run_mlflow_server(find_free_port(), database) as uri:
        environment = os.environ | {"MLFLOW_TRACKING_URI": uri}
        output = subprocess.check_output([sys.executable, ROOT / "examples/weekly_job.py"], env=environment, text=True)
        client = get_client(uri)
        champion, versions = client.get_model_version_by_alias("churn", "champion"), client.search_model_versions()
        assert client.get_run(champion.run_id).info.run_name == "churn-week-2"
    assert re.findall(r"champion is version (\d)", output) == ["1", "2", "2"]
    assert len(versions) == 2
    assert float(champion.tags["fstrack.promotion.difference"]) < 0


def test_example_config_runs(cli):
    assert cli("run --json --config", ROOT / "examples/study.toml").json["trials"]["complete"] == 20


def test_git_is_clean_after_a_study():
    subprocess.run(["git", "init", "--quiet"], check=True)
    shutil.copy(ROOT / "mlruns.gitignore", ".gitignore")
    make_small_search(name="mine", register="mine").fit(*tables.load_wine_data())
    assert subprocess.check_output(["git", "status", "--porcelain"], text=True) == "?? .gitignore\n"
