"""The real tables in `../shared/data`. A test that needs a missing file is skipped."""

from pathlib import Path

import pandas as pd
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def get_shared_path(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} does not exist")
    return path


def load_labeled_table(relative):
    """Return the features and the `class` column of a clean table, such as `paper/wine.csv`."""
    table = pd.read_csv(get_shared_path(f"data/{relative}"))
    return table.drop(columns="class"), table["class"]
