"""The ordering of trials: the best, those tied with it, and the simplest of those."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fstrack.exceptions import FstrackError
from fstrack.metrics.definitions import Metric, get_builtin_metrics, make_cost_metric
from fstrack.records.study import StudyInfo
from fstrack.records.trial import NO_SELECTOR, Candidate, Trial


def get_metric(info: StudyInfo) -> Metric:
    """Return the study's metric. A scorer or a custom objective has only a name and a direction."""
    if info.metric == "cost" and info.error_costs:
        return make_cost_metric(info.error_costs)
    is_classification = info.data is not None and info.data.task == "classification"
    builtin = get_builtin_metrics(is_classification, info.beta).get(info.metric)
    return builtin or Metric(info.metric, info.greater_is_better)


def round_loss(loss: float) -> float:
    """Round `loss` to 12 significant digits, so that the order of a summation cannot break a tie."""
    return float(f"{loss:.12g}")


def has_score(trial: Trial, metric: Metric) -> bool:
    return trial.state == "complete" and metric.name in trial.metrics


def get_loss(trial: Trial, metric: Metric) -> float:
    """Return the trial's score, rounded and oriented so that lower is better. Requires `has_score`."""
    return round_loss(metric.to_loss(trial.metrics[metric.name]))


def get_feature_count(trial: Trial) -> int:
    return trial.feature_count


def get_complexity(trial: Trial) -> tuple[float, int]:
    """Return a key that sorts trials simplest first: by the cost of their features, then by their number."""
    return trial.metrics.get("feature_cost", 0.0), trial.feature_count


def get_hyperparameters(trial: Trial) -> dict[str, Any]:
    """Return the model's hyperparameters, or the parameters that a custom objective suggested."""
    return (trial.candidate.params if trial.candidate else {}) | trial.objective_params


def get_train_fraction(trial: Trial) -> float:
    return trial.candidate.train_fraction if trial.candidate else 1.0


def get_sort_key(trial: Trial, metric: Metric) -> tuple[float, float, tuple[float, int], int]:
    """Return a key that sorts trials best first: by sample size, loss, complexity, number. Requires `has_score`."""
    return -get_train_fraction(trial), get_loss(trial, metric), get_complexity(trial), trial.number


def uses_all_features(trial: Trial) -> bool:
    return trial.candidate is not None and trial.candidate.selector == NO_SELECTOR


def is_eligible(trial: Trial, info: StudyInfo) -> bool:
    """Return True if `trial` satisfies the constraints and the range of k, so that it can become the final model."""
    return trial.is_feasible and (info.include_full_feature_set or not uses_all_features(trial))


def find_improving_trials(
    trials: Iterable[Trial], metric: Metric, key: Callable[[Trial], Any] = lambda trial: trial.number
) -> list[Trial]:
    """Return, in the order of `key`, those of the scored `trials` that have a lower loss than every earlier one."""
    improving: list[Trial] = []
    for trial in sorted(trials, key=key):
        if not improving or get_loss(trial, metric) < get_loss(improving[-1], metric):
            improving.append(trial)
    return improving


@dataclass(frozen=True)
class Leaderboard:
    """A study's trials, ranked by its metric.

    Parameters
    ----------
    info : StudyInfo
    trials : sequence of Trial
        All trials, including failed and pruned ones.
    """

    info: StudyInfo
    trials: Sequence[Trial]

    @cached_property
    def metric(self) -> Metric:
        return get_metric(self.info)

    def get_loss(self, trial: Trial) -> float:
        return get_loss(trial, self.metric)

    def get_standard_error(self, trial: Trial) -> float | None:
        return trial.metrics.get(f"{self.metric.name}_se")

    @cached_property
    def scored_trials(self) -> list[Trial]:
        """The complete trials that have a value for the metric, best first."""
        scored = [trial for trial in self.trials if has_score(trial, self.metric)]
        return sorted(scored, key=lambda trial: get_sort_key(trial, self.metric))

    @cached_property
    def eligible_trials(self) -> list[Trial]:
        """The scored trials that can be selected, best first. All were fitted on the largest sample."""
        feasible = [trial for trial in self.scored_trials if trial.is_feasible]
        trials = [trial for trial in feasible if is_eligible(trial, self.info)] or feasible
        return [trial for trial in trials if get_train_fraction(trial) == get_train_fraction(trials[0])]

    @cached_property
    def comparable(self) -> Leaderboard:
        """The trials of the most common sample size, among which selectors, models and k are compared."""
        counts = Counter(map(get_train_fraction, self.scored_trials))
        if len(counts) < 2:
            return self
        fraction = counts.most_common(1)[0][0]
        return Leaderboard(self.info, [trial for trial in self.trials if get_train_fraction(trial) == fraction])

    @property
    def best_trial(self) -> Trial:
        if not self.eligible_trials:
            qualifier = "feasible " if self.scored_trials else ""
            raise FstrackError(f"No {qualifier}trial has finished with a value for {self.metric.name}.")
        return self.eligible_trials[0]

    @cached_property
    def tied_trials(self) -> list[Trial]:
        """The best trial, followed by those within one standard error of it."""
        max_loss = self.get_loss(self.best_trial) + (self.get_standard_error(self.best_trial) or 0)
        return [trial for trial in self.eligible_trials if self.get_loss(trial) <= max_loss]

    @property
    def simplest_trial(self) -> Trial:
        max_loss = round_loss(self.get_loss(self.best_trial) + self.tolerated_loss)
        return min((trial for trial in self.eligible_trials if self.get_loss(trial) <= max_loss), key=get_complexity)

    @property
    def tolerated_loss(self) -> float:
        """By how much the simplest trial may be worse than the best. A score from 0 to 1 has the loss 1 - score."""
        if self.info.tolerance is None:
            return self.get_standard_error(self.best_trial) or 0.0
        value = self.best_trial.metrics[self.metric.name]
        return self.info.tolerance * (1 - value if self.metric.greater_is_better and 0 <= value <= 1 else abs(value))

    @property
    def chosen_trial(self) -> Trial | None:
        """The trial that `info.pick` names by its number, once it has a score."""
        return next((trial for trial in self.scored_trials if str(trial.number) == self.info.pick), None)

    @property
    def picked_trial(self) -> Trial:
        return self.chosen_trial or (self.simplest_trial if self.info.pick == "simplest" else self.best_trial)

    def find_best_per_key(self, get_key: Callable[[Candidate], Hashable]) -> list[Trial]:
        """Return the best feasible trial for each value of `get_key(trial.candidate)`, best first."""
        best_trials: dict[Hashable, Trial] = {}
        for trial in self.scored_trials:
            if trial.is_feasible and trial.candidate and trial.candidate.model:
                best_trials.setdefault(get_key(replace(trial.candidate, k=trial.feature_count)), trial)
        return list(best_trials.values())

    def find_best_trial(self, *, selects: bool) -> Trial | None:
        """Return the best trial that selects features or, if `selects` is False, the best that uses all features."""
        best_trials = self.find_best_per_key(lambda candidate: candidate.selector == NO_SELECTOR)
        return next((trial for trial in best_trials if uses_all_features(trial) != selects), None)
