"""The loader module of format-1 models. Their `MLmodel` files name it, so it cannot be renamed."""

import sys
from pathlib import Path

from fstrack.migration.models import read_format_1_model
from fstrack.serving.pyfunc import PyfuncModel


def _load_pyfunc(path: str) -> PyfuncModel:
    # MLflow prepended the model's copy of the old package, which spawned processes would import as fstrack.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(path, "code")]
    return PyfuncModel(read_format_1_model(path))
