"""Small inputs for the data tests. Files are written to the test's working directory."""

from dataclasses import replace
from pathlib import Path

from fstrack.data import describe_columns, load_dataset
from fstrack.records.dataset import ColumnRoles, ReadOptions


def write_table(content, name="table.csv"):
    path = Path(name)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load_table(content, options=None, **roles):
    return load_dataset(write_table(content), options or ReadOptions(), ColumnRoles(**roles))


def add_statistics(dataset):
    """Return the schema of `dataset` as a final model stores it."""
    return replace(dataset.schema, columns=describe_columns(dataset.X, dataset.schema.columns))


def get_notice_codes(dataset):
    return [notice.code for notice in dataset.notices]
