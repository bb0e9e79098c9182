"""All that the out-of-fold predictions decide about the final model: its members, calibration and cut-off."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fstrack.analysis.features import get_consensus_indices
from fstrack.analysis.leaderboard import Leaderboard
from fstrack.evaluation.calibration import choose_calibration
from fstrack.evaluation.cross_fitting import fit_score_calibration, to_probabilities
from fstrack.evaluation.threshold import DEFAULT_THRESHOLD, ThresholdRule
from fstrack.records.trial import ENSEMBLE_NUMBER, Candidate, Predictions, Trial
from fstrack.search.cancellation import CancellationToken
from fstrack.search.plan import Plan
from fstrack.search.runner import TrialRunner
from fstrack.serving.calibration import apply_calibration, to_logits
from fstrack.study.ensemble import Members, build_ensemble


@dataclass(frozen=True, eq=False)
class MemberRecipe:
    candidate: Candidate
    weight: float
    calibration: np.ndarray | None  # converts decision values to probabilities


@dataclass(frozen=True, eq=False)
class Recipe:
    trial: Trial  # the ensemble, or the picked trial
    members: list[MemberRecipe]
    predictions: Predictions  # those of `trial`, as calibrated probabilities
    calibration: np.ndarray | None = None
    threshold: float | None = None

    @property
    def is_ensemble(self) -> bool:
        return self.trial.number == ENSEMBLE_NUMBER

    @property
    def features(self) -> np.ndarray:
        """The features that the folds selected most often, in table order."""
        assert self.trial.selection is not None
        return np.sort(get_consensus_indices(self.trial.selection, self.trial.pipeline.k))


def choose_recipe(
    runner: TrialRunner, leaderboard: Leaderboard, token: CancellationToken, *, is_timed_out: bool
) -> Recipe:
    """Return the ensemble if the study asks for one and it is better, and otherwise the picked trial."""
    plan, picked = runner.plan, leaderboard.picked_trial
    ensemble = build_ensemble(runner, leaderboard, token, is_timed_out=is_timed_out) if plan.tries_ensemble else None
    return _build_recipe(plan, *(ensemble or (picked, [(picked, 1.0)])))


def _build_recipe(plan: Plan, trial: Trial, members: Members) -> Recipe:
    recipes = [
        MemberRecipe(_replace_early_stopping(plan, item), weight, _fit_decision_calibration(item))
        for item, weight in members
    ]
    predictions, threshold = trial.predictions, plan.context.decision.threshold
    assert predictions is not None
    scores, index, calibration = predictions.scores, predictions.validation_index, None
    if scores is None:
        return Recipe(trial, recipes, predictions)
    if predictions.has_decision_values and (platt_scaling := recipes[0].calibration) is not None:
        scores, predictions = apply_calibration(platt_scaling, scores), to_probabilities(predictions)
    elif not isinstance(threshold, float) and plan.context.decision.error_costs is None:
        # The trials applied a fixed cut-off or a cost matrix to the model's own probabilities, so those must stay.
        calibration, predictions = choose_calibration(predictions)
        scores = scores if calibration is None else apply_calibration(calibration, to_logits(scores))
    if isinstance(threshold, ThresholdRule):
        threshold = threshold.find_threshold(scores, index.y_true, index.weights)
        threshold = DEFAULT_THRESHOLD if threshold is None else threshold
    return Recipe(trial, recipes, predictions, calibration, threshold)


def _replace_early_stopping(plan: Plan, trial: Trial) -> Candidate:
    """Early stopping holds out rows, so return the candidate with the folds' rounds. More rows support a few more."""
    candidate = trial.pipeline
    if "boosting_rounds" not in trial.metrics or candidate.train_fraction < 1:
        return candidate
    round_count = trial.metrics["boosting_rounds"] * math.sqrt(len(plan.dataset.y) / plan.space.problem.rows)
    # Of two aliases the later applies, so `n_estimators` goes last.
    params = {k: v for k, v in candidate.params.items() if k not in ("early_stopping_rounds", "n_estimators")}
    return replace(candidate, params=params | {"n_estimators": round(round_count)})


def _fit_decision_calibration(trial: Trial) -> np.ndarray | None:
    predictions = trial.predictions
    assert predictions is not None
    return fit_score_calibration(predictions) if predictions.has_decision_values else None
