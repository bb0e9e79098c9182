"""Reads stored studies through a logging process, so that the caller's MLflow settings stay unchanged."""

import os
import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fstrack.artifacts import names
from fstrack.artifacts.run_data import StoredRun
from fstrack.exceptions import StoreError
from fstrack.tracking.process import RemoteSession

if TYPE_CHECKING:
    from fstrack.records.comparison import ColumnProfile
    from fstrack.records.result import Answer
    from fstrack.records.study import StudyInfo
    from fstrack.records.trial import Trial

SESSION_CLASS = "fstrack.tracking.read_session:ReadSession"


def list_studies(tracking_uri: str | None = None) -> list[dict[str, Any]]:
    """Return the name, run id, experiment, start time, status and headline of each study, newest first."""
    return _call_session(tracking_uri, "list_studies")


def find_study(key: str | None, tracking_uri: str | os.PathLike[str] | None) -> StudyReader:
    """Return a reader for the study with the name or run id `key`, or for the latest study if it is None."""
    return StudyReader(*_call_session(tracking_uri, "find_study", key))


@dataclass(frozen=True)
class StudyReader:
    """Reads the records of the study whose parent run is `parent`. See `ReadSession` for each method."""

    tracking_uri: str = field(repr=False)  # may contain a password
    parent: StoredRun

    @property
    def has_result(self) -> bool:
        return bool(self.parent.tags.get(names.RESULT_KEY_TAG))

    @property
    def is_resuming(self) -> bool:
        """Whether trials may have been added since the result was stored."""
        return bool(self.parent.tags.get(names.RESUMING_TAG))

    def read_info(self) -> StudyInfo | None:
        return self._call_method("read_info")

    def read_trials(self) -> tuple[StudyInfo | None, list[Trial]]:
        return self._call_method("read_trials")

    def count_trials(self) -> int:
        return self._call_method("count_trials")

    def read_answer(self) -> Answer:
        return self._call_method("read_answer")

    def read_report(self) -> str | None:
        return self._call_method("read_report")

    def read_column_profiles(self) -> list[ColumnProfile]:
        return self._call_method("read_column_profiles")

    def get_model_uri(self) -> str | None:
        return self._call_method("get_model_uri")

    def load_model(self, model_uri: str) -> Any:
        from fstrack.tracking.saved_model import load_model

        with tempfile.TemporaryDirectory() as staging_directory:
            directory = self._call_method("fetch_model", model_uri, Path(staging_directory))
            try:
                return load_model(directory)
            except OSError as error:
                raise StoreError(f"Model {model_uri} cannot be read: {error}.") from None

    def download_artifacts(self, output_directory: Path) -> None:
        self._call_method("download_artifacts", output_directory)

    def _call_method(self, method: str, *arguments: Any) -> Any:
        return _call_session(self.tracking_uri, method, self.parent, *arguments)


def _call_session(tracking_uri: str | os.PathLike[str] | None, method: str, *arguments: Any) -> Any:
    with closing(RemoteSession(SESSION_CLASS, lambda: (tracking_uri and str(tracking_uri),))) as session:
        return session.call(method, *arguments)
