"""Parameter importances: the variance in the trials' scores that each parameter explains."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fstrack.analysis.exports import flatten_params
from fstrack.analysis.leaderboard import Leaderboard
from fstrack.records.trial import to_json_value

MIN_TRIAL_COUNT = 20
BIN_COUNT = 4
SWEEP_COUNT = 20
OUTLIER_FACTOR = 10


def compute_importances(leaderboard: Leaderboard) -> dict[str, float]:
    """Return the importances of the best trial's parameters, descending and summing to 1; empty for few trials.

    An additive model of the loss is fitted to all scored trials, and an importance is the variance of one term over
    its levels. Levels count equally, because a search spends few trials on bad ones. A hyperparameter's variance is
    multiplied by its model's share of the models, which puts all importances on one scale.
    """
    trials = leaderboard.scored_trials
    if len(trials) < MIN_TRIAL_COUNT:
        return {}
    losses = np.array([leaderboard.get_loss(trial) for trial in trials])
    losses -= losses.min()
    if not losses.any():
        return {}
    # Winsorize, so that one diverged fit does not determine the result.
    losses = np.minimum(losses / (np.quantile(losses, 0.9, method="lower") or losses.max()), OUTLIER_FACTOR)
    params = [flatten_params(trial, leaderboard.info.custom_objective) for trial in trials]
    names = sorted(dict.fromkeys(name for row in params for name in row), key=lambda name: name != "model")
    levels = {name: _encode_levels([row.get(name, ...) for row in params]) for name in names}
    variances = _fit_additive_model(losses, {name: codes for name, codes in levels.items() if codes.max() > 0})
    models = levels.get("model", np.zeros(len(trials), int)) + 1
    weights = 1 / np.bincount(models)[models]
    best_params = flatten_params(leaderboard.best_trial, leaderboard.info.custom_objective)
    importances = {
        name: variances[name] * weights[levels[name] >= 0].sum() for name in best_params if name in variances
    }
    total = sum(importances.values())
    ordered = sorted(importances, key=lambda name: -importances[name])
    return {name: float(importances[name] / total) for name in ordered} if total else {}


def _encode_levels(values: Sequence[Any]) -> np.ndarray:
    """Return a level index for each value, or -1 for `...` (absent). Many distinct numbers become quantile bins."""
    present = [to_json_value(value) for value in values if value is not ...]
    keys: Any = [repr(value) for value in present]
    if all(type(value) in (int, float) for value in present) and len(set(present)) > BIN_COUNT:
        _, inverse, counts = np.unique(present, return_inverse=True, return_counts=True)
        keys = ((counts.cumsum() - counts / 2) * BIN_COUNT // len(present))[inverse]
    codes = np.full(len(values), -1)
    codes[[value is not ... for value in values]] = np.unique(keys, return_inverse=True)[1]
    return codes


def _fit_additive_model(losses: np.ndarray, levels: dict[str, np.ndarray]) -> dict[str, float]:
    """Backfit one step function per parameter. Return each one's variance over its levels, less the part from noise."""
    residuals = losses - losses.mean()
    effects = {name: np.zeros(codes.max() + 1) for name, codes in levels.items()}
    for _ in range(SWEEP_COUNT):
        for name, codes in levels.items():
            is_present = codes >= 0
            present_codes = codes[is_present]
            partial = residuals[is_present] + effects[name][present_codes]
            # One pseudo-observation per level keeps collinear terms identifiable. Models often have only one trial.
            sizes = np.bincount(present_codes) + (name != "model")
            means = np.bincount(present_codes, partial - partial.mean()) / sizes
            effects[name] = means - means[present_codes].mean()
            residuals[is_present] = partial - effects[name][present_codes]
    variances = {}
    for name, codes in levels.items():
        sizes = np.bincount(codes[codes >= 0])
        noise = residuals[codes >= 0].var() * np.mean(1 / sizes) * (1 - 1 / len(sizes))
        variances[name] = max(0.0, float(effects[name].var() - noise))
    return variances
