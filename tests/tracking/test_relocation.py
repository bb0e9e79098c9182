"""Stores whose directory was copied, moved or replaced."""

import shutil
from pathlib import Path

import mlflow
import pytest

from fstrack import load_study
from fstrack.tracking.relocation import apply_relocations
from tests import tables
from tests.runs import get_artifact_directory, get_runs, make_small_search
from tests.tracking.records import write_study


def read_tree(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def test_copied_store_writes_only_to_its_own_directory(tmp_path):
    write_study(2, uri="original/mlflow.db")
    shutil.copytree("original", "the copy")
    expected_files = read_tree("original")
    write_study(4, uri="the copy/mlflow.db")
    assert read_tree("original") == expected_files
    assert len(load_study(tracking_uri="original/mlflow.db").trials) == 2
    shutil.rmtree("original")
    assert load_study(tracking_uri="the copy/mlflow.db").answer.trials.complete == 4


@pytest.mark.slow
@pytest.mark.parametrize("experiment", [None, "user_created"])
def test_moved_store_is_read_without_writing(tmp_path, experiment):
    X, y = tables.make_synthetic_data()
    Path("old").mkdir()
    if experiment:
        location = str(tmp_path / "old/mlruns/7")
        mlflow.MlflowClient(f"sqlite:///{tmp_path}/old/mlflow.db").create_experiment(experiment, location)
    search = make_small_search(2, tracking_uri="old/mlflow.db", experiment=experiment, register="model").fit(X, y)
    Path("old").rename("new")
    expected_files = read_tree("new")
    study = load_study(tracking_uri="new/mlflow.db")
    assert (study.model.predict(X) == search.predict(X)).all()
    assert len(study.trials) == 2
    assert f"{tmp_path}/new/" in study.answer.snippet
    assert f"{tmp_path}/old/" not in study.report()
    assert read_tree("new") == expected_files

    apply_relocations(tmp_path / "new/mlflow.db")  # as `fstrack ui` does
    uri = f"sqlite:///{tmp_path}/new/mlflow.db"
    assert all(get_artifact_directory(run).is_dir() for run in get_runs(uri=uri))
    assert f"{tmp_path}/new/" in mlflow.MlflowClient(uri).get_model_version_download_uri("model", "1")


def test_database_moved_without_artifacts_keeps_their_location():
    write_study(uri="old/mlflow.db")
    write_study(1, uri="new/other.db")
    Path("old/mlflow.db").rename("new/mlflow.db")
    assert len(write_study(4, uri="new/mlflow.db").trials) == 4


def test_deleted_store_is_created_again_by_reused_process():
    write_study(3)
    Path("mlflow.db").unlink()
    shutil.rmtree("mlruns")
    write_study(1)
    assert len(get_runs("trial")) == 1
