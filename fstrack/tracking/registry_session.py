"""The half of `Registry` that runs in the logging process."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from fstrack.artifacts import names
from fstrack.exceptions import FstrackError, InputError
from fstrack.tracking import model_versions
from fstrack.tracking.connection import close_connections
from fstrack.tracking.ipc import CallerContext
from fstrack.tracking.parent_runs import get_model_name
from fstrack.tracking.run_files import RunFiles
from fstrack.tracking.store import Store

# MLflow's rule: it reserves "latest" and names such as "v9".
VALID_ALIAS = re.compile(r"(?!(latest|v\d+)$)[\w\-]{1,255}", re.IGNORECASE)


class RegistrySession:
    def __init__(
        self, context: CallerContext, should_retry: Callable[[], bool], tracking_uri: str | None, name: str, alias: str
    ) -> None:
        if not VALID_ALIAS.fullmatch(alias):
            message = f"An alias has letters, digits, _ and -, and is neither latest nor like v9; got {alias!r}."
            raise InputError(message, "alias")
        self._store, self._name, self._alias = Store(tracking_uri, context, should_retry, is_writable=True), name, alias

    def close(self) -> None:
        close_connections()

    def fetch_holder(self, staging_directory: Path) -> tuple[str, str, Path | None] | None:
        """Return the version that has the alias, its study's run id, and its directory if it is from a study."""
        if (holder := self._store.call(self._find_holder)) is None:
            return None
        parent = self._store.get_run(holder.run_id) if holder.run_id else None
        if parent is None or parent.tags.get(names.KIND_TAG) != "study":
            return str(holder.version), "", None
        directory_name = holder.tags.get(names.MODEL_TAG) or get_model_name(holder.source)
        return (
            str(holder.version),
            parent.run_id,
            RunFiles(self._store, parent).fetch_directory(directory_name, staging_directory),
        )

    def record_outcome(
        self, run_id: str, model_uri: str, tags: dict[str, str], is_promoted: bool, holder_version: str | None
    ) -> str | None:
        """Tag the model's version, and return it. Only a promoted model gets a new version and the alias."""
        store, client, parent = self._store, self._store.client, self._store.get_run(run_id)
        find = model_versions.register_model if is_promoted else model_versions.find_version
        version = store.call(find, client, parent, get_model_name(model_uri), self._name)
        if version is None or version == holder_version:
            return version
        for key, value in tags.items():
            store.call(client.set_model_version_tag, self._name, version, key, names.sanitize_value(value))
        if is_promoted:
            holder = store.call(self._find_holder)
            if (holder and str(holder.version)) not in (holder_version, version):
                raise FstrackError(f"Another job moved the alias {self._alias} during the comparison; promote again.")
            store.call(client.set_registered_model_alias, self._name, self._alias, version)
        return version

    def _find_holder(self) -> Any:
        try:
            version = self._store.client.get_registered_model(self._name).aliases.get(self._alias)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND"):
                raise
            return None
        return None if version is None else self._store.client.get_model_version(self._name, str(version))
