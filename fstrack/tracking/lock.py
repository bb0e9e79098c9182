"""Allows one live process for each study: a file lock on this machine, and a heartbeat tag for the others."""

import json
import socket
import time

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from fstrack.artifacts import names
from fstrack.artifacts.run_data import StoredRun
from fstrack.exceptions import InputError
from fstrack.tracking.relocation import ARTIFACT_DIRECTORY
from fstrack.tracking.store import Store

HEARTBEAT_TIMEOUT_SECONDS = 60


class StudyLock:
    """The lock on the study `name`. `token` identifies the holder if no lock file can be written."""

    def __init__(self, store: Store, name: str, token: str) -> None:
        self._name, self._token = name, token
        if path := store.sqlite_path:
            # The key omits the directory, so that it is the same after a move and in a container.
            directory, key = path.parent / ARTIFACT_DIRECTORY / ".locks", names.compute_digest(f"{path.name} {name}")
            self._owner = names.compute_digest(f"{socket.gethostname()} {key}")
        else:
            directory, key = user_state_path("fstrack") / "locks", names.compute_digest(f"{store.uri} {name}")
            self._owner = names.compute_digest(f"{socket.gethostname()} {directory / key}")
        self._directory, self._file_lock = directory, FileLock(directory / key, thread_local=False)

    def acquire(self, timeout: float = 0) -> None:
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            self._file_lock.acquire(timeout)
        except Timeout:
            raise InputError(f"Study {self._name!r} is already running on this machine.") from None
        except OSError:  # such as a read-only home directory; the heartbeat alone protects the study
            self._owner = self._token

    def release(self) -> None:
        self._file_lock.release()

    def build_heartbeat_tag(self, *, is_released: bool = False) -> dict[str, str]:
        return {names.HEARTBEAT_TAG: json.dumps({"owner": self._owner, "time": 0 if is_released else time.time()})}

    def check_heartbeat(self, parent: StoredRun) -> None:
        """Raise if another owner runs `parent`. An earlier holder of this file lock has exited."""
        heartbeat = json.loads(parent.tags[names.HEARTBEAT_TAG])
        remaining_seconds = heartbeat["time"] + HEARTBEAT_TIMEOUT_SECONDS - time.time()
        is_open = parent.status == "RUNNING" or parent.tags.get(names.RESUMING_TAG)
        if is_open and heartbeat["owner"] != self._owner and remaining_seconds > 0:
            raise InputError(
                f"Study {self._name!r} is already running elsewhere. "
                f"If that process has exited, try again in {remaining_seconds:.0f} s."
            )
