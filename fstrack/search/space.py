"""The selectors, values of k, models and hyperparameters that a study may try."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, IntDistribution, distribution_to_json, json_to_distribution

from fstrack.config.settings import Settings
from fstrack.data.limits import LIMITS, check_shape
from fstrack.data.weights import exclude_unweighted
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.models import MODELS, Model, Problem, Relative
from fstrack.records.dataset import Dataset
from fstrack.records.definition import StoredRange
from fstrack.records.notice import Notice, Notify
from fstrack.records.trial import NO_SELECTOR, REFERENCE_SELECTOR, Candidate
from fstrack.search.constraints import COST_EXPONENTS, FeatureConstraints, resolve_constraints, resolve_reference
from fstrack.search.distributions import ParamDistribution, parse_distribution
from fstrack.selectors import SELECTORS, Selector, get_default_max_k, resolve_selectors
from fstrack.selectors.defaults import MAX_RANKING_SECONDS
from fstrack.serving.estimator import supports_weights
from fstrack.utils.formatting import format_list

# The model, the `SUBSET_PARAMS` and each "<model>.<hyperparameter>"; for a promotion, train_fraction.
SampledParams = dict[str, Any]
StoredRanges = Mapping[str, Mapping[str, StoredRange]]

SUBSET_PARAMS = ("selector", "k", "cost_exponent")
LOG_K_FROM = 50
FIT_LIMIT_ROWS = 100_000
REDUCED_INITIAL_KS = (300, 100)
MIN_K_REDUCTION = 4  # a smaller factor saves too little to give up the trial on all features
K_STEP_FACTORS = (1.5, 1.15)
MAX_FULL_SWEEP_KS = 50
SWEEP_GRID_SIZE = 16
MAX_RANKING_ROWS = 40_000  # on a large table
MAX_RANKING_TIME_FRACTION = 0.08  # of the timeout, for one default selector
MIN_RANKING_SECONDS = 0.2
FALLBACK_RANKER = "anova"


@dataclass(frozen=True)
class SearchSpace:
    problem: Problem
    selectors: dict[str, Selector]
    models: dict[str, Model]  # the cheapest first
    hyperparameters: dict[str, dict[str, ParamDistribution]]  # by model
    k_low: int
    k_high: int
    initial_k: int  # all features, unless they are too many to densify, or exceed the budget
    initial_fraction: float = 1.0  # of the training rows, for a candidate that was not promoted
    constraints: FeatureConstraints | None = None
    reduced_initial_ks: Mapping[str, int] = field(default_factory=dict)  # by model
    reference_features: tuple[int, ...] = ()  # the user's own list

    @property
    def is_wide(self) -> bool:
        return self.k_high > LOG_K_FROM

    @property
    def has_costs(self) -> bool:
        return self.constraints is not None and self.constraints.has_costs

    def restrict_to_reference(self) -> SearchSpace:
        """Return the space of the user's own list, in which only the model and its hyperparameters vary."""
        k, selectors = len(self.reference_features), {REFERENCE_SELECTOR: self.get_ranker(NO_SELECTOR)}
        return replace(
            self, selectors=selectors, k_low=k, k_high=k, initial_k=k, reduced_initial_ks={}, constraints=None
        )

    def get_subset_params(self, sampled: SampledParams) -> SampledParams:
        """Return the part of `sampled` that determines the features."""
        return {name: sampled[name] for name in SUBSET_PARAMS if name in sampled}

    def get_ranker(self, selector: str) -> Selector:
        """Return the selector that ranks for a trial. A trial that selects none reports the first selector's."""
        if selector not in (NO_SELECTOR, REFERENCE_SELECTOR):
            return self.selectors[selector]
        rankers = (ranker for name, ranker in self.selectors.items() if name != NO_SELECTOR)
        return next(rankers, SELECTORS.builtin[FALLBACK_RANKER])

    def get_distributions(self, model: str) -> dict[str, ParamDistribution]:
        return {
            "selector": ParamDistribution(CategoricalDistribution(list(self.selectors))),
            "k": ParamDistribution(IntDistribution(self.k_low, self.k_high, log=self.is_wide)),
            **({"cost_exponent": parse_distribution("cost_exponent", list(COST_EXPONENTS))} if self.has_costs else {}),
            **{f"{model}.{name}": distribution for name, distribution in self.hyperparameters[model].items()},
        }

    def make_candidate(self, sampled: SampledParams) -> Candidate:
        """With every feature kept the selector makes no difference, so the candidate's selector is `none`."""
        model, selector, k = sampled["model"], sampled["selector"], sampled["k"]
        selector_params = {}
        if selector == REFERENCE_SELECTOR:
            k = len(self.reference_features)
        elif selector == NO_SELECTOR or k >= self.problem.features:
            selector, k = NO_SELECTOR, self.problem.features
        elif self.has_costs:
            selector_params = {"cost_exponent": sampled.get("cost_exponent", 0.0)}
        distributions = self.hyperparameters[model]
        params = {name: distributions[name].to_value(sampled[f"{model}.{name}"], k) for name in distributions}
        fraction = sampled.get("train_fraction", self.initial_fraction)
        if fraction < 1:
            params = self.models[model].scale_params(params, fraction, round(fraction * self.problem.rows))
        return Candidate(selector, k, model, params, sampled, selector_params, fraction)

    def get_initial_params(self, model: str) -> SampledParams:
        """Return the first trial of `model`: all features, and its initial hyperparameters."""
        subset = {"selector": next(iter(self.selectors)), "k": self.reduced_initial_ks.get(model, self.initial_k)}
        subset |= {"cost_exponent": 0.0} if self.has_costs else {}
        return {"model": model, **subset, **self._find_nearest(model, {})}

    def find_nearest_params(self, sampled: SampledParams) -> SampledParams:
        """Return the point of this space that is closest to `sampled`, which comes from another space."""
        distributions = self.get_distributions(sampled["model"])
        nearest = {name: distributions[name].find_nearest(sampled[name]) for name in distributions.keys() & sampled}
        return self.get_initial_params(sampled["model"]) | nearest

    def list_presets(self, model: str) -> list[SampledParams]:
        """Return the hyperparameters to try before any are sampled."""
        return [self._find_nearest(model, preset) for preset in self.models[model].preset_params(self.problem)]

    def list_neighbors(self, sampled: SampledParams) -> list[SampledParams]:
        """Return `sampled` with each other selector, then with a large and a small step in k."""
        changes: list[SampledParams] = [{"selector": name} for name in self.selectors]
        changes += [{"k": round(sampled["k"] * factor**sign)} for factor in K_STEP_FACTORS for sign in (1, -1)]
        return [sampled | change for change in changes if self.has_k(sampled | change)]

    def has_k(self, sampled: SampledParams) -> bool:
        """A model's first trial keeps every feature, even if that is outside the range of k."""
        return self.k_low <= sampled["k"] <= self.k_high

    def estimate_cost(self, candidate: Candidate) -> float:
        problem = replace(self.problem, rows=round(candidate.train_fraction * self.problem.rows))
        return self.models[candidate.model].cost(problem, candidate.k, candidate.params)

    def limit_initial_cost(self, max_seconds: float) -> SearchSpace:
        """Start a model on fewer features if one fit on all of them is estimated to exceed `max_seconds`."""
        max_k = min(self.k_high, self.initial_k // MIN_K_REDUCTION)
        ks = [self.initial_k, *(k for k in (self.k_high, *REDUCED_INITIAL_KS) if self.k_low <= k <= max_k)]
        reduced_ks = {}
        for model in self.models:
            costs = (self.estimate_cost(self.make_candidate(self.get_initial_params(model) | {"k": k})) for k in ks)
            reduced_ks[model] = next((k for k, cost in zip(ks, costs, strict=True) if cost <= max_seconds), ks[-1])
        return replace(self, reduced_initial_ks=reduced_ks)

    def iterate_grid(self, model: str) -> Iterator[SampledParams]:
        distributions = self.get_distributions(model)
        for values in product(*(distribution.list_samples() for distribution in distributions.values())):
            yield {"model": model, **dict(zip(distributions, values, strict=True))}

    def list_sweep_ks(self) -> list[int]:
        if self.k_high - self.k_low < MAX_FULL_SWEEP_KS:
            return list(range(self.k_low, self.k_high + 1))
        return np.unique(np.geomspace(self.k_low, self.k_high, SWEEP_GRID_SIZE).round().astype(int)).tolist()

    def to_stored_ranges(self, overrides: Mapping[str, Any]) -> dict[str, dict[str, StoredRange]]:
        return {
            name: {
                parameter: StoredRange(
                    distribution_to_json(item.distribution),
                    item.relative.scale if item.relative else None,
                    MODELS.is_builtin(model) and parameter not in overrides.get(name, {}),
                )
                for parameter, item in self.hyperparameters[name].items()
            }
            for name, model in self.models.items()
        }

    def _find_nearest(self, model: str, changes: dict[str, Any]) -> SampledParams:
        values = self.models[model].get_initial_params(self.problem) | changes
        distributions = self.hyperparameters[model]
        return {f"{model}.{name}": distributions[name].find_nearest(values.get(name)) for name in distributions}


def build_space(
    settings: Settings,
    problem: Problem,
    dataset: Dataset,
    notify: Notify,
    stored_ranges: StoredRanges,
    fold_seconds: float,
) -> SearchSpace:
    """Resolve the space. `stored_ranges`, from a resumed study, replace today's default ranges.

    `fold_seconds` is the CPU time that the timeout leaves for each fold.
    """
    constraints = resolve_constraints(settings, dataset, notify)
    k_low, k_high = _constrain_k_range(*_resolve_k_range(settings, dataset, notify), constraints)
    is_weighted = dataset.sample_weight is not None
    exceeds_budget = constraints is not None and not constraints.is_satisfied(np.arange(problem.features))
    ranking_rows = min(problem.rows, MAX_RANKING_ROWS) if problem.is_large else problem.rows
    selectors = resolve_selectors(
        settings.selectors,
        ranking_rows,
        problem.features,
        k_high,
        include_all=settings.sweep,
        notify=notify,
        is_sparse=dataset.is_sparse,
        is_weighted=is_weighted,
        max_seconds=min(MAX_RANKING_SECONDS, max(MIN_RANKING_SECONDS, MAX_RANKING_TIME_FRACTION * fold_seconds)),
    )
    if exceeds_budget and NO_SELECTOR in selectors:
        raise InputError(f"Selector none keeps all features, which exceed max_cost={settings.max_cost:g}.", "selectors")
    if dataset.is_sparse and NO_SELECTOR in selectors:
        check_shape(dataset.X.shape[0], dataset.X.shape[1], "With selector none, the table")
    requested = MODELS.get_all(settings.models) if settings.models else MODELS.builtin.values()
    models = {model.name: model for model in requested}
    for name in settings.space.keys() - models.keys() - MODELS.builtin.keys():
        raise make_unknown_name_error("model in space:", name, models)
    hyperparameters = {
        name: _resolve_ranges(model, problem, settings.space.get(name, {}), stored_ranges.get(name))
        for name, model in models.items()
    }
    initial_k = k_high if dataset.is_sparse or exceeds_budget else problem.features
    space = SearchSpace(problem, selectors, models, hyperparameters, k_low, k_high, initial_k, constraints=constraints)
    costs = {name: space.estimate_cost(space.make_candidate(space.get_initial_params(name))) for name in models}
    if not settings.models:
        defaults = [name for name, model in models.items() if settings.sweep or model.enabled_by_default]
        costs = {name: costs[name] for name in defaults if costs[name] <= _get_max_fit_seconds(models[name], problem)}
        if slow := [name for name in defaults if name not in costs]:
            message = f"Models left out as too slow for a table of this size: {format_list(slow)}."
            notify(Notice("slow_models", message, "models"))
    models = {name: models[name] for name in sorted(costs, key=costs.__getitem__)}
    if is_weighted:
        unweighted = [
            name for name, item in models.items() if not supports_weights(item.build_estimator(problem, {}, 0))
        ]
        models = exclude_unweighted(models, unweighted, "model", notify)
    space = replace(space, models=models, reference_features=resolve_reference(settings.features, dataset.schema))
    if settings.sweep and len(ks := space.list_sweep_ks()) <= k_high - k_low:
        message = f"There are too many values of k to try all, so the sweep tries {format_list(ks, SWEEP_GRID_SIZE)}."
        notify(Notice("sweep_grid", message, "k"))
    return space


def _get_max_fit_seconds(model: Model, problem: Problem) -> float:
    """Successive halving fits few candidates on all rows, so the model that gains most from rows gets time for them."""
    if problem.is_large and model.always_promoted:
        return model.max_fit_seconds * max(1, problem.rows / FIT_LIMIT_ROWS)
    return model.max_fit_seconds


def _resolve_k_range(settings: Settings, dataset: Dataset, notify: Notify) -> tuple[int, int]:
    (row_count, feature_count), required_count = dataset.X.shape, len(dataset.required_features)
    low, high = settings.k or (1, min(get_default_max_k(feature_count), LIMITS["cells"] // row_count))
    check_shape(row_count, min(high, feature_count), f"With k={high}, the table of selected features")
    if high > feature_count:
        notify(Notice("k_capped", f"k is capped at {feature_count}, the number of features."))
    elif settings.k is None and high < feature_count:
        notify(Notice("k_limited", f"On a table this wide, k is searched up to {high}.", "k"))
    if settings.k and low < required_count:
        notify(Notice("k_raised", f"k is at least {required_count}, the number of features that are always kept."))
    return min(max(low, required_count), feature_count), min(max(high, required_count), feature_count)


def _constrain_k_range(low: int, high: int, constraints: FeatureConstraints | None) -> tuple[int, int]:
    if constraints is None:
        return low, high
    min_k, max_k = constraints.get_k_range()
    if high < min_k:
        raise InputError(f"k is at most {high}, but feature_groups allow no subset of fewer than {min_k}.", "k")
    return min(max(low, min_k), max_k), min(high, max_k)


def _resolve_ranges(
    model: Model, problem: Problem, overrides: Any, stored: Mapping[str, StoredRange] | None
) -> dict[str, ParamDistribution]:
    if not isinstance(overrides, dict):
        raise InputError(f"space[{model.name!r}] must map hyperparameter names to ranges, got {overrides!r}.")
    # A user who sets a model's ranges gets the plain pipeline, which can be checked by hand.
    pipeline_ranges = model.get_pipeline_ranges(problem) if MODELS.is_builtin(model) and not overrides else {}
    if "log_target" in overrides and not problem.has_positive_target:
        raise InputError(f"space[{model.name!r}] has log_target, which needs a regression target above 0.")
    ranges = model.get_ranges(problem) | pipeline_ranges | overrides
    if stored is not None and MODELS.is_builtin(model):
        defaults = {name: _load_range(item) for name, item in stored.items() if item.is_default}
        ranges |= defaults | overrides
        ranges = {name: ranges[name] for name in [*stored, *overrides] if name in ranges}
    if model is MODELS.builtin["linear"] and "C" in overrides and "alpha" not in overrides:
        ranges.pop("alpha", None)  # C is its reciprocal, and takes precedence
    model.validate_hyperparameters(problem, ranges)
    return {name: parse_distribution(f"{model.name}.{name}", spec) for name, spec in ranges.items()}


def _load_range(stored: StoredRange) -> Any:
    distribution = json_to_distribution(stored.distribution)
    return distribution if stored.scale is None else Relative(distribution, stored.scale)
