"""Estimates from measured times, which decide only how a study with a timeout ends."""

from fstrack.records.trial import Trial
from fstrack.search.plan import Plan

STORING_SECONDS = 0.6  # for the model, the report and the last trials
PREDICTION_SECONDS = 1.5  # left before the deadline, to score a fit that the deadline stops
COMPARISON_TIME_FRACTION = 0.04  # of the timeout, for the fits that compare selectors and measure importances
ENSEMBLE_TIME_FRACTION = 0.18  # of the timeout, for the fits of its members
MAX_REFIT_TIME_FRACTION = 0.15  # of the timeout; a longer refit is skipped if the validated model can replace it
BOOTSTRAP_SECONDS_PER_DRAW = 1e-9
MAX_BOOTSTRAP_DRAWS = 30_000_000
PARALLEL_EFFICIENCY = 0.85


def estimate_fit_seconds(plan: Plan, trial: Trial, train_fraction: float) -> float:
    """Return the wall time of one fit of `trial` on `train_fraction` of a fold's training rows."""
    measured_fraction = trial.pipeline.train_fraction
    seconds = trial.metrics["fit_seconds"] / len(plan.splits.pairs) * train_fraction / measured_fraction
    threads = (plan.get_thread_count(fraction) for fraction in (measured_fraction, train_fraction))
    return seconds * next(threads) ** PARALLEL_EFFICIENCY / next(threads) ** PARALLEL_EFFICIENCY


def estimate_refit_seconds(plan: Plan, trial: Trial) -> float:
    """Return the wall time of the final fit of `trial`, and of the fit for the test score."""
    train_fraction = trial.pipeline.train_fraction
    growth = len(plan.full_dataset.y) / plan.space.problem.rows if train_fraction == 1 else 1
    return estimate_fit_seconds(plan, trial, train_fraction) * growth * (2 if plan.test_split else 1)


def estimate_members_refit_seconds(plan: Plan, trials: list[Trial]) -> float:
    """Return the wall time of the final fits of `trials`, side by side."""
    seconds = [estimate_refit_seconds(plan, trial) for trial in trials]
    return max(*seconds, sum(seconds) / plan.worker_count)


def estimate_analysis_seconds(plan: Plan, trial_count: int) -> float:
    """Return the wall time of the expected score's bootstrap and of storing the result."""
    draws = min(MAX_BOOTSTRAP_DRAWS, 1000 * len(plan.splits.validation_index.row))
    trial_weight = 1 if plan.scorer.metric.from_stats else 4 * max(1, plan.space.problem.n_classes)
    compared_count = min(trial_count, 5) if plan.is_large else trial_count
    return STORING_SECONDS + BOOTSTRAP_SECONDS_PER_DRAW * draws * (15 + trial_weight * compared_count)


def estimate_comparison_seconds(plan: Plan) -> float:
    return COMPARISON_TIME_FRACTION * (plan.settings.timeout or 0)


def estimate_finalize_seconds(plan: Plan, best_trial: Trial, trial_count: int, has_fitted_model: bool) -> float:
    """Return how long before the timeout the search has to end."""
    timeout = plan.settings.timeout
    if timeout is None:
        return 0.0
    refit_seconds = estimate_refit_seconds(plan, best_trial)
    if has_fitted_model and not plan.test_split and refit_seconds > MAX_REFIT_TIME_FRACTION * timeout:
        refit_seconds = 0.0
    if plan.tries_ensemble:
        refit_seconds = max(refit_seconds, ENSEMBLE_TIME_FRACTION * timeout)
    return refit_seconds + estimate_comparison_seconds(plan) + estimate_analysis_seconds(plan, trial_count)
