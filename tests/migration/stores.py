"""Stores that a release wrote, from their archives."""

import json
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path


def extract_store(archive_name):
    with zipfile.ZipFile(Path(__file__).with_name(archive_name)) as archive:
        archive.extractall()
    with closing(sqlite3.connect("mlflow.db")) as connection:
        # The stored artifact locations are left as they are, as if the store had been moved.
        connection.executescript(f"PRAGMA synchronous = OFF; {Path('store.sql').read_text()}")
    expected = json.loads(Path("expected.json").read_text())
    if expected["mlflow"] != version("mlflow"):
        subprocess.run([sys.executable, "-m", "mlflow", "db", "upgrade", "sqlite:///mlflow.db"], check=True)
    return expected
