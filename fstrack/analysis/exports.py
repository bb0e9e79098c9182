"""Trials as flat parameters, as a DataFrame, and as an Optuna study for Optuna's plots and dashboard."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import pandas as pd

from fstrack.analysis.leaderboard import Leaderboard, has_score
from fstrack.records.trial import Trial, to_json_value
from fstrack.utils.optuna_logging import suppress_optuna_logs

if TYPE_CHECKING:
    import optuna

MIN_LOG_SCALE_RATIO = 50  # of the maximum to the minimum


def flatten_params(trial: Trial, custom_objective: bool) -> dict[str, Any]:
    """Return the trial's parameters under the names that its MLflow run uses."""
    candidate, params = trial.candidate, {}
    if candidate:
        prefix = "" if custom_objective else f"{candidate.model}."
        params = (
            {"selector": candidate.selector, "k": trial.feature_count, "model": candidate.model}
            if candidate.model
            else {}
        )
        params |= candidate.selector_params
        params |= {prefix + name: value for name, value in candidate.params.items()}
        params |= {"train_fraction": candidate.train_fraction} if candidate.train_fraction < 1 else {}
    return params | trial.objective_params


def build_trials_frame(leaderboard: Leaderboard) -> pd.DataFrame:
    return pd.DataFrame(
        {"trial": trial.number, "state": trial.state, "run_id": trial.run_id}
        | flatten_params(trial, leaderboard.info.custom_objective)
        | trial.metrics
        | {"cause": trial.cause}
        for trial in leaderboard.trials
    )


def to_optuna_study(leaderboard: Leaderboard, storage: Any = None, name: str | None = None) -> optuna.Study:
    """Copy the trials to a new Optuna study in `storage`. Each distribution spans the values that the trials used."""
    import optuna
    from optuna.trial import TrialState

    metric, trial_params, values_by_name = leaderboard.metric, [], defaultdict(list)
    for trial in leaderboard.trials:
        params = flatten_params(trial, leaderboard.info.custom_objective)
        trial_params.append({key: to_json_value(value) for key, value in params.items()})
        for key, value in trial_params[-1].items():
            values_by_name[key].append(value)
    distributions = {key: _infer_distribution(values) for key, values in values_by_name.items()}
    with suppress_optuna_logs():
        directions = optuna.study.StudyDirection
        direction = directions.MAXIMIZE if metric.greater_is_better else directions.MINIMIZE
        study = optuna.create_study(storage=storage, study_name=name, direction=direction)
    for trial, params in zip(leaderboard.trials, trial_params, strict=True):
        score = trial.metrics[metric.name] if has_score(trial, metric) else None
        unscored_state = TrialState.PRUNED if trial.state == "pruned" else TrialState.FAIL
        study.add_trial(
            optuna.trial.create_trial(
                state=unscored_state if score is None else TrialState.COMPLETE,
                value=score,
                params=params,
                distributions={key: distributions[key] for key in params},
                user_attrs={"run_id": trial.run_id, **trial.metrics},
            )
        )
    return study


def _infer_distribution(values: list[Any]) -> optuna.distributions.BaseDistribution:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if not all(type(value) in (int, float) for value in values):
        return CategoricalDistribution(list(dict.fromkeys(values)))
    low, high = min(values), max(values)
    distribution_type = IntDistribution if all(type(value) is int for value in values) else FloatDistribution
    return distribution_type(low, high, log=low > 0 and high / low >= MIN_LOG_SCALE_RATIO)
