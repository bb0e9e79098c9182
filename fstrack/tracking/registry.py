"""One alias of a registered model, read and moved through a logging process."""

import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fstrack.exceptions import InputError
from fstrack.tracking.process import RemoteSession
from fstrack.tracking.saved_model import load_model

SESSION_CLASS = "fstrack.tracking.registry_session:RegistrySession"


@dataclass(frozen=True, eq=False)
class Holder:
    """The version that has the alias."""

    version: str
    run_id: str
    model: Any  # a `FinalModel`


@dataclass(frozen=True)
class Registry:
    """See `RegistrySession` for each method."""

    tracking_uri: str | None
    name: str
    alias: str

    def load_holder(self) -> Holder | None:
        with tempfile.TemporaryDirectory() as staging_directory:
            if (holder := self._call_method("fetch_holder", Path(staging_directory))) is None:
                return None
            version, run_id, directory = holder
            if directory is None:
                raise InputError(
                    f"Version {version} of {self.name!r} is not from an fstrack study, so it has no score."
                )
            return Holder(version, run_id, load_model(directory))

    def record_outcome(
        self, run_id: str, model_uri: str, tags: dict[str, str], is_promoted: bool, holder_version: str | None
    ) -> str | None:
        return self._call_method("record_outcome", run_id, model_uri, tags, is_promoted, holder_version)

    def _call_method(self, method: str, *arguments: Any) -> Any:
        session_arguments = (self.tracking_uri and str(self.tracking_uri), self.name, self.alias)
        with closing(RemoteSession(SESSION_CLASS, lambda: session_arguments)) as session:
            return session.call(method, *arguments)
