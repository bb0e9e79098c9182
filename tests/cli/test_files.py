import errno
import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from fstrack.artifacts.csv import build_prediction_columns, to_csv_bytes
from fstrack.cli.output import write_output
from fstrack.exceptions import InputError

PREDICTIONS = to_csv_bytes(build_prediction_columns("prediction", np.array([1]), np.eye(2)[:1], ['a"\n', "b"]))
REPORT = "\n<!doctype html>\n<title>old · fstrack</title>".encode()
RUN_ID = "0123456789abcdef" * 2


def write_new_content(path, kind="predictions", force=False, tracking_uri="sqlite:///mlflow.db"):
    write_output(str(path), b"new", kind, force=force, tracking_uri=tracking_uri)


def create_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("create table runs (id)")


@pytest.mark.parametrize(
    ("kind", "content"),
    [("predictions", PREDICTIONS), ("predictions", b'"prediction"\n1.5\n'), ("predictions", b""), ("report", REPORT)],
)
def test_file_of_same_kind_is_replaced_with_its_mode(kind, content):
    path = Path("out")
    path.write_bytes(content)
    path.chmod(0o640)
    write_new_content(path, kind)
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o640)
    assert list(Path().iterdir()) == [path]


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("predictions", b"a,b,y\n1,2,3\n"),
        ("predictions", b'"prediction","age"\n1,2\n'),
        ("predictions", REPORT),
        ("report", PREDICTIONS),
        ("report", b"<!doctype html><title>My page</title>"),
    ],
)
def test_unrelated_file_is_replaced_only_with_force(kind, content):
    path = Path("out")
    path.write_bytes(content)
    with pytest.raises(InputError) as error:
        write_new_content(path, kind)
    assert (error.value.option, path.read_bytes()) == ("force", content)
    write_new_content(path, kind, force=True)
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize(
    "name",
    [
        "mlflow.db",
        "mlflow.db-journal",
        "mlflow.db-wal",
        "mlflow.db.lock",
        "link.csv",
        "other.db",
        "other.db-shm",
        "mlruns/.locks/study",
        f"custom/{RUN_ID}/artifacts/report.html",
        f"custom/models/m-{RUN_ID}/artifacts/MLmodel",
    ],
)
def test_store_is_not_replaced_even_with_force(name):
    create_database("mlflow.db")
    create_database("other.db")
    Path("link.csv").symlink_to("mlflow.db")
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    content = path.read_bytes()
    with pytest.raises(InputError, match="tracking store"):
        write_new_content(path, force=True)
    assert path.read_bytes() == content


def test_symbolic_link_is_preserved():
    Path("link").symlink_to("target")
    write_new_content("link")
    assert (Path("link").is_symlink(), Path("target").read_bytes()) == (True, b"new")


def test_named_pipe_is_written_in_place():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_new_content("pipe")
        assert (reader.read(), Path("pipe").is_fifo()) == (b"new", True)


def test_dev_stdout_is_written_in_place(capfdbinary):
    os.write(1, b"before ")
    write_new_content("/dev/stdout")
    assert capfdbinary.readouterr().out == b"before new"


def test_full_disk_keeps_previous_file(monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = Path("out")
    path.write_bytes(PREDICTIONS)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        write_new_content(path)
    assert (path.read_bytes(), list(Path().iterdir())) == (PREDICTIONS, [path])


@pytest.mark.parametrize("path", [".", "absent/out.csv"])
def test_unwritable_path_raises(path):
    with pytest.raises(InputError, match="Cannot write"):
        write_new_content(path)
