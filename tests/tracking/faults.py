"""Sessions that inject faults inside the logging process. A test selects one with `use_session`."""

import errno
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from fstrack.tracking import process_writer
from fstrack.tracking.run_files import RunFiles
from fstrack.tracking.write_session import WriteSession


def use_session(monkeypatch, session_class):
    monkeypatch.setattr(process_writer, "SESSION_CLASS", f"tests.tracking.faults:{session_class.__name__}")


class PatchedSession(WriteSession):
    """Calls `inject_fault` before each artifact upload, until the session ends."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        upload_file, self.patches = RunFiles._upload_file, ExitStack()

        def upload_with_fault(run_files, name, content):
            self.inject_fault(int(run_files._run.tags.get("fstrack.trial", -1)), name)
            upload_file(run_files, name, content)

        self.patches.enter_context(patch.object(RunFiles, "_upload_file", upload_with_fault))

    def close(self):
        self.patches.close()
        super().close()


class FullDiskSession(PatchedSession):
    def inject_fault(self, trial_number, name):
        if trial_number >= 3:
            raise OSError(errno.ENOSPC, "No space left on device")


class AnswerRejectingSession(PatchedSession):
    def inject_fault(self, trial_number, name):
        if name == "answer.json":
            raise PermissionError(errno.EACCES, "Permission denied")


class CrashingSession(PatchedSession):
    """Is killed once in the middle of trial 2, and once before it stores the answer."""

    def inject_fault(self, trial_number, name):
        marker = Path(f"killed{trial_number}")
        if (trial_number == 2 or name == "answer.json") and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)


class InspectingSession(WriteSession):
    """Records its process id and the modules that it has imported."""

    def close(self):
        Path(f"{self._state.name}.txt").write_text(" ".join([str(os.getpid()), *sys.modules]))
        super().close()
