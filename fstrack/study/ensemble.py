"""The ensemble on the best trial's features: which models get a turn on them, and whether their average is better."""

import time
from collections import defaultdict
from dataclasses import replace
from itertools import zip_longest
from operator import itemgetter

import numpy as np

from fstrack.analysis.leaderboard import Leaderboard, get_loss, has_score
from fstrack.evaluation.ensemble import select_ensemble
from fstrack.evaluation.trials import build_trial
from fstrack.records.trial import ENSEMBLE_NUMBER, Candidate, Trial
from fstrack.search.cancellation import CancellationToken
from fstrack.search.plan import Plan
from fstrack.search.runner import TrialRunner
from fstrack.search.space import SampledParams
from fstrack.search.timing import estimate_members_refit_seconds
from fstrack.study.unlogged_trials import run_unlogged_trials

MIN_GROUP_COUNT = 20  # to fit and to score weights
SETTINGS_PER_MODEL = 3  # that are fitted on the best trial's features
TRIALS_PER_MODEL = 6  # among which members are selected
MAX_LOSS_RATIO = 1.5  # to the best smooth loss; a model that lags more gets no further fit
MAX_COST_FRACTION = 0.15  # of the search's estimated cost, for those fits
MAX_POOL_CELLS = 50_000_000

Members = list[tuple[Trial, float]]


def build_ensemble(
    runner: TrialRunner, leaderboard: Leaderboard, token: CancellationToken, *, is_timed_out: bool
) -> tuple[Trial, Members] | None:
    """Return the ensemble as a trial, with its members and their weights, or None unless it beats the best trial.

    Fits and refits must end before the deadline of `token`. With `is_timed_out`, they may use all that time.
    """
    plan, best = runner.plan, leaderboard.best_trial
    assert best.predictions is not None and best.selection is not None
    index, start_time = best.predictions.validation_index, time.time()
    if best.pipeline.train_fraction < 1 or index.group.max() + 1 < MIN_GROUP_COUNT or token.stop_reason:
        return None
    ranked = sorted(
        leaderboard.scored_trials, key=lambda trial: (-trial.pipeline.train_fraction, _get_smooth_loss(trial))
    )
    pool = [trial for trial in ranked if trial.pipeline.subset_key == best.pipeline.subset_key]
    candidates = _choose_candidates(plan, ranked, best, token if is_timed_out else None)
    extra_trials = run_unlogged_trials(runner, candidates, token.create_child())
    pool += [trial for trial in extra_trials.values() if has_score(trial, leaderboard.metric)]
    by_model = _group_by_model(sorted(pool, key=_get_smooth_loss))
    pool = [trial for trials in zip_longest(*by_model) for trial in trials if trial][: TRIALS_PER_MODEL * len(by_model)]
    pool = pool[: max(2, MAX_POOL_CELLS // (len(index.row) * max(index.n_classes, 1)))]
    weights, predictions = select_ensemble([trial.predictions for trial in pool if trial.predictions])
    members = [(pool[i], float(weights[i])) for i in np.argsort(-weights, kind="stable") if weights[i]]
    candidate = replace(best.pipeline, model="ensemble", params={}, sampled_params={})
    seconds = sum(trial.metrics["fit_seconds"] for trial, _ in members)
    predictions = plan.context.decision.relabel_predictions(predictions)
    ensemble = build_trial(ENSEMBLE_NUMBER, candidate, predictions, best.selection, plan.scorer, seconds)
    refit_seconds = estimate_members_refit_seconds(plan, [trial for trial, _ in members])
    is_affordable = time.monotonic() + refit_seconds <= token.deadline + 1
    if not is_affordable or members == [(best, 1.0)] or not _is_better(plan, ensemble, best):
        return None
    metrics = ensemble.metrics | {name: best.metrics[name] for name in best.metrics.keys() & {"feature_cost"}}
    return replace(ensemble, metrics=metrics, start_time=start_time, end_time=time.time()), members


def _get_smooth_loss(trial: Trial) -> float:
    return trial.metrics.get("brier", trial.metrics.get("mse", np.inf))


def _group_by_model(trials: list[Trial]) -> list[list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.pipeline.model].append(trial)
    return list(groups.values())


def _is_better(plan: Plan, ensemble: Trial, best: Trial) -> bool:
    """The best trial's error is the minimum of many noisy ones, so the Brier score breaks a near-tie."""
    metric = plan.scorer.metric
    if not has_score(ensemble, metric):
        return False
    lag = get_loss(ensemble, metric) - get_loss(best, metric)
    if not plan.space.problem.n_classes or metric.needs_probabilities or plan.space.problem.imbalanced:
        return lag < 0
    is_near_tie = lag <= best.metrics.get(f"{metric.name}_se", 0.0)
    return is_near_tie and _get_smooth_loss(ensemble) < _get_smooth_loss(best)


def _choose_candidates(
    plan: Plan, ranked: list[Trial], best: Trial, token: CancellationToken | None
) -> list[Candidate]:
    """Fill a budget: the time that `token` leaves or, without one, a fraction of the search's estimated cost."""
    space, chosen = plan.space, []
    if token is None:
        budget = MAX_COST_FRACTION * sum(space.estimate_cost(trial.pipeline) for trial in ranked)
    else:
        budget = token.deadline - time.monotonic() - estimate_members_refit_seconds(plan, [best])

    def estimate_cost(source: Trial, candidate: Candidate) -> float:
        if token is None:
            return space.estimate_cost(candidate)
        seconds = source.metrics["fit_seconds"] / plan.worker_count + estimate_members_refit_seconds(plan, [source])
        return seconds * space.estimate_cost(candidate) / space.estimate_cost(source.pipeline)

    known_keys = {trial.pipeline.key for trial in ranked}
    for index, options in enumerate(zip_longest(*_list_options(plan, ranked, best))):
        costs = [(estimate_cost(*option), option[1]) for option in options if option]
        # Once each model has had a turn, the cheapest settings give the most members.
        for cost, candidate in sorted(costs, key=itemgetter(0)) if index else costs:
            if cost <= budget and candidate.key not in known_keys:
                chosen.append(candidate)
                budget -= cost
    return chosen


def _list_options(plan: Plan, ranked: list[Trial], best: Trial) -> list[list[tuple[Trial, Candidate]]]:
    """Return each competitive model's best settings, then its presets, on the features of `best`.

    Each comes with a trial of that model, whose time predicts its own.
    """
    space = plan.space
    subset = space.get_subset_params(best.pipeline.sampled_params) | {"train_fraction": 1.0}
    lowest_losses: dict[float, float] = {}
    for trial in ranked:
        lowest_losses.setdefault(trial.pipeline.train_fraction, _get_smooth_loss(trial))
    competitive = [
        trial
        for trial in ranked
        if _get_smooth_loss(trial) <= MAX_LOSS_RATIO * lowest_losses[trial.pipeline.train_fraction]
    ]
    by_model = []
    for trials in _group_by_model(competitive):
        settings: list[tuple[Trial, SampledParams]] = [(trial, {}) for trial in trials]
        settings += [(trials[0], preset) for preset in space.list_presets(trials[0].pipeline.model)]
        distinct: dict[object, tuple[Trial, Candidate]] = {}
        for trial, preset in settings:
            if len(distinct) < SETTINGS_PER_MODEL:
                candidate = space.make_candidate(trial.pipeline.sampled_params | preset | subset)
                distinct.setdefault(candidate.key, (trial, candidate))
        by_model.append(list(distinct.values()))
    return by_model
