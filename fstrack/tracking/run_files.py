"""The artifacts of one run."""

import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

from fstrack.artifacts.run_data import StoredRun
from fstrack.exceptions import StoreError
from fstrack.tracking.errors import is_not_found
from fstrack.tracking.mlflow_internals import download_file
from fstrack.tracking.store import Store

UPLOAD_THREAD_COUNT = 4


class RunFiles:
    """Reads and writes the artifacts of `run`. The client's artifact methods would fetch the run again each time.

    Each file is retried separately: a transfer that restarts may never complete against a rate limit.
    """

    def __init__(self, store: Store, run: StoredRun) -> None:
        self._store, self._run = store, run
        self._repository: Any = store.call(get_artifact_repository, run.artifact_uri, tracking_uri=store.uri)
        self._local_directory: Path | None = None
        if isinstance(self._repository, LocalArtifactRepository):
            self._local_directory = Path(self._repository.artifact_dir)

    def write_file(self, name: str, content: bytes) -> None:
        self._store.call(self._upload_file, name, content)

    def write_files(self, files: Mapping[str, bytes]) -> None:
        """Uploads overlap, to hide their latency. One that fails is repeated alone, under the retry policy."""
        if not self._local_directory:
            with ThreadPoolExecutor(UPLOAD_THREAD_COUNT, "fstrack-upload") as executor:
                futures = {name: executor.submit(self._upload_file, name, content) for name, content in files.items()}
            files = {name: files[name] for name, future in futures.items() if future.exception()}
        for name, content in files.items():
            self.write_file(name, content)

    def write_optional_file(self, name: str, content: bytes) -> StoreError | None:
        return self._store.call_optional(self._upload_file, name, content)

    def write_directory(self, source_directory: Path, name: str) -> None:
        for path in sorted(filter(Path.is_file, source_directory.rglob("*"))):
            parts = [*filter(None, [name]), *path.parent.relative_to(source_directory).parts]
            self._store.call(self._repository.log_artifact, str(path), "/".join(parts) or None)

    def read_file(self, name: str) -> bytes:
        content = self.read_optional_file(name)
        if content is None:
            raise StoreError(f"Artifact {name} of run {self._run.run_id} is missing from {self._run.artifact_uri}.")
        return content

    def read_optional_file(self, name: str) -> bytes | None:
        return self._store.call(self._download_file, name)

    def download_directory(self, name: str, output_directory: Path) -> Path:
        """Copy the directory `name`, or all artifacts if it is empty, into `output_directory`, and return its path."""
        for entry in self._store.call(self._repository.list_artifacts, name or None):
            if not (output_directory / entry.path).resolve().is_relative_to(output_directory.resolve()):
                raise StoreError(f"Artifact path {entry.path!r} of run {self._run.run_id} leaves its directory.")
            if entry.is_dir:
                self.download_directory(entry.path, output_directory)
            else:
                self._store.call(download_file, self._repository, entry.path, output_directory)
        return output_directory / name

    def fetch_directory(self, name: str, staging_directory: Path) -> Path:
        """Return the local path of the directory `name`, after downloading a remote one into `staging_directory`."""
        if self._local_directory:
            return self._local_directory / name
        return self.download_directory(name, staging_directory)

    def list_names(self) -> set[str]:
        return {entry.path for entry in self._store.call(self._repository.list_artifacts, None)}

    def get_model_uri(self, name: str) -> str:
        """Prefer the local path, since a runs:/ URI resolves only if MLflow's tracking URI is set."""
        return str(self._local_directory / name) if self._local_directory else f"runs:/{self._run.run_id}/{name}"

    def _upload_file(self, name: str, content: bytes) -> None:
        if directory := self._local_directory:
            directory.mkdir(parents=True, exist_ok=True)
            (directory / f".{name}").write_bytes(content)
            (directory / f".{name}").replace(directory / name)  # atomic, in case the process is killed
            return
        with tempfile.TemporaryDirectory() as staging_directory:
            Path(staging_directory, name).write_bytes(content)
            self._repository.log_artifact(str(Path(staging_directory, name)))

    def _download_file(self, name: str) -> bytes | None:
        try:
            if self._local_directory:
                return (self._local_directory / name).read_bytes()
            with tempfile.TemporaryDirectory() as staging_directory:
                return download_file(self._repository, name, Path(staging_directory)).read_bytes()
        except Exception as error:
            if is_not_found(error):
                return None
            raise
