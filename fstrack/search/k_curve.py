"""The trials that give the leading model a full curve of score against k, and refine it at its knee."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fstrack.analysis.leaderboard import Leaderboard, has_score
from fstrack.records.trial import NO_SELECTOR, Trial
from fstrack.search.plan import Plan
from fstrack.search.space import SampledParams

GRID_SIZE = 10
KNEE_RESOLUTION = 0.1  # of k


class CurvePlanner:
    """The knee is the smallest k that ties with the best trial."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._space = plan, plan.space
        self._grid = np.unique(np.geomspace(plan.space.k_low, plan.space.k_high, GRID_SIZE).round().astype(int))
        self._tied_trials: list[Trial] = []  # best first
        self._best_selecting: Trial | None = None
        self._requested_ks: dict[str, set[int]] = defaultdict(set)  # by model
        self._scored_ks: dict[str, set[int]] = defaultdict(set)

    def record_trial(self, trial: Trial) -> None:
        if not has_score(trial, self._plan.scorer.metric) or not trial.is_feasible:
            return
        self._scored_ks[trial.pipeline.model].add(trial.pipeline.k)
        trials = [*self._tied_trials, trial, *filter(None, [self._best_selecting])]
        leaderboard = Leaderboard(self._plan.info, list(dict.fromkeys(trials)))
        self._tied_trials, self._best_selecting = leaderboard.tied_trials, leaderboard.find_best_trial(selects=True)

    def generate_grid_points(self) -> Iterator[SampledParams]:
        """Yield the best trial at each k of the grid that its model lacks, largest first."""
        if not self._tied_trials:
            return
        sampled = self._get_leading_params()
        requested = self._requested_ks[sampled["model"]]
        tied_ks = {trial.pipeline.k for trial in self._tied_trials if trial.pipeline.model == sampled["model"]}
        for k in self._grid[::-1].tolist():
            if k not in requested and not any(abs(k - other) <= KNEE_RESOLUTION * k for other in tied_ks):
                requested.add(k)
                yield sampled | {"k": k}

    def generate_knee_points(self) -> Iterator[SampledParams]:
        """Bisect the gap below the knee, and then try each selector just below it."""
        if not self._tied_trials:
            return
        sampled = self._get_leading_params() | self.get_knee_subset()
        knee = min(trial.pipeline.k for trial in self._tied_trials)
        below = max((k for k in self._scored_ks[sampled["model"]] if k < knee), default=sampled["k"])
        if below < sampled["k"]:
            yield sampled | {"k": round(math.sqrt(below * knee))}
        if sampled["k"] < knee:
            yield from (sampled | {"selector": name} for name in [sampled["selector"], *self._space.selectors])

    def get_knee_subset(self) -> SampledParams:
        """Return the selector of the tied trial with the fewest features, with a k one step below that trial's."""
        if not self._tied_trials:
            return {}
        simplest = min((trial.pipeline for trial in self._tied_trials), key=lambda candidate: candidate.k)
        k = min(max(self._space.k_low, math.floor(simplest.k * (1 - KNEE_RESOLUTION))), self._space.k_high)
        sampled = self._get_leading_params() if simplest.selector == NO_SELECTOR else simplest.sampled_params
        return self._space.get_subset_params(sampled) | {"k": k}

    def _get_leading_params(self) -> SampledParams:
        sampled = self._tied_trials[0].pipeline.sampled_params
        if self._best_selecting is None:
            return sampled
        return sampled | self._space.get_subset_params(self._best_selecting.pipeline.sampled_params)
