"""The state of a writer, from which a new logging process resumes after a crash."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fstrack.artifacts import names
from fstrack.artifacts.run_data import StoredRun
from fstrack.exceptions import FstrackError

if TYPE_CHECKING:
    from fstrack.records.study import StudyInfo, StudyLocation

DEFAULT_VIEW_PARAMS = ("selector", "k", "model")


@dataclass
class WriterState:
    location: StudyLocation
    name: str
    token: str  # unique to the writer
    start_time: int  # of a new parent run; with `name` it identifies that run on a retry
    parent: StoredRun | None = None  # as it was when it was created or found
    info: StudyInfo | None = None
    params: dict[str, str] = field(default_factory=dict)
    config: str = ""
    is_restart: bool = False  # the first write may have been applied by a process that then crashed

    @property
    def has_finished_result(self) -> bool:
        """Whether the study was FINISHED, with a result, when the writer opened it."""
        parent = self.parent
        return bool(parent and parent.status == "FINISHED" and parent.tags.get(names.RESULT_KEY_TAG))

    def get_parent(self) -> StoredRun:
        if self.parent is None:
            raise FstrackError(f"Study {self.name!r} has no parent run before it is started.")
        return self.parent
