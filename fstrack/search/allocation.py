"""How the budget is divided between models: by their results and their estimated cost, never by measured time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce

from fstrack.analysis.leaderboard import get_loss, get_sort_key, has_score, is_eligible
from fstrack.metrics.definitions import Metric
from fstrack.records.trial import Candidate, Trial
from fstrack.search.plan import Plan

TRIAL_OVERHEAD_SECONDS = 0.025  # to score and log a trial
COST_EXPONENT = 0.8  # 1 gives equally good models equal time, and 0 an equal number of trials
LAG_SCALE = 1.5  # standard errors behind the best trial at which a model's weight has fallen to 1/e
MIN_WEIGHT = 0.03
TIED_LAG = 1.0  # in standard errors
SHRINKAGE_TRIALS = 3  # after this many trials a model's lag counts half: the first say little about its tuned score
NOISE_Z_THRESHOLD = 4  # standard errors by which the best of many trials can beat the baseline on pure noise
STEERED_METRICS = ("error", "accuracy")


def get_steering_loss(trial: Trial, metric: Metric) -> float:
    """A count of errors is discrete and noisy, so the search follows its mean with the Brier score."""
    if metric.name not in STEERED_METRICS or "brier" not in trial.metrics:
        return get_loss(trial, metric)
    return (trial.metrics["error"] + trial.metrics["brier"]) / 2


@dataclass
class ModelStats:
    estimated_cost: float = 0.0
    trial_count: int = 0
    failure_count: int = 0
    best_trial: Trial | None = None
    subsets: set[tuple[str, int]] = field(default_factory=set)  # the pairs of selector and k that were tried


class BudgetAllocator:
    """Tracks each model's results, and chooses the model of the next trial."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.metric: Metric = plan.scorer.metric
        self.stats = {model: ModelStats() for model in plan.space.models}
        self.best_trial: Trial | None = None  # among those that may become the final model

    def record_candidate(self, candidate: Candidate) -> None:
        stats, plan = self.stats[candidate.model], self._plan
        # A first trial beyond the range of k would otherwise use up the share of a model that is cheap within it.
        charged = plan.space.make_candidate(candidate.sampled_params | {"k": min(candidate.k, plan.space.k_high)})
        seconds = len(plan.splits.pairs) * plan.space.estimate_cost(charged) + TRIAL_OVERHEAD_SECONDS
        stats.trial_count += 1
        stats.estimated_cost += seconds**COST_EXPONENT
        stats.subsets.add((candidate.selector, candidate.k))

    def record_trial(self, trial: Trial) -> None:
        stats = self.stats[trial.pipeline.model]
        stats.failure_count += trial.state != "pruned" and not has_score(trial, self.metric)
        if has_score(trial, self.metric):
            stats.best_trial = self._choose_better(stats.best_trial, trial)
            if is_eligible(trial, self._plan.info):
                self.best_trial = self._choose_better(self.best_trial, trial)

    def find_cheapest_tied_model(self) -> str:
        """Return the cheapest model within `TIED_LAG` of the best, even if their trials have too many features."""
        trials = [stats.best_trial for stats in self.stats.values() if stats.best_trial]
        if not trials:
            return next(iter(self.stats))
        best_trial = reduce(self._choose_better, trials)
        tied = [trial.pipeline for trial in trials if self.compute_lag(trial, best_trial) <= TIED_LAG]
        return min(tied, key=self._plan.space.estimate_cost).model

    def choose_model(self, models: Iterable[str]) -> str:
        return min(models, key=self._compute_priority)

    def is_best_score_within_noise(self) -> bool:
        """Return True if the best score is at most `NOISE_Z_THRESHOLD` standard errors better than the baseline.

        Steering by such scores fits their noise, which the bias correction cannot undo.
        """
        name, best, baseline = self.metric.name, self.best_trial, self._plan.info.baseline
        if best is None or baseline is None or f"{name}_se" not in best.metrics:
            return False
        return self.metric.to_loss(baseline - best.metrics[name]) <= NOISE_Z_THRESHOLD * best.metrics[f"{name}_se"]

    def compute_lag(self, trial: Trial, best_trial: Trial) -> float:
        """Return by how many standard errors `trial` is worse than `best_trial`."""
        name = self.metric.name
        best_error, error = (item.metrics.get(f"{name}_se", 0.0) for item in (best_trial, trial))
        scale = max(best_error, error / 2, 0.02 * abs(best_trial.metrics[name]), 1e-300)
        return max(0.0, (get_steering_loss(trial, self.metric) - get_steering_loss(best_trial, self.metric)) / scale)

    def _compute_priority(self, model: str) -> float:
        """Return the model's cost after one more trial, divided by the weight that its best score earns."""
        stats, best, weight = self.stats[model], self.best_trial, 1.0
        if best and stats.best_trial and not self.is_best_score_within_noise() and self._has_tried_small_k(stats, best):
            lag = self.compute_lag(stats.best_trial, best) * stats.trial_count / (stats.trial_count + SHRINKAGE_TRIALS)
            weight = MIN_WEIGHT + math.exp(-lag / LAG_SCALE)
        return stats.estimated_cost * (1 + 1 / max(stats.trial_count, 1)) / weight

    def _has_tried_small_k(self, stats: ModelStats, best_trial: Trial) -> bool:
        """A score on many irrelevant features says little about a model, so it alone reduces no weight."""
        space, smallest_k = self._plan.space, min(k for _, k in stats.subsets)
        return smallest_k <= 2 * best_trial.pipeline.k or (not space.is_wide and smallest_k <= space.k_high)

    def _choose_better(self, incumbent: Trial | None, trial: Trial) -> Trial:
        return min(
            incumbent or trial,
            trial,
            key=lambda item: (get_steering_loss(item, self.metric), get_sort_key(item, self.metric)),
        )
