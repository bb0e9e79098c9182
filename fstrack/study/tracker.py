"""Track a custom Optuna objective."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import optuna

from fstrack.analysis.leaderboard import Leaderboard, get_metric
from fstrack.analysis.result import build_answer
from fstrack.config.settings import Settings
from fstrack.exceptions import FstrackError, InputError, format_cause
from fstrack.records.dataset import Label, Task
from fstrack.records.study import RefitResult, StudyInfo, StudyLocation, StudyResult
from fstrack.records.trial import State, Trial
from fstrack.records.writer import StudyWriter
from fstrack.study.load import StoredStudy, load_study
from fstrack.study.objective_evaluator import ObjectiveEvaluator
from fstrack.study.python_interface import WarningCallback
from fstrack.tracking.autologging import suspend_autologging
from fstrack.tracking.process_writer import MlflowWriter

MAX_PARAMS_IN_VIEW = 8


class Tracker:
    """Log each trial of a custom objective as a child run, and end with an answer and a report.

    Parameters
    ----------
    experiment : str, default="fstrack"
        The MLflow experiment.
    name : str, optional
        The study's name, which must be new. The default is generated.
    tracking_uri : str, optional
        The MLflow tracking store. The default is MLflow's.
    cv, repeats, random_state, metric, beta, task, positive
        How `evaluate` splits and scores, as for `FeatureSearchCV`.

    Attributes
    ----------
    name, run_id : str
        Inside and after the `with` block, the study's name and the id of its parent run.
    study : StoredStudy or None
        After the `with` block, the stored study, as `load_study` returns it.
    """

    def __init__(
        self,
        experiment: str | None = None,
        *,
        name: str | None = None,
        tracking_uri: str | None = None,
        cv: Any = Settings.cv,
        repeats: int | None = Settings.repeats,
        random_state: int = Settings.random_state,
        metric: Any = Settings.metric,
        beta: float = Settings.beta,
        task: Task | None = Settings.task,
        positive: Label | None = Settings.positive,
    ) -> None:
        self._settings = Settings(
            experiment=experiment,
            name=name,
            tracking_uri=tracking_uri,
            cv=cv,
            repeats=repeats,
            random_state=random_state,
            metric=metric,
            beta=beta,
            task=task,
            positive=positive,
        )
        self._lock = threading.Lock()
        self._writer: StudyWriter | None = None
        self.study: StoredStudy | None = None

    def __enter__(self) -> Self:
        settings = self._settings
        self._trials: dict[int, Trial] = {}
        self._evaluations: WeakKeyDictionary[optuna.Trial, Trial] = WeakKeyDictionary()
        self._evaluator: ObjectiveEvaluator | None = None
        self._metric_names: list[str] | None = None
        self._info = StudyInfo(
            None, "value", False, settings.beta, seed=settings.random_state, custom_objective=True, interface="python"
        )
        location = StudyLocation(settings.tracking_uri, settings.experiment, "fstrack", settings.name)
        writer = MlflowWriter(location, lambda: False)
        try:
            if writer.open() is not None:
                raise InputError(f"A study named {settings.name!r} exists already; use another name.")
            writer.start(self._info, {}, "")
            self.name, self.run_id, self._tracking_uri = writer.name, writer.run_id, writer.tracking_uri
        except BaseException as error:
            writer.close(error)
            raise
        self._writer = writer
        return self

    def __exit__(self, error_type: Any, error: BaseException | None, traceback: Any) -> None:
        writer, self._writer = self._get_writer(), None
        trials = [self._trials[number] for number in sorted(self._trials)]
        leaderboard = Leaderboard(self._info, trials)
        has_result = error is None and bool(leaderboard.eligible_trials)
        try:
            if has_result:
                writer.log_result(StudyResult(self._info, trials, build_answer(leaderboard, RefitResult())))
        except BaseException as result_error:
            error = result_error
            raise
        finally:
            writer.close(error)
        if has_result:
            self.study = load_study(self.run_id, tracking_uri=self._tracking_uri)

    def track(self, objective: Callable[..., Any]) -> Callable[..., Any]:
        """Decorate `objective` so that its trials are logged.

        Parameters
        ----------
        objective : callable
            An Optuna objective. Its values, exceptions and pruning reach Optuna unchanged.

        Returns
        -------
        tracked_objective : callable
        """

        @wraps(objective)
        def run_objective(trial: optuna.Trial, *arguments: Any, **keywords: Any) -> Any:
            self._get_writer()
            start_time = time.time()
            try:
                with suspend_autologging():
                    result = objective(trial, *arguments, **keywords)
            except optuna.TrialPruned as pruned:
                self._log_trial(trial, start_time, "pruned", {}, f"Pruned. {pruned}".strip())
                raise
            except BaseException as error:
                self._log_trial(trial, start_time, "failed", {}, format_cause(error))
                raise
            if values := _parse_objective_values(trial, result):
                self._log_trial(trial, start_time, "complete", values, "")
            else:
                cause = f"The objective returned {result!r}, which Optuna does not accept."
                self._log_trial(trial, start_time, "failed", {}, cause)
            return result

        return run_objective

    def evaluate(self, trial: optuna.Trial, pipeline: Any, X: Any, y: Any, groups: Any = None) -> dict[str, float]:
        """Cross-validate `pipeline`. Its metrics, curves and feature ranking go on the run of `trial`.

        Parameters
        ----------
        trial : optuna.Trial
        pipeline : scikit-learn estimator
        X, y, groups : array-like
            As for `cross_val_score`. The folds are made at the first call, so `y` must be the same in every call.

        Returns
        -------
        metrics : dict of float
        """
        self._get_writer()
        with self._lock:
            if self._evaluator is None:
                self._evaluator = ObjectiveEvaluator(self._settings, X, y, groups)
                for notice in self._evaluator.notices:
                    WarningCallback().on_notice(notice)
        evaluation = self._evaluator.evaluate_pipeline(trial.number, pipeline, X, y)
        self._evaluations[trial] = evaluation
        return {name: _MetricValue(value, name) for name, value in evaluation.metrics.items()}

    def _get_writer(self) -> StudyWriter:
        if self._writer is None:
            raise FstrackError("Use the Tracker inside `with fstrack.Tracker() as tracker:`.")
        return self._writer

    def _log_trial(
        self, source: optuna.Trial, start_time: float, state: State, values: dict[str, float], cause: str
    ) -> None:
        evaluation = self._evaluations.pop(source, None)
        trial = evaluation if evaluation and state == "complete" else Trial(source.number, None, state)
        violations = {name: value for name, value in source.constraints.items() if value > 0}
        with self._lock:
            trial = replace(
                trial,
                number=source.number if source.number not in self._trials else max(self._trials) + 1,
                metrics=trial.metrics | {name: float(np.clip(value, -1e300, 1e300)) for name, value in values.items()},
                cause=cause or (f"Infeasible: it violates the constraints {violations}." if violations else ""),
                user_attrs=source.user_attrs,
                objective_params=source.params,
                is_feasible=not violations,
                start_time=start_time,
                end_time=time.time(),
            )
            info = self._describe_study(source, trial, values) if values else self._info
            if info != self._info or not self._trials:
                self._info = info
                self._get_writer().update_info(info, list(source.params)[:MAX_PARAMS_IN_VIEW])
            if self._evaluator is not None:
                trial = self._evaluator.rescore_trial(trial, get_metric(info))
            self._trials[trial.number] = trial
            self._get_writer().log_trial(trial)

    def _describe_study(self, source: optuna.Trial, trial: Trial, values: dict[str, float]) -> StudyInfo:
        """The first objective ranks the trials, under the name of the metric that it has returned in every trial."""
        objective, value = next(iter(values.items()))
        maximize = source.study.directions[0] == optuna.study.StudyDirection.MAXIMIZE
        metrics = self._evaluator.metrics if self._evaluator else {}
        self._metric_names = [
            name
            for name in (metrics if self._metric_names is None else self._metric_names)
            if metrics[name].greater_is_better == maximize
            # An objective that applies float() loses the name, so then the value decides.
            and (value.name == name if isinstance(value, _MetricValue) else trial.metrics.get(name) == value)
        ]
        info = replace(self._info, metric=next(iter(self._metric_names), objective), greater_is_better=maximize)
        return self._evaluator.describe_study(info) if self._evaluator else info


class _MetricValue(float):
    """A float that keeps the name of its metric when the objective returns it."""

    name: str

    def __new__(cls, value: float, name: str) -> Self:
        instance = super().__new__(cls, value)
        instance.name = name
        return instance

    def __reduce__(self) -> tuple[type, tuple[float]]:
        return float, (float(self),)


def _parse_objective_values(trial: optuna.Trial, result: Any) -> dict[str, float]:
    """Return the objective's values by name, or nothing if Optuna will fail the trial for them."""
    items = result if isinstance(result, Sequence) else [result]
    try:
        values = [value if isinstance(value, _MetricValue) else float(value) for value in items]
    except TypeError, ValueError:
        return {}
    if len(values) != len(trial.study.directions) or any(map(math.isnan, values)):
        return {}
    names = ["value"] if len(values) == 1 else [f"value_{index}" for index in range(len(values))]
    return dict(zip(names, values, strict=True))
