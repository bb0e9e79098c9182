"""From a dataset and settings to all that is fixed before the first trial."""

import math
from dataclasses import dataclass, replace

import numpy as np
from joblib import cpu_count

from fstrack.config.settings import Settings
from fstrack.evaluation.baseline import compute_baseline
from fstrack.evaluation.custom_splits import Split
from fstrack.evaluation.decisions import get_implied_metric, resolve_decision
from fstrack.evaluation.folds import FoldContext
from fstrack.evaluation.partial_splits import get_minority_fraction, is_large_table, make_partial_splits
from fstrack.evaluation.splits import Splits, make_splits
from fstrack.evaluation.structure import make_nested_splits, make_test_split, resolve_structure
from fstrack.exceptions import InputError
from fstrack.metrics.custom import apply_scorer_positive, resolve_metric
from fstrack.metrics.definitions import make_cost_metric
from fstrack.metrics.error_costs import parse_error_costs
from fstrack.metrics.scoring import Scorer, needs_pooled_curves
from fstrack.models import Problem
from fstrack.records.dataset import Dataset
from fstrack.records.notice import Notice, Notify
from fstrack.records.result import summarize_dataset
from fstrack.records.study import StudyInfo
from fstrack.records.trial import NO_SELECTOR
from fstrack.search.problem import describe_problem, is_imbalanced
from fstrack.search.space import (
    MAX_RANKING_ROWS,
    SampledParams,
    SearchSpace,
    StoredRanges,
    build_space,
)

RUNG_FACTOR = 4  # between the sample sizes of successive halving
MIN_SAMPLE_ROWS = 2_000
MIN_SAMPLE_ROWS_PER_CLASS = 60
MIN_LONE_FIT_ROWS = 50_000
MAX_INITIAL_TIME_FRACTION = 0.025  # of the timeout, for the first trial of one model
# With so few rows for its features, a slow model on all of them would take most of a study and rarely win.
VERY_WIDE_FEATURES_PER_ROW = 20
MAX_VERY_WIDE_FIT_SECONDS = 0.3


@dataclass(frozen=True, eq=False)
class Plan:
    settings: Settings
    full_dataset: Dataset
    test_split: Split | None  # of `full_dataset`: the rows of the search, and the test rows that it never sees
    splits: Splits
    nested_splits: list[Split]
    scorer: Scorer
    space: SearchSpace
    context: FoldContext
    info: StudyInfo
    train_fractions: tuple[float, ...]  # the rungs of successive halving, ending with 1
    warm_params: tuple[SampledParams, ...] = ()  # from an earlier study, to try first

    @property
    def dataset(self) -> Dataset:
        """The rows that the search sees."""
        return self.context.dataset

    @property
    def is_large(self) -> bool:
        return self.space.problem.is_large

    @property
    def worker_count(self) -> int:
        return self.settings.n_jobs or cpu_count()

    @property
    def keeps_fitted_models(self) -> bool:
        """Whether a promoted trial is one fit, which can become the final model if there is no time for a refit."""
        return self.is_large and len(self.splits.pairs) == 1 and self.settings.scheduler is None

    @property
    def tries_ensemble(self) -> bool:
        """A scorer cannot score stored predictions, and on a very large table one more fit takes minutes."""
        is_possible = self.scorer.metric.scorer is None and not self.is_lone_fit(1.0) and not self.settings.sweep
        return is_possible and self.info.pick == "ensemble"

    def is_lone_fit(self, train_fraction: float) -> bool:
        return self.keeps_fitted_models and train_fraction * self.space.problem.rows >= MIN_LONE_FIT_ROWS

    def get_thread_count(self, train_fraction: float) -> int:
        return self.worker_count if self.is_lone_fit(train_fraction) else 1


def plan_study(dataset: Dataset, settings: Settings, stored_ranges: StoredRanges | None = None) -> Plan:
    """Resolve the splits, the metric and the space. Invalid input raises here, before any run exists."""
    if not isinstance(settings.sampler, str) and not hasattr(settings.sampler, "sample_independent"):
        raise InputError(f"sampler must be tpe, random or an Optuna sampler, got {settings.sampler!r}.")
    if settings.positive is None:
        dataset = apply_scorer_positive(dataset, settings.metric)
    return _build_plan(resolve_structure(dataset, settings), settings, stored_ranges or {})


def plan_inner_study(plan: Plan, rows: np.ndarray, trial_count: int) -> Plan:
    """Plan the same search on `rows` of `plan.dataset`, the training rows of an outer fold."""
    metric = plan.settings.metric or plan.info.metric
    pick = "best" if plan.info.pick.isdecimal() else plan.info.pick
    settings = replace(plan.settings, nested=None, test_size=None, n_trials=trial_count, metric=metric, pick=pick)
    return _build_plan(plan.dataset.select_rows(rows), settings, {})


def _build_plan(full_dataset: Dataset, settings: Settings, stored_ranges: StoredRanges) -> Plan:
    notices: list[Notice] = list(full_dataset.notices)
    notify = notices.append
    test_split = make_test_split(full_dataset, settings, notify) if settings.test_size else None
    dataset = full_dataset.select_rows(test_split[0]) if test_split else full_dataset
    costs = None if settings.error_costs is None else parse_error_costs(settings.error_costs, dataset.schema)
    cost_metric = None if costs is None else make_cost_metric(costs)
    metric_option = get_implied_metric(settings, dataset.schema) if settings.metric is None else settings.metric
    metric = resolve_metric(metric_option, settings.beta, dataset, notify, cost_metric)
    has_imbalance = is_imbalanced(dataset)
    decision = resolve_decision(settings, dataset.schema, metric, cost_metric, has_imbalance, notify)
    is_large = is_large_table(dataset, settings)
    splits = (make_partial_splits if is_large else make_splits)(dataset, settings, notify)
    nested_splits = make_nested_splits(dataset, settings, notify) if settings.nested else []
    weights_classes = metric.rewards_rare_classes and has_imbalance and not decision.is_set
    problem = describe_problem(dataset, splits, is_large=is_large, weights_classes=weights_classes)
    fractions = _list_train_fractions(dataset, problem, notify) if is_large and settings.max_trials > 1 else (1.0,)
    fold_seconds = (settings.timeout or math.inf) * (settings.n_jobs or cpu_count()) / len(splits.pairs)
    space = build_space(settings, problem, dataset, notify, stored_ranges, math.inf if settings.sweep else fold_seconds)
    space = replace(space, initial_fraction=fractions[0])
    if not settings.sweep:
        is_very_wide = problem.features > max(space.k_high, VERY_WIDE_FEATURES_PER_ROW * problem.rows)
        max_seconds = MAX_VERY_WIDE_FIT_SECONDS if is_very_wide else math.inf
        space = space.limit_initial_cost(min(max_seconds, MAX_INITIAL_TIME_FRACTION * fold_seconds))
    scorer = Scorer(metric, settings.beta, cost_metric)
    needs_probabilities = metric.needs_probabilities or (decision.is_set and not decision.is_automatic)
    context = FoldContext(
        dataset,
        splits.pairs,
        splits.block_sizes,
        problem,
        space.k_high,
        settings.random_state,
        settings.binning,
        ranking_fraction=min(1.0, MAX_RANKING_ROWS / problem.rows) if is_large else 1.0,
        calibrate=problem.n_classes > 0 and (needs_probabilities or needs_pooled_curves(splits.validation_index)),
        decision=decision,
        scorer=metric.scorer,
    )
    info = StudyInfo(
        data=summarize_dataset(full_dataset),
        metric=metric.name,
        greater_is_better=metric.greater_is_better,
        beta=settings.beta,
        validation=splits.description,
        test_train_ratio=splits.test_train_ratio,
        baseline=compute_baseline(scorer, dataset, splits, decision),
        seed=settings.random_state,
        pick=settings.pick_rule,
        tolerance=settings.tolerance,
        threshold_rule=None if decision.threshold is None else str(decision.threshold),
        error_costs=None if costs is None else costs.tolist(),
        is_weighted=dataset.sample_weight is not None,
        sampler=_get_sampler_name(settings),
        include_full_feature_set=not settings.k or space.k_high == problem.features or NO_SELECTOR in space.selectors,
        notices=list(dict.fromkeys(notices)),
    )
    return Plan(settings, full_dataset, test_split, splits, nested_splits, scorer, space, context, info, fractions)


def _get_sampler_name(settings: Settings) -> str:
    if settings.sweep:
        return "sweep"
    return settings.sampler if isinstance(settings.sampler, str) else type(settings.sampler).__name__


def _list_train_fractions(dataset: Dataset, problem: Problem, notify: Notify) -> tuple[float, ...]:
    class_fraction = min(get_minority_fraction(dataset), 1 / max(problem.n_classes, 1))
    min_rows = max(MIN_SAMPLE_ROWS, MIN_SAMPLE_ROWS_PER_CLASS / class_fraction)
    fractions = [1.0]
    while problem.rows * fractions[0] / RUNG_FACTOR >= min_rows:
        fractions.insert(0, fractions[0] / RUNG_FACTOR)
    if len(fractions) > 1:
        message = (
            f"On a table this large, candidates and selectors are compared on {round(problem.rows * fractions[0]):,} "
            "sampled rows, and the best are confirmed on all training rows. Set the folds for exact k-fold."
        )
        notify(Notice("successive_halving", message, "folds"))
    return tuple(fractions)
