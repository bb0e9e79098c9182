"""The expected score of the final model: the picked trial or the ensemble."""

from fstrack.analysis.bias_correction import estimate_expected_score
from fstrack.analysis.intervals import shift_interval
from fstrack.analysis.leaderboard import Leaderboard, get_loss
from fstrack.analysis.signal import beats_baseline
from fstrack.records.result import IntervalEstimate
from fstrack.records.trial import Trial


def estimate_final_score(leaderboard: Leaderboard, ensemble: Trial | None) -> IntervalEstimate | None:
    """Correct the score of `ensemble`, or else of the picked trial, for the search.

    A model that no rule on the trials selects, such as the ensemble, is credited with its gain over the best trial,
    unless the search shows no signal, where a gain is noise. The result is never better than the model's own score.
    """
    info, metric, best = leaderboard.info, leaderboard.metric, leaderboard.best_trial
    if info.custom_objective and info.baseline is None:  # an arbitrary objective cannot be recomputed
        return None
    trials = sorted(leaderboard.eligible_trials, key=lambda trial: trial.number)
    tolerance = leaderboard.tolerated_loss if info.pick == "simplest" else None
    expected = estimate_expected_score(trials, metric, info.seed, tolerance, info.baseline)
    if expected is None:
        return None
    optimism = metric.to_loss(expected.value) - get_loss(best, metric)
    if info.inherited_optimism > max(optimism, 0):
        expected = shift_interval(expected, metric.to_loss(info.inherited_optimism - optimism), metric)
    final = ensemble or leaderboard.chosen_trial
    if final is None or final is best:
        return expected
    has_signal = info.baseline is None or beats_baseline(expected, info.baseline, metric)
    if has_signal and (gain := get_loss(best, metric) - get_loss(final, metric)) > 0:
        expected = shift_interval(expected, metric.to_loss(-gain), metric)
    if get_loss(final, metric) <= metric.to_loss(expected.value):
        return expected
    return estimate_expected_score([final], metric, info.seed, None, info.baseline)
