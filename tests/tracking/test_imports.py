"""`import_mlflow` in a fresh process."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def run_after_import(code):
    script = f"import sys; from fstrack.tracking.imports import import_mlflow; import_mlflow(); {code}"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()


def test_hidden_libraries_can_be_imported_afterwards():
    code = "print('pandas' in sys.modules); import mlflow.models.signature; print('pandas' in sys.modules)"
    assert run_after_import(code) == ["False", "True"]


def test_plugin_that_needs_pandas_is_loaded():
    Path("plugin.py").write_text("import pandas\nclass Repository: pass\n")
    Path("plugin-1.dist-info").mkdir()
    Path("plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1\n")
    Path("plugin-1.dist-info/entry_points.txt").write_text("[mlflow.artifact_repository]\ncustom = plugin:Repository\n")
    assert run_after_import("print('plugin' in sys.modules)") == ["True"]
