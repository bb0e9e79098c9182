"""Opens a stored study."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fstrack.artifacts.answer import append_notices
from fstrack.artifacts.names import NAME_TAG, VIEW_TAG
from fstrack.exceptions import FstrackError, InputError
from fstrack.records.notice import Notice
from fstrack.tracking.reader import StudyReader, find_study
from fstrack.utils.formatting import format_count
from fstrack.utils.redaction import redact_secrets

# Showing a stored answer needs none of the analysis code, so each method imports what it uses.
if TYPE_CHECKING:
    import optuna
    import pandas as pd

    from fstrack.analysis.leaderboard import Leaderboard
    from fstrack.records.comparison import ColumnProfile
    from fstrack.records.result import Answer
    from fstrack.records.study import StudyInfo
    from fstrack.serving import FinalModel

UNFINISHED_NOTICE = Notice("unfinished", "The study has not finished; this answer is from its trials so far.")


def load_study(study: str | None = None, *, tracking_uri: str | None = None) -> StoredStudy:
    """Open a stored study.

    Parameters
    ----------
    study : str, optional
        The study's name, or the id of its parent run. The default is the latest study.
    tracking_uri : str, optional
        The MLflow store. The default is MLflow's current tracking URI.

    Returns
    -------
    StoredStudy
    """
    return StoredStudy(find_study(study, tracking_uri))


class StoredStudy:
    """A study in MLflow, as `load_study` returns it. Each part is read on first access.

    Attributes
    ----------
    name : str
        The study's name.
    run_id : str
        The id of its parent run.
    experiment_id : str
        The id of its MLflow experiment.
    tracking_uri : str
        The URI of its store, without a password.
    """

    def __init__(self, reader: StudyReader) -> None:
        self._reader = reader
        self.name = reader.parent.tags[NAME_TAG]
        self.run_id = reader.parent.run_id
        self.experiment_id = reader.parent.experiment_id
        self.tracking_uri = redact_secrets(reader.tracking_uri)

    @cached_property
    def answer(self) -> Answer:
        """What `fstrack show --json` prints. For a study without a stored answer, the answer from its trials so far."""
        if not self._reader.has_result:
            return self._build_partial_answer()
        answer = self._reader.read_answer()
        if self._reader.is_resuming:
            new_trial_count = self._reader.count_trials() - sum(vars(answer.trials).values())
            if new_trial_count > 0:
                message = f"This answer omits {format_count(new_trial_count, 'trial')} of an unfinished resumed search."
                return append_notices(answer, [Notice("resume_unfinished", message)])
        return answer

    @cached_property
    def info(self) -> StudyInfo:
        """The summary of the data, the metric and the validation scheme."""
        if (info := self._reader.read_info()) is None:
            raise self._make_no_trials_error()
        return info

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row for each trial, with its number, state, run id, params and metrics."""
        from fstrack.analysis.exports import build_trials_frame

        return build_trials_frame(self.leaderboard)

    @cached_property
    def model_uri(self) -> str | None:
        """The final model's URI for `mlflow.pyfunc.load_model`, or None if the study has no model."""
        return self._reader.get_model_uri()

    @cached_property
    def model(self) -> FinalModel:
        """The final model, with `predict` and `predict_proba`."""
        if self.model_uri is None:
            raise InputError(
                f"Study {self.name!r} has no model: it has not finished, it ran a custom objective, "
                "or its model could not be stored."
            )
        return self._reader.load_model(self.model_uri)

    @cached_property
    def column_profiles(self) -> list[ColumnProfile]:
        """The distributions of the target and of the first features; empty unless the study stored them."""
        return self._reader.read_column_profiles()

    def report(self) -> str:
        """Return the report as a self-contained HTML page."""
        if self._reader.has_result and (report := self._reader.read_report()):
            return report
        from fstrack.report.page import render_report

        return render_report(self.answer, self.leaderboard.trials)

    def to_optuna(self, storage: Any = None, study_name: str | None = None) -> optuna.Study:
        """Return the trials as an Optuna study.

        Parameters
        ----------
        storage : str or optuna.storages.BaseStorage, optional
            Where to write it, such as "sqlite:///optuna.db". The default is in memory.
        study_name : str, optional
            Its name in `storage`. The default is this study's name.

        Returns
        -------
        optuna.Study
        """
        from fstrack.analysis.exports import to_optuna_study

        return to_optuna_study(self.leaderboard, storage, study_name or self.name)

    def download(self, folder: str | Path) -> None:
        """Copy the artifacts of the parent run, among them the config that repeats the study.

        Parameters
        ----------
        folder : str or path-like
            Where to copy them. It is created if it does not exist.
        """
        Path(folder).mkdir(parents=True, exist_ok=True)
        self._reader.download_artifacts(Path(folder).absolute())

    def get_view_path(self) -> str:
        """Return the URL fragment that shows the trials in MLflow's UI."""
        from fstrack.artifacts.views import build_view_path

        return self._reader.parent.tags.get(VIEW_TAG) or build_view_path(self.experiment_id, self.run_id)

    def _repr_html_(self) -> str:
        from fstrack.report.page import render_summary

        return render_summary(self.answer)

    @cached_property
    def leaderboard(self) -> Leaderboard:
        """The trials as records, with their predictions."""
        from fstrack.analysis.leaderboard import Leaderboard

        info, trials = self._reader.read_trials()
        if info is None or not trials:
            raise self._make_no_trials_error()
        return Leaderboard(info, trials)

    def _build_partial_answer(self) -> Answer:
        from fstrack.analysis.result import build_answer
        from fstrack.records.study import RefitResult

        answer = build_answer(
            self.leaderboard, RefitResult(), study=self.run_id, name=self.name, experiment_id=self.experiment_id
        )
        return append_notices(replace(answer, stopped="unfinished"), [UNFINISHED_NOTICE])

    def _make_no_trials_error(self) -> FstrackError:
        return FstrackError(f"Study {self.name!r} has no finished trial yet.")
