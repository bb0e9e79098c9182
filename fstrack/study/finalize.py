"""From finished trials to a study's result: the final model, the held-out scores and the answer."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from fstrack.analysis.features import find_correlated_features
from fstrack.analysis.leaderboard import Leaderboard
from fstrack.analysis.reliability import compute_reliability
from fstrack.analysis.result import build_answer
from fstrack.analysis.shifts import profile_columns
from fstrack.artifacts.answer import append_result_notices
from fstrack.config.settings import Settings
from fstrack.exceptions import InputError
from fstrack.records.notice import Notice, Notify
from fstrack.records.result import EnsembleMember, FeatureEffect, HoldoutScore
from fstrack.records.study import RefitResult, StudyResult
from fstrack.records.trial import NO_SELECTOR, to_json_value
from fstrack.search.cancellation import CancellationToken
from fstrack.search.loop import SearchResult
from fstrack.search.plan import Plan
from fstrack.search.runner import TrialRunner
from fstrack.search.timing import estimate_analysis_seconds, estimate_comparison_seconds
from fstrack.search.workers import limit_openmp_threads
from fstrack.study.comparison_trials import run_comparison_trials
from fstrack.study.effects import compute_importances, describe_effects
from fstrack.study.interactions import find_interactions
from fstrack.study.nested_cv import run_nested_cv
from fstrack.study.recipe import Recipe, choose_recipe
from fstrack.study.refit import fit_final_model, predict_outer_split, score_outer_splits
from fstrack.study.relevance import RelevanceTest
from fstrack.utils.fingerprints import compute_fingerprint

MAX_CORRELATION_ROWS = 10_000


def compute_result_key(settings: Settings) -> str:
    """Return a digest of the settings that a stored result depends on, beyond the study's identity."""
    values = [settings.pick_rule, settings.tolerance, settings.threshold, settings.nested, settings.fdr]
    return compute_fingerprint([*values, settings.register, bool(settings.register and settings.force)], length=16)


def check_pick(leaderboard: Leaderboard) -> None:
    """Raise if the study picks a trial by a number that no scored trial has."""
    if leaderboard.info.pick.isdecimal() and leaderboard.chosen_trial is None:
        message = f"pick={leaderboard.info.pick} is not among the {len(leaderboard.scored_trials)} trials with a score."
        raise InputError(message, "pick")


def finalize_study(
    runner: TrialRunner,
    search: SearchResult,
    relevance_test: RelevanceTest,
    token: CancellationToken,
    notices: list[Notice],
) -> StudyResult:
    """Fit the final model and build the answer. `notices` are those so far; `token` ends only optional fits."""
    plan, settings, notices = runner.plan, runner.plan.settings, list(notices)
    leaderboard = Leaderboard(plan.info, search.trials)
    check_pick(leaderboard)
    optional_token = token.create_child(extra_seconds=-estimate_analysis_seconds(plan, len(search.trials)))
    ensemble_token = optional_token.create_child(
        time_fraction=1 / (1 + (settings.nested or 0)), extra_seconds=-estimate_comparison_seconds(plan)
    )
    recipe = choose_recipe(runner, leaderboard, ensemble_token, is_timed_out=search.stop_reason == "timeout")

    comparison_token = optional_token.create_child()
    if plan.is_large and settings.timeout:
        comparison_token.deadline = min(comparison_token.deadline, time.monotonic() + estimate_comparison_seconds(plan))
    executor = ThreadPoolExecutor(2, "fstrack-comparison", limit_openmp_threads)
    importance_future = executor.submit(compute_importances, plan, recipe, optional_token)
    comparison_future = executor.submit(run_comparison_trials, runner, leaderboard.comparable, comparison_token)
    executor.shutdown(wait=plan.is_large and not recipe.is_ensemble)  # a lone large refit uses every core
    model = fit_final_model(runner, recipe, token, notices.append)
    test_score = _score_test_rows(plan, recipe, notices.append)
    effects = [] if token.is_cancelled else describe_effects(plan, recipe, model)
    sample = plan.context.get_preprocessed(None, min(1.0, MAX_CORRELATION_ROWS / len(plan.dataset.y)))
    interactions = (
        [] if optional_token.stop_reason else find_interactions(plan, leaderboard.picked_trial, recipe.features)
    )
    comparison, relevance = comparison_future.result(), relevance_test.get_result(optional_token, notices.append)
    refit = RefitResult(
        correlated_features=find_correlated_features(sample, recipe.features),
        selector_trials=comparison.by_selector,
        selector_names=[name for name in plan.space.selectors if name != NO_SELECTOR],
        all_features_trial=comparison.all_features,
        interactions=interactions,
        relevance=relevance,
        fdr=float(settings.fdr) if relevance else None,
        test=test_score,
        effects=_add_importances(effects, plan, importance_future, optional_token),
        nested=run_nested_cv(plan, len(search.trials), token, notices.append) if settings.nested else None,
        threshold=model.threshold,
        ensemble=recipe.trial if recipe.is_ensemble else None,
        members=[_describe_member(item.candidate.model, item.candidate.params, item.weight) for item in recipe.members],
        reliability=compute_reliability(recipe.predictions, recipe.calibration is not None),
    )
    info = replace(plan.info, notices=notices)
    answer = build_answer(Leaderboard(info, search.trials), refit)
    answer = replace(answer, stopped="interrupted" if token.is_cancelled else search.stop_reason)
    result = StudyResult(info, search.trials, answer, model, compute_result_key(settings), ensemble=refit.ensemble)
    result = replace(result, column_profiles=profile_columns(plan.full_dataset, recipe.features))
    return _request_registration(result, settings)


def _describe_member(model: str, params: dict[str, object], weight: float) -> EnsembleMember:
    return EnsembleMember(model, {name: to_json_value(value) for name, value in params.items()}, weight)


def _score_test_rows(plan: Plan, recipe: Recipe, notify: Notify) -> HoldoutScore | None:
    if plan.test_split is None:
        return None
    result = predict_outer_split(plan, recipe, plan.full_dataset, plan.test_split)
    if (score := score_outer_splits(plan, plan.full_dataset, [plan.test_split], [result])) is None:
        message = f"There is no test score: {plan.info.metric} is undefined on the test rows."
        notify(Notice("no_test_score", message, "test_size", is_warning=True))
    return score


def _add_importances(
    effects: list[FeatureEffect], plan: Plan, future: Future[dict[int, float]], token: CancellationToken
) -> list[FeatureEffect]:
    if not token.wait_for(future):
        return effects
    importances = {plan.dataset.schema.columns[feature].name: value for feature, value in future.result().items()}
    effects = [replace(effect, importance=importances.get(effect.feature)) for effect in effects]
    return sorted(effects, key=lambda effect: -(effect.importance or 0))


def _request_registration(result: StudyResult, settings: Settings) -> StudyResult:
    """A model without signal would become the registry's latest version, which consumers may load unattended."""
    if not settings.register or result.answer.signal is not False or settings.force:
        return replace(result, registered_model_name=settings.register)
    message = f"The model is stored but not registered as {settings.register!r}, because it has no signal."
    return append_result_notices(result, [Notice("no_signal_not_registered", message, "force", is_warning=True)])
