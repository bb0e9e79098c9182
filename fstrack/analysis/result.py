"""Assemble a study's `Answer`."""

from dataclasses import replace
from functools import partial

import numpy as np

from fstrack.analysis.bias_correction import draw_corrected_scores, estimate_paired_difference
from fstrack.analysis.comparisons import compare_selectors, compute_selection_gain, name_better_side
from fstrack.analysis.expected import estimate_final_score
from fstrack.analysis.features import compute_stability, get_consensus_features, summarize_features
from fstrack.analysis.importance import compute_importances
from fstrack.analysis.leaderboard import (
    Leaderboard,
    find_improving_trials,
    get_complexity,
    get_feature_count,
    get_hyperparameters,
)
from fstrack.analysis.methods import write_methods
from fstrack.analysis.signal import detect_signal
from fstrack.analysis.summary import write_verdict
from fstrack.records.result import (
    Answer,
    CurveDominance,
    DataSummary,
    EnsembleResult,
    ReferenceResult,
    SelectedTrial,
    TrialCounts,
    TrialSummary,
)
from fstrack.records.study import RefitResult
from fstrack.records.trial import REFERENCE_SELECTOR, Trial, to_json_value

LEADERBOARD_SIZE = 10
MAX_OVERLAID_CURVES = 5


def build_answer(
    leaderboard: Leaderboard, refit: RefitResult, *, study: str = "", name: str = "", experiment_id: str = ""
) -> Answer:
    """Analyze a study's trials.

    Parameters
    ----------
    leaderboard : Leaderboard
        Must have at least one eligible trial.
    refit : RefitResult
        The results of the fits after the search; empty for an unfinished study or a custom objective.
    study, name, experiment_id : str, default=""
        The parent run's id, the study's name and the experiment's id.

    Returns
    -------
    Answer
    """
    info, metric, selection = leaderboard.info, leaderboard.metric, leaderboard.picked_trial.selection
    data = info.data or DataSummary(0, [], "regression", {}, "")

    def summarize_trials(trials: list[Trial]) -> list[TrialSummary]:
        return [_summarize_trial(leaderboard, trial) for trial in trials]

    describe_trial = partial(_describe_trial, leaderboard)
    trials = sorted(leaderboard.eligible_trials, key=lambda trial: trial.number)
    expected = estimate_final_score(leaderboard, refit.ensemble)
    signal, ranking = detect_signal(trials, metric, expected, info.baseline, info.seed)
    comparable, chosen = leaderboard.comparable, leaderboard.chosen_trial
    comparisons, uncompared_selectors = compare_selectors(comparable, refit)
    states = [trial.state for trial in leaderboard.trials]
    best_by_k = sorted(comparable.find_best_per_key(lambda candidate: candidate.k), key=get_feature_count)
    best_by_pair = comparable.find_best_per_key(lambda candidate: (candidate.selector, candidate.model))
    picked_features = describe_trial(leaderboard.picked_trial).features
    answer = Answer(
        study=study,
        name=name,
        experiment_id=experiment_id,
        data=data,
        metric=metric.name,
        greater_is_better=metric.greater_is_better,
        validation=info.validation,
        trials=TrialCounts(states.count("complete"), states.count("failed"), states.count("pruned")),
        best=describe_trial(leaderboard.best_trial),
        simplest=describe_trial(leaderboard.simplest_trial),
        pick=info.pick if refit.ensemble or chosen or info.pick == "simplest" else "best",
        tolerance=info.tolerance,
        chosen=describe_trial(chosen) if chosen else None,
        ensemble=EnsembleResult("", refit.members, refit.ensemble.metrics) if refit.ensemble else None,
        reference=_compare_reference(comparable),
        cost_front=summarize_trials(_find_cost_front(comparable)),
        effects=refit.effects,
        reliability=refit.reliability,
        threshold_rule=info.threshold_rule,
        expected=expected,
        baseline=info.baseline,
        signal=signal,
        ranking=ranking,
        leaderboard=summarize_trials(leaderboard.eligible_trials[:LEADERBOARD_SIZE]),
        tied=[trial.number for trial in leaderboard.tied_trials[1:]],
        best_by_k=summarize_trials(best_by_k),
        selector_by_model=summarize_trials(best_by_pair),
        selection_gain=compute_selection_gain(comparable, refit.all_features_trial),
        comparisons=comparisons,
        uncompared_selectors=uncompared_selectors,
        features=summarize_features(leaderboard, picked_features, refit.correlated_features),
        stability=compute_stability(selection.fold_features, len(selection.mean_rank)) if selection else None,
        curves=_compare_curves(leaderboard),
        importance=compute_importances(comparable),
        interactions=refit.interactions,
        relevance=refit.relevance,
        fdr=refit.fdr,
        test=refit.test,
        nested=refit.nested,
        threshold=refit.threshold,
        command=info.command,
        notices=[notice.render(info.interface) for notice in info.notices],
        notice_codes=[notice.code for notice in info.notices],
    )
    return replace(answer, verdict=write_verdict(answer), methods=write_methods(answer, info))


def _summarize_trial(leaderboard: Leaderboard, trial: Trial) -> TrialSummary:
    candidate = trial.candidate
    selector, k, model = (candidate.selector, trial.feature_count, candidate.model) if candidate else ("", 0, "")
    params = {name: to_json_value(value) for name, value in get_hyperparameters(trial).items()}
    value, standard_error = trial.metrics[leaderboard.metric.name], leaderboard.get_standard_error(trial)
    return TrialSummary(
        trial.number,
        trial.run_id,
        selector,
        k,
        model,
        params,
        value,
        standard_error,
        cost=trial.metrics.get("feature_cost"),
    )


def _describe_trial(leaderboard: Leaderboard, trial: Trial) -> SelectedTrial:
    features = get_consensus_features(trial, leaderboard.info.data.features if leaderboard.info.data else [])
    return SelectedTrial(**vars(_summarize_trial(leaderboard, trial)), features=features, metrics=trial.metrics)


def _find_cost_front(leaderboard: Leaderboard) -> list[Trial]:
    trials = [trial for trial in leaderboard.scored_trials if "feature_cost" in trial.metrics and trial.is_feasible]
    return find_improving_trials(trials, leaderboard.metric, key=lambda trial: get_complexity(trial)[0])


def _compare_reference(leaderboard: Leaderboard) -> ReferenceResult | None:
    """Each bootstrap sample selects a trial on the user's list and one among the others, and scores both out of bag."""
    references = [
        trial
        for trial in leaderboard.scored_trials
        if trial.candidate and trial.candidate.selector == REFERENCE_SELECTOR
    ]
    if not references:
        return None
    result, metric = ReferenceResult(**vars(_describe_trial(leaderboard, references[0]))), leaderboard.metric
    others = Leaderboard(leaderboard.info, [trial for trial in leaderboard.trials if trial not in references])
    sides = (sorted(trials, key=lambda trial: trial.number) for trials in (references, others.eligible_trials))
    difference = estimate_paired_difference(
        *(draw_corrected_scores(side, metric, leaderboard.info.seed) for side in sides)
    )
    if difference is None:
        return result
    better = name_better_side(difference, metric, "reference", "search")
    return replace(result, difference=difference.value, low=difference.low, high=difference.high, better=better)


def _compare_curves(leaderboard: Leaderboard) -> list[CurveDominance]:
    """Compare the picked trial with the best of each model, whose curves differ more than the top trials' do."""
    best_by_model = leaderboard.find_best_per_key(lambda candidate: candidate.model)
    roc: dict[int, np.ndarray] = {}
    pr: dict[int, np.ndarray] = {}
    for trial in [leaderboard.picked_trial, *best_by_model, *leaderboard.eligible_trials]:
        if trial.classes and trial.predictions and len(roc) < MAX_OVERLAID_CURVES:
            positive = trial.predictions.validation_index.positive
            roc[trial.number] = trial.classes.aggregate_classes(trial.classes.roc, positive)
            pr[trial.number] = trial.classes.aggregate_classes(trial.classes.pr, positive)

    def find_dominated(number: int, curves: dict[int, np.ndarray]) -> list[int]:
        margins = {other: curves[number] - curve for other, curve in curves.items()}
        return [other for other, margin in margins.items() if margin.min() >= -1e-9 and margin.max() > 1e-9]

    return [CurveDominance(number, find_dominated(number, roc), find_dominated(number, pr)) for number in roc]
