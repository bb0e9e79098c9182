"""Which candidate successive halving fits on a larger sample next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fstrack.analysis.leaderboard import get_loss
from fstrack.records.trial import NO_SELECTOR, REFERENCE_SELECTOR, Candidate, Trial
from fstrack.search.plan import Plan
from fstrack.search.space import SampledParams

MAX_MODEL_LAG = 1.4  # another model is promoted beside the best one while its loss is within this factor
K_GROWTH_FACTOR = 1.3
MAX_CONFIRMATION_LAG = 2  # standard errors behind the best trial of the rung below


@dataclass(frozen=True)
class Promotion:
    candidate: Candidate
    source: Trial  # the same model and hyperparameters on a smaller sample


def find_promotion(
    plan: Plan, trials: Sequence[Trial], fraction: float, promoted: Sequence[Candidate]
) -> Promotion | None:
    """Return the most promising of `trials` that is not among the `promoted` at the sample size `fraction`."""
    keys = {candidate.key for candidate in promoted}
    models = {candidate.model for candidate in promoted if candidate.train_fraction == fraction}
    ranked = sorted(trials, key=lambda trial: (_compute_penalized_loss(plan, trial), trial.number))
    for trial, sampled in _generate_options(plan, ranked, fraction, models):
        candidate = plan.space.make_candidate(sampled | {"train_fraction": fraction})
        if candidate.key not in keys:
            return Promotion(candidate, trial)
    return None


def _generate_options(
    plan: Plan, ranked: list[Trial], fraction: float, promoted_models: set[str]
) -> Iterator[tuple[Trial, SampledParams]]:
    if not ranked:
        return
    best = ranked[0]
    yield best, best.pipeline.sampled_params
    if fraction == 1:  # these fits are the costly ones, so only a candidate that could still win gets one
        max_loss = _compute_penalized_loss(plan, best) + MAX_CONFIRMATION_LAG * _get_standard_error(plan, best)
        ranked = [trial for trial in ranked if _compute_penalized_loss(plan, trial) <= max_loss]
    else:
        # Models gain unequally from more rows, so each that is not far behind gets the best trial's features.
        subset = plan.space.get_subset_params(best.pipeline.sampled_params)
        for trial in ranked:
            if trial.pipeline.model not in promoted_models and _is_competitive(plan, trial, best):
                yield trial, trial.pipeline.sampled_params | subset
        # More rows support more features.
        widened = best.pipeline.sampled_params | {"k": round(K_GROWTH_FACTOR * best.pipeline.k)}
        if best.pipeline.selector != NO_SELECTOR and widened["k"] <= plan.space.k_high:
            yield best, widened
            # The features that only a larger sample can use may be ranked higher by another selector.
            excluded = (NO_SELECTOR, REFERENCE_SELECTOR, widened["selector"])
            if others := [trial.pipeline.selector for trial in ranked if trial.pipeline.selector not in excluded]:
                yield best, widened | {"selector": others[0]}
    yield from ((trial, trial.pipeline.sampled_params) for trial in ranked)


def _compute_penalized_loss(plan: Plan, trial: Trial) -> float:
    """Keeping all features costs one standard error, so that a tie goes to the smaller and cheaper model."""
    feature_fraction = trial.pipeline.k / plan.space.initial_k
    return get_loss(trial, plan.scorer.metric) + _get_standard_error(plan, trial) * feature_fraction


def _get_standard_error(plan: Plan, trial: Trial) -> float:
    return trial.metrics.get(f"{plan.info.metric}_se", 0.0)


def _is_competitive(plan: Plan, trial: Trial, best_trial: Trial) -> bool:
    if plan.space.models[trial.pipeline.model].always_promoted:
        return True
    loss, best_loss = (get_loss(item, plan.scorer.metric) for item in (trial, best_trial))
    perfect_loss = -1.0 if -1 <= best_loss < 0 else 0.0  # a score such as accuracy is at most 1
    return loss - perfect_loss <= MAX_MODEL_LAG * abs(best_loss - perfect_loss)
