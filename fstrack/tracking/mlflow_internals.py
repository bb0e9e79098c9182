"""Every private MLflow name that fstrack uses. If one is removed, only the feature that needs it is lost."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

PRIVATE_NAMES = {
    "all_tables_exist": "mlflow.store.db.utils:_all_tables_exist",
    "has_mlflow_tables": "mlflow.store.db.utils:_has_mlflow_tables",
    "initialize_tables": "mlflow.store.db.utils:_initialize_tables",
    "resolve_tags": "mlflow.tracking.context.registry:resolve_tags",
    "autologging_is_disabled": "mlflow.utils.autologging_utils:autologging_is_disabled",
    "disable_autologging": "mlflow.utils.autologging_utils:disable_autologging",
}


def find_private_function(name: str) -> Callable[..., Any] | None:
    """Return the function `PRIVATE_NAMES[name]`, or None if the installed MLflow lacks it."""
    try:
        return pkgutil.resolve_name(PRIVATE_NAMES[name])
    except ImportError, AttributeError:
        return None


def has_outdated_schema(engine: Any) -> bool:
    """Return whether MLflow would migrate the database of `engine` on opening it."""
    has_all, has_any = find_private_function("all_tables_exist"), find_private_function("has_mlflow_tables")
    return bool(has_all and has_any and not has_all(engine) and has_any(engine))


def download_file(repository: Any, name: str, directory: Path) -> Path:
    """Download the artifact `name`. The public call first lists it, which costs more requests, and hides the error."""
    if not hasattr(repository, "_download_file"):
        return Path(repository.download_artifacts(name, str(directory)))
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    repository._download_file(name, str(directory / name))
    return directory / name
