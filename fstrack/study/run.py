"""A complete study: plan, search, finalize, write. The command line and `FeatureSearchCV` both call `run_study`."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial

from fstrack.analysis.leaderboard import Leaderboard
from fstrack.config.options import DEFAULT_FOLD_COUNT
from fstrack.config.settings import Settings
from fstrack.migration.resume import migrate_definition, migrate_trial
from fstrack.records.notice import Notice
from fstrack.records.study import StoredState, StudyLocation, StudyResult
from fstrack.records.trial import NO_SELECTOR, Trial
from fstrack.records.writer import StudyWriter
from fstrack.search.callbacks import Callback
from fstrack.search.cancellation import CancellationToken
from fstrack.search.loop import run_search
from fstrack.search.plan import Plan, plan_study
from fstrack.search.runner import TrialRunner
from fstrack.search.workers import start_worker_pool
from fstrack.study.definition import DatasetLoader, define_study, restore_plan
from fstrack.study.finalize import check_pick, compute_result_key, finalize_study
from fstrack.study.relevance import RelevanceTest
from fstrack.study.runtime import configure_runtime, handle_signals
from fstrack.study.warm_start import apply_warm_start
from fstrack.tracking.process_writer import MlflowWriter
from fstrack.utils.formatting import Interface

# A result with one of these notices is computed again, since there may now be more time.
DEGRADED_RESULT_CODES = frozenset({"model_on_sample", "no_nested_score", "relevance_skipped"})

WriterFactory = Callable[[StudyLocation, Callable[[], bool]], StudyWriter]


@dataclass(frozen=True)
class Invocation:
    """How the study was requested."""

    interface: Interface
    default_experiment: str
    command: str
    config: str  # TOML that repeats the study
    start_time: float  # on the `time.monotonic` clock; the timeout counts from here
    source: str = ""  # the table's file


class _NoticeRecorder(Callback):
    """Forwards the search's events to `callback`, and keeps its notices for the answer, each once."""

    def __init__(self, callback: Callback) -> None:
        self._callback = callback
        self.notices: list[Notice] = []

    def on_notice(self, notice: Notice) -> None:
        if notice not in self.notices:
            self.notices.append(notice)
            self._callback.on_notice(notice)

    def on_trial(self, trial_count: int, best_trial: Trial | None, progress: float) -> None:
        self._callback.on_trial(trial_count, best_trial, progress)


def run_study(
    load_dataset: DatasetLoader,
    settings: Settings,
    invocation: Invocation,
    callback: Callback,
    make_writer: WriterFactory = MlflowWriter,
) -> StudyResult:
    """Run a new study, or resume the stored one named `settings.name`.

    `load_dataset` is called again if the stored study read the table under other defaults.
    """
    token = CancellationToken(invocation.start_time + (settings.timeout or math.inf))
    location = StudyLocation(settings.tracking_uri, settings.experiment, invocation.default_experiment, settings.name)
    with configure_runtime(callback.on_notice, settings):
        plan = plan_study(load_dataset(settings, settings.column_roles), settings)
        plan = apply_warm_start(plan) if settings.warm_start else plan
        with handle_signals(token):
            writer = make_writer(location, lambda: token.is_cancelled)
            try:
                result = _resume_or_start(plan, load_dataset, invocation, token, writer, callback)
            except BaseException as error:
                writer.close(error)
                raise
            writer.close()
            return result


def _resume_or_start(
    plan: Plan,
    load_dataset: DatasetLoader,
    invocation: Invocation,
    token: CancellationToken,
    writer: StudyWriter,
    callback: Callback,
) -> StudyResult:
    stored, read_trials, recorder = writer.open(), cache(writer.read_trials), _NoticeRecorder(callback)
    if stored is None or stored.info is None:
        plan = replace(plan, info=replace(plan.info, definition=define_study(plan)))
    else:
        space = plan.space
        if plan.is_large and stored.info.definition is None:  # such a study ran exact k-fold, whose ranges differ
            space = plan_study(plan.full_dataset, replace(plan.settings, folds=DEFAULT_FOLD_COUNT)).space
        ranges = space.to_stored_ranges(plan.settings.space)
        plan = restore_plan(
            plan, load_dataset, migrate_definition(stored, plan.settings, ranges, read_trials), writer.name
        )
    plan = replace(
        plan,
        info=replace(plan.info, command=invocation.command, interface=invocation.interface, source=invocation.source),
    )
    for notice in plan.info.notices:
        recorder.on_notice(notice)
    if stored is not None and (result := _read_complete_result(stored, plan.settings, writer)):
        return result
    plan = _apply_pick(plan, stored, read_trials)
    with start_worker_pool(plan.settings, plan.context) as pool:
        runner = TrialRunner(plan, pool)
        stored_trials = _migrate_trials(runner, read_trials()) if stored else []
        assert plan.info.definition is not None
        writer.start(plan.info, plan.info.definition.identity, invocation.config)
        callback.on_start(writer.name, plan.info.metric, _count_planned_trials(plan))
        if stored_trials:
            callback.on_notice(
                Notice("resumed", f"Resuming {writer.name} from its {len(stored_trials)} stored trials.")
            )
        result = writer.log_result(_search_and_finalize(runner, stored_trials, token, writer, recorder, callback))
    for notice in result.info.notices:
        recorder.on_notice(notice)
    return result


def _apply_pick(plan: Plan, stored: StoredState | None, read_trials: Callable[[], list[Trial]]) -> Plan:
    """Another pick on a finished study runs no trial, unless the settings ask for more. Reject an impossible number."""
    settings, info = plan.settings, plan.info
    if settings.pick is None and settings.tolerance is None:
        return plan
    trials = read_trials() if stored else []
    is_new_pick = stored and stored.info and (stored.info.pick, stored.info.tolerance) != (info.pick, info.tolerance)
    if stored and stored.result_key and is_new_pick and settings.n_trials is None:
        settings = replace(settings, n_trials=trials[-1].number + 1)
    if info.pick.isdecimal() and not len(trials) <= int(info.pick) < settings.max_trials:
        check_pick(Leaderboard(info, trials))
    return replace(plan, settings=settings)


def _search_and_finalize(
    runner: TrialRunner,
    stored_trials: list[Trial],
    token: CancellationToken,
    writer: StudyWriter,
    recorder: _NoticeRecorder,
    callback: Callback,
) -> StudyResult:
    settings = runner.plan.settings
    search_token = token.create_child(time_fraction=1 / (1 + (settings.nested or 0)))
    with closing(RelevanceTest(runner.plan)) as relevance_test:
        search = run_search(runner, search_token, writer, recorder, stored_trials)
        if search.stop_reason == "interrupted" and not Leaderboard(runner.plan.info, search.trials).scored_trials:
            raise KeyboardInterrupt
        if search.stop_reason == "exhausted" and not settings.sweep:
            recorder.on_notice(Notice("exhausted", f"No new candidate was left after {len(search.trials)} trials."))
        callback.on_finalize()
        if settings.nested:
            callback.on_notice(Notice("nested", f"Repeating the search inside {settings.nested} outer folds."))
        return finalize_study(runner, search, relevance_test, token, recorder.notices)


def _migrate_trials(runner: TrialRunner, trials: list[Trial]) -> list[Trial]:
    plan, token = runner.plan, CancellationToken()

    def run_trial(trial: Trial) -> Trial:
        return runner.run_trial(trial.number, plan.space.make_candidate(trial.pipeline.sampled_params), token)

    assert plan.info.definition is not None
    compute_selection = partial(runner.compute_selection, token=token)
    return [migrate_trial(trial, plan.info.definition, run_trial, compute_selection) for trial in trials]


def _read_complete_result(stored: StoredState, settings: Settings, writer: StudyWriter) -> StudyResult | None:
    """Return the stored result if it was made under these settings and leaves no trial to run."""
    if stored.result_key != compute_result_key(settings):
        return None
    answer = writer.read_answer()
    is_complete = sum(vars(answer.trials).values()) >= settings.max_trials or answer.stopped == "exhausted"
    is_degraded = answer.model_uri is None or not DEGRADED_RESULT_CODES.isdisjoint(answer.notice_codes)
    return writer.read_result() if is_complete and not is_degraded else None


def _count_planned_trials(plan: Plan) -> float:
    space, max_trials = plan.space, plan.settings.max_trials
    if not plan.settings.sweep:
        return max_trials
    ks = [k for k in space.list_sweep_ks() if k < space.problem.features]
    return min(max_trials, len(space.models) * (1 + len(ks) * len(space.selectors.keys() - {NO_SELECTOR})))
