"""The search loop. Results are taken in order, with a fixed number in flight, so that a seed fixes the study."""

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from fstrack.analysis.leaderboard import has_score
from fstrack.exceptions import FstrackError, format_cause
from fstrack.records.notice import Notice, Notify
from fstrack.records.trial import Candidate, Trial
from fstrack.records.writer import StudyWriter
from fstrack.search.callbacks import Callback
from fstrack.search.cancellation import CancellationToken
from fstrack.search.plan import Plan
from fstrack.search.prediction_store import PredictionStore
from fstrack.search.runner import TrialRunner
from fstrack.search.scheduler import WAIT, Scheduler
from fstrack.search.timing import estimate_finalize_seconds
from fstrack.selectors import SELECTORS

SELECTOR_CHECK_TIME_FRACTION = 0.2  # of the timeout; a selector that has not finished by then is kept


@dataclass(frozen=True)
class SearchResult:
    trials: list[Trial]  # by number, including the stored ones
    stop_reason: str | None  # "timeout", "interrupted" or "exhausted"; None if the budget of trials was used


def run_search(
    runner: TrialRunner,
    token: CancellationToken,
    writer: StudyWriter,
    callback: Callback,
    stored_trials: Sequence[Trial] = (),
    *,
    requires_trial: bool = True,
) -> SearchResult:
    """Run the trials of `runner.plan`, and pass each new one to `writer`.

    The search ends early enough for the study to end at the deadline of `token`. With `requires_trial` it does not
    time out before one trial has a score.
    """
    _remove_failing_selectors(
        runner, token.create_child(time_fraction=SELECTOR_CHECK_TIME_FRACTION), callback.on_notice
    )
    study_token, deadline = token, token.deadline
    token = CancellationToken(math.inf if requires_trial else deadline, study_token)
    plan, settings, store = runner.plan, runner.plan.settings, PredictionStore()
    trials = {
        trial.number: replace(trial, candidate=_restore_candidate(plan, trial.pipeline))
        for trial in map(store.add_trial, stored_trials)
    }
    scheduler = Scheduler(plan, (trial.pipeline for trial in trials.values()), callback.on_notice)
    in_flight: deque[Future[Trial]] = deque()
    executor = ThreadPoolExecutor(settings.in_flight, "fstrack-trial")
    number, stop_reason = 0, None
    try:
        while True:
            while len(in_flight) < settings.in_flight and number < settings.max_trials and not stop_reason:
                stored = trials.get(number)
                candidate = scheduler.ask(number, stored.candidate if stored else None, min(deadline, token.deadline))
                if not isinstance(candidate, Candidate):
                    stop_reason = None if candidate == WAIT else "exhausted"
                    break
                reference = scheduler.best_trial
                future = _wrap_in_future(stored) if stored else None
                in_flight.append(future or executor.submit(runner.run_trial, number, candidate, token, reference))
                number += 1
            if not in_flight:
                break
            future = in_flight.popleft()
            if not token.wait_for(future, writer.raise_if_failed) or isinstance(future.exception(), CancelledError):
                stop_reason = token.stop_reason or "timeout"
                break
            trial, is_new = future.result(), future.result().number not in trials
            if is_new:
                writer.log_trial(trial)
                trials[trial.number] = store.add_trial(trial)
            scheduler.tell(trials[trial.number])
            best = scheduler.best_trial
            runner.release_fitted_models(trial.number, keep=best.number if best else None)
            if has_score(trial, plan.scorer.metric):
                best = best or trial
                has_fitted_model = best.number in runner.fitted_models
                token.deadline = deadline - estimate_finalize_seconds(plan, best, len(trials), has_fitted_model)
            if is_new:
                stop_reason = token.stop_reason or stop_reason
            if trial.number + 1 >= len(trials):  # not while stored trials are replayed
                callback.on_trial(len(trials), scheduler.best_trial, scheduler.estimate_progress(trial.number))
    finally:
        runner.cancel_trials(token)
        executor.shutdown(wait=False, cancel_futures=True)
    finished = [trials[number] for number in sorted(trials)]
    if (
        stop_reason == "timeout"
        and scheduler.best_trial is None
        and (extra_trial := _run_within_k(runner, finished, study_token))
    ):
        writer.log_trial(extra_trial)
        finished.append(extra_trial)
    if finished and all(trial.state == "failed" for trial in finished):
        raise FstrackError(f"Every trial failed. The last cause: {finished[-1].cause}")
    return SearchResult(finished, stop_reason)


def _run_within_k(runner: TrialRunner, trials: list[Trial], token: CancellationToken) -> Trial | None:
    """If only trials on all features have a score, and `k` excludes them, repeat the quickest with the largest k."""
    plan = runner.plan
    if not (scored := [trial for trial in trials if has_score(trial, plan.scorer.metric)]):
        return None
    quickest = min(scored, key=lambda trial: trial.metrics["fit_seconds"]).pipeline
    candidate = plan.space.make_candidate(quickest.sampled_params | {"k": plan.space.k_high})
    with suppress(CancelledError):
        return runner.run_trial(trials[-1].number + 1, candidate, CancellationToken(parent=token))
    return None


def _remove_failing_selectors(runner: TrialRunner, token: CancellationToken, notify: Notify) -> None:
    """Rank with the user's selectors first, and remove those that raise. The rankings are cached for the trials."""
    space = runner.plan.space
    selectors, cause = dict(space.selectors), ""
    fold_count = 1 if runner.plan.settings.timeout else None
    with suppress(CancelledError):
        for name, selector in space.selectors.items():
            futures = (
                [] if SELECTORS.is_builtin(selector) else runner.submit_rankings(selector, token, fold_count=fold_count)
            )
            if error := next(filter(None, (future.exception() for future in futures if token.wait_for(future))), None):
                cause = format_cause(error)
                notify(Notice("selector_failed", f"Selector {name} failed and is left out: {cause}", is_warning=True))
                del selectors[name]
    if not selectors:
        raise FstrackError(f"Every selector failed on this table. The last cause: {cause}")
    runner.plan = replace(runner.plan, space=replace(space, selectors=selectors))


def _restore_candidate(plan: Plan, stored: Candidate) -> Candidate:
    """Rebuild the parameters that JSON cannot hold. The sample size is the stored one, whatever the rungs are now."""
    candidate = plan.space.make_candidate(stored.sampled_params | {"train_fraction": stored.train_fraction})
    rounds = {"n_estimators": stored.params["n_estimators"]} if "n_estimators" in stored.params else {}  # if stopped
    return replace(candidate, params=candidate.params | rounds, sampled_params=stored.sampled_params)


def _wrap_in_future(trial: Trial) -> Future[Trial]:
    future: Future[Trial] = Future()
    future.set_result(trial)
    return future
