"""Trials after the search, for the ensemble and for comparisons. They are not logged."""

from collections.abc import Hashable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor

from fstrack.records.trial import Candidate, Trial
from fstrack.search.cancellation import CancellationToken
from fstrack.search.runner import TrialRunner

UNLOGGED_TRIAL_NUMBER = -1


def run_unlogged_trials(
    runner: TrialRunner, candidates: Sequence[Candidate], token: CancellationToken
) -> dict[Hashable, Trial]:
    """Return the trials that finish before `token` stops, by the key of their candidate. Then cancel `token`."""
    executor = ThreadPoolExecutor(runner.plan.settings.in_flight, "fstrack-trial")
    try:
        pending = [] if token.stop_reason else candidates
        futures = [executor.submit(runner.run_trial, UNLOGGED_TRIAL_NUMBER, item, token) for item in pending]
        return {
            future.result().pipeline.key: future.result()
            for future in futures
            if token.wait_for(future) and not isinstance(future.exception(), CancelledError)
        }
    finally:
        runner.cancel_trials(token)
        executor.shutdown(wait=False, cancel_futures=True)
