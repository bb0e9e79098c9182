"""Decide whether validation runs forward in time, and which groups it then respects."""

from dataclasses import replace

import numpy as np

from fstrack.data.checks.names import has_event_time_name
from fstrack.data.checks.times import fill_missing_times, is_birth_date
from fstrack.evaluation.drift_score import assign_periods, score_drift
from fstrack.records.dataset import Dataset
from fstrack.records.notice import Notice, Notify

MAX_CANDIDATES = 4
MAX_MISSING_FRACTION = 0.2  # a date that is often missing records an optional event, such as a cancellation
MIN_DISTINCT_TIMES = 3
MIN_PURGED_TRAINING_FRACTION = 0.2


def apply_time_order(dataset: Dataset, notify: Notify, *, required: bool = False) -> Dataset:
    """Order validation by the time column along which the target drifts, if there is one.

    Parameters
    ----------
    dataset : Dataset
        Its `time_candidates` are tested, unless `times` is already set.
    notify : callable
        Receives a `Notice` for each decision.
    required : bool, default=False
        Whether to choose the most plausible candidate even if the target does not drift along it.

    Returns
    -------
    Dataset
        `dataset` with `time_column` and `times` set if a column was chosen. Detected groups are removed if they
        persist through time, because forward folds would then have too few training rows.
    """
    if dataset.times is None:
        dataset = _choose_time_column(dataset, notify, required)
    times = np.arange(len(dataset.y)) if dataset.times is None and required else dataset.times
    if times is None or not _has_persistent_groups(dataset, times):
        return dataset
    name = dataset.group_column
    message = (
        f"The same {f'entities of {name!r}' if name else 'duplicate rows'} recur through time, so folds are not "
        "grouped: the score is for a later period of known entities, not for new entities."
    )
    is_excluded = name is not None and name not in dataset.schema.features
    if is_excluded:
        message += f" Column {name!r} is not a feature, but can be used as one."
    notify(Notice("persistent_groups", message, "keep" if is_excluded else "groups", is_warning=True))
    return replace(dataset, groups=None, group_column=None, has_detected_groups=False)


def _choose_time_column(dataset: Dataset, notify: Notify, required: bool) -> Dataset:
    candidates = dataset.time_candidates
    names = [name for name, times in candidates.items() if _is_plausible_time(name, times)]
    names = sorted(names, key=lambda name: not has_event_time_name(name))[:MAX_CANDIDATES]
    ratios = {}
    for name in names:
        times = candidates[name]
        if ratio := score_drift(dataset, times, _has_persistent_groups(dataset, times)):
            ratios[name] = ratio
    if ratios:
        name = max(ratios, key=ratios.__getitem__)
        message = (
            f"Target {dataset.schema.target!r} drifts along {name!r}: a small forest has {ratios[name]:.1f} times the "
            "loss on later rows that it has on shuffled rows. Validation runs forward in the order of that column."
        )
        notify(Notice("time_drift", message, "time_column=none", is_warning=True))
    elif required and names:
        name = max(names, key=lambda name: _is_monotonic(candidates[name]))
        notify(Notice("time_order", f"Validation runs forward in the order of {name!r}.", "time_column"))
    else:
        return dataset
    return replace(dataset, time_column=name, times=fill_missing_times(name, candidates[name], notify))


def _is_plausible_time(name: str, times: np.ndarray) -> bool:
    is_missing = np.isnan(times)
    return bool(
        is_missing.mean() <= MAX_MISSING_FRACTION
        and len(np.unique(times[~is_missing])) >= MIN_DISTINCT_TIMES
        and not is_birth_date(name, times)
    )


def _is_monotonic(times: np.ndarray) -> bool:
    steps = np.diff(times[~np.isnan(times)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _has_persistent_groups(dataset: Dataset, times: np.ndarray) -> bool:
    """Return True if purging the detected groups of some test period removes nearly all rows before it."""
    if dataset.groups is None or not dataset.has_detected_groups:
        return False
    periods = assign_periods(np.nan_to_num(times, nan=np.nanmin(times)))
    return any(
        np.isin(dataset.groups[periods < period], dataset.groups[periods == period], invert=True).mean()
        < MIN_PURGED_TRAINING_FRACTION
        for period in range(1, periods.max() + 1)
    )
