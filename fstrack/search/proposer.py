"""Which candidate comes next. It depends only on the seed and on earlier results."""

from collections.abc import Iterable, Iterator
from itertools import chain, cycle

import numpy as np
from optuna.samplers import RandomSampler, TPESampler

from fstrack.analysis.leaderboard import has_score
from fstrack.exceptions import FstrackError
from fstrack.records.notice import Notice, Notify
from fstrack.records.trial import NO_SELECTOR, Candidate, Trial
from fstrack.search.allocation import BudgetAllocator, get_steering_loss
from fstrack.search.copying import copy_sampler
from fstrack.search.k_curve import CurvePlanner
from fstrack.search.plan import Plan
from fstrack.search.sampler import ModelSampler
from fstrack.search.space import SUBSET_PARAMS, SampledParams

TPE_STARTUP_TRIALS = 4  # for each model
SAMPLER_ATTEMPTS = 3  # to find a new candidate, before random sampling takes over
RANDOM_ATTEMPTS = 20
MAX_INITIAL_FAILURES = 3
KNEE_TRIAL_INTERVAL = 6


class Proposer:
    """Proposes each model on all features, then each selector once, then samples and the curve over k.

    Under the default sampler each model has its own TPE: in a shared one, only the best model would have good trials
    to learn from.
    """

    def __init__(self, plan: Plan, stored_candidates: Iterable[Candidate], notify: Notify) -> None:
        space = plan.space
        self._space, self._settings, self._notify = space, plan.settings, notify
        self._allocator, self._curve = BudgetAllocator(plan), CurvePlanner(plan)
        self._seen_keys = {candidate.key for candidate in stored_candidates}
        self._active_models = list(space.models)
        self._presets = {model: space.list_presets(model) for model in space.models}
        self._grids = {model: space.iterate_grid(model) for model in space.models}
        self._is_adaptive = self._settings.sampler == "tpe"
        self._samplers = self._make_samplers()
        later_trials = self._generate_sweep() if self._settings.sweep else self._generate_selector_trials()
        self._initial_trials = chain(plan.warm_params, map(space.get_initial_params, space.models), later_trials)

    @property
    def best_trial(self) -> Trial | None:
        return self._allocator.best_trial

    def ask(self, number: int, stored: Candidate | None = None) -> Candidate | None:
        """Return the candidate of trial `number`, or None if none is left. Resuming passes the `stored` candidate."""
        if stored is not None:
            self._seen_keys.discard(stored.key)
        sampled = next(filter(self._is_new, chain(self._initial_trials, self._generate_curve_trials(number))), None)
        # A user's sampler has state, which sampling again restores.
        if stored is None or not isinstance(self._settings.sampler, str):
            while sampled is None and self._active_models and not self._settings.sweep:
                sampled = self._sample_params(number)
        if stored is not None and sampled != stored.sampled_params:
            sampled = stored.sampled_params
        if sampled is None:
            return None
        candidate = self._space.make_candidate(sampled)
        model = candidate.model
        self._seen_keys.add(candidate.key)
        self._allocator.record_candidate(candidate)
        self._presets[model] = [preset for preset in self._presets[model] if sampled | preset != sampled]
        if not self._settings.sweep:
            self._samplers[model].add_trial(number, sampled)
        return candidate

    def tell(self, trial: Trial) -> None:
        model, metric, stats = trial.pipeline.model, self._allocator.metric, self._allocator.stats
        self._samplers[model].tell(trial.number, get_steering_loss(trial, metric) if has_score(trial, metric) else None)
        self._allocator.record_trial(trial)
        self._curve.record_trial(trial)
        if not stats[model].best_trial and stats[model].failure_count == MAX_INITIAL_FAILURES:
            cause = trial.cause or f"{metric.name} is undefined on the test rows."
            if all(not item.best_trial and item.failure_count >= MAX_INITIAL_FAILURES for item in stats.values()):
                raise FstrackError(f"Every trial failed, so the study stops. The last cause: {cause}")
            message = f"Model {model} failed in its first {MAX_INITIAL_FAILURES} trials and is left out: {cause}"
            self._notify(Notice("model_failed", message, is_warning=True))
            self._deactivate_model(model)

    def _make_samplers(self) -> dict[str, ModelSampler]:
        """Built-in samplers are created from each trial's seed, so that resuming does not replay a random stream."""
        space, notify, models = self._space, self._notify, list(self._space.models)
        if self._is_adaptive:
            return {model: ModelSampler(space, [model], _make_tpe, notify, truncates_history=True) for model in models}
        if self._settings.sampler == "random":
            return dict.fromkeys(models, ModelSampler(space, models, RandomSampler, notify, truncates_history=True))
        sampler = copy_sampler(self._settings.sampler)  # so that another study with the same object repeats this one
        return dict.fromkeys(models, ModelSampler(space, models, lambda seed: sampler, notify, truncates_history=False))

    def _generate_sweep(self) -> Iterator[SampledParams]:
        initial = [self._space.get_initial_params(model) for model in self._space.models]
        for k in self._space.list_sweep_ks():
            for sampled in initial:
                yield from (sampled | {"selector": selector, "k": k} for selector in self._space.selectors)

    def _generate_selector_trials(self) -> Iterator[SampledParams]:
        """Yield each selector once, at varied k, with the cheapest of the leading models."""
        space, low, high = self._space, self._space.k_low, self._space.k_high
        fractions = (0.55, 0.7, 0.4) if space.is_wide else (0.6, 0.8, 0.4)
        for selector, fraction in zip(space.selectors if self._is_adaptive else (), cycle(fractions)):
            k = low * (high / low) ** fraction if space.is_wide else low + fraction * (high - low)
            model = self._allocator.find_cheapest_tied_model()
            yield space.get_initial_params(model) | {"selector": selector, "k": round(k)}

    def _generate_curve_trials(self, number: int) -> Iterator[SampledParams]:
        """Every other trial fills a gap in the leading model's curve, and a few more refine its knee."""
        if self._is_adaptive and not self._settings.sweep and not self._allocator.is_best_score_within_noise():
            if number % 2 == 0:
                yield from self._curve.generate_grid_points()
            elif number % KNEE_TRIAL_INTERVAL == 1:
                yield from self._curve.generate_knee_points()

    def _sample_params(self, number: int) -> SampledParams | None:
        """Return new parameters, or None after deactivating a model that has none left."""
        model = self._allocator.choose_model(self._active_models) if self._is_adaptive else self._active_models[0]
        sampler = self._samplers[model]
        if sampler.is_finite:
            return self._sample_finite(sampler)
        is_random = self._is_adaptive and self._allocator.is_best_score_within_noise()
        is_steered = self._is_adaptive and not is_random
        if is_steered and (sampled := next(filter(self._is_new, self._generate_promising(model)), None)):
            return sampled
        seed_sequence = np.random.SeedSequence([self._settings.random_state, number])
        for attempt, seed in enumerate(seed_sequence.generate_state(SAMPLER_ATTEMPTS + RANDOM_ATTEMPTS).tolist()):
            override = RandomSampler(seed) if is_random or attempt >= SAMPLER_ATTEMPTS else None
            fixed = self._choose_fixed_params(model) if is_steered and not attempt else None
            if self._is_new(sampled := sampler.sample_params(seed, override, fixed)):
                return sampled
        sampled = next(filter(self._is_new, self._grids[model]), None)
        if sampled is None:
            self._deactivate_model(model)
        return sampled

    def _sample_finite(self, sampler: ModelSampler) -> SampledParams | None:
        while not sampler.is_exhausted:
            if self._is_new(sampled := sampler.sample_params(0)):
                return sampled
            sampler.discard_sample()
        self._active_models = []
        return None

    def _generate_promising(self, model: str) -> Iterator[SampledParams]:
        """Yield the best trial's features if `model` lags, or their neighbors if it leads; then its presets."""
        stats, best = self._allocator.stats[model], self.best_trial
        if best is None or stats.best_trial is None:
            return
        best_candidate, current = best.pipeline, stats.best_trial.pipeline.sampled_params
        best_subset = self._space.get_subset_params(best_candidate.sampled_params)
        has_tried_subset = (best_candidate.selector, best_candidate.k) in stats.subsets
        if self._allocator.compute_lag(stats.best_trial, best) >= 1 and not has_tried_subset:
            yield current | best_subset
        is_preset_due = self._presets[model] and stats.trial_count % 3 == 0
        is_best_and_selecting = stats.best_trial is best and best_candidate.selector != NO_SELECTOR
        if self._space.is_wide and is_best_and_selecting and not is_preset_due:
            yield from self._space.list_neighbors(current)
        base = current if self._space.has_k(current) else current | best_subset
        yield from (base | preset for preset in self._presets[model])

    def _choose_fixed_params(self, model: str) -> SampledParams:
        """Two trials in three keep the features, or else the hyperparameters, of the best trial of `model`."""
        stats = self._allocator.stats[model]
        phase = stats.trial_count % 3
        if stats.best_trial is None or phase == 2:
            return {}
        sampled = stats.best_trial.pipeline.sampled_params
        if phase == 0 and stats.trial_count % 2 and stats.best_trial is self.best_trial:
            return self._curve.get_knee_subset()
        keeps_subset = phase == 0 and self._space.has_k(sampled)
        return {name: value for name, value in sampled.items() if (name in SUBSET_PARAMS) == keeps_subset}

    def _is_new(self, sampled: SampledParams) -> bool:
        return (
            sampled["model"] in self._active_models and self._space.make_candidate(sampled).key not in self._seen_keys
        )

    def _deactivate_model(self, model: str) -> None:
        self._active_models = [name for name in self._active_models if name != model]


def _make_tpe(seed: int) -> TPESampler:
    return TPESampler(seed=seed, n_startup_trials=TPE_STARTUP_TRIALS)
