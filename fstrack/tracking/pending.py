"""Trials that are kept on disk until their store accepts them."""

import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from fstrack.artifacts.run_data import TrialRunData
from fstrack.migration.studies import upgrade_pending_run

RUN_FILE = "run.json"


def get_pending_root() -> Path:
    """Return the directory that has a subdirectory, named by run id, for each study with pending trials."""
    return user_state_path("fstrack") / "outbox"


def list_pending_trials(directory: Path) -> list[Path]:
    return sorted(directory.glob("*.zip"))


def write_pending_trial(directory: Path, run: TrialRunData, files: Mapping[str, bytes]) -> Path:
    path, temporary_path = directory / f"{run.number:07d}.zip", directory / "partial"
    directory.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        with zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(RUN_FILE, json.dumps(vars(run)))
            for name, content in files.items():
                archive.writestr(name, content)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    return path


def read_pending_trial(path: Path) -> tuple[TrialRunData, dict[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return TrialRunData(**upgrade_pending_run(json.loads(files.pop(RUN_FILE)))), files


def delete_pending_trial(path: Path) -> None:
    """Delete `path`, and its directory if that is then empty."""
    with suppress(OSError):
        path.unlink()
        path.parent.rmdir()
