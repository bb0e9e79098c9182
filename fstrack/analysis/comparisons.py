"""Paired comparisons of trials on the same folds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import stdtr

from fstrack.analysis.leaderboard import Leaderboard, has_score, uses_all_features
from fstrack.metrics.definitions import Metric
from fstrack.records.result import Comparison, IntervalEstimate, SelectionGain
from fstrack.records.study import RefitResult
from fstrack.records.trial import NO_SELECTOR, Trial


def compute_corrected_p_value(differences: np.ndarray, test_train_ratio: float) -> float | None:
    """Return the p-value of Nadeau and Bengio's t-test, which corrects for overlapping training sets."""
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2:
        return None
    if np.ptp(differences) <= 1e-12 * np.abs(differences).max():
        return None if differences.any() else 1.0
    statistic = differences.mean() / np.sqrt((1 / len(differences) + test_train_ratio) * differences.var(ddof=1))
    return float(2 * stdtr(len(differences) - 1, -abs(statistic)))


def adjust_p_values(p_values: Sequence[float | None]) -> list[float | None]:
    """Apply Holm's correction to the `p_values` that are not None."""
    defined = sorted((p_value, index) for index, p_value in enumerate(p_values) if p_value is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    previous = 0.0
    for rank, (p_value, index) in enumerate(defined):
        adjusted[index] = previous = min(1.0, max(previous, (len(defined) - rank) * p_value))
    return adjusted


def name_better_side(difference: IntervalEstimate, metric: Metric, first: str, second: str) -> str | None:
    """Return the better side if the interval of `difference`, which is `second` minus `first`, excludes 0."""
    if difference.low <= 0 <= difference.high:
        return None
    return second if metric.to_loss(difference.value) < 0 else first


def compare_selectors(leaderboard: Leaderboard, refit: RefitResult) -> tuple[list[Comparison], list[str]]:
    """Return the pairwise comparisons of `refit.selector_trials`, and the selectors that have no score among those."""
    trials = Leaderboard(leaderboard.info, refit.selector_trials).scored_trials
    ranked = [(trial, trial.candidate) for trial in trials if trial.candidate]
    comparisons = [
        Comparison(a.selector, b.selector, f"k={a.k} {a.model}", *_compare_trials(leaderboard, better, worse))
        for (better, a), (worse, b) in combinations(ranked, 2)
    ]
    p_values = adjust_p_values([comparison.p_value for comparison in comparisons])
    names = [name for name in refit.selector_names if name != NO_SELECTOR]
    compared = {candidate.selector for _, candidate in ranked}
    # Without a trial that selects (a table with one feature, say) there is nothing to compare.
    is_applicable = len(names) > 1 and leaderboard.find_best_trial(selects=True) is not None
    return (
        [replace(comparison, p_value=p_value) for comparison, p_value in zip(comparisons, p_values, strict=True)],
        [name for name in names if name not in compared and is_applicable],
    )


def compute_selection_gain(leaderboard: Leaderboard, all_features_trial: Trial | None) -> SelectionGain | None:
    """Compare the best trial that selects with the best on all features, `all_features_trial` included.

    Return None unless some trial on all features has the model and hyperparameters of the former: the difference
    could otherwise be an effect of tuning only one side.
    """
    selecting = leaderboard.find_best_trial(selects=True)
    if selecting is None:
        return None
    references = [trial for trial in leaderboard.scored_trials if uses_all_features(trial) and trial.is_feasible]
    if all_features_trial and has_score(all_features_trial, leaderboard.metric):
        references.append(all_features_trial)
    if not any(_has_same_model(trial, selecting) for trial in references):
        return None
    reference = min(references, key=lambda trial: (leaderboard.get_loss(trial), not _has_same_model(trial, selecting)))
    better, worse = sorted([selecting, reference], key=leaderboard.get_loss)
    better_label, worse_label = (trial.label for trial in (better, worse))
    same_params = _has_same_model(reference, selecting)
    setting = "the same folds, model and hyperparameters" if same_params else "the same folds"
    gain, p_value = _compare_trials(leaderboard, better, worse)
    return SelectionGain(
        better_label, worse_label, setting, gain, p_value, better is selecting and gain > 0, same_params
    )


def _has_same_model(first: Trial, second: Trial) -> bool:
    return _get_model_settings(first) == _get_model_settings(second)


def _get_model_settings(trial: Trial) -> object:
    """Use the sampled hyperparameters, since a value such as gamma = 1 / k changes with the number of features."""
    if (candidate := trial.candidate) is None:
        return None
    sampled = {
        name: value for name, value in candidate.sampled_params.items() if name.startswith(f"{candidate.model}.")
    }
    return candidate.model, sampled or candidate.params, candidate.train_fraction, trial.objective_params


def _compare_trials(leaderboard: Leaderboard, better: Trial, worse: Trial) -> tuple[float, float | None]:
    """Return the difference in loss and its p-value."""
    gain = leaderboard.get_loss(worse) - leaderboard.get_loss(better)
    if better.fold_scores.shape != worse.fold_scores.shape:
        return gain, None
    return gain, compute_corrected_p_value(better.fold_scores - worse.fold_scores, leaderboard.info.test_train_ratio)
