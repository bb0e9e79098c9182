"""The folds of a study, which all its trials share."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from sklearn import model_selection

from fstrack.config.options import DEFAULT_BOOTSTRAP_ROUNDS, DEFAULT_FOLD_COUNT, DEFAULT_FORWARD_FOLD_COUNT
from fstrack.config.settings import Settings
from fstrack.evaluation.custom_splits import Split, describe_custom_cv, make_custom_splits
from fstrack.evaluation.forward_splits import assign_time_blocks, make_forward_holdout, make_forward_splits
from fstrack.exceptions import InputError
from fstrack.records.dataset import Dataset
from fstrack.records.notice import Notice, Notify
from fstrack.records.trial import ValidationIndex
from fstrack.utils.formatting import format_list
from fstrack.utils.weights import take_weights

HOLDOUT_TRAIN_FRACTION = 0.7
MAX_SPLITS = 10_000
MAX_GROUPS_TO_BALANCE = 300  # scikit-learn balances groups one at a time, in Python
MIN_BOOTSTRAP_GROUPS = 3


@dataclass(frozen=True, eq=False)
class Splits:
    pairs: list[Split]  # training and test rows
    validation_index: ValidationIndex
    description: str
    test_train_ratio: float  # of the mean sizes, counting distinct rows
    block_sizes: list[list[int]]  # of each split's test rows; a block is one fold of `validation_index`


def make_splits(dataset: Dataset, settings: Settings, notify: Notify) -> Splits:
    """Split `dataset`, which `resolve_structure` has returned, as `settings` specify."""
    description, generated = generate_splits(dataset, settings, notify)
    pairs = [(train, test) for train, test in generated if len(test)]
    return build_splits(dataset, description, pairs, [[len(test)] for _, test in pairs])


def build_splits(dataset: Dataset, description: str, pairs: list[Split], block_sizes: list[list[int]]) -> Splits:
    pairs = [(np.asarray(train, np.int32), np.asarray(test, np.int32)) for train, test in pairs]
    is_usable = [len(train) > 0 and np.ptp(dataset.y[train]) > 0 for train, _ in pairs]
    if not pairs or not all(is_usable):
        fold = f"fold {is_usable.index(False)}" if pairs else "every fold"
        raise InputError(
            f"Target {dataset.schema.target!r} is constant in the training set of {fold} under {description}. "
            "Add rows with other target values, or change the splitting.",
            option="cv",
        )
    train_size = np.mean([np.count_nonzero(np.bincount(train)) for train, _ in pairs])
    blocks = [
        block
        for (_, test), sizes in zip(pairs, block_sizes, strict=True)
        for block in np.split(test, np.cumsum(sizes)[:-1])
    ]
    ratio = float(np.mean([len(block) for block in blocks]) / train_size)
    return Splits(pairs, build_validation_index(dataset, blocks), description, ratio, block_sizes)


def build_validation_index(dataset: Dataset, test_sets: list[np.ndarray]) -> ValidationIndex:
    repeats, is_tested = [0], np.zeros(len(dataset.y), bool)
    for test in test_sets:
        starts_repeat = bool(is_tested[test].any())
        if starts_repeat:
            is_tested[:] = False
        is_tested[test] = True
        repeats.append(repeats[-1] + starts_repeat)
    rows, sizes = np.concatenate(test_sets), [len(test) for test in test_sets]
    groups = np.unique(get_groups(dataset)[rows], return_inverse=True)[1]
    if dataset.times is not None and (dataset.groups is None or groups.max() + 1 < MIN_BOOTSTRAP_GROUPS):
        groups = assign_time_blocks(dataset.times, rows)
    return ValidationIndex(
        row=dataset.source_rows[rows],
        fold=np.repeat(np.arange(len(test_sets)), sizes),
        repeat=np.repeat(repeats[1:], sizes),
        group=groups,
        y_true=dataset.y[rows],
        n_classes=len(dataset.schema.classes),
        positive=dataset.schema.positive,
        weights=take_weights(dataset.sample_weight, rows),
    )


def generate_shuffle_splits(
    dataset: Dataset, split_count: int, train_fraction: float, seed: int, *, stratify: bool
) -> Iterator[Split]:
    first_rows, groups = np.unique(get_groups(dataset), return_index=True, return_inverse=True)[1:]
    y = dataset.y[first_rows]
    train_size = int(np.clip(train_fraction * len(y) + 1e-9, 1, len(y) - 1))
    sizes = np.unique(y, return_counts=True)[1]
    stratify &= bool(dataset.schema.classes and sizes.min() > 1 and min(train_size, len(y) - train_size) >= len(sizes))
    splitter = model_selection.StratifiedShuffleSplit if stratify else model_selection.ShuffleSplit
    for _, test_groups in splitter(split_count, train_size=train_size, random_state=seed).split(y, y):
        yield _split_by_mask(np.isin(groups, test_groups))


def generate_splits(dataset: Dataset, settings: Settings, notify: Notify) -> tuple[str, Iterable[Split]]:
    """Return the description of the scheme and its splits."""
    if dataset.groups is not None and np.ptp(dataset.groups) == 0:
        raise InputError("All rows are in one group, so none can be held out.", option="groups")
    if settings.has_custom_cv:
        return describe_custom_cv(settings.cv), make_custom_splits(dataset, settings.cv)
    cv, seed, repeat_count = settings.cv, settings.random_state, settings.repeats or 1
    if repeat_count > 1 and (cv == "loo" or (cv and dataset.times is not None)):
        raise InputError(f"The folds of cv={cv!r} are the same each time, so they cannot be repeated.", "repeats")
    if dataset.times is not None:
        return _generate_forward_splits(dataset, settings, notify)
    groups = get_groups(dataset)
    prefix = "grouped " * (dataset.groups is not None and not dataset.group_column)
    suffix = f" grouped by {dataset.group_column!r}" * bool(dataset.group_column)
    repeats = f", {repeat_count} times" * (repeat_count > 1)
    if cv == "holdout":
        pairs = generate_shuffle_splits(dataset, repeat_count, HOLDOUT_TRAIN_FRACTION, seed, stratify=True)
        return f"{prefix}hold-out{suffix}{repeats}", pairs
    if cv == "bootstrap":
        is_default = not settings.folds and not settings.repeats
        round_count = DEFAULT_BOOTSTRAP_ROUNDS if is_default else (settings.folds or 1) * repeat_count
        _check_split_count(round_count)
        return f"{prefix}bootstrap{suffix}, {round_count} rounds", _generate_bootstrap_splits(groups, round_count, seed)
    group_count = len(np.unique(groups))
    if cv == "loo":
        _check_split_count(group_count)
        if dataset.schema.classes:
            notify(Notice("pooled_auc", "Leave-one-out pools its scores, which biases ROC AUC downward.", "cv"))
        return f"{prefix}leave-one-out{suffix}", model_selection.LeaveOneGroupOut().split(groups, groups=groups)
    class_sizes = np.bincount(dataset.y) if dataset.schema.classes else np.array([len(dataset.y)])
    fold_count = _limit_fold_count(
        settings.folds or DEFAULT_FOLD_COUNT, min(group_count, int(class_sizes.max())), notify
    )
    _check_split_count(fold_count * repeat_count)
    if small := [f"{dataset.schema.classes[i]} ({class_sizes[i]})" for i in np.flatnonzero(class_sizes < fold_count)]:
        message = f"Classes with fewer rows than the {fold_count} folds: {format_list(small)}."
        notify(Notice("small_classes", f"{message} Their AUC uses the folds that contain them."))
    description = f"{'stratified ' * bool(dataset.schema.classes)}{prefix}{fold_count}-fold{suffix}{repeats}"
    return description, _generate_kfold_splits(dataset, fold_count, repeat_count, seed)


def _generate_forward_splits(dataset: Dataset, settings: Settings, notify: Notify) -> tuple[str, Iterable[Split]]:
    order = f"forward in {dataset.time_column!r}" if dataset.time_column else "forward in row order"
    if settings.cv == "holdout":
        return f"hold-out {order}", [make_forward_holdout(dataset, 1 - HOLDOUT_TRAIN_FRACTION)]
    if (settings.repeats or 1) > 1:
        notify(Notice("repeats_ignored", "Forward folds are the same each time, so they are not repeated.", "repeats"))
    requested = settings.folds or (DEFAULT_FORWARD_FOLD_COUNT if dataset.time_column else DEFAULT_FOLD_COUNT)
    pairs = make_forward_splits(dataset, requested)
    _limit_fold_count(requested, len(pairs), notify, min_fold_count=1)
    return f"{len(pairs)}-fold {order}", pairs


def _limit_fold_count(requested: int, available: int, notify: Notify, min_fold_count: int = 2) -> int:
    if available < min_fold_count:
        raise InputError("The table has too few rows, groups or time periods to split into folds.", option="cv")
    if available < requested:
        message = f"The table has too few rows, groups or time periods for {requested} folds, so it has {available}."
        notify(Notice("fewer_folds", message))
    return int(min(requested, available))


def _generate_kfold_splits(dataset: Dataset, fold_count: int, repeat_count: int, seed: int) -> Iterator[Split]:
    y, groups, class_count = dataset.y, dataset.groups, len(dataset.schema.classes)
    # Repeats draw from one random stream, as scikit-learn's repeated splitters do.
    options = {"n_splits": fold_count, "shuffle": True, "random_state": np.random.RandomState(seed)}
    row_splitter = model_selection.StratifiedKFold if class_count else model_selection.KFold
    group_splitter = model_selection.StratifiedGroupKFold if class_count else model_selection.GroupKFold
    for _ in range(repeat_count):
        if groups is None:
            yield from _split_without_warning(row_splitter(**options), y)
            continue
        first_rows, group_indices = np.unique(groups, return_index=True, return_inverse=True)[1:]
        if len(first_rows) <= max(MAX_GROUPS_TO_BALANCE, fold_count * class_count):
            yield from _split_without_warning(group_splitter(**options), y, groups)
            continue
        for _, test_groups in _split_without_warning(row_splitter(**options), y[first_rows]):
            yield _split_by_mask(np.isin(group_indices, test_groups))


def _split_without_warning(splitter: Any, y: np.ndarray, *groups: np.ndarray) -> Iterator[Split]:
    """Suppress the warning that scikit-learn emits before the first split for a small class, which a notice names."""
    splits = splitter.split(y, y, *groups)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        first = next(splits)
    return chain([first], splits)


def _generate_bootstrap_splits(groups: np.ndarray, round_count: int, seed: int) -> Iterator[Split]:
    labels, group_indices = np.unique(groups, return_inverse=True)
    generator = np.random.default_rng(seed)
    while round_count:
        counts = np.bincount(generator.integers(len(labels), size=len(labels)), minlength=len(labels))[group_indices]
        if not counts.all():
            round_count -= 1
            yield np.repeat(np.arange(len(groups)), counts), np.flatnonzero(counts == 0)


def _split_by_mask(is_test: np.ndarray) -> Split:
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def get_groups(dataset: Dataset) -> np.ndarray:
    return np.arange(len(dataset.y)) if dataset.groups is None else dataset.groups


def _check_split_count(split_count: int) -> None:
    if split_count > MAX_SPLITS:
        raise InputError(f"The splitting needs {split_count:,} fits per trial; the limit is {MAX_SPLITS:,}.", "folds")
