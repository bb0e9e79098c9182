"""The time order and the groups that every split of a study respects, and the outer splits that follow from them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from fstrack.config.settings import Settings
from fstrack.evaluation.custom_splits import Split, describe_custom_cv, make_custom_splits, select_source_rows
from fstrack.evaluation.drift import apply_time_order
from fstrack.evaluation.forward_splits import make_forward_holdout, make_forward_splits
from fstrack.evaluation.splits import generate_shuffle_splits, make_splits
from fstrack.exceptions import InputError
from fstrack.records.dataset import Dataset
from fstrack.records.notice import Notice, Notify

GROUPING_NOTICE_CODES = ("entity_groups", "duplicate_groups")
MIN_BLOCKS = 3  # one to hold out, and two for the search to split


def resolve_structure(dataset: Dataset, settings: Settings) -> Dataset:
    """Return `dataset` with `times` set if validation runs forward in time, and with the notices that say so."""
    cv = settings.cv
    if dataset.times is not None and (settings.has_custom_cv or cv not in (None, "timeseries", "holdout")):
        name = describe_custom_cv(cv) if settings.has_custom_cv else cv
        raise InputError(f"time_column={dataset.time_column!r} needs cv timeseries or holdout, got {name}.")
    if settings.has_custom_cv:
        return replace(dataset, times=_find_forward_order(dataset, make_custom_splits(dataset, cv)))
    has_user_groups = dataset.groups is not None and not dataset.has_detected_groups
    is_detectable = settings.time_column is None and (cv == "timeseries" or (cv is None and not has_user_groups))
    notices, ordered = list(dataset.notices), dataset
    if dataset.times is not None or is_detectable:
        ordered = apply_time_order(dataset, notices.append, required=cv == "timeseries")
    if ordered.times is None and cv == "timeseries":
        ordered = replace(ordered, times=dataset.source_rows.astype(float))
    if ordered.groups is None:
        notices = [notice for notice in notices if notice.code not in GROUPING_NOTICE_CODES]
    return replace(ordered, notices=tuple(notices))


def make_test_split(dataset: Dataset, settings: Settings, notify: Notify) -> Split:
    """Return the rows for the search and the test rows: the latest rows, or a random sample.

    The sample is stratified only if an unstratified one is far from the class proportions.
    """
    fraction, seed = settings.test_size or 0, settings.random_state
    if dataset.times is not None:
        train, test = make_forward_holdout(dataset, fraction, _get_gap(settings))
        return np.sort(train), test
    dataset = _group_by_custom_folds(dataset, settings, notify)
    train, test = next(generate_shuffle_splits(dataset, 1, 1 - fraction, seed, stratify=False))
    if dataset.schema.classes:
        expected = fraction * np.bincount(dataset.y)
        observed = np.bincount(dataset.y[test], minlength=len(expected))
        tolerance = np.maximum(1, np.minimum(expected, expected / fraction - expected) / 2)
        if (np.abs(observed - expected) > tolerance).any():
            train, test = next(generate_shuffle_splits(dataset, 1, 1 - fraction, seed, stratify=True))
    return train, test


def make_nested_splits(dataset: Dataset, settings: Settings, notify: Notify) -> list[Split]:
    """Return the outer folds of nested cross-validation."""
    assert settings.nested
    if dataset.times is not None:
        pairs = make_forward_splits(dataset, settings.nested, _get_gap(settings))
        return [(np.sort(train), test) for train, test in pairs]
    outer_settings = Settings(folds=settings.nested, random_state=settings.random_state)
    return make_splits(_group_by_custom_folds(dataset, settings, notify), outer_settings, lambda notice: None).pairs


def _find_forward_order(dataset: Dataset, pairs: list[Split]) -> np.ndarray | None:
    """Return the date column, group order or row order along which every test set follows its training set."""
    pairs = [(train, test) for train, test in pairs if len(train) and len(test)]
    groups = select_source_rows(dataset, np.arange(len(dataset.y))).groups
    group_ranks = [] if groups is None else [pd.factorize(np.ravel(groups), sort=True)[0]]
    for key in [*dataset.time_candidates.values(), *group_ranks, dataset.source_rows, -dataset.source_rows]:
        if pairs and not np.isnan(key).any() and all(key[train].max() < key[test].min() for train, test in pairs):
            return key.astype(float)
    return None


def _group_by_custom_folds(dataset: Dataset, settings: Settings, notify: Notify) -> Dataset:
    """Make the test sets of user-defined splits the groups, since they may separate sites or batches."""
    cv = settings.cv
    is_random = type(cv).__module__.startswith("sklearn.") and not isinstance(cv, PredefinedSplit)
    if not settings.has_custom_cv or is_random or dataset.groups is not None:
        return dataset
    test_sets = [test for _, test in make_custom_splits(dataset, cv) if len(test)]
    if len(test_sets) < MIN_BLOCKS or np.bincount(np.concatenate(test_sets)).max() > 1:
        message = (
            f"The test sets of {describe_custom_cv(cv)} overlap or are fewer than {MIN_BLOCKS}, so the outer split "
            "draws rows at random; pass groups if rows belong together."
        )
        notify(Notice("random_outer_split", message, is_warning=True))
        return dataset
    blocks = np.arange(len(dataset.y)) + len(test_sets)
    for fold, test in enumerate(test_sets):
        blocks[test] = fold
    notify(Notice("outer_split_blocks", f"The outer split holds out whole test sets of {describe_custom_cv(cv)}."))
    return replace(dataset, groups=blocks)


def _get_gap(settings: Settings) -> int:
    return getattr(settings.cv, "gap", 0)
