"""The interface between a study and its store."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from fstrack.exceptions import FstrackError
from fstrack.records.result import Answer
from fstrack.records.study import StoredState, StudyInfo, StudyResult
from fstrack.records.trial import Trial


class StudyWriter(Protocol):
    """Stores a study. The calls come in this order: `open`, `start`, any number of `log_trial`, `log_result`, `close`.

    Only `open` with a user-given name, the `read_` methods, `log_result` and `close` wait for the store. An error in
    any other call is raised by a later one. All methods are thread-safe.
    """

    @property
    def name(self) -> str:
        """The study's name, given or generated."""

    @property
    def run_id(self) -> str:
        """The id of the parent run. Waits until `start` has created it."""

    def open(self) -> StoredState | None:
        """Create the store if needed, lock the name, and return the stored study of that name if there is one."""

    def read_trials(self) -> list[Trial]:
        """Return the finished trials of the stored study, by number."""

    def read_answer(self) -> Answer:
        """Return the answer of a stored study whose `result_key` is set."""

    def read_result(self) -> StudyResult:
        """Return the result of a stored study whose `result_key` is set."""

    def start(self, info: StudyInfo, params: Mapping[str, str], config: str) -> None:
        """Create the parent run, or reopen the stored one."""

    def update_info(self, info: StudyInfo, param_names: Sequence[str]) -> None:
        """Replace the stored `info`, and show `param_names` in the saved view."""

    def log_trial(self, trial: Trial) -> None: ...

    def raise_if_failed(self) -> None:
        """Raise the error of an earlier call that did not wait for the store."""

    def log_result(self, result: StudyResult) -> StudyResult:
        """Store the model, the answer and the report. Return `result` with its run ids, model URI and snippet."""

    def close(self, error: BaseException | None = None) -> None:
        """Flush, end the parent run if `log_result` has not, with `error` as the cause, and release the lock."""


class NullWriter:
    """A `StudyWriter` that stores nothing, for nested validation and tests."""

    name = run_id = ""

    def open(self) -> None: ...

    def read_trials(self) -> list[Trial]:
        return []

    def read_answer(self) -> Answer:
        return self.read_result().answer

    def read_result(self) -> StudyResult:
        raise FstrackError("A NullWriter has no stored result.")

    def start(self, info: StudyInfo, params: Mapping[str, str], config: str) -> None: ...

    def update_info(self, info: StudyInfo, param_names: Sequence[str]) -> None: ...

    def log_trial(self, trial: Trial) -> None: ...

    def raise_if_failed(self) -> None: ...

    def log_result(self, result: StudyResult) -> StudyResult:
        return result

    def close(self, error: BaseException | None = None) -> None: ...
