"""From the values on the command line or in a config file to records."""

from typing import Any

from fstrack.config.settings import Settings
from fstrack.data import load_dataset
from fstrack.records.dataset import ColumnRoles, Dataset, ReadOptions

ARGUMENT_NAMES = ("data", "study")


def build_settings(values: dict[str, Any]) -> Settings:
    return Settings.from_values({name: value for name, value in values.items() if name not in ARGUMENT_NAMES})


def build_read_options(values: dict[str, Any]) -> ReadOptions:
    return build_settings(values).read_options


def load_file(path: str, settings: Settings, roles: ColumnRoles) -> Dataset:
    return load_dataset(path, settings.read_options, roles)
