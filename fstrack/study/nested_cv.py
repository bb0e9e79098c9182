"""Nested cross-validation: the whole search, repeated inside outer folds."""

from fstrack.analysis.leaderboard import Leaderboard
from fstrack.exceptions import FstrackError
from fstrack.records.notice import Notice, Notify
from fstrack.records.result import HoldoutScore
from fstrack.records.trial import FoldResult
from fstrack.records.writer import NullWriter
from fstrack.search.callbacks import Callback
from fstrack.search.cancellation import CancellationToken
from fstrack.search.loop import run_search
from fstrack.search.plan import Plan, plan_inner_study
from fstrack.search.runner import TrialRunner
from fstrack.search.workers import start_worker_pool
from fstrack.study.recipe import choose_recipe
from fstrack.study.refit import predict_outer_split, score_outer_splits


def run_nested_cv(plan: Plan, trial_count: int, token: CancellationToken, notify: Notify) -> HoldoutScore | None:
    """Run `trial_count` trials in each outer fold, sharing the remaining time. If there is no score, notify why."""
    try:
        results = [_run_outer_fold(plan, fold, trial_count, token) for fold in range(len(plan.nested_splits))]
        score = score_outer_splits(plan, plan.dataset, plan.nested_splits, results) if results else None
        if score is None:
            raise FstrackError(f"{plan.info.metric} is undefined on the outer folds.")
    except FstrackError as error:
        notify(Notice("no_nested_score", f"There is no nested score: {error.args[0]}", error.option, is_warning=True))
        return None
    return score


def _run_outer_fold(plan: Plan, fold: int, trial_count: int, token: CancellationToken) -> FoldResult:
    split, fold_count = plan.nested_splits[fold], len(plan.nested_splits)
    fold_token = token.create_child(time_fraction=1 / (fold_count - fold))
    inner_plan = plan_inner_study(plan, split[0], trial_count)
    with start_worker_pool(inner_plan.settings, inner_plan.context) as pool:
        runner = TrialRunner(inner_plan, pool)
        search = run_search(runner, fold_token, NullWriter(), Callback(), requires_trial=False)
        leaderboard, is_timed_out = Leaderboard(inner_plan.info, search.trials), search.stop_reason == "timeout"
        if search.stop_reason == "interrupted":
            raise FstrackError("the study was interrupted.")
        if is_timed_out and not leaderboard.scored_trials:
            message = f"no trial of outer fold {fold + 1} of {fold_count} finished within its share of the timeout."
            raise FstrackError(message, "timeout")
        recipe = choose_recipe(runner, leaderboard, fold_token, is_timed_out=is_timed_out)
    return predict_outer_split(inner_plan, recipe, plan.dataset, split)
