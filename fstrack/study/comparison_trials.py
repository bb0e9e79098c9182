"""Trials that differ from the best one only in their features, so that like is compared with like. None is logged."""

from collections.abc import Hashable
from dataclasses import dataclass

from fstrack.analysis.leaderboard import Leaderboard
from fstrack.records.trial import NO_SELECTOR, REFERENCE_SELECTOR, Trial
from fstrack.search.cancellation import CancellationToken
from fstrack.search.runner import TrialRunner
from fstrack.study.unlogged_trials import run_unlogged_trials

MAX_EXTRA_TRIAL_FRACTION = 0.1  # of the study's trials, for comparing selectors


@dataclass(frozen=True)
class ComparisonTrials:
    all_features: Trial | None
    by_selector: list[Trial]


def run_comparison_trials(runner: TrialRunner, leaderboard: Leaderboard, token: CancellationToken) -> ComparisonTrials:
    """Run the best selecting trial on all features and with each other selector, until `token` stops them."""
    best, space = leaderboard.find_best_trial(selects=True), runner.plan.space
    if best is None:
        return ComparisonTrials(None, [])
    sampled = best.pipeline.sampled_params | {"train_fraction": best.pipeline.train_fraction}
    trials: dict[Hashable, Trial] = {
        trial.pipeline.key: trial for trial in leaderboard.trials if trial.state != "pruned"
    }
    names = dict.fromkeys([*(trial.pipeline.selector for trial in leaderboard.scored_trials), *space.selectors])
    by_selector = [
        space.make_candidate(sampled | {"selector": name})
        for name in names
        if name not in (NO_SELECTOR, REFERENCE_SELECTOR)
    ]
    all_features = space.make_candidate(sampled | {"selector": NO_SELECTOR})
    missing = [candidate for candidate in by_selector if candidate.key not in trials]
    missing = missing[: int(MAX_EXTRA_TRIAL_FRACTION * len(leaderboard.trials))]
    if all_features.key not in trials and space.initial_k == space.problem.features:
        missing.insert(0, all_features)
    trials |= run_unlogged_trials(runner, missing, token)
    return ComparisonTrials(trials.get(all_features.key), [trials[c.key] for c in by_selector if c.key in trials])
