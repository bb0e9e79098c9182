"""Validation for large tables: only as many folds and test rows as a precise score needs."""

import math
from dataclasses import replace
from itertools import islice

import numpy as np

from fstrack.config.settings import Settings
from fstrack.evaluation.custom_splits import Split
from fstrack.evaluation.splits import Splits, build_splits, generate_splits, get_groups
from fstrack.records.dataset import Dataset
from fstrack.records.notice import Notify
from fstrack.utils.formatting import format_count

MAX_SMALL_TABLE_ROWS = 10_000
MIN_TEST_ROWS = 12_000  # the standard error of an error rate is then at most 0.005
TARGET_TEST_ROWS = 30_000
MAX_TEST_ROWS = 200_000
MIN_MINORITY_TEST_ROWS = 500
MIN_TEST_GROUPS = 200
MIN_FOLD_COUNT = 5
MIN_FORWARD_SPLITS = 2
BLOCK_COUNT = 10


def is_large_table(dataset: Dataset, settings: Settings) -> bool:
    """Return True if the study races its candidates on samples. Any explicit splitting option prevents that."""
    is_default = settings.cv is None and settings.folds is None and settings.repeats is None and not settings.sweep
    return is_default and len(dataset.y) > MAX_SMALL_TABLE_ROWS


def get_minority_fraction(dataset: Dataset) -> float:
    """Return the fraction of rows in the smaller of two classes, or 1 for any other target."""
    return np.bincount(dataset.y).min() / len(dataset.y) if len(dataset.schema.classes) == 2 else 1.0


def make_partial_splits(dataset: Dataset, settings: Settings, notify: Notify) -> Splits:
    """Return the first folds of a k-fold split, or the last forward folds.

    Their test rows are divided into about `BLOCK_COUNT` blocks, which replace the folds in standard errors.
    """
    row_count, groups = len(dataset.y), get_groups(dataset)
    required = int(np.clip(MIN_MINORITY_TEST_ROWS / get_minority_fraction(dataset), MIN_TEST_ROWS, MAX_TEST_ROWS))
    max_test_rows = max(required, TARGET_TEST_ROWS)
    if dataset.times is not None:
        description, generated = generate_splits(dataset, settings, notify)
        pairs = list(generated)
        pairs = pairs[-max(MIN_FORWARD_SPLITS, math.ceil(required * (len(pairs) + 1) / row_count)) :]
        prefix = f"last {format_count(len(pairs), 'fold')} of "
    else:
        required = max(required, MIN_TEST_GROUPS * row_count // (int(groups.max()) + 1))
        fold_count = max(MIN_FOLD_COUNT, row_count // max(required, max_test_rows))
        description, generated = generate_splits(dataset, replace(settings, folds=fold_count), notify)
        pairs = list(islice(generated, math.ceil(required * fold_count / row_count)))
        prefix = f"{format_count(len(pairs), 'fold')} of " * (len(pairs) < fold_count)
    generator = np.random.default_rng(settings.random_state)
    pairs = [_limit_test_rows(pair, 3 * max_test_rows // (2 * len(pairs)), generator) for pair in pairs]
    blocks = [_divide_rows(dataset, test, math.ceil(BLOCK_COUNT / len(pairs)), generator) for _, test in pairs]
    pairs = [(train, np.concatenate(parts)) for (train, _), parts in zip(pairs, blocks, strict=True)]
    return build_splits(dataset, prefix + description, pairs, [[len(part) for part in parts] for parts in blocks])


def sample_rows(dataset: Dataset, rows: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Return `fraction` of `rows`, stratified by class. A smaller sample is a subset of a larger one."""
    if fraction >= 1:
        return rows
    order = np.random.default_rng(seed).permutation(len(rows))
    labels = dataset.y[rows[order]].astype(np.int16) if dataset.schema.classes else np.zeros(len(rows), np.int16)
    by_class = np.split(order[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels))[:-1])
    return rows[np.sort(np.concatenate([members[: math.ceil(fraction * len(members))] for members in by_class]))]


def _limit_test_rows(pair: Split, max_rows: int, generator: np.random.Generator) -> Split:
    train, test = pair
    return pair if len(test) <= max_rows else (train, test[np.sort(generator.choice(len(test), max_rows, False))])


def _divide_rows(dataset: Dataset, rows: np.ndarray, count: int, generator: np.random.Generator) -> list[np.ndarray]:
    """Divide `rows` into up to `count` blocks: contiguous under forward validation, otherwise of random groups."""
    if dataset.times is not None:
        return np.array_split(rows, min(count, len(rows)))
    labels, group_indices = np.unique(get_groups(dataset)[rows], return_inverse=True)
    blocks = generator.permutation(len(labels))[group_indices] % count
    return [rows[blocks == block] for block in np.unique(blocks)]
