"""Fit a recipe: as the final model, or on the training rows of an outer split."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn import config_context

from fstrack.analysis.intervals import compute_sampling_interval
from fstrack.evaluation.custom_splits import Split
from fstrack.evaluation.partial_splits import sample_rows
from fstrack.evaluation.scorer_input import apply_custom_scorer
from fstrack.evaluation.splits import build_validation_index
from fstrack.evaluation.trials import pool_predictions
from fstrack.preprocessing import PreprocessedFold, preprocess_fold
from fstrack.records.dataset import Dataset
from fstrack.records.notice import Notice, Notify
from fstrack.records.result import HoldoutScore
from fstrack.records.trial import FoldResult
from fstrack.search.cancellation import CancellationToken
from fstrack.search.plan import Plan
from fstrack.search.runner import TrialRunner
from fstrack.search.timing import estimate_refit_seconds
from fstrack.search.workers import limit_openmp_threads
from fstrack.serving import FinalModel, Member, assemble_model, describe_training_rows, fit_member
from fstrack.serving.intervals import ResidualModel, fit_residual_model
from fstrack.study.recipe import MemberRecipe, Recipe
from fstrack.utils.weights import take_weights

MAX_RESIDUAL_CELLS = 1_000_000
MIN_RESIDUAL_ROWS = 500


def fit_recipe(
    plan: Plan, recipe: Recipe, fold: PreprocessedFold, features: np.ndarray, thread_count: int = 1
) -> FinalModel:
    """Fit each member on `fold`. A lone member uses `thread_count` threads, and several are fitted side by side."""

    def fit_one_member(member: MemberRecipe) -> Member:
        model, params = plan.space.models[member.candidate.model], member.candidate.params
        build = partial(model.build_estimator, plan.space.problem, params, plan.settings.random_state)
        options = {"log_target": bool(params.get("log_target")), "calibrate": member.calibration is None}
        threads = thread_count if len(recipe.members) == 1 else 1
        with config_context(**plan.context.sklearn_config):
            return fit_member(fold, features, build, model.get_inputs(params), thread_count=threads, **options)

    if len(recipe.members) == 1:
        return _assemble_recipe(plan, recipe, fold, features, [fit_one_member(recipe.members[0])])
    with ThreadPoolExecutor(plan.worker_count, "fstrack-refit", limit_openmp_threads) as executor:
        return _assemble_recipe(plan, recipe, fold, features, list(executor.map(fit_one_member, recipe.members)))


def fit_final_model(runner: TrialRunner, recipe: Recipe, token: CancellationToken, notify: Notify) -> FinalModel:
    """Fit `recipe` on all rows, including the test rows.

    The model keeps the trial's training rows if those were a sample, or if a large table leaves no time for a refit.
    """
    plan, trial, features = runner.plan, recipe.trial, recipe.features
    fitted, train_fraction = runner.fitted_models.get(trial.number), trial.pipeline.train_fraction
    has_time = not token.is_cancelled and time.monotonic() + estimate_refit_seconds(plan, trial) <= token.deadline
    if train_fraction == 1 and (has_time or fitted is None):
        rows = np.arange(len(plan.full_dataset.y))
        fold = preprocess_fold(plan.full_dataset, rows, plan.settings.random_state, features=features)
        # LightGBM's thread count is process-wide, so no abandoned fit may still be running.
        model = fit_recipe(plan, recipe, fold, features, plan.worker_count if plan.is_large and runner.is_idle else 1)
    else:
        fold = plan.context.get_preprocessed(0, train_fraction)
        message = (
            f"The final model was fitted on a sample, {len(fold.rows):,} of {len(plan.full_dataset.y):,} rows, because "
            "the study ended before a fit on all rows. The expected score is for a model of that size."
        )
        notify(Notice("model_on_sample", message, "timeout", is_warning=train_fraction < 1))
        if fitted is None:
            model = fit_recipe(plan, recipe, fold, features)
        else:
            inputs = plan.space.models[trial.pipeline.model].get_inputs(trial.pipeline.params)
            model = _assemble_recipe(plan, recipe, fold, features, [Member(fitted, inputs)])
    describe_training_rows(model, fold)
    if not model.schema.classes:
        model.residual_model = _fit_residual_model(plan, recipe, model)
    return model


def predict_outer_split(plan: Plan, recipe: Recipe, dataset: Dataset, split: Split) -> FoldResult:
    """Fit `recipe` as the final model is fitted, on the training rows of `split`, and predict its test rows."""
    (train, test), features, seed = split, recipe.features, plan.settings.random_state
    fraction, start_time = recipe.trial.pipeline.train_fraction, time.perf_counter()
    fold = preprocess_fold(dataset, sample_rows(dataset, train, fraction, seed), seed, features=features)
    model = fit_recipe(plan, recipe, fold, features, plan.get_thread_count(fraction))
    outputs, custom_scores = model.predict_encoded(dataset.get_columns(test, features)), []
    if scorer := plan.context.scorer:
        arguments = dataset, test, features, np.asarray, model.predict_encoded, None, outputs
        custom_scores.append(apply_custom_scorer(scorer, *arguments))
    return FoldResult(*outputs, True, time.perf_counter() - start_time, tuple(custom_scores))


def score_outer_splits(
    plan: Plan, dataset: Dataset, splits: list[Split], results: list[FoldResult]
) -> HoldoutScore | None:
    """Return the study's metric on the test rows of `splits`, or None if it is undefined there."""
    predictions = pool_predictions(results, build_validation_index(dataset, [test for _, test in splits]))
    metric, metrics = plan.scorer.metric, plan.scorer.score(predictions).metrics
    if metric.name not in metrics:
        return None
    interval = compute_sampling_interval(predictions, metric, plan.settings.random_state)
    low, high = (interval.low, interval.high) if interval else (None, None)
    return HoldoutScore(metrics[metric.name], low, high, len(predictions.y_pred), metrics)


def _assemble_recipe(
    plan: Plan, recipe: Recipe, fold: PreprocessedFold, features: np.ndarray, members: list[Member]
) -> FinalModel:
    for index, (member, settings) in enumerate(zip(members, recipe.members, strict=True)):
        calibration = member.fitted.calibration if settings.calibration is None else settings.calibration
        members[index] = Member(replace(member.fitted, calibration=calibration), member.inputs, settings.weight)
    options = {"threshold": recipe.threshold, "calibration": recipe.calibration}
    return assemble_model(fold, features, members, error_costs=plan.context.decision.error_costs, **options)


def _fit_residual_model(plan: Plan, recipe: Recipe, model: FinalModel) -> ResidualModel:
    index, dataset_rows = recipe.predictions.validation_index, np.concatenate([test for _, test in plan.splits.pairs])
    rows = np.unique(dataset_rows, return_index=True)[1]  # one prediction of each row
    rows = rows[:: 1 + len(rows) // max(MIN_RESIDUAL_ROWS, MAX_RESIDUAL_CELLS // (10 + len(model.columns)))]
    X = model.transform_for_trees(plan.dataset.get_columns(dataset_rows[rows], model.columns))
    return fit_residual_model(index.y_true[rows], recipe.predictions.y_pred[rows], X, take_weights(index.weights, rows))
