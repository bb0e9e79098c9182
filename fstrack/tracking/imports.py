"""Imports MLflow in a logging process without the optional libraries that logging does not use."""

import sys
from contextlib import ExitStack
from importlib import import_module, metadata
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

# MLflow imports these if it can, for its dataset and model APIs. They take a quarter of its import time.
OPTIONAL_LIBRARIES = ("pandas", "polars", "scipy")


class _FilteringPathFinder(PathFinder):
    """Finds modules as if `OPTIONAL_LIBRARIES` were not installed."""

    @classmethod
    def find_spec(cls, fullname: str, *arguments: Any, **options: Any) -> ModuleSpec | None:
        return None if fullname in OPTIONAL_LIBRARIES else super().find_spec(fullname, *arguments, **options)


def import_mlflow() -> None:
    """Import MLflow while `OPTIONAL_LIBRARIES` are hidden. They can be imported afterwards."""
    if "mlflow" in sys.modules:
        return
    from pydantic import BaseModel

    entry_points = metadata.entry_points()
    with ExitStack() as stack:
        # MLflow reads the entry points of all packages once for each kind of plugin.
        stack.callback(setattr, metadata, "entry_points", metadata.entry_points)
        metadata.entry_points = entry_points.select
        # It defines hundreds of pydantic models that logging never validates.
        stack.callback(lambda: BaseModel.model_config.pop("defer_build"))
        BaseModel.model_config["defer_build"] = True
        if not any(map(_is_mlflow_plugin, entry_points)):  # MLflow would skip a plugin that needs a hidden library
            stack.callback(_replace_finder, _FilteringPathFinder, PathFinder)
            _replace_finder(PathFinder, _FilteringPathFinder)
        import_module("mlflow")
        import_module("pyarrow").array([])  # PyArrow looks for pandas once, when it first builds an array


def _replace_finder(old: type[PathFinder], new: type[PathFinder]) -> None:
    sys.meta_path[:] = [new if finder is old else finder for finder in sys.meta_path]


def _is_mlflow_plugin(entry: metadata.EntryPoint) -> bool:
    return entry.group.startswith("mlflow.") and entry.module.partition(".")[0] not in ("mlflow", "fstrack")
